//! Decides, once resolution has settled, what stays visible outside the merged module.

use anyhow::Result;
use rustc_hash::FxHashSet;

use super::sections;
use super::work::Work;
use crate::link::options::Product;
use crate::link::symbols::object::Object;
use crate::llvm::{Global, Linkage, Module};
use crate::sysroot::driver_symbols;
use crate::target::Triple;

/// Makes each definition either final or local.
pub fn internalise(work: &mut Work) -> Result<()> {
    let (link, code) = (work.link()?, &work.linker()?.0.options.code);
    // The members' bitcode knows which of their definitions are omittable, and their cubins the late calls.
    let outside = link.resolver.machine_code().chain(link.precompiled.keys().map(|&id| &link.resolver.objects[id]));
    let named = outside.flat_map(|object| &object.symbols).filter(|symbol| !symbol.omittable);
    let asked = named.map(|symbol| &symbol.name).chain(&work.kept).chain(&code.undefined).map(String::as_str);
    let needed: FxHashSet<_> = asked.chain(link.precompiled.values().flat_map(Object::references)).collect();
    // nvlink drops the functions that no kernel calls.
    let has_device_functions = work.triple == Triple::Amdgpu || code.product != Product::Image;
    let is_exported = |global: Global| {
        let name = global.name();
        needed.contains(name.as_str())
            || match global.object().as_function() {
                Some(function) if function.is_kernel() => true,
                Some(_) if !has_device_functions => false,
                _ => link.resolver.is_public(&name),
            }
    };
    let globals = work.module.globals().into_iter();
    for global in globals.filter(|global| global.is_definition() && !global.is_local() && !global.is_llvms_own()) {
        global.set_linkage(if is_exported(global) { Linkage::External } else { Linkage::Internal });
    }
    Ok(())
}

/// Gives a null address to each weak reference that nothing defines.
pub fn settle_weak_references(work: &mut Work) -> Result<()> {
    for global in work.module.globals().into_iter().filter(|global| global.linkage() == Linkage::ExternalWeak) {
        if is_defined_elsewhere(work, &global.name()) { global.set_linkage(Linkage::External) } else { global.delete() }
    }
    Ok(())
}

/// Whether another object, the driver, the back end or the last stage gives `name` an address.
pub fn is_defined_elsewhere(work: &Work, name: &str) -> bool {
    // A member with a weak reference that nothing defines is not precompiled.
    let Some(resolver) = work.link.as_ref().map(|link| link.resolver) else { return true };
    let has_section = |section: &str| {
        resolver.machine_code().next().is_some()
            || work.module.variables().iter().any(|variable| variable.section() == section)
    };
    const OF_LLD: [&str; 5] =
        ["__init_array_start", "__init_array_end", "__fini_array_start", "__fini_array_end", "__dso_handle"];
    resolver.definer(name).is_some()
        || driver_symbols(work.triple).iter().any(|supplied| supplied == name)
        || match work.triple {
            Triple::Nvptx => name.starts_with("__nvvm_reflect") || name.starts_with("__cuda_syscall"),
            Triple::Amdgpu => OF_LLD.contains(&name) || sections::bounded_by(name).is_some_and(has_section),
        }
}

/// The resolver may pick a precompiled member's copy of an inline function for the whole program.
pub fn keep_inline_functions(module: &Module) {
    for global in module.globals() {
        global.leave_comdat();
        if global.linkage() == Linkage::LinkOnceOdr {
            global.set_linkage(Linkage::WeakOdr);
        }
    }
}
