//! Files that disagree about types, and code that other compilers made.

use gpuroot::toolchain;

use crate::common::{Expect, LLVM, SETTINGS, Scratch};
use crate::toolkit::TOOLKIT;

#[test]
fn a_result_that_cannot_be_carried_names_both_files() {
    let s = Scratch::new();
    s.write("caller.c", "struct big { long a[8]; } get(void); int main(void) { return get().a[7]; }");
    s.write("callee.c", "struct small { long a[4]; } get(void) { return (struct small){{1}}; }");
    s.ok("cc -march=sm_90 -O1 -c caller.c callee.c");
    let words = ["mismatched types: get", "in callee.o it returns 32 bytes", "in caller.o, for main, it returns 64"];
    s.refuses("cc -march=sm_90 caller.o callee.o -o out", &words);
}

#[test]
fn another_data_layout_is_refused() {
    let s = Scratch::new();
    s.object("short -Xclang -fcuda-short-ptr -mllvm -nvptx-short-ptr", "KERNEL go(void) {}");
    s.write(
        "narrow.ll",
        "target datalayout = \"e-p:32:32\"\ntarget triple = \"nvptx64-nvidia-cuda\"\n@x = global i8 0",
    );
    s.tool("llvm-as narrow.ll");
    for file in ["short.o", "narrow.bc"] {
        s.refuses(&format!("link -arch sm_90 {file} -o out"), &[file, "data layout is not the target's"]);
    }
}

#[test]
fn llvms_warnings_are_shown() {
    let s = Scratch::new();
    for (name, value) in [("a", 1), ("b", 2)] {
        let flag = format!("!llvm.module.flags = !{{!0}}\n!0 = !{{i32 2, !\"colour\", i32 {value}}}");
        s.write(
            &format!("{name}.ll"),
            format!("target triple = \"nvptx64-nvidia-cuda\"\n@{name} = global i8 0\n{flag}"),
        );
        s.tool(&format!("llvm-as {name}.ll"));
    }
    // The second link could come from the cache.
    for _ in 0..2 {
        let said = crate::common::exits(&mut s.gpuroot("link -arch sm_90 a.bc b.bc -o out"), 0).1;
        assert!(said.contains("warning") && said.contains("'colour'"), "{said}");
    }
}

#[test]
fn libdevice_links() {
    let s = Scratch::new();
    s.object("wave", "double __nv_sin(double); KERNEL go(double *p) { *p = __nv_sin(*p); }");
    s.ok(&format!("link -arch sm_90 wave.o {:?} -o out", TOOLKIT.join("nvvm/libdevice/libdevice.10.bc")));
    s.defines("out", "go", "__nv_cos");
}

/// Plain clang and ptxas, which leave the driver's names as they are.
fn foreign_object(s: &Scratch, name: &str, source: &str) {
    s.write(&format!("{name}.c"), source.replace("KERNEL", "[[clang::nvptx_kernel]] void"));
    let flags =
        "--no-default-config --target=nvptx64-nvidia-cuda -march=sm_90 --cuda-feature=+ptx88 -fno-builtin -O1 -S";
    s.command(&LLVM.clang, &format!("{flags} -nogpulib {name}.c")).succeeds();
    s.command(toolchain::cuda(&SETTINGS).unwrap().ptxas, &format!("-arch sm_90 -c {name}.s -o {name}.o")).succeeds();
}

const CALLS_MALLOC: &str = "void *malloc(unsigned long); KERNEL go(void **p) { *p = malloc(8); }";
const DEFINES_MALLOC: &str = "char pool[64]; void *malloc(unsigned long size) { return pool + size; }";

#[test]
fn other_compilers_code_keeps_the_drivers_functions() {
    let s = Scratch::new();
    foreign_object(&s, "caller", CALLS_MALLOC);
    s.ok("link -arch sm_90 caller.o -lc -o out");
    assert!(s.tool("llvm-nm out").contains("U malloc\n"));
}

#[test]
fn other_compilers_code_never_meets_ordinary_code_under_a_drivers_name() {
    let s = Scratch::new();
    foreign_object(&s, "their_caller", CALLS_MALLOC);
    foreign_object(&s, "their_heap", DEFINES_MALLOC);
    s.object("our_caller", CALLS_MALLOC);
    s.object("our_heap", DEFINES_MALLOC);
    for [caller, heap] in
        [["their_caller.o", "our_heap.o"], ["our_caller.o", "their_heap.o"], ["their_caller.o", "their_heap.o"]]
    {
        s.refuses(&format!("link -arch sm_90 {caller} {heap} -o out"), &[caller, heap, "malloc", "driver"]);
    }
}

/// The image is made as an older gpuroot made them, so that the check of all other images is known to see the fault.
#[test]
fn the_machine_code_check_sees_ordinary_code_under_a_drivers_name() {
    let s = Scratch::new();
    let loads = "long all[40];\n_Pragma(\"unroll\") for (int i = 0; i < 40; i++) all[i] = p[i];\n";
    let stores = "_Pragma(\"unroll\") for (int i = 0; i < 40; i++) p[39 - i] = all[i];\n";
    let callee = format!("int vprintf(const char *f, volatile long *p) {{ {loads}{stores} return 0; }}");
    foreign_object(&s, "callee", &callee);
    let body = format!("{loads}vprintf(\"\", p);\n{stores}");
    foreign_object(
        &s,
        "caller",
        &format!("int vprintf(const char *, volatile long *); KERNEL go(volatile long *p) {{ {body} }}"),
    );
    s.command(toolchain::cuda(&SETTINGS).unwrap().nvlink, "-arch sm_90 caller.o callee.o -o bad").succeeds();
    let faults = crate::common::machine_code::faults(&s.path("bad")).join("\n");
    fs_err::remove_file(s.path("bad")).unwrap();
    assert!(
        faults.contains("vprintf is ordinary code") && faults.contains("across vprintf, which does not"),
        "{faults}"
    );
}
