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
mod rpc;
mod split;

use std::time::Instant;

use anyhow::{Context, Result};

pub use component::Component;
pub use offload::{HOST_COMPONENT, HostRuntime, host_offload};
pub use prefix::{Prefix, prefixes_dir};
pub use rpc::{CudaServer, cuda_server, rpc_server};

use crate::store::progress;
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
