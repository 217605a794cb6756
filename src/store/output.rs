//! Files and folders at places that the user names. A file is written whole or not at all, and only our own is deleted.

use std::io::{ErrorKind, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::files;
use crate::diagnostic::Diagnostic;

pub fn write(path: &Path, bytes: &[u8], executable: bool) -> Result<()> {
    let written = if path == Path::new("-") {
        let mut stdout = std::io::stdout();
        stdout.write_all(bytes).and_then(|()| stdout.flush())
    } else if path.starts_with("/dev/fd")
        || path.parent() == Some("/dev".as_ref())
        || path.metadata().is_ok_and(|existing| !existing.is_file())
    {
        // Renaming would replace /dev/null, /dev/stdout or a pipe.
        std::fs::write(path, bytes)
    } else {
        return files::replace(path, if executable { 0o777 } else { 0o666 }, |file| Ok(file.write_all(bytes)?));
    };
    match written {
        // A reader that has seen enough, such as `head`, is no error.
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        written => written.with_context(|| format!("cannot write {}", path.display())),
    }
}

/// Fails if one of `outputs` is one of `inputs`, however it is spelt, or is a folder that holds one.
pub fn check_apart<'a>(outputs: impl Iterator<Item = &'a PathBuf>, inputs: &[PathBuf]) -> Result<()> {
    let identity =
        |path: &Path| path.metadata().ok().filter(|file| file.is_file()).map(|file| (file.dev(), file.ino()));
    let real = |path: &Path| path.canonicalize().ok();
    let outputs: Vec<_> = outputs.map(|path| (path, identity(path), real(path).filter(|path| path.is_dir()))).collect();
    for input in inputs.iter().filter(|_| outputs.iter().any(|(_, file, folder)| file.is_some() || folder.is_some())) {
        let own = identity(input);
        for (output, file, folder) in &outputs {
            let holds =
                folder.as_ref().is_some_and(|folder| real(input).is_some_and(|input| input.starts_with(folder)));
            let (input, output) = (input.display(), output.display());
            ensure!(
                !holds && (own.is_none() || own != *file),
                "{input} is an input, and writing {output} would destroy it"
            );
        }
    }
    Ok(())
}

pub fn temps_of(output: &Path) -> PathBuf {
    output.with_added_extension("temps")
}

/// The folder for `--save-temps`, beside the output and empty.
pub fn folder_for_temps(output: &Path) -> Result<PathBuf> {
    let folder = std::path::absolute(temps_of(output))?;
    empty_own_folder(&folder).map(|()| folder)
}

/// Tells a folder that gpuroot made, at a place that the user chose.
const MARK: &str = ".made-by-gpuroot";

/// Removes such a folder. Any other that has files is an error.
pub fn remove_own_folder(folder: &Path) -> Result<()> {
    if folder.join(MARK).is_file() && !folder.is_symlink() {
        fs_err::remove_dir_all(folder)?;
    } else if folder.symlink_metadata().is_ok() {
        let refusal = Diagnostic::new(format!("{} is in the way, and gpuroot did not make it", folder.display()));
        std::fs::remove_dir(folder).map_err(|_| refusal.hint("move it away, or remove it"))?;
    }
    Ok(())
}

pub fn mark_as_own(folder: &Path) -> Result<()> {
    Ok(fs_err::write(folder.join(MARK), "gpuroot replaces this folder and all that is in it.\n")?)
}

pub fn empty_own_folder(folder: &Path) -> Result<()> {
    remove_own_folder(folder)?;
    fs_err::create_dir_all(folder)?;
    mark_as_own(folder)
}
