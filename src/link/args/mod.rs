//! The linker's command line: GNU's, nvlink's and clang-nvlink-wrapper's spellings.

mod parse;

use std::path::PathBuf;

pub use parse::parse;

use crate::target::Arch;

pub const HELP: &str = include_str!("help.txt");

pub enum Request {
    Help,
    Version,
    Link(Box<Options>),
}

#[derive(Debug, Default)]
pub struct Options {
    pub inputs: Vec<Input>,
    pub search_path: Vec<PathBuf>,
    pub output: PathBuf,
    pub code: CodeOptions,
    pub cuda_path: Option<PathBuf>,
    pub ptxas_dir: Option<PathBuf>,
    pub threads: Option<usize>,
    pub no_cache: bool,
    pub offline: bool,
    pub save_temps: bool,
    pub dry_run: bool,
    pub verbose: bool,
    pub time: bool,
    /// The last stage prints a report or writes a second file, so it has to run.
    pub has_side_output: bool,
    pub reports: Reports,
    pub reproduce: Option<PathBuf>,
    /// The arguments that mean the same on any machine: all that name no file or folder.
    pub portable: Vec<String>,
    pub nvcc: Nvcc,
}

/// What to tell about the link. A file may be `-`, for stdout.
#[derive(Debug, Default, PartialEq)]
pub struct Reports {
    pub map: Option<PathBuf>,
    pub extractions: Option<PathBuf>,
    pub objects: bool,
    pub symbols: Vec<String>,
}

impl Reports {
    pub fn are_wanted(&self) -> bool {
        *self != Self::default()
    }
}

/// What matters when the linker stands in for nvlink under nvcc.
#[derive(Debug, Default)]
pub struct Nvcc {
    /// The line has an option that only nvcc passes.
    pub is_caller: bool,
    /// The inputs and nvlink's own options, as they were written, but for the two output files.
    pub line: Vec<String>,
    /// The file of `--register-link-binaries`.
    pub registration: Option<PathBuf>,
}

/// The options that can change the output's bytes. All of them are part of a link's cache key.
#[derive(Clone, Debug, Default, Hash)]
pub struct CodeOptions {
    pub arch: Option<Arch>,
    pub product: Product,
    pub level: Option<u8>,
    pub codegen_level: Option<u8>,
    pub passes: Option<String>,
    pub features: Vec<String>,
    pub debug: bool,
    pub undefined: Vec<String>,
    pub wrap: Vec<String>,
    /// Pairs of a new name and the symbol that it stands for.
    pub defsym: Vec<(String, String)>,
    pub allow_duplicates: bool,
    /// Leaves out libc's `vprintf`, for CUDA code whose `printf` is a call of the driver's.
    pub driver_vprintf: bool,
    pub llvm: Vec<String>,
    pub ptxas: Vec<String>,
    pub nvlink: Vec<String>,
    /// GNU options that only matter for an ELF file of ld.lld's making.
    pub lld: Vec<String>,
    /// Options that are not in the table. ld.lld may know them.
    pub unknown: Vec<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Product {
    #[default]
    Image,
    Relocatable,
    Bitcode,
    Assembly,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Input {
    pub name: InputName,
    pub whole_archive: bool,
    /// An object between `--start-lib` and `--end-lib` is linked only if it is needed.
    pub lazy: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum InputName {
    File(PathBuf),
    /// What follows `-l`.
    Library(String),
}

impl CodeOptions {
    pub fn llvm_level(&self) -> u8 {
        self.level.unwrap_or(2)
    }

    /// Full debug information rules out optimisation, so a level above 0 leaves line information only.
    pub fn is_fully_debuggable(&self) -> bool {
        self.debug && self.level.unwrap_or(0) == 0
    }
}
