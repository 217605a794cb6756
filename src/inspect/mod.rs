//! What device code a file holds: [`containers`] finds the images, and the other files describe one form each.

mod amdgpu;
mod bitcode;
mod bundle;
mod containers;
mod cubin;
mod ptx;

use anyhow::{Context, Result};
use bytes::Bytes;
use serde::Serialize;

pub use containers::for_each_image;

use crate::formats::elf;
use crate::formats::kind::Kind;
use crate::formats::symbols::demangle;
use crate::toolchain::Settings;

/// Device code for one architecture.
#[derive(Default, Serialize)]
pub struct Image {
    /// `file`, or `archive(member)`.
    pub file: String,
    pub form: Form,
    /// `None` for generic bitcode.
    pub arch: Option<String>,
    pub features: Vec<String>,
    /// `openmp`, `cuda` or `hip`, for code inside a host file.
    pub model: Option<&'static str>,
    /// It is ready to be loaded, and cannot be linked again.
    pub linked: bool,
    pub size: usize,
    pub kernels: Vec<Kernel>,
    #[serde(skip)]
    pub bytes: Bytes,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize)]
#[serde(into = "&str")]
pub enum Form {
    Bitcode,
    Ptx,
    Cubin,
    Amdgpu,
    Nvvm,
    #[default]
    Unknown,
}

/// The figures exist for machine code only.
#[derive(Default, Serialize)]
pub struct Kernel {
    pub name: String,
    pub demangled: String,
    /// For each thread. On AMDGPU, the vector registers.
    pub registers: Option<u64>,
    pub scalar_registers: Option<u64>,
    /// Bytes for each thread, callees included. `None` also before linking, and where recursion leaves it open.
    pub stack: Option<u64>,
    /// Bytes for each block, without those that a launch adds.
    pub shared: Option<u64>,
}

impl Image {
    /// Replaces what the container says about the image by what the image says itself.
    fn described(mut self, settings: &Settings) -> Result<Self> {
        if self.form == Form::Unknown {
            self.form = Form::of(&self.bytes);
        }
        match self.form {
            Form::Bitcode => bitcode::describe(&mut self, settings),
            Form::Ptx => ptx::describe(&mut self),
            Form::Cubin => cubin::describe(&mut self),
            Form::Amdgpu => amdgpu::describe(&mut self),
            Form::Nvvm | Form::Unknown => Ok(()),
        }
        .with_context(|| format!("cannot read {}", self.file))?;
        self.size = self.bytes.len();
        self.kernels.sort_by(|one, other| one.name.cmp(&other.name));
        Ok(self)
    }
}

impl Form {
    fn of(bytes: &[u8]) -> Self {
        match Kind::of(bytes) {
            Kind::Bitcode => Self::Bitcode,
            Kind::Cubin => Self::Cubin,
            Kind::Elf if elf::machine(bytes) == Some(elf::AMDGPU) => Self::Amdgpu,
            Kind::Other if ptx::is_ptx(bytes) => Self::Ptx,
            _ => Self::Unknown,
        }
    }

    pub fn extension(self) -> &'static str {
        match self {
            Self::Bitcode => "bc",
            Self::Amdgpu => "o",
            other => other.into(),
        }
    }
}

impl From<Form> for &str {
    fn from(form: Form) -> Self {
        match form {
            Form::Bitcode => "bitcode",
            Form::Ptx => "ptx",
            Form::Cubin => "cubin",
            Form::Amdgpu => "amdgpu",
            Form::Nvvm => "nvvm",
            Form::Unknown => "unknown",
        }
    }
}

impl Kernel {
    fn named(name: &str) -> Self {
        Self { name: name.to_owned(), demangled: demangle(name), ..Self::default() }
    }
}
