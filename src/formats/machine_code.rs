//! The symbols of machine code: cubins and AMDGPU objects.

use anyhow::{Context, Result, ensure};
use object::read::elf::Sym;
use object::{LittleEndian, Object as _, ObjectSection, ObjectSymbol, elf};

use super::cubin::{self, DriverNames};
use super::elf::{AMDGPU, CUDA, DAMAGED, Elf, amdgpu_arch, machine};
use super::symbols::{Format, Role, Symbol};
use crate::llvm::Visibility;
use crate::target::driver_names;

/// Gives `None` for another machine's code.
pub fn read(bytes: &[u8]) -> Result<Option<(Format, Vec<Symbol>)>> {
    let machine = machine(bytes).context(DAMAGED)?;
    if machine != CUDA && machine != AMDGPU {
        return Ok(None);
    }
    let file = Elf::parse(bytes).context(DAMAGED)?;
    ensure!(file.sections().all(|section| is_in_file(&section)), DAMAGED);
    // nvlink would never end on these.
    const MOST_ALIGNMENT: u64 = 1 << 24;
    let has_section = |index| file.section_by_index(index).is_ok();
    ensure!(file.symbols().all(|symbol| symbol.section_index().is_none_or(has_section)), DAMAGED);
    ensure!(
        file.sections().all(|section| section.align() <= MOST_ALIGNMENT),
        "{DAMAGED}, or is aligned to over 16 MiB"
    );
    ensure!(
        file.kind() == object::ObjectKind::Relocatable,
        "it is a finished image, which cannot be linked again\nhint: compile it as relocatable code (-c, or nvcc -dc)"
    );
    let arch = if machine == CUDA { cubin::arch(&file) } else { amdgpu_arch(&file) }?;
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
    if machine == CUDA {
        restore_driver_names(&mut symbols, &DriverNames::of(&file).called);
    }
    Ok(Some((Format::MachineCode { arch }, symbols)))
}

/// NVIDIA's sections for memory without content have types of their own, so a reader cannot know that they are empty.
fn is_in_file<'a>(section: &impl ObjectSection<'a>) -> bool {
    let is_code = section.name().is_ok_and(|name| name.starts_with(".text"));
    !is_code || section.data().is_ok()
}

/// Makes the symbols say what the source said, before the driver's names were changed. A call that is compiled as one of the
/// driver's is no reference, as nothing in a link may answer it.
fn restore_driver_names(symbols: &mut Vec<Symbol>, called: &[&str]) {
    symbols.retain(|symbol| !called.contains(&symbol.name.as_str()));
    for symbol in symbols {
        if let Some(name) = driver_names::original(&symbol.name) {
            if symbol.role == Role::Weak && called.contains(&name) {
                symbol.role = Role::Undefined;
            }
            symbol.name = name.to_owned();
        }
    }
}
