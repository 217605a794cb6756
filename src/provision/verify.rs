//! Checks an install against its receipts. Nothing is fetched or built.

use anyhow::{Result, ensure};

use super::Wanted;
use super::items::{self, Item, Kind};
use crate::store::Search;
use crate::sysroot::Prefix;
use crate::toolchain::{self, Settings};

/// One part of the install, and what is wrong with it.
pub struct Finding {
    pub name: String,
    pub faults: Vec<String>,
}

/// Reads every installed file that the settings select. What a project has `wanted` must be there too.
pub fn verify(settings: &Settings, wanted: Option<&Wanted>) -> Result<Vec<Finding>> {
    let check = |item: &Item| {
        let is_sysroot = matches!(item.kind, Kind::Sysroot(..));
        let faults = if item.part.is_installed() {
            item.part.faults(Search::Full)
        } else if is_sysroot && wanted.is_some_and(|wanted| item.is_in(wanted)) {
            vec![format!("{} is not installed", item.name())]
        } else if !is_sysroot && item.part.root().exists() {
            vec![format!("{} is incomplete", item.part.root().display())]
        } else {
            return None;
        };
        Some(Finding { name: item.name(), faults })
    };
    let mut findings: Vec<_> =
        items::fetched(settings, toolchain::llvm_major(settings)?)?.iter().filter_map(check).collect();
    let is_whole = |findings: &[Finding]| findings.iter().all(|finding| finding.faults.is_empty());
    let llvm = match toolchain::present_llvm(settings) {
        Err(_) if !is_whole(&findings) => return Ok(findings),
        llvm => llvm?,
    };
    let prefix = Prefix::locate(settings, &llvm)?;
    let built: Vec<_> = items::built(settings, &llvm, &prefix)?.iter().filter_map(check).collect();
    ensure!(!built.is_empty() || !is_whole(&findings), "no sysroot is installed\nhint: run `gpuroot install`");
    findings.extend(built);
    if prefix.root().exists() {
        findings.push(Finding { name: "prefix".into(), faults: prefix.furniture_faults(&llvm)? });
    }
    Ok(findings)
}
