//! clang's offload bundle, in which a HIP program keeps its images. Several may follow each other.

use anyhow::{Context, Result, ensure};
use bytes::{Buf, Bytes};

pub const SECTION: &str = ".hip_fatbin";
const MAGIC: &[u8] = b"__CLANG_OFFLOAD_BUNDLE__";
const COMPRESSED_MAGIC: &[u8] = b"CCOB";

pub fn is_bundle(bytes: &[u8]) -> bool {
    bytes.starts_with(MAGIC) || bytes.starts_with(COMPRESSED_MAGIC)
}

pub fn images(bytes: &Bytes) -> Result<Vec<Bytes>> {
    let (mut images, mut rest) = (Vec::new(), &bytes[..]);
    while let Some(start) = rest.iter().position(|&byte| byte != 0) {
        rest = &rest[start..];
        ensure!(!rest.starts_with(COMPRESSED_MAGIC), "its HIP bundle is compressed, which gpuroot cannot read");
        let own = take_bundle(&mut rest).context("its HIP bundle is truncated or damaged")?;
        images.extend(own.into_iter().map(|image| bytes.slice_ref(image)));
    }
    Ok(images)
}

/// A count, then for each entry its offset, its size and its name. The entries follow in order; the host's is empty.
fn take_bundle<'a>(bytes: &mut &'a [u8]) -> Option<Vec<&'a [u8]>> {
    let number = |header: &mut &[u8]| header.try_get_u64_le().ok().map(|number| number as usize);
    let (mut header, mut images, mut end) = (bytes.strip_prefix(MAGIC)?, Vec::new(), 0);
    for _ in 0..number(&mut header)? {
        let (start, size, name_length) = (number(&mut header)?, number(&mut header)?, number(&mut header)?);
        header = header.get(name_length..)?;
        if size > 0 {
            images.push(bytes.get(start..).filter(|_| start >= end)?.get(..size)?);
            end = start + size;
        }
    }
    *bytes = &bytes[end.max(bytes.len() - header.len())..];
    Some(images)
}
