//! What a row of the linker's table says about its option.

use anyhow::Result;

use super::values::Options;
use crate::options::{Row, Takes, row};

/// The paths that a link can take, as bits. A link is for one vendor, and may also be under nvcc or for offloading.
pub const NVIDIA: u8 = 1;
pub const AMD: u8 = 2;
pub const NVCC: u8 = 4;
pub const OFFLOAD: u8 = 8;

pub struct Meaning {
    pub effect: Effect,
    /// What its value is, if that is a path.
    pub access: Option<Access>,
    /// The paths on which it is an error.
    pub refused: u8,
    /// Under nvcc, nvlink gets it as it was written.
    pub is_nvlinks: bool,
    /// Under nvcc, the link cannot be left to nvlink alone.
    pub needs_our_stages: bool,
    /// The value's name in `--help`, and what the option does.
    pub help: Option<(&'static str, &'static str)>,
}

pub enum Effect {
    Set(fn(&mut Options, &str)),
    Try(fn(&mut Options, &str) -> Result<()>),
    /// It goes to ld.lld. A cubin is no ordinary ELF file, so there is nothing for it to change in one.
    Lld,
    /// It goes to nvlink.
    Nvlink,
    /// It asks for what every link does, or tunes a part that gpuroot does not have.
    None,
    /// Its value names files with more arguments.
    Include,
    /// Its value is the next word, and the two together are another row.
    Join,
    Unsupported(&'static str),
    Help,
    Version,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Access {
    /// Its contents are part of the cache's key, and of `--reproduce`.
    Reads,
    /// It must not be one of the inputs.
    Writes,
    /// It only says where something is on this machine, so `--reproduce` leaves it out.
    Locates,
}

pub const fn option(names: &'static str, takes: Takes, effect: Effect) -> Row<Meaning> {
    let is_nvlinks = matches!(effect, Effect::Nvlink);
    row(names, takes, Meaning { effect, access: None, refused: 0, is_nvlinks, needs_our_stages: false, help: None })
}

impl Row<Meaning> {
    pub const fn path(mut self, access: Access) -> Self {
        self.meaning.access = Some(access);
        self
    }

    pub const fn refused(mut self, paths: u8) -> Self {
        self.meaning.refused = paths;
        self
    }

    pub const fn nvlinks(mut self) -> Self {
        self.meaning.is_nvlinks = true;
        self
    }

    pub const fn ours(mut self) -> Self {
        self.meaning.needs_our_stages = true;
        self
    }

    pub const fn help(mut self, value: &'static str, text: &'static str) -> Self {
        self.meaning.help = Some((value, text));
        self
    }
}
