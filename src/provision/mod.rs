//! The same toolchain on every machine: installing what a project wants, its lock file, and bundles.

pub mod bundle;
pub mod envelope;
mod install;
mod items;
mod lock;
mod verify;
mod wanted;

pub use install::install;
pub use lock::Lock;
pub use verify::{Finding, verify};
pub use wanted::{Archs, Runtime, Wanted};
