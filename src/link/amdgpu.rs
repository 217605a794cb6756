//! From the merged module to an AMD code object.
//!
//! The back end counts a kernel's registers and stack over its whole call graph, so only kernels that share nothing
//! are compiled apart.

use std::process::Command;

use anyhow::{Context as _, Result, ensure};
use bytes::Bytes;

use super::args::Product;
use super::backend::Backend;
use super::legalise::{call_paths, calls, sections};
use super::piece::{self, Outcome, Piece};
use super::session::Session;
use super::units::{Grain, partition};
use crate::llvm::{Context, Graph, Machine, Module, crash};

/// Whether ld.lld defines `name`. Sections of `other_objects` are its business.
pub fn is_built_in(module: &Module, name: &str, other_objects: bool) -> bool {
    let has_section =
        |section: &str| other_objects || module.variables().iter().any(|variable| variable.section() == section);
    matches!(
        name,
        "__init_array_start" | "__init_array_end" | "__fini_array_start" | "__fini_array_end" | "__dso_handle"
    ) || sections::bounded_by(name).is_some_and(has_section)
}

/// Compiles `module`, if there is one, and joins it with the user's objects.
pub fn link(
    session: &Session,
    backend: &Backend,
    module: Option<(&Module, &Machine)>,
    mut pieces: Vec<Piece>,
) -> Result<Outcome> {
    let code = &session.options.code;
    let mut command = Command::new(&session.llvm.lld);
    command.args(if code.product == Product::Relocatable { &["-r"][..] } else { &["-shared", "--no-undefined"] });
    command
        .args(["--threads=1", "--no-demangle", "--error-limit=0", "-o", "image", "/dev/stdin"])
        .args(&code.lld)
        .args(&code.unknown);
    command.env("LLVM_DISABLE_SYMBOLIZATION", "1");
    // ld.lld takes longer to start than to link, so it starts now and waits for a script that names its inputs.
    let lld = session.start(command.args(code.allow_duplicates.then_some("--allow-multiple-definition")))?;
    if let Some((module, machine)) = module {
        pieces.extend(compile_units(session, backend, machine, module)?);
    }
    let list = piece::write_all(session, &pieces, "o")?;
    let (status, said) =
        session.timing.phase("ld.lld", || lld.within(piece::patience(&pieces)).finish(&format!("INPUT({list})")))?;
    let said = piece::name_files(said.trim_end(), &pieces, "o");
    let undefined_name =
        |line: &str| Some(line.split_once("error: undefined ")?.1.split_once("symbol: ")?.1.to_owned());
    let undefined: Vec<_> = said.lines().filter_map(undefined_name).collect();
    if !undefined.is_empty() {
        return Ok(Outcome::Undefined(undefined));
    }
    // What it prints when it crashes is a stack dump.
    ensure!(status.code().is_some(), "ld.lld crashed ({status})");
    ensure!(status.success(), "ld.lld failed ({status})\n{said}");
    said.lines().for_each(|line| session.remark(line));
    session.read_scratch("image").map(Outcome::Image)
}

/// `machine` has set itself up by now, which takes milliseconds, so a lone unit uses it again.
fn compile_units(session: &Session, backend: &Backend, machine: &Machine, module: &Module) -> Result<Vec<Piece>> {
    let graph = Graph::of(module);
    let units = partition(module, &graph, graph.independent_parts(), &[], Grain::choose(module, session.isolate), "");
    if units.len() <= 1 {
        return Ok(vec![Piece {
            is_given: false,
            name: "the bitcode".to_owned(),
            code: compile(session, backend, machine, module, "the program")?,
        }]);
    }
    let program = module.to_bitcode();
    session.jobs.map(
        &units,
        |unit| unit.weight,
        |index, unit| {
            let bitcode = session.timing.phase("split", || unit.extract(&program, ""))?;
            session.save_temp(&format!("unit{index}.bc"), || &bitcode)?;
            let make = || {
                compile(
                    session,
                    backend,
                    &backend.machine(session)?,
                    &Context::default().parse(&bitcode)?,
                    &unit.description,
                )
            };
            Ok(Piece {
                is_given: false,
                name: unit.description.clone(),
                code: session.cached(session.key(&("object", backend, &bitcode)), make)?,
            })
        },
    )
}

/// An object, or assembly if that is what the link is for.
pub fn compile(
    session: &Session,
    backend: &Backend,
    machine: &Machine,
    module: &Module,
    description: &str,
) -> Result<Bytes> {
    let mut failure = format!("cannot compile {description}");
    if backend.arch.name().starts_with("gfx6") {
        failure += &format!(" for {}, which lacks the generic pointers that C needs", backend.arch);
    }
    let emit = || {
        calls::adapt(module);
        call_paths::limit(module);
        module.verify()?;
        if session.options.code.product == Product::Assembly {
            machine.emit_assembly(module)
        } else {
            machine.emit_object(module)
        }
    };
    Ok(session
        .timing
        .phase("write machine code", || crash::reported_as(&failure, emit))
        .context(failure.clone())?
        .into())
}
