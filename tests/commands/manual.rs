//! The commands in the manual and in the help.
//!
//! Each page's `sh` blocks run in order, in one folder, with the mock as the GPU. A block that cannot has the line
//! `<!-- not run: REASON -->` above it, and only its options are checked.

use std::path::{Path, PathBuf};

use clap::{CommandFactory, Parser};
use gpuroot::cli::Cli;
use rayon::prelude::*;
use regex_lite::Regex;

use crate::build_systems::sample;
use crate::common::{Expect, GPUROOT, Scratch, repository};
use crate::loader::MOCK;
use crate::toolkit::TOOLKIT;

fn pages() -> Vec<PathBuf> {
    let docs = fs_err::read_dir(repository("docs")).unwrap().map(|entry| entry.unwrap().path());
    docs.chain([repository("README.md")]).collect()
}

/// Each with whether it runs.
fn blocks(page: &Path) -> Vec<(String, bool)> {
    let block = Regex::new(r"(<!-- not run: .+ -->\n)?```sh\n((?s).*?)```").unwrap();
    let text = fs_err::read_to_string(page).unwrap().replace("cargo run --release --", "gpuroot");
    block.captures_iter(&text).map(|found| (found[2].to_owned(), found.get(1).is_none())).collect()
}

/// Has clap parse each gpuroot command in `script`, and counts them.
#[track_caller]
fn check_options(script: &str) -> usize {
    let command = Regex::new(r"(?m)(?:^|[(|&;]|=\S+ ) *(gpuroot [^|&;)>#\n]*)").unwrap();
    let script = script.replace("\\\n", " ");
    let check = |found: regex_lite::Captures| {
        let Some(words) = shlex::split(&found[1]) else { return };
        if let Err(error) = Cli::try_parse_from(words) {
            assert!(!error.use_stderr(), "{}: {error}", &found[1]);
        }
    };
    command.captures_iter(&script).map(check).count()
}

#[test]
fn every_command_has_examples_and_they_parse() {
    for command in Cli::command().get_subcommands() {
        let examples = command.get_after_help().map(ToString::to_string).unwrap_or_default();
        assert!(check_options(&examples) > 0, "{} has no example", command.get_name());
    }
}

#[test]
fn every_command_in_the_manual_parses() {
    assert!(pages().iter().flat_map(|page| blocks(page)).map(|(script, _)| check_options(&script)).sum::<usize>() > 30);
}

#[test]
fn every_link_in_the_manual_leads_somewhere() {
    let link = Regex::new(r"\]\(([^):#]*)(?:#([^)]*))?\)").unwrap();
    for page in pages() {
        for found in link.captures_iter(&fs_err::read_to_string(&page).unwrap()) {
            let target = if found[1].is_empty() { page.clone() } else { page.with_file_name(&found[1]) };
            assert!(target.exists(), "{}: {}", page.display(), &found[0]);
            let Some(anchor) = found.get(2) else { continue };
            let text = fs_err::read_to_string(target).unwrap().to_lowercase();
            let slug = |line: &str| line.replace(|c: char| !c.is_alphanumeric() && !" -_".contains(c), "");
            let mut headings = text.lines().filter(|line| line.starts_with('#')).map(slug);
            assert!(headings.any(|text| text.trim().replace(' ', "-") == anchor.as_str()), "{page:?}: {}", &found[0]);
        }
    }
}

/// Writes each source file that `script` names. In one command, only the first has `main`.
fn supply_sources(s: &Scratch, script: &str) {
    let source = Regex::new(r"(?m) (\w+)\.(c|cpp|cu)\b").unwrap();
    for line in script.lines() {
        for (index, found) in source.captures_iter(line).enumerate() {
            let (stem, name) = (&found[1], found[0].trim());
            let kernel = match &found[2] {
                "cu" => format!("__global__ void {stem}_kernel() {{}}"),
                _ => format!("void {stem}_region(void) {{\n#pragma omp target\n;\n}}"),
            };
            let main = if index == 0 { "int main(void) { return 0; }" } else { "" };
            if !s.path(name).exists() {
                s.write(name, format!("{kernel}\n{main}\n"));
            }
        }
    }
}

#[test]
fn mock_machine_runs_the_manual() {
    let tools = [Path::new(GPUROOT).parent().unwrap().to_owned(), TOOLKIT.join("bin")];
    let path = std::env::var_os("PATH").unwrap();
    let path = std::env::join_paths(tools.into_iter().chain(std::env::split_paths(&path))).unwrap();
    let failures = pages().into_par_iter().filter_map(|page| {
        let script: String = blocks(&page).into_iter().filter_map(|(script, runs)| runs.then_some(script)).collect();
        let s = if script.contains("gpuroot env") { sample() } else { Scratch::new() };
        if script.contains("./configure") {
            s.command("autoconf", "").succeeds();
        }
        std::os::unix::fs::symlink(repository("examples"), s.path("examples")).unwrap();
        supply_sources(&s, &script);
        let mut shell = s.command("timeout", "200 bash -o pipefail -exc");
        // Without `&&`, a failure anywhere on a line stops the shell.
        shell.arg(script.replace(" && ", "; ")).env("PATH", &path).env("LD_LIBRARY_PATH", &*MOCK);
        let output = shell.env("CUDA", &*TOOLKIT).env("LIBRARY_PATH", crate::toolkit::lib_dir()).output().unwrap();
        (!output.status.success()).then(|| format!("{}:\n{}", page.display(), String::from_utf8_lossy(&output.stderr)))
    });
    let failures: String = failures.collect();
    assert!(failures.is_empty(), "{failures}");
}
