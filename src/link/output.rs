//! What a link leaves behind. The output is written whole or not at all.

use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

pub fn write(path: &Path, bytes: &[u8], executable: bool) -> Result<()> {
    let write = || {
        if path == Path::new("-") {
            let mut stdout = std::io::stdout();
            // A reader that has seen enough, such as `head`, is no error.
            return match stdout.write_all(bytes).and_then(|()| stdout.flush()) {
                Err(error) if error.kind() == std::io::ErrorKind::BrokenPipe => Ok(()),
                written => written,
            };
        }
        // Renaming would replace /dev/null or a pipe.
        if path.metadata().is_ok_and(|existing| !existing.is_file()) {
            return std::fs::write(path, bytes);
        }
        let permissions = std::fs::Permissions::from_mode(if executable { 0o777 } else { 0o666 });
        let folder = path.parent().unwrap_or(path);
        let mut file = tempfile::Builder::new().permissions(permissions).tempfile_in(folder)?;
        file.write_all(bytes)?;
        file.persist(path).map(drop).map_err(|failure| failure.error)
    };
    write().with_context(|| format!("cannot write {}", path.display()))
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
