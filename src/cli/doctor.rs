//! `doctor`.

use anyhow::{Result, ensure};

use super::output::print_marked;
use crate::doctor::{self, Verdict};

/// Check clang, libLLVM, ptxas, the driver, the GPU and the host's runtime against each other
///
/// Nothing is downloaded. The exit status is 1 if something needs mending.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  gpuroot doctor
  GPUROOT_CUDA=/usr/local/cuda gpuroot doctor")]
pub struct Doctor;

impl Doctor {
    pub fn run(self) -> Result<()> {
        let findings = doctor::examine(&super::settings(true)?);
        for finding in &findings {
            let label = match finding.verdict {
                Verdict::Fine => "ok:",
                Verdict::Absent => "absent:",
                Verdict::Broken => "error:",
            };
            let text = finding.text.replace('\n', &format!("\n{:23}", ""));
            print_marked(&format!("{label:9}{:14}{text}", finding.part))?;
        }
        let broken = findings.iter().filter(|finding| finding.verdict == Verdict::Broken);
        let broken: Vec<_> = broken.map(|finding| finding.part).collect();
        ensure!(broken.is_empty(), "these need mending: {}", broken.join(", "));
        Ok(())
    }
}
