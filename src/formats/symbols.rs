//! What an object file defines and needs, whatever its format.

use crate::llvm::Visibility;
use crate::target::{Arch, Triple, driver_names};

#[derive(Clone, Debug, PartialEq)]
pub enum Format {
    /// `self_contained` is false if compiling it apart from the rest of the program would change its meaning.
    Bitcode { triple: Triple, self_contained: bool },
    /// A cubin or an AMDGPU object.
    MachineCode { arch: Arch },
    /// Assembled before resolution, once the architecture is known.
    Ptx { arch: Arch },
}

#[derive(Clone, Debug, PartialEq)]
pub struct Symbol {
    pub name: String,
    pub role: Role,
    pub visibility: Visibility,
    /// An inline function or the like: every object that uses it has a copy, and none relies on its address.
    pub omittable: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    Undefined,
    WeakUndefined,
    Weak,
    Common { size: u64, alignment: u32 },
    Strong,
}

impl Role {
    pub fn new(defined: bool, weak: bool) -> Self {
        match (defined, weak) {
            (true, true) => Self::Weak,
            (true, false) => Self::Strong,
            (false, true) => Self::WeakUndefined,
            (false, false) => Self::Undefined,
        }
    }

    pub fn is_definition(self) -> bool {
        !matches!(self, Self::Undefined | Self::WeakUndefined)
    }
}

/// A C++ name as it is written in the source, or any other name as it is.
pub fn demangle(name: &str) -> String {
    let name = driver_names::original(name).unwrap_or(name);
    let symbol = name.starts_with("_Z").then(|| cpp_demangle::Symbol::new(name).ok()).flatten();
    symbol.and_then(|symbol| symbol.demangle().ok()).unwrap_or_else(|| name.to_owned())
}
