//! A folder of linked tests that can be copied to a machine that has nothing but a GPU and its driver.

use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::{Case, Outcome, Step, Workshop, read_text};
use crate::store::{self, progress};
use crate::{env, sysroot};

/// For scripts: the folder of the tests' sources, the variable that names it, and the folder of programs and libraries.
pub(super) const SOURCES: &str = "sources";
pub(super) const SOURCES_VARIABLE: &str = "SOURCES";
pub(super) const TOOLS: &str = "tools";

const MANIFEST: &str = "tests.json";
const RPC_SERVER: &str = "libgpuroot-rpc.so";
const LAUNCHER: &str = "#!/bin/sh\nhere=$(dirname \"$0\")\nexec \"$here/gpuroot\" conformance run \"$here\" \"$@\"\n";

/// How to start a test, which passes by exiting with 0.
#[derive(Clone, Serialize, Deserialize)]
pub struct Invocation {
    pub threads: u32,
    pub blocks: u32,
    pub args: Vec<String>,
    pub environment: Vec<(String, String)>,
    /// What it must print as well.
    pub prints: Option<String>,
}

impl Default for Invocation {
    fn default() -> Self {
        Self { threads: 1, blocks: 1, args: Vec::new(), environment: Vec::new(), prints: None }
    }
}

#[derive(Serialize, Deserialize)]
pub(super) struct Test {
    pub name: String,
    pub image: PathBuf,
    /// `None` if the image is a bash script, which starts host programs.
    pub invocation: Option<Invocation>,
}

/// Stages GPU programs, with the RPC server.
pub fn stage(workshop: &Workshop, name: &str, linked: Vec<(Case, PathBuf)>) -> Result<PathBuf> {
    let rpc_server = sysroot::rpc_server(&workshop.settings, &workshop.llvm)?;
    write(workshop, name, |staging| {
        fs_err::copy(rpc_server, staging.join(RPC_SERVER))?;
        fs_err::create_dir(staging.join("programs"))?;
        let mut tests = Vec::new();
        for (index, (case, built)) in linked.into_iter().enumerate().filter(|(_, (case, _))| case.invocation.is_some())
        {
            let image = PathBuf::from(format!("programs/{index}"));
            fs_err::copy(built, staging.join(&image))?;
            tests.push(Test { name: case.name, image, invocation: case.invocation });
        }
        Ok(tests)
    })
}

/// Replaces the workshop's folder `name` by one with gpuroot, the launcher `run` and the tests that `fill` puts there.
pub(super) fn write(workshop: &Workshop, name: &str, fill: impl FnOnce(&Path) -> Result<Vec<Test>>) -> Result<PathBuf> {
    let dir = workshop.dir.join(name);
    store::output::remove_own_folder(&dir)?;
    store::ensure_dir(&dir, |staging| {
        store::output::mark_as_own(staging)?;
        fs_err::write(staging.join(MANIFEST), serde_json::to_vec_pretty(&fill(staging)?)?)?;
        fs_err::copy(std::env::current_exe()?, staging.join("gpuroot"))?;
        fs_err::write(staging.join("run"), LAUNCHER)?;
        Ok(fs_err::set_permissions(staging.join("run"), Permissions::from_mode(0o755))?)
    })?;
    Ok(dir)
}

/// Runs a stage's tests one by one, each for at most `limit`.
pub fn run(stage: &Path, limit: Duration) -> Result<Step> {
    let stage = std::path::absolute(stage)?;
    let manifest = stage.join(MANIFEST);
    let tests: Vec<Test> = serde_json::from_slice(&fs_err::read(&manifest)?)
        .with_context(|| format!("cannot read {}", manifest.display()))?;
    // libc's tests write their files there.
    fs_err::create_dir_all(stage.join("testdata"))?;
    let mut step = Step::new("run");
    for Test { name, image, invocation } in progress::steps("Running", tests.len() as u64).wrap_iter(tests.into_iter())
    {
        let log = stage.join(&image).with_extension("log");
        let Some(invocation) = invocation else {
            step.record(&name, Outcome::of(&mut script(&stage, &image, limit)?, &log, None)?);
            continue;
        };
        let mut command = Command::new(std::env::current_exe()?);
        command.current_dir(&stage).env(env::RPC_SERVER.name(), stage.join(RPC_SERVER)).envs(invocation.environment);
        command.args([
            "run".into(),
            format!("--threads={}", invocation.threads),
            format!("--blocks={}", invocation.blocks),
        ]);
        let outcome =
            match (Outcome::of(command.arg(image).args(invocation.args), &log, Some(limit))?, invocation.prints) {
                (Outcome::Passed, Some(expected)) if read_text(&log)? != expected => {
                    Outcome::Failed(format!("it should print '{}'", expected.trim_end()), log)
                }
                (outcome, _) => outcome,
            };
        step.record(&name, outcome);
    }
    Ok(step)
}

/// `timeout` ends the script's children too. A program may not fall back on the host.
fn script(stage: &Path, file: &Path, limit: Duration) -> Result<Command> {
    let file = stage.join(file);
    let mut command = Command::new("timeout");
    command.args(["-vk5", &limit.as_secs().to_string(), "bash", "-eo", "pipefail"]).arg(&file);
    command.current_dir(file.parent().unwrap_or(stage)).env(SOURCES_VARIABLE, stage.join(SOURCES));
    for name in [env::PATH, env::LD_LIBRARY_PATH] {
        let rest = name.get();
        let dirs = [stage.join(TOOLS)].into_iter().chain(rest.iter().flat_map(std::env::split_paths));
        command.env(name.name(), std::env::join_paths(dirs)?);
    }
    command.env(env::OMP_TARGET_OFFLOAD.name(), "mandatory");
    Ok(command)
}
