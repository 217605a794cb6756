//! Machine code: cubins and AMDGPU objects.

use anyhow::{Context, Result, ensure};
use object::read::elf::{ElfFile64, FileHeader, Sym};
use object::{LittleEndian, Object as _, ObjectSection, ObjectSymbol, SymbolIndex, elf};

use crate::link::object::{Format, Role, Symbol};
use crate::llvm::Visibility;
use crate::target::Arch;

pub type Elf<'a> = ElfFile64<'a, LittleEndian>;

pub const DAMAGED: &str = "the ELF file is truncated or damaged";

pub const CUDA: u16 = 190;
pub const AMDGPU: u16 = 224;

pub fn machine(bytes: &[u8]) -> Option<u16> {
    bytes.get(18..)?.first_chunk().copied().map(u16::from_le_bytes)
}

/// Whether a cubin expects its loader to run constructors, by LLVM's convention.
pub fn has_constructors(cubin: &[u8]) -> bool {
    let is_constructor = |name: &str| name.starts_with("__init_array_object_");
    Elf::parse(cubin).is_ok_and(|file| file.symbols().any(|symbol| symbol.name().is_ok_and(is_constructor)))
}

/// Gives `None` for another machine's code.
pub fn read(bytes: &[u8]) -> Result<Option<(Format, Vec<Symbol>)>> {
    let machine = machine(bytes).context(DAMAGED)?;
    if machine != CUDA && machine != AMDGPU {
        return Ok(None);
    }
    let file = Elf::parse(bytes).context(DAMAGED)?;
    ensure!(file.sections().all(|section| is_in_file(&section)), DAMAGED);
    ensure!(
        file.kind() == object::ObjectKind::Relocatable,
        "it is a finished image, which cannot be linked again\nhint: compile it as relocatable code (-c, or nvcc -dc)"
    );
    let arch = if machine == CUDA { cubin_arch(&file) } else { amdgpu_arch(&file) }?;
    let mut symbols = Vec::new();
    for symbol in file.symbols().filter(|symbol| !symbol.is_local()) {
        let role = match symbol.is_common() {
            true => Role::Common { size: symbol.size(), alignment: symbol.elf_symbol().st_value(LittleEndian) as u32 },
            false => Role::new(!symbol.is_undefined(), symbol.is_weak()),
        };
        let visibility = match symbol.elf_symbol().st_visibility() {
            elf::STV_DEFAULT => Visibility::Default,
            elf::STV_PROTECTED => Visibility::Protected,
            _ => Visibility::Hidden,
        };
        symbols.push(Symbol { name: symbol.name().context(DAMAGED)?.to_owned(), role, visibility, omittable: false });
    }
    Ok(Some((Format::MachineCode { arch }, symbols)))
}

/// NVIDIA's sections for memory without content have types of their own, so a reader cannot know that they are empty.
fn is_in_file<'a>(section: &impl ObjectSection<'a>) -> bool {
    let is_code = section.name().is_ok_and(|name| name.starts_with(".text"));
    !is_code || section.data().is_ok()
}

pub fn section<'a>(file: &Elf<'a>, name: &str) -> &'a [u8] {
    file.section_by_name(name).and_then(|section| section.data().ok()).unwrap_or_default()
}

pub fn cubin_arch(file: &Elf) -> Result<Arch> {
    const OLD_LAYOUT_SPECIFIC: u32 = 0x800;
    const COMPAT_SPECIFIC: u8 = 9;
    let is_specific = |(attribute, value, _)| (attribute, value) == (COMPAT_SPECIFIC, 1);
    let flags = file.elf_header().e_flags(LittleEndian).0;
    // ABI version 8 moved the number up a byte, and the mark of an `a` variant into a section.
    let (number, specific) = match file.elf_header().e_ident().abi_version {
        ..8 => (flags & 0xff, flags & OLD_LAYOUT_SPECIFIC != 0),
        _ => (flags >> 8 & 0xff, attributes(section(file, ".nv.compat")).any(is_specific)),
    };
    format!("sm_{number}{}", if specific { "a" } else { "" }).parse()
}

/// The target ID ends the value of `amdhsa.target`, a MessagePack string in the metadata note.
pub fn amdgpu_arch(file: &Elf) -> Result<Arch> {
    const KEY: &[u8] = b"amdhsa.target";
    let note = section(file, ".note");
    let value = note.windows(KEY.len()).rposition(|window| window == KEY).map(|at| &note[at + KEY.len()..]);
    let target = match value {
        Some([0xd9, length, text @ ..]) => text.get(..usize::from(*length)),
        Some([tag, text @ ..]) => text.get(..usize::from(tag & 0x1f)),
        _ => None,
    };
    let target = String::from_utf8_lossy(target.context("it does not say which processor it is for")?);
    target[target.find("gfx").unwrap_or(0)..].parse()
}

/// The records of a `.nv.info` or `.nv.compat` section, as attribute, 16-bit value and data. Each has a format, the
/// first two, and in format 4 as many bytes of data as the value says.
pub fn attributes(mut bytes: &[u8]) -> impl Iterator<Item = (u8, u16, &[u8])> {
    std::iter::from_fn(move || {
        let (&[format, attribute, low, high], rest) = bytes.split_first_chunk()?;
        let value = u16::from_le_bytes([low, high]);
        bytes = rest;
        Some((attribute, value, bytes.split_off(..if format == 4 { value.into() } else { 0 })?))
    })
}

/// The lowest register limit among a cubin's kernels that call other objects.
pub fn register_limit(cubin: &[u8]) -> Option<u32> {
    const EXTERNS: u8 = 0x0f;
    const MAX_REGISTERS: u8 = 0x1b;
    let file = Elf::parse(cubin).ok()?;
    let functions = file.sections().filter(|section| section.name().is_ok_and(|name| name.starts_with(".nv.info.")));
    let calls_out = |info: &&[u8]| attributes(info).any(|(attribute, ..)| attribute == EXTERNS);
    let records = functions.filter_map(|section| section.data().ok()).filter(calls_out).flat_map(attributes);
    let limits = records.filter_map(|(attribute, limit, _)| (attribute == MAX_REGISTERS).then_some(limit.into()));
    limits.filter(|&limit| limit < 255).min()
}

/// The functions that a cubin defines, each with its prototype: a code for the result and one for each parameter,
/// `v` for none, `i` for up to 32 bits, `l` for 64, and `b` with a count of bytes for the rest.
pub fn prototypes(cubin: &[u8]) -> Vec<(&str, &str)> {
    read_prototypes(cubin, true)
}

/// The same for the functions that it leaves to others.
pub fn expected_prototypes(cubin: &[u8]) -> Vec<(&str, &str)> {
    read_prototypes(cubin, false)
}

fn read_prototypes(cubin: &[u8], defined: bool) -> Vec<(&str, &str)> {
    let Ok(file) = Elf::parse(cubin) else { return Vec::new() };
    let word = |bytes: &[u8]| bytes.first_chunk().copied().map(u32::from_le_bytes);
    let read = |entry: &[u8; 8]| {
        let symbol = file.symbol_by_index(SymbolIndex(word(entry)? as usize)).ok()?;
        let codes = file.elf_symbol_table().strings().get(word(&entry[4..])?).ok()?;
        let prototype = std::str::from_utf8(codes).ok()?.strip_prefix('#')?;
        (symbol.is_undefined() != defined && !symbol.is_local()).then_some((symbol.name().ok()?, prototype))
    };
    section(&file, ".nv.prototype").as_chunks().0.iter().filter_map(read).collect()
}
