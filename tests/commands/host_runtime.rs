//! The host's OpenMP runtime, as a program meets it without a GPU.

use gpuroot::{env, sysroot};

use crate::common::{Expect, LLVM, SETTINGS, Scratch};

fn program() -> Scratch {
    let s = Scratch::new();
    s.gpuroot("install nvptx64-nvidia-cuda --component offload").succeeds();
    let source = "#include <omp.h>\n#include <stdio.h>\nint main(void) { int on_host = -1;\n\
        #pragma omp target map(from : on_host)\n on_host = omp_is_initial_device();\n printf(\"%d\\n\", on_host); }";
    s.write("a.c", source);
    s.ok("cc -fopenmp --offload-arch=sm_90,gfx90a a.c -o a");
    s
}

#[test]
fn a_program_falls_back_on_the_host_unless_it_must_offload() {
    let s = program();
    let mut run = s.command(s.path("a"), "");
    run.env_clear().env("CUDA_VISIBLE_DEVICES", "");
    assert_eq!(run.is_quiet(), "1\n");
    let refusal = run.env(env::OMP_TARGET_OFFLOAD.name(), "mandatory").output().unwrap();
    assert!(!refusal.status.success() && refusal.stdout.is_empty());
    assert!(String::from_utf8_lossy(&refusal.stderr).contains("offloading is mandatory"));
}

#[test]
fn mock_drivers_are_loaded_by_their_versioned_names() {
    let s = program();
    for name in ["libcuda.so.1", "libhsa-runtime64.so.1"] {
        s.write(
            "mock.c",
            format!("int puts(const char *); [[gnu::constructor]] static void loaded(void) {{ puts({name:?}); }}"),
        );
        s.ok(&format!("cc -shared -fPIC mock.c -o {name}"));
    }
    let said = s.command(s.path("a"), "").env(env::LD_LIBRARY_PATH.name(), s.path("")).is_quiet();
    assert!(said.contains("libcuda.so.1") && said.contains("libhsa-runtime64.so.1"), "{said}");
}

#[test]
fn the_runtime_needs_neither_llvm_nor_a_cxx_library() {
    let library = sysroot::host_offload(&SETTINGS, &LLVM).unwrap().lib_dir.join("libomptarget.so");
    let needed = Scratch::new().tool(&format!("llvm-readelf --needed-libs {library:?}"));
    assert!(needed.contains("libomp.so") && !needed.contains("LLVM") && !needed.contains("c++"), "{needed}");
}
