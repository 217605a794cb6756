//! The connected parts of a graph.

use std::hash::Hash;

use rustc_hash::{FxHashMap, FxHashSet};

/// The parts that hold `starts`, in their order. Each begins with its start.
pub fn parts<T: Copy + Eq + Hash>(edges: &[(T, T)], starts: impl IntoIterator<Item = T>) -> Vec<Vec<T>> {
    let mut neighbours: FxHashMap<T, Vec<T>> = FxHashMap::default();
    for (from, to) in edges.iter().flat_map(|&(one, other)| [(one, other), (other, one)]) {
        neighbours.entry(from).or_default().push(to);
    }
    let mut seen = FxHashSet::default();
    let gather = |start| {
        let (mut part, mut pending) = (Vec::new(), vec![start]);
        while let Some(node) = pending.pop() {
            if seen.insert(node) {
                part.push(node);
                pending.extend(neighbours.get(&node).into_iter().flatten());
            }
        }
        part
    };
    starts.into_iter().map(gather).filter(|part| !part.is_empty()).collect()
}
