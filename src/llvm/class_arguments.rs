//! C++ objects that are passed by value, in NVPTX code that clang has not optimised yet.
//!
//! clang hands the callee a copy of the object's bytes, and then destroys the original. What the callee has moved
//! from is freed twice, and an object that points into itself breaks. Every other target passes the object's address.

use super::{Module, Parameter};

/// With this option of `clang -cc1`, a structure is marked `noalias` exactly if its bytes may be copied.
pub const MARKING_OPTION: &str = "-fpass-by-value-is-noalias";

/// Tells whether anything changed.
pub fn pass_by_address(module: &Module) -> bool {
    let mut changed = false;
    for function in module.functions() {
        let calls = function.instructions().flat_map(|instruction| instruction.passed_parameters());
        // The host gives a kernel its arguments, as bytes.
        let own = if function.is_kernel() { Vec::new() } else { function.declared_parameters() };
        for parameter in own.into_iter().chain(calls).filter(is_class) {
            parameter.remove("byval");
            changed = true;
        }
    }
    changed
}

/// Complex numbers and pointers to members have no mark, and no name either.
fn is_class(parameter: &Parameter) -> bool {
    parameter.copied_type().is_some_and(|ty| ty.is_named_structure()) && !parameter.has("noalias")
}
