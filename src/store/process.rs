//! Running other programs.

use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use anyhow::{Context, Result, ensure};

use crate::env;

/// Runs `command` to its end. A failure becomes an error that holds what the program said.
pub fn output(command: &mut Command) -> Result<Output> {
    let program = Path::new(command.get_program()).display().to_string();
    let output = command.stdin(Stdio::null()).output().with_context(|| format!("cannot run {program}"))?;
    let complaint = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "{program} failed ({}): {}", output.status, cause(&complaint));
    Ok(output)
}

/// LLVM's programs bury a fatal error, such as a full disk, in a stack dump.
fn cause(complaint: &str) -> &str {
    let fatal = complaint
        .lines()
        .find_map(|line| line.strip_prefix("LLVM ERROR: ").or(line.strip_prefix("fatal error: error in backend: ")));
    fatal.unwrap_or(complaint.trim_end())
}

/// What a successful `command` prints on stdout.
pub fn stdout(command: &mut Command) -> Result<String> {
    Ok(String::from_utf8_lossy(&output(command)?.stdout).into_owned())
}

/// The first file of this name on `PATH`.
pub fn find(program: &Path) -> Option<PathBuf> {
    std::env::split_paths(&env::PATH.get()?).map(|dir| dir.join(program)).find(|path| path.is_file())
}
