//! `env`.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use anyhow::{Context, Result};

use super::print_data;
use crate::driver::{self, Processor, environment};
use crate::run::Gpu;
use crate::sysroot::{self, Component};
use crate::target::{Arch, Triple};
use crate::{env, toolchain};

/// Print the variables that point make, autoconf, CMake, Meson, pkg-config and Cargo at a GPU
#[derive(clap::Args)]
#[command(after_help = r#"Examples:
  eval "$(gpuroot env --arch sm_90)"
  gpuroot env --arch gfx90a --shell fish | source
  gpuroot env --arch sm_90 --json"#)]
pub struct Env {
    /// [default: the architecture's]
    triple: Option<Triple>,
    /// The architecture to build for
    #[arg(long, default_value = "native")]
    arch: String,
    /// The shell that will read the output
    #[arg(long, default_value = "bash")]
    shell: Shell,
    /// Print a JSON object in place of shell commands
    #[arg(long, conflicts_with = "shell")]
    json: bool,
    /// Fail rather than download anything
    #[arg(long)]
    offline: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Shell {
    #[value(alias = "sh")]
    Bash,
    Zsh,
    Fish,
}

impl Env {
    pub fn run(self) -> Result<()> {
        let processor: Processor = self.arch.parse()?;
        let triple = self.triple.or(processor.triple()).unwrap_or(Triple::Nvptx);
        let settings = super::settings(self.offline)?;
        let llvm = toolchain::llvm(&settings)?;
        let arch = driver::choose_arch(&processor, triple, &llvm)?;
        let prefix = sysroot::ensure(&settings, &llvm, triple, &[Component::Libc, Component::Builtins])?;
        // The gpuroot that made the prefix may have moved since.
        if !settings.home.is_read_only() {
            prefix.furnish(&llvm)?;
        }

        let variables = environment::variables(&settings, &prefix, &arch, can_run(&arch)?)?;
        if self.json {
            let pairs = variables.into_iter().map(|(name, value)| Some((name, value.to_str()?.into())));
            let object: Option<serde_json::Map<_, _>> = pairs.collect();
            return print_data(serde_json::to_string_pretty(&object.context("a path is not valid UTF-8")?)?);
        }
        let command = |name| match self.shell {
            Shell::Bash | Shell::Zsh => format!("export {name}="),
            Shell::Fish => format!("set -gx {name} "),
        };
        variables.iter().try_for_each(|(name, value)| {
            let quoted = shlex::bytes::try_quote(value.as_bytes())?;
            print_data(OsStr::from_bytes(&[command(name).as_bytes(), &quoted, b";"].concat()))
        })
    }
}

/// Without the GPU, every probe that runs a program would answer no. A build system that has no runner asks instead.
fn can_run(arch: &Arch) -> Result<bool> {
    let has_gpu = || Gpu::open().and_then(|gpu| gpu.arch()).is_ok_and(|own| arch.serves(&own));
    Ok(arch.triple() == Triple::Nvptx && (env::CAN_RUN.flag()? || has_gpu()))
}
