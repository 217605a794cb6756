//! The linker's command line: GNU's, nvlink's and clang-nvlink-wrapper's spellings.

mod meaning;
mod parse;
mod passed_on;
mod table;
mod values;

pub use meaning::{AMD, Access, Effect, Meaning, NVCC, NVIDIA, OFFLOAD};
pub use parse::{Request, check_path, help, parse};
pub use table::{FOR_OFFLOAD, INPUT_NAME, TABLE};
pub use values::{CodeOptions, Input, InputName, Options, Product, Reports, file_name};
