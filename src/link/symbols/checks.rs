//! Whether objects fit the link's architecture and each other.

use anyhow::{Context as _, Result, bail, ensure};

use super::object::{Object, Origin};
use super::resolve::Resolver;
use crate::diagnostic::{Diagnostic, Diagnostics};
use crate::formats::cubin::DriverNames;
use crate::formats::elf::Elf;
use crate::formats::symbols::{Format, demangle};
use crate::link::session::Session;
use crate::llvm::{Context, crash};
use crate::sysroot::driver_symbols;
use crate::target::{Arch, Triple};

pub fn no_arch() -> Diagnostic {
    Diagnostic::new("the inputs do not say which architecture they are for").hint("add -arch, as in -arch sm_90")
}

/// The oldest architecture that runs all of the user's objects. Archive members count only if nothing else tells.
pub fn infer_arch(session: &Session, objects: &[(Object, bool)]) -> Result<Arch> {
    let mut found: Option<Arch> = None;
    for wanted_lazy in [false, true] {
        for (object, _) in objects.iter().filter(|(object, lazy)| *lazy == wanted_lazy && object.origin == Origin::User)
        {
            let Some(arch) = built_for(session, object)? else { continue };
            let is_newer =
                |earlier: &Arch| if arch.sm().is_some() { arch.sm() > earlier.sm() } else { earlier.serves(&arch) };
            if found.as_ref().is_none_or(is_newer) {
                found = Some(arch);
            }
        }
        if let Some(arch) = found {
            return Ok(arch);
        }
    }
    bail!(no_arch())
}

fn built_for(session: &Session, object: &Object) -> Result<Option<Arch>> {
    if let Format::MachineCode { arch } | Format::Ptx { arch } = &object.format {
        return Ok(Some(arch.clone()));
    }
    session.start_llvm(object.triple())?;
    let failure = format!("cannot read {}", object.name);
    let context = Context::default();
    let module = crash::reported_as(&failure, || context.parse_lazily(&object.bytes)).context(failure.clone())?;
    let of_function =
        module.functions().into_iter().find_map(|function| function.attribute("target-cpu")?.parse().ok());
    Ok(of_function.or_else(|| Arch::of_triple(&module.triple())))
}

/// Fails if `object` cannot be part of a program for `arch`.
pub fn check_fit(object: &Object, arch: &Arch) -> Result<()> {
    let name = &object.name;
    ensure!(object.triple() == arch.triple(), "{name} is for {}, but this link is for {arch}", object.triple());
    if let Format::MachineCode { arch: built } = &object.format {
        ensure!(
            built.serves(arch),
            Diagnostic::new(format!("{name} is machine code for {built}, but this link is for {arch}"))
                .hint(format!("rebuild it for {arch}, or as bitcode (-flto)"))
        );
    }
    Ok(())
}

pub fn check_duplicates(resolver: &Resolver) -> Result<()> {
    let mut duplicates = resolver.duplicates.clone();
    duplicates.sort_unstable();
    let describe = |(name, first, second): &(String, usize, usize)| {
        let files = [first, second].map(|&id| &resolver.objects[id].name);
        let start = Diagnostic::new(format!("duplicate symbol: {}", demangle(name)));
        files.into_iter().fold(start, |error, file| error.note(format!("defined in {file}")).about(file))
    };
    ensure!(duplicates.is_empty(), Diagnostics::first_of(duplicates.iter().map(describe)));
    Ok(())
}

/// Fails if another compiler's machine code would have ordinary code answer a call of the driver, or would quietly miss
/// the program's own function.
pub fn check_driver_names(resolver: &Resolver) -> Result<()> {
    const REBUILD: &str = "rebuild it with `gpuroot cc`, or give the function another name";
    let cubins =
        resolver.included_objects().filter(|(_, object)| !object.is_bitcode() && object.triple() == Triple::Nvptx);
    for (id, object) in cubins {
        let names = Elf::parse(&object.bytes[..]).map(|file| DriverNames::of(&file)).unwrap_or_default();
        let mentions = |other: &Object, name| other.symbols.iter().any(|symbol| symbol.name == name);
        for name in names.defined {
            if let Some((_, caller)) =
                resolver.included_objects().find(|(other, caller)| *other != id && mentions(caller, name))
            {
                let (file, caller) = (&object.name, &caller.name);
                bail!(
                    Diagnostic::new(format!(
                        "{file} defines {name}, which ptxas takes for the driver's function, so {caller} cannot call it"
                    ))
                    .hint(REBUILD)
                );
            }
        }
        // gpuroot's own code mentions the name too, as its calls reach the driver only if nothing defines it.
        for name in names.called.into_iter().filter(|name| !mentions(object, name)) {
            let is_libcs = |definer: &&Object| {
                definer.is_runtime() && driver_symbols(Triple::Nvptx).iter().any(|known| known == name)
            };
            let definer = resolver.definer(name).map(|id| &resolver.objects[id]).filter(|definer| !is_libcs(definer));
            if let Some(definer) =
                definer.map(|definer| definer.name.as_str()).or((name == "vfprintf").then_some("libc"))
            {
                let file = &object.name;
                let error =
                    format!("{file} calls {name} as a function of the driver, so it cannot reach that of {definer}");
                bail!(Diagnostic::new(error).hint(REBUILD));
            }
        }
    }
    Ok(())
}
