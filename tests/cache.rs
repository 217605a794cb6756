//! The cache changes how long a link takes, and nothing else.

mod common;

use common::{Expect, Scratch};

const EDITS: usize = 40;
const FILES: [&str; 4] = ["main", "other", "first", "second"];

/// A file whose functions are large enough for several units, and share statics, strings and a table.
fn source(name: &str, random: &mut fastrand::Rng, numbers: [u32; 4]) -> String {
    let [seed, factor, text, table] = numbers;
    let mut source = format!("#include <stdio.h>\n#include <math.h>\nstatic volatile int state = {seed};\n");
    source += &format!("static const int table[] = {{{table}, 2, 3, 4}};\n");
    for function in 0..3 {
        let mut step = |_| format!("x = x * {} + table[state & 3]; state = x;", random.u32(3..99));
        let steps: String = (0..25).map(&mut step).collect();
        source += &format!("__attribute__((noinline)) static int step{function}(int x) {{ {steps} return x; }}\n");
    }
    source += &format!("int {name}_work(int x) {{ puts(\"{text}\"); return step0(step1(step2(x))) * {factor}; }}\n");
    if name == "main" {
        source += "int other_work(int), first_work(int), second_work(int);\n";
        source +=
            "int main(int n, char **v) { return main_work(other_work(first_work(second_work(fmod(n, state))))); }\n";
    }
    source
}

fn units_compiled(scratch: &Scratch, line: &str) -> usize {
    let report = common::exits(&mut scratch.gpuroot(&format!("{line} -Wl,--time")), 0).1;
    let line = report.lines().find(|line| line.contains("ptxas"));
    line.map_or(0, |line| line.split(['(', ' ']).rev().nth(1).and_then(|count| count.parse().ok()).unwrap_or(1))
}

struct Project {
    scratch: Scratch,
    numbers: [[u32; 4]; 4],
    /// Keeps this run's code out of what earlier runs left in the cache.
    salt: u64,
}

impl Project {
    fn new(salt: u64) -> Self {
        let project = Self { scratch: Scratch::new(), numbers: [[2; 4]; 4], salt };
        (0..FILES.len()).for_each(|file| project.compile(file, ""));
        project.archive("first.o second.o");
        project
    }

    fn compile(&self, file: usize, flags: &str) {
        let text = source(FILES[file], &mut fastrand::Rng::with_seed(self.salt + file as u64), self.numbers[file]);
        self.scratch.object(&format!("{} {flags}", FILES[file]), &text);
    }

    fn archive(&self, arguments: &str) {
        let _ = std::fs::remove_file(self.scratch.path("libparts.a"));
        self.scratch.tool(&format!("llvm-ar rc libparts.a {arguments}"));
    }
}

const LINK: &str = "cc -march=sm_90 main.o other.o -L. -lparts";

#[test]
fn cached_and_uncached_links_agree_after_every_edit() {
    let (mut project, mut random) = (Project::new(0), fastrand::Rng::with_seed(1));
    let (mut flags, mut outputs) = ("", std::collections::HashSet::new());
    for edit in 0..EDITS {
        let file = random.usize(..FILES.len());
        match random.usize(..6) {
            0 => {
                let all = [
                    "",
                    "-O1",
                    "-O3",
                    "-g",
                    "-Wl,-Xptxas,-O1",
                    "-Wl,-maxrregcount=64",
                    "-Wl,-u,atoi",
                    "-Wl,-mllvm,-inline-threshold=0",
                ];
                flags = random.choice(all).unwrap();
            }
            1 => project.compile(file, random.choice(["-O0", "-O2", "-g", "-fno-lto"]).unwrap()),
            _ => {
                // Few values, so that edits are often undone.
                project.numbers[file][random.usize(..4)] = random.u32(2..4);
                project.compile(file, "");
            }
        }
        // A thin archive stays the same when its members change.
        project.archive(random.choice(["first.o second.o", "second.o first.o", "--thin first.o second.o"]).unwrap());
        let scratch = &project.scratch;
        scratch.gpuroot(&format!("{LINK} {flags} -o cached -Wl,--threads=3")).succeeds();
        scratch.gpuroot(&format!("{LINK} {flags} -o uncached -Wl,--threads=1,--no-cache")).succeeds();
        assert!(scratch.read("cached") == scratch.read("uncached"), "after edit {edit}, with flags '{flags}'");
        outputs.insert(scratch.read("cached"));
    }
    assert!(outputs.len() > EDITS / 2, "the edits hardly change the program");
}

#[test]
fn an_edit_compiles_one_unit_and_no_edit_does_not_load_llvm() {
    let mut project = Project::new(fastrand::u64(..1 << 60));
    let line = format!("{LINK} -o out");
    assert!(units_compiled(&project.scratch, &line) > 2);
    let report = common::exits(&mut project.scratch.gpuroot(&format!("{line} -Wl,--time")), 0).1;
    assert!(report.contains("elapsed") && !report.contains("LLVM"), "{report}");
    project.numbers[1][1] = 77;
    project.compile(1, "");
    assert_eq!(units_compiled(&project.scratch, &line), 1);
}

#[test]
fn links_at_the_same_time_agree() {
    let project = Project::new(fastrand::u64(..1 << 60));
    let start = |index| project.scratch.gpuroot(&format!("{LINK} -o out{index}")).spawn().unwrap();
    let links: Vec<_> = (0..6).map(start).collect();
    project.scratch.ok(&format!("{LINK} -o alone -Wl,--no-cache"));
    for (index, mut link) in links.into_iter().enumerate() {
        assert!(link.wait().unwrap().success());
        assert!(project.scratch.read(&format!("out{index}")) == project.scratch.read("alone"));
    }
}
