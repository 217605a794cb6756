//! File formats: bytes in, facts out.

pub mod cubin;
pub mod elf;
pub mod stack;
