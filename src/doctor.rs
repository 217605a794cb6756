//! Checks the parts of the toolchain and of the machine against each other.

use std::ffi::OsStr;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, anyhow, bail, ensure};

use crate::run::{Gpu, NoGpu};
use crate::store::interrupt::Scratch;
use crate::store::process;
use crate::sysroot::{self, Component, Prefix};
use crate::target::{Arch, Triple};
use crate::toolchain::{self, Cuda, Llvm, Settings};
use crate::{env, llvm};

pub struct Finding {
    pub part: &'static str,
    pub verdict: Verdict,
    /// What was found, and on further lines what to do.
    pub text: String,
}

#[derive(PartialEq)]
pub enum Verdict {
    Fine,
    /// Much works without it, or it is installed on first use.
    Absent,
    Broken,
}

/// A part that needs a broken or absent one is not examined.
pub fn examine(settings: &Settings) -> Vec<Finding> {
    let mut report = Report::default();
    let llvm = report.check("clang", || clang(settings));
    if let Some(llvm) = &llvm {
        report.check("libLLVM", || library(llvm));
        report.check("ld.lld", || lld(llvm));
    }
    let cuda = report.check("ptxas", || ptxas(settings));
    if let Some(cuda) = &cuda {
        report.check("nvlink", || nvlink(cuda));
    }
    let prefix = llvm.as_ref().and_then(|llvm| report.check("sysroots", || sysroots(settings, llvm)));
    if let Some(llvm) = &llvm {
        report.check("host runtime", || host_runtime(settings, llvm));
    }
    let gpu = report.check("driver", || driver(cuda.as_ref()));
    let arch = gpu.and_then(|gpu| report.check("GPU", || device(&gpu, llvm.as_ref(), cuda.as_ref())));
    let has_libc = prefix.is_some_and(|prefix| prefix.has(Triple::Nvptx, Component::Libc));
    if let Some(cuda) = cuda.filter(|_| has_libc && report.0.iter().all(|finding| finding.verdict != Verdict::Broken)) {
        report.check("test program", || test_program(settings, &cuda, arch));
    }
    report.0
}

#[derive(Default)]
struct Report(Vec<Finding>);

enum Found<T> {
    Fine(T, String),
    Absent(String),
}

impl Report {
    fn check<T>(&mut self, part: &'static str, check: impl FnOnce() -> Result<Found<T>>) -> Option<T> {
        let (value, verdict, text) = match check() {
            Ok(Found::Fine(value, text)) => (Some(value), Verdict::Fine, text),
            Ok(Found::Absent(text)) => (None, Verdict::Absent, text),
            Err(error) => (None, Verdict::Broken, format!("{error:#}")),
        };
        self.0.push(Finding { part, verdict, text });
        value
    }
}

fn not_installed<T>(options: &str) -> Result<Found<T>> {
    Ok(Found::Absent(format!("not installed yet\nhint: first use or `gpuroot install{options}` sees to it")))
}

fn fine<T>(value: T, version: impl std::fmt::Display, path: &Path) -> Result<Found<T>> {
    Ok(Found::Fine(value, format!("{version}, {}", path.display())))
}

fn banner(program: &Path) -> Result<String> {
    process::stdout(Command::new(program).arg("--version"))
}

fn clang(settings: &Settings) -> Result<Found<Llvm>> {
    if settings.clang.is_none() && toolchain::present_llvm(settings).is_err() {
        return not_installed("");
    }
    let llvm = toolchain::present_llvm(settings)?;
    banner(&llvm.clang)?;
    let (version, path) = (llvm.version.clone(), llvm.clang.clone());
    fine(llvm, version, &path)
}

fn library(toolchain: &Llvm) -> Result<Found<()>> {
    llvm::load(&toolchain.lib_llvm)?;
    let (version, path) = (llvm::version(), &toolchain.lib_llvm);
    ensure!(
        version.split('.').next() == Some(&toolchain.major.to_string()),
        "{} is version {version}, and cannot read the bitcode of clang {}\nhint: {}",
        path.display(),
        toolchain.version,
        own_llvm(toolchain)
    );
    fine((), version, path)
}

fn lld(llvm: &Llvm) -> Result<Found<()>> {
    if !llvm.lld.exists() {
        return Ok(Found::Absent(format!("AMD links need {}\nhint: {}", llvm.lld.display(), own_llvm(llvm))));
    }
    let banner = banner(&llvm.lld)?;
    let version = banner.split_once("LLD ").and_then(|(_, rest)| rest.split_whitespace().next());
    fine((), version.with_context(|| format!("{} does not say that it is LLD", llvm.lld.display()))?, &llvm.lld)
}

fn own_llvm(llvm: &Llvm) -> String {
    format!("`gpuroot install --llvm {}` fetches a matching set", llvm.major)
}

fn ptxas(settings: &Settings) -> Result<Found<Cuda>> {
    if settings.cuda.is_none() && !toolchain::cuda_root(settings)?.exists() {
        return not_installed("");
    }
    let cuda = toolchain::cuda(settings)?;
    let ((major, minor), path) = (release(&cuda.ptxas)?, cuda.ptxas.clone());
    fine(cuda, format!("{major}.{minor}"), &path)
}

fn nvlink(cuda: &Cuda) -> Result<Found<()>> {
    let (major, minor) = release(&cuda.nvlink)?;
    ensure!(
        (major, minor) >= cuda.version,
        "{} is version {major}.{minor}, and refuses what a newer ptxas makes\n\
         hint: `gpuroot install --cuda {}` fetches a matching pair",
        cuda.nvlink.display(),
        cuda.version.0
    );
    fine((), format!("{major}.{minor}"), &cuda.nvlink)
}

fn release(program: &Path) -> Result<(u32, u32)> {
    let banner = banner(program)?;
    toolchain::major_minor(banner.split_once("release ").context("it names no release")?.1)
}

fn sysroots(settings: &Settings, llvm: &Llvm) -> Result<Found<Prefix>> {
    let prefix = Prefix::locate(settings, llvm)?;
    let present = Triple::ALL.into_iter().filter(|&triple| !prefix.installed(triple).is_empty());
    let (names, root) = (present.map(Triple::name).collect::<Vec<_>>(), prefix.root().to_owned());
    if names.is_empty() { not_installed("") } else { fine(prefix, names.join(" and "), &root) }
}

/// Programs find the runtime by their run path, and `LD_LIBRARY_PATH` comes before that.
fn host_runtime(settings: &Settings, llvm: &Llvm) -> Result<Found<()>> {
    let Some(runtime) = sysroot::present_host_offload(settings, llvm)? else {
        return not_installed(&format!(" --component {}", sysroot::HOST_COMPONENT));
    };
    let ours = fs_err::canonicalize(runtime.lib_dir.join("libomptarget.so"))?;
    let name = ours.file_name().unwrap_or_default();
    let dirs = env::LD_LIBRARY_PATH.get();
    let first = dirs.iter().flat_map(std::env::split_paths).find_map(|dir| dir.join(name).canonicalize().ok());
    let used = first.as_ref().unwrap_or(&ours);
    ensure!(
        *used == ours,
        "programs would load {} in place of {}\nhint: take its folder out of {}",
        used.display(),
        ours.display(),
        env::LD_LIBRARY_PATH
    );
    fine((), "OpenMP", &ours)
}

/// A driver loads the cubins of any toolkit of its own major version or an older one.
fn driver(cuda: Option<&Cuda>) -> Result<Found<Gpu>> {
    let gpu = match Gpu::open() {
        Err(error) if error.is::<NoGpu>() => {
            return Ok(Found::Absent(format!("{error}\nhint: building needs none, if you name the architecture")));
        }
        opened => opened?,
    };
    let (major, minor) = gpu.driver_version()?;
    if let Some((needed, _)) = cuda.map(|cuda| cuda.version) {
        let older =
            toolchain::CUDA_MAJORS.all.contains(&major).then(|| format!(", or run `gpuroot install --cuda {major}`"));
        ensure!(
            major >= needed,
            "it is for CUDA {major}.{minor}, and cannot load what the ptxas of CUDA {needed} makes\n\
             hint: update the driver{}",
            older.unwrap_or_default()
        );
    }
    Ok(Found::Fine(gpu, format!("for CUDA {major}.{minor}")))
}

fn device(gpu: &Gpu, llvm: Option<&Llvm>, cuda: Option<&Cuda>) -> Result<Found<Arch>> {
    let arch = gpu.arch()?;
    let text = format!("{} ({arch})", gpu.name()?);
    if let Some(cuda) = cuda.filter(|cuda| !cuda.archs.contains(&arch)) {
        let [older, newer] = toolchain::CUDA_MAJORS.all;
        let other = if cuda.archs.iter().all(|known| known.sm() > arch.sm()) { older } else { newer };
        bail!("ptxas does not know {text}\nhint: try `gpuroot install --cuda {other}`");
    }
    let is_known = llvm.is_none_or(|llvm| llvm.archs(Triple::Nvptx).contains(&arch));
    ensure!(
        is_known,
        "clang does not know {text}\nhint: try `gpuroot install --llvm {}`",
        toolchain::LLVM_MAJORS.all[1]
    );
    Ok(Found::Fine(arch, text))
}

fn test_program(settings: &Settings, cuda: &Cuda, gpu: Option<Arch>) -> Result<Found<()>> {
    let dir = Scratch::new()?;
    let [source, image] = ["test.c", "test"].map(|name| dir.path().join(name));
    let gpuroot = |args: &[&OsStr]| {
        let mut command = Command::new(std::env::current_exe()?);
        settings.export(command.args(args));
        process::output(&mut command).map_err(|error| anyhow!("{error:#}\nhint: `gpuroot verify` finds damaged files"))
    };
    let arch = gpu.as_ref().or(cuda.archs.first()).context("ptxas lists no architecture")?;
    fs_err::write(&source, "int main(void) { return 0; }\n")?;
    gpuroot(&["cc".as_ref(), format!("-march={arch}").as_ref(), source.as_ref(), "-o".as_ref(), image.as_ref()])?;
    if gpu.is_some() {
        gpuroot(&["run".as_ref(), image.as_ref()])?;
    }
    Ok(Found::Fine((), format!("links for {arch}{}", if gpu.is_some() { ", and runs" } else { "" })))
}
