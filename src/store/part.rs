//! The parts of an install. A part counts as installed while its receipt exists, and that is written last.

use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use anyhow::Result;
use rayon::prelude::*;

use super::files::{make_folders, make_once};
use super::receipt::{Entry, Receipt, State};
use super::{progress, remove_file, write_atomic};

const CLOCK_TICK: Duration = Duration::from_millis(10);

/// Some files under `root`. Other parts, and the user, may have files there too, and those are never touched.
#[derive(Clone, Debug, PartialEq)]
pub struct Part {
    root: PathBuf,
    receipt: PathBuf,
}

/// How hard to look for damage.
#[derive(Clone, Copy, PartialEq)]
pub enum Search {
    /// At nothing, unless a full search has found some.
    Known,
    /// At each file's size, and at the bytes of those that are newer than the receipt.
    Quick,
    Full,
}

impl Part {
    pub fn new(root: PathBuf, receipt: PathBuf) -> Self {
        Self { root, receipt }
    }

    /// The part that [`ensure_install`] makes.
    pub fn folder(dir: &Path) -> Self {
        Self::new(dir.to_owned(), dir.join(".receipt"))
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    pub fn is_installed(&self) -> bool {
        self.receipt.exists()
    }

    pub fn receipt(&self) -> Result<Receipt> {
        Receipt::read(&self.receipt)
    }

    /// Moves the files of `receipt` in from `tree`. Those that are right already keep their times.
    pub fn publish(&self, tree: &Path, receipt: &Receipt) -> Result<()> {
        if self.root.exists() {
            let is_due = |(name, entry): &(&String, &Entry)| {
                matches!(entry.compare(&self.root.join(name), SystemTime::UNIX_EPOCH), State::Faulty(_))
            };
            let due: Vec<_> = receipt.files.par_iter().filter(is_due).map(|(name, _)| Path::new(name)).collect();
            if !due.is_empty() {
                self.withdraw()?;
            }
            let mut made = None;
            for name in due {
                if made.replace(name.parent()) != Some(name.parent()) {
                    make_folders(&self.root, name.parent().unwrap_or(Path::new("")))?;
                }
                fs_err::rename(tree.join(name), self.root.join(name))?;
            }
        } else {
            fs_err::rename(tree, &self.root)?;
        }
        write_atomic(&self.receipt, serde_json::to_vec(receipt)?)
    }

    /// Makes the part count as not installed, so that whatever needs it next makes it again.
    pub fn withdraw(&self) -> Result<()> {
        remove_file(&self.receipt)
    }

    /// Withdraws the part if `search` finds it damaged.
    pub fn withdraw_if_damaged(&self, search: Search) -> Result<()> {
        let faults = if self.is_installed() { self.faults(search) } else { Vec::new() };
        let Some(first) = faults.first() else { return Ok(()) };
        let others = if faults.len() > 1 { format!(", and {} more", faults.len() - 1) } else { String::new() };
        progress::status(format_args!("Repairing: {first}{others}"));
        self.withdraw()
    }

    /// A line for each file that is not as the receipt says.
    ///
    /// The receipt's own time notes the outcome: older files were found right. After a fault it is the epoch.
    pub fn faults(&self, search: Search) -> Vec<String> {
        let started = SystemTime::now();
        let checked = self.receipt.metadata().and_then(|file| file.modified()).unwrap_or(SystemTime::UNIX_EPOCH);
        if search == Search::Known && checked != SystemTime::UNIX_EPOCH {
            return Vec::new();
        }
        let since = if search == Search::Full { SystemTime::UNIX_EPOCH } else { checked };
        let states: Vec<State> = match self.receipt() {
            Ok(receipt) => {
                receipt.files.par_iter().map(|(name, entry)| entry.compare(&self.root.join(name), since)).collect()
            }
            Err(error) => vec![State::Faulty(format!("{error:#}"))],
        };
        let has_read = states.contains(&State::Intact);
        let fault = |state| if let State::Faulty(fault) = state { Some(fault) } else { None };
        let faults: Vec<String> = states.into_iter().filter_map(fault).collect();
        if has_read || !faults.is_empty() {
            // Files are stamped by a coarser clock, which lags by up to a tick.
            let noted = if faults.is_empty() { started - CLOCK_TICK } else { SystemTime::UNIX_EPOCH };
            // In a home that cannot be written, the same files are simply read again next time.
            let _ = std::fs::File::open(&self.receipt).and_then(|file| file.set_modified(noted));
        }
        faults
    }
}

/// Makes sure that `dir` is installed. If it is not, one caller gets to `fill` an empty folder with its files.
pub fn ensure_install(dir: &Path, fill: impl FnOnce(&Path) -> Result<()>) -> Result<()> {
    let part = Part::folder(dir);
    make_once(dir, || part.is_installed(), fill, |tree| part.publish(tree, &Receipt::of_tree(tree)?))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn install(dir: &Path) {
        let fill = |staging: &Path| {
            write_atomic(&staging.join("lib/a"), "first")?;
            super::super::symlink_atomic("a".as_ref(), &staging.join("lib/link"))?;
            write_atomic(&staging.join("b"), "second")
        };
        ensure_install(dir, fill).unwrap();
    }

    #[test]
    fn damage_that_keeps_size_and_time_is_remembered_once_found() {
        let root = tempfile::tempdir().unwrap();
        let (dir, file) = (root.path().join("dir"), root.path().join("dir/lib/a"));
        install(&dir);
        let part = Part::folder(&dir);
        fs_err::write(&file, "First").unwrap();
        std::fs::File::open(&file).unwrap().set_modified(SystemTime::now() - CLOCK_TICK * 1000).unwrap();
        assert!(part.faults(Search::Quick).is_empty() && part.faults(Search::Known).is_empty());
        for search in [Search::Full, Search::Quick, Search::Known] {
            assert_eq!(part.faults(search), [format!("{} has changed", file.display())]);
        }
    }

    #[test]
    fn a_repair_keeps_right_files_and_foreign_ones() {
        let root = tempfile::tempdir().unwrap();
        let dir = root.path().join("dir");
        install(&dir);
        let (part, stamp) = (Part::folder(&dir), super::super::stamp(&dir.join("b")).unwrap());
        fs_err::remove_dir_all(dir.join("lib")).unwrap();
        fs_err::write(dir.join("mine"), "").unwrap();
        assert_eq!(part.faults(Search::Quick).len(), 2);
        part.withdraw().unwrap();
        install(&dir);
        assert!(part.faults(Search::Full).is_empty() && dir.join("mine").exists());
        assert_eq!(super::super::stamp(&dir.join("b")).unwrap(), stamp);
    }
}
