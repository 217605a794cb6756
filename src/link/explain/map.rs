//! `-Map`: the objects of a link, and what became of them.

use std::cmp::Reverse;
use std::io::Write;

use anyhow::Result;
use object::{Object as _, ObjectSymbol, SymbolKind};
use rustc_hash::FxHashMap;
use tabwriter::TabWriter;

use crate::formats::symbols::demangle;
use crate::link::passes::names;
use crate::link::symbols::resolve::Resolver;
use crate::target::driver_names;

pub fn of(resolver: &Resolver, image: Option<&[u8]>) -> Result<Vec<u8>> {
    let mut map = TabWriter::new(Vec::new());
    let reasons: FxHashMap<_, _> =
        super::reasons::extractions(resolver).into_iter().map(|each| (each.member, each)).collect();
    writeln!(map, "Object\tKind\tLinked for")?;
    for (id, object) in resolver.included_objects() {
        let kind = if object.is_bitcode() { "bitcode" } else { "machine code" };
        let reason = reasons.get(&id).map(|reason| format!("{}, in {}", reason.symbol, reason.referrer));
        writeln!(map, "{}\t{kind}\t{}", object.name, reason.as_deref().unwrap_or("the command line"))?;
    }
    // Bitcode and assembly have no sizes yet.
    if let Some(image) = image.and_then(|image| object::File::parse(image).ok()) {
        write_symbols(&mut map, resolver, &image)?;
    }
    Ok(map.into_inner()?)
}

/// The largest come first. What is inlined everywhere has no line.
fn write_symbols(map: &mut impl Write, resolver: &Resolver, image: &object::File) -> Result<()> {
    let mut sources = FxHashMap::default();
    for (id, object) in resolver.included_objects() {
        for name in object.symbols.iter().map(|symbol| &symbol.name).filter(|name| resolver.definer(name) == Some(id)) {
            sources.extend([(name.clone(), (name, object)), (names::spell(name), (name, object))]);
        }
    }
    let mut symbols: Vec<_> = image.symbols().filter(|symbol| !symbol.is_undefined() && symbol.size() > 0).collect();
    symbols.sort_by_key(|symbol| (Reverse(symbol.size()), symbol.name_bytes().ok()));
    writeln!(map, "\nBytes\tKind\tObject\tSymbol")?;
    for symbol in symbols {
        let name = symbol.name().map(|name| driver_names::original(name).unwrap_or(name))?;
        // A local that units share has this at its end.
        let source = sources.get(name).or_else(|| sources.get(name.strip_suffix('$')?));
        let (name, object) = source.map_or((name, "-"), |(name, object)| (name, &object.name));
        let kind = if symbol.kind() == SymbolKind::Text { "code" } else { "data" };
        writeln!(map, "{}\t{kind}\t{object}\t{}", symbol.size(), demangle(name))?;
    }
    Ok(())
}
