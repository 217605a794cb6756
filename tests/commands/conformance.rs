//! `conformance`, on a few tests of each suite.

use gpuroot::env;

use crate::common::{Expect, Scratch};
use crate::loader::MOCK;

/// What the command prints where it sees no GPU.
fn build(s: &Scratch, line: &str) -> String {
    s.gpuroot(&format!("conformance {line}")).env("CUDA_VISIBLE_DEVICES", "").succeeds()
}

#[test]
fn a_sample_is_drawn_until_enough_compile_and_its_objects_are_kept() {
    let s = Scratch::new();
    let compiled_at = || {
        let files = fs_err::read_dir(s.path("conformance/objects")).unwrap().map(|entry| entry.unwrap().path());
        let objects = files.filter(|file| file.extension().is_some_and(|end| end == "o"));
        objects.map(|object| object.metadata().unwrap().modified().unwrap()).collect::<std::collections::BTreeSet<_>>()
    };
    let report = build(&s, "builtins --sample 4 --seed 7");
    assert!(report.contains("compile: 4 of") && report.contains("link: 4 of 4 passed"), "{report}");
    assert!(report.contains("run: not tried"), "{report}");
    let first = compiled_at();
    assert_eq!(build(&s, "builtins --sample 4 --seed 7"), report);
    assert!(!first.is_empty() && compiled_at() == first);
}

#[test]
fn libcxx_tests_that_do_not_apply_are_left_out() {
    let s = Scratch::new();
    assert!(build(&s, "libcxx --filter vector.capacity/empty.pass").contains("link: 1 of 1 passed"));
    s.refuses("conformance libcxx --filter thread.thread.class", &["0 tests apply"]);
}

#[test]
fn mock_runs_a_moved_stage_with_nothing_installed() {
    let s = Scratch::new();
    assert!(build(&s, "libc --filter src/ctype/isalpha_test").contains("link: 1 of 1 passed"));
    fs_err::rename(s.path("conformance/libc-sm_90"), s.path("far away")).unwrap();
    let mut launcher = s.command(s.path("far away/run"), "");
    launcher.env("LD_LIBRARY_PATH", &*MOCK).env(env::HOME.name(), s.path("empty")).env(env::OFFLINE.name(), "1");
    assert_eq!(launcher.succeeds(), "run: 1 of 1 passed, 0 failed, 0 crashed\n");
}

#[test]
fn mock_an_offloading_test_that_falls_back_on_the_host_does_not_pass() {
    let s = Scratch::new();
    assert!(build(&s, "offload --filter offloading/static_linking.c").contains("link: 1 of 1 passed"));
    let mut launcher = s.command(s.path("conformance/offload-sm_90/run"), "");
    let (report, _) = crate::common::exits(launcher.env("LD_LIBRARY_PATH", &*MOCK), 1);
    assert!(report.contains("run: 0 of 1 passed"), "{report}");
    assert!(s.text("conformance/offload-sm_90/programs/0/run.log").contains("offloading is mandatory"));
}
