//! The plugin with which clang accepts `thread_local` and variable-length arrays for NVPTX.

use std::path::PathBuf;

use anyhow::{Context, Result};

use super::offload::host_clang;
use crate::store::{self, process};
use crate::toolchain::{Llvm, Settings};

const SOURCE: &str = include_str!("../../recipes/clang_plugin.c");

/// It is built on first use, and needs none of the host's headers or libraries.
pub fn clang_plugin(settings: &Settings, llvm: &Llvm) -> Result<PathBuf> {
    const LIBRARY: &str = "gpuroot-plugin.so";
    let dir = settings.home.linkers_dir()?.join(store::key([SOURCE]));
    store::ensure_dir(&dir, |staging| {
        fs_err::write(staging.join("plugin.c"), SOURCE)?;
        let mut clang = host_clang(llvm, staging);
        clang.args(["-x", "c", "-std=gnu23", "-O2", "-fPIC", "-shared", "-nostdlib", "plugin.c", "-o", LIBRARY]);
        process::output(&mut clang).map(drop).context("cannot build gpuroot's plugin for clang")
    })?;
    Ok(dir.join(LIBRARY))
}
