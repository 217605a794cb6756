//! LLVM's offload binary: a device image, and strings that describe it. Several may follow each other.

use anyhow::{Context, Result, ensure};
use bytes::{BufMut, Bytes};

pub const MAGIC: &[u8] = b"\x10\xFF\x10\xAD";
/// What is written. LLVM 23 reads it too, and itself writes version 2.
const VERSION: u32 = 1;
const HEADER_BYTES: usize = 32;
const ENTRY_BYTES: usize = 40;
const ALIGNMENT: usize = 8;

/// What an image is, by the usual ending of its file. The index is its number in the format.
const CONTENTS: [&str; 6] = ["", "o", "bc", "cubin", "fatbin", "s"];

/// The programming model that an image comes from, which decides the runtime that it is registered with.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Model(pub u16);

impl Model {
    pub const OPENMP: Self = Self(1);
    pub const CUDA: Self = Self(2);
    pub const HIP: Self = Self(4);
    const NAMES: [(Self, &str); 5] =
        [(Self(0), "none"), (Self::OPENMP, "openmp"), (Self::CUDA, "cuda"), (Self::HIP, "hip"), (Self(8), "sycl")];

    pub fn named(name: &str) -> Result<Self> {
        let known = Self::NAMES.into_iter().find(|(_, known)| *known == name);
        Ok(known.with_context(|| format!("unknown kind '{name}'\nhint: the kinds are openmp, cuda, hip and sycl"))?.0)
    }

    pub fn name(self) -> &'static str {
        Self::NAMES.into_iter().find(|(model, _)| *model == self).map_or("unknown", |(_, name)| name)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Binary {
    content: u16,
    pub model: Model,
    pub strings: Vec<(String, String)>,
    pub image: Bytes,
}

impl Binary {
    /// `extension` says what the image is, unless it is bitcode, which clang also keeps in `.o` files.
    pub fn new(model: Model, strings: Vec<(String, String)>, image: Bytes, extension: &str) -> Self {
        let extension = if is_bitcode(&image) { "bc" } else { extension };
        let content = CONTENTS.iter().position(|known| *known == extension).unwrap_or(0) as u16;
        Self { content, model, strings, image }
    }

    pub fn extension(&self) -> &'static str {
        CONTENTS.get(usize::from(self.content)).unwrap_or(&"")
    }

    /// The value of `key`, which is empty if there is none.
    pub fn get(&self, key: &str) -> &str {
        self.strings.iter().find(|(name, _)| name == key).map_or("", |(_, value)| value)
    }

    /// Reads all the binaries in a file or a section. Linkers may put zeros between them.
    pub fn read_all(bytes: &Bytes) -> Result<Vec<Self>> {
        const DAMAGED: &str = "its device code is truncated or damaged";
        let (mut binaries, mut rest) = (Vec::new(), bytes.clone());
        while let Some(start) = rest.iter().position(|&byte| byte != 0) {
            rest = rest.slice(start..);
            ensure!(rest.starts_with(MAGIC), DAMAGED);
            let version = number::<4>(&rest, 4).context(DAMAGED)?;
            ensure!(matches!(version, 1 | 2), "its device code is in format {version}, from another LLVM release");
            let size = number::<8>(&rest, 8).filter(|&size| size <= rest.len()).context(DAMAGED)?;
            let whole = rest.split_to(size);
            // In version 2 a count of entries has taken the place of the one entry's size.
            let count = if version == 1 { 1 } else { number::<8>(&whole, 24).context(DAMAGED)? };
            // Pairs may share their text, but not so often that a small file fills the memory.
            let mut room = whole.len() * 8;
            for index in 0..count {
                binaries.push(Self::read(&whole, version, index, &mut room).context(DAMAGED)?);
            }
        }
        Ok(binaries)
    }

    fn read(bytes: &Bytes, version: usize, index: usize, room: &mut usize) -> Option<Self> {
        let entry = bytes.get(number::<8>(bytes, 16)?..)?.get(index * ENTRY_BYTES..)?;
        let [pairs, count, start, size] = [8, 16, 24, 32].map(|at| number::<8>(entry, at));
        let mut text = |pair: &[u8], at| {
            let text = std::ffi::CStr::from_bytes_until_nul(bytes.get(number::<8>(pair, at)?..)?).ok()?;
            *room = room.checked_sub(text.count_bytes() + 1)?;
            Some(text.to_string_lossy().into_owned())
        };
        // Version 2 also gives each value's length. Values still end in a NUL.
        let pair_bytes = if version == 1 { 16 } else { 24 };
        let pairs = bytes.get(pairs?..)?.get(..count?.checked_mul(pair_bytes)?)?.chunks(pair_bytes);
        Some(Self {
            content: number::<2>(entry, 0)? as u16,
            model: Model(number::<2>(entry, 2)? as u16),
            strings: pairs.map(|pair| text(pair, 0).zip(text(pair, 8))).collect::<Option<_>>()?,
            image: bytes.slice_ref(bytes.get(start?..)?.get(..size?)?),
        })
    }

    /// Appends the binary to `out`, and tells where its image lies there.
    pub fn write(&self, out: &mut Vec<u8>) -> std::ops::Range<usize> {
        let words = || self.strings.iter().flat_map(|(key, value)| [key.as_bytes(), value.as_bytes()]);
        let table = string_table(words().collect());
        let table_start = HEADER_BYTES + ENTRY_BYTES + 16 * self.strings.len();
        let image_start = (table_start + table.len()).next_multiple_of(ALIGNMENT);
        let size = (image_start + self.image.len()).next_multiple_of(ALIGNMENT);
        let start = out.len();
        out.put_slice(MAGIC);
        out.put_u32_le(VERSION);
        [size, HEADER_BYTES, ENTRY_BYTES].into_iter().for_each(|field| out.put_u64_le(field as u64));
        [self.content, self.model.0, 0, 0].into_iter().for_each(|field| out.put_u16_le(field));
        let place =
            |word: &[u8]| memchr::memmem::find(&table, &[word, b"\0"].concat()).expect("the table has every word");
        let fields = [HEADER_BYTES + ENTRY_BYTES, self.strings.len(), image_start, self.image.len()];
        fields
            .into_iter()
            .chain(words().map(|word| table_start + place(word)))
            .for_each(|field| out.put_u64_le(field as u64));
        out.put_slice(&table);
        out.resize(start + image_start, 0);
        out.put_slice(&self.image);
        out.resize(start + size, 0);
        start + image_start..start + image_start + self.image.len()
    }
}

pub fn is_bitcode(bytes: &[u8]) -> bool {
    bytes.starts_with(b"BC\xC0\xDE")
}

fn number<const BYTES: usize>(bytes: &[u8], at: usize) -> Option<usize> {
    Some(bytes.get(at..at + BYTES)?.iter().rev().fold(0, |value, &byte| value << 8 | usize::from(byte)))
}

/// As LLVM lays it out: sorted by the words' ends, and without a word that another one ends in.
fn string_table(mut words: Vec<&[u8]>) -> Vec<u8> {
    words.sort_by(|one, other| other.iter().rev().cmp(one.iter().rev()));
    words.dedup_by(|word, kept| kept.ends_with(word));
    [0].into_iter().chain(words.into_iter().flat_map(|word| word.iter().copied().chain([0]))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn random(random: &mut fastrand::Rng) -> Binary {
        let mut word = || (0..random.usize(0..4)).map(|_| random.char('a'..='b')).collect::<String>();
        let strings = (0..3).map(|_| (word(), word())).collect();
        let image: Vec<u8> = (0..random.usize(0..20)).map(|_| random.u8(..)).collect();
        Binary::new(Model::HIP, strings, image.into(), "cubin")
    }

    #[test]
    fn what_is_written_reads_back_and_no_damage_panics() {
        let mut rng = fastrand::Rng::with_seed(5);
        for _ in 0..200 {
            let (binaries, mut bytes) = ([random(&mut rng), random(&mut rng)], Vec::new());
            for binary in &binaries {
                let place = binary.write(&mut bytes);
                assert_eq!(bytes[place], binary.image);
            }
            assert_eq!(Binary::read_all(&bytes.clone().into()).unwrap(), binaries);
            assert!(Binary::read_all(&bytes[..bytes.len() - 1].to_vec().into()).is_err());
            let at = rng.usize(..bytes.len());
            bytes[at] = rng.u8(..);
            drop(Binary::read_all(&bytes.into()));
        }
    }
}
