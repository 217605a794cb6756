//! Receipts: the size and hash of each file that was installed.

use std::collections::BTreeMap;
use std::fs::Metadata;
use std::io::ErrorKind;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, Result};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use walkdir::WalkDir;

use super::sha256_of;

/// It holds no time, owner or absolute path, so it is as reproducible and relocatable as its files.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Receipt {
    /// Names the sources, where the files were built from some.
    pub built_from: Option<String>,
    pub files: BTreeMap<String, Entry>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Entry {
    File { size: u64, executable: bool, sha256: String },
    Link(PathBuf),
}

impl Receipt {
    pub fn of_tree(root: &Path) -> Result<Self> {
        Self::of_some(root, |_| true)
    }

    /// The receipt for what `wanted` lets pass. It is given files and folders, relative to `root`.
    pub fn of_some(root: &Path, wanted: impl Fn(&Path) -> bool) -> Result<Self> {
        let mut names = Vec::new();
        let is_wanted = |entry: &walkdir::DirEntry| entry.path().strip_prefix(root).is_ok_and(&wanted);
        for entry in WalkDir::new(root).min_depth(1).into_iter().filter_entry(is_wanted) {
            let entry = entry?;
            if !entry.file_type().is_dir() {
                let name = entry.path().strip_prefix(root)?.to_str();
                names.push(name.with_context(|| format!("{} is no UTF-8 name", entry.path().display()))?.to_owned());
            }
        }
        let files = names.into_par_iter().map(|name| Entry::of(&root.join(&name)).map(|entry| (name, entry)));
        Ok(Self { built_from: None, files: files.collect::<Result<_>>()? })
    }

    pub fn read(file: &Path) -> Result<Self> {
        serde_json::from_slice(&fs_err::read(file)?).with_context(|| format!("{} is damaged", file.display()))
    }

    /// The SHA-256 of what `sha256sum` prints for the regular files that are `wanted`, in the order of their names.
    pub fn digest(&self, wanted: impl Fn(&str) -> bool) -> String {
        let mut hasher = Sha256::new();
        for (name, entry) in self.files.iter().filter(|(name, _)| wanted(name)) {
            if let Entry::File { sha256, .. } = entry {
                [sha256, "  ", name, "\n"].iter().for_each(|text| hasher.update(text));
            }
        }
        hex::encode(hasher.finalize())
    }

    /// Fails unless the files and the links are the `pinned` ones.
    pub fn check(&self, pinned: &str) -> Result<()> {
        let mut hasher = Sha256::new_with_prefix(self.digest(|_| true));
        for (name, entry) in &self.files {
            if let Entry::Link(target) = entry {
                hasher.update(format!("\n{name} -> {}", target.display()));
            }
        }
        let actual = hex::encode(hasher.finalize());
        anyhow::ensure!(actual == pinned, "the SHA-256 of its files is {actual}, and should be {pinned}");
        Ok(())
    }
}

/// How a file compares with its entry.
#[derive(PartialEq)]
pub enum State {
    /// Its size is right and it is too old to have changed.
    Untouched,
    Intact,
    Faulty(String),
}

impl Entry {
    fn of(path: &Path) -> Result<Self> {
        let metadata = fs_err::symlink_metadata(path)?;
        if metadata.is_symlink() {
            return Ok(Self::Link(fs_err::read_link(path)?));
        }
        Ok(Self::File { size: metadata.len(), executable: is_executable(&metadata), sha256: sha256_of(path)? })
    }

    /// Only a file that was written at `since` or later is read.
    pub fn compare(&self, path: &Path, since: SystemTime) -> State {
        let faulty = |how: &str| State::Faulty(format!("{} {how}", path.display()));
        let metadata = match path.symlink_metadata() {
            Ok(metadata) => metadata,
            Err(error) if error.kind() == ErrorKind::NotFound => return faulty("is missing"),
            Err(error) => return faulty(&format!("cannot be read: {error}")),
        };
        if let Self::File { size, executable, .. } = self {
            if !metadata.is_file() || metadata.len() != *size {
                return faulty("has changed");
            }
            if *executable && !is_executable(&metadata) {
                return faulty("is no longer executable");
            }
            if metadata.modified().is_ok_and(|time| time < since) {
                return State::Untouched;
            }
        }
        // Some file systems call every file executable.
        match (self, Self::of(path)) {
            (Self::File { sha256, .. }, Ok(Self::File { sha256: actual, .. })) if actual == *sha256 => State::Intact,
            (Self::Link(_), Ok(actual)) if actual == *self => State::Untouched,
            (_, Ok(_)) => faulty("has changed"),
            (_, Err(error)) => faulty(&format!("cannot be read: {}", error.root_cause())),
        }
    }
}

fn is_executable(metadata: &Metadata) -> bool {
    metadata.permissions().mode() & 0o100 != 0
}
