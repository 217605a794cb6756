//! `install`.

use anyhow::Result;

use crate::toolchain::{self, Settings};

/// Fetch the toolchain
#[derive(clap::Args)]
pub struct Install {}

impl Install {
    pub fn run(self) -> Result<()> {
        let settings = Settings::from_env()?;
        let llvm = toolchain::llvm(&settings)?;
        toolchain::cuda(&settings)?;
        toolchain::sources(&settings, &llvm).map(drop)
    }
}
