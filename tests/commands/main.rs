//! The commands, run as a user runs them.

#[path = "../common/mod.rs"]
mod common;

mod archives;
mod conformance;
mod downloads;
mod driver;
mod host_runtime;
mod install;
mod link_amdgpu;
mod link_errors;
mod link_explained;
mod link_limits;
mod link_options;
mod loader;
