//! The device links: one `gpuroot link` for each architecture, side by side under one limit on jobs.

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};

use anstream::eprint;
use anyhow::{Context, Result, bail};
use bytes::Bytes;
use jobserver::Client;

use super::Job;
use super::binary::Model;
use super::select::Plan;
use crate::sysroot::{self, Component};
use crate::target::Triple;
use crate::{link, response, toolchain};

/// The image of each plan. `make` is the jobserver that this process was started under.
pub fn link_all(job: &Job, plans: &[Plan], cuda: Option<&Path>, make: Option<Client>) -> Result<Vec<Bytes>> {
    // What the links say is held back, so anything that shows progress is installed first.
    for plan in plans {
        let components = [Component::Libc, Component::Builtins].into_iter();
        let components = components.chain(plan.models().contains(&Model::OPENMP).then_some(Component::Openmp));
        sysroot::ensure(&job.settings, &job.llvm, plan.arch.triple(), &components.collect::<Vec<_>>())?;
        let is_pinned = cuda.is_none_or(|dir| toolchain::cuda_root(&job.settings).is_ok_and(|own| own == dir));
        if plan.arch.triple() == Triple::Nvptx && is_pinned {
            toolchain::cuda(&job.settings)?;
        }
    }
    let cores = || std::thread::available_parallelism().map_or(1, usize::from);
    let tokens = match make.filter(|_| job.options.jobs.is_none()) {
        Some(make) => make,
        None => Client::new(job.options.jobs.unwrap_or_else(cores).min(4096) - 1)?,
    };
    // This process only waits, so it lends its own token to the links.
    tokens.release_raw()?;
    let outcomes = run_each(job, plans, cuda, &tokens);
    tokens.acquire_raw()?;

    // The same message from several architectures is said once.
    let (mut images, mut remarks) = (Vec::new(), Vec::new());
    for outcome in outcomes?.into_iter().rev() {
        let (image, said) = outcome?;
        if !remarks.contains(&said) {
            eprint!("{said}");
            remarks.push(said);
        }
        images.push(image);
    }
    Ok(images)
}

/// Goes from the last plan to the first, as an AMD link cannot use more than one core and should not start last.
fn run_each(job: &Job, plans: &[Plan], cuda: Option<&Path>, tokens: &Client) -> Result<Vec<Result<(Bytes, String)>>> {
    let failed = &AtomicBool::new(false);
    std::thread::scope(|scope| {
        let mut running = Vec::new();
        for plan in plans.iter().rev() {
            let token = tokens.acquire()?;
            if failed.load(Ordering::SeqCst) {
                break;
            }
            running.push(scope.spawn(move || {
                let outcome = link_one(job, plan, cuda, tokens).inspect_err(|_| failed.store(true, Ordering::SeqCst));
                drop(token);
                outcome
            }));
        }
        Ok(running.into_iter().map(|link| link.join().expect("a link does not panic")).collect())
    })
}

/// Gives the image, and whatever the linker had to say.
fn link_one(job: &Job, plan: &Plan, cuda: Option<&Path>, tokens: &Client) -> Result<(Bytes, String)> {
    let arch = &plan.arch;
    let dir = job.scratch.join(arch.name());
    fs_err::create_dir(&dir)?;
    let images: Vec<_> = plan.roots.iter().chain(&plan.lazy).collect();
    let files: Vec<PathBuf> = (0..images.len()).map(|index| dir.join(format!("input{index}.o"))).collect();
    files.iter().zip(&images).try_for_each(|(file, (_, binary))| fs_err::write(file, &binary.image))?;

    let (roots, lazy) = files.split_at(plan.roots.len());
    let mut inputs: Vec<OsString> = roots.iter().map(Into::into).collect();
    inputs.extend(["--start-lib".into()].into_iter().chain(lazy.iter().map(Into::into)).chain(["--end-lib".into()]));
    let mut command = Command::new(std::env::current_exe()?);
    command.arg0("gpuroot").args(["link", "-arch", arch.name(), "-o"]).arg(dir.join("image"));
    command.arg(response::write(&dir.join("inputs.rsp"), &inputs)?);
    command.args(plan.features().iter().map(|feature| format!("--plugin-opt=-mattr={feature}")));
    command.args(cuda.iter().flat_map(|dir| ["--cuda-path".as_ref(), dir.as_os_str()]));
    command.args(job.options.jobs.map(|jobs| format!("--threads={jobs}")));
    let options = &job.options;
    let flags = [("--save-temps", options.save_temps), ("-v", options.verbose)];
    command.args(flags.into_iter().filter_map(|(flag, is_on)| is_on.then_some(flag)));
    command.args(options.device_arguments(arch));
    // CUDA's printf is the driver's, and needs no server.
    command.args(
        (!plan.models().contains(&Model::OPENMP) && arch.triple() == Triple::Nvptx).then_some("--driver-vprintf"),
    );
    command.args(plan.models().contains(&Model::OPENMP).then_some("-lompdevice"));
    command.args(["--no-whole-archive", "-lc", "-lm", "-lclang_rt.builtins"]);
    job.announce(&command);
    tokens.configure(&mut command);
    let output = command.stdin(Stdio::null()).stdout(Stdio::inherit()).output().context("cannot start the linker")?;

    let mut said = String::from_utf8_lossy(&output.stderr).into_owned();
    if !said.is_empty() {
        let names =
            files.iter().zip(&images).map(|(file, (unit, _))| (file.to_string_lossy(), unit.object.member.to_string()));
        said = names.fold(said, |said, (file, name)| said.replace(&*file, &name));
    }
    if !output.status.success() {
        bail!("the device link for {arch} failed ({})\n{}", output.status, explain(job, plan, &said).trim_end());
    }
    Ok((fs_err::read(dir.join("image"))?.into(), said))
}

/// Adds to each undefined symbol the object that has it for another architecture.
fn explain(job: &Job, plan: &Plan, message: &str) -> String {
    let defined: Vec<_> =
        plan.unfit.iter().map(|unit| (unit, link::defined_names(unit.any_image(), &job.llvm))).collect();
    let explain_one = |error: &str| {
        let name = error.strip_prefix("undefined symbol: ").and_then(|rest| rest.lines().next());
        let Some((unit, _)) = defined.iter().find(|(_, names)| names.iter().any(|each| Some(each.as_str()) == name))
        else {
            return error.to_owned();
        };
        let (member, built, arch) = (&unit.object.member, unit.targets(), &plan.arch);
        format!("{error}  {member} defines it for {built}, but this link is for {arch}\n{}\n", unit.hint(arch))
    };
    message.split("error: ").map(explain_one).collect::<Vec<_>>().join("error: ")
}
