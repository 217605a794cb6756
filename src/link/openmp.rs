//! Keeps the RPC client in an OpenMP image exactly if it is used. Where libomptarget finds one, it runs a server.
//!
//! OpenMP's runtime defines the client and mentions `vprintf`, mostly in code that the optimiser removes. LLVM then
//! removes the client too, as it does not see the precompiled members of libc that need it.

use std::collections::BTreeMap;

use anyhow::Result;
use rustc_hash::FxHashSet;

use super::legalise::constructors;
use super::object::Object;
use super::resolve::{ObjectId, Resolver};
use crate::llvm::Module;

const CLIENT: &str = "__llvm_rpc_client";
const DISGUISE: &str = "__gpuroot_rpc_client";

/// Runs `optimise`, and then drops the `precompiled` members that nothing reaches any more. `outside` are the names
/// that machine code and the command line ask for.
pub fn optimise_and_prune<'a, T>(
    module: &Module,
    resolver: &Resolver,
    precompiled: &mut BTreeMap<ObjectId, Object>,
    outside: impl Iterator<Item = &'a str>,
    optimise: impl FnOnce() -> Result<T>,
) -> Result<T> {
    let Some(client) = module.get(CLIENT).filter(|client| client.is_definition() && module.has_flag("openmp")) else {
        return optimise();
    };
    client.set_name(DISGUISE);
    let result = optimise()?;

    let declared = module.globals().into_iter().filter(|global| global.is_declaration() && global.is_used());
    let mut pending: Vec<String> = declared.map(|global| global.name()).chain(outside.map(str::to_owned)).collect();
    let (mut reached, mut needs_client) = (FxHashSet::default(), false);
    for (&id, member) in precompiled.iter() {
        if member.symbols.iter().any(|symbol| constructors::is_exported(&symbol.name)) {
            reached.insert(id);
            pending.extend(member.references().map(str::to_owned));
        }
    }
    while let Some(name) = pending.pop() {
        needs_client |= name == CLIENT;
        let Some(id) = resolver.definer(&name) else { continue };
        if let Some(member) = precompiled.get(&id).filter(|_| reached.insert(id)) {
            pending.extend(member.references().map(str::to_owned));
        }
    }
    precompiled.retain(|id, _| reached.contains(id));
    match module.get(DISGUISE) {
        Some(client) if needs_client || client.is_used() => client.set_name(CLIENT),
        client => client.into_iter().for_each(|client| client.delete()),
    }
    Ok(result)
}
