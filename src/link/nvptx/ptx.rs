//! From a module to PTX.

use anyhow::{Context as _, Result};
use bytes::Bytes;

use super::Compiler;
use crate::link::legalise::{self, atomics, cycles};
use crate::link::optimise;
use crate::llvm::{Context, Module, crash};

impl Compiler<'_> {
    /// Starts from the bytes that the cache's key holds, so that nothing else can shape the result.
    pub(super) fn bitcode_to_ptx(&self, bitcode: &[u8], description: &str) -> Result<Bytes> {
        self.module_to_ptx(&Context::default().parse(bitcode)?, description)
    }

    pub(super) fn module_to_ptx(&self, module: &Module, description: &str) -> Result<Bytes> {
        let failure = format!("cannot compile {description}");
        crash::reported_as(&failure, || self.emit(module)).context(failure.clone())
    }

    fn emit(&self, module: &Module) -> Result<Bytes> {
        let Self { session, backend, .. } = *self;
        let machine = backend.machine(session)?;
        legalise::reflect::keep_questions(module);
        let mut passes = vec!["elim-avail-extern".to_owned()];
        if self.unfinished {
            passes.insert(0, optimise::within_functions(backend.level));
        }
        if module.has_debug_info() {
            passes.push("strip-dead-debug-info".to_owned());
        }
        session.timing.phase("optimise functions", || machine.run_passes(module, &passes.join(",")))?;
        session.timing.phase("write PTX", || {
            legalise::before_emitting(module, &machine, &backend.arch)?;
            let hidden = cycles::hide(module, self.salt);
            module.verify()?;
            let ptx = cycles::restore(String::from_utf8_lossy_owned(machine.emit_assembly(module)?), &hidden);
            let ptx = atomics::restore_scopes(ptx, &backend.arch);
            // With this word ptxas refuses to optimise.
            Ok(if backend.fully_debuggable { ptx } else { without_debug_target(ptx) }.into())
        })
    }
}

fn without_debug_target(mut ptx: String) -> String {
    const DEBUG: &str = ", debug";
    let target = ptx.find("\n.target ").map_or(0, |newline| newline + 1);
    if let Some(at) = ptx[target..].lines().next().and_then(|line| line.find(DEBUG)) {
        ptx.replace_range(target + at..target + at + DEBUG.len(), "");
    }
    ptx
}

pub(super) fn without_unrolling(ptx: &[u8]) -> Bytes {
    const HEAD: &str = "\n.address_size 64\n";
    String::from_utf8_lossy(ptx).replacen(HEAD, &format!("{HEAD}.pragma \"nounroll\";\n"), 1).into()
}
