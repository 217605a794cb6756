//! Rewrites what a GPU back end cannot compile into what it can, one kind a file.

mod aliases;
pub mod atomics;
pub mod call_paths;
pub mod calls;
pub mod constructors;
pub mod cycles;
mod differences;
pub mod driver_names;
pub mod dynamic_stack;
mod exceptions;
mod externs;
mod labels;
pub mod late_calls;
pub mod names;
mod pack;
mod pointer_masks;
pub mod prototypes;
pub mod reach;
pub mod reflect;
pub mod sections;
mod stack_atomics;
pub mod thread_locals;
pub mod used;

use anyhow::Result;

pub use externs::SHARED_SPACE;

use crate::llvm::{Machine, Module};
use crate::target::{Arch, Triple};

/// What has to come before the optimiser, which would exploit or multiply it.
///
/// `on_live_code` runs once aliases and unused code are gone, and before calls are adapted. Gives the calls that could
/// not be.
pub fn before_optimising(
    module: &Module,
    machine: &Machine,
    triple: Triple,
    on_live_code: impl FnOnce() -> Result<()>,
) -> Result<Vec<calls::Mismatch>> {
    exceptions::remove_handlers(module, machine)?;
    aliases::bypass(module);
    machine.run_passes(module, "globaldce")?;
    on_live_code()?;
    let mismatches = calls::adapt(module);
    if triple == Triple::Nvptx {
        machine.run_passes(module, "expand-variadics")?;
        aliases::replace_by_functions(module);
        machine.run_passes(module, "globaldce")?;
    }
    labels::number(module);
    Ok(mismatches)
}

/// What needs the whole program and is particular to PTX.
pub fn before_splitting(module: &Module) -> Result<()> {
    differences::fold(module)?;
    externs::forget_sizes(module);
    names::make_spellable(module);
    Ok(())
}

/// What the optimiser may have brought about since, last thing before PTX is written.
pub fn before_emitting(module: &Module, machine: &Machine, arch: &Arch) -> Result<()> {
    reflect::answer_architecture(module, machine, arch)?;
    calls::adapt(module);
    pointer_masks::replace(module);
    atomics::order_by_fences(module, arch);
    atomics::remove_signal_fences(module);
    stack_atomics::guard(module, machine)
}
