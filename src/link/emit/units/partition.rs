//! Groups clusters of definitions into units of a similar weight.

use std::collections::BTreeMap;
use std::hash::BuildHasher;

use rustc_hash::{FxBuildHasher, FxHashSet};

use super::unit::Unit;
use crate::formats::symbols::demangle;
use crate::link::passes::names;
use crate::llvm::{Graph, Module};

/// A unit is halved while it has more instructions than this. Starting ptxas costs about as much as a hundred.
const UNIT_WEIGHT: usize = 1000;
/// Units see the content of others' constants up to this size, and so can fold reads of tables and vtables.
const LARGEST_SHARED_CONSTANT: u64 = 4096;
const NAMES_IN_DESCRIPTION: usize = 3;

#[derive(Clone, Copy)]
pub enum Grain {
    Balanced,
    OneFunction,
    Whole,
}

impl Grain {
    pub fn choose(module: &Module, isolate: bool) -> Self {
        match () {
            // Assembly outside functions may define what any of them uses.
            _ if !module.assembly().is_empty() => Self::Whole,
            _ if isolate => Self::OneFunction,
            _ => Self::Balanced,
        }
    }

    fn most_weight(self) -> usize {
        match self {
            Self::Balanced => UNIT_WEIGHT,
            Self::OneFunction => 0,
            Self::Whole => usize::MAX,
        }
    }
}

struct Cluster {
    hash: u64,
    members: Vec<usize>,
    weight: usize,
}

/// `limits` has the register limit of each node, if there are any. A unit has one limit.
///
/// Also promotes the locals that units share: otherwise each would silently get its own copy of a static variable.
pub fn partition(
    module: &Module,
    graph: &Graph,
    clusters: Vec<Vec<usize>>,
    limits: &[Option<u32>],
    grain: Grain,
    salt: &str,
) -> Vec<Unit> {
    let tightest = limits.iter().flatten().min().copied();
    let mut by_limit: BTreeMap<Option<u32>, Vec<Cluster>> = BTreeMap::new();
    for members in clusters {
        let limit = if matches!(grain, Grain::Whole) { tightest } else { limits.get(members[0]).copied().flatten() };
        let hash = FxBuildHasher.hash_one(graph.nodes[members[0]].global.name());
        let weight = members.iter().map(|&member| graph.nodes[member].weight).sum();
        by_limit.entry(limit).or_default().push(Cluster { hash, members, weight });
    }
    let mut units = Vec::new();
    for (register_limit, mut clusters) in by_limit {
        clusters.sort_by_key(|cluster| cluster.hash);
        let mut groups = Vec::new();
        halve(&clusters, u64::BITS, grain.most_weight(), &mut groups);
        units.extend(groups.into_iter().map(|group| make_unit(module, graph, group, register_limit)));
    }
    for unit in &units {
        for &index in unit.declared.iter().chain(&unit.borrowed) {
            names::promote(graph.nodes[index].global, salt);
        }
    }
    units
}

/// Splits on one bit of the hash after another, so a group changes only when its own members do.
fn halve<'a>(clusters: &'a [Cluster], bits_left: u32, most_weight: usize, groups: &mut Vec<&'a [Cluster]>) {
    let weights = || clusters.iter().map(|cluster| cluster.weight);
    let (total, heaviest) = (weights().sum::<usize>(), weights().max().unwrap_or(0));
    // Splitting off what weighs next to nothing would only start ptxas once more.
    if total <= most_weight || total - heaviest <= most_weight / 16 || bits_left == 0 {
        return groups.extend((!clusters.is_empty()).then_some(clusters));
    }
    let (low, high) = clusters.split_at(clusters.partition_point(|cluster| cluster.hash >> (bits_left - 1) & 1 == 0));
    halve(low, bits_left - 1, most_weight, groups);
    halve(high, bits_left - 1, most_weight, groups);
}

fn make_unit(module: &Module, graph: &Graph, clusters: &[Cluster], register_limit: Option<u32>) -> Unit {
    let mut owned: Vec<usize> = clusters.iter().flat_map(|cluster| cluster.members.iter().copied()).collect();
    owned.sort_unstable();
    let (mut declared, mut borrowed) = (Vec::new(), Vec::new());
    let (mut seen, mut pending): (FxHashSet<usize>, _) = (owned.iter().copied().collect(), owned.clone());
    while let Some(index) = pending.pop() {
        for &other in graph.nodes[index].references.iter().filter(|&&other| seen.insert(other)) {
            let global = graph.nodes[other].global;
            let is_constant = global.as_variable().is_some_and(|variable| variable.is_read_only());
            if global.is_declaration() {
                continue;
            } else if is_constant && module.size_of(global.value_type()) <= LARGEST_SHARED_CONSTANT {
                borrowed.push(other);
                pending.push(other);
            } else {
                declared.push(other);
            }
        }
    }
    let weight = clusters.iter().map(|cluster| cluster.weight).sum();
    Unit { description: describe(graph, &owned), owned, declared, borrowed, weight, register_limit }
}

/// The heaviest definitions, by name.
fn describe(graph: &Graph, owned: &[usize]) -> String {
    let mut nodes: Vec<_> = owned.iter().map(|&index| &graph.nodes[index]).collect();
    nodes.sort_by_key(|node| std::cmp::Reverse(node.weight));
    let count = nodes.iter().filter(|node| node.global.as_function().is_some()).count().max(1);
    let names: Vec<_> =
        nodes.iter().take(count.min(NAMES_IN_DESCRIPTION)).map(|node| demangle(&node.global.name())).collect();
    let others =
        if count > names.len() { format!(" and {} more functions", count - names.len()) } else { String::new() };
    names.join(", ") + &others
}
