//! Starting the compiler for a sysroot, out of reach of the user's compiler settings.

use std::path::Path;
use std::process::Command;

use anyhow::Result;

use crate::env;

/// `clang`, through the launcher if there is one.
pub fn compiler(clang: &Path) -> Result<Command> {
    let Some(launcher) = env::COMPILER_LAUNCHER.path() else {
        // An adopted clang may need help to start.
        let for_the_loader = std::env::vars_os().filter(|(name, _)| name.as_encoded_bytes().starts_with(b"LD_"));
        let mut command = Command::new(clang);
        command.env_clear().envs(for_the_loader);
        return Ok(command);
    };
    // It runs in another folder, and has variables of its own.
    let is_path = launcher.components().count() > 1;
    let mut command = Command::new(if is_path { std::path::absolute(launcher)? } else { launcher });
    for name in env::HOST_COMPILER_SETTINGS.into_iter().chain([env::SHARED_CACHE_TOKEN.name()]) {
        command.env_remove(name);
    }
    command.arg(clang);
    Ok(command)
}
