//! Reading back what a tool wrote.

use std::path::Path;

use anyhow::{Result, ensure};
use bytes::Bytes;
use object::LittleEndian;
use object::elf::FileHeader64;
use object::read::elf::FileHeader;

/// ptxas and nvlink report success though the disk is full, and nvlink takes part of a cubin for an empty one.
/// The two tables of headers come last, so they tell whether all of the file is there.
pub fn read_elf(path: &Path) -> Result<Bytes> {
    read_whole(path, |bytes| {
        FileHeader64::<LittleEndian>::parse(bytes).is_ok_and(|header| {
            header.section_headers(LittleEndian, bytes).is_ok() && header.program_headers(LittleEndian, bytes).is_ok()
        })
    })
}

/// Its 16 bytes of header end with the size of the rest.
pub fn read_fatbin(path: &Path) -> Result<Bytes> {
    read_whole(path, |bytes| {
        let rest = bytes.get(8..).and_then(<[u8]>::split_first_chunk);
        rest.is_some_and(|(size, rest)| u64::from_le_bytes(*size) <= rest.len() as u64)
    })
}

fn read_whole(path: &Path, is_whole: impl Fn(&[u8]) -> bool) -> Result<Bytes> {
    let bytes = fs_err::read(path)?;
    ensure!(
        is_whole(&bytes),
        "only part of {} was written\nhint: its disk may be full; TMPDIR names another",
        path.display()
    );
    Ok(bytes.into())
}
