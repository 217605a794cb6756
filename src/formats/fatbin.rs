//! NVIDIA's fat binary: one piece of device code in several forms. Several may follow each other.

use std::io::Read;

use anyhow::{Context, Result, ensure};

pub const MAGIC: &[u8] = b"\x50\xED\x55\xBA";
/// The section of a host object that has code for nvlink.
pub const RELOCATABLE_SECTION: &str = "__nv_relfatbin";
/// The section that has code for the driver.
pub const LINKED_SECTION: &str = ".nv_fatbin";
/// Several times the largest image in NVIDIA's libraries.
pub const MOST_UNPACKED_BYTES: u64 = 1 << 30;

const DAMAGED: &str = "the fat binary is truncated or damaged";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Form {
    Ptx,
    Cubin,
    /// NVIDIA's own bitcode, which only its tools can unpack.
    Nvvm,
    Unknown,
}

pub struct Entry<'a> {
    pub form: Form,
    pub sm: u32,
    flags: u64,
    packed_size: usize,
    unpacked_size: u64,
    payload: &'a [u8],
}

/// The entries of all fat binaries in a file or a section. Linkers may put zeros between them.
pub fn entries(mut bytes: &[u8]) -> Result<Vec<Entry<'_>>> {
    let mut entries = Vec::new();
    while let Some(start) = bytes.iter().position(|&byte| byte != 0) {
        bytes = &bytes[start..];
        let size = field(bytes, 6).map(u16::from_le_bytes).filter(|_| bytes.starts_with(MAGIC));
        let (_, mut records) = size.and_then(|size| take_record(&mut bytes, size.into())).context(DAMAGED)?;
        while !records.is_empty() {
            entries.push(Entry::take(&mut records).context(DAMAGED)?);
        }
    }
    Ok(entries)
}

impl<'a> Entry<'a> {
    const LZ4: u64 = 0x2000;
    const ZSTD: u64 = 0x8000;
    const SPECIFIC: u64 = 0x10_0000;
    const FAMILY: u64 = 0x20_0000;

    fn take(records: &mut &'a [u8]) -> Option<Self> {
        let (header, payload) = take_record(records, u32::from_le_bytes(field(records, 4)?) as usize)?;
        let form = match u16::from_le_bytes(field(header, 0)?) {
            1 => Form::Ptx,
            2 => Form::Cubin,
            8 => Form::Nvvm,
            _ => Form::Unknown,
        };
        Some(Self {
            form,
            sm: u32::from_le_bytes(field(header, 28)?),
            flags: u64::from_le_bytes(field(header, 40)?),
            packed_size: u32::from_le_bytes(field(header, 16)?) as usize,
            unpacked_size: field(header, 56).map_or(0, u64::from_le_bytes),
            payload,
        })
    }

    /// Such as `sm_90a`.
    pub fn arch(&self) -> String {
        let variants = [(Self::SPECIFIC, "a"), (Self::FAMILY, "f")];
        let variant = variants.into_iter().find(|(flag, _)| self.flags & flag != 0);
        format!("sm_{}{}", self.sm, variant.map_or("", |(_, letter)| letter))
    }

    /// The PTX or the cubin. Any other form is given as it is stored.
    pub fn unpack(&self) -> Result<Vec<u8>> {
        // LZ4 cannot do better, so a false size never costs more memory than a true one could.
        const BEST_LZ4_RATIO: usize = 255;
        let is_packed = matches!(self.form, Form::Ptx | Form::Cubin) && self.flags & (Self::LZ4 | Self::ZSTD) != 0;
        let mut bytes = Vec::new();
        if is_packed {
            let (packed, size) = (self.payload.get(..self.packed_size).context(DAMAGED)?, self.unpacked_size);
            ensure!(size <= MOST_UNPACKED_BYTES, "its code for {} unpacks to over 1 GiB", self.arch());
            if self.flags & Self::ZSTD != 0 {
                zstd::Decoder::with_buffer(packed)?.take(size + 1).read_to_end(&mut bytes).context(DAMAGED)?;
            } else {
                let room = (size as usize).min(packed.len() * BEST_LZ4_RATIO);
                bytes = lz4_flex::block::decompress(packed, room).context(DAMAGED)?;
            }
            ensure!(bytes.len() as u64 == size, DAMAGED);
        } else {
            bytes.extend(self.payload);
        }
        if self.form == Form::Ptx {
            bytes.truncate(memchr::memchr(0, &bytes).unwrap_or(bytes.len()));
        }
        Ok(bytes)
    }
}

/// Takes a header and its payload off `bytes`. Fat binaries and their entries both have the payload's size at byte 8.
fn take_record<'a>(bytes: &mut &'a [u8], header_size: usize) -> Option<(&'a [u8], &'a [u8])> {
    let header = bytes.split_off(..header_size)?;
    Some((header, bytes.split_off(..u64::from_le_bytes(field(header, 8)?) as usize)?))
}

fn field<const N: usize>(bytes: &[u8], offset: usize) -> Option<[u8; N]> {
    bytes.get(offset..)?.first_chunk().copied()
}
