//! What `errno` and `thread_local` cost, and where they cannot be had. `programs` has what they do.

use crate::common::Scratch;

const KERNELS: &str = "#include <errno.h>\n#include <stdlib.h>\n\
    #define EXPORTED [[clang::device_kernel, gnu::visibility(\"default\")]] void\n\
    EXPORTED parse(const char *text, int *out) { *out = strtol(text, 0, 10) + errno; }\n\
    EXPORTED plain(int *out) { *out += 1; }";

#[test]
fn a_kernel_that_cannot_reach_errno_pays_nothing() {
    let s = Scratch::new();
    s.write("both.c", KERNELS);
    s.write("alone.c", KERNELS.replace("EXPORTED parse", "// "));
    let body = |file: &str, flags: &str, end: &str| {
        s.ok(&format!("cc {flags} -O2 -nostartfiles -Wl,--lto-emit-asm {file}.c -o {file}.s"));
        let text = s.text(&format!("{file}.s"));
        let start = text.find(".entry plain(").or(text.find("\nplain:")).unwrap();
        text[start..].split_once(end).unwrap().0.to_owned()
    };
    for (flags, end) in [("-march=sm_90", "\n}"), ("-mcpu=gfx90a", ".end_amdhsa_kernel")] {
        assert_eq!(body("both", flags, end), body("alone", flags, end));
    }
}

#[test]
fn machine_code_cannot_define_a_thread_local() {
    let s = Scratch::new();
    s.write("a.c", "_Thread_local int count; int next(void) { return ++count; }");
    for target in ["-march=sm_90", "-mcpu=gfx90a"] {
        s.refuses(&format!("cc {target} -fno-lto -c a.c"), &["a.c", "count is thread_local", "without -fno-lto"]);
    }
}

#[test]
fn a_kernel_in_machine_code_cannot_reach_a_thread_local() {
    let s = Scratch::new();
    s.object("counter", "_Thread_local int count; int next(void) { return ++count; }");
    s.object("kernel -fno-lto", "int next(void); KERNEL go(int *out) { *out = next(); }");
    s.refuses("link -arch sm_90 kernel.o counter.o -o out", &["a kernel of kernel.o", "thread_local", "-flto"]);
}
