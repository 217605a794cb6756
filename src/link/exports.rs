//! Decides, once resolution has settled, what stays visible outside the merged module.

use rustc_hash::FxHashSet;

use super::object::Object;
use super::resolve::Resolver;
use crate::llvm::{Global, Linkage, Module};

pub struct Exports<'a> {
    pub resolver: &'a Resolver,
    /// Names that machine code or the command line refers to.
    pub needed: FxHashSet<&'a str>,
    /// Whether a function that is no kernel can be reached from outside. nvlink drops those that no kernel calls.
    pub device_functions: bool,
}

/// The names that `object` may expect another object to provide.
pub fn names_needed_by(object: &Object) -> impl Iterator<Item = &str> {
    object.symbols.iter().filter(|symbol| !symbol.omittable).map(|symbol| symbol.name.as_str())
}

impl Exports<'_> {
    /// Makes each definition either final or local.
    pub fn internalise(&self, module: &Module) {
        let globals = module.globals().into_iter();
        for global in globals.filter(|global| global.is_definition() && !global.is_local() && !global.is_llvms_own()) {
            global.set_linkage(if self.includes(global) { Linkage::External } else { Linkage::Internal });
        }
    }

    fn includes(&self, global: Global) -> bool {
        let name = global.name();
        self.needed.contains(name.as_str())
            || match global.object().as_function() {
                Some(function) if function.is_kernel() => true,
                Some(_) if !self.device_functions => false,
                _ => self.resolver.is_public(&name),
            }
    }
}

/// Gives a null address to each weak reference that nothing defines.
pub fn settle_weak_references(module: &Module, is_defined: impl Fn(&str) -> bool) {
    for global in module.globals().into_iter().filter(|global| global.linkage() == Linkage::ExternalWeak) {
        if is_defined(&global.name()) { global.set_linkage(Linkage::External) } else { global.delete() }
    }
}
