//! Reading a file without copying it.

use bytes::Bytes;

/// Maps a file that an install put in place. Installs are replaced by renaming, and never changed where they lie.
pub fn map_installed(file: &std::fs::File) -> std::io::Result<Bytes> {
    // SAFETY: nothing writes to an installed file.
    unsafe { memmap2::Mmap::map(file) }.map(Bytes::from_owner)
}

/// Maps an input of a host link, which may be large and is mostly not looked at.
pub fn map_input(file: &std::fs::File) -> std::io::Result<Bytes> {
    // SAFETY: as with any host linker, a build does not write to a file while it is being linked.
    unsafe { memmap2::Mmap::map(file) }.map(Bytes::from_owner)
}
