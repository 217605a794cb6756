//! The folders that hold all of gpuroot's state.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::env;

#[derive(Clone, Debug)]
pub struct Home {
    data: PathBuf,
    cache: PathBuf,
}

impl Home {
    /// `GPUROOT_HOME`, or else the XDG folders. Nothing is created.
    pub fn locate() -> Result<Self> {
        if let Some(root) = env::HOME.path() {
            return Ok(Self::at(&std::path::absolute(root)?));
        }
        let xdg = |var: env::Var, default: &str| {
            let base = var.path().filter(|path| path.is_absolute());
            base.or_else(|| Some(std::env::home_dir()?.join(default)))
                .map(|base| base.join("gpuroot"))
                .with_context(|| format!("cannot find a home folder\nhint: set {}", env::HOME))
        };
        Ok(Self { data: xdg(env::XDG_DATA_HOME, ".local/share")?, cache: xdg(env::XDG_CACHE_HOME, ".cache")? })
    }

    pub fn at(root: &Path) -> Self {
        Self { data: root.to_owned(), cache: root.join("cache") }
    }

    /// What `install` puts in place.
    pub fn data_dir(&self) -> &Path {
        &self.data
    }

    /// What may be deleted at any time.
    pub fn cache_dir(&self) -> &Path {
        &self.cache
    }

    pub fn downloads_dir(&self) -> PathBuf {
        self.cache.join("downloads")
    }

    /// The results of earlier links.
    pub fn links_dir(&self) -> PathBuf {
        self.cache.join("links")
    }

    /// The links by which clang finds gpuroot as its linker.
    pub fn linkers_dir(&self) -> PathBuf {
        self.cache.join("linkers")
    }

    /// Removes only our own folders: `GPUROOT_HOME` may name a folder that had a `cache` already.
    pub fn clean_cache(&self) -> Result<()> {
        [self.downloads_dir(), self.links_dir(), self.linkers_dir()].iter().try_for_each(|dir| super::remove_dir(dir))
    }
}
