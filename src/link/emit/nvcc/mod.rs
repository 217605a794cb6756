//! The last stage under nvcc.
//!
//! Only nvlink reads all that nvcc's objects hold, so it gets nvcc's own line, with our cubins added.

pub mod image;
pub mod nvlink;
mod registration;
pub mod variadic;
