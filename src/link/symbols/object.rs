//! An object file, as the resolver sees it.

use bytes::Bytes;

use crate::formats::symbols::{Format, Role, Symbol};
use crate::target::Triple;

pub struct Object {
    /// `file.o`, or `archive.a(member.o)`.
    pub name: String,
    pub bytes: Bytes,
    pub format: Format,
    /// Only those that other objects can see.
    pub symbols: Vec<Symbol>,
    pub origin: Origin,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Origin {
    User,
    /// All the code that nvlink finds in nvcc's objects. nvlink reads them again for the image.
    Nvcc,
    /// A member of the sysroot that is worth inlining.
    HotRuntime,
    /// A member of the sysroot that is compiled once and kept out of LTO.
    ColdRuntime,
}

impl Object {
    pub fn is_runtime(&self) -> bool {
        matches!(self.origin, Origin::HotRuntime | Origin::ColdRuntime)
    }

    pub fn is_bitcode(&self) -> bool {
        matches!(self.format, Format::Bitcode { .. })
    }

    pub fn definitions(&self) -> impl Iterator<Item = &str> {
        self.symbols.iter().filter(|symbol| symbol.role.is_definition()).map(|symbol| symbol.name.as_str())
    }

    /// The names that it needs another object to define.
    pub fn references(&self) -> impl Iterator<Item = &str> {
        self.symbols.iter().filter(|symbol| symbol.role == Role::Undefined).map(|symbol| symbol.name.as_str())
    }

    pub fn triple(&self) -> Triple {
        match &self.format {
            Format::Bitcode { triple, .. } => *triple,
            Format::MachineCode { arch } | Format::Ptx { arch } => arch.triple(),
        }
    }
}
