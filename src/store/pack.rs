//! Writing tar files that depend on nothing but the files' names and bytes.

use std::io::{Read, Write};
use std::path::Path;

use anyhow::Result;
use tar::{Builder, EntryType, Header};

use super::receipt::{Entry, Receipt};

/// What the `tar` crate gives reproducible archives; some tools take a time of 0 for a missing file.
const TIME: u64 = 1153704088;

/// Adds the files of `receipt`, which lie under `root`, to the archive's `folder`.
pub fn tree(archive: &mut Builder<impl Write>, folder: &Path, root: &Path, receipt: &Receipt) -> Result<()> {
    for (name, entry) in &receipt.files {
        match entry {
            Entry::File { size, executable, .. } => {
                let mut header = header(EntryType::Regular, if *executable { 0o755 } else { 0o644 }, *size);
                archive.append_data(
                    &mut header,
                    folder.join(name),
                    fs_err::File::open(root.join(name))?.take(*size),
                )?;
            }
            Entry::Link(target) => {
                archive.append_link(&mut header(EntryType::Symlink, 0o777, 0), folder.join(name), target)?;
            }
        }
    }
    Ok(())
}

pub fn file(archive: &mut Builder<impl Write>, name: &str, bytes: &[u8]) -> Result<()> {
    Ok(archive.append_data(&mut header(EntryType::Regular, 0o644, bytes.len() as u64), name, bytes)?)
}

fn header(kind: EntryType, mode: u32, size: u64) -> Header {
    let mut header = Header::new_gnu();
    header.set_entry_type(kind);
    header.set_mode(mode);
    header.set_size(size);
    header.set_mtime(TIME);
    header.set_uid(0);
    header.set_gid(0);
    header
}
