//! Applies `recipes/patches/` to others' sources. The originals are never changed: clang reads copies in their place.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use diffy::patch_set::{ParseOptions, PatchSet};
use serde_json::json;

use super::recipe::Texts;
use crate::store::{self, progress};

/// What the host's servers are built from.
pub const RPC: &str = "libc/shared/";

/// What one patch does to one file.
struct Change {
    patch: &'static Path,
    text: &'static str,
    hunks: diffy::Patch<'static, str>,
}

pub struct Patches {
    /// By path within llvm-project, or `NAME/PATH` for another library.
    by_file: BTreeMap<String, Vec<Change>>,
    /// A user's own tree may have mended or moved what a patch is for, so a patch that misses is left out.
    pub may_miss: bool,
}

impl Patches {
    /// Those for the files that `is_wanted`.
    pub fn of(texts: &Texts, is_wanted: impl Fn(&str) -> bool) -> Result<Self> {
        let mut by_file: BTreeMap<String, Vec<Change>> = BTreeMap::new();
        for (patch, text) in texts.patches() {
            for part in PatchSet::parse(text, ParseOptions::unidiff()) {
                let part = part.with_context(|| format!("cannot read {}", patch.display()))?;
                let hunks = part.patch().as_text().context("a patch is text")?.clone();
                let file = hunks.original().and_then(|name| name.strip_prefix("a/"));
                let file = file.with_context(|| format!("{} names no file as a/PATH", patch.display()))?.to_owned();
                if is_wanted(&file) {
                    by_file.entry(file).or_default().push(Change { patch, text, hunks });
                }
            }
        }
        Ok(Self { by_file, may_miss: false })
    }

    /// The text of each patch, for a key.
    pub fn texts(&self) -> impl Iterator<Item = &'static str> {
        self.by_file.values().flatten().map(|change| change.text)
    }

    /// The name and new text of each patched file under `root`.
    pub fn apply(&self, root: &Path) -> Result<Vec<(&str, String)>> {
        let mut patched = Vec::new();
        for (file, changes) in &self.by_file {
            let path = root.join(file);
            let apply = |text: String, Change { patch, hunks, .. }: &Change| {
                diffy::apply(&text, hunks)
                    .with_context(|| format!("{} does not fit {}", patch.display(), path.display()))
            };
            match fs_err::read_to_string(&path)
                .map_err(Into::into)
                .and_then(|text| changes.iter().try_fold(text, apply))
            {
                Ok(text) => patched.push((file.as_str(), text)),
                Err(error) if self.may_miss => progress::warn(format_args!("{error}, so that file stays as it is")),
                Err(error) => return Err(error),
            }
        }
        Ok(patched)
    }
}

/// Writes the `patched` files into `work`. Gives the value of `-ivfsoverlay` that puts them in place under `root`.
pub fn overlay(patched: &[(&str, String)], root: &Path, work: &Path) -> Result<PathBuf> {
    let mut roots = Vec::new();
    for (file, text) in patched {
        let (original, copy) = (root.join(file), work.join("patched").join(file));
        store::write_atomic(&copy, text)?;
        roots.push(json!({ "type": "file", "name": original.to_str(), "external-contents": copy.to_str() }));
    }
    let overlay = work.join("patched/overlay.json");
    store::write_atomic(&overlay, json!({ "version": 0, "use-external-names": false, "roots": roots }).to_string())?;
    Ok(overlay)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_hunk_that_misses_is_an_error_unless_the_tree_is_the_users_own() {
        const FILE: &str = "libc/src/stdlib/srand.cpp";
        let tree = tempfile::tempdir().unwrap();
        store::write_atomic(&tree.path().join(FILE), "something else\n").unwrap();
        let mut patches = Patches::of(&Texts::of(22).unwrap(), |file| file == FILE).unwrap();
        let message = format!("{:#}", patches.apply(tree.path()).unwrap_err());
        assert!(message.contains("srand-zero.patch") && message.contains(FILE), "{message}");
        patches.may_miss = true;
        assert_eq!(patches.apply(tree.path()).unwrap(), []);
    }
}
