//! `offload/test`: OpenMP programs, each a lit script of several commands.
//!
//! The commands that build run here. The others become a script for the stage, which starts each in a copy of the
//! test's folder as the builds before it left it.

use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use anyhow::{Context, Result};
use rayon::prelude::*;
use regex_lite::{Captures, Regex};

use super::lit::{Features, directives};
use super::stage::{self, Test};
use super::{Outcome, Sample, Step, Workshop, files_under, read_text};
use crate::store::{self, progress};
use crate::target::Triple;
use crate::{sysroot, toolchain};

/// Shell functions that stand for lit's compilers.
const COMPILERS: &str = r#"gpuroot_cc() { "$GPUROOT" cc -I "$SOURCES" -w -fno-crash-diagnostics "$@" "${FLAGS[@]}"; }
gpuroot_cxx() { "$GPUROOT" c++ -I "$SOURCES" -w -fno-crash-diagnostics "$@" "${FLAGS[@]}"; }"#;
const BUILDERS: [&str; 4] = ["gpuroot_cc", "gpuroot_cxx", "ar", "mkdir"];

pub struct Script {
    name: String,
    /// Each with whether it builds.
    commands: Vec<(String, bool)>,
    /// It is expected to pass, and needs no JIT.
    is_runnable: bool,
}

pub struct Built {
    /// The tests that linked, each with its folder.
    linked: Vec<(Script, PathBuf)>,
    pub compile: Step,
    pub link: Step,
}

pub fn build(workshop: &Workshop, sample: &Sample) -> Result<Built> {
    let mut scripts = scripts(workshop)?;
    sample.arrange(&mut scripts, |script| &script.name, workshop);
    scripts.truncate(sample.size.unwrap_or(usize::MAX));
    sysroot::host_offload(&workshop.settings, &workshop.llvm)?;
    let bar = progress::steps("Building", scripts.len() as u64);
    let build = |script: &Script| script.build(workshop).inspect(|_| bar.inc(1));
    let results = scripts.par_iter().with_max_len(1).map(build).collect::<Result<Vec<_>>>()?;

    let mut built = Built { linked: Vec::new(), compile: Step::new("compile"), link: Step::new("link") };
    for (script, (outcome, dir)) in scripts.into_iter().zip(results) {
        match &outcome {
            Outcome::Failed(_, log) | Outcome::Crashed(_, log)
                if !read_text(log)?.contains("linker command failed") =>
            {
                built.compile.record(&script.name, outcome);
                continue;
            }
            _ => built.compile.record(&script.name, Outcome::Passed),
        }
        let passed = outcome.passed();
        built.link.record(&script.name, outcome);
        built.linked.extend(passed.then_some((script, dir)));
    }
    Ok(built)
}

impl Built {
    /// Stages the programs with the tests' sources, the host's runtime, FileCheck and `not`.
    pub fn stage(&self, workshop: &Workshop, name: &str) -> Result<PathBuf> {
        let runtime = sysroot::host_offload(&workshop.settings, &workshop.llvm)?;
        let tools = toolchain::test_tools(&workshop.settings)?;
        stage::write(workshop, name, |staging| {
            copy_tree(&root(workshop)?, &staging.join(stage::SOURCES))?;
            copy_tree(&tools, &staging.join(stage::TOOLS))?;
            runtime.copy_libraries(&staging.join(stage::TOOLS))?;
            let runnable = self.linked.iter().filter(|(script, _)| script.is_runnable);
            let add = |(index, (script, dir)): (usize, &(Script, PathBuf))| {
                let folder = PathBuf::from(format!("programs/{index}"));
                copy_tree(&dir.join("steps"), &staging.join(&folder))?;
                let image = folder.join("run.sh");
                store::write_atomic(&staging.join(&image), script.run_text())?;
                Ok(Test { name: script.name.clone(), image, invocation: None })
            };
            runnable.enumerate().map(add).collect()
        })
    }
}

fn root(workshop: &Workshop) -> Result<PathBuf> {
    Ok(workshop.test_sources()?.join("offload/test"))
}

/// The C, C++ and CUDA tests that build something for the workshop's triple.
fn scripts(workshop: &Workshop) -> Result<Vec<Script>> {
    let triple = workshop.arch.triple();
    let vendor = if triple == Triple::Nvptx { "nvidiagpu" } else { "amdgpu" };
    let features =
        Features([triple.name(), vendor, "gpu", "libc", "ompt", "unified_shared_memory"].map(String::from).into());
    let mut scripts = Vec::new();
    for (name, file) in files_under(&root(workshop)?)? {
        if ![".c", ".cc", ".cpp", ".cu"].iter().any(|ending| name.ends_with(ending)) {
            continue;
        }
        let source = read_text(&file)?;
        // A test that is expected to fail when it runs must still link.
        if !features.admit(&source.replace("XFAIL:", "")).with_context(|| name.clone())? {
            continue;
        }
        let lines = directives(&source, "RUN").into_iter().map(|(_, line)| substitute(&line, &name, workshop));
        let command =
            |text: &str| (text.trim().to_owned(), BUILDERS.contains(&text.split_whitespace().next().unwrap_or("")));
        let commands: Vec<_> = lines.flat_map(|line| line.split("&&").map(command).collect::<Vec<_>>()).collect();
        if commands.iter().any(|(_, builds)| *builds) {
            let is_runnable = features.admit(&source)? && !source.contains("LIBOMPTARGET_JIT_");
            scripts.push(Script { name, commands, is_runnable });
        }
    }
    Ok(scripts)
}

/// Replaces the names that the suite's `lit.cfg` defines. Those for another target do nothing.
fn substitute(line: &str, test: &str, workshop: &Workshop) -> String {
    static FOR_TARGET: LazyLock<Regex> = LazyLock::new(|| {
        let tools = r"libomptarget-compile(?:opt)?x*(?:-and-run|-run-and-check)?|libomptarget-run(?:-fail)?|clang(?:xx)?|fcheck(?:-plain)?";
        Regex::new(&format!(r"%({tools})-([-\w]+)")).expect("the pattern is valid")
    });
    let (triple, arch) = (workshop.arch.triple().name(), format!("--offload-arch={}", workshop.arch));
    let expand = |found: &Captures| {
        let (tool, target) = (&found[1], found[2].trim_end_matches("-force-usm"));
        let compiler =
            format!("{} -fopenmp -pthread {arch}", if tool.contains("xx") { "gpuroot_cxx" } else { "gpuroot_cc" });
        match tool {
            _ if target != "generic" && target != triple => "true".to_owned(),
            "libomptarget-run" => "%t".to_owned(),
            "libomptarget-run-fail" => "not --crash %t".to_owned(),
            "fcheck" => "FileCheck %s".to_owned(),
            "fcheck-plain" => "FileCheck".to_owned(),
            "clang" | "clangxx" => compiler,
            _ => {
                let parts = [
                    ("opt", " -O3"),
                    ("xxx", " -fopenmp-force-usm"),
                    ("", " %s -o %t"),
                    ("-run", " && %t"),
                    ("-check", " | FileCheck %s"),
                ];
                parts.iter().filter(|(sign, _)| tool.contains(sign)).fold(compiler, |line, (_, part)| line + part)
            }
        }
    };
    let source = |path: &str| format!("\"$SOURCES\"/{}", shlex::try_quote(path).unwrap_or_default());
    let plain = [
        ("%clang++", "gpuroot_cxx".to_owned()),
        ("%clang", "gpuroot_cc".to_owned()),
        ("%flags", String::new()),
        ("%not", "not".to_owned()),
        ("--offload-arch=native", arch.clone()),
        ("%t", "./t".to_owned()),
        ("%s", source(test)),
        ("%S", source(test.rsplit_once('/').map_or(".", |(folder, _)| folder))),
    ];
    plain.iter().fold(FOR_TARGET.replace_all(line, expand).into_owned(), |line, (name, text)| line.replace(name, text))
}

impl Script {
    /// Runs the commands that build, and keeps what the others need in `steps/` of the folder that it gives.
    fn build(&self, workshop: &Workshop) -> Result<(Outcome, PathBuf)> {
        let dir = workshop.dir.join(format!("offload/{}", workshop.arch)).join(&self.name);
        crate::store::output::empty_own_folder(&dir)?;
        ["work", "steps"].iter().try_for_each(|name| fs_err::create_dir_all(dir.join(name)))?;
        let mut text = format!("FLAGS=(\"$@\")\n{COMPILERS}\n");
        for (index, (_, commands)) in self.steps().enumerate().filter(|(_, (builds, _))| *builds) {
            writeln!(text, "{commands}cp -r . ../steps/{}", index + 1)?;
        }
        fs_err::write(dir.join("build.sh"), text)?;
        let mut shell = Command::new("bash");
        shell.current_dir(dir.join("work")).args(["-eo", "pipefail", "../build.sh"]).args(&workshop.flags);
        shell.env("GPUROOT", std::env::current_exe()?).env(stage::SOURCES_VARIABLE, root(workshop)?);
        workshop.settings.export(&mut shell);
        Ok((Outcome::of(&mut shell, &dir.join("build.log"), None)?, dir))
    }

    fn run_text(&self) -> String {
        let runs = self.steps().enumerate().filter(|(_, (builds, _))| !builds);
        runs.map(|(index, (_, commands))| format!("(\nmkdir -p {index}\ncd {index}\n{commands})\n")).collect()
    }

    /// The commands in runs that build or do not, by turns.
    fn steps(&self) -> impl Iterator<Item = (bool, String)> {
        let runs = self.commands.chunk_by(|one, next| one.1 == next.1);
        runs.map(|run| (run[0].1, run.iter().flat_map(|(command, _)| [command, "\n"]).collect()))
    }
}

fn copy_tree(from: &Path, to: &Path) -> Result<()> {
    for (name, file) in files_under(from)? {
        let copy = to.join(name);
        fs_err::create_dir_all(copy.parent().unwrap_or(to))?;
        fs_err::copy(file, copy)?;
    }
    Ok(())
}
