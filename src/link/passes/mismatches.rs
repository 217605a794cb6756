//! Adapts calls to their callees, and reports those between two objects that cannot be adapted.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};

use super::calls::{self, Mismatch};
use super::work::Work;
use crate::diagnostic::{Diagnostic, Diagnostics};
use crate::formats::symbols::demangle;

/// Within one object, such a call may well never run.
pub fn adapt_or_report(work: &mut Work) -> Result<()> {
    let mismatches = calls::adapt(&work.module);
    let describe = |Mismatch { caller, callee, verb, callers_bytes, callees_bytes }: &Mismatch| {
        let resolver = work.link.as_ref()?.resolver;
        let definer = resolver.definer(callee)?;
        let refers = |&id: &usize| resolver.objects[id].references().any(|name| name == callee);
        let referrer = resolver.definer(caller).into_iter().chain(resolver.included.iter().copied()).find(refers)?;
        let (definer, referrer) = (&resolver.objects[definer].name, &resolver.objects[referrer].name);
        let error = Diagnostic::new(format!("mismatched types: {}", demangle(callee)))
            .note(format!("in {definer} it {verb} {callees_bytes} bytes"))
            .note(format!("in {referrer}, for {}, it {verb} {callers_bytes} bytes", demangle(caller)))
            .hint("declare it in one header that both files include");
        Some(error.about(definer).about(referrer))
    };
    let errors: BTreeSet<_> = mismatches.iter().filter_map(describe).collect();
    ensure!(errors.is_empty(), Diagnostics::first_of(errors.into_iter()));
    Ok(())
}
