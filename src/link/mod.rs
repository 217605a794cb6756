//! The device linker. [`worker`] runs one link in a child process, and [`program`] is the list of its passes.

mod amdgpu;
pub mod args;
mod backend;
mod connected;
mod explain;
mod exports;
mod formats;
pub mod hosted;
pub mod inputs;
mod jobs;
pub mod legalise;
mod machine_code;
mod merge;
mod nvcc;
mod nvptx;
pub mod object;
mod openmp;
mod optimise;
mod output;
mod piece;
mod program;
mod renames;
mod report;
mod resolve;
mod session;
mod suggest;
mod timing;
mod units;
pub mod worker;
pub(crate) mod written;

use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use bytes::Bytes;
use rustc_hash::FxHashSet;

use crate::store::progress;
use crate::sysroot::{self, Component, Prefix};
use crate::target::{Arch, Triple};
use crate::toolchain::Settings;
use args::Product;
use backend::Backend;
use inputs::File;
use object::{Format, Object, Origin, Symbol};
use program::Program;
use renames::Renames;
use resolve::Resolver;
use session::Session;
pub(crate) use {
    inputs::archive,
    jobs::inherited_jobserver,
    output::{folder_for_temps, write as write_output},
    report::defined_names,
    session::{ensure_llvm, load_llvm},
};

/// NVIDIA's driver and libc each have a function of this name.
const VPRINTF: &str = "vprintf";

/// Compiles the installed cold runtime for `arch`, so that no link has to. AMDGPU has none.
pub fn precompile(settings: &Settings, arch: &Arch) -> Result<()> {
    if arch.triple() != Triple::Nvptx {
        return Ok(());
    }
    worker::precompile(settings, arch)
}

fn link(session: &Session) -> Result<()> {
    let options = &session.options;
    ensure!(!options.inputs.is_empty(), "no input files");
    let prefix = Prefix::locate(&session.settings, &session.llvm)?;
    if options.nvcc.is_caller {
        return nvcc::link(session, &prefix);
    }
    let files = session.timing.phase("read files", || read_files(session, &prefix))?;
    let triple = triple_of(session, files.iter())?;
    if let (Triple::Nvptx, [unknown, ..]) = (triple, &options.code.unknown[..]) {
        bail!("unknown option {unknown}\nhint: `gpuroot link --help` lists the options");
    }
    options.reproduce.iter().try_for_each(|path| explain::reproduce::write(session, triple, &files, path))?;
    let make = || link_files(session, &prefix, &files);
    let output = if options.has_side_output || options.save_temps || options.reports.are_wanted() {
        make()?
    } else {
        let last_stage = if triple == Triple::Nvptx { session.cuda()?.id.as_str() } else { "" };
        session.cached(session.key(&("link", last_stage, &options.code, &files)), make)?
    };
    if !options.dry_run {
        output::write(&options.output, &output, options.code.product == Product::Image)?;
    }
    session.trim_cache()
}

fn read_files(session: &Session, prefix: &Prefix) -> Result<Vec<File>> {
    // clang puts the sysroot ahead of some of the user's folders.
    let is_users = |dir: &&PathBuf| !Triple::ALL.iter().any(|&triple| is_same_folder(dir, &prefix.lib_dir(triple)));
    let search_path: Vec<_> = session.options.search_path.iter().filter(is_users).cloned().collect();
    inputs::read_files(&session.options.inputs, &search_path, Some(prefix.root()), |name, files| {
        let triple = triple_of(session, files.iter().flatten())?;
        if let Some(component) =
            name.strip_prefix("lib").and_then(|name| Component::providing(name.strip_suffix(".a")?))
        {
            sysroot::ensure(&session.settings, &session.llvm, triple, &[component])?;
        }
        Ok(Some(prefix.lib_dir(triple).join(name)).filter(|path| path.is_file()))
    })
}

fn is_same_folder(one: &std::path::Path, other: &std::path::Path) -> bool {
    one.canonicalize().is_ok_and(|one| other.canonicalize().is_ok_and(|other| one == other))
}

/// The triple of `-arch`, or else of the first object.
fn triple_of<'a>(session: &Session, files: impl Iterator<Item = &'a File>) -> Result<Triple> {
    if let Some(arch) = &session.options.code.arch {
        return Ok(arch.triple());
    }
    for file in files {
        for member in file.members()? {
            if let Some(object) = inputs::read_object(member, file.is_archive(), &session.llvm)? {
                return Ok(object.triple());
            }
        }
    }
    bail!(backend::NO_ARCH)
}

fn link_files(session: &Session, prefix: &Prefix, files: &[File]) -> Result<Bytes> {
    let code = &session.options.code;
    // Loading LLVM takes longer than reading the symbols. A failure shows when it is first used.
    let known_triple = code.arch.as_ref().map(Arch::triple).filter(|_| files.iter().any(File::is_bitcode));
    let load_llvm = || known_triple.into_iter().for_each(|triple| drop(session.start_llvm(triple)));
    let read_symbols = || session.timing.phase("read symbols", || read_objects(session, files));
    let objects = session.jobs.beside(load_llvm, read_symbols)?;
    let arch = code.arch.clone().map_or_else(|| backend::infer_arch(session, &objects), Ok)?;
    let backend = Backend::new(session, &arch, code)?;
    let renames = Renames::new(code)?;
    let mut resolver = session.timing.phase("resolve", || resolve(session, &backend, &renames, objects))?;
    let output = Program { session, prefix, files, backend: &backend, renames: &renames }.link(&mut resolver);
    let explained = explain::write(&session.options.reports, &resolver, output.as_deref().ok());
    output.and_then(|output| explained.map(|()| output))
}

/// Each object, with whether it is linked only if it is needed.
fn read_objects(session: &Session, files: &[File]) -> Result<Vec<(Object, bool)>> {
    let mut objects = Vec::new();
    for file in files {
        for member in file.members()? {
            let object = inputs::read_object(member, file.is_archive(), &session.llvm)?;
            objects.extend(object.map(|object| (object, file.lazy)));
        }
    }
    Ok(objects)
}

fn resolve(
    session: &Session,
    backend: &Backend,
    renames: &Renames,
    mut objects: Vec<(Object, bool)>,
) -> Result<Resolver> {
    assemble_ptx(session, backend, &mut objects)?;
    let (code, mut resolver) = (&session.options.code, Resolver::default());
    for name in code.undefined.iter().chain(code.defsym.iter().map(|(new, _)| new)) {
        resolver.require(renames.target(name));
    }
    if code.driver_vprintf && backend.triple() == Triple::Nvptx {
        let is_vprintf = |symbol: &Symbol| symbol.name == VPRINTF && symbol.role.is_definition();
        objects.retain(|(object, _)| object.origin == Origin::User || !object.symbols.iter().any(is_vprintf));
    }
    for (mut object, lazy) in objects {
        // An archive may hold members for both vendors.
        if !lazy || object.triple() == backend.triple() {
            renames.apply_to_symbols(&mut object);
            resolver.add(object, lazy);
        }
    }
    Ok(resolver)
}

/// ptxas reads PTX best, so its cubin tells what a PTX input defines.
fn assemble_ptx(session: &Session, backend: &Backend, objects: &mut [(Object, bool)]) -> Result<()> {
    let is_ptx =
        |object: &&mut Object| matches!(object.format, Format::Ptx { .. }) && backend.triple() == Triple::Nvptx;
    let sources: Vec<_> = objects.iter_mut().map(|(object, _)| object).filter(is_ptx).collect();
    let cubins = session.jobs.map(
        &sources,
        |source| source.bytes.len(),
        |index, source| {
            let cubin =
                nvptx::ptxas::assemble(session, backend, &source.bytes, None, &format!("source{index}"), &source.name)?;
            inputs::read_cubin(source.name.clone(), cubin, source.origin)
        },
    )?;
    sources.into_iter().zip(cubins).for_each(|(source, cubin)| *source = cubin);
    Ok(())
}

/// Compiles the cold members of the installed archives, and the others that they call.
fn precompile_installed(session: &Session) -> Result<()> {
    let arch = session.options.code.arch.as_ref().context("no architecture to precompile for")?;
    let prefix = Prefix::locate(&session.settings, &session.llvm)?;
    let (mut resolver, mut seen) = (Resolver::default(), FxHashSet::default());
    for (object, _) in read_objects(session, &inputs::read_runtime(&prefix.lib_dir(arch.triple()))?)? {
        // libc++ holds libc++abi's members too.
        let lazy = object.origin != Origin::ColdRuntime || !seen.insert(object.bytes.clone());
        resolver.add(object, lazy);
    }
    let runtime = nvptx::runtime::Runtime::new(session, &prefix, arch)?;
    let (bar, mut done) = (progress::steps(format!("Precompiling for {arch}"), 0), 0);
    while done < resolver.included.len() {
        let mut members: Vec<_> = resolver.included_objects().skip(done).map(|(_, member)| member).collect();
        done += members.len();
        // The others are merged into each program, as `errno` is.
        members.retain(|member| matches!(member.format, Format::Bitcode { self_contained: true, .. }));
        bar.inc_length(members.len() as u64);
        let compiled = runtime.install(&members, || bar.inc(1))?;
        compiled.iter().for_each(|member| resolver.require_references(member));
    }
    Ok(())
}
