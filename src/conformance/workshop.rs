//! The folder in which tests are built. Objects stay there, so that a later run only links.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail};

use super::{Case, Outcome, files_under};
use crate::driver::{self, Language};
use crate::store::{self, process};
use crate::sysroot::{self, Component, Prefix};
use crate::target::Arch;
use crate::toolchain::{self, Llvm, Settings};

pub struct Workshop {
    pub(super) settings: Settings,
    pub(super) llvm: Llvm,
    pub(super) prefix: Prefix,
    pub arch: Arch,
    pub(super) dir: PathBuf,
    /// Flags for every compile and link.
    pub(super) flags: Vec<OsString>,
    /// Stands for the compiler and the sysroot's headers, which decide what a test compiles to.
    compiler_key: String,
}

impl Workshop {
    pub fn new(settings: Settings, arch: Arch, dir: &Path, flags: Vec<OsString>) -> Result<Self> {
        let llvm = toolchain::llvm(&settings)?;
        arch.check_among(&llvm.archs(arch.triple()))?;
        let prefix = sysroot::ensure(&settings, &llvm, arch.triple(), &[Component::Libcxx, Component::Builtins])?;
        let dir = std::path::absolute(dir)?;
        fs_err::create_dir_all(dir.join("objects"))?;
        let mut parts = vec![llvm.id.clone(), arch.to_string()];
        for headers in [prefix.include_dir(arch.triple()), prefix.cxx_include_dir()] {
            for (name, file) in files_under(&headers)? {
                parts.push(store::key([name.into_bytes(), fs_err::read(file)?]));
            }
        }
        Ok(Self { compiler_key: store::key(parts), settings, llvm, prefix, arch, dir, flags })
    }

    pub(super) fn test_sources(&self) -> Result<PathBuf> {
        toolchain::test_sources(&self.settings, &self.llvm)
    }

    pub(super) fn runtime_sources(&self) -> Result<PathBuf> {
        toolchain::sources(&self.settings, &self.llvm)
    }

    /// Compiles a test, unless an earlier run has the answer.
    pub(super) fn compile(&self, case: &Case) -> Result<(Outcome, PathBuf)> {
        let flags = self.flags.iter().chain(&case.flags).map(|flag| flag.as_encoded_bytes().to_vec());
        let key = store::key(
            [format!("{} {}", self.compiler_key, case.name).into_bytes(), fs_err::read(&case.source)?]
                .into_iter()
                .chain(flags),
        );
        let object = self.dir.join(format!("objects/{key}.o"));
        let record = object.with_extension("json");
        match std::fs::read(&record).ok().and_then(|bytes| serde_json::from_slice::<Outcome>(&bytes).ok()) {
            Some(outcome) if !outcome.passed() || object.exists() => return Ok((outcome, object)),
            _ => {}
        }
        let attempt = |shortcut: &[OsString]| {
            let files = ["-c".into(), case.source.clone().into(), "-o".into(), object.clone().into()];
            let mut clang = self.driver(case.language, [&case.flags, shortcut, &files].concat())?;
            Outcome::of(&mut clang, &object.with_extension("compile.log"), None)
        };
        let mut outcome = attempt(&case.shortcut)?;
        if !outcome.passed() && !case.shortcut.is_empty() {
            outcome = attempt(&[])?;
        }
        // A crash may have been the machine's doing.
        if !matches!(outcome, Outcome::Crashed(..)) {
            store::write_atomic(&record, serde_json::to_vec(&outcome)?)?;
        }
        Ok((outcome, object))
    }

    /// Compiles what a whole suite depends on.
    pub(super) fn compile_support(&self, case: &Case) -> Result<PathBuf> {
        match self.compile(case)? {
            (Outcome::Passed, object) => Ok(object),
            (Outcome::Failed(reason, log) | Outcome::Crashed(reason, log), _) => {
                bail!("cannot compile {}: {reason}\nhint: see {}", case.source.display(), log.display())
            }
        }
    }

    /// Precompiles a header for C++ files that are compiled with these flags.
    pub(super) fn precompile(&self, text: &str, flags: &[OsString]) -> Result<PathBuf> {
        // It records the paths of the headers that went into it.
        let parts = self.flags.iter().chain(flags).map(|flag| flag.as_encoded_bytes());
        let places = [self.prefix.root().as_os_str().as_encoded_bytes(), self.arch.name().as_bytes(), text.as_bytes()];
        let dir = self.dir.join(format!("objects/pch-{}", store::key(parts.chain(places))));
        let header = dir.with_extension("h");
        store::ensure_dir(&dir, |staging| {
            fs_err::write(&header, text)?;
            let mode = ["-fpch-instantiate-templates", "-xc++-header", "-o"].map(OsString::from);
            let files = [staging.join("all.pch").into(), header.clone().into()];
            let mut clang = self.driver(Language::Cxx, [flags, &mode, &files].concat())?;
            process::output(&mut clang).map(drop).context("cannot precompile the headers")
        })?;
        Ok(dir.join("all.pch"))
    }

    pub(super) fn link(&self, case: &Case, object: &Path) -> Result<(Outcome, PathBuf)> {
        let image = object.with_extension("image");
        let files = [object, "-o".as_ref(), &image].into_iter().chain(case.libraries.iter().map(PathBuf::as_path));
        let mut clang =
            self.driver(case.language, case.flags.iter().cloned().chain(files.map(Into::into)).collect())?;
        Ok((Outcome::of(&mut clang, &object.with_extension("link.log"), None)?, image))
    }

    fn driver(&self, language: Language, args: Vec<OsString>) -> Result<Command> {
        let own = [format!("-march={}", self.arch).into(), "-w".into(), "-fno-crash-diagnostics".into()];
        driver::command(&self.settings, language, [&own, &self.flags[..], &args].concat())
    }
}
