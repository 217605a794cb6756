//! Code built with `-fexceptions`. Nothing on a GPU can throw, so its handlers and clean-ups are dead, and only a
//! `throw` is left to be reported as undefined.

use anyhow::Result;

use crate::llvm::{Machine, Module};

pub fn remove_handlers(module: &Module, machine: &Machine) -> Result<()> {
    let functions: Vec<_> = module.functions().into_iter().filter(|function| function.has_personality()).collect();
    if functions.is_empty() {
        return Ok(());
    }
    // The passes would skip these.
    let unoptimised: Vec<_> = functions.iter().filter(|function| function.has_flag("optnone")).collect();
    unoptimised.iter().for_each(|function| function.set_flag("optnone", false));
    machine.run_passes(module, "function(lower-invoke,unreachableblockelim)")?;
    unoptimised.iter().for_each(|function| function.set_flag("optnone", true));
    functions.iter().for_each(|function| function.clear_personality());
    Ok(())
}
