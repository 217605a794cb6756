//! gpuroot makes a GPU an ordinary cross-compilation target.

pub mod cli;
pub mod target;
