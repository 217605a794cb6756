//! Tells a loader that the stack which nvlink has worked out may not be enough.

use crate::formats::stack::DYNAMIC_MARK;
use crate::llvm::{Linkage, Module};

const GLOBAL_SPACE: u32 = 1;

/// The user's machine code does not say whether it takes stack as it runs.
pub fn mark(module: &Module, has_machine_code: bool) {
    let mut instructions = module.functions().into_iter().flat_map(|function| function.instructions());
    if has_machine_code || instructions.any(|instruction| instruction.is_dynamic_alloca()) {
        module.define_variable(DYNAMIC_MARK, module.context().int(8).zero(), GLOBAL_SPACE, Linkage::Weak);
    }
}
