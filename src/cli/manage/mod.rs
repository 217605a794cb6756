//! The commands that manage what is installed.

mod list;
mod sharing;

use anyhow::{Result, ensure};

use super::print_data;
use crate::store::{self, Home};
use crate::sysroot::{self, Prefix};
use crate::target::Triple;
use crate::toolchain::{self, Choices, Settings};

#[derive(clap::Subcommand)]
pub enum Manage {
    /// Print the folder that holds the active sysroots
    #[command(after_help = "Examples:\n  gpuroot prefix")]
    Prefix,
    List(list::List),
    /// Check every installed file against its receipt
    #[command(after_help = "Examples:\n  gpuroot verify")]
    Verify,
    Lock(sharing::Lock),
    Export(sharing::Export),
    Import(sharing::Import),
    Remove(Remove),
    /// Show, trim or empty the cache of downloads and links
    #[command(subcommand, after_help = "Examples:\n  gpuroot cache prune")]
    Cache(Cache),
}

impl Manage {
    pub fn run(self) -> Result<()> {
        match self {
            Self::Prefix => prefix(),
            Self::List(command) => command.run(),
            Self::Verify => sharing::verify(),
            Self::Lock(command) => command.run(),
            Self::Export(command) => command.run(),
            Self::Import(command) => command.run(),
            Self::Remove(command) => command.run(),
            Self::Cache(command) => command.run(),
        }
    }
}

fn prefix() -> Result<()> {
    let settings = Settings::from_env()?;
    print_data(Prefix::locate(&settings, &toolchain::llvm(&settings)?)?.root())
}

/// Remove sysroots, or everything that gpuroot installed
#[derive(clap::Args)]
#[group(required = true, multiple = false)]
#[command(after_help = "Examples:\n  gpuroot remove amdgcn-amd-amdhsa\n  gpuroot remove --unused")]
pub struct Remove {
    /// The sysroots to remove from the active prefix
    #[arg(value_name = "TRIPLE")]
    triples: Vec<Triple>,
    /// Remove the prefixes that the present settings do not use
    #[arg(long)]
    unused: bool,
    /// Remove every sysroot and fetched toolchain, and forget adopted ones
    #[arg(long)]
    all: bool,
}

impl Remove {
    pub fn run(self) -> Result<()> {
        let home = Home::locate()?;
        let prefixes = store::dirs_in(&sysroot::prefixes_dir(&home))?;
        if self.all {
            prefixes.into_iter().try_for_each(remove_prefix)?;
            store::dirs_in(&toolchain::installs_dir(&home))?.iter().try_for_each(|dir| store::remove_dir(dir))?;
            return Choices::default().save(&home);
        }
        ensure!(!prefixes.is_empty(), "no sysroot is installed in {}", home.data_dir().display());
        let active = active_prefix(&Settings::from_env()?)?;
        if self.unused {
            prefixes.into_iter().filter(|root| root != active.root()).try_for_each(remove_prefix)?;
        }
        for &triple in &self.triples {
            ensure!(!active.installed(triple).is_empty(), "{triple} is not installed");
        }
        self.triples.iter().try_for_each(|&triple| active.remove(triple))
    }
}

#[derive(clap::Subcommand)]
pub enum Cache {
    /// Print the cache's folder
    Dir,
    /// Trim the cache of links to its size limit
    Prune,
    /// Empty the cache; what `install` put in place stays
    Clean,
}

impl Cache {
    pub fn run(self) -> Result<()> {
        let home = Home::locate()?;
        match self {
            Self::Dir => print_data(home.cache_dir()),
            Self::Prune => store::cache::prune(&home),
            Self::Clean => store::cache::clean(&home),
        }
    }
}

fn remove_prefix(root: std::path::PathBuf) -> Result<()> {
    if let [first, others @ ..] = &Prefix::at(root).remove_whole()?[..] {
        let more = if others.is_empty() { String::new() } else { format!(" and {} more", others.len()) };
        store::progress::warn(format_args!("keeping what gpuroot did not install: {}{more}", first.display()));
    }
    Ok(())
}

/// The prefix that the settings select, found without fetching a toolchain.
fn active_prefix(settings: &Settings) -> Result<Prefix> {
    Prefix::locate(settings, &toolchain::present_llvm(settings)?)
}
