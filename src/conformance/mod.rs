//! Builds other people's tests with gpuroot, and reports how many compile, link and run.

mod builtins;
mod csmith;
mod libc;
mod libcxx;
mod libraries;
mod lit;
pub mod offload;
mod report;
mod stage;
mod workshop;

use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::Result;
use rayon::prelude::*;

use crate::driver::Language;
use crate::store::{self, progress};
pub use report::{Outcome, Step};
use stage::Invocation;
pub use stage::{run, stage};
pub use workshop::Workshop;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Suite {
    Libcxx,
    Builtins,
    Libc,
    Csmith,
    Libraries,
}

/// Which of a suite's tests to build.
#[derive(Clone, Debug, Default)]
pub struct Sample {
    /// Tests are drawn until this many compile. `None` takes all.
    pub size: Option<usize>,
    pub seed: u64,
    /// Only tests whose name holds this text.
    pub filter: String,
}

impl Sample {
    /// Filters the tests, and puts them in the order in which they are drawn.
    fn arrange<T>(&self, tests: &mut Vec<T>, name: fn(&T) -> &String, workshop: &Workshop) {
        tests.retain(|test| name(test).contains(&self.filter));
        tests.sort_by_cached_key(|test| store::key([&self.seed.to_string(), name(test)]));
        progress::status(format_args!("{} tests apply to {}", tests.len(), workshop.arch));
    }
}

/// One test program.
#[derive(Clone)]
pub struct Case {
    pub name: String,
    language: Language,
    source: PathBuf,
    flags: Vec<OsString>,
    /// Flags that only save time. If the test does not compile with them, it is tried without.
    shortcut: Vec<OsString>,
    libraries: Vec<PathBuf>,
    /// `None` for a program that is not meant to be run.
    invocation: Option<Invocation>,
}

impl Case {
    fn new(name: String, language: Language, source: PathBuf, flags: Vec<OsString>) -> Self {
        let invocation = Some(Invocation::default());
        Self { name, language, source, flags, shortcut: Vec::new(), libraries: Vec::new(), invocation }
    }
}

/// The tests that compiled, each with its object, and how all that were tried fared.
pub fn compile(workshop: &Workshop, suite: Suite, sample: &Sample) -> Result<(Vec<(Case, PathBuf)>, Step)> {
    let mut cases = match suite {
        Suite::Libcxx => libcxx::cases(workshop)?,
        Suite::Builtins => builtins::cases(workshop)?,
        Suite::Libc => libc::cases(workshop)?,
        Suite::Libraries => libraries::cases(workshop, sample)?,
        Suite::Csmith => csmith::cases(workshop, sample)?,
    };
    sample.arrange(&mut cases, |case| &case.name, workshop);
    // Csmith has made its sample already.
    let wanted = sample.size.filter(|_| suite != Suite::Csmith).unwrap_or(cases.len()).min(cases.len());
    let bar = progress::steps("Compiling", wanted as u64);
    let (mut compiled, mut step) = (Vec::new(), Step::new("compile"));
    while compiled.len() < wanted && !cases.is_empty() {
        let drawn: Vec<Case> = cases.drain(..cases.len().min(wanted - compiled.len())).collect();
        let compile = |case| workshop.compile(case).inspect(|(outcome, _)| bar.inc(outcome.passed().into()));
        let results = drawn.par_iter().with_max_len(1).map(compile).collect::<Result<Vec<_>>>()?;
        for (case, (outcome, object)) in drawn.into_iter().zip(results) {
            let passed = outcome.passed();
            step.record(&case.name, outcome);
            compiled.extend(passed.then_some((case, object)));
        }
    }
    Ok((compiled, step))
}

/// The tests that linked, each with its executable, and how all fared.
pub fn link(workshop: &Workshop, compiled: Vec<(Case, PathBuf)>) -> Result<(Vec<(Case, PathBuf)>, Step)> {
    let bar = progress::steps("Linking", compiled.len() as u64);
    let link = |(case, object): &(Case, PathBuf)| workshop.link(case, object).inspect(|_| bar.inc(1));
    let results = compiled.par_iter().with_max_len(1).map(link).collect::<Result<Vec<_>>>()?;
    let (mut linked, mut step) = (Vec::new(), Step::new("link"));
    for ((case, _), (outcome, image)) in compiled.into_iter().zip(results) {
        let passed = outcome.passed();
        step.record(&case.name, outcome);
        linked.extend(passed.then_some((case, image)));
    }
    Ok((linked, step))
}

/// The files under `dir`, in a fixed order, each with its path from there.
fn files_under(dir: &std::path::Path) -> Result<Vec<(String, PathBuf)>> {
    let mut files = Vec::new();
    for entry in walkdir::WalkDir::new(dir).sort_by_file_name() {
        let entry = entry?;
        if entry.file_type().is_file() {
            files.push((entry.path().strip_prefix(dir)?.to_string_lossy().into_owned(), entry.into_path()));
        }
    }
    Ok(files)
}

/// A file's text. A few tests hold bytes that are not UTF-8, outside anything that we read.
fn read_text(file: &std::path::Path) -> Result<String> {
    Ok(String::from_utf8_lossy(&fs_err::read(file)?).into_owned())
}

fn words(text: &str) -> Vec<OsString> {
    crate::response::split(text.as_bytes())
}
