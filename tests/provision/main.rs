//! The same toolchain on every machine: lock files, receipts, bundles, the shared cache, and interruptions.
//!
//! The ignored tests repeat some of these at full size, and take minutes.

#[path = "../common/mod.rs"]
mod common;
#[path = "../common/server.rs"]
mod server;

mod action;
mod bundles;
mod interruptions;
mod lock;
mod machine;
mod nginx;
mod receipts;
mod released;
mod shared_cache;
