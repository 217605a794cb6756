//! Reading a file without copying it.

use bytes::Bytes;

/// Maps a file that does not change meanwhile: an installed one, which is only ever replaced by renaming, or a link's
/// input.
pub fn map(file: &std::fs::File) -> std::io::Result<Bytes> {
    // SAFETY: nothing writes to an installed file. Like every linker, we rely on a build not to rewrite an input.
    unsafe { memmap2::Mmap::map(file) }.map(Bytes::from_owner)
}
