//! LLVM prints a variable after those that its initialiser names. Where it has to move several of them ahead, their order
//! is that of their addresses in its memory, which differs from run to run.

use rustc_hash::{FxHashMap, FxHashSet};

use super::cycles::declared_variable;
use crate::llvm::Module;

pub fn is_arbitrary(module: &Module) -> bool {
    let mut earlier = FxHashSet::default();
    module.variables().into_iter().any(|variable| {
        let mut moved = FxHashSet::default();
        earlier.insert(variable);
        variable.initializer().inspect(|value| {
            value.visit_globals(&mut |global| {
                moved.extend(global.as_variable().filter(|named| !earlier.contains(named)))
            })
        });
        moved.len() > 1
    })
}

/// Sorts the variables by the longest chain of others that they name, and then by their own names.
pub fn sort(ptx: &str) -> String {
    let (mut depths, mut variables) = (FxHashMap::default(), Vec::new());
    for (line, (_, name)) in ptx.split_inclusive('\n').filter_map(|line| Some((line, declared_variable(line)?))) {
        let words = line
            .split_once('=')
            .into_iter()
            .flat_map(|(_, value)| value.split([' ', ',', '{', '}', '(', ')', '+', '-', ';']));
        let depth = words.filter_map(|word| depths.get(word)).max().map_or(0, |deepest: &usize| deepest + 1);
        depths.insert(name, depth);
        variables.push((depth, name, line));
    }
    variables.sort_unstable();
    let mut sorted = variables.into_iter().map(|(.., line)| line);
    ptx.split_inclusive('\n').map(|line| declared_variable(line).and_then(|_| sorted.next()).unwrap_or(line)).collect()
}
