//! `lock`, `verify`, `export` and `import`.

use std::path::PathBuf;

use anyhow::{Result, ensure};

use crate::cli::install::keep;
use crate::cli::{print_data, settings};
use crate::env;
use crate::provision::bundle::{self, Extras};
use crate::provision::{self, Finding, Wanted};
use crate::store::{self, Document, Home, progress};
use crate::toolchain::{Choices, Project, Settings};

/// How many of a part's faulty files `verify` names.
const FAULTS_SHOWN: usize = 10;

/// Write gpuroot.lock, with the version and SHA-256 of all that gpuroot.toml asks for
///
/// Where there is no gpuroot.toml, one is written for the present LLVM and CUDA versions.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  gpuroot lock\n  gpuroot install --locked")]
pub struct Lock {
    /// Fail rather than download LLVM's sources
    #[arg(long)]
    offline: bool,
}

impl Lock {
    pub fn run(self) -> Result<()> {
        let present = settings(self.offline)?;
        let project = Project::find()?.map_or_else(|| start_project(&present), Ok)?;
        // What this machine adopts or prefers is no part of the project. Sources of any origin serve.
        let choices = Choices { source: env::SOURCE.path(), ..project.choices.clone() };
        let settings = Settings { offline: present.offline, ..Settings::exactly(present.home, choices)? };
        if provision::Lock::update(&project, &settings)? {
            progress::status(format_args!("Wrote {}", provision::Lock::file(&project).display()));
        }
        Ok(())
    }
}

fn start_project(settings: &Settings) -> Result<Project> {
    let file = std::path::absolute(Project::FILE)?;
    ensure!(file.symlink_metadata().is_err(), "{} is not a file", file.display());
    store::write_atomic(&file, Project::text_for(settings))?;
    progress::status(format_args!("Wrote {}", file.display()));
    Project::parse(Document::read(&file)?)
}

pub fn verify() -> Result<()> {
    let wanted = Project::find()?.as_ref().map(Wanted::by).transpose()?;
    let findings = provision::verify(&Settings::from_env()?, wanted.as_ref())?;
    let mut problems = Vec::new();
    for Finding { name, faults } in &findings {
        print_data(format!("{:8} {name}", if faults.is_empty() { "ok" } else { "faulty" }))?;
        problems.extend(faults.iter().take(FAULTS_SHOWN).cloned());
        problems.extend(
            (faults.len() > FAULTS_SHOWN).then(|| format!("and {} more in {name}", faults.len() - FAULTS_SHOWN)),
        );
    }
    ensure!(
        problems.is_empty(),
        "the install is not whole\n  {}\nhint: `gpuroot install` repairs it",
        problems.join("\n  ")
    );
    Ok(())
}

/// Pack what is installed into a bundle for other machines, and print its SHA-256
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  gpuroot export toolchain.tar.zst --with-cuda\n  gpuroot export sysroots.tar.gz --without-llvm"
)]
pub struct Export {
    /// A name that ends with .tar.zst or .tar.gz
    file: PathBuf,
    /// Add ptxas and nvlink, which NVIDIA's licence may not let you pass on
    #[arg(long)]
    with_cuda: bool,
    /// Leave out clang, the sources and the host's OpenMP runtime
    #[arg(long)]
    without_llvm: bool,
}

impl Export {
    pub fn run(self) -> Result<()> {
        bundle::export(&Settings::from_env()?, &self.file, Extras { llvm: !self.without_llvm, cuda: self.with_cuda })?;
        print_data(format!("{}  {}", store::sha256_of(&self.file)?, self.file.display()))
    }
}

/// Install a bundle that `export` wrote
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  gpuroot import --offline toolchain.tar.zst")]
pub struct Import {
    /// A file, or an https://, http:// or file:// address
    #[arg(value_name = "FILE|URL")]
    bundle: PathBuf,
    /// The hash that `export` printed; plain HTTP from another machine needs it
    #[arg(long, value_name = "HEX", value_parser = parse_sha256)]
    sha256: Option<String>,
    /// Fail rather than download anything
    #[arg(long)]
    offline: bool,
}

impl Import {
    pub fn run(self) -> Result<()> {
        let (home, before) = (Home::locate()?, settings(self.offline)?);
        let choices = bundle::import(&home, &self.bundle, self.sha256.as_deref(), before.offline)?;
        if before.follows(&choices) { Ok(()) } else { keep(&home, choices) }
    }
}

fn parse_sha256(text: &str) -> Result<String> {
    let text = text.trim();
    ensure!(hex::decode(text).is_ok_and(|bytes| bytes.len() == 32), "a SHA-256 is 64 hexadecimal digits");
    Ok(text.to_owned())
}
