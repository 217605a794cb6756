use std::path::Path;

use crate::Versions;
use crate::common::{Expect, Scratch};

const LLVM_22: Versions = Versions(22, 13);
const LLVM_23: Versions = Versions(23, 13);

#[test]
fn c_programs_run() {
    LLVM_23.runs("startup/exit_handlers.c", "-O2");
    LLVM_23.runs("calls/computed_goto.c", "-O0");
    LLVM_23.runs("maths/double.c", "-O2");
}

#[test]
fn threads_and_the_drivers_names_are_right() {
    LLVM_23.runs("symbols/printf_twice.c", "-O0");
    for program in ["threads/errno.c", "threads/files.c", "threads/spin_lock.c", "calls/variable_length_array.c"] {
        LLVM_23.runs(program, "-O2");
    }
    LLVM_23.runs("cxx/thread_local_object.cpp", "-O2");
}

#[test]
fn a_cxx_program_runs() {
    LLVM_23.runs("cxx/streams.cpp", "-O2");
}

#[test]
fn every_spelling_of_the_amd_triple_links() {
    let s = Scratch::new();
    s.write("main.c", "int old(void), named(void); int main(void) { return old() + named(); }");
    for (name, target) in [("old", "amdgcn-amd-amdhsa -mcpu=gfx90a"), ("named", "amdgpu9.0a-amd-amdhsa")] {
        s.write("a.c", format!("int {name}(void) {{ return 0; }}"));
        LLVM_23.gpuroot(&s, &format!("cc --target={target} -c a.c -o {name}.o")).succeeds();
    }
    LLVM_23.gpuroot(&s, "cc --target=amdgpu-amd-amdhsa -mcpu=gfx90a main.c old.o named.o -o out").succeeds();
    s.defines("out", "_start", "");
    let prefix = LLVM_23.gpuroot(&s, "prefix").succeeds();
    assert!(Path::new(prefix.trim_end()).join("lib/amdgpu-amd-amdhsa/libc.a").exists());
}

/// Plain clang writes the processor into the triple and nowhere else.
#[test]
fn the_processor_in_a_triple_binds_the_link() {
    let s = Scratch::new();
    s.write("a.c", "[[clang::amdgpu_kernel, gnu::visibility(\"default\")]] void entry(void) {}");
    LLVM_23.gpuroot(&s, "cc --target=amdgpu9.0a-amd-amdhsa -fsyntax-only a.c").succeeds();
    let clang = Path::new(LLVM_23.gpuroot(&s, "prefix").succeeds().trim_end()).join("bin/clang");
    s.command(clang, "--target=amdgpu9.0a-amd-amdhsa -nogpulib -flto -c a.c").is_quiet();
    LLVM_23.gpuroot(&s, "link a.o -o out").is_quiet();
    s.defines("out", "entry.kd", "");
    LLVM_23.gpuroot(&s, "link -arch gfx1100 a.o -o out").refuses(&["a.o", "gfx90a", "gfx1100"]);
}

#[test]
fn older_bitcode_links_and_newer_is_refused_with_both_versions() {
    let s = Scratch::new();
    s.write("a.c", "long shared[3]; [[clang::nvptx_kernel]] void entry(void) { shared[2] = 1; }");
    s.write("b.c", "long shared[5];");
    LLVM_22.gpuroot(&s, "cc -march=sm_90 -nostdinc -fcommon -c a.c").succeeds();
    LLVM_23.gpuroot(&s, "cc -march=sm_90 -nostdinc -fcommon -c b.c").succeeds();
    LLVM_23.gpuroot(&s, "link a.o b.o --save-temps -o out").is_quiet();
    assert!(s.text("out.temps/unit0.ptx").contains("shared[40]"), "the larger common symbol wins");
    LLVM_22.gpuroot(&s, "link a.o b.o -o out").refuses(&["b.o", "LLVM 23.1", "toolchain's 22.1"]);
}

#[test]
fn an_openmp_program_links_and_runs_on_the_host() {
    let s = Scratch::new();
    let region = "#pragma omp target teams distribute parallel for reduction(+ : sum)\n";
    let sum = "for (int i = 1; i <= 100; i++) sum += i;";
    s.write(
        "a.c",
        format!("#include <stdio.h>\nint main(void) {{ int sum = 0;\n{region}{sum} printf(\"%d\", sum); }}"),
    );
    LLVM_23.gpuroot(&s, "cc -O2 -fopenmp --offload-arch=sm_90 a.c -o out").succeeds();
    assert_eq!(s.command(s.path("out"), "").succeeds(), "5050");
}
