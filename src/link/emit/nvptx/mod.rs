//! NVIDIA: units, PTX, ptxas and nvlink.

pub mod nvlink;
pub mod ptx;
pub mod ptxas;
mod registers;
pub mod runtime;
pub mod units;
