//! Standing in for nvlink under nvcc.
//!
//! Only nvlink reads all that nvcc's objects hold, so it gets nvcc's own line. The rest of the linker joins in when
//! there is bitcode to link, and adds its cubins to that line.

mod fatbin;
mod nvlink;
mod registration;
mod variadic;

use std::io::Read;
use std::path::Path;

use anyhow::{Result, bail};
use bytes::Bytes;

use super::args::{Input, InputName, Options, Product};
use super::backend::{self, Backend};
use super::inputs::{self, File, Kind};
use super::object::{Format, Object, Origin};
use super::output;
use super::piece::Piece;
use super::program::Program;
use super::renames::Renames;
use super::session::{self, Session};
use crate::sysroot::{self, Component, CudaServer, Prefix};
use crate::target::Triple;
use crate::toolchain::{self, Settings};
use nvlink::Nvlink;

/// The object that holds all the device code which nvlink finds by itself.
const THEIRS: &str = "nvcc's objects";

/// Lets nvlink do the link alone, which needs no LLVM. Gives `false` if bitcode may have a part in it.
pub fn link_alone(options: &Options, scratch: &Path) -> Result<bool> {
    fatbin::check_architectures(options)?;
    let is_ours = |input: &Input| input.whole_archive || kind_of(input) == Some(Kind::Bitcode);
    if options.inputs.iter().any(is_ours) || !options.code.undefined.is_empty() {
        return Ok(false);
    }
    let settings = session::settings(options)?;
    let cuda = toolchain::cuda(&settings)?;
    let run = Nvlink { program: &cuda.nvlink, options, scratch }.link(&[])?;
    // The sysroot's C libraries have no C++ names for a program to call.
    let could_be_found = |names: Vec<&str>| -> Result<bool> {
        Ok(!names.is_empty()
            && (names.iter().any(|name| !name.starts_with("_Z"))
                || wants_libcxx(options)
                || !own_files(options)?.is_empty()))
    };
    if could_be_found(run.undefined().map(|(name, _)| name).collect())? {
        return Ok(false);
    }
    finish(options, &run.into_output()?, scratch, &settings).map(|()| true)
}

/// Links what nvcc's objects need of the user's bitcode and the sysroot, and has nvlink join the two.
pub fn link(session: &Session, prefix: &Prefix) -> Result<()> {
    let code = &session.options.code;
    let Some(arch) = code.arch.as_ref().filter(|arch| arch.triple() == Triple::Nvptx) else { bail!(backend::NO_ARCH) };
    let (backend, mut renames) = (Backend::new(session, arch, code)?, Renames::new(code)?);
    let (mut objects, mut variadic) = (Vec::new(), Vec::new());
    if let Some(cubin) = nvlink_of(session, |nvlink| nvlink.survey())? {
        variadic = variadic::callees(&cubin);
        objects.push((inputs::read_cubin(THEIRS.to_owned(), cubin, Origin::User)?, false));
    }
    let renamed: Vec<_> = variadic.iter().map(|callee| callee.name.as_str()).collect();
    let mut files = own_files(&session.options)?;
    files.extend(runtime_files(session)?);
    for file in &files {
        for member in file.members()?.into_iter().filter(|member| is_own(&member.bytes)) {
            let object = inputs::read_object(member, true, &session.llvm)?;
            objects.extend(object.map(|object| (merged_if_it_names(&renamed, object), file.lazy)));
        }
    }
    let mut resolver = super::resolve(session, &backend, &renames, objects)?;
    for callee in &variadic {
        if resolver.definer(&callee.name).is_some_and(|id| resolver.objects[id].is_bitcode()) {
            renames.export_as(&callee.name, callee.inner_name());
            resolver.add(callee.bridge(session, &backend)?, false);
        }
    }
    let image = Program { session, prefix, files: &files, backend: &backend, renames: &renames }.link(&mut resolver)?;
    finish(&session.options, &image, session.scratch(), &session.settings)?;
    session.trim_cache()
}

/// The last stage of [`link`].
pub fn join(session: &Session, mut pieces: Vec<Piece>) -> Result<Bytes> {
    pieces.retain(|piece| piece.name != THEIRS);
    let image = nvlink_of(session, |nvlink| nvlink.link(&pieces))?.into_output()?;
    if crate::formats::cubin::has_constructors(&image) {
        bail!(
            "the bitcode has global constructors, which the CUDA runtime never runs\n\
             hint: give its variables constant initialisers, and use stdio in place of <iostream>"
        );
    }
    Ok(image)
}

fn nvlink_of<T>(session: &Session, job: impl FnOnce(Nvlink) -> Result<T>) -> Result<T> {
    let nvlink = Nvlink { program: &session.cuda()?.nvlink, options: &session.options, scratch: session.scratch() };
    session.timing.phase("nvlink", || job(nvlink))
}

fn finish(options: &Options, image: &[u8], scratch: &Path, settings: &Settings) -> Result<()> {
    if options.dry_run {
        return Ok(());
    }
    if let Some(path) = &options.nvcc.registration {
        let needs_server = CudaServer::is_needed_by(image)
            || registration::earlier(options).is_some_and(|text| text.contains(CudaServer::ENTRY));
        let server = needs_server.then(|| sysroot::cuda_server(settings, &toolchain::llvm(settings)?)).transpose()?;
        let listed = fs_err::read_to_string(scratch.join(nvlink::REGISTRATION))?;
        let is_bare = |input: &&Input| matches!(kind_of(input), Some(Kind::Cubin | Kind::Other));
        let bare: Vec<_> = options.inputs.iter().filter(is_bare).filter_map(path_of).collect();
        output::write(path, registration::rewrite(&listed, &bare, server.as_ref())?.as_bytes(), false)?;
    }
    output::write(&options.output, image, options.code.product == Product::Image)
}

/// Keeps a member of the sysroot from being precompiled, which would fix the meaning of its names.
fn merged_if_it_names(names: &[&str], mut object: Object) -> Object {
    if let Format::Bitcode { self_contained, .. } = &mut object.format {
        *self_contained &= object.symbols.iter().all(|symbol| !names.contains(&symbol.name.as_str()));
    }
    object
}

fn path_of(input: &Input) -> Option<&Path> {
    match &input.name {
        InputName::File(path) => Some(path),
        InputName::Library(_) => None,
    }
}

/// Gives `None` for a library, and for a file that nvlink is left to complain about.
fn kind_of(input: &Input) -> Option<Kind> {
    let mut start = Vec::new();
    std::fs::File::open(path_of(input)?).ok()?.take(Kind::BYTES_NEEDED).read_to_end(&mut start).ok()?;
    Some(Kind::of(&start))
}

/// Whether nvlink passes over an archive member, as it does all but host objects.
fn is_own(member: &[u8]) -> bool {
    matches!(Kind::of(member), Kind::Bitcode | Kind::Cubin)
}

/// The user's files that have device code which nvlink would pass over.
fn own_files(options: &Options) -> Result<Vec<File>> {
    let mut inputs = options.inputs.clone();
    inputs.retain(|input| match kind_of(input) {
        // As for nvlink, a library that is not on the path is no error: it is the host's.
        None => input.locate(&options.search_path).is_some(),
        Some(kind) => matches!(kind, Kind::Bitcode | Kind::Archive),
    });
    let mut own = Vec::new();
    for file in inputs::read_files(&inputs, &options.search_path, None, |_, _| Ok(None))? {
        if file.members()?.iter().any(|member| is_own(&member.bytes)) {
            own.push(file);
        }
    }
    Ok(own)
}

fn wants_libcxx(options: &Options) -> bool {
    options.inputs.iter().any(|input| matches!(&input.name, InputName::Library(name) if name == "c++"))
}

fn runtime_files(session: &Session) -> Result<Vec<File>> {
    let names = wants_libcxx(&session.options).then_some("c++").into_iter().chain(["c", "m", "clang_rt.builtins"]);
    let components: Vec<_> = names.clone().filter_map(Component::providing).collect();
    let prefix = sysroot::ensure(&session.settings, &session.llvm, Triple::Nvptx, &components)?;
    let library = |name: &str| Input { name: InputName::Library(name.to_owned()), whole_archive: false, lazy: false };
    let libraries: Vec<_> = names.map(library).collect();
    inputs::read_files(&libraries, &[prefix.lib_dir(Triple::Nvptx)], Some(prefix.root()), |_, _| Ok(None))
}
