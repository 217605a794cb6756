//! The device code inside a host file.

use anyhow::{Context as _, Result};
use bytes::Bytes;
use memchr::memmem;
use object::read::elf::{ElfFile64, SectionHeader};
use object::{Endianness, Object, ObjectSection};

use crate::formats::offload_binary::{self as binary, Binary};
use crate::llvm::{Context, crash};
use crate::toolchain::Settings;

pub const SECTION: &str = ".llvm.offloading";
/// Lists the kernels and variables that the host looks up in an image.
pub const ENTRIES: &str = "llvm_offload_entries";

#[derive(Default)]
pub struct Embedded {
    pub binaries: Vec<Binary>,
    /// The finished images of a program, a shared library or a partial link.
    pub linked: Vec<Binary>,
    /// The host code names a kernel or variable, so it cannot run without an image.
    pub has_entries: bool,
}

/// Reads an ELF file, bitcode, or bare offload binaries. Any other file has no device code.
pub fn read(bytes: &Bytes, name: &str, settings: &Settings) -> Result<Embedded> {
    let embedded = if bytes.starts_with(binary::MAGIC) {
        Binary::read_all(bytes).map(|binaries| Embedded { binaries, linked: Vec::new(), has_entries: true })
    } else if bytes.starts_with(b"\x7fELF\x02") {
        from_elf(bytes)
    } else if binary::is_bitcode(bytes) && memmem::find(bytes, b"llvm.embedded.object").is_some() {
        crash::reported_as(&format!("cannot read {name}"), || from_bitcode(bytes, settings))
    } else {
        Ok(Embedded::default())
    };
    embedded.with_context(|| format!("cannot read {name}"))
}

pub fn from_elf(bytes: &Bytes) -> Result<Embedded> {
    const DAMAGED: &str = "the ELF file is truncated or damaged";
    let file = ElfFile64::<Endianness>::parse(&bytes[..]).context(DAMAGED)?;
    let mut embedded = Embedded::default();
    for section in file.sections() {
        let name = section.name().context(DAMAGED)?;
        embedded.has_entries |= name.starts_with(ENTRIES) && section.size() > 0;
        if name.starts_with(SECTION) {
            let is_loaded = section.elf_section_header().sh_flags(file.endian()).contains(object::elf::SHF_ALLOC);
            let list = if is_loaded { &mut embedded.linked } else { &mut embedded.binaries };
            list.extend(Binary::read_all(&bytes.slice_ref(section.data().context(DAMAGED)?))?);
        }
    }
    Ok(embedded)
}

fn from_bitcode(bytes: &[u8], settings: &Settings) -> Result<Embedded> {
    crate::toolchain::ensure_llvm(settings)?;
    let (context, mut embedded) = (Context::default(), Embedded::default());
    let module = context.parse_lazily(bytes)?;
    for variable in module.variables() {
        let section = variable.section();
        embedded.has_entries |= section == ENTRIES;
        if let Some(content) = variable.initializer().filter(|_| section == SECTION).and_then(|value| value.bytes()) {
            embedded.binaries.extend(Binary::read_all(&content.into())?);
        }
    }
    Ok(embedded)
}
