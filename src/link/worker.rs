//! Runs each link in a child gpuroot.
//!
//! LLVM can crash on damaged bitcode, cannot recover from a fatal error, and keeps its options for the whole process.
//! The parent owns the scratch folder, and turns the child's death into an ordinary error.

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};

use anstream::{eprintln, println};
use anyhow::{Context, Result, ensure};
use rustix::process::{Signal, getppid, set_parent_process_death_signal};
use serde::de::DeserializeOwned;

use super::options::{self, Options, Request};
use super::session::jobs::{self, Jobs};
use super::session::{self, Session};
use super::{flow, precompile};
use crate::diagnostic::{Diagnostic, Diagnostics};
use crate::env;
use crate::llvm::crash::{self, Blame};
use crate::store::interrupt::{Scratch, Unfinished};
use crate::target::Arch;
use crate::toolchain::Settings;

const LINK: &str = "link";
const ISOLATE: &str = "isolate";
const PRECOMPILE: &str = "precompile";
/// The scratch files in which a child says why it failed, and why LLVM brought it down.
const FAILURE: &str = "failure.json";
const CRASH: &str = "crash.txt";

/// `gpuroot link`: as the parent, or as the child if this process is one.
pub fn main(arguments: Vec<OsString>) -> Result<()> {
    let Some(order) = env::LINK_WORKER.text() else { return link(&arguments, &|_| {}).map(drop) };
    let parts = order.split_once(':').and_then(|(task, rest)| Some((task, rest.split_once(':')?)));
    let (task, (parent, scratch)) = parts.with_context(|| format!("{} is not for users to set", env::LINK_WORKER))?;
    // However the parent ends, this process then stops its tools and writes nothing.
    set_parent_process_death_signal(Some(Signal::TERM))?;
    ensure!(getppid().is_some_and(|pid| pid.as_raw_nonzero().to_string() == parent), "the link was stopped");
    if let Err(error) = work(task, arguments, Path::new(scratch)) {
        let failure = serde_json::to_vec(&Diagnostics::of(&error))?;
        fs_err::write(Path::new(scratch).join(FAILURE), failure).map_err(|_| error)?;
        std::process::exit(1);
    }
    Ok(())
}

/// Links in a child, which `prepare` may change. Gives what it wrote to stderr, if `prepare` has made that a pipe.
/// The child's errors come back as [`Diagnostics`].
pub fn link(arguments: &[OsString], prepare: &dyn Fn(&mut Command)) -> Result<Vec<u8>> {
    let (mut errors, blame) = match run_child(LINK, arguments, prepare)? {
        Ok(said) => return Ok(said),
        Err(failure) => failure,
    };
    // A unit has many functions. Compiled one by one, they show which of them it was.
    if blame == Some(Blame::Unit)
        && let Err((narrower, _)) = run_child(ISOLATE, arguments, prepare)?
    {
        errors = narrower;
    }
    if let (Some(Blame::Unit | Blame::Program), Some(last)) = (blame, errors.0.last_mut()) {
        last.hints.push("--save-temps keeps the bitcode that reproduces this".to_owned());
    }
    Err(errors.into())
}

/// Compiles the installed cold runtime for an NVIDIA architecture.
pub fn precompile(settings: &Settings, arch: &Arch) -> Result<()> {
    let ended = run_child(PRECOMPILE, &["-arch".into(), arch.name().into()], &|child| settings.export(child))?;
    ended.map(drop).map_err(|(errors, _)| errors).with_context(|| format!("cannot precompile the runtime for {arch}"))
}

type Failure = (Diagnostics, Option<Blame>);

fn run_child(task: &str, arguments: &[OsString], prepare: &dyn Fn(&mut Command)) -> Result<Result<Vec<u8>, Failure>> {
    let scratch = Scratch::new()?;
    let mut order = OsString::from(format!("{task}:{}:", std::process::id()));
    order.push(std::path::absolute(scratch.path())?);
    let mut child = Command::new(std::env::current_exe()?);
    child.arg0("gpuroot").arg("link").args(arguments).env(env::LINK_WORKER.name(), order);
    prepare(child.stdin(Stdio::inherit()).stdout(Stdio::inherit()).stderr(Stdio::inherit()));
    let ended = child.output().context("cannot start the linker")?;
    if ended.status.success() {
        return Ok(Ok(ended.stderr));
    }
    anstream::eprint!("{}", String::from_utf8_lossy(&ended.stderr));
    let crash = std::fs::read_to_string(scratch.path().join(CRASH)).ok().filter(|said| !said.is_empty());
    let crash = crash.unwrap_or_else(|| format!("the linker was stopped ({})", ended.status));
    let errors: Diagnostics = read(&scratch, FAILURE).unwrap_or_else(|| Diagnostic::new(crash.trim_end()).into());
    let suspects: Vec<_> = read(&scratch, session::SUSPECTS).unwrap_or_default();
    Ok(Err((errors.with_suspects(&suspects), Blame::of(ended.status))))
}

fn read<T: DeserializeOwned>(scratch: &Scratch, name: &str) -> Option<T> {
    serde_json::from_slice(&std::fs::read(scratch.path().join(name)).ok()?).ok()
}

fn work(task: &str, arguments: Vec<OsString>, scratch: &Path) -> Result<()> {
    let make = jobs::inherited_jobserver();
    crash::report_to(fs_err::File::create(scratch.join(CRASH))?.into_file());
    match options::parse(arguments)? {
        Request::Help => println!("{}", options::help()),
        // Meson and libtool look for these words.
        Request::Version => {
            println!("gpuroot {}, in the manner of LLD 22.0.0 (compatible with GNU linkers)", env!("CARGO_PKG_VERSION"))
        }
        Request::Link(options) => return carry_out(task, *options, make, scratch),
    }
    Ok(())
}

fn carry_out(task: &str, mut options: Options, make: Option<jobserver::Client>, scratch: &Path) -> Result<()> {
    // The parent passes a signal on to this process, and this passes it on to ptxas.
    let _unfinished = Unfinished::new(scratch);
    if task == ISOLATE {
        (options.dry_run, options.save_temps) = (false, false);
        (options.output, options.dependency_file) = (scratch.join("unwanted"), None);
    }
    if options.nvcc.is_caller && flow::leave_to_nvlink(&options, scratch)? {
        return Ok(());
    }
    let jobs = Jobs::new(options.threads, make);
    let session = Session::new(options, jobs, scratch, task == ISOLATE)?;
    jobs::with_large_stack(|| if task == PRECOMPILE { precompile::installed(&session) } else { flow::link(&session) })?;
    if session.options.time {
        eprintln!("{}", session.timing);
    }
    // Options for LLVM may ask for reports, which its destructors print.
    if session.options.code.llvm.is_empty() { crash::exit_at_once() } else { Ok(()) }
}
