//! From the merged module to an NVIDIA image: units, PTX, ptxas, nvlink.

mod nvlink;
mod ptx;
pub mod ptxas;
mod registers;
pub mod runtime;

use anyhow::Result;
use bytes::Bytes;

pub use nvlink::join;

use super::backend::Backend;
use super::hosted::{self, inlining};
use super::legalise::{self, constructors};
use super::piece::Piece;
use super::session::Session;
use super::units::{Grain, partition};
use crate::llvm::{Function, Graph, Module};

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
        let (units, limits, efforts, program) = session.timing.phase("partition", || {
            legalise::before_splitting(module)?;
            let graph = Graph::of(module);
            let limits = registers::Limits::new(&graph, outer_limit, &backend.ptxas_options);
            let grain = Grain::choose(module, session.isolate);
            let units = partition(module, &graph, graph.single_definitions(), &limits.by_node, grain, self.salt);
            anyhow::Ok((units, limits, Effort::by_node(module, &graph, backend.level), module.to_bitcode()))
        })?;
        let pieces = session.jobs.map(
            &units,
            |unit| unit.weight,
            |index, unit| {
                let stem = format!("unit{}{index}", self.salt);
                let bitcode = session.timing.phase("split", || unit.extract(&program, self.salt))?;
                session.save_temp(&format!("{stem}.bc"), || &bitcode)?;
                let key = session.key(&("ptx", backend, self.unfinished, self.salt, &bitcode));
                let mut ptx = session.cached(key, || self.bitcode_to_ptx(&bitcode, &unit.description))?;
                let mut backend = backend.clone();
                match Effort::of_unit(unit.owned.iter().filter_map(|&index| efforts[index])) {
                    Effort::Least => backend.ptxas_level = backend.ptxas_level.min(Some(1)),
                    Effort::NoUnrolling => ptx = ptx::without_unrolling(&ptx),
                    Effort::Full => {}
                }
                let cubin = ptxas::assemble(session, &backend, &ptx, unit.register_limit, &stem, &unit.description)?;
                Ok(Piece { is_given: false, name: unit.description.clone(), code: cubin })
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

/// How much of its optimising ptxas is to do on a unit.
#[derive(Clone, Copy, PartialEq, PartialOrd, Eq, Ord)]
enum Effort {
    /// ptxas would take minutes over a hosted function. At `-O1` it takes seconds.
    Least,
    /// Unrolling can take ptxas fifty times as long, and LLVM has done what pays.
    NoUnrolling,
    Full,
}

impl Effort {
    /// What each node calls for, if it is a function.
    fn by_node<'c>(module: &Module<'c>, graph: &Graph<'c>, level: u8) -> Vec<Option<Self>> {
        const MOST_BLOCKS: usize = 1000;
        let hosted = hosted::functions(module);
        let of_function = |function: Function<'c>| match hosted.contains(&function) {
            true if function.blocks().len() > MOST_BLOCKS || inlining::is_enormous(function) => Self::Least,
            true if level < 3 => Self::NoUnrolling,
            _ => Self::Full,
        };
        graph.nodes.iter().map(|node| node.global.as_function().map(of_function)).collect()
    }

    /// A kernel's code loses nothing for the sake of its neighbours, unless one of them would stall the link.
    fn of_unit(needs: impl Iterator<Item = Self> + Clone) -> Self {
        needs.clone().find(|&need| need == Self::Least).or(needs.max()).unwrap_or(Self::Full)
    }
}

/// Orders the constructors of the module and of the precompiled members, whose symbols are `runtime_symbols`.
pub fn fold_constructors<'a>(module: &Module, runtime_symbols: impl Iterator<Item = &'a str>) {
    constructors::fold(module, &runtime_symbols.filter(|name| constructors::is_exported(name)).collect::<Vec<_>>());
}
