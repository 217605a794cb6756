//! `cc` and `c++`.

use std::ffi::OsString;
use std::os::unix::process::CommandExt;

use anyhow::{Context, Result};

use crate::driver::{self, Language};

/// Becomes clang, and so returns only on failure.
pub fn run(language: Language, mut args: Vec<OsString>) -> Result<()> {
    let offline = args.extract_if(.., |arg| arg == "--offline").count() > 0;
    let mut clang = driver::command(&super::settings(offline)?, language, args)?;
    Err(clang.exec()).with_context(|| format!("cannot run {}", clang.get_program().display()))
}
