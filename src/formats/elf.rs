//! What cubins and AMDGPU objects share.

use anyhow::{Context, Result};
use object::read::elf::ElfFile64;
use object::{LittleEndian, Object, ObjectSection};

use crate::target::Arch;

pub type Elf<'a> = ElfFile64<'a, LittleEndian>;

pub const DAMAGED: &str = "the ELF file is truncated or damaged";

pub const CUDA: u16 = 190;
pub const AMDGPU: u16 = 224;

pub fn machine(bytes: &[u8]) -> Option<u16> {
    bytes.get(18..)?.first_chunk().copied().map(u16::from_le_bytes)
}

pub fn section<'a>(file: &Elf<'a>, name: &str) -> &'a [u8] {
    file.section_by_name(name).and_then(|section| section.data().ok()).unwrap_or_default()
}

/// The target ID ends the value of `amdhsa.target`, a MessagePack string in the metadata note.
pub fn amdgpu_arch(file: &Elf) -> Result<Arch> {
    const KEY: &[u8] = b"amdhsa.target";
    let note = section(file, ".note");
    let value = note.windows(KEY.len()).rposition(|window| window == KEY).map(|at| &note[at + KEY.len()..]);
    let target = match value {
        Some([0xd9, length, text @ ..]) => text.get(..usize::from(*length)),
        Some([tag, text @ ..]) => text.get(..usize::from(tag & 0x1f)),
        _ => None,
    };
    let target = String::from_utf8_lossy(target.context("it does not say which processor it is for")?);
    target[target.find("gfx").unwrap_or(0)..].parse()
}
