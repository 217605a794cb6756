//! `__start_NAME` and `__stop_NAME`, the bounds of what all files placed in section NAME. PTX has no sections.

use anyhow::Result;

use super::pack::pack;
use crate::llvm::{Module, Variable};

/// The section that `name` is a bound of.
pub fn bounded_by(name: &str) -> Option<&str> {
    name.strip_prefix("__start_").or_else(|| name.strip_prefix("__stop_"))
}

pub fn define_bounds(module: &Module) -> Result<()> {
    let undefined = module.variables().into_iter().filter(|variable| variable.is_declaration());
    let sections: Vec<_> = undefined.filter_map(|variable| bounded_by(&variable.name()).map(str::to_owned)).collect();
    for section in sections {
        let is_member = |variable: &Variable| variable.is_definition() && variable.section() == section;
        let members: Vec<_> = module.variables().into_iter().filter(is_member).collect();
        if members.is_empty() {
            continue;
        }
        let (whole, size) = pack(module, &members)?;
        for (bound, offset) in [("__start_", 0), ("__stop_", size)] {
            if let Some(bound) = module.get(&format!("{bound}{section}")).filter(|bound| bound.is_declaration()) {
                bound.replace_by(whole.offset(offset));
            }
        }
    }
    Ok(())
}
