//! The symbols of a bitcode file, from the table that LLVM writes after the module (`llvm/Object/IRSymtab.h`).

use anyhow::{Context as _, Result, ensure};

use super::bitstream;
use super::symbols::{Role, Symbol};
use crate::llvm::Visibility;

pub const MAGIC: &[u8] = b"BC\xC0\xDE";

const MODULE_BLOCK: u64 = 8;
const STRTAB_BLOCK: u64 = 23;
const SYMTAB_BLOCK: u64 = 25;

pub struct Contents {
    pub triple: String,
    pub self_contained: bool,
    pub symbols: Vec<Symbol>,
}

/// Fields are 32-bit words, and are named here by their index.
pub struct Table<'a> {
    words: &'a [u8],
    strings: &'a [u8],
}

impl<'a> Table<'a> {
    const VERSION: usize = 0;
    const PRODUCER: usize = 1;
    const SYMBOLS: usize = 7;
    const RARE_FIELDS: usize = 9;
    const TRIPLE: usize = 11;
    const SYMBOL_WORDS: usize = 6;

    const HAS_RARE_FIELDS: u32 = 1 << 2;
    const UNDEFINED: u32 = 1 << 3;
    const WEAK: u32 = 1 << 4;
    const COMMON: u32 = 1 << 5;
    const ALIAS: u32 = 1 << 6;
    const THREAD_LOCAL: u32 = 1 << 8;
    const OMITTABLE: u32 = 1 << 9;
    const GLOBAL: u32 = 1 << 10;
    const LLVMS_OWN: u32 = 1 << 11;
    const FUNCTION: u32 = 1 << 13;

    pub fn find(file: &'a [u8]) -> Result<Option<Self>> {
        const DAMAGED: &str = "the bitcode is truncated or damaged";
        let blocks = bitstream::blocks(file).context(DAMAGED)?;
        let find = |wanted| blocks.iter().find(|(id, _)| *id == wanted).map(|(_, block)| block);
        // Bitcode from before LLVM 5, such as NVIDIA's libdevice, has no table of strings.
        ensure!(find(MODULE_BLOCK).is_some(), DAMAGED);
        let blob = |id| find(id)?.blob();
        Ok(blob(SYMTAB_BLOCK).zip(blob(STRTAB_BLOCK)).map(|(words, strings)| Self { words, strings }))
    }

    /// The version of LLVM that wrote it.
    pub fn producer(&self) -> Option<std::borrow::Cow<'a, str>> {
        self.text(Self::PRODUCER)
    }

    fn word(&self, index: usize) -> Option<u32> {
        self.words.get(index * 4..)?.first_chunk().copied().map(u32::from_le_bytes)
    }

    fn text(&self, index: usize) -> Option<std::borrow::Cow<'a, str>> {
        let (start, length) = (self.word(index)? as usize, self.word(index + 1)? as usize);
        self.strings.get(start..start + length).map(String::from_utf8_lossy)
    }

    /// Where each record of a list starts.
    fn records(&self, index: usize, words: usize) -> Option<impl Iterator<Item = usize>> {
        let (first, count) = (self.word(index)? as usize / 4, self.word(index + 1)? as usize);
        Some((0..count).map(move |record| first + record * words))
    }

    pub fn contents(&self) -> Option<Contents> {
        // The rare fields begin with a common symbol's size, which LLVM 23 widened. Five more words follow.
        let size_words = match self.word(Self::VERSION)? {
            3 => 1,
            4 => 2,
            _ => return None,
        };
        let mut rare_fields = self.records(Self::RARE_FIELDS, size_words + 5)?;
        let (mut symbols, mut self_contained) = (Vec::new(), true);
        // LLVM gives each name its own bytes. Without this limit, a small file could fill the memory.
        let mut room = self.strings.len() * 4;
        for record in self.records(Self::SYMBOLS, Self::SYMBOL_WORDS)? {
            let (in_comdat, flags) = (self.word(record + 4)? != u32::MAX, self.word(record + 5)?);
            let has = |flag| flags & flag != 0;
            let rare = if has(Self::HAS_RARE_FIELDS) { rare_fields.next() } else { None };
            self_contained &= !has(Self::THREAD_LOCAL) && (has(Self::FUNCTION) || !has(Self::ALIAS));
            if !has(Self::GLOBAL) || has(Self::LLVMS_OWN) {
                continue;
            }
            let role = match has(Self::COMMON) {
                true => {
                    let high = if size_words == 2 { self.word(rare? + 1)? } else { 0 };
                    let size = u64::from(high) << 32 | u64::from(self.word(rare?)?);
                    Role::Common { size, alignment: self.word(rare? + size_words)? }
                }
                false => Role::new(!has(Self::UNDEFINED), has(Self::WEAK) || in_comdat),
            };
            let visibility =
                [Visibility::Default, Visibility::Hidden, Visibility::Protected].get(flags as usize & 3)?;
            let name = self.text(record)?.into_owned();
            room = room.checked_sub(name.len())?;
            symbols.push(Symbol { name, role, visibility: *visibility, omittable: has(Self::OMITTABLE) });
        }
        Some(Contents { triple: self.text(Self::TRIPLE)?.into_owned(), self_contained, symbols })
    }
}
