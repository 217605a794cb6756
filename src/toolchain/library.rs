//! The sources of libraries other than LLVM's.

use std::path::PathBuf;

use anyhow::Result;
use serde::Deserialize;

use super::{Settings, ensure_sources, installs_dir};
use crate::store::apt::SourcePackage;
use crate::store::download::Downloader;
use crate::store::unpack::{self, Selection};
use crate::store::{self, Home, Part, Search, progress};

/// A release archive, `.tar.gz` or `.tar.xz`, with one top folder.
#[derive(Clone, Deserialize)]
pub struct LibraryPin {
    pub name: String,
    pub version: String,
    pub apt_package: String,
    /// The address of the folder that holds `file`.
    pub release: String,
    pub file: String,
    pub sha256: String,
    /// Of the selected files.
    pub files_sha256: String,
    #[serde(flatten)]
    pub selection: Selection,
}

impl LibraryPin {
    pub fn dir(&self, home: &Home) -> PathBuf {
        let key = store::key([&self.sha256, &self.selection.describe()]);
        installs_dir(home).join(format!("{}-{}-{}", self.name, self.version, &key[..8]))
    }
}

/// The selected files of the release, without its top folder.
pub fn library_sources(settings: &Settings, pin: &LibraryPin) -> Result<PathBuf> {
    let dir = pin.dir(&settings.home);
    Part::folder(&dir).withdraw_if_damaged(Search::Quick)?;
    ensure_sources(settings, &dir, &pin.files_sha256, |staging| {
        progress::status(format_args!("Fetching the sources of {} {}", pin.name, pin.version));
        unpack::release(&archive(settings, pin)?, &pin.selection, staging)
    })?;
    Ok(dir)
}

/// The verified archive: the mirror's, else the distribution's if it is that very file, else the makers' own.
fn archive(settings: &Settings, pin: &LibraryPin) -> Result<PathBuf> {
    let downloads = settings.home.downloads_dir();
    let file = downloads.join(&pin.file);
    if settings.source_mirror.is_none() && !settings.offline && !file.exists() {
        let from_apt = SourcePackage::find(&pin.apt_package, &*pin.version, None, &downloads).and_then(|package| {
            anyhow::ensure!(package.sha256 == pin.sha256, "apt has another {}", package.file);
            package.download(&file)
        });
        if let Err(error) = from_apt {
            progress::status(format_args!("Using the release archive of {}: {error:#}", pin.name));
        }
    }
    let base = settings.source_mirror.as_ref().unwrap_or(&pin.release);
    Downloader::new(downloads, settings.offline)?.fetch(base, &pin.file, &pin.sha256)
}
