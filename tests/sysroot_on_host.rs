//! Runs the installed NVPTX libc and libm without a GPU: the bitcode that uses no GPU instruction is compiled for the host.

mod common;

use common::{Expect, LLVM, SETTINGS, Scratch, repository};
use gpuroot::sysroot::{self, Component};
use gpuroot::target::Triple;

/// Builds and runs `tests/sysroot/NAME.c`, whose checks must all hold.
fn run_on_host(name: &str) {
    let prefix = sysroot::ensure(&SETTINGS, &LLVM, Triple::Nvptx, &Component::ALL).unwrap();
    let scratch = Scratch::new();
    for file in [&format!("{name}.c"), "check.h", "host.c"] {
        scratch.write(file, fs_err::read(repository("tests/sysroot").join(file)).unwrap());
    }
    let mut compile =
        scratch.command(&LLVM.clang, "--target=nvptx64-nvidia-cuda -nogpulib -nostdlibinc -fno-builtin -flto");
    compile.args(["-O1", "-c", "-o", "program.bc", &format!("{name}.c"), "-idirafter"]);
    compile.arg(prefix.include_dir(Triple::Nvptx)).succeeds();

    let libraries = ["libm.a", "libc.a", "libclang_rt.builtins.a"].map(|file| prefix.lib_dir(Triple::Nvptx).join(file));
    scratch.command(LLVM.tool("llvm-link"), "--only-needed -o linked.bc program.bc").args(libraries).succeeds();
    // Variadic calls keep the GPU's convention. Without their names, our functions cannot be taken for the host's.
    scratch.tool(
        "opt linked.bc -o lowered.bc -passes=internalize,globaldce,expand-variadics,strip \
         -internalize-public-api-list=run -expand-variadics-override=lowering",
    );
    scratch.command(&LLVM.clang, "-O1 -w lowered.bc host.c -o program -Wl,--no-as-needed -lm -ldl").succeeds();
    print!("{}", scratch.command(scratch.path("program"), "").is_quiet());
}

/// `--nocapture` shows each function's worst error.
#[test]
fn maths_functions_are_accurate() {
    run_on_host("maths");
}

#[test]
fn formats_and_conversions_give_the_standard_results() {
    run_on_host("text");
}

#[test]
fn heap_blocks_and_exit_handlers_are_kept() {
    run_on_host("heap");
}
