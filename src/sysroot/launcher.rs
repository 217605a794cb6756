//! Running the compiler for a sysroot, out of reach of the user's compiler settings.

use std::ffi::{OsStr, OsString};
use std::path::Path;
use std::process::Command;

use anyhow::Result;

use crate::env;
use crate::store::process;

/// Runs `clang`'s program and arguments in `dir`, through the launcher if there is one.
pub fn run(clang: &Command, dir: &Path) -> Result<()> {
    process::output(starter(clang.get_program())?.args(joined(clang.get_args())).current_dir(dir)).map(drop)
}

fn starter(clang: &OsStr) -> Result<Command> {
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

/// sccache caches no command in which one of these options and its value are two words.
fn joined<'a>(mut args: impl Iterator<Item = &'a OsStr>) -> impl Iterator<Item = OsString> {
    const JOINTS: [(&str, &str); 3] = [("-Xclang", "="), ("-mllvm", "="), ("-ivfsoverlay", "")];
    std::iter::from_fn(move || {
        let arg = args.next()?;
        let Some((_, joint)) = JOINTS.iter().find(|(option, _)| arg == *option) else { return Some(arg.to_owned()) };
        Some([arg, args.next()?].join(joint.as_ref()))
    })
}
