//! Truncated and bit-flipped inputs give a link, or exit status 1 and the file's name: in 10 s and 2 GiB.

mod common;

use std::collections::BTreeSet;
use std::path::Path;

use common::{Expect, GPUROOT, Scratch};
use rayon::prelude::*;

/// Each file, and the command that reads a copy of it, which is called `damaged.*`.
const CASES: [(&str, &str); 10] = [
    ("nvidia.o", "link -arch sm_90 FILE -lm -lc"),
    ("debug.o", "link -arch sm_90 FILE -lm -lc"),
    ("cubin.o", "link -arch sm_90 FILE -lm -lc"),
    ("amd.o", "link -arch gfx90a FILE -lm -lc"),
    ("amd-elf.o", "link -arch gfx90a FILE -lm -lc"),
    ("mixed.a", "link -arch sm_90 user.o FILE -lm -lc"),
    ("fat.o", "cc -fopenmp --offload-arch=sm_90 FILE -lm"),
    ("fat.o", "inspect FILE"),
    ("mixed.a", "inspect FILE"),
    ("image", "inspect FILE"),
];

/// nvlink never ends on the first two. In the next two, only the archive's index still has a name.
/// The host's linker fails on the last.
const KEPT_SEEDS: [u64; 5] = [1365, 1502, 1385, 1505, 2756];

const LIBRARY: &str = "double sqrt(double); int counts[40] = {1, 2, 3}; const char *title = \"lengths\";
    [[gnu::noinline]] double length(const double *v, int n) {
      double sum = 0;
      for (int i = 0; i < n; i++) sum += v[i] * v[i], counts[i % 40] += title[i % 7];
      return sqrt(sum);
    }
    #ifdef __NVPTX__
    [[clang::nvptx_kernel]]
    #else
    [[clang::amdgpu_kernel]]
    #endif
    void measure(double *v, int n) { *v = length(v, n); }";

fn originals() -> Scratch {
    let s = Scratch::new();
    s.write("library.c", LIBRARY);
    for (file, flags) in [
        ("nvidia.o", "-march=sm_90"),
        ("debug.o", "-march=sm_90 -g"),
        ("cubin.o", "-march=sm_90 -fno-lto"),
        ("amd.o", "-mcpu=gfx90a"),
        ("amd-elf.o", "-mcpu=gfx90a -fno-lto"),
    ] {
        s.ok(&format!("cc {flags} -O2 -c library.c -o {file}"));
    }
    s.object("scale -fno-lto", "double scale(double x) { return x * 3; }");
    s.object("user", "double length(double *, int), scale(double); KERNEL go(double *p) { *p = scale(length(p, 3)); }");
    s.tool("llvm-ar rc mixed.a nvidia.o scale.o");
    s.write("fat.c", "int main(int n, char **v) {\n#pragma omp target map(n)\nn *= 3;\nreturn n; }");
    s.gpuroot("cc -fopenmp --offload-arch=sm_90 -O2 -c fat.c").succeeds();
    s.ok("link cubin.o -lm -o image");
    s
}

fn damage(bytes: &mut Vec<u8>, random: &mut fastrand::Rng) {
    if random.u8(..4) == 0 {
        return bytes.truncate(random.usize(..bytes.len()));
    }
    for _ in 0..random.choice([1, 1, 1, 3]).unwrap() {
        let at = random.usize(..bytes.len());
        bytes[at] ^= if random.bool() { 1 << random.u8(..8) } else { random.u8(1..) };
    }
}

/// What is wrong with the outcome of one case, if anything.
fn fault(s: &Scratch, seed: u64) -> Option<String> {
    let (original, line) = CASES[seed as usize % CASES.len()];
    let (file, mut bytes) = (format!("damaged{seed}-{original}"), s.read(original));
    damage(&mut bytes, &mut fastrand::Rng::with_seed(seed));
    s.write(&file, bytes);
    let output = if line.starts_with("inspect") { String::new() } else { format!("-o {file}.out") };
    let limited = format!("--as={} timeout -k1 10 {GPUROOT:?} {} {output}", 2u64 << 30, line.replace("FILE", &file));
    let output = s.command("prlimit", &limited).output().unwrap();
    let said = String::from_utf8_lossy(&output.stderr);
    let crashed = ["Stack dump", "panicked at", "LLVM ERROR"].iter().any(|sign| said.contains(sign));
    let is_fine = !crashed && (output.status.success() || output.status.code() == Some(1) && said.contains(&file));
    let kept = Path::new(env!("CARGO_TARGET_TMPDIR")).join(&file);
    let keep = || fs_err::copy(s.path(&file), &kept).unwrap();
    (!is_fine).then(keep).map(|_| format!("{}, {line}: {}\n{said:.600}", kept.display(), output.status))
}

/// `DAMAGE_SEEDS=FIRST..END` chooses others.
#[test]
fn damaged_inputs_link_or_are_named() {
    let seeds = std::env::var("DAMAGE_SEEDS").unwrap_or("0..100".to_owned());
    let [first, end] = <[_; 2]>::from(seeds.split_once("..").unwrap()).map(|seed| seed.parse::<u64>().unwrap());
    let s = originals();
    for (original, line) in CASES {
        s.gpuroot(&line.replace("FILE", original)).succeeds();
    }
    let faults: Vec<_> = BTreeSet::from_iter((first..end).chain(KEPT_SEEDS))
        .into_par_iter()
        .filter_map(|seed| fault(&s, seed))
        .collect();
    assert!(faults.is_empty(), "{} faults:\n{}", faults.len(), faults.join("\n"));
}
