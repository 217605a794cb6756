//! From resolved symbols to the output: merge, follow the plan, and emit.

use std::mem::ManuallyDrop;

use anyhow::{Error, Result, bail};
use bytes::Bytes;

use super::emit::nvptx::runtime::Runtime;
use super::emit::piece::{self, Outcome, Piece};
use super::emit::{amdgpu, nvcc, nvptx};
use super::explain::suggest::Suggester;
use super::explain::undefined;
use super::options::Product;
use super::passes::merge::{Extent, Merger};
use super::passes::work::{Link, Precompiled, Subject, Work};
use super::passes::{exports, externs};
use super::plan;
use super::session::{Backend, Session};
use super::symbols::checks;
use super::symbols::files::File;
use super::symbols::renames::Renames;
use super::symbols::resolve::{ObjectId, Resolver};
use crate::formats::cubin;
use crate::llvm::{Context, Global};
use crate::store::cache::Key;
use crate::sysroot::Prefix;
use crate::target::Triple;

pub struct Program<'a> {
    pub session: &'a Session,
    pub prefix: &'a Prefix,
    pub files: &'a [File],
    pub backend: &'a Backend,
    pub renames: &'a Renames,
}

impl Program<'_> {
    pub fn link(&self, resolver: &mut Resolver) -> Result<Bytes> {
        let users = resolver.included_objects().filter(|(_, object)| !object.is_runtime());
        self.session.name_suspects(&users.map(|(_, object)| object.name.as_str()).collect::<Vec<_>>())?;
        let output = self.make_output(resolver);
        self.session.pass_on_warnings();
        output.and_then(|output| self.session.name_suspects(&[]).map(|()| output))
    }

    fn make_output(&self, resolver: &mut Resolver) -> Result<Bytes> {
        let Self { session, backend, .. } = *self;
        self.check_objects(resolver)?;
        let has_bitcode = resolver.included_objects().any(|(_, object)| object.is_bitcode());
        if !has_bitcode && matches!(self.product(), Product::Image | Product::Relocatable) {
            return self.image(self.last_stage(piece::given(resolver)), resolver, None);
        }
        // The process ends with the link, and freeing these takes time.
        let machine = ManuallyDrop::new(backend.machine(session)?);
        let context = ManuallyDrop::new(Context::default());
        let extent = self.extent(resolver);
        let mut merger = Merger::new(&context, &machine, &backend.arch, self.renames, extent);
        let precompiled = self.gather(&mut merger, resolver)?;
        self.check_objects(resolver)?;
        session.timing.phase("verify", || merger.verify(resolver))?;
        let module = merger.module;
        self.renames.define_synonyms(&module);
        if extent == Extent::AsGiven {
            return Ok(module.to_bitcode().into());
        }
        session.save_temp("merged.bc", || module.to_bitcode())?;

        let (subject, salt) = match self.product() {
            Product::Relocatable => (Subject::Partial, &Key::of(&module.to_bitcode()).short()),
            _ => (Subject::Program, &String::new()),
        };
        let link = Some(Link { resolver, precompiled });
        let work = &mut *ManuallyDrop::new(Work {
            salt,
            link,
            ..Work::in_linker(module, subject, session, backend, &machine)
        });
        plan::run(plan::MERGED, work)?;
        if self.product() == Product::Bitcode {
            return Ok(work.module.to_bitcode().into());
        }
        self.check_references(work, resolver)?;
        session.save_temp("optimised.bc", || work.module.to_bitcode())?;
        plan::run(plan::OPTIMISED, work)?;

        let outcome = match (backend.triple(), self.product()) {
            (Triple::Nvptx, Product::Assembly) => return nvptx::ptx::compile(work, "the program"),
            (Triple::Amdgpu, Product::Assembly) => return amdgpu::compile(work, "the program"),
            (Triple::Nvptx, _) => self.last_stage(self.cubins(work)?),
            (Triple::Amdgpu, _) => amdgpu::link(session, Some(work), piece::given(resolver)),
        };
        self.image(outcome, resolver, Some(&context))
    }

    fn product(&self) -> Product {
        self.session.options.code.product
    }

    fn extent(&self, resolver: &Resolver) -> Extent {
        match (self.product(), self.backend.triple()) {
            (Product::Relocatable, _) if resolver.machine_code().next().is_none() => Extent::AsGiven,
            (Product::Image, Triple::Nvptx) => Extent::WithoutColdRuntime,
            _ => Extent::Everything,
        }
    }

    fn check_objects(&self, resolver: &Resolver) -> Result<()> {
        for (_, object) in resolver.included_objects() {
            checks::check_fit(object, &self.backend.arch)?;
            self.renames.check_applied(object)?;
        }
        if let (Product::Assembly | Product::Bitcode, Some(object)) = (self.product(), resolver.machine_code().next()) {
            bail!("{} is machine code, which cannot become part of assembly or bitcode", object.name);
        }
        if !self.session.options.code.allow_duplicates {
            checks::check_duplicates(resolver)?;
        }
        checks::check_driver_names(resolver)
    }

    /// Merges or precompiles each included piece of bitcode. Either may make late calls, which include more.
    fn gather(&self, merger: &mut Merger, resolver: &mut Resolver) -> Result<Precompiled> {
        let mut precompiled = Precompiled::new();
        loop {
            self.session.timing.phase("merge", || merger.catch_up(resolver))?;
            precompiled.retain(|id, _| !merger.merged.contains(id));
            let is_left = |id: &ObjectId| {
                resolver.objects[*id].is_bitcode() && !merger.merged.contains(id) && !precompiled.contains_key(id)
            };
            let left: Vec<_> = resolver.included.iter().copied().filter(is_left).collect();
            if left.is_empty() {
                return Ok(precompiled);
            }
            for (id, member) in self.precompile(resolver, left, None)? {
                resolver.require_references(&member);
                precompiled.insert(id, member);
            }
        }
    }

    fn precompile(&self, resolver: &Resolver, ids: Vec<ObjectId>, register_limit: Option<u32>) -> Result<Precompiled> {
        let members: Vec<_> = ids.iter().map(|&id| &resolver.objects[id]).collect();
        let runtime = Runtime::new(self.session, self.prefix, &self.backend.arch)?;
        let compiled =
            self.session.timing.phase("precompiled runtime", || runtime.compile(&members, register_limit))?;
        Ok(ids.into_iter().zip(compiled).collect())
    }

    /// Only references that have survived optimisation count, as with lld.
    fn check_references(&self, work: &Work, resolver: &Resolver) -> Result<()> {
        let module = &work.module;
        let is_launch_memory = |global: &Global| {
            global.address_space() == externs::SHARED_SPACE && module.size_of(global.value_type()) == 0
        };
        let declared = module.globals().into_iter().filter(|global| global.is_declaration() && global.is_used());
        let names = declared.filter(|global| !is_launch_memory(global)).map(|global| global.name());
        let is_missing = |name: &String| match name.starts_with("llvm.") {
            true => undefined::is_impossible_intrinsic(name, work.triple),
            false => !exports::is_defined_elsewhere(work, name),
        };
        let undefined: Vec<_> = names.filter(is_missing).collect();
        // Assembly outside functions may define anything.
        if undefined.is_empty() || self.product() == Product::Relocatable || !module.assembly().is_empty() {
            return Ok(());
        }
        Err(self.undefined(resolver, undefined, Some(module.context())))
    }

    /// The user's, the module's, and the precompiled runtime's within the kernels' register limit.
    fn cubins(&self, work: &Work) -> Result<Vec<Piece>> {
        let Link { resolver, precompiled } = work.link()?;
        let outer_limit = resolver.machine_code().filter_map(|object| cubin::register_limit(&object.bytes)).min();
        let (units, register_limit) = nvptx::units::compile(work, outer_limit)?;
        let within = |_| self.precompile(resolver, precompiled.keys().copied().collect(), register_limit);
        let within_limit = register_limit.map(within).transpose()?;
        let runtime = within_limit.as_ref().unwrap_or(precompiled).iter();
        let runtime = runtime.map(|(&id, member)| piece::of(resolver, id, member));
        Ok(piece::given(resolver).into_iter().chain(units).chain(runtime).collect())
    }

    fn last_stage(&self, pieces: Vec<Piece>) -> Result<Outcome> {
        let Self { session, backend, .. } = *self;
        match backend.triple() {
            Triple::Nvptx if session.options.nvcc.is_caller => nvcc::image::join(session, &pieces).map(Outcome::Image),
            Triple::Nvptx => session.timing.phase("nvlink", || nvptx::nvlink::join(session, backend, pieces)),
            Triple::Amdgpu => amdgpu::link(session, None, pieces),
        }
    }

    fn image(&self, outcome: Result<Outcome>, resolver: &Resolver, context: Option<&Context>) -> Result<Bytes> {
        match outcome {
            Ok(Outcome::Image(image)) => Ok(image),
            Ok(Outcome::Undefined(names)) => Err(self.undefined(resolver, names, context)),
            // nvcc's objects cannot be linked without the pieces that they call.
            Err(error) if self.session.options.nvcc.is_caller => Err(error),
            Err(error) => match piece::culprit(&piece::given(resolver), &|pieces| self.last_stage(pieces)) {
                Some(piece) => Err(error.context(format!("cannot link {}", piece.name))),
                None => Err(error),
            },
        }
    }

    fn undefined(&self, resolver: &Resolver, names: Vec<String>, context: Option<&Context>) -> Error {
        let suggester = Suggester::new(self.files, self.backend.triple(), self.prefix, &self.session.llvm);
        undefined::describe(resolver, names, context, &suggester)
    }
}
