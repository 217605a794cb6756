//! Runs each link in a child gpuroot.
//!
//! LLVM can crash on damaged bitcode, cannot recover from a fatal error, and keeps its options for the whole process.
//! The parent owns the scratch folder, and turns the child's death into an ordinary error.

use std::borrow::Borrow;
use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, ExitStatus};

use anstream::{eprintln, print, println};
use anyhow::{Context, Result, bail};

use super::args::{self, Options, Request};
use super::jobs::{self, Jobs};
use super::session::{self, Session};
use crate::env;
use crate::llvm::crash;
use crate::store::interrupt::{Scratch, Unfinished};
use crate::target::Arch;
use crate::toolchain::Settings;

const LINK: &str = "link";
const ISOLATE: &str = "isolate";
const PRECOMPILE: &str = "precompile";
/// The scratch file in which a child says why it failed.
const FAILURE: &str = "failure.txt";

/// `gpuroot link`: as the parent, or as the child if this process is one.
pub fn main(arguments: Vec<OsString>) -> Result<()> {
    let Some(order) = env::LINK_WORKER.text() else { return link_in_child(&arguments) };
    let (task, scratch) =
        order.split_once(':').with_context(|| format!("{} is not for users to set", env::LINK_WORKER))?;
    let failure = Path::new(scratch).join(FAILURE);
    if let Err(error) = work(task, arguments, Path::new(scratch)) {
        fs_err::write(failure, format!("{error:#}")).map_err(|_| error)?;
        std::process::exit(1);
    }
    Ok(())
}

pub(super) fn precompile(settings: &Settings, arch: &Arch) -> Result<()> {
    match run_child(PRECOMPILE, &["-arch".into(), arch.name().into()], Some(settings))? {
        (status, _) if status.success() => Ok(()),
        (_, message) => bail!("cannot precompile the runtime for {arch}: {message}"),
    }
}

fn link_in_child(arguments: &[OsString]) -> Result<()> {
    let (status, message) = run_child(LINK, arguments, None)?;
    if status.success() {
        return Ok(());
    }
    if status.code() != Some(crash::STATUS) || message.starts_with("cannot read") || message.starts_with("cannot link")
    {
        bail!(message);
    }
    // A unit has many functions. Compiled one by one, they show which of them it was.
    let narrower = message.starts_with("cannot compile").then(|| run_child(ISOLATE, arguments, None)).transpose()?;
    let message = narrower.filter(|(status, _)| !status.success()).map_or(message, |(_, message)| message);
    bail!("{message}\nhint: --save-temps keeps the bitcode that reproduces this")
}

/// Gives the child's status, and why it failed.
fn run_child(task: &str, arguments: &[OsString], settings: Option<&Settings>) -> Result<(ExitStatus, String)> {
    let scratch = Scratch::new()?;
    let mut order = OsString::from(format!("{task}:"));
    order.push(std::path::absolute(scratch.path())?);
    let mut child = Command::new(std::env::current_exe()?);
    child.arg0("gpuroot").arg("link").args(arguments).env(env::LINK_WORKER.name(), order);
    settings.inspect(|settings| settings.export(&mut child));
    let status = child.status().context("cannot start the linker")?;
    let said = std::fs::read_to_string(scratch.path().join(FAILURE)).ok().filter(|said| !said.is_empty());
    let said = said.map_or_else(|| format!("the linker was stopped ({status})"), |said| said.trim_end().to_owned());
    let suspects = (!status.success()).then(|| std::fs::read_to_string(scratch.path().join(session::SUSPECTS)));
    let suspects = suspects.and_then(Result::ok).unwrap_or_default();
    Ok((status, with_suspects(said, &suspects.lines().collect::<Vec<_>>())))
}

/// Puts the objects' names ahead of any hint, unless the message has one of them.
pub fn with_suspects(mut message: String, names: &[impl Borrow<str>]) -> String {
    const MOST_NAMES: usize = 5;
    if !names.is_empty() && !names.iter().any(|name| message.contains(name.borrow())) {
        let (named, others) = names.split_at(names.len().min(MOST_NAMES));
        let more = if others.is_empty() { String::new() } else { format!(" and {} more", others.len()) };
        let line = format!("\n  in the link of {}{more}", named.join(", "));
        message.insert_str(message.rfind("\nhint: ").unwrap_or(message.len()), &line);
    }
    message
}

fn work(task: &str, arguments: Vec<OsString>, scratch: &Path) -> Result<()> {
    let make = jobs::inherited_jobserver();
    crash::report_to(fs_err::File::create(scratch.join(FAILURE))?.into_file());
    match args::parse(arguments)? {
        Request::Help => print!("{}", args::HELP),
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
        options.output = scratch.join("unwanted");
        options.save_temps = false;
    }
    if options.nvcc.is_caller && super::nvcc::link_alone(&options, scratch)? {
        return Ok(());
    }
    let jobs = Jobs::new(options.threads, make);
    let session = Session::new(options, jobs, scratch, task == ISOLATE)?;
    jobs::with_large_stack(|| {
        if task == PRECOMPILE { super::precompile_installed(&session) } else { super::link(&session) }
    })?;
    if session.options.time {
        eprintln!("{}", session.timing);
    }
    // Options for LLVM may ask for reports, which its destructors print.
    if session.options.code.llvm.is_empty() { crash::exit_at_once() } else { Ok(()) }
}
