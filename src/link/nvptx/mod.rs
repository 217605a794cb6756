//! From the merged module to an NVIDIA image: units, PTX, ptxas, nvlink.

mod nvlink;
mod ptx;
pub mod ptxas;
mod registers;
pub mod runtime;

use anyhow::Result;
use bytes::Bytes;

pub use nvlink::{Outcome, join};

use super::backend::Backend;
use super::inlining;
use super::legalise::{self, constructors};
use super::piece::Piece;
use super::session::Session;
use super::units::{Grain, Graph, partition};
use crate::llvm::{Function, Module};

/// Whether LLVM's back end or nvlink resolves `name`.
pub fn is_built_in(name: &str) -> bool {
    name.starts_with("__nvvm_reflect") || name.starts_with("__cuda_syscall")
}

pub struct Compiler<'a> {
    pub session: &'a Session,
    pub backend: &'a Backend,
    /// The second half of the optimiser is still to run.
    pub unfinished: bool,
    /// Tells this module's locals from those of other modules that may meet it in one image.
    pub salt: &'a str,
}

impl Compiler<'_> {
    /// Compiles the module as units, in parallel and through the cache.
    ///
    /// `outer_limit` is the lowest register limit among kernels that were compiled elsewhere. Also gives the limit
    /// for the code that the module calls.
    pub fn compile_units(&self, module: &Module, outer_limit: Option<u32>) -> Result<(Vec<Piece>, Option<u32>)> {
        let Self { session, backend, .. } = *self;
        let (units, limits, tangled, program) = session.timing.phase("partition", || {
            legalise::before_splitting(module)?;
            let graph = Graph::of(module);
            let limits = registers::Limits::new(&graph, outer_limit, &backend.ptxas_options);
            let grain = Grain::choose(module, session.isolate);
            let units = partition(module, &graph, graph.single_definitions(), &limits.by_node, grain, self.salt);
            anyhow::Ok((units, limits, tangled_functions(module, &graph), module.to_bitcode()))
        })?;
        let pieces = session.jobs.map(
            &units,
            |unit| unit.weight,
            |index, unit| {
                let stem = format!("unit{}{index}", self.salt);
                let bitcode = session.timing.phase("split", || unit.extract(&program, self.salt))?;
                session.save_temp(&format!("{stem}.bc"), || &bitcode)?;
                let key = session.key(&("ptx", backend, self.unfinished, self.salt, &bitcode));
                let ptx = session.cached(key, || self.bitcode_to_ptx(&bitcode, &unit.description))?;
                let mut backend = backend.clone();
                if tangled.iter().any(|index| unit.owned.contains(index)) {
                    backend.ptxas_level = backend.ptxas_level.min(Some(1));
                }
                let cubin = ptxas::assemble(session, &backend, &ptx, unit.register_limit, &stem, &unit.description)?;
                Ok(Piece { name: unit.description.clone(), code: cubin })
            },
        )?;
        Ok((pieces, limits.outside))
    }

    /// The whole module as one PTX file.
    pub fn compile_to_ptx(&self, module: &Module, description: &str) -> Result<Bytes> {
        legalise::before_splitting(module)?;
        self.module_to_ptx(module, description)
    }
}

/// The nodes of a hosted program's functions that ptxas would take minutes over. At `-O1` it takes seconds.
fn tangled_functions<'c>(module: &Module<'c>, graph: &Graph<'c>) -> Vec<usize> {
    const MOST_BLOCKS: usize = 1000;
    let hosted = inlining::hosted_functions(module);
    let is_tangled = |function: Function<'c>| {
        hosted.contains(&function) && (function.blocks().len() > MOST_BLOCKS || inlining::is_enormous(function))
    };
    (0..graph.nodes.len()).filter(|&index| graph.nodes[index].global.as_function().is_some_and(is_tangled)).collect()
}

/// Orders the constructors of the module and of the precompiled members, whose symbols are `runtime_symbols`.
pub fn fold_constructors<'a>(module: &Module, runtime_symbols: impl Iterator<Item = &'a str>) {
    constructors::fold(module, &runtime_symbols.filter(|name| constructors::is_exported(name)).collect::<Vec<_>>());
}
