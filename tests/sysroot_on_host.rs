//! Runs the installed NVPTX libc and libm without a GPU: the bitcode that uses no GPU instruction is compiled for the host.

mod common;
#[path = "sysroot/generated.rs"]
mod generated;

use std::collections::BTreeMap;

use common::{Expect, LLVM, SETTINGS, Scratch, repository};
use gpuroot::sysroot::{self, Component};
use gpuroot::target::Triple;
use gpuroot::toolchain;

/// Builds and runs `tests/sysroot/NAME.c`, whose checks must all hold. Returns what it prints.
fn run_on_host(scratch: &Scratch, name: &str, more_for_the_host: &str) -> String {
    let prefix = sysroot::ensure(&SETTINGS, &LLVM, Triple::Nvptx, &Component::ALL).unwrap();
    let source = |name: &str| repository("tests/sysroot").join(name).with_extension("c");
    let mut compile =
        scratch.command(&LLVM.clang, "--target=nvptx64-nvidia-cuda -nogpulib -nostdlibinc -fno-builtin -flto");
    compile.args(["-O1", "-c", "-o", "program.bc"]).arg(source(name)).arg("-idirafter");
    compile.arg(prefix.include_dir(Triple::Nvptx)).succeeds();

    let libraries = ["libm.a", "libc.a", "libclang_rt.builtins.a"].map(|file| prefix.lib_dir(Triple::Nvptx).join(file));
    scratch.command(LLVM.tool("llvm-link"), "--only-needed -o linked.bc program.bc").args(libraries).succeeds();
    // Variadic calls keep the GPU's convention. Without their names, our functions cannot be taken for the host's.
    scratch.tool(
        "opt linked.bc -o lowered.bc -passes=internalize,globaldce,expand-variadics,strip \
         -internalize-public-api-list=run -expand-variadics-override=lowering",
    );
    let link = format!("-O1 -w lowered.bc {more_for_the_host} -o program -rdynamic -Wl,--no-as-needed -lm -ldl");
    scratch.command(&LLVM.clang, &link).arg(source("host")).succeeds();
    scratch.command(scratch.path("program"), "").is_quiet()
}

/// Compiles musl's gamma and error functions for the host, as `musl_NAME`. Returns the objects' names.
fn musl_on_host(scratch: &Scratch) -> String {
    let pins = sysroot::libraries(LLVM.major).unwrap();
    let musl = toolchain::library_sources(&SETTINGS, pins.iter().find(|pin| pin.name == "musl").unwrap()).unwrap();
    let files = ["erf", "erff", "tgamma", "lgamma_r", "lgammaf_r", "__sin", "__cos", "__sindf", "__cosdf"];
    let mut clang = scratch.command(&LLVM.clang, "-O1 -w -c -ffp-contract=off -Dhidden= -Dweak_alias(a,b)= -std=c99");
    clang.args(["erf", "erfc", "erff", "erfcf", "tgamma"].map(|name| format!("-D{name}=musl_{name}")));
    clang.args(["-D__lgamma_r=musl_lgamma_r", "-D__lgammaf_r=musl_lgammaf_r", "-I."]);
    scratch.write("fp_arch.h", "");
    scratch.write("math.h", MUSL_MATH_H);
    clang.arg("-I").arg(musl.join("src/internal"));
    clang.args(files.map(|file| musl.join(format!("src/math/{file}.c")))).succeeds();
    files.map(|file| format!("{file}.o")).join(" ")
}

/// glibc's own header declares musl's private names with other types.
const MUSL_MATH_H: &str = "#pragma once\ntypedef double double_t;\ntypedef float float_t;\n\
    #define INFINITY __builtin_inff()\n#define M_PI_2 0x1.921fb54442d18p0\n\
    double exp(double), fabs(double), floor(double), log(double), pow(double, double);\n\
    float expf(float), fabsf(float), floorf(float), logf(float);\n";

const REAL_LIMIT: f64 = 2.0;
const COMPLEX_LIMIT: f64 = 10.0;

fn is_complex(name: &str) -> bool {
    name.starts_with('c') && !["cbrt", "ceil", "cos", "copysign", "canon"].iter().any(|real| name.starts_with(real))
}

#[test]
fn maths_functions_are_as_accurate_as_documented() {
    let scratch = Scratch::new();
    let oracle = format!("{:?} -fno-builtin {}", repository("tests/sysroot/oracle.c"), musl_on_host(&scratch));
    let printed = run_on_host(&scratch, "maths", &oracle);
    let (mut worst, mut faults) = (BTreeMap::<&str, f64>::new(), Vec::new());
    for line in printed.lines() {
        let words: Vec<_> = line.split([' ', ':']).collect();
        let (name, [ours, musls]) = (words[0], [5, 4].map(|back| words[words.len() - back].parse::<f64>().unwrap()));
        let limit = match is_complex(name) {
            true => COMPLEX_LIMIT,
            false if musls > 0.0 => musls,
            false => REAL_LIMIT,
        };
        faults.extend((ours > limit || ours.is_infinite()).then_some(line));
        worst.entry(name).and_modify(|error| *error = error.max(ours)).or_insert(ours);
    }
    print!("{printed}");
    assert!(faults.is_empty(), "{faults:#?}");

    let standard: BTreeMap<String, String> = toml::from_str(include_str!("sysroot/c17.toml")).unwrap();
    assert_eq!(standard["math"].split_whitespace().find(|name| !worst.contains_key(name)), None, "is not measured");
    for (kind, complex) in [("real", false), ("complex", true)] {
        let mut by_tenths: BTreeMap<u32, Vec<&str>> = BTreeMap::new();
        for (name, error) in worst.iter().filter(|(name, _)| is_complex(name) == complex) {
            by_tenths.entry((error * 10.0).ceil() as u32).or_default().push(name);
        }
        let row =
            |(tenths, names): (&u32, &Vec<&str>)| format!("| {:.1} | `{}` |\n", *tenths as f32 / 10.0, names.join(" "));
        let rows: String = by_tenths.iter().map(row).collect();
        generated::check_documented(kind, &format!("| Worst error, ulp | Functions ({kind}) |\n|---|---|\n{rows}"));
    }
}

#[test]
fn formats_and_conversions_give_the_standard_results() {
    run_on_host(&Scratch::new(), "text", "");
}

#[test]
fn heap_blocks_and_exit_handlers_are_kept() {
    run_on_host(&Scratch::new(), "heap", "");
}
