//! What gpuroot keeps on disk, and how it gets there whole or not at all.

pub mod apt;
pub mod cache;
mod document;
pub mod download;
mod files;
mod home;
pub mod mapped;
pub mod process;
pub mod progress;
pub mod unpack;

pub use document::Document;
pub use files::{Lock, dirs_in, ensure_dir, key, remove_dir, stamp, symlink_atomic, write_atomic};
pub use home::Home;
