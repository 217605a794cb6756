//! Finds the input files, and tells by their content what they are.

pub mod archive;
pub mod bitcode;
mod bitstream;
pub mod elf;
pub mod fatbin;
mod files;

use anyhow::{Context, Result, bail};
use bytes::Bytes;

pub use files::{File, Member, read_files, read_runtime};

use super::object::{Format, Object, Origin};
use crate::formats;
use crate::target::Arch;
use crate::toolchain::Llvm;

/// What a file's first bytes tell.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Bitcode,
    Cubin,
    /// An ELF file for any other machine.
    Elf,
    Archive,
    Other,
}

impl Kind {
    pub const BYTES_NEEDED: u64 = 20;

    pub fn of(bytes: &[u8]) -> Self {
        match bytes {
            _ if bytes.starts_with(bitcode::MAGIC) => Self::Bitcode,
            _ if archive::is_archive(bytes) => Self::Archive,
            _ if !bytes.starts_with(&object::elf::ELFMAG) => Self::Other,
            _ if formats::elf::machine(bytes) == Some(formats::elf::CUDA) => Self::Cubin,
            _ => Self::Elf,
        }
    }
}

/// Reads the symbols of a file, or gives `None` for an archive member that is no device code, such as a note or an
/// object for the host.
pub fn read_object(member: Member, in_archive: bool, llvm: &Llvm) -> Result<Option<Object>> {
    let Member { name, bytes, origin } = member;
    let contents = match Kind::of(&bytes) {
        Kind::Bitcode => bitcode::read(&bytes, &name, llvm),
        Kind::Cubin | Kind::Elf => elf::read(&bytes),
        Kind::Archive | Kind::Other => {
            ptx_target(&bytes).map(|arch| arch.map(|arch| (Format::Ptx { arch }, Vec::new())))
        }
    };
    match contents.with_context(|| format!("cannot read {name}"))? {
        Some((format, symbols)) => Ok(Some(Object { name, bytes, format, symbols, origin })),
        None if in_archive => Ok(None),
        None if bytes.is_empty() => bail!("{name} is empty"),
        None if memchr::memmem::find(&bytes, b"__nv_relfatbin").is_some() => {
            bail!(
                "{name} is an object of nvcc's\nhint: link it with `gpuroot nvcc`, or add --cpu-arch=X86_64 as nvcc does"
            )
        }
        None => bail!(
            "{name} is not GPU code\nhint: the linker reads GPU bitcode, cubins, PTX, AMDGPU objects and archives"
        ),
    }
}

/// Reads what ptxas made.
pub fn read_cubin(name: String, bytes: Bytes, origin: Origin) -> Result<Object> {
    let contents = elf::read(&bytes).and_then(|contents| contents.context("it is not a cubin"));
    let (format, symbols) = contents.with_context(|| format!("cannot read the machine code of {name}"))?;
    Ok(Object { name, bytes, format, symbols, origin })
}

/// The architecture that a PTX file asks for, if `bytes` is one.
pub fn ptx_target(bytes: &[u8]) -> Result<Option<Arch>> {
    let text = String::from_utf8_lossy(bytes);
    let mut words = text.lines().flat_map(|line| line.split("//").next()).flat_map(|code| code.split([' ', '\t', ',']));
    if !words.any(|word| word.ends_with(".version")) || !words.any(|word| word == ".target") {
        return Ok(None);
    }
    words.find(|word| word.starts_with("sm_")).context("its .target names no architecture")?.parse().map(Some)
}
