//! `gpuroot recipe`: for maintainers who move the recipes to another LLVM release.

use std::path::PathBuf;

use anyhow::Result;
use clap::Subcommand;

use crate::store;
use crate::sysroot::import::import;
use crate::toolchain::{self, Settings};

#[derive(Subcommand)]
pub enum Recipe {
    /// Derive the lists of sources and flags from LLVM's CMake build (needs CMake, Ninja and Python)
    Import {
        /// A whole llvm-project tree
        #[arg(long, value_name = "PATH")]
        source: Option<PathBuf>,
        /// The clang to configure with
        #[arg(long, value_name = "PATH")]
        clang: Option<PathBuf>,
        /// Write to this file instead of stdout
        #[arg(long, short, value_name = "FILE")]
        output: Option<PathBuf>,
    },
}

impl Recipe {
    pub fn run(self) -> Result<()> {
        let Self::Import { source, clang, output } = self;
        let settings = Settings::from_env()?;
        let settings = Settings { source: source.or(settings.source), clang: clang.or(settings.clang), ..settings };
        let llvm = toolchain::llvm(&settings)?;
        let text = import(&llvm, &toolchain::sources(&settings, &llvm)?)?;
        match output {
            Some(file) => store::write_atomic(&file, text),
            None => Ok(std::io::Write::write_all(&mut std::io::stdout(), text.as_bytes())?),
        }
    }
}
