//! What a GPU or its tools cannot do ends in an error that names the function.

use crate::common::{Expect, Scratch};

const GPUS: [&str; 2] = ["-march=sm_90", "-mcpu=gfx90a"];

#[test]
fn exceptions_long_jumps_and_threads_are_refused_in_plain_words() {
    let s = Scratch::new();
    for (body, reason) in [
        ("if (n > 1) throw n;", "exceptions do not work"),
        ("long state[8]; setjmp(state);", "setjmp and longjmp do not work"),
        ("pthread_create(0, 0, 0, 0);", "host threads"),
    ] {
        let declarations = "extern \"C\" int setjmp(long *), pthread_create(void *, void *, void *, void *);";
        s.write("solver.cpp", format!("{declarations} [[gnu::noinline]] void solve(int n) {{ {body} }} int main(int n, char **) {{ solve(n); }}"));
        for gpu in GPUS {
            s.ok(&format!("c++ {gpu} -fexceptions -O1 -c solver.cpp"));
            s.refuses(&format!("c++ {gpu} solver.o"), &["solver.o, in solve(int)", reason]);
        }
    }
}

#[test]
fn handlers_link_as_long_as_nothing_throws() {
    let s = Scratch::new();
    s.write("a.cpp", "void (*volatile work)(); int main() { try { work(); } catch (...) { return 1; } }");
    for gpu in GPUS {
        s.ok(&format!("c++ {gpu} -fexceptions -O0 a.cpp"));
    }
}

/// Three kernels, of which `culprit` has this body.
fn write_kernels(s: &Scratch, body: &str) {
    let kernel = |name, body| format!("define ptx_kernel void @{name}(ptr %p) {{\n{body}\nret void\n}}\n");
    let harmless = "store i32 1, ptr %p\nstore volatile i32 2, ptr %p\nstore volatile i32 3, ptr %p";
    s.write("k.ll", kernel("before", harmless) + &kernel("culprit", body) + &kernel("after", harmless));
    s.ok("cc -march=sm_90 -w -c k.ll");
}

#[test]
fn a_fatal_error_in_llvm_names_the_function_and_can_be_reproduced() {
    let s = Scratch::new();
    write_kernels(&s, "%x = load fp128, ptr %p\n%y = fmul fp128 %x, %x\nstore fp128 %y, ptr %p");
    let message = s.gpuroot("link -arch sm_90 k.o --save-temps -o out").refuses(&["cannot compile culprit:"]);
    assert!(!message.contains("before") && !s.path("out").exists(), "{message}");
    s.refuses("link -arch sm_90 out.temps/unit0.bc", &["cannot compile culprit:"]);
}

#[test]
fn an_error_in_ptxas_names_the_function() {
    let s = Scratch::new();
    write_kernels(&s, "call void asm sideeffect \"no.such.instruction;\", \"\"()");
    s.refuses("link -arch sm_90 k.o --save-temps -o out", &["ptxas cannot compile", "in culprit, at line"]);
    assert!(s.text("out.temps/unit0.ptx").contains("no.such.instruction"));
}

#[test]
fn damaged_bitcode_is_named() {
    let s = Scratch::new();
    s.object("whole", "KERNEL entry(int *p) { for (int i = 0; i < p[0]; i++) p[i] += i; }");
    let (whole, mut random, mut refused) = (s.read("whole.o"), fastrand::Rng::with_seed(1), 0);
    for _ in 0..25 {
        let mut bytes = whole.clone();
        let start = random.usize(8..whole.len() - 8);
        random.fill(&mut bytes[start..start + 8]);
        s.write("damaged.o", bytes);
        let mut link = s.gpuroot("link -arch sm_90 damaged.o");
        if !link.output().unwrap().status.success() {
            link.refuses(&["damaged.o"]);
            refused += 1;
        }
    }
    assert!(refused > 5, "{refused}");
}

#[test]
fn unknown_options_are_named() {
    let s = Scratch::new();
    s.object("a", "KERNEL entry(void) {}");
    s.refuses("link a.o --frobnicate", &["unknown option --frobnicate"]);
    s.refuses("link a.o -mllvm -no-such-knob", &["no-such-knob"]);
}
