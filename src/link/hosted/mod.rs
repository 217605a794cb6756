//! Hosted code: in a program with `main`, the functions that none of its own kernels calls.
//!
//! It is CPU code by origin, with functions far larger than the GPU back ends are made for. What the program's own
//! kernels reach is left to LLVM and ptxas: there a call costs registers.

pub mod inlining;
pub mod outline;
mod stretches;

use rustc_hash::FxHashSet;

use crate::llvm::{Function, Module};

/// The kernels of `crt1.o`.
const START_UP: [&str; 3] = ["_begin", "_start", "_end"];

pub fn functions<'c>(module: &Module<'c>) -> FxHashSet<Function<'c>> {
    let functions = if module.get("_start").is_some() { module.functions() } else { Vec::new() };
    let is_own_kernel = |function: &Function| function.is_kernel() && !START_UP.contains(&function.name().as_str());
    let mut pending: Vec<_> = functions.iter().copied().filter(is_own_kernel).collect();
    let mut hosted: FxHashSet<_> = functions.into_iter().filter(|function| !is_own_kernel(function)).collect();
    while let Some(function) = pending.pop() {
        pending.extend(callees(function).filter(|callee| hosted.remove(callee)));
    }
    hosted
}

fn callees(function: Function) -> impl Iterator<Item = Function> {
    function.instructions().filter_map(|instruction| instruction.as_call()?.callee().as_function())
}
