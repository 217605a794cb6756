//! The host's side of OpenMP offloading: libomp and libomptarget.

use std::path::PathBuf;

use anyhow::{Context, Result};

use crate::toolchain::{Llvm, Settings};

#[derive(Clone, Debug)]
pub struct HostRuntime {
    /// Has `libomp.so` and `libomptarget.so`, which find their own dependencies.
    pub lib_dir: PathBuf,
    /// Has `omp.h`.
    pub include_dir: PathBuf,
}

/// The runtime of the adopted clang.
pub fn host_offload(_settings: &Settings, llvm: &Llvm) -> Result<HostRuntime> {
    adopted(llvm).with_context(|| format!("{} has no libomptarget", llvm.clang.display()))
}

fn adopted(llvm: &Llvm) -> Option<HostRuntime> {
    let root = llvm.clang.ancestors().nth(2)?;
    let is_whole = |dir: &PathBuf| ["libomp.so", "libomptarget.so"].iter().all(|name| dir.join(name).exists());
    let per_target = format!("lib/{}-unknown-linux-gnu", std::env::consts::ARCH);
    let lib_dir = [&per_target, "lib", "lib64"].map(|dir| root.join(dir)).into_iter().find(is_whole)?;
    let include_dir = [&llvm.resource_dir, root].map(|dir| dir.join("include"));
    Some(HostRuntime { lib_dir, include_dir: include_dir.into_iter().find(|dir| dir.join("omp.h").exists())? })
}
