//! Why each member of an archive is in the link.

use rustc_hash::FxHashMap;

use crate::formats::symbols::demangle;
use crate::link::symbols::resolve::{ObjectId, Resolver};

/// As in lld, the referrer of what the command line or a late call asks for.
const INTERNAL: &str = "<internal>";

pub struct Extraction<'r> {
    pub member: ObjectId,
    pub referrer: &'r str,
    pub symbol: String,
}

pub fn extractions(resolver: &Resolver) -> Vec<Extraction<'_>> {
    let (mut referrers, mut extractions) = (FxHashMap::default(), Vec::new());
    for (member, object) in resolver.included_objects() {
        if let Some(symbol) = resolver.extracted_for.get(&member) {
            let referrer = referrers.get(symbol.as_str()).copied().unwrap_or(INTERNAL);
            extractions.push(Extraction { member, referrer, symbol: demangle(symbol) });
        }
        for name in object.references() {
            referrers.entry(name).or_insert(object.name.as_str());
        }
    }
    extractions
}
