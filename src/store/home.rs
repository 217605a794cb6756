//! The folders that hold all of gpuroot's state.

use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use crate::env;

#[derive(Clone, Debug)]
pub struct Home {
    data: PathBuf,
    cache: PathBuf,
}

impl Home {
    /// `GPUROOT_HOME`, or else the XDG folders. Nothing is created.
    pub fn locate() -> Result<Self> {
        let xdg = |var: env::Var, default: &str| {
            let base = var.path().filter(|path| path.is_absolute());
            base.or_else(|| Some(std::env::home_dir()?.join(default)))
                .map(|base| base.join("gpuroot"))
                .with_context(|| format!("cannot find a home folder\nhint: set {}", env::HOME))
        };
        let users_cache = || xdg(env::XDG_CACHE_HOME, ".cache");
        let Some(root) = env::HOME.path() else {
            return Ok(Self { data: xdg(env::XDG_DATA_HOME, ".local/share")?, cache: users_cache()? });
        };
        let home = Self::at(&std::path::absolute(root)?);
        // Those who share an install that they cannot write each have a cache of their own.
        Ok(if is_read_only(&home.cache) { Self { cache: users_cache().unwrap_or(home.cache), ..home } } else { home })
    }

    pub fn at(root: &Path) -> Self {
        Self { data: root.to_owned(), cache: root.join("cache") }
    }

    /// What `install` puts in place.
    pub fn data_dir(&self) -> &Path {
        &self.data
    }

    pub fn is_read_only(&self) -> bool {
        is_read_only(&self.data)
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

    /// The small files by which clang and nvcc find gpuroot. A running compiler needs them, so they are not in the cache
    /// unless the install cannot be written.
    pub fn linkers_dir(&self) -> Result<PathBuf> {
        if let Some(dir) = [&self.data, &self.cache].into_iter().find(|dir| !is_read_only(dir)) {
            return Ok(dir.join("linkers"));
        }
        let user = rustix::process::getuid().as_raw();
        let dir = std::env::temp_dir().join(format!("gpuroot-linkers-{user}"));
        // It may be there already, and then its owner is what counts.
        let _ = std::fs::DirBuilder::new().mode(0o700).create(&dir);
        let found = fs_err::symlink_metadata(&dir)?;
        ensure!(
            found.is_dir() && found.uid() == user && found.mode() & 0o022 == 0,
            "{} is not this user's own",
            dir.display()
        );
        Ok(dir)
    }
}

/// Whether this user may neither write in `dir` nor create it.
fn is_read_only(dir: &Path) -> bool {
    let nearest = dir.ancestors().find(|dir| dir.exists());
    nearest.is_some_and(|dir| !dir.is_dir() || rustix::fs::access(dir, rustix::fs::Access::WRITE_OK).is_err())
}
