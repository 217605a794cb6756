//! What gpuroot keeps on disk, and how it gets there whole or not at all.

pub mod apt;
pub mod cache;
mod document;
pub mod download;
mod files;
mod home;
mod http;
pub mod interrupt;
pub mod mapped;
pub mod output;
pub mod pack;
mod part;
pub mod process;
pub mod progress;
mod receipt;
mod shared;
pub mod unpack;

pub use document::Document;
pub use files::{
    Lock, Workspace, dirs_in, ensure_dir, file_name, key, remove_dir, remove_file, replace, sha256, sha256_of, stamp,
    symlink_atomic, write_atomic, write_with,
};
pub use home::Home;
pub use part::{Part, Search, ensure_install};
pub use receipt::Receipt;
pub use shared::Shared;
