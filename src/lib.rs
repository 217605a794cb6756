//! gpuroot makes a GPU an ordinary cross-compilation target.

pub mod cli;
mod colour;
pub mod conformance;
pub mod diagnostic;
pub mod doctor;
pub mod driver;
pub mod env;
pub mod formats;
pub mod inspect;
pub mod link;
pub mod llvm;
pub mod offload;
pub mod options;
pub mod provision;
pub mod response;
pub mod run;
pub mod store;
pub mod sysroot;
pub mod target;
pub mod toolchain;
