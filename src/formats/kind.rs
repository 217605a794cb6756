//! Tells files apart by their content.

use anyhow::{Context, Result};

use super::{archive, bitcode, elf, fatbin};
use crate::target::Arch;

/// What a file's first bytes tell.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Bitcode,
    Cubin,
    /// An ELF file for any other machine.
    Elf,
    Archive,
    Other,
}

impl Kind {
    pub const BYTES_NEEDED: u64 = 20;

    pub fn of(bytes: &[u8]) -> Self {
        match bytes {
            _ if bytes.starts_with(bitcode::MAGIC) => Self::Bitcode,
            _ if archive::is_archive(bytes) => Self::Archive,
            _ if !bytes.starts_with(&object::elf::ELFMAG) => Self::Other,
            _ if elf::machine(bytes) == Some(elf::CUDA) => Self::Cubin,
            _ => Self::Elf,
        }
    }
}

/// The architecture that a PTX file asks for, if `bytes` is one.
pub fn ptx_target(bytes: &[u8]) -> Result<Option<Arch>> {
    let text = String::from_utf8_lossy(bytes);
    let mut words = text.lines().flat_map(|line| line.split("//").next()).flat_map(|code| code.split([' ', '\t', ',']));
    if !words.any(|word| word.ends_with(".version")) || !words.any(|word| word == ".target") {
        return Ok(None);
    }
    words.find(|word| word.starts_with("sm_")).context("its .target names no architecture")?.parse().map(Some)
}

/// Whether it is a host object with device code for nvlink.
pub fn is_nvccs(bytes: &[u8]) -> bool {
    Kind::of(bytes) == Kind::Elf && memchr::memmem::find(bytes, fatbin::RELOCATABLE_SECTION.as_bytes()).is_some()
}
