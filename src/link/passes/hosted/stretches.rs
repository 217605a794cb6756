//! Finds where a long function can be cut: at blocks that control passes once, and never comes back from.

use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::llvm::{Block, Function};

/// In instructions. A stretch is cut off once it has this many, if as many remain.
const STRETCH: usize = 800;
/// A way out of the function that has no loop and is no longer than this is copied into each stretch that takes it.
const LONGEST_EXIT: usize = 32;

/// A run of blocks that is entered at the first, and left for the next stretch's first or through an exit.
pub struct Stretch<'c> {
    pub blocks: Vec<Block<'c>>,
    /// Each comes after those that jump to it. Other stretches may have the same.
    pub exits: Vec<Block<'c>>,
}

type Weights<'c> = FxHashMap<Block<'c>, usize>;

/// `None` if the function is short, or has nowhere to cut.
pub fn of(function: Function) -> Option<Vec<Stretch>> {
    function.instructions().nth(2 * STRETCH)?;
    let weigh = |block: Block| block.instructions().iter().filter(|each| each.lifetime_marker().is_none()).count();
    let weights: Weights = function.blocks().into_iter().map(|block| (block, weigh(block))).collect();
    let mut order = in_order(function, &weights);
    (order.len() == weights.len()).then_some(())?;
    let exits = exits(&order, &weights);
    let with_exits = |blocks: Vec<_>| Stretch { exits: exits_from(&blocks, &exits), blocks };
    order.retain(|block| !exits.contains_key(block));
    let runs = cut(&order, &weights);
    (runs.len() > 1).then(|| runs.into_iter().map(with_exits).collect())
}

fn cut<'c>(order: &[Block<'c>], weights: &Weights<'c>) -> Vec<Vec<Block<'c>>> {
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
    let mut remaining: usize = order.iter().map(|block| weights[block]).sum();
    let (mut runs, mut run, mut weight, mut jumps) = (Vec::new(), Vec::new(), 0, 0);
    for (&block, change) in order.iter().zip(changes) {
        jumps += change;
        if jumps == 0 && weight >= STRETCH && remaining >= STRETCH {
            runs.push(std::mem::take(&mut run));
            weight = 0;
        }
        run.push(block);
        (weight, remaining) = (weight + weights[&block], remaining - weights[&block]);
    }
    runs.push(run);
    runs
}

/// The blocks of all exits, each with its place in `order`.
fn exits<'c>(order: &[Block<'c>], weights: &Weights<'c>) -> FxHashMap<Block<'c>, usize> {
    let mut lengths = Weights::default();
    for &block in order.iter().rev() {
        let rest = block.successors().iter().map(|successor| lengths.get(successor)).sum::<Option<usize>>();
        let length = rest.map(|rest| rest + weights[&block]).filter(|&length| length <= LONGEST_EXIT);
        lengths.extend(length.map(|length| (block, length)));
    }
    order.iter().copied().zip(0..).filter(|(block, _)| lengths.contains_key(block)).collect()
}

fn exits_from<'c>(blocks: &[Block<'c>], exits: &FxHashMap<Block<'c>, usize>) -> Vec<Block<'c>> {
    let (mut reached, mut pending) = (BTreeMap::new(), blocks.to_vec());
    while let Some(block) = pending.pop() {
        let is_new = |next: &Block<'c>| exits.get(next).is_some_and(|&place| reached.insert(place, *next).is_none());
        pending.extend(block.successors().into_iter().filter(is_new));
    }
    reached.into_values().collect()
}

/// The reachable blocks in reverse post-order, with a dead end, such as a failed check, right after its branch.
fn in_order<'c>(function: Function<'c>, weights: &Weights<'c>) -> Vec<Block<'c>> {
    let mut ahead = Weights::default();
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
