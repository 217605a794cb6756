//! The programs that are linked. Each `main` has a number after `/*EDIT*/`, which stands in for a one-line edit.

use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::process::Command;

use gpuroot::driver::Language;

use crate::Options;
use crate::common::{Expect, Scratch, ZLIB, ZLIB_SOLO_FILES, repository};
use crate::toolchain::Toolchain;

const MARKER: &str = "/*EDIT*/100";

/// A workload's sources in a folder of their own: `main`, other files, and an archive's files in `lib/`.
pub struct Workload {
    pub scratch: Scratch,
    main: PathBuf,
    main_text: String,
    flags: String,
}

/// A workload that one toolchain has compiled.
pub struct Built<'a> {
    workload: &'a Workload,
    toolchain: &'a Toolchain,
    dir: tempfile::TempDir,
    pub inputs: Vec<PathBuf>,
    pub linker: Command,
}

impl Workload {
    /// `scale` multiplies the number of kernels or members.
    pub fn new(name: &str, scale: usize, options: &Options) -> Self {
        let scratch = Scratch::new();
        let mut random = fastrand::Rng::with_seed(options.seed);
        let given = options.workloads.as_ref().map(|dir| dir.join(name)).filter(|dir| scale == 1 && dir.exists());
        let copy = |from: &Path, to: &str| {
            for file in sources_in(from) {
                scratch.write(&format!("{to}{}", file.file_name().unwrap().display()), fs_err::read(&file).unwrap());
            }
        };
        let mut flags = String::new();
        match (given, name) {
            (Some(dir), _) => [("", ""), ("lib", "lib/")].iter().for_each(|(from, to)| copy(&dir.join(from), to)),
            (None, "kernels") => kernels(&scratch, 50 * scale, &mut random),
            (None, "archive") => archive(&scratch, 2000 * scale, &mut random),
            (None, "zlib") => flags = zlib(&scratch),
            (None, _) => copy(&repository("benches/workloads").join(name), ""),
        }
        let main = sources_in(&scratch.path("")).into_iter().find(|file| file.file_stem().unwrap() == "main").unwrap();
        let main_text = fs_err::read_to_string(&main).unwrap();
        assert!(main_text.contains(MARKER), "{name} has nothing to edit");
        Self { scratch, main, main_text, flags }
    }

    pub fn build<'a>(&'a self, toolchain: &'a Toolchain) -> Built<'a> {
        let dir = tempfile::tempdir().unwrap();
        fs_err::write(&self.main, &self.main_text).unwrap();
        let mut inputs = toolchain.compile(&sources_in(&self.scratch.path("")), &self.flags, dir.path());
        let members = sources_in(&self.scratch.path("lib"));
        if !members.is_empty() {
            let members = toolchain.compile(&members, &self.flags, &dir.path().join("lib"));
            let archive = dir.path().join("library.a");
            let names = members.iter().map(|member| member.file_name().unwrap());
            let mut archiver = Command::new(toolchain.archiver());
            archiver.current_dir(dir.path().join("lib")).arg("qc").arg(&archive).args(names).succeeds();
            inputs.push(archive);
        }
        let linker = toolchain.linker(Language::of_file(&self.main).unwrap(), &inputs, &dir.path().join("out"), true);
        Built { workload: self, toolchain, dir, inputs, linker }
    }
}

impl Built<'_> {
    /// Gives the marked number this value, and compiles `main` again.
    pub fn edit(&self, value: u32) {
        let Workload { main, main_text, flags, .. } = self.workload;
        fs_err::write(main, main_text.replace(MARKER, &value.to_string())).unwrap();
        self.toolchain.compile(std::slice::from_ref(main), flags, self.dir.path());
    }

    pub fn output(&self) -> PathBuf {
        self.dir.path().join("out")
    }
}

fn sources_in(dir: &Path) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(dir).into_iter().flatten().map(|entry| entry.unwrap().path());
    let mut sources: Vec<_> = entries.filter(|path| Language::of_file(path).is_some()).collect();
    sources.sort();
    sources
}

/// Files of four kernels that share one helper, and one more kernel in `main.c`.
fn kernels(scratch: &Scratch, files: usize, random: &mut fastrand::Rng) {
    let mut kernel = |name: &str, result: &str| {
        let mut text = format!(
            "[[clang::nvptx_kernel]] void {name}(float *field, int size) {{\n\
             int own = __nvvm_read_ptx_sreg_tid_x();\nfloat sum = prepare(field[own]);\n\
             for (int step = 0; step < size; step++) {{\n"
        );
        for neighbour in 0..6 {
            let (decay, stride, ceiling) = (random.f32(), random.u32(2..98), random.u32(1..51));
            writeln!(text, "sum = sum * {decay:.4}f + field[(own * {stride} + step) % size];").unwrap();
            writeln!(
                text,
                "if (sum > {ceiling}) sum = __builtin_sqrtf(sum) / (1 + field[(own + {neighbour}) % size]);"
            )
            .unwrap();
        }
        text + &format!("}}\nfield[own] = {result};\n}}\n")
    };
    for file in 0..files {
        let four: String = (0..4).map(|index| kernel(&format!("relax_{file}_{index}"), "sum")).collect();
        scratch.write(&format!("relax_{file}.c"), format!("float prepare(float);\n{four}"));
    }
    let edited = kernel("relax_edited", &format!("sum + {MARKER}"));
    let rest = "int main(int count, char **words) { return 0; }";
    scratch.write("main.c", format!("float prepare(float value) {{ return value * 3; }}\n{edited}{rest}\n"));
}

/// An archive of which a quarter is needed, each member by one that comes after it.
fn archive(scratch: &Scratch, members: usize, random: &mut fastrand::Rng) {
    for index in 0..members {
        let mixed = format!("n ^ {}", random.u32(1..1000));
        let text = match index.checked_sub(4) {
            Some(next) => format!("int link{next}(int);\nint link{index}(int n) {{ return link{next}({mixed}); }}\n"),
            None => format!("int link{index}(int n) {{ return {mixed}; }}\n"),
        };
        scratch.write(&format!("lib/link{index:05}.c"), text);
    }
    let last = format!("link{}", members - 1);
    let main = format!("int main(int count, char **words) {{ return {last}(count) == {MARKER}; }}");
    scratch.write("main.c", format!("int {last}(int);\n{main}\n"));
}

/// Returns the flags that it needs.
fn zlib(scratch: &Scratch) -> String {
    for name in ZLIB_SOLO_FILES {
        scratch.write(&format!("lib/{name}.c"), fs_err::read(ZLIB.join(format!("{name}.c"))).unwrap());
    }
    let example = fs_err::read_to_string(repository("examples/zlib_round_trip.c")).unwrap();
    scratch.write("main.c", example.replace("% 11", &format!("% {MARKER}")));
    format!("-DZ_SOLO -I{:?}", *ZLIB)
}
