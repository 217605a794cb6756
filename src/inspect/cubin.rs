//! A cubin's kernels, from its symbols and the records in `.nv.info`.

use anyhow::{Context, Result};
use bytes::Buf;
use object::{Object, ObjectKind, ObjectSection, ObjectSymbol};
use rustc_hash::FxHashMap;

use super::{Image, Kernel};
use crate::link::inputs::elf::{self, DAMAGED, Elf};

/// In a symbol's `st_other`.
const IS_KERNEL: u8 = 0x10;
const REGISTERS: u8 = 0x2f;
const STACK: u8 = 0x12;
const OPEN_STACK: u32 = u32::MAX;

pub fn describe(image: &mut Image) -> Result<()> {
    let file = Elf::parse(&image.bytes[..]).context(DAMAGED)?;
    image.arch = image.arch.take().or(Some(elf::cubin_arch(&file)?.to_string()));
    image.linked = file.kind() != ObjectKind::Relocatable;
    let figures: FxHashMap<(u8, u32), u32> = elf::attributes(elf::section(&file, ".nv.info"))
        .filter_map(|(kind, _, mut data)| Some(((kind, data.try_get_u32_le().ok()?), data.try_get_u32_le().ok()?)))
        .collect();
    let shared: FxHashMap<&str, u64> = file
        .sections()
        .filter_map(|section| Some((section.name().ok()?.strip_prefix(".nv.shared.")?, section.size())))
        .collect();
    let is_kernel = |symbol: &object::read::elf::ElfSymbol64<_>| symbol.elf_symbol().st_other.0 & IS_KERNEL != 0;
    for symbol in file.symbols().filter(|symbol| is_kernel(symbol) && !symbol.is_undefined()) {
        let name = symbol.name().context(DAMAGED)?;
        let figure = |kind| figures.get(&(kind, symbol.index().0 as u32)).copied();
        image.kernels.push(Kernel {
            registers: figure(REGISTERS).map(u64::from),
            stack: figure(STACK).filter(|&bytes| bytes != OPEN_STACK).map(u64::from),
            shared: Some(shared.get(name).copied().unwrap_or(0)),
            ..Kernel::named(name)
        });
    }
    Ok(())
}
