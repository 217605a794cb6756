//! Archives. Their index decides nothing: GNU `ar` can leave bitcode out of it.

use std::path::Path;

use anyhow::{Context, Result};
use bytes::Bytes;
use object::archive::{MAGIC, THIN_MAGIC};
use object::read::archive::ArchiveFile;

pub fn is_archive(bytes: &[u8]) -> bool {
    bytes.starts_with(&MAGIC) || bytes.starts_with(&THIN_MAGIC)
}

/// The name and content of each member of the archive at `path`.
pub fn members(path: &Path, bytes: &Bytes) -> Result<Vec<(String, Bytes)>> {
    const DAMAGED: &str = "the archive is truncated or damaged";
    let archive = ArchiveFile::parse(&bytes[..]).context(DAMAGED)?;
    // A cut between two members shows only in the index, which still points past it.
    if let Some(symbol) = archive.symbols().context(DAMAGED)?.and_then(Iterator::last) {
        archive.member(symbol.context(DAMAGED)?.offset()).context(DAMAGED)?;
    }
    let read = |member: object::Result<object::read::archive::ArchiveMember>| {
        let member = member.context(DAMAGED)?;
        let name = String::from_utf8_lossy(member.name()).into_owned();
        let content = match member.is_thin() {
            true => fs_err::read(path.parent().unwrap_or(path).join(&name))?.into(),
            false => bytes.slice_ref(member.data(&bytes[..]).context(DAMAGED)?),
        };
        Ok((name, content))
    };
    archive.members().map(read).collect()
}

/// Whether the index has `name`, for a message.
pub fn lists(bytes: &[u8], name: &str) -> bool {
    let index = ArchiveFile::parse(bytes).ok().and_then(|archive| archive.symbols().ok()?);
    index.into_iter().flatten().map_while(Result::ok).any(|symbol| symbol.name() == name.as_bytes())
}
