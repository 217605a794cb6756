//! What a link leaves behind. The output is written whole or not at all.

use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::store;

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
        return store::replace(path, if executable { 0o777 } else { 0o666 }, |file| Ok(file.write_all(bytes)?));
    };
    match written {
        // A reader that has seen enough, such as `head`, is no error.
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        written => written.with_context(|| format!("cannot write {}", path.display())),
    }
}

/// The folder for `--save-temps`, beside the output and empty.
pub fn folder_for_temps(output: &Path) -> Result<PathBuf> {
    let mut folder = std::path::absolute(output)?.into_os_string();
    folder.push(".temps");
    if std::fs::exists(&folder)? {
        fs_err::remove_dir_all(&folder)?;
    }
    fs_err::create_dir(&folder)?;
    Ok(folder.into())
}
