//! The section that times the link of an OpenMP program, from fat object to executable.

use std::process::Command;

use gpuroot::response;
use gpuroot::target::Triple;

use crate::Options;
use crate::common::{Expect, Scratch, repository};
use crate::measure::{against, repeat, seconds, show, table};
use crate::toolchain::empty_cache;
use crate::toolkit::TOOLKIT;

/// The architectures of each link, and its goal after an edit.
const GOALS: [(&str, f64); 2] = [("sm_75,sm_80,sm_86,sm_90", 5.0), ("sm_80,sm_90,gfx90a,gfx1100", 2.0)];

pub fn edit_loop(options: &Options) {
    let source = fs_err::read_to_string(repository("benches/workloads/openmp/main.c")).unwrap();
    let columns =
        "Architectures | Reference | Reference on every core | After a one-line edit | Empty cache | Nothing changed";
    table("OpenMP links, through the driver", columns);
    for (archs, goal) in GOALS {
        let s = Scratch::new();
        let flags = format!("-O2 -fopenmp --offload-arch={archs}");
        let edit = |value: u32| s.write("main.c", source.replace("/*EDIT*/100", &value.to_string()));
        let ours = |line: &str| s.gpuroot(&format!("cc {flags} {line}"));
        let theirs = |line: &str| reference(&s, options, &format!("{flags} {line}"));
        s.gpuroot(&format!("install --arch {archs}")).succeeds();

        edit(100);
        theirs("-c main.c").succeeds();
        let baseline = repeat(|| seconds(&mut theirs("main.o -lm")));
        let cores = std::thread::available_parallelism().unwrap();
        let parallel = repeat(|| seconds(&mut theirs(&format!("main.o -lm --offload-jobs={cores}"))));

        ours("-c main.c").succeeds();
        let link = || seconds(&mut ours("main.o -lm"));
        let empty = repeat(|| {
            empty_cache();
            link()
        });
        let unchanged = repeat(link);
        let mut value = 100;
        let edited = repeat(|| {
            value += 1;
            edit(value);
            ours("-c main.c").succeeds();
            link()
        });
        let cells = [show(baseline), show(parallel), against(baseline, edited, goal), show(empty), show(unchanged)];
        println!("| {} | {} |", archs.replace(',', ", "), cells.join(" | "));
    }
}

/// LLVM's own driver and wrapper, with libdevice for NVIDIA's maths and with what AMD needs in place of ROCm.
fn reference(s: &Scratch, options: &Options, line: &str) -> Command {
    let root = &options.reference;
    let mut clang =
        s.command(root.join("bin/clang"), "-no-canonical-prefixes -Qunused-arguments -w -L/usr/lib/llvm-22/lib");
    clang.arg(format!("--cuda-path={}", TOOLKIT.display()));
    for triple in Triple::ALL {
        clang.args([format!("-Xoffload-linker-{triple}"), format!("-L{}/lib/{triple}", root.display())]);
    }
    let amd = "-Xarch_amdgcn -nogpulib -Xarch_amdgcn -nogpuinc -Xoffload-linker -lompdevice -Xoffload-linker -lc -Xoffload-linker -lm";
    clang.args(response::split(format!("{amd} {line}").as_bytes())).env("LLVM_DISABLE_SYMBOLIZATION", "1");
    clang
}
