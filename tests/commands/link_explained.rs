//! What a link tells about itself, and how it stops.

use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::ExitStatusExt;
use std::time::Duration;

use crate::common::{Expect, Scratch};

/// `app.o` needs `first.o` of `libparts.a`, which needs `second.o`. Nothing needs `spare.o`.
fn with_library() -> Scratch {
    let s = Scratch::new();
    s.object("app", "int first(int); KERNEL go(int *p) { *p = first(*p); }");
    s.object("first", "int second(int); [[gnu::noinline]] int first(int x) { return second(x) + 1; }");
    s.object("second -fno-lto", "int table[300]; int second(int x) { return table[x]; }");
    s.object("spare", "int second(int x) { return 0; }");
    s.tool("llvm-ar rc libparts.a first.o second.o spare.o");
    s
}

#[test]
fn extractions_and_symbols_are_traced_even_when_the_cache_has_the_link() {
    let s = with_library();
    s.ok("link app.o libparts.a -o out");
    let extractions = "reference\textracted\tsymbol\n\
        app.o\tlibparts.a(first.o)\tfirst\n\
        libparts.a(first.o)\tlibparts.a(second.o)\tsecond\n";
    assert_eq!(s.ok("link app.o libparts.a -o out --why-extract=-"), extractions);
    assert_eq!(s.ok("link libparts.a app.o -o out --why-extract -"), extractions);
    assert_eq!(s.ok("link app.o libparts.a -o out -t"), "app.o\nlibparts.a(first.o)\nlibparts.a(second.o)\n");
    assert_eq!(
        s.ok("link app.o libparts.a -o out -ysecond"),
        "libparts.a(first.o): reference to second\n\
         libparts.a(second.o): definition of second\n\
         libparts.a(spare.o): lazy definition of second\n"
    );
    s.refuses("link app.o libparts.a spare.o -u first -u table -o out --why-extract=why", &["duplicate"]);
    assert!(s.text("why").contains("<internal>\tlibparts.a(second.o)\ttable\n"), "{}", s.text("why"));
}

#[test]
fn a_map_gives_sizes_and_origins() {
    let s = with_library();
    let rows = |map: String| -> Vec<String> {
        map.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ")).collect()
    };
    s.ok("link app.o libparts.a -o out -Map=out.map");
    let map = rows(s.text("out.map"));
    for row in
        ["libparts.a(second.o) machine code second, in libparts.a(first.o)", "1200 data libparts.a(second.o) table"]
    {
        assert!(map.iter().any(|line| line == row), "{row}: {map:#?}");
    }
    assert!(map.iter().any(|line| line.ends_with(" code libparts.a(first.o) first")), "{map:#?}");

    s.write("amd.c", "int cells[9]; int main(int n, char **) { return cells[n]++; }");
    s.ok("cc -mcpu=gfx90a -w -O1 -c amd.c");
    assert!(rows(s.ok("cc -mcpu=gfx90a amd.o -Wl,-Map,-")).contains(&"36 data amd.o cells".to_owned()));
}

#[test]
fn a_reproducer_links_to_the_same_bytes_without_the_inputs() {
    let s = with_library();
    s.object("maths", "double tan(double); KERNEL wave(double *p) { *p = tan(*p); }");
    s.write("notes.txt", "not code");
    s.tool("llvm-ar rcT thin.a maths.o notes.txt");
    s.write("more args", "-L. -lparts");
    s.ok("link -arch sm_90 -O1 app.o '@more args' --whole-archive thin.a --no-whole-archive -lm -o out --reproduce=case.tar");
    let elsewhere = Scratch::new();
    elsewhere.command("tar", "--strip-components=1 -xf").arg(s.path("case.tar")).succeeds();
    let expected = s.read("out");
    drop(s);
    elsewhere.ok("link @response.txt --no-cache");
    assert!(elsewhere.read("out") == expected);
    assert!(elsewhere.text("version.txt").contains("CUDA 1"));
}

#[test]
fn an_undefined_symbol_gets_the_flag_or_the_near_miss() {
    let s = Scratch::new();
    s.write("wave.c", "double tan(double); [[gnu::visibility(\"default\")]] double (*wave)(double) = tan;");
    s.write("heap.cpp", "int *volatile cell; int main() { cell = new int; }");
    for gpu in ["-march=sm_90", "-mcpu=gfx90a", "-mcpu=gfx90a -fno-lto"] {
        s.ok(&format!("cc {gpu} -c wave.c"));
        s.refuses("link wave.o", &["undefined symbol: tan", "wave.o", "hint: add -lm"]);
    }
    s.refuses("cc -march=sm_90 heap.cpp", &["operator new", "hint: add -lc++"]);
    s.object("user", "int refine(int); KERNEL go(int *p) { *p = refine(*p); }");
    s.object("slip", "int refin(int x) { return x; }");
    s.refuses("link user.o slip.o", &["hint: slip.o defines refin"]);
    s.write("host.c", "int refine(int x) { return x; }");
    s.ok("cc -c host.c");
    s.tool("llvm-ar rc libhost.a host.o");
    s.refuses("link user.o libhost.a", &["libhost.a(host.o) mentions it, but is not code for this GPU"]);
    s.write("mangled.cpp", "int refine(int x) { return x; }");
    s.ok("c++ -march=sm_90 -c mangled.cpp");
    s.refuses("link user.o mangled.o", &["mangled.o defines refine(int)", "extern \"C\""]);
}

#[test]
fn a_signal_ends_ptxas_and_leaves_nothing() {
    let s = Scratch::new();
    s.object("app", "KERNEL go(void) {}");
    s.write("slow/ptxas", "#!/bin/sh\necho $$ > \"$0.id.new\" && mv \"$0.id.new\" \"$0.id\" && exec sleep 100\n");
    fs_err::set_permissions(s.path("slow/ptxas"), PermissionsExt::from_mode(0o755)).unwrap();
    fs_err::create_dir(s.path("tmp")).unwrap();
    let mut link = s.gpuroot("link app.o --ptxas-path=slow -o out").env("TMPDIR", s.path("tmp")).spawn().unwrap();
    let soon = |what: &str, holds: &dyn Fn() -> bool| {
        assert!((0..3000).any(|_| holds() || (std::thread::sleep(Duration::from_millis(10)), false).1), "{what}");
    };
    soon("ptxas starts", &|| s.path("slow/ptxas.id").exists());
    s.command("sh", &format!("-c 'kill {}'", link.id())).succeeds();
    assert_eq!(link.wait().unwrap().signal(), Some(libc::SIGTERM));
    let state = format!("/proc/{}/cmdline", s.text("slow/ptxas.id").trim());
    soon("ptxas ends", &|| std::fs::read(&state).unwrap_or_default().is_empty());
    assert!(!s.path("out").exists() && fs_err::read_dir(s.path("tmp")).unwrap().count() == 0);
}
