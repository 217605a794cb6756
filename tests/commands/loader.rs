//! `run`, against a mock of the CUDA driver: no GPU code runs here.
//!
//! The images, the RPC server and the RPC protocol are real. The mock plays the program's part on a host thread.

use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::LazyLock;

use gpuroot::{store, sysroot, toolchain};

use crate::common::{Expect, LLVM, SETTINGS, Scratch, exits, repository};

/// A folder with the mock `libcuda.so.1` and an image that has constructors and destructors.
pub static MOCK: LazyLock<PathBuf> = LazyLock::new(|| {
    let s = Scratch::new();
    let dir = PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join("mock-driver");
    let libc = toolchain::sources(&SETTINGS, &LLVM).unwrap().join("libc");
    let source = repository("tests/commands/mock_libcuda.cpp");
    s.ok(&format!("cc -O1 -Wall -Werror -shared -fPIC -fno-exceptions -isystem {libc:?} {source:?} -o libcuda.so.1"));
    s.write(
        "a.c",
        "#include <stdio.h>\nint main(void) {}\n\
        [[gnu::constructor]] static void a(void) { puts(\"a\"); }\n\
        [[gnu::constructor(1000)]] static void b(void) { puts(\"b\"); }\n\
        [[gnu::constructor(200)]] static void c(void) { puts(\"c\"); }\n\
        [[gnu::destructor(300)]] static void d(void) { puts(\"d\"); }\n\
        [[gnu::destructor]] static void e(void) { puts(\"e\"); }\n",
    );
    s.ok("cc -march=sm_90 a.c -o image");
    for name in ["libcuda.so.1", "image"] {
        store::write_atomic(&dir.join(name), s.read(name)).unwrap();
    }
    sysroot::rpc_server(&SETTINGS, &LLVM).unwrap();
    dir
});

pub fn mocked(s: &Scratch, line: &str) -> Command {
    s.write("image", fs_err::read(MOCK.join("image")).unwrap());
    let mut command = s.gpuroot(line);
    command.env("LD_LIBRARY_PATH", &*MOCK);
    command
}

const CONSTRUCTORS: &str = "constructor 200\nconstructor 1000\nconstructor 65535\n";

#[test]
fn mock_sees_constructors_grid_arguments_and_environment() {
    let s = Scratch::new();
    let mut run = mocked(&s, "run --threads 64 --blocks 3 --stack 8K --heap 1G image show 'two words' --threads");
    let expected = "grid 3 x 64, stack 8192, heap 1073741824\n[image][show][two words][--threads]\nCOLOUR=teal\n";
    let destructors = "destructor 65535\ndestructor 300\n";
    assert_eq!(exits(run.env("COLOUR", "teal"), 4).0, format!("{CONSTRUCTORS}{expected}{destructors}"));
}

/// Builds `NAME` from a `main` with this body.
fn program(s: &Scratch, name: &str, body: &str) {
    s.write("a.c", format!("#include <stdlib.h>\nvoid *volatile kept;\nint main(int count) {{ {body} }}"));
    s.ok(&format!("cc -march=sm_90 -O1 -w a.c -o {name}"));
}

const RECURSES_AND_ALLOCATES: &str = "kept = malloc(count); if (kept) main(count + 1); return kept != 0;";

#[test]
fn mock_gets_the_memory_that_the_image_needs() {
    let s = Scratch::new();
    for (body, limits) in [
        ("", "stack 2048, heap 8388608"),
        ("char large[100000]; kept = large;", "stack 101376, heap 8388608"),
        ("char varying[count]; kept = varying;", "stack 65536, heap 8388608"),
        (RECURSES_AND_ALLOCATES, "stack 65536, heap 4294967296"),
    ] {
        program(&s, "a", body);
        let printed = exits(&mut mocked(&s, "run a show"), 2).0;
        assert!(printed.contains(&format!("grid 1 x 1, {limits}\n")), "{body}: {printed}");
    }
}

#[test]
fn mock_with_room_for_one_serves_sixteen_runs_at_once() {
    let s = Scratch::new();
    program(&s, "a", RECURSES_AND_ALLOCATES);
    fs_err::create_dir(s.path("ledger")).unwrap();
    let start = |_| {
        let mut run = mocked(&s, "run a show");
        run.env("MOCK_LEDGER", s.path("ledger")).env("TMPDIR", s.path("")).stdout(Stdio::piped()).spawn().unwrap()
    };
    for run in [(); 16].map(start) {
        let output = run.wait_with_output().unwrap();
        assert_eq!(output.status.code(), Some(2));
        assert!(String::from_utf8_lossy(&output.stdout).contains("stack 65536, heap 4294967296"), "{output:?}");
    }
}

#[test]
fn mock_exit_ends_the_run_while_another_call_waits_for_input() {
    let s = Scratch::new();
    for (action, status) in [("read exit", 42), ("read fault", 1)] {
        let mut run = mocked(&s, &format!("run image {action}"));
        let mut run = run.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        let _open_and_silent = run.stdin.take();
        assert_eq!(run.wait().unwrap().code(), Some(status));
    }
}

#[test]
fn mock_of_an_older_driver_gets_code_from_cuda_12() {
    let s = Scratch::new();
    s.write("a.c", "int main(void) {}");
    mocked(&s, "run a.c").env("MOCK_DRIVER", "12040").succeeds();
    mocked(&s, "run image").env("MOCK_DRIVER", "12040").refuses(&["CUDA 12.4", "gpuroot install --cuda 12"]);
}

#[test]
fn mock_reads_stdin_writes_a_file_and_formats() {
    let s = Scratch::new();
    s.write("input", "a line\n");
    let mut run = mocked(&s, "run image copy");
    let printed = run.stdin(fs_err::File::open(s.path("input")).unwrap().into_file()).is_quiet();
    assert!(printed.contains("copied 7 bytes in 1.500 s\n"), "{printed}");
    assert_eq!(s.text("copy.txt"), "a line\n");
}

#[test]
fn mock_exit_keeps_buffered_output_and_skips_the_last_kernel() {
    let s = Scratch::new();
    assert_eq!(exits(&mut mocked(&s, "run image exit"), 42).0, format!("{CONSTRUCTORS}leaving"));
}

#[test]
fn mock_fault_in_mid_call_is_an_error_that_keeps_the_output() {
    let s = Scratch::new();
    let (printed, message) = exits(&mut mocked(&s, "run image fault"), 1);
    assert_eq!(printed, CONSTRUCTORS);
    assert!(message.contains("CUDA error 700"), "{message}");
    mocked(&s, "run image unknown").refuses(&["unknown host call"]);
}

#[test]
fn mock_faults_are_explained_by_the_memory_that_the_program_had() {
    let s = Scratch::new();
    program(&s, "allocates", RECURSES_AND_ALLOCATES);
    mocked(&s, "run --stack 8K --heap 1G allocates fault").refuses(&["had 8K of stack", "--stack 16K", "--heap 2G"]);
    program(&s, "modest", "");
    assert!(!mocked(&s, "run modest fault").refuses(&["CUDA error 700"]).contains("hint"));
    assert!(!mocked(&s, "run allocates overflow").refuses(&["the stack overflowed"]).contains("--heap"));
}

#[test]
fn mock_refusal_of_an_image_names_both_architectures() {
    let s = Scratch::new();
    mocked(&s, "run image").env("MOCK_SM", "120").refuses(&["is for sm_90", "-march=sm_120"]);
}

#[test]
fn mock_is_given_a_source_file_built_for_its_architecture() {
    let s = Scratch::new();
    s.write("good.c", "int main(void) {}\n#if __CUDA_ARCH__ != 860\n#error\n#endif\n");
    assert!(exits(mocked(&s, "run good.c show").env("MOCK_SM", "86"), 2).0.contains("[good.c][show]"));
    s.write("bad.cpp", "int main() { return oops; }");
    mocked(&s, "run bad.cpp").refuses(&["oops", "cannot build bad.cpp"]);
}

#[test]
fn no_gpu_or_driver_is_one_line() {
    let s = Scratch::new();
    let mut with_mock = mocked(&s, "run image");
    for run in [&mut with_mock, &mut s.gpuroot("run image")] {
        assert_eq!(run.env("CUDA_VISIBLE_DEVICES", "").refuses(&["NVIDIA driver"]).lines().count(), 1);
    }
}

#[test]
fn what_cannot_run_is_named_with_the_cause() {
    let s = Scratch::new();
    let image = fs_err::read(MOCK.join("image")).unwrap();
    s.write("cut", &image[..image.len() / 2]);
    s.write("notes", "text");
    s.object("kernel -fno-lto", "KERNEL go(void) {}");
    s.write("a.c", "int main(void) {}");
    s.ok("cc -mcpu=gfx90a a.c -o amd");
    s.ok("cc a.c -o host");
    let causes = [
        ("absent", "No such file"),
        ("absent.c", "No such file"),
        ("cut", "truncated"),
        ("notes", "neither"),
        ("kernel.o", "start-up"),
        ("amd", "AMD"),
        ("host", "not for a GPU"),
    ];
    for (name, cause) in causes {
        s.refuses(&format!("run {name}"), &[name, cause]);
    }
}
