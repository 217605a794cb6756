//! An AMDGPU code object's kernels, from the MessagePack in its metadata notes.

use anyhow::{Context, Result};
use object::read::elf::SectionHeader;
use object::{LittleEndian, Object, ObjectKind};
use serde::Deserialize;

use super::{Image, Kernel};
use crate::formats::elf::{self, DAMAGED, Elf};

/// Real metadata nests five deep.
const DEEPEST: usize = 32;

#[derive(Deserialize)]
struct Metadata {
    #[serde(rename = "amdhsa.kernels", default)]
    kernels: Vec<Record>,
}

#[derive(Deserialize)]
struct Record {
    #[serde(rename = ".name")]
    name: String,
    #[serde(rename = ".vgpr_count")]
    vector_registers: u64,
    #[serde(rename = ".sgpr_count")]
    scalar_registers: u64,
    #[serde(rename = ".private_segment_fixed_size")]
    stack: u64,
    #[serde(rename = ".uses_dynamic_stack", default)]
    has_open_stack: bool,
    #[serde(rename = ".group_segment_fixed_size")]
    shared: u64,
}

pub fn describe(image: &mut Image) -> Result<()> {
    let file = Elf::parse(&image.bytes[..]).context(DAMAGED)?;
    let arch = elf::amdgpu_arch(&file)?;
    image.features = arch.features().map(|(name, on)| format!("{}{name}", if on { '+' } else { '-' })).collect();
    image.arch = Some(arch.to_string());
    image.linked = file.kind() != ObjectKind::Relocatable;
    let section = file.section_by_name(".note").context(DAMAGED)?;
    let notes = section.elf_section_header().notes(LittleEndian, file.data()).context(DAMAGED)?;
    for note in notes.into_iter().flatten() {
        let note = note.context(DAMAGED)?;
        if note.name() == b"AMDGPU" {
            let mut reader = rmp_serde::Deserializer::from_read_ref(note.desc());
            reader.set_max_depth(DEEPEST);
            let metadata = Metadata::deserialize(&mut reader).context("its metadata is damaged")?;
            image.kernels.extend(metadata.kernels.iter().map(|record| Kernel {
                registers: Some(record.vector_registers),
                scalar_registers: Some(record.scalar_registers),
                stack: (!record.has_open_stack).then_some(record.stack),
                shared: Some(record.shared),
                ..Kernel::named(&record.name)
            }));
        }
    }
    Ok(())
}
