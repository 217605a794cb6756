//! `nvcc`: the user's nvcc, with gpuroot in nvlink's place.

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use crate::env;
use crate::store::{self, process};
use crate::toolchain::Settings;

const PROFILE: &str = "nvcc.profile";

/// Becomes nvcc, and so returns only on failure.
pub fn run(mut args: Vec<OsString>) -> Result<()> {
    let settings = super::settings(args.extract_if(.., |arg| arg == "--offline").count() > 0)?;
    let bin = toolkit_bin(&settings)?;
    let mut nvcc = Command::new(stand_in(&settings, &bin)?);
    settings.export(nvcc.args(args).env(env::NVCC_DIR.name(), &bin));
    Err(nvcc.exec()).with_context(|| format!("cannot run {}", bin.join("nvcc").display()))
}

/// The folder of the adopted toolkit's nvcc, or else of the one on `PATH`.
fn toolkit_bin(settings: &Settings) -> Result<PathBuf> {
    let adopted = settings.cuda.as_ref().map(|root| root.join("bin/nvcc")).filter(|nvcc| nvcc.exists());
    let nvcc = adopted.or_else(|| process::find("nvcc".as_ref()));
    let nvcc = nvcc.context("cannot find nvcc\nhint: put it on PATH, or run `gpuroot install --cuda TOOLKIT`")?;
    let real = fs_err::canonicalize(&nvcc)?;
    if let Some(bin) = real.parent().filter(|bin| bin.join(PROFILE).exists()) {
        return Ok(bin.to_owned());
    }
    // It is a script, as on Debian. nvcc says where it is.
    let said = process::output(Command::new(&nvcc).args(["--dryrun", "-E", "-x", "cu", "/dev/null"]))?.stderr;
    let here =
        String::from_utf8_lossy(&said).lines().find_map(|line| line.strip_prefix("#$ _HERE_=").map(PathBuf::from));
    here.with_context(|| format!("{} does not say where its toolkit is", nvcc.display()))
}

/// A link to nvcc in a folder of ours. nvcc reads the profile there, which is the toolkit's with our nvlink put first.
fn stand_in(settings: &Settings, bin: &Path) -> Result<PathBuf> {
    let gpuroot = std::env::current_exe().context("cannot find gpuroot's own executable")?;
    let key = store::key([gpuroot.as_os_str().as_encoded_bytes(), store::stamp(&bin.join(PROFILE))?.as_bytes()]);
    let dir = settings.home.linkers_dir()?.join(format!("nvcc-{key}"));
    store::ensure_dir(&dir, |dir| {
        let links = [("bin/nvcc", "nvcc"), ("bin/crt", "crt"), ("targets", "../targets")];
        for (link, target) in links.into_iter().filter(|(_, target)| bin.join(target).exists()) {
            store::symlink_atomic(&bin.join(target), &dir.join(link))?;
        }
        store::symlink_atomic(&gpuroot, &dir.join("bin/first/nvlink"))?;
        let toolkit = format!("$({})", env::NVCC_DIR);
        let profile = fs_err::read_to_string(bin.join(PROFILE))?;
        let profile = profile.replace("$(_HERE_)", &toolkit).replace("$(_THERE_)", &toolkit);
        store::write_atomic(&dir.join("bin").join(PROFILE), profile + "\nPATH += $(_HERE_)/first:\n")
    })?;
    Ok(dir.join("bin/nvcc"))
}
