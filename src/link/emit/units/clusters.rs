//! The sets of definitions that must share a unit. Each is a list of node indices, and is named after the first.

use crate::link::passes::connected;
use crate::llvm::Graph;

impl Graph<'_> {
    /// Each definition, with the local variables that only it uses.
    pub fn single_definitions(&self) -> Vec<Vec<usize>> {
        let mut referrers = vec![0usize; self.nodes.len()];
        self.nodes.iter().flat_map(|node| &node.references).for_each(|&index| referrers[index] += 1);
        let follows = |index: usize| {
            let global = self.nodes[index].global;
            referrers[index] == 1 && global.is_local() && global.as_variable().is_some()
        };
        let gather = |first: usize| {
            let (mut members, mut next) = (vec![first], 0);
            while let Some(&member) = members.get(next) {
                members.extend(self.nodes[member].references.iter().copied().filter(|&index| follows(index)));
                next += 1;
            }
            members
        };
        self.definitions().filter(|&index| !follows(index)).map(gather).collect()
    }

    /// The parts of the module that have nothing to do with each other.
    ///
    /// A call through a pointer or to another object may reach any function that is known outside its callers, so
    /// those make one part. So do variables in named sections, whose order matters.
    pub fn independent_parts(&self) -> Vec<Vec<usize>> {
        let outside = self.nodes.len();
        let mut edges = Vec::new();
        for index in self.definitions() {
            let node = &self.nodes[index];
            let is_exposed = match (node.global.as_function(), node.global.as_variable()) {
                (Some(function), _) => function.is_address_taken() || !(function.is_local() || function.is_kernel()),
                (_, variable) => variable.is_none_or(|variable| !variable.section().is_empty()),
            };
            let referred = node.references.iter().map(|&other| (other, self.nodes[other].global));
            let referred = referred.filter(|(_, global)| global.is_definition() || !global.is_llvms_own());
            let others = referred.map(|(other, global)| if global.is_definition() { other } else { outside });
            let others = others.chain((is_exposed || node.calls_through_pointer).then_some(outside));
            edges.extend(others.map(|other| (index, other)));
        }
        connected::parts(&edges, self.definitions())
            .into_iter()
            .map(|part| part.into_iter().filter(|&index| index != outside).collect())
            .collect()
    }

    fn definitions(&self) -> impl Iterator<Item = usize> {
        (0..self.nodes.len()).filter(|&index| self.nodes[index].global.is_definition())
    }
}
