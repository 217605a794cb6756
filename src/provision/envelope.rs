//! A compressed file that ends with its own SHA-256, so that it can be checked before any of it is unpacked.
//!
//! The hash lies where `tar` passes over it: in a skippable zstd frame, or in the comment of an empty gzip member.

use std::io::{BufRead, BufReader, Read, Seek, SeekFrom, Write};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use flate2::bufread::MultiGzDecoder;
use flate2::write::GzEncoder;
use flate2::{Compression, GzBuilder};

use crate::store;

/// The number of bytes that are hashed, a space and their hash follow this.
const MARK: &str = "gpuroot bundle SHA-256 ";
/// The mark is within this many bytes of the end.
const TAIL: u64 = 256;
const SKIPPABLE_FRAME: u32 = 0x184D_2A50;
const GZIP_MAGIC: [u8; 2] = [0x1f, 0x8b];

#[derive(Clone, Copy)]
pub enum Format {
    Zstd,
    Gzip,
}

impl Format {
    pub fn of(file: &Path) -> Result<Self> {
        match file.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
            Some("zst" | "tzst") => Ok(Self::Zstd),
            Some("gz" | "tgz") => Ok(Self::Gzip),
            _ => bail!("cannot tell the format of {}\nhint: end its name with .tar.zst or .tar.gz", file.display()),
        }
    }

    /// Compresses what `fill` writes into the empty `file`, and adds the hash.
    pub fn write(
        self,
        file: &mut (impl Read + Write + Seek),
        fill: impl FnOnce(&mut dyn Write) -> Result<()>,
    ) -> Result<()> {
        match self {
            Self::Zstd => {
                let mut encoder = zstd::Encoder::new(&mut *file, zstd::DEFAULT_COMPRESSION_LEVEL)?;
                fill(&mut encoder)?;
                encoder.finish()?;
            }
            Self::Gzip => {
                let mut encoder = GzEncoder::new(&mut *file, Compression::new(3));
                fill(&mut encoder)?;
                encoder.finish()?;
            }
        }
        let length = file.stream_position()?;
        file.rewind()?;
        let note = format!("{MARK}{length} {}", store::sha256(&mut *file)?);
        match self {
            Self::Zstd => {
                file.write_all(&[SKIPPABLE_FRAME, note.len() as u32].map(u32::to_le_bytes).concat())?;
                file.write_all(note.as_bytes())?;
            }
            Self::Gzip => drop(GzBuilder::new().comment(note).write(file, Compression::none()).finish()?),
        }
        Ok(())
    }
}

/// How many bytes the file says are hashed, and their hash.
pub fn note(file: &mut (impl Read + Seek)) -> Result<(u64, String)> {
    let length = file.seek(SeekFrom::End(0))?;
    file.seek(SeekFrom::Start(length.saturating_sub(TAIL)))?;
    let mut tail = Vec::new();
    file.take(TAIL).read_to_end(&mut tail)?;
    let parse = |tail: &str| {
        let (length, rest) = tail.rsplit_once(MARK)?.1.split_once(' ')?;
        Some((length.parse().ok()?, rest.get(..64)?.to_owned()))
    };
    parse(&String::from_utf8_lossy(&tail)).context("it is cut short, or `gpuroot export` did not write it")
}

/// Checks the hash, and gives the number of bytes that it covers.
pub fn check(file: &mut (impl Read + Seek)) -> Result<u64> {
    let (length, sha256) = note(file)?;
    file.rewind()?;
    ensure!(store::sha256(file.take(length))? == sha256, "it is corrupt: it does not match its own SHA-256");
    Ok(length)
}

/// The decompressed contents, once they are checked.
pub fn open<'a>(mut file: impl Read + Seek + 'a) -> Result<Box<dyn Read + 'a>> {
    let length = check(&mut file)?;
    file.rewind()?;
    let mut reader = BufReader::with_capacity(1 << 20, file.take(length));
    Ok(match reader.fill_buf()?.starts_with(&GZIP_MAGIC) {
        true => Box::new(MultiGzDecoder::new(reader)),
        false => Box::new(zstd::Decoder::with_buffer(reader)?),
    })
}

#[cfg(test)]
mod tests {
    use std::io::Cursor;

    use super::*;

    #[test]
    fn no_changed_or_missing_byte_changes_the_contents_unnoticed() {
        let contents = |bytes: &[u8]| std::io::read_to_string(open(Cursor::new(bytes)).ok()?).ok();
        for format in [Format::Zstd, Format::Gzip] {
            let mut file = Cursor::new(Vec::new());
            format.write(&mut file, |writer| Ok(writer.write_all(b"contents")?)).unwrap();
            let (hashed, whole) = (check(&mut file).unwrap() as usize, file.into_inner());
            assert_eq!(contents(&whole).unwrap(), "contents");
            for at in 0..whole.len() {
                let mut changed = whole.clone();
                changed[at] ^= 1;
                for damaged in [&changed[..], &whole[..at]] {
                    assert!(contents(damaged).is_none_or(|text| at >= hashed && text == "contents"), "byte {at}");
                }
            }
        }
    }
}
