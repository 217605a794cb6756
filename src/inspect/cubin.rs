//! A cubin's kernels, from its symbols and the records in `.nv.info`.

use anyhow::{Context, Result};
use object::{Object, ObjectKind, ObjectSection, ObjectSymbol};
use rustc_hash::FxHashMap;

use super::{Image, Kernel};
use crate::formats::cubin::{self, Figure};
use crate::formats::elf::{DAMAGED, Elf};

pub fn describe(image: &mut Image) -> Result<()> {
    let file = Elf::parse(&image.bytes[..]).context(DAMAGED)?;
    image.arch = image.arch.take().or(Some(cubin::arch(&file)?.to_string()));
    image.linked = file.kind() != ObjectKind::Relocatable;
    let [registers, stacks] = [Figure::Registers, Figure::Stack].map(|figure| cubin::figures(&file, figure));
    let shared: FxHashMap<&str, u64> = file
        .sections()
        .filter_map(|section| Some((section.name().ok()?.strip_prefix(".nv.shared.")?, section.size())))
        .collect();
    for symbol in file.symbols().filter(cubin::is_kernel) {
        let name = symbol.name().context(DAMAGED)?;
        image.kernels.push(Kernel {
            registers: registers.get(&symbol.index().0).copied().map(u64::from),
            stack: stacks.get(&symbol.index().0).copied().filter(|&bytes| bytes != u32::MAX).map(u64::from),
            shared: Some(shared.get(name).copied().unwrap_or(0)),
            ..Kernel::named(name)
        });
    }
    Ok(())
}
