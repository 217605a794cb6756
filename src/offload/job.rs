//! What every step of one offloading link shares.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::Command;

use anstream::eprintln;
use anyhow::Result;

use super::options::Options;
use crate::formats::offload_binary::Model;
use crate::store::process;
use crate::toolchain::{Llvm, Settings};

pub struct Job {
    pub options: Options,
    pub settings: Settings,
    pub llvm: Llvm,
    pub scratch: PathBuf,
}

impl Job {
    /// What the host link needs for these images, and clang has not given it.
    pub fn runtime(&self, model: Model) -> Option<OsString> {
        let is_named = self.options.host.iter().any(|argument| argument.to_string_lossy().contains("omptarget"));
        (model == Model::OPENMP && !self.options.relocatable && !is_named).then(|| "-lomptarget".into())
    }

    pub fn announce(&self, command: &Command) {
        if self.options.verbose {
            eprintln!("{command:?}");
        }
    }

    /// Runs a tool that has nothing to say unless it fails. Gives its stdout.
    pub fn run(&self, command: &mut Command) -> Result<Vec<u8>> {
        self.announce(command);
        Ok(process::output(command)?.stdout)
    }
}
