//! `gpuroot recipe`: for an LLVM checkout of the user's own, and for moving the recipes to another release.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::Subcommand;

use crate::store::{self, progress};
use crate::sysroot::import;
use crate::toolchain::{self, LLVM_MAJORS, Settings};

#[derive(Subcommand)]
pub enum Recipe {
    /// Derive the lists of sources and flags from an LLVM tree's CMake build (needs CMake, Ninja and Python)
    ///
    /// Later builds from that tree go by these lists.
    #[command(after_help = "Examples:\n  gpuroot recipe import --llvm 23 --source llvm-project")]
    Import {
        /// A whole llvm-project tree [default: the active one]
        #[arg(long, value_name = "PATH")]
        source: Option<PathBuf>,
        /// Configure with the pinned clang of this major version
        #[arg(long, value_name = "MAJOR", conflicts_with = "clang", value_parser = |text: &str| LLVM_MAJORS.parse(text))]
        llvm: Option<u32>,
        /// Configure with this clang
        #[arg(long, value_name = "PATH")]
        clang: Option<PathBuf>,
        /// Write the lists to this file, and keep nothing
        #[arg(long, short, value_name = "FILE")]
        output: Option<PathBuf>,
    },
}

impl Recipe {
    pub fn run(self) -> Result<()> {
        let Self::Import { source, llvm, clang, output } = self;
        let active = Settings::from_env()?;
        let settings = Settings {
            source: source.or(active.source),
            clang: clang.or(active.clang.filter(|_| llvm.is_none())),
            llvm_major: llvm.unwrap_or(active.llvm_major),
            ..active
        };
        ensure!(settings.source.is_some(), "no llvm-project tree is named\nhint: give a whole one with --source");
        let llvm = toolchain::llvm(&settings)?;
        let sources = toolchain::sources(&settings, &llvm)?;
        let lists = import::import(&llvm, &sources)?;
        match output {
            Some(file) => store::write_atomic(&file, lists),
            None => import::keep(&settings, &lists)
                .map(|()| progress::status(format_args!("Builds from {} now go by its own lists", sources.display()))),
        }
    }
}
