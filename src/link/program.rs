//! The passes from resolved symbols to the output.

use std::collections::BTreeMap;
use std::mem::ManuallyDrop;

use anyhow::{Context as _, Error, Result, bail};
use bytes::Bytes;
use rustc_hash::FxHashMap;

use super::args::Product;
use super::backend::{self, Backend};
use super::exports::{self, Exports};
use super::legalise::driver_names::{self, Definer};
use super::legalise::{self, dynamic_stack, prototypes, sections, thread_locals, used};
use super::merge::{Extent, Merger};
use super::nvptx::runtime::Runtime;
use super::nvptx::{self, Compiler};
use super::object::{Object, Origin};
use super::piece::{self, Outcome, Piece};
use super::renames::Renames;
use super::resolve::{ObjectId, Resolver};
use super::session::Session;
use super::suggest::Suggester;
use super::{amdgpu, formats, inputs, machine_code as given, nvcc, openmp, optimise, report};
use crate::formats::cubin;
use crate::llvm::{Context, Function, Global, Machine, Module};
use crate::store::cache::Key;
use crate::sysroot::{self, Prefix};
use crate::target::Triple;

pub struct Program<'a> {
    pub session: &'a Session,
    pub prefix: &'a Prefix,
    pub files: &'a [inputs::File],
    pub backend: &'a Backend,
    pub renames: &'a Renames,
}

/// The machine code of the precompiled members that the link includes.
type Precompiled = BTreeMap<ObjectId, Object>;

impl Program<'_> {
    pub fn link(&self, resolver: &mut Resolver) -> Result<Bytes> {
        let users =
            resolver.included_objects().map(|(_, object)| object).filter(|object| object.origin == Origin::User);
        self.session.name_suspects(users)?;
        let output = self.run_passes(resolver);
        self.session.pass_on_warnings();
        output.and_then(|output| self.session.name_suspects(std::iter::empty()).map(|()| output))
    }

    fn run_passes(&self, resolver: &mut Resolver) -> Result<Bytes> {
        let Self { session, backend, .. } = *self;
        self.check_objects(resolver)?;
        let has_bitcode = resolver.included_objects().any(|(_, object)| object.is_bitcode());
        if !has_bitcode && matches!(self.product(), Product::Image | Product::Relocatable) {
            return match backend.triple() {
                Triple::Nvptx => self.join_cubins(resolver, Vec::new(), None),
                Triple::Amdgpu => self.join_objects(resolver, None),
            };
        }
        // The process ends with the link, and freeing these takes time.
        let machine = ManuallyDrop::new(backend.machine(session)?);
        let context = ManuallyDrop::new(Context::default());
        let extent = self.extent(resolver);
        let mut merger = Merger::new(&context, &machine, &backend.arch, self.renames, extent);
        let mut precompiled = self.gather(&mut merger, resolver)?;
        // The set of objects is now final.
        self.check_objects(resolver)?;
        session.timing.phase("verify", || merger.verify(resolver))?;
        let mut module = ManuallyDrop::new(merger.module);
        self.renames.define_synonyms(&module);
        if extent == Extent::AsGiven {
            return Ok(module.to_bitcode().into());
        }
        session.save_temp("merged.bc", || module.to_bitcode())?;

        let salt =
            if self.product() == Product::Relocatable { Key::of(&module.to_bitcode()).short() } else { String::new() };
        session.timing.phase("legalise", || self.legalise(&module, &machine, resolver, &precompiled, &salt))?;
        let unfinished = session
            .timing
            .phase("optimise program", || self.optimise(&mut module, &machine, resolver, &mut precompiled))?;
        if self.product() == Product::Bitcode {
            return Ok(module.to_bitcode().into());
        }
        self.check_references(&module, resolver)?;
        session.save_temp("optimised.bc", || module.to_bitcode())?;

        match backend.triple() {
            Triple::Nvptx => self.emit_nvptx(
                &module,
                &machine,
                Compiler { session, backend, unfinished, salt: &salt },
                resolver,
                precompiled,
            ),
            Triple::Amdgpu if self.product() == Product::Assembly => {
                amdgpu::compile(session, backend, &machine, &module, "the program")
            }
            Triple::Amdgpu => self.join_objects(resolver, Some((&module, &machine))),
        }
    }

    fn product(&self) -> Product {
        self.session.options.code.product
    }

    fn extent(&self, resolver: &Resolver) -> Extent {
        match (self.product(), self.backend.triple()) {
            (Product::Relocatable, _) if machine_code(resolver).next().is_none() => Extent::AsGiven,
            (Product::Image, Triple::Nvptx) => Extent::WithoutColdRuntime,
            _ => Extent::Everything,
        }
    }

    fn check_objects(&self, resolver: &Resolver) -> Result<()> {
        for (_, object) in resolver.included_objects() {
            backend::check_fit(object, &self.backend.arch)?;
            self.renames.check_applied(object)?;
        }
        if let (Product::Assembly | Product::Bitcode, Some(object)) = (self.product(), machine_code(resolver).next()) {
            bail!("{} is machine code, which cannot become part of assembly or bitcode", object.name);
        }
        if !resolver.duplicates.is_empty() && !self.session.options.code.allow_duplicates {
            return Err(report::duplicates(resolver));
        }
        given::check_driver_names(resolver)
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

    fn legalise(
        &self,
        module: &Module,
        machine: &Machine,
        resolver: &Resolver,
        precompiled: &Precompiled,
        salt: &str,
    ) -> Result<()> {
        let (triple, code) = (self.backend.triple(), &self.session.options.code);
        if !thread_locals::definitions(module).is_empty() {
            let exported: Vec<_> = self.open_to_later_links(module);
            let mut outside = given::outside(resolver, machine_code(resolver).chain(precompiled.values()));
            outside.extend((!exported.is_empty()).then(|| given::later_link(&exported)));
            thread_locals::prepare(module, &outside)?;
        }
        let used = if triple == Triple::Nvptx { used::make_external(module, salt) } else { Vec::new() };
        if self.product() != Product::Relocatable {
            if triple == Triple::Nvptx {
                sections::define_bounds(module)?;
            }
            exports::settle_weak_references(module, |name| self.is_defined(resolver, module, name));
            // The members' bitcode knows which of their definitions are omittable, and their cubins the late calls.
            let outside = machine_code(resolver).chain(precompiled.keys().map(|&id| &resolver.objects[id]));
            let late = precompiled.values().flat_map(Object::references);
            let asked = used.iter().chain(&code.undefined).map(String::as_str);
            let needed = outside.flat_map(exports::names_needed_by).chain(late).chain(asked).collect();
            let device_functions = triple == Triple::Amdgpu || self.product() != Product::Image;
            Exports { resolver, needed, device_functions }.internalise(module);
        }
        let mismatches = legalise::before_optimising(module, machine, triple, || match triple {
            Triple::Nvptx => match_machine_code(module, resolver, precompiled),
            Triple::Amdgpu => formats::drop_unused_parts(module, machine),
        })?;
        report::mismatches(resolver, &mismatches)?;
        // AMDGPU's optimiser lays out shared memory. For NVIDIA it first finds out which kernels need none.
        if triple == Triple::Amdgpu {
            place_thread_locals(module, machine, triple, resolver, precompiled)
        } else {
            Ok(())
        }
    }

    /// The device functions of a partial link, which kernels of a later one may call.
    fn open_to_later_links(&self, module: &Module) -> Vec<String> {
        let functions = if self.product() == Product::Relocatable { module.functions() } else { Vec::new() };
        let is_open = |function: &Function| function.is_definition() && !function.is_local() && !function.is_kernel();
        functions.into_iter().filter(is_open).map(|function| function.name()).collect()
    }

    /// Tells whether the second half of the pipeline is still to run, on each unit.
    fn optimise(
        &self,
        module: &mut Module,
        machine: &Machine,
        resolver: &Resolver,
        precompiled: &mut Precompiled,
    ) -> Result<bool> {
        let Self { session, backend, .. } = *self;
        if self.product() != Product::Bitcode && module.has_flag("openmp") {
            let asked = session.options.code.undefined.iter().map(String::as_str);
            let outside = machine_code(resolver).flat_map(Object::references).chain(asked);
            let optimise = |module: &mut Module| openmp::optimise(session, backend, machine, module);
            openmp::optimise_and_prune(module, resolver, precompiled, outside, optimise).map(|()| false)
        } else if self.product() != Product::Bitcode && backend.triple() == Triple::Nvptx {
            optimise::across_functions(module, machine, backend)
        } else {
            optimise::whole(module, machine, backend).map(|()| false)
        }
    }

    /// Whether something other than the merged module gives `name` an address.
    fn is_defined(&self, resolver: &Resolver, module: &Module, name: &str) -> bool {
        resolver.definer(name).is_some()
            || sysroot::driver_symbols(self.backend.triple()).iter().any(|supplied| supplied == name)
            || match self.backend.triple() {
                Triple::Nvptx => nvptx::is_built_in(name),
                Triple::Amdgpu => amdgpu::is_built_in(module, name, machine_code(resolver).next().is_some()),
            }
    }

    /// Only references that have survived optimisation count, as with lld.
    fn check_references(&self, module: &Module, resolver: &Resolver) -> Result<()> {
        let is_launch_memory = |global: &Global| {
            global.address_space() == legalise::SHARED_SPACE && module.size_of(global.value_type()) == 0
        };
        let declared = module.globals().into_iter().filter(|global| global.is_declaration() && global.is_used());
        let names = declared.filter(|global| !is_launch_memory(global)).map(|global| global.name());
        let is_missing = |name: &String| match name.starts_with("llvm.") {
            true => report::is_impossible_intrinsic(name, self.backend.triple()),
            false => !self.is_defined(resolver, module, name),
        };
        let undefined: Vec<_> = names.filter(is_missing).collect();
        // Assembly outside functions may define anything.
        if undefined.is_empty() || self.product() == Product::Relocatable || !module.assembly().is_empty() {
            return Ok(());
        }
        Err(self.undefined(resolver, undefined, Some(module.context())))
    }

    fn emit_nvptx(
        &self,
        module: &Module,
        machine: &Machine,
        compiler: Compiler,
        resolver: &Resolver,
        mut precompiled: Precompiled,
    ) -> Result<Bytes> {
        let in_link_order = resolver.included.iter().filter_map(|id| precompiled.get(id));
        nvptx::fold_constructors(
            module,
            in_link_order.flat_map(|member| &member.symbols).map(|symbol| symbol.name.as_str()),
        );
        place_thread_locals(module, machine, Triple::Nvptx, resolver, &precompiled)?;
        driver_names::rename(module, |name| match resolver.definer(name) {
            Some(_) => Definer::Program,
            None if self.product() == Product::Relocatable => Definer::Unknown,
            None => Definer::Driver,
        });
        dynamic_stack::mark(module, machine_code(resolver).next().is_some() && !self.session.options.nvcc.is_caller);
        if self.product() == Product::Assembly {
            return compiler.compile_to_ptx(module, "the program");
        }
        let outer_limit = machine_code(resolver).filter_map(|object| cubin::register_limit(&object.bytes)).min();
        let (mut pieces, register_limit) = compiler.compile_units(module, outer_limit)?;
        if register_limit.is_some() {
            precompiled = self.precompile(resolver, precompiled.into_keys().collect(), register_limit)?;
        }
        pieces.extend(precompiled.iter().map(|(&id, member)| given::piece(resolver, id, member)));
        self.join_cubins(resolver, pieces, Some(module.context()))
    }

    /// nvlink joins what was `compiled` here and the user's machine code.
    fn join_cubins(&self, resolver: &Resolver, compiled: Vec<Piece>, context: Option<&Context>) -> Result<Bytes> {
        let pieces = given_pieces(resolver).into_iter().chain(compiled).collect();
        if self.session.options.nvcc.is_caller {
            return nvcc::join(self.session, pieces);
        }
        let join = |pieces| nvptx::join(self.session, self.backend, pieces);
        self.image(self.session.timing.phase("nvlink", || join(pieces)), join, resolver, context)
    }

    /// ld.lld joins the module's machine code and the user's.
    fn join_objects(&self, resolver: &Resolver, module: Option<(&Module, &Machine)>) -> Result<Bytes> {
        let link = |module, pieces| amdgpu::link(self.session, self.backend, module, pieces);
        let context = module.map(|(module, _)| module.context());
        self.image(link(module, given_pieces(resolver)), |pieces| link(None, pieces), resolver, context)
    }

    fn image(
        &self,
        outcome: Result<Outcome>,
        last_stage: impl Fn(Vec<Piece>) -> Result<Outcome>,
        resolver: &Resolver,
        context: Option<&Context>,
    ) -> Result<Bytes> {
        match outcome {
            Ok(Outcome::Image(image)) => Ok(image),
            Ok(Outcome::Undefined(names)) => Err(self.undefined(resolver, names, context)),
            Err(error) => match piece::culprit(&given_pieces(resolver), &last_stage) {
                Some(piece) => Err(error.context(format!("cannot link {}", piece.name))),
                None => Err(error),
            },
        }
    }

    fn undefined(&self, resolver: &Resolver, names: Vec<String>, context: Option<&Context>) -> Error {
        let suggester = Suggester::new(self.files, self.backend.triple(), self.prefix, &self.session.llvm);
        report::undefined(resolver, names, context, &suggester)
    }
}

fn given_pieces(resolver: &Resolver) -> Vec<Piece> {
    let objects = resolver.included_objects().filter(|(_, object)| !object.is_bitcode());
    objects.map(|(id, object)| given::piece(resolver, id, object)).collect()
}

fn place_thread_locals(
    module: &Module,
    machine: &Machine,
    triple: Triple,
    resolver: &Resolver,
    precompiled: &Precompiled,
) -> Result<()> {
    if thread_locals::definitions(module).is_empty() {
        return Ok(());
    }
    if triple == Triple::Amdgpu {
        thread_locals::drop_idle_checks(module, machine)?;
    }
    if !given::runs_own_constructors(resolver) {
        thread_locals::add_constructor_kernels(module, machine, triple)?;
    }
    thread_locals::move_to_stack(
        module,
        triple,
        &given::outside(resolver, machine_code(resolver).chain(precompiled.values())),
    )
}

fn machine_code(resolver: &Resolver) -> impl Iterator<Item = &Object> {
    resolver.included_objects().map(|(_, object)| object).filter(|object| !object.is_bitcode())
}

/// Declares each function that a cubin defines the way it is defined, so that calls can be adapted to it.
fn match_machine_code(module: &Module, resolver: &Resolver, precompiled: &Precompiled) -> Result<()> {
    let mut tables: FxHashMap<ObjectId, FxHashMap<&str, &str>> = FxHashMap::default();
    for declaration in module.functions().into_iter().filter(|function| function.is_declaration()) {
        let name = declaration.name();
        let Some(id) = resolver.definer(&name) else { continue };
        let (source, code) = (&resolver.objects[id], precompiled.get(&id).unwrap_or(&resolver.objects[id]));
        let table = tables.entry(id).or_insert_with(|| cubin::prototypes(&code.bytes).into_iter().collect());
        let Some(prototype) =
            table.get(name.as_str()).filter(|prototype| prototypes::disagrees(declaration, prototype))
        else {
            continue;
        };
        let right = if source.is_bitcode() {
            let member =
                module.context().parse(&source.bytes).with_context(|| format!("cannot read {}", source.name))?;
            member.get(&name).map(|definition| module.declare_like(definition, ""))
        } else {
            prototypes::closest_type(module, declaration, prototype).map(|ty| module.add_function("", ty).global())
        };
        if let Some(right) = right {
            declaration.replace_by(right.constant());
            right.set_name(&name);
        }
    }
    Ok(())
}
