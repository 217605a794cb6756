//! Which architectures nvcc's objects serve. nvlink links on when one has no code for its target.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Result, bail};
use object::{Object, ObjectSection};

use crate::link::args::Options;
use crate::link::inputs::archive;
use crate::store::mapped;

const MAGIC: u32 = 0xBA55_ED50;
const CUBIN: u16 = 2;

/// A cubin, or PTX or NVVM IR.
struct Entry {
    sm: u32,
    is_cubin: bool,
}

/// Refuses a file that has device code, but none for the link's architecture. One member is enough in an archive: a
/// library may keep each architecture's kernels apart, and choose among them when it runs.
pub fn check_architectures(options: &Options) -> Result<()> {
    let is_waived = options.nvcc.line.iter().any(|word| word.trim_start_matches('-') == "suppress-arch-warning");
    let Some(arch) = options.code.arch.as_ref().filter(|_| !is_waived) else { return Ok(()) };
    let Some((target, _)) = arch.sm() else { return Ok(()) };
    let serves = |entry: &Entry| entry.sm <= target && (!entry.is_cubin || entry.sm / 10 == target / 10);
    'files: for path in options.inputs.iter().filter_map(|input| input.locate(&options.search_path)) {
        let mut present = BTreeSet::new();
        // nvlink says what is wrong with a file that cannot be read.
        for entry in objects_in(&path).unwrap_or_default().iter().flat_map(|object| entries(object)) {
            if serves(&entry) {
                continue 'files;
            }
            present.insert(entry.sm);
        }
        if !present.is_empty() {
            let present: Vec<_> = present.iter().map(|sm| format!("sm_{sm}")).collect();
            bail!(
                "{} has device code for {}, but this link is for {arch}\n\
                 hint: rebuild it with -arch={arch}, or do without its code: -Xnvlink --suppress-arch-warning",
                path.display(),
                present.join(", ")
            );
        }
    }
    Ok(())
}

/// Mapped, as NVIDIA's static libraries are huge.
fn objects_in(path: &Path) -> Result<Vec<bytes::Bytes>> {
    let bytes = mapped::map(&std::fs::File::open(path)?)?;
    if !archive::is_archive(&bytes) {
        return Ok(vec![bytes]);
    }
    Ok(archive::members(path, &bytes)?.into_iter().map(|(_, member)| member).collect())
}

/// The relocatable device code of a host object.
fn entries(object: &[u8]) -> impl Iterator<Item = Entry> {
    let section = object::File::parse(object).ok().and_then(|file| file.section_by_name("__nv_relfatbin")?.data().ok());
    let fatbins = records(section.unwrap_or_default(), |header| {
        (u32::from_le_bytes(field(header, 0)?) == MAGIC).then_some(u16::from_le_bytes(field(header, 6)?).into())
    });
    let header_size = |header: &[u8]| Some(u32::from_le_bytes(field(header, 4)?) as usize);
    fatbins.flat_map(move |(_, entries)| records(entries, header_size)).filter_map(|(header, _)| {
        Some(Entry {
            sm: u32::from_le_bytes(field(header, 28)?),
            is_cubin: u16::from_le_bytes(field(header, 0)?) == CUBIN,
        })
    })
}

/// Splits `bytes` into headers and payloads. Fat binaries and their entries both have the payload's size at byte 8.
fn records(mut bytes: &[u8], header_size: impl Fn(&[u8]) -> Option<usize>) -> impl Iterator<Item = (&[u8], &[u8])> {
    std::iter::from_fn(move || {
        let (header, rest) = bytes.split_at_checked(header_size(bytes)?)?;
        let (payload, rest) = rest.split_at_checked(u64::from_le_bytes(field(header, 8)?) as usize)?;
        bytes = rest;
        Some((header, payload))
    })
}

fn field<const N: usize>(bytes: &[u8], offset: usize) -> Option<[u8; N]> {
    bytes.get(offset..)?.first_chunk().copied()
}
