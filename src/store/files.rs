//! Locks, keys, and files and folders that appear whole or not at all.

use std::ffi::OsString;
use std::fs::{Permissions, TryLockError};
use std::io::{ErrorKind, Read, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use anyhow::{Context, Result, bail, ensure};
use sha2::{Digest, Sha256};

use super::interrupt::Unfinished;
use super::progress;
use crate::env;

/// A short name for a sequence of byte strings.
pub fn key<T: AsRef<[u8]>>(parts: impl IntoIterator<Item = T>) -> String {
    let mut hasher = blake3::Hasher::new();
    for part in parts {
        hasher.update(&(part.as_ref().len() as u64).to_le_bytes()).update(part.as_ref());
    }
    hasher.finalize().to_hex()[..16].to_owned()
}

pub fn sha256_of(file: &Path) -> Result<String> {
    Ok(sha256(fs_err::File::open(file)?)?)
}

/// In hexadecimal.
pub fn sha256(mut reader: impl Read) -> std::io::Result<String> {
    let (mut hasher, mut buffer) = (Sha256::new(), [0; 1 << 16]);
    loop {
        match reader.read(&mut buffer)? {
            0 => return Ok(hex::encode(hasher.finalize())),
            count => hasher.update(&buffer[..count]),
        }
    }
}

/// A key that changes when the file is moved, replaced or edited, found without reading it.
pub fn stamp(file: &Path) -> Result<String> {
    let metadata = fs_err::metadata(file)?;
    let (modified, changed) = ((metadata.mtime(), metadata.mtime_nsec()), (metadata.ctime(), metadata.ctime_nsec()));
    let state = format!("{:?}", (metadata.ino(), metadata.len(), modified, changed));
    Ok(key([file.as_os_str().as_encoded_bytes(), state.as_bytes()]))
}

/// The sole right, among processes and threads, to change a path. It ends on drop, or when the process dies.
#[must_use]
pub struct Lock {
    _file: std::fs::File,
}

impl Lock {
    /// Waits for the lock on `path`, which need not exist. The lock file lies beside it.
    pub fn acquire(path: &Path) -> Result<Self> {
        let lock_path = hidden_sibling(path, "lock");
        let open = || fs_err::OpenOptions::new().create(true).append(true).open(&lock_path);
        let file = match fs_err::create_dir_all(parent(path)).and_then(|()| open()) {
            Err(error) if matches!(error.kind(), ErrorKind::PermissionDenied | ErrorKind::ReadOnlyFilesystem) => bail!(
                "cannot change {}: {}\nhint: ask its owner to run `gpuroot install`, or set {} to a folder of yours",
                parent(path).display(),
                error.kind(),
                env::HOME
            ),
            file => file?.into_file(),
        };
        match file.try_lock() {
            Ok(()) => Ok(()),
            Err(TryLockError::Error(error)) => Err(error),
            Err(TryLockError::WouldBlock) => {
                let _waiting = progress::spinner(format!("Waiting for another gpuroot at {}", path.display()));
                file.lock()
            }
        }
        .with_context(|| format!("cannot lock {}", lock_path.display()))?;
        Ok(Self { _file: file })
    }
}

/// The sole right to change a path, with an empty folder beside it to work in. That folder goes away on drop,
/// and on Ctrl-C.
pub struct Workspace {
    dir: PathBuf,
    unfinished: Mutex<Option<Unfinished>>,
    _lock: Lock,
}

impl Workspace {
    pub fn beside(path: &Path) -> Result<Self> {
        let (_lock, dir) = (Lock::acquire(path)?, hidden_sibling(path, "staging"));
        let workspace = Self { unfinished: Mutex::new(Some(Unfinished::new(&dir))), dir, _lock };
        remove_tree(&workspace.dir)?;
        fs_err::create_dir(&workspace.dir)?;
        Ok(workspace)
    }

    pub fn dir(&self) -> &Path {
        &self.dir
    }

    /// Runs `publish` while no Ctrl-C can be clearing the folder, which would make part of it pass for the whole.
    pub fn move_out<T>(&self, publish: impl FnOnce(&Path) -> Result<T>) -> Result<T> {
        let mut unfinished = self.unfinished.lock().expect("publishing does not panic");
        *unfinished = None;
        let result = publish(&self.dir);
        *unfinished = Some(Unfinished::new(&self.dir));
        result
    }
}

impl Drop for Workspace {
    fn drop(&mut self) {
        // The next holder clears what stays.
        let _ = remove_tree(&self.dir);
    }
}

/// Makes sure that `dir` exists. If it does not, one caller gets to `fill` an empty folder, which then takes its name.
pub fn ensure_dir(dir: &Path, fill: impl FnOnce(&Path) -> Result<()>) -> Result<()> {
    make_once(dir, || dir.exists(), fill, |filled| Ok(fs_err::rename(filled, dir)?))
}

/// Unless `dir` `is_made`, one caller gets to `fill` an empty folder and `publish` it, while the others wait.
pub(super) fn make_once(
    dir: &Path,
    is_made: impl Fn() -> bool,
    fill: impl FnOnce(&Path) -> Result<()>,
    publish: impl FnOnce(&Path) -> Result<()>,
) -> Result<()> {
    if is_made() {
        return Ok(());
    }
    let staging = Workspace::beside(dir)?;
    if is_made() {
        return Ok(());
    }
    fill(staging.dir())?;
    staging.move_out(publish)
}

/// The folders that gpuroot made in `parent`, sorted. Their lock files tell them from anything of the user's.
pub fn dirs_in(parent: &Path) -> Result<Vec<PathBuf>> {
    let entries = match fs_err::read_dir(parent) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
        entries => entries?.collect::<Result<Vec<_>, _>>()?,
    };
    let is_ours = |path: &PathBuf| path.is_dir() && hidden_sibling(path, "lock").exists();
    let mut dirs: Vec<_> = entries.iter().map(|entry| entry.path()).filter(is_ours).collect();
    dirs.sort();
    Ok(dirs)
}

/// Removes what gpuroot made in `parent`, whole or in part, unless a command is at work on it. Lock files tell which that is.
pub(super) fn remove_made_in(parent: &Path) -> Result<()> {
    for entry in std::fs::read_dir(parent).into_iter().flatten() {
        let lock = entry?.path();
        let name = file_name(&lock);
        let Some(made) = name.strip_prefix('.').and_then(|name| name.strip_suffix(".lock")) else { continue };
        let (path, lock) = (parent.join(made), fs_err::File::open(lock)?.into_file());
        if made.trim_matches('.').is_empty() || lock.metadata()?.len() > 0 || lock.try_lock().is_err() {
            continue;
        }
        let staging = hidden_sibling(&path, "staging");
        remove_tree(&staging)?;
        if path.is_dir() {
            fs_err::rename(&path, &staging)?;
            remove_tree(&staging)?;
        }
        [hidden_sibling(&path, "part"), path].iter().try_for_each(|file| remove_file(file))?;
    }
    Ok(())
}

/// Removes `dir`, if it exists, so that an interruption leaves no part of it under its name.
pub fn remove_dir(dir: &Path) -> Result<()> {
    if !dir.exists() {
        return Ok(());
    }
    let staging = Workspace::beside(dir)?;
    if dir.exists() {
        fs_err::rename(dir, staging.dir())?;
    }
    remove_tree(staging.dir())
}

/// Replaces `path` in one step, creating its folder if need be.
pub fn write_atomic(path: &Path, bytes: impl AsRef<[u8]>) -> Result<()> {
    write_with(path, |file| Ok(file.write_all(bytes.as_ref())?))
}

/// The same, with what `fill` writes.
pub fn write_with(path: &Path, fill: impl FnOnce(&mut std::fs::File) -> Result<()>) -> Result<()> {
    let folder = std::fs::create_dir_all(parent(path));
    folder.with_context(|| format!("cannot write {}", path.display()))?;
    replace(path, 0o666, fill)
}

/// The same, in a folder that must exist. The umask narrows `mode`.
pub fn replace(path: &Path, mode: u32, fill: impl FnOnce(&mut std::fs::File) -> Result<()>) -> Result<()> {
    let write = || -> Result<()> {
        let mut file = tempfile::Builder::new().permissions(Permissions::from_mode(mode)).tempfile_in(parent(path))?;
        fill(file.as_file_mut())?;
        file.persist(path).map_err(|failure| failure.error)?;
        Ok(())
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}

/// Points the symbolic link `link` at `target` in one step. Nothing is written if it points there already.
pub fn symlink_atomic(target: &Path, link: &Path) -> Result<()> {
    if std::fs::read_link(link).is_ok_and(|current| current == target) {
        return Ok(());
    }
    let write = || -> Result<()> {
        std::fs::create_dir_all(parent(link))?;
        let staged = tempfile::Builder::new().make_in(parent(link), |path| std::os::unix::fs::symlink(target, path))?;
        staged.persist(link).map_err(|failure| failure.error)?;
        Ok(())
    };
    write().with_context(|| format!("cannot create the link {}", link.display()))
}

/// Creates `folder` under `root`, refusing to pass through a symbolic link.
pub(super) fn make_folders(root: &Path, folder: &Path) -> Result<()> {
    let mut path = root.to_owned();
    for part in folder {
        path.push(part);
        match fs_err::create_dir(&path) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {
                let is_folder = fs_err::symlink_metadata(&path)?.is_dir();
                ensure!(is_folder, "the entries in {} could land outside their folder", folder.display());
            }
            other => other?,
        }
    }
    Ok(())
}

/// Removes `file`, if it exists.
pub fn remove_file(file: &Path) -> Result<()> {
    match fs_err::remove_file(file) {
        Err(error) if error.kind() != ErrorKind::NotFound => Err(error.into()),
        _ => Ok(()),
    }
}

pub(super) fn remove_tree(dir: &Path) -> Result<()> {
    match fs_err::remove_dir_all(dir) {
        Err(error) if error.kind() != ErrorKind::NotFound => Err(error.into()),
        _ => Ok(()),
    }
}

/// The last part of `path`, as text.
pub fn file_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().display().to_string()
}

fn parent(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

pub(super) fn hidden_sibling(path: &Path, extension: &str) -> PathBuf {
    let mut name = OsString::from(".");
    name.extend([path.file_name().unwrap_or_default(), ".".as_ref(), extension.as_ref()]);
    path.with_file_name(name)
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicUsize, Ordering};

    use super::*;

    #[test]
    fn a_folder_is_filled_once_however_many_ask() {
        let root = tempfile::tempdir().unwrap();
        let dir = root.path().join("a/b");
        let fills = AtomicUsize::new(0);
        let fill = |staging: &Path| {
            fills.fetch_add(1, Ordering::Relaxed);
            write_atomic(&staging.join("file"), "whole")
        };
        std::thread::scope(|scope| {
            for _ in 0..16 {
                scope.spawn(|| {
                    ensure_dir(&dir, fill).unwrap();
                    assert_eq!(fs_err::read(dir.join("file")).unwrap(), b"whole");
                });
            }
        });
        assert_eq!(fills.into_inner(), 1);
    }

    #[test]
    fn a_failed_or_killed_fill_leaves_no_trace_in_the_next() {
        let root = tempfile::tempdir().unwrap();
        let dir = root.path().join("dir");
        assert!(ensure_dir(&dir, |_| anyhow::bail!("full disk")).is_err());
        assert!(!dir.exists());
        write_atomic(&hidden_sibling(&dir, "staging").join("half"), "").unwrap();
        ensure_dir(&dir, |_| Ok(())).unwrap();
        assert_eq!(fs_err::read_dir(&dir).unwrap().count(), 0);
    }

    #[test]
    fn keys_tell_where_parts_end() {
        assert_ne!(key(["ab", "c"]), key(["a", "bc"]));
    }
}
