//! What a link has to know of objects that are compiled already: the user's, and the precompiled runtime.

use anyhow::{Result, bail};
use object::{Object as _, ObjectSymbol};

use super::legalise::reach::Outside;
use super::object::{Object, Origin};
use super::piece::Piece;
use super::resolve::{ObjectId, Resolver};
use crate::formats::cubin::{self, DriverNames};
use crate::formats::elf::Elf;
use crate::sysroot::driver_symbols;
use crate::target::{Triple, driver_names};

/// `code` is the machine code of the object `id`. The program's own `malloc` must override the weak ones that only call
/// the driver's, even if it is weak itself.
pub fn piece(resolver: &Resolver, id: ObjectId, code: &Object) -> Piece {
    let wins = |name: &str| resolver.definer(name) == Some(id);
    let has_winner =
        code.triple() == Triple::Nvptx && code.definitions().any(|name| driver_names::is_drivers(name) && wins(name));
    let strong =
        has_winner.then(|| cubin::strengthen(&code.bytes, |name| driver_names::original(name).is_some_and(wins)));
    let bytes = strong.flatten().map_or_else(|| code.bytes.clone(), Into::into);
    Piece { is_given: !resolver.objects[id].is_bitcode(), name: code.name.clone(), code: bytes }
}

/// Fails if another compiler's machine code would have ordinary code answer a call of the driver, or would quietly miss
/// the program's own function.
pub fn check_driver_names(resolver: &Resolver) -> Result<()> {
    const REBUILD: &str = "hint: rebuild it with `gpuroot cc`, or give the function another name";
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
                    "{file} defines {name}, which ptxas takes for the driver's function, so {caller} cannot call it\n{REBUILD}"
                );
            }
        }
        // gpuroot's own code mentions the name too, as its calls reach the driver only if nothing defines it.
        for name in names.called.into_iter().filter(|name| !mentions(object, name)) {
            let is_libcs = |definer: &&Object| {
                definer.origin != Origin::User && driver_symbols(Triple::Nvptx).iter().any(|known| known == name)
            };
            let definer = resolver.definer(name).map(|id| &resolver.objects[id]).filter(|definer| !is_libcs(definer));
            if let Some(definer) =
                definer.map(|definer| definer.name.as_str()).or((name == "vfprintf").then_some("libc"))
            {
                bail!(
                    "{} calls {name} as a function of the driver, so it cannot reach that of {definer}\n{REBUILD}",
                    object.name
                );
            }
        }
    }
    Ok(())
}

/// Whether libc's start-up code is there. If not, the back end's kernels for constructors and destructors are used.
pub fn runs_own_constructors(resolver: &Resolver) -> bool {
    resolver.definer("_begin").is_some()
}

pub fn outside<'a>(resolver: &Resolver, objects: impl Iterator<Item = &'a Object>) -> Vec<Outside<'a>> {
    let may_run = |kernel: &str| {
        !["amdgcn.device.", "nvptx$device$"].iter().any(|start| kernel.starts_with(start))
            || !runs_own_constructors(resolver)
    };
    let describe = |object: &'a Object| {
        let cubin = Elf::parse(&object.bytes[..]).ok().filter(|_| object.triple() == Triple::Nvptx);
        Outside {
            name: &object.name,
            // A weak definition may have lost.
            references: object.symbols.iter().map(|symbol| symbol.name.as_str()).collect(),
            definitions: object.definitions().collect(),
            calls_through_pointer: cubin.as_ref().is_none_or(|file| cubin::calls(file).has_pointer_calls),
            has_kernels: match &cubin {
                Some(file) => {
                    file.symbols().any(|symbol| cubin::is_kernel(&symbol) && symbol.name().is_ok_and(may_run))
                }
                None => object.definitions().any(|name| name.ends_with(".kd") && may_run(name)),
            },
        }
    };
    objects.map(describe).collect()
}

/// The kernels that may one day call the `exported` functions of a partial link.
pub fn later_link(exported: &[String]) -> Outside<'_> {
    let references = exported.iter().map(String::as_str).collect();
    Outside {
        name: "a later link",
        definitions: Vec::new(),
        references,
        calls_through_pointer: true,
        has_kernels: true,
    }
}
