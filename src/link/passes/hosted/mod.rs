//! Hosted code: in a program with `main`, the functions that none of its own kernels calls.
//!
//! It is CPU code by origin, with functions far larger than the GPU back ends are made for. What the program's own
//! kernels reach is left to LLVM and ptxas: there a call costs registers.

pub mod functions;
pub mod inlining;
pub mod outline;
mod stretches;
