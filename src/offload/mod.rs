//! Links programs whose device code lies inside host objects: fat objects in, one device link for each architecture,
//! and a registration object for the host link. [`wrap`] is gpuroot as `clang-linker-wrapper`.

pub mod binary;
mod device;
pub mod embedded;
mod host;
mod inputs;
pub mod options;
pub mod packager;
mod register;
pub mod script;
mod select;

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::PathBuf;
use std::process::Command;

use anstream::{eprintln, println};
use anyhow::{Result, anyhow, bail};

use crate::link;
use crate::store::interrupt::Scratch;
use crate::store::process;
use crate::toolchain::{self, Llvm, Settings};
use binary::Model;
use options::Options;
use register::Bundle;

const USAGE: &str = "Link device code inside host objects, and then the host program

Usage: clang-linker-wrapper --linker-path=LD [OPTIONS] LINKER_ARGS...

clang starts this program. `gpuroot cc -v` shows how.";

/// What every step of one link shares.
struct Job {
    options: Options,
    settings: Settings,
    llvm: Llvm,
    scratch: PathBuf,
}

pub fn wrap(arguments: Vec<OsString>) -> Result<()> {
    let make = link::inherited_jobserver();
    let options = Options::parse(arguments)?;
    if options.linker.is_none() && options.host.iter().any(|argument| argument == "--help" || argument == "--version") {
        println!("gpuroot {}\n{USAGE}", env!("CARGO_PKG_VERSION"));
        return Ok(());
    }
    let settings = Settings::from_env()?;
    let mut objects = inputs::find(&options, &settings)?;
    let temporary = Scratch::new()?;
    let scratch = match options.save_temps && !objects.is_empty() {
        true => link::folder_for_temps(&options.output)?,
        false => std::path::absolute(temporary.path())?,
    };
    let job = Job { llvm: toolchain::llvm(&settings)?, options, settings, scratch };

    host::mark_roots(&job, &mut objects)?;
    select::check_linked(&objects, &job.options.archs)?;
    let units = select::units(&objects)?;
    let plans = select::plans(&units, &job.options.archs)?;
    let models: BTreeSet<_> = plans.iter().flat_map(select::Plan::models).collect();
    let toolkit = models.contains(&Model::CUDA).then(|| register::cuda_toolkit(&job)).transpose()?;
    let images = device::link_all(&job, &plans, toolkit.as_deref().or(job.options.cuda_path.as_deref()), make)?;

    let mut added = Vec::new();
    for model in models {
        let own = plans.iter().zip(&images).filter(|(plan, _)| plan.models().contains(&model));
        let own: Vec<_> = own.map(|(plan, image)| (&plan.arch, image)).collect();
        let bundle = Bundle::new(&job, model, &own)?;
        if job.options.bundle_only {
            return link::write_output(&job.options.output, &bundle.bytes, false);
        }
        added.extend(bundle.into_objects(&job)?);
        added.extend(job.runtime(model));
    }
    if job.options.bundle_only {
        bail!("the inputs have no device code");
    }
    let names: Vec<_> = objects.iter().map(|object| object.member.to_string()).collect();
    host::link(&job, added).map_err(|error| anyhow!(link::worker::with_suspects(format!("{error:#}"), &names)))
}

impl Job {
    /// What the host link needs for these images, and clang has not given it.
    fn runtime(&self, model: Model) -> Option<OsString> {
        let is_named = self.options.host.iter().any(|argument| argument.to_string_lossy().contains("omptarget"));
        (model == Model::OPENMP && !self.options.relocatable && !is_named).then(|| "-lomptarget".into())
    }

    fn announce(&self, command: &Command) {
        if self.options.verbose {
            eprintln!("{command:?}");
        }
    }

    /// Runs a tool that has nothing to say unless it fails. Gives its stdout.
    fn run(&self, command: &mut Command) -> Result<Vec<u8>> {
        self.announce(command);
        Ok(process::output(command)?.stdout)
    }
}
