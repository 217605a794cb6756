//! The two toolchains behind one face. Each compiles for itself, and its linker is timed without its driver.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

use gpuroot::driver::Language;
use gpuroot::target::{Arch, Triple};
use gpuroot::{env, response, toolchain};
use rayon::prelude::*;

use crate::common::{Expect, GPUROOT, HOME, LLVM, SETTINGS, exits};

pub struct Toolchain {
    /// `None` for gpuroot.
    reference: Option<PathBuf>,
    arch: Arch,
}

impl Toolchain {
    /// The reference and gpuroot.
    pub fn pair(reference: &Path, arch: &str) -> [Self; 2] {
        [Some(reference.to_owned()), None].map(|reference| Self { reference, arch: arch.parse().unwrap() })
    }

    /// Compiles each source to an object in `dir`, and returns the objects.
    pub fn compile(&self, sources: &[PathBuf], flags: &str, dir: &Path) -> Vec<PathBuf> {
        let object = |source: &PathBuf| dir.join(source.file_name().unwrap()).with_extension("o");
        fs_err::create_dir_all(dir).unwrap();
        let mut driver = self.driver(Language::of_file(&sources[0]).unwrap());
        driver.args(response::split(flags.as_bytes())).arg("-c").arg(&sources[0]);
        if let [source] = sources {
            driver.arg("-o").arg(object(source)).succeeds();
            return vec![object(source)];
        }
        let plan = last_job(&mut driver);
        // Starting clang costs far more than a small file, so the front end takes many at once. It then writes
        // each one's bitcode beside it.
        let mut words = plan.iter().take(plan.len() - 1);
        let mut front_end: Vec<&OsString> = Vec::new();
        while let Some(word) = words.next() {
            if word == "-o" || word == "-main-file-name" {
                words.next();
            } else {
                front_end.push(word);
            }
        }
        let batch = sources.len().div_ceil(rayon::current_num_threads()).min(250);
        sources.par_chunks(batch).for_each(|batch| {
            Command::new(front_end[0]).args(&front_end[1..]).args(batch).succeeds();
        });
        let place = |source: &PathBuf| {
            fs_err::rename(source.with_extension("bc"), object(source)).map(|()| object(source)).unwrap()
        };
        sources.iter().map(place).collect()
    }

    /// The command with which the driver would start the linker, for a program with or without `main`.
    pub fn linker(&self, language: Language, inputs: &[PathBuf], output: &Path, has_main: bool) -> Command {
        let mut driver = self.driver(language);
        driver.args(inputs).arg("-o").arg(output);
        if self.reference.is_some() {
            driver.args((language == Language::Cxx).then_some("-lc++")).args(["-lclang_rt.builtins", "-stdlib"]);
            driver.args(has_main.then_some("-startfiles"));
        } else if !has_main {
            driver.arg("-nostartfiles");
        }
        let plan = last_job(&mut driver);
        let mut linker = Command::new(&plan[0]);
        linker.args(&plan[1..]).env(env::HOME.name(), &*HOME).env("LLVM_DISABLE_SYMBOLIZATION", "1");
        linker
    }

    pub fn archiver(&self) -> PathBuf {
        self.reference.as_ref().map_or_else(|| LLVM.tool("llvm-ar"), |root| root.join("bin/llvm-ar"))
    }

    fn driver(&self, language: Language) -> Command {
        let triple = self.arch.triple();
        let processor = format!("{}={}", if triple == Triple::Nvptx { "-march" } else { "-mcpu" }, self.arch);
        let mut command = match &self.reference {
            Some(root) => reference_driver(root, triple, language),
            None => {
                let mut command = Command::new(GPUROOT);
                command.env(env::HOME.name(), &*HOME).arg(if language == Language::Cxx { "c++" } else { "cc" });
                command
            }
        };
        command.args([&format!("--target={triple}"), &processor, "-O2", "-w"]);
        if triple == Triple::Amdgpu {
            command
                .args(["-Dnvptx_kernel=amdgpu_kernel", "-D__nvvm_read_ptx_sreg_tid_x=__builtin_amdgcn_workitem_id_x"]);
        }
        command
    }
}

fn reference_driver(root: &Path, triple: Triple, language: Language) -> Command {
    let mut command = Command::new(root.join("bin/clang"));
    let headers = root.join("include").join(triple.name());
    command.args(["-no-canonical-prefixes", "-flto", "-nogpulib", "-nostdlibinc", "-idirafter"]).arg(&headers);
    if triple == Triple::Nvptx {
        // Both sides use the same ptxas and nvlink.
        command.arg(format!("--cuda-path={}", toolchain::cuda(&SETTINGS).unwrap().root.display()));
        command.arg("--cuda-feature=+ptx88");
    }
    if language == Language::Cxx {
        command.args(["--driver-mode=g++", "-fno-exceptions", "-fno-rtti", "-nostdinc++"]);
        command.arg("-isystem").arg(headers.join("c++/v1")).arg("-isystem").arg(root.join("include/c++/v1"));
    }
    command
}

/// The last command that a compiler driver would run.
fn last_job(driver: &mut Command) -> Vec<OsString> {
    let plan = exits(driver.arg("-###"), 0).1;
    response::split(plan.lines().rfind(|line| line.starts_with(" \"")).unwrap().as_bytes())
}

/// Forgets every earlier link. What `install --arch` precompiled stays.
pub fn empty_cache() {
    gpuroot::store::remove_dir(&SETTINGS.home.links_dir()).unwrap();
}
