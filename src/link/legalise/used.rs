//! `__attribute__((used))`. The lists that carry it cannot be split into units, so it becomes external linkage.

use super::names;
use crate::llvm::Module;

/// Gives the names that must stay external.
pub fn make_external(module: &Module, salt: &str) -> Vec<String> {
    let entries = ["llvm.used", "llvm.compiler.used"].into_iter().flat_map(|list| module.take_list(list));
    let keep = |global| {
        names::promote(global, salt);
        global.name()
    };
    entries.filter_map(|entry| entry.base()).map(keep).collect()
}
