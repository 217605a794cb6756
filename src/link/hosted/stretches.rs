//! Finds where a long function can be cut: at blocks that control passes once, and never comes back from.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::llvm::{Block, Function};

/// In instructions. A stretch is cut off once it has this many, if as many remain.
const STRETCH: usize = 800;
/// A block that leaves the function and is no larger than this is copied into each stretch that jumps to it.
const LARGEST_EXIT: usize = 32;

/// A run of blocks that is entered at the first, and left for the next stretch's first or through an exit.
pub struct Stretch<'c> {
    pub blocks: Vec<Block<'c>>,
    /// Other stretches may have the same.
    pub exits: Vec<Block<'c>>,
}

/// `None` if the function is short, or has nowhere to cut.
pub fn of(function: Function) -> Option<Vec<Stretch>> {
    let weights: FxHashMap<Block, usize> =
        function.blocks().into_iter().map(|block| (block, block.instructions().len())).collect();
    let mut remaining: usize = weights.values().sum();
    let mut order = (remaining >= 2 * STRETCH).then(|| in_order(function, &weights))?;
    (order.len() == weights.len()).then_some(())?;
    order.retain(|block| !block.successors().is_empty() || weights[block] > LARGEST_EXIT);
    let places: FxHashMap<Block, usize> = order.iter().copied().zip(0..).collect();

    // At each place, how many more jumps pass over a cut there than over one at the place before.
    let mut changes = vec![0isize; order.len() + 1];
    for (from, block) in order.iter().enumerate() {
        for &to in block.successors().iter().filter_map(|successor| places.get(successor)) {
            let (first, end) = if to > from { (from + 1, to) } else { (to + 1, from + 1) };
            changes[first] += 1;
            changes[end] -= 1;
        }
    }
    let (mut stretches, mut blocks, mut weight, mut jumps) = (Vec::new(), Vec::new(), 0, 0);
    for (block, change) in order.into_iter().zip(changes) {
        jumps += change;
        if jumps == 0 && weight >= STRETCH && remaining >= STRETCH {
            stretches.push(std::mem::take(&mut blocks));
            weight = 0;
        }
        blocks.push(block);
        let exits = block.successors().into_iter().filter(|successor| !places.contains_key(successor));
        let added = weights[&block] + exits.map(|exit| weights[&exit]).sum::<usize>();
        (weight, remaining) = (weight + added, remaining.saturating_sub(added));
    }
    stretches.push(blocks);
    let with_exits = |blocks: Vec<_>| {
        let mut seen = FxHashSet::default();
        let successors = blocks.iter().copied().flat_map(Block::successors);
        let exits = successors.filter(|&block| !places.contains_key(&block) && seen.insert(block)).collect();
        Stretch { blocks, exits }
    };
    (stretches.len() > 1).then(|| stretches.into_iter().map(with_exits).collect())
}

/// The reachable blocks in reverse post-order, with a dead end, such as a failed check, right after its branch.
fn in_order<'c>(function: Function<'c>, weights: &FxHashMap<Block<'c>, usize>) -> Vec<Block<'c>> {
    let mut ahead: FxHashMap<Block, usize> = FxHashMap::default();
    for block in post_order(function, |_| 0) {
        let longest = block.successors().iter().filter_map(|successor| ahead.get(successor)).max().copied();
        ahead.insert(block, weights[&block] + longest.unwrap_or(0));
    }
    post_order(function, |block| ahead[block]).into_iter().rev().collect()
}

/// Of a block's successors, that with the highest `rank` is followed first.
fn post_order<'c>(function: Function<'c>, rank: impl Fn(&Block<'c>) -> usize) -> Vec<Block<'c>> {
    let (mut order, mut seen) = (Vec::new(), FxHashSet::default());
    let mut pending = vec![(function.entry(), false)];
    while let Some((block, is_done)) = pending.pop() {
        if is_done {
            order.push(block);
        } else if seen.insert(block) {
            let mut successors = block.successors();
            successors.sort_by_key(&rank);
            pending.push((block, true));
            pending.extend(successors.into_iter().map(|successor| (successor, false)));
        }
    }
    order
}
