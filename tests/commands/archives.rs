//! Which archive members a link takes.

use crate::common::Scratch;

/// Compiles `NAME.o` and puts it alone into `NAME.a`.
fn library(scratch: &Scratch, name: &str, source: &str) {
    scratch.object(name, source);
    scratch.tool(&format!("llvm-ar rc {name}.a {name}.o"));
}

#[test]
fn order_does_not_matter_even_between_archives_that_need_each_other() {
    let s = Scratch::new();
    s.object("app", "int parse(int); KERNEL go(int *p) { *p = parse(*p); }");
    s.object("parse", "int lex(int); int parse(int n) { return lex(n) * 2; }");
    s.object("lex", "int report(int); int lex(int n) { return report(n) - 1; }");
    s.object("report", "int errors; int report(int n) { return n + errors; }");
    s.object("idle", "int idle = 1;");
    s.tool("llvm-ar rc libfront.a report.o idle.o parse.o");
    s.tool("llvm-ar rc liblex.a lex.o");
    s.ok("link -arch sm_90 -L. -llex -lfront app.o -o out");
    s.defines("out", "go errors", "idle");
}

#[test]
fn groups_are_accepted_in_both_spellings() {
    let s = Scratch::new();
    s.object("app", "int top(void); KERNEL go(int *p) { *p = top(); }");
    library(&s, "top", "extern int bottom; int top(void) { return bottom; }");
    library(&s, "bottom", "int bottom = 5;");
    for (open, close) in [("--start-group", "--end-group"), ("-(", "-)")] {
        s.ok(&format!("link -arch sm_90 app.o {open} bottom.a top.a {close} -o out"));
        s.defines("out", "bottom", "");
    }
}

#[test]
fn thin_unindexed_and_empty_archives_serve() {
    let s = Scratch::new();
    s.object("app", "extern int slim, unlisted; KERNEL go(int *p) { *p = slim * unlisted; }");
    s.object("sub/slim", "int slim = 4;");
    s.object("unlisted", "int unlisted = 6;");
    s.tool("llvm-ar rc --thin sub/slim.a sub/slim.o");
    s.tool("llvm-ar rcS unlisted.a unlisted.o");
    s.write("empty.a", "!<arch>\n");
    s.ok("link -arch sm_90 app.o sub/slim.a empty.a unlisted.a -o out");
    s.defines("out", "slim unlisted", "");
}

#[test]
fn members_may_share_a_name() {
    let s = Scratch::new();
    s.object("app", "extern int reads, writes; KERNEL go(int *p) { *p = reads - writes; }");
    s.object("in/stats", "int reads = 3;");
    s.object("out/stats", "int writes = 1;");
    s.tool("llvm-ar qc io.a in/stats.o out/stats.o");
    s.ok("link -arch sm_90 app.o io.a -o image");
    s.defines("image", "reads writes", "");
}

#[test]
fn a_local_symbol_in_machine_code_answers_no_reference() {
    let s = Scratch::new();
    s.object("app -fno-lto", "extern int depth; KERNEL go(int *p) { *p = depth; }");
    s.object("hidden -fno-lto", "static volatile int depth = 8; KERNEL wrong(int *p) { *p = depth--; }");
    s.object("shown -fno-lto", "int depth = 9, right = 1;");
    s.tool("llvm-ar rc both.a hidden.o shown.o");
    s.ok("link -arch sm_90 app.o both.a -o out");
    s.defines("out", "right", "wrong");
}

#[test]
fn a_weak_definition_keeps_a_strong_member_out() {
    let s = Scratch::new();
    s.object("app", "[[gnu::weak]] int limit(void) { return 10; } KERNEL go(int *p) { *p = limit(); }");
    library(&s, "limit", "int taken = 1; int limit(void) { return 20; }");
    s.ok("link -arch sm_90 app.o limit.a -o out");
    s.defines("out", "go", "taken");
}

#[test]
fn only_a_strong_reference_extracts() {
    let s = Scratch::new();
    s.object("hopes", "[[gnu::weak]] int extra(void); KERNEL hopes(int *p) { if (extra) *p = extra(); }");
    s.object("needs", "int extra(void); KERNEL needs(int *p) { *p = extra(); }");
    library(&s, "extra", "int taken = 1; int extra(void) { return 7; }");
    s.ok("link -arch sm_90 hopes.o extra.a -o alone");
    s.defines("alone", "hopes", "taken");
    s.ok("link -arch sm_90 hopes.o needs.o extra.a -o together");
    s.defines("together", "taken", "");
}

#[test]
fn whole_archive_takes_everything_until_it_is_turned_off() {
    let s = Scratch::new();
    library(&s, "inside", "KERNEL inside(void) {}");
    library(&s, "outside", "KERNEL outside(void) {}");
    s.ok("link -arch sm_90 --whole-archive inside.a --no-whole-archive outside.a -o out");
    s.defines("out", "inside", "outside");
}

#[test]
fn a_link_that_needs_nothing_gives_an_empty_image() {
    let s = Scratch::new();
    library(&s, "idle", "int idle = 1;");
    s.ok("link -arch sm_90 idle.a -o out");
    s.defines("out", "", "idle");
}

#[test]
fn undefined_options_extract_and_forgive_a_name_that_nothing_defines() {
    let s = Scratch::new();
    for name in ["red", "green", "blue"] {
        s.object(name, &format!("KERNEL {name}(void) {{}}"));
    }
    s.tool("llvm-ar rc colours.a red.o green.o blue.o");
    s.ok("link -arch sm_90 -u red --undefined=blue -u purple colours.a -o out");
    s.defines("out", "red blue", "green");
}

#[test]
fn libraries_are_found_by_name_or_file_in_the_first_folder_that_has_them() {
    let s = Scratch::new();
    s.object("app", "extern int oddly_named, version; KERNEL go(int *p) { *p = oddly_named + version; }");
    s.object("new/v", "int version = 2, is_new = 1;");
    s.object("old/v", "int version = 1;");
    s.object("odd", "int oddly_named = 1;");
    s.tool("llvm-ar rc new/libv.a new/v.o");
    s.tool("llvm-ar rc old/libv.a old/v.o");
    s.tool("llvm-ar rc old/odd.archive odd.o");
    s.ok("link -arch sm_90 app.o --library-path=new -L old --library=v -l:odd.archive -o out");
    s.defines("out", "oddly_named is_new", "");
}
