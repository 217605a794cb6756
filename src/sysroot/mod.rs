//! Sysroots: a recipe becomes a plan, the plan becomes archives and headers, and those move into a prefix.

mod build;
mod compile;
mod component;
mod definition;
mod headers;
pub mod import;
mod members;
mod offload;
mod plan;
mod prefix;
mod recipe;
mod split;

use std::path::PathBuf;
use std::process::Command;
use std::time::Instant;

use anyhow::{Context, Result};

pub use component::Component;
pub use offload::{HostRuntime, host_offload};
pub use prefix::{Prefix, prefixes_dir};

use crate::store::{self, process, progress};
use crate::target::Triple;
use crate::toolchain::{self, Llvm, Settings};
use definition::Definition;

/// The active prefix, once it holds `components` and all that they need. Only what is missing is built.
pub fn ensure(settings: &Settings, llvm: &Llvm, triple: Triple, components: &[Component]) -> Result<Prefix> {
    let prefix = Prefix::locate(settings, llvm)?;
    let missing = || -> Vec<Component> {
        let wanted = |each: &Component| components.iter().any(|asked| asked.brings(*each));
        Component::ALL.into_iter().filter(wanted).filter(|each| !prefix.has(triple, *each)).collect()
    };
    prefix.create(llvm)?;
    if missing().is_empty() {
        return Ok(prefix);
    }
    let sources = toolchain::sources(settings, llvm)?;
    let staging = prefix.stage()?;
    let missing = missing();
    if !missing.is_empty() {
        let (started, names) = (Instant::now(), missing.iter().map(|each| each.name()).collect::<Vec<_>>().join(", "));
        progress::status(format_args!("Building {names} for {triple}"));
        let job = build::Job { llvm, triple, components: &missing, sources: &sources, staging: &staging };
        job.run().with_context(|| format!("cannot build the sysroot for {triple}"))?;
        staging.publish(triple, &missing)?;
        progress::status(format_args!("Built {triple} in {:.1} s", started.elapsed().as_secs_f32()));
    }
    drop(staging);
    Ok(prefix)
}

/// The symbols that may stay undefined in an image, because the GPU's driver supplies them.
pub fn driver_symbols(triple: Triple) -> &'static [String] {
    &Definition::of(triple).driver_symbols
}

/// The host library that serves a GPU program's calls to libc. It speaks the protocol of the active sources.
pub fn rpc_server(settings: &Settings, llvm: &Llvm) -> Result<PathBuf> {
    const SOURCE: &str = include_str!("../../recipes/rpc_server.cpp");
    const LIBRARY: &str = "libgpuroot-rpc.so";
    let prefix = Prefix::locate(settings, llvm)?;
    let dir = prefix.root().join("lib").join(format!("rpc-{}", store::key([SOURCE])));
    if !dir.exists() {
        let sources = toolchain::sources(settings, llvm)?;
        prefix.create(llvm)?;
        store::ensure_dir(&dir, |staging| {
            progress::status("Building the RPC server");
            fs_err::write(staging.join("rpc_server.cpp"), SOURCE)?;
            let mut clang = Command::new(&llvm.clang);
            clang.current_dir(staging).args(["--driver-mode=g++", "--no-default-config", "-std=c++17", "-O2"]);
            clang.args(["-shared", "-fPIC", "-fvisibility=hidden", "-nostdinc++", "-nostdlib++", "-Wl,-z,defs"]);
            clang.args(["-fno-exceptions", "-fno-rtti", "rpc_server.cpp", "-o", LIBRARY]);
            clang.arg("-I").arg(sources.join("libc")).arg(format!("--ld-path={}", llvm.lld.display()));
            process::output(&mut clang).map(drop).context("cannot build the RPC server")
        })?;
    }
    Ok(dir.join(LIBRARY))
}
