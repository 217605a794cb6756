//! Nothing is stale, dropped or deleted.

use std::time::{Duration, Instant};

use gpuroot::{env, toolchain};

use crate::common::{Expect, GPUROOT, SETTINGS, Scratch};

const KERNEL: &str = "KERNEL entry(int *p) { p[0] = p[1] + 1; }";

/// Makes `toolkit`, whose `tool` is a script that ends by starting the real one with these options.
fn toolkit(s: &Scratch, tool: &str, first: &str, options: &str) {
    let real = toolchain::cuda(&SETTINGS).unwrap().root.join("bin");
    for name in ["ptxas", "nvlink"] {
        let (first, options) = if name == tool { (first, options) } else { ("", "") };
        let file = s.path(&format!("toolkit/bin/{name}"));
        fs_err::create_dir_all(file.parent().unwrap()).unwrap();
        s.write("script", format!("#!/bin/bash\n{first}\nexec {:?} {options} \"$@\"\n", real.join(name)));
        s.command("sh", &format!("-c 'cat script >$0 && chmod +x $0 && touch -d @1 $0' {file:?}")).succeeds();
    }
}

#[test]
fn a_repeated_link_follows_the_files_that_its_options_name() {
    let s = Scratch::new();
    s.write("amd.c", "int first = 1, second = 2;");
    s.ok("cc -mcpu=gfx90a -fvisibility=default -c amd.c");
    s.object("data", "int first = 1, second = 2;");
    s.object("code", KERNEL);
    s.write("outer.ld", "INCLUDE named.txt");
    for (line, texts) in [
        ("amd.o -T outer.ld", ["one = first;", "two = first;"]),
        ("amd.o --version-script named.txt", ["{ global: first; local: *; };", "{ global: second; local: *; };"]),
        (
            "data.o --lto-newpm-passes=internalize -mllvm -internalize-public-api-file=named.txt -arch sm_90",
            ["first", "second"],
        ),
        ("code.o -Xptxas -optf -Xptxas named.txt", ["--def-load-cache=ca", "--def-load-cache=cg"]),
    ] {
        let line = if line.starts_with("amd") { format!("-arch gfx90a {line}") } else { line.to_owned() };
        let [before, after] = texts.map(|text| {
            s.write("named.txt", text);
            s.ok(&format!("link {line} -o out"));
            s.read("out")
        });
        s.ok(&format!("link {line} --no-cache -o out"));
        assert!(before != after && after == s.read("out"), "{line}");
    }
}

#[test]
fn a_tool_that_is_replaced_in_place_is_noticed() {
    let s = Scratch::new();
    s.object("a", KERNEL);
    let [before, after] = ["ca", "cg"].map(|mode| {
        toolkit(&s, "ptxas", "", &format!("--def-load-cache={mode}"));
        s.ok("link --cuda-path=toolkit a.o -o out");
        s.read("out")
    });
    assert!(before != after);
}

#[test]
fn each_link_writes_its_dependencies() {
    let s = Scratch::new();
    s.object("a", KERNEL);
    s.write("my $a.o", s.read("a.o"));
    s.write("list", "'my $a.o'");
    for _ in 0..2 {
        s.ok("link @list --dependency-file=out.d -o out");
        assert_eq!(s.text("out.d"), "out: \\\n my\\ $$a.o \\\n list\n\nmy\\ $$a.o:\n\nlist:\n");
        fs_err::remove_file(s.path("out.d")).unwrap();
    }
}

#[test]
fn an_input_is_never_an_output() {
    let s = Scratch::new();
    s.object("a", KERNEL);
    s.tool("llvm-ar rcT thin.a a.o");
    s.write("list", "a.o");
    let original = s.read("a.o");
    for line in [
        "a.o -o ./a.o",
        "a.o -Map a.o",
        "a.o --reproduce a.o",
        "thin.a -o a.o",
        "@list -o list",
        "a.o --cpu-arch=X86_64 -o a.o",
    ] {
        s.refuses(&format!("link -arch sm_90 {line}"), &["is an input"]);
    }
    assert!(s.read("a.o") == original && s.text("list") == "a.o");
    s.ok("link a.o --save-temps -o out");
    s.refuses("link out.temps/merged.bc --save-temps -o out", &["out.temps/merged.bc is an input"]);
    assert!(s.path("out.temps/merged.bc").exists());
}

#[test]
fn only_what_gpuroot_made_is_deleted() {
    let s = Scratch::new();
    s.object("a", KERNEL);
    let mine = [
        "out.temps/notes",
        "home/cache/downloads/data.csv",
        "home/cache/links/a/bookmarks",
        "results/csmith-sm_90/notes",
    ];
    mine.iter().for_each(|name| s.write(name, "mine"));
    s.refuses("link a.o --save-temps -o out", &["out.temps", "gpuroot did not make it"]);
    s.refuses("conformance csmith --sample 1 --arch sm_90 --out results", &["csmith-sm_90", "gpuroot did not make it"]);
    for line in ["cache clean", "cache prune"] {
        s.gpuroot(line).env(env::HOME.name(), s.path("home")).env(env::CACHE_SIZE.name(), "0").is_quiet();
    }
    assert!(mine.iter().all(|name| s.text(name) == "mine"));
}

#[test]
fn a_killed_link_leaves_no_process_and_writes_nothing() {
    let s = Scratch::new();
    s.object("a", KERNEL);
    toolkit(&s, "nvlink", &format!("[[ $* == *sm_90* ]] && echo $$ >{:?} && exec sleep 60", s.path("pid")), "");
    let mut link = s.gpuroot("link --cuda-path=toolkit a.o -o out").spawn().unwrap();
    let wait_for = |is_so: &dyn Fn() -> bool| {
        let started = Instant::now();
        while !is_so() {
            assert!(started.elapsed() < Duration::from_secs(30));
            std::thread::sleep(Duration::from_millis(10));
        }
    };
    wait_for(&|| std::fs::read(s.path("pid")).is_ok_and(|text| text.ends_with(b"\n")));
    link.kill().and_then(|()| link.wait()).unwrap();
    // An ended process has no command line, even before it is reaped.
    wait_for(&|| std::fs::read(format!("/proc/{}/cmdline", s.text("pid").trim())).unwrap_or_default().is_empty());
    assert!(!s.path("out").exists());
}

#[test]
fn a_slow_nvlink_is_left_to_finish() {
    let s = Scratch::new();
    s.object("a -fno-lto", KERNEL);
    toolkit(&s, "nvlink", &format!("ulimit -t >{:?}", s.path("limit")), "");
    s.ok("link --cuda-path=toolkit --no-cache a.o -o out");
    assert_eq!(s.text("limit"), s.command("bash", "-c 'ulimit -t'").succeeds());
}

#[test]
fn many_threads_fit_a_capped_address_space() {
    let s = Scratch::new();
    let body = "p[1] += p[2];".repeat(200);
    s.object("a", &(0..32).map(|index| format!("KERNEL k{index}(volatile int *p) {{ {body} }}")).collect::<String>());
    s.command("prlimit", &format!("--as={} {GPUROOT:?} link --no-cache --threads 16 a.o -o out", 3u64 << 30))
        .is_quiet();
    s.defines("out", "k0 k31", "");
}

#[test]
fn a_response_file_may_be_longer_than_a_command_line() {
    let s = Scratch::new();
    s.write("flags", (0..10_000).map(|index| format!("-I{}{index}\n", "folder/".repeat(32))).collect::<String>());
    s.write("a.cpp", "int main() {}");
    for target in ["-fopenmp --offload-arch=sm_90", "-march=sm_90"] {
        s.gpuroot(&format!("c++ {target} @flags -c a.cpp")).succeeds();
    }
}

#[test]
fn a_compiler_needs_no_cache() {
    let s = Scratch::new();
    s.write("a.c", "int main(void) {}");
    std::os::unix::fs::symlink(SETTINGS.home.data_dir(), s.path("gpuroot")).unwrap();
    let mut cc = s.gpuroot("cc -march=sm_90 a.c -o a");
    cc.env_remove(env::HOME.name())
        .env(env::XDG_DATA_HOME.name(), s.path(""))
        .env(env::XDG_CACHE_HOME.name(), "/dev/null");
    cc.is_quiet();
    s.defines("a", "_start", "");
}
