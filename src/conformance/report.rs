//! What came of each test at each step.

use std::fmt;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::read_text;

/// What tools say when they, or a program that they started, died.
const SIGNS_OF_A_CRASH: [&str; 7] = [
    "Stack dump",
    "panicked at",
    "LLVM ERROR",
    "due to signal",
    "the linker was stopped",
    "that reproduces this",
    "CUDA error",
];

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Outcome {
    Passed,
    /// An orderly failure, with the first line that tells why and the file that holds all output.
    Failed(String, PathBuf),
    Crashed(String, PathBuf),
}

impl Outcome {
    pub fn passed(&self) -> bool {
        matches!(self, Self::Passed)
    }

    /// Runs `command` for at most `limit`, with all that it prints going to `log`.
    pub(super) fn of(command: &mut Command, log: &Path, limit: Option<Duration>) -> Result<Self> {
        let file: File = fs_err::File::create(log)?.into();
        let program = command.get_program().display().to_string();
        command.stdin(Stdio::null()).stdout(file.try_clone()?).stderr(file);
        let mut child = command.spawn().with_context(|| format!("cannot run {program}"))?;
        let started = Instant::now();
        while let (Some(limit), None) = (limit, child.try_wait()?) {
            if started.elapsed() > limit {
                child.kill().and_then(|()| child.wait())?;
                return Ok(Self::Failed(format!("still running after {} s", limit.as_secs()), log.to_owned()));
            }
            std::thread::sleep(Duration::from_millis(5));
        }
        let status = child.wait()?;
        if status.success() {
            return Ok(Self::Passed);
        }
        let text = read_text(log)?;
        let line = text.lines().find(|line| line.to_lowercase().contains("error")).or(text.lines().last());
        let reason = line.map_or_else(|| status.to_string(), |line| line[line.find("error").unwrap_or(0)..].to_owned());
        let crashed = status.code().is_none() || SIGNS_OF_A_CRASH.iter().any(|sign| text.contains(sign));
        Ok(if crashed { Self::Crashed } else { Self::Failed }(reason, log.to_owned()))
    }
}

/// The outcomes of compiling, linking or running.
pub struct Step {
    name: &'static str,
    outcomes: Vec<(String, Outcome)>,
}

impl Step {
    pub(super) fn new(name: &'static str) -> Self {
        Self { name, outcomes: Vec::new() }
    }

    pub(super) fn record(&mut self, test: &str, outcome: Outcome) {
        self.outcomes.push((test.to_owned(), outcome));
    }

    pub fn is_empty(&self) -> bool {
        self.outcomes.is_empty()
    }

    pub fn all_passed(&self) -> bool {
        self.outcomes.iter().all(|(_, outcome)| outcome.passed())
    }

    /// A line for each test that did not pass.
    pub fn failures(&self) -> impl Iterator<Item = String> {
        self.outcomes.iter().filter_map(|(test, outcome)| {
            let (word, reason, log) = match outcome {
                Outcome::Passed => return None,
                Outcome::Failed(reason, log) => ("failed", reason, log),
                Outcome::Crashed(reason, log) => ("CRASHED", reason, log),
            };
            Some(format!("{} {word}: {test}: {reason:.200} [{}]", self.name, log.display()))
        })
    }
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let count = |wanted: fn(&Outcome) -> bool| self.outcomes.iter().filter(|(_, outcome)| wanted(outcome)).count();
        let (tried, passed) = (self.outcomes.len(), count(Outcome::passed));
        let crashed = count(|outcome| matches!(outcome, Outcome::Crashed(..)));
        write!(f, "{}: {passed} of {tried} passed, {} failed, {crashed} crashed", self.name, tried - passed - crashed)
    }
}
