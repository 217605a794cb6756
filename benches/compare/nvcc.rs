//! What gpuroot adds to nvcc's device link when there is no bitcode.

use gpuroot::env;

use crate::common::{Expect, Scratch};
use crate::measure::{median, seconds, show, table, verdict};
use crate::toolkit::{self, TOOLKIT};

const PAIRS: usize = 51;
/// The last file is linked this many times over, as copies with other names.
const COPIES: usize = 200;

pub fn overhead() {
    let s = Scratch::new();
    s.write("main.cu", "__device__ int twice(int); __global__ void run(int *p) { *p = twice(*p); }");
    s.write("twice.cu", "__device__ int twice(int n) { return 2 * n; }");
    s.write("local.cu", "__device__ inline int shared(int n) { return n + 1; }");
    let nvcc = |line: &str| s.command(TOOLKIT.join("bin/nvcc"), &format!("-arch=sm_90 -dc {line}")).succeeds();
    nvcc("main.cu twice.cu local.cu");
    ["main", "twice"].iter().for_each(|name| drop(nvcc(&format!("-dlto {name}.cu -o {name}.lto.o"))));
    let copies: Vec<_> = (0..COPIES).map(|index| format!("copy{index}.o")).collect();
    copies.iter().for_each(|name| s.write(name, s.read("local.o")));

    table("nvcc's device link", "Link | nvlink | Through gpuroot | Added (goal: at most 20 ms)");
    let links = [
        ("two objects".to_owned(), "main.o twice.o".to_owned()),
        (format!("{} objects", COPIES + 2), format!("main.o twice.o {}", copies.join(" "))),
        ("`-dlto`".to_owned(), format!("-dlto -nvvmpath={:?} main.lto.o twice.lto.o", TOOLKIT.join("nvvm"))),
    ];
    for (name, inputs) in links {
        let line = format!(
            "-m64 --shared --arch=sm_90 --register-link-binaries=list.c -L{:?} -cpu-arch=X86_64 {inputs} \
             -lcudadevrt -lcudart_static -lrt -lpthread -ldl -o image --host-ccbin gcc",
            toolkit::lib_dir()
        );
        let (mut nvlink, mut ours) = (s.command(TOOLKIT.join("bin/nvlink"), &line), s.gpuroot(&format!("link {line}")));
        ours.env(env::PATH.name(), TOOLKIT.join("bin"));
        let (theirs, ours): (Vec<_>, Vec<_>) = (0..PAIRS).map(|_| (seconds(&mut nvlink), seconds(&mut ours))).unzip();
        let added = median(ours.iter().zip(&theirs).map(|(ours, theirs)| ours - theirs).collect());
        println!(
            "| {name} | {} | {} | {}{} |",
            show(median(theirs)),
            show(median(ours)),
            show(added),
            verdict(added <= 0.02)
        );
    }
}
