//! `__attribute__((used))`. The lists that carry it cannot be split into units, so it becomes external linkage.

use anyhow::Result;

use super::names;
use super::work::Work;

pub fn make_external(work: &mut Work) -> Result<()> {
    let entries = ["llvm.used", "llvm.compiler.used"].into_iter().flat_map(|list| work.module.take_list(list));
    for global in entries.filter_map(|entry| entry.base()) {
        names::promote(global, work.salt);
        work.kept.push(global.name());
    }
    Ok(())
}
