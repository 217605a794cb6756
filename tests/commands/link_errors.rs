//! What a link refuses, and what it says.

use crate::common::{Expect, Scratch};

#[test]
fn an_undefined_symbol_is_demangled_and_its_user_named() {
    let s = Scratch::new();
    s.write(
        "user.cpp",
        "namespace grid { long cell(char, double); }\n\
        [[clang::nvptx_kernel]] void go(long *p) { *p = grid::cell(*p, 2); }",
    );
    s.ok("c++ -march=sm_90 -O1 -c user.cpp");
    s.refuses("link -arch sm_90 user.o -o out", &["undefined", "grid::cell(char, double)", "user."]);
}

#[test]
fn an_undefined_symbol_is_an_error_in_ptx_output_too() {
    let s = Scratch::new();
    s.object("user", "int later(void); KERNEL go(int *p) { *p = later(); }");
    s.object("later", "int later(void) { return 3; }");
    s.refuses("link -arch sm_90 --lto-emit-asm user.o -o out.ptx", &["undefined", "later"]);
    s.ok("link -arch sm_90 --lto-emit-asm user.o later.o -o out.ptx");
    assert!(s.text("out.ptx").contains(".entry go"));
}

#[test]
fn maths_without_libm_is_an_undefined_symbol() {
    let s = Scratch::new();
    s.object("wave -fno-math-errno", "KERNEL go(double *p) { *p = __builtin_tan(*p); }");
    s.refuses("link -arch sm_90 wave.o -o out", &["undefined", "tan"]);
}

#[test]
fn a_duplicate_names_both_files() {
    let s = Scratch::new();
    s.object("mine", "int answer(void) { return 1; } KERNEL go(int *p) { *p = answer(); }");
    s.object("yours", "int answer(void) { return 2; }");
    s.refuses("link -arch sm_90 mine.o yours.o -o out", &["duplicate", "answer", "mine.o", "yours.o"]);
}

#[test]
fn a_missing_input_is_named_though_nothing_needs_it() {
    let s = Scratch::new();
    s.object("app", "KERNEL go(void) {}");
    s.refuses("link -arch sm_90 app.o absent.o -o out", &["absent.o"]);
    s.refuses("link -arch sm_90 app.o -labsent -o out", &["absent"]);
}

#[test]
fn a_truncated_input_is_named() {
    let s = Scratch::new();
    s.object("app", "extern int size; KERNEL go(int *p) { *p = size; }");
    s.object("bitcode", "int size = 2;");
    s.object("cubin -fno-lto", "int size = 2;");
    s.tool("llvm-ar rc archive.a bitcode.o");
    for name in ["bitcode.o", "cubin.o", "archive.a"] {
        let bytes = s.read(name);
        s.write(&format!("cut-{name}"), &bytes[..bytes.len() / 2]);
        s.refuses(&format!("link -arch sm_90 app.o cut-{name} -o out"), &[&format!("cut-{name}")]);
    }
}

#[test]
fn machine_code_for_another_architecture_names_both() {
    let s = Scratch::new();
    s.object("app", "KERNEL go(void) {}");
    s.object("turing -fno-lto -march=sm_75", "KERNEL old(void) {}");
    s.refuses("link -arch sm_90 app.o turing.o -o out", &["turing.o", "sm_75", "sm_90"]);
}

#[test]
fn an_unknown_architecture_is_named() {
    let s = Scratch::new();
    s.object("app", "KERNEL go(void) {}");
    s.refuses("link -arch sm_999 app.o -o out", &["sm_999"]);
}

#[test]
fn a_failure_keeps_the_earlier_output_and_leaves_no_temporaries() {
    let s = Scratch::new();
    s.object("app", "int part(void); KERNEL go(int *p) { *p = part(); }");
    s.object("part", "int part(void) { return 1; }");
    let [temporary, results] = ["temporary", "results"].map(|name| s.path(name));
    for dir in [&temporary, &results] {
        fs_err::create_dir(dir).unwrap();
    }
    s.gpuroot("link -arch sm_90 app.o part.o -o results/out").env("TMPDIR", &temporary).is_quiet();
    let earlier = s.read("results/out");
    s.gpuroot("link -arch sm_90 app.o -o results/out").env("TMPDIR", &temporary).refuses(&["part"]);
    assert!(s.read("results/out") == earlier);
    assert_eq!([temporary, results].map(|dir| fs_err::read_dir(dir).unwrap().count()), [0, 1]);
}
