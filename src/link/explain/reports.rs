//! `-Map`, `--why-extract`, `--trace` and `--trace-symbol`.

use std::path::Path;

use anyhow::Result;

use super::map;
use super::reasons::{Extraction, extractions};
use crate::formats::symbols::demangle;
use crate::link::options::Reports;
use crate::link::symbols::resolve::Resolver;
use crate::store::output;

/// Writes the reports. A link that failed has no `image`, and needs them most.
pub fn write(reports: &Reports, resolver: &Resolver, image: Option<&[u8]>) -> Result<()> {
    let stdout = Path::new("-");
    if reports.objects {
        let names: String = resolver.included_objects().map(|(_, object)| object.name.clone() + "\n").collect();
        output::write(stdout, names.as_bytes(), false)?;
    }
    output::write(stdout, trace(resolver, &reports.symbols).as_bytes(), false)?;
    if let Some(file) = &reports.extractions {
        output::write(file, why_extract(resolver).as_bytes(), false)?;
    }
    reports.map.iter().try_for_each(|file| output::write(file, &map::of(resolver, image)?, false))
}

/// In lld's format.
fn why_extract(resolver: &Resolver) -> String {
    let row =
        |each: Extraction| format!("{}\t{}\t{}\n", each.referrer, resolver.objects[each.member].name, each.symbol);
    ["reference\textracted\tsymbol\n".to_owned()]
        .into_iter()
        .chain(extractions(resolver).into_iter().map(row))
        .collect()
}

/// Each mention of the `wanted` symbols, which may be given as in the source.
fn trace(resolver: &Resolver, wanted: &[String]) -> String {
    let mut lines = String::new();
    for (id, object) in resolver.objects.iter().enumerate().filter(|_| !wanted.is_empty()) {
        for symbol in &object.symbols {
            let name = demangle(&symbol.name);
            let mention = match (symbol.role.is_definition(), resolver.is_included(id)) {
                _ if !wanted.contains(&symbol.name) && !wanted.contains(&name) => continue,
                (false, false) => continue,
                (false, true) => "reference to",
                (true, false) => "lazy definition of",
                (true, true) if resolver.definer(&symbol.name) == Some(id) => "definition of",
                (true, true) => "overridden definition of",
            };
            lines += &format!("{}: {mention} {name}\n", object.name);
        }
    }
    lines
}
