//! Random programs from Csmith. Each prints a checksum, and the host says what it should be.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result};
use rayon::prelude::*;

use super::stage::Invocation;
use super::{Case, Outcome, Sample, Workshop, read_text};
use crate::driver::Language;
use crate::store::{self, process, progress};

const DEFAULT_COUNT: usize = 200;
/// A program that takes longer on the host may never end, and would take minutes on one GPU thread.
const HOST_LIMIT: Duration = Duration::from_secs(1);

pub fn cases(workshop: &Workshop, sample: &Sample) -> Result<Vec<Case>> {
    let csmith = process::find("csmith".as_ref());
    let headers = csmith.as_deref().and_then(|program| Some(program.ancestors().nth(2)?.join("include/csmith")));
    let (csmith, headers) = csmith.zip(headers.filter(|dir| dir.exists())).context(
        "cannot find Csmith and its headers\nhint: on Debian, install the packages csmith and libcsmith-dev",
    )?;
    let count = sample.size.unwrap_or(DEFAULT_COUNT);
    let bar = progress::steps("Generating", count as u64);
    let program = |index: usize| {
        let seed = u32::from_str_radix(&store::key([sample.seed.to_string(), index.to_string()])[..8], 16)?;
        let dir = workshop.dir.join(format!("objects/csmith-{seed}"));
        store::ensure_dir(&dir, |staging| generate(workshop, &csmith, &headers, seed, staging))?;
        bar.inc(1);
        let checksum = dir.join("checksum");
        let prints = checksum.exists().then(|| read_text(&checksum)).transpose()?;
        anyhow::Ok(["-O0", "-O2"].map(|level| {
            let flags = vec![level.into(), "-I".into(), headers.clone().into()];
            let invocation = prints.is_some().then(|| Invocation { prints: prints.clone(), ..Invocation::default() });
            Case { invocation, ..Case::new(format!("seed-{seed}{level}"), Language::C, dir.join("program.c"), flags) }
        }))
    };
    Ok((0..count).into_par_iter().with_max_len(1).map(program).collect::<Result<Vec<_>>>()?.concat())
}

/// Writes `program.c`, and `checksum` if the program ends on the host without a misaligned access.
fn generate(workshop: &Workshop, csmith: &Path, headers: &Path, seed: u32, dir: &Path) -> Result<()> {
    let in_dir = |program: &Path, args: &[&str]| {
        let mut command = Command::new(program);
        command.current_dir(dir).args(args);
        command
    };
    process::output(&mut in_dir(csmith, &["--seed", &seed.to_string(), "--output", "program.c"]))?;
    // Csmith also reads members of packed structures through plain pointers. That is undefined, and a GPU faults.
    let checked = ["-w", "-fsanitize=alignment", "-fsanitize-trap=alignment"];
    process::output(in_dir(&workshop.llvm.clang, &checked).args(["program.c", "-o", "host", "-I"]).arg(headers))?;
    let [host, printed]: [PathBuf; 2] = ["host", "printed"].map(|name| dir.join(name));
    if Outcome::of(&mut in_dir(&host, &[]), &printed, Some(HOST_LIMIT))?.passed() {
        fs_err::rename(printed, dir.join("checksum"))?;
    }
    Ok(fs_err::remove_file(host)?)
}
