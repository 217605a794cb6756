//! The pinned downloads, and installing a set of pinned packages.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use anyhow::{Result, ensure};
use rattler_conda_types::ChannelConfig;
use serde::Deserialize;

use super::{Settings, installs_dir};
use crate::store::download::Downloader;
use crate::store::unpack::{self, Selection};
use crate::store::{self, Home};

pub static PINS: LazyLock<Pins> = LazyLock::new(|| {
    toml::from_str(include_str!("../../recipes/downloads.toml")).expect("the embedded pins are valid")
});

#[derive(Deserialize)]
pub struct Pins {
    pub llvm: PackageSet,
    pub cuda: PackageSet,
    pub offload: PackageSet,
    pub test_tools: PackageSet,
    pub sources: SourcePin,
}

#[derive(Deserialize)]
pub struct PackageSet {
    pub version: String,
    pub licence: Option<String>,
    packages: Vec<Package>,
}

#[derive(Deserialize)]
struct Package {
    file: String,
    subdir: Option<String>,
    sha256: String,
    #[serde(flatten)]
    selection: Selection,
}

#[derive(Clone, Deserialize)]
pub struct SourcePin {
    pub version: String,
    pub apt_package: String,
    pub release: String,
    pub file: String,
    pub sha256: String,
    pub runtimes: Selection,
    pub tests: Selection,
}

impl PackageSet {
    /// The name of the set's folder, which changes with anything that is unpacked there.
    pub fn id(&self, name: &str) -> String {
        let parts = self.packages.iter().flat_map(|package| [package.sha256.clone(), package.selection.describe()]);
        format!("{name}-{}-{}", self.version, &store::key(parts)[..8])
    }

    pub fn dir(&self, name: &str, home: &Home) -> PathBuf {
        installs_dir(home).join(self.id(name))
    }

    /// Downloads, verifies and unpacks all packages side by side.
    pub fn unpack_into(&self, staging: &Path, settings: &Settings) -> Result<()> {
        ensure!(
            cfg!(all(target_os = "linux", target_arch = "x86_64")),
            "the pinned toolchain runs on x86-64 Linux only\nhint: name your own with --clang and --cuda"
        );
        let channel = settings.conda_mirror.clone().unwrap_or_else(|| {
            format!("{}conda-forge", ChannelConfig::default_with_root_dir(PathBuf::new()).channel_alias)
        });
        let downloader = Downloader::new(settings.home.downloads_dir(), settings.offline)?;
        let install = |package: &Package| {
            let base = format!("{}/{}", channel.trim_end_matches('/'), package.subdir.as_deref().unwrap_or("linux-64"));
            let archive = downloader.fetch(&base, &package.file, &package.sha256)?;
            unpack::conda(&archive, &package.selection, staging).map(|()| archive)
        };
        let archives: Result<Vec<PathBuf>> = std::thread::scope(|scope| {
            let jobs: Vec<_> = self.packages.iter().map(|package| scope.spawn(|| install(package))).collect();
            jobs.into_iter().map(|job| job.join().expect("installing does not panic")).collect()
        });
        archives?.iter().try_for_each(|archive| Ok(fs_err::remove_file(archive)?))
    }
}
