//! `list`.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::Result;
use serde::Serialize;

use crate::cli::print_data;
use crate::store::{self, Part};
use crate::sysroot::{self, Prefix};
use crate::target::Triple;
use crate::toolchain::{self, Settings};

/// List what is installed
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  gpuroot list\n  gpuroot list --json")]
pub struct List {
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Listing {
    home: PathBuf,
    fetched: Vec<PathBuf>,
    adopted: BTreeMap<&'static str, PathBuf>,
    sysroots: Vec<Sysroot>,
}

#[derive(Serialize)]
struct Sysroot {
    triple: &'static str,
    components: Vec<&'static str>,
    prefix: PathBuf,
    /// Whether the present settings select it.
    active: bool,
}

impl List {
    pub fn run(self) -> Result<()> {
        let listing = Listing::of(Settings::from_env()?)?;
        if self.json { print_data(serde_json::to_string_pretty(&listing)?) } else { listing.print() }
    }
}

impl Listing {
    /// Nothing is fetched.
    fn of(settings: Settings) -> Result<Self> {
        let mut fetched = store::dirs_in(&toolchain::installs_dir(&settings.home))?;
        fetched.retain(|dir| Part::folder(dir).is_installed());
        let (active, mut sysroots) = (super::active_prefix(&settings).ok(), Vec::new());
        for prefix in store::dirs_in(&sysroot::prefixes_dir(&settings.home))?.into_iter().map(Prefix::at) {
            sysroots.extend(Triple::ALL.map(|triple| Sysroot {
                triple: triple.name(),
                components: prefix.installed(triple).into_iter().map(|component| component.name()).collect(),
                prefix: prefix.root().to_owned(),
                active: active.as_ref().is_some_and(|active| active.root() == prefix.root()),
            }));
        }
        sysroots.retain(|sysroot| !sysroot.components.is_empty());
        let named = [("clang", settings.clang), ("cuda", settings.cuda), ("source", settings.source)];
        let adopted = named.into_iter().filter_map(|(name, path)| Some((name, path?))).collect();
        Ok(Self { home: settings.home.data_dir().to_owned(), fetched, adopted, sysroots })
    }

    fn print(&self) -> Result<()> {
        for dir in &self.fetched {
            print_data(format!("fetched  {}", store::file_name(dir)))?;
        }
        for (name, path) in &self.adopted {
            print_data(format!("adopted  {name} {}", path.display()))?;
        }
        self.sysroots.iter().try_for_each(|Sysroot { triple, components, prefix, active }| {
            let (place, state) = (store::file_name(prefix), if *active { "" } else { ", unused" });
            print_data(format!("sysroot  {triple}: {} ({place}{state})", components.join(", ")))
        })
    }
}
