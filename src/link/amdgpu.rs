//! From the merged module to an AMD code object. The back end needs the whole call graph, so there is one unit.

use std::process::Command;

use anyhow::{Context, Result, ensure};
use bytes::Bytes;

use super::args::Product;
use super::legalise::{prototypes, sections};
use super::piece::{self, Piece};
use super::session::Session;
use crate::llvm::{Machine, Module, crash};
use crate::target::Arch;

/// Whether ld.lld defines `name`. Sections of `other_objects` are its business.
pub fn is_built_in(module: &Module, name: &str, other_objects: bool) -> bool {
    let has_section =
        |section: &str| other_objects || module.variables().iter().any(|variable| variable.section() == section);
    matches!(
        name,
        "__init_array_start" | "__init_array_end" | "__fini_array_start" | "__fini_array_end" | "__dso_handle"
    ) || sections::bounded_by(name).is_some_and(has_section)
}

pub fn emit(module: &Module, machine: &Machine, arch: &Arch, as_text: bool) -> Result<Bytes> {
    let mut failure = "cannot compile the program".to_owned();
    if arch.name().starts_with("gfx6") {
        failure += &format!(" for {arch}, which lacks the generic pointers that C needs");
    }
    let emit = || {
        prototypes::adapt_calls(module);
        module.verify()?;
        if as_text { machine.emit_assembly(module) } else { machine.emit_object(module) }
    };
    Ok(crash::reported_as(&failure, emit).context(failure.clone())?.into())
}

pub fn join(session: &Session, pieces: &[Piece]) -> Result<Bytes> {
    let code = &session.options.code;
    piece::write_all(session, pieces, "o")?;
    let mut command = Command::new(&session.llvm.lld);
    command.args(if code.product == Product::Relocatable { &["-r"][..] } else { &["-shared", "--no-undefined"] });
    command.args(["--threads=1", "-o", "image", &format!("@{}", piece::LIST)]).args(&code.lld).args(&code.unknown);
    command.args(code.allow_duplicates.then_some("--allow-multiple-definition"));
    let (status, said) = session.run(&mut command)?;
    let said = piece::name_files(said.trim_end(), pieces, "o");
    ensure!(status.success(), "ld.lld failed ({status})\n{said}");
    said.lines().for_each(|line| session.remark(line));
    session.read_scratch("image")
}
