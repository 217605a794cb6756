//! `install --arch`: compiles the cold runtime ahead, so that no link has to.

use anyhow::{Context, Result};
use rustc_hash::FxHashSet;

use super::emit::nvptx;
use super::session::Session;
use super::symbols::files::read_runtime;
use super::symbols::object::Origin;
use super::symbols::read::read_objects;
use super::symbols::resolve::Resolver;
use crate::formats::symbols::Format;
use crate::store::progress;
use crate::sysroot::Prefix;

/// Compiles the cold members of the installed archives, and the others that they call.
pub fn installed(session: &Session) -> Result<()> {
    let arch = session.options.code.arch.as_ref().context("no architecture to precompile for")?;
    let prefix = Prefix::locate(&session.settings, &session.llvm)?;
    let (mut resolver, mut seen) = (Resolver::default(), FxHashSet::default());
    for (object, _) in read_objects(session, &read_runtime(&prefix.lib_dir(arch.triple()))?)? {
        // libc++ holds libc++abi's members too.
        let lazy = object.origin != Origin::ColdRuntime || !seen.insert(object.bytes.clone());
        resolver.add(object, lazy);
    }
    let runtime = nvptx::runtime::Runtime::new(session, &prefix, arch)?;
    let (bar, mut done) = (progress::steps(format!("Precompiling for {arch}"), 0), 0);
    while done < resolver.included.len() {
        let mut members: Vec<_> = resolver.included_objects().skip(done).map(|(_, member)| member).collect();
        done += members.len();
        // The others are merged into each program, as `errno` is.
        members.retain(|member| matches!(member.format, Format::Bitcode { self_contained: true, .. }));
        bar.inc_length(members.len() as u64);
        let compiled = runtime.install(&members, || bar.inc(1))?;
        compiled.iter().for_each(|member| resolver.require_references(member));
    }
    Ok(())
}
