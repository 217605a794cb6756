//! `doctor`, against the mock driver.

use std::os::unix::fs::{PermissionsExt, symlink};
use std::process::Command;

use gpuroot::{sysroot, toolchain};

use crate::common::{Expect, LLVM, SETTINGS, Scratch, exits};
use crate::loader::mocked;

#[track_caller]
fn finds_fault(doctor: &mut Command, part: &str, advice: &str) {
    let (report, summary) = exits(doctor, 1);
    assert_eq!(summary, format!("error: these need mending: {part}\n"), "{report}");
    assert!(report.contains(advice), "{report}");
}

#[test]
fn mock_machine_is_healthy_with_or_without_its_gpu() {
    let s = Scratch::new();
    let report = mocked(&s, "doctor").is_quiet();
    assert!(report.contains("Mock GPU (sm_90)") && report.contains("links for sm_90, and runs"), "{report}");
    let report = mocked(&s, "doctor").env("CUDA_VISIBLE_DEVICES", "").is_quiet();
    assert!(report.contains("absent:  driver") && !report.contains("and runs"), "{report}");
}

#[test]
fn an_empty_home_stays_empty() {
    let s = Scratch::new();
    let report = s.gpuroot("doctor").env("GPUROOT_HOME", "home").is_quiet();
    assert!(report.contains("absent:  clang") && report.contains("gpuroot install"), "{report}");
    assert!(!s.path("home").exists());
}

#[test]
fn mock_driver_and_gpu_that_are_too_old_get_advice() {
    let s = Scratch::new();
    finds_fault(mocked(&s, "doctor").env("MOCK_DRIVER", "12040"), "driver", "gpuroot install --cuda 12");
    finds_fault(mocked(&s, "doctor").env("MOCK_SM", "70"), "GPU", "gpuroot install --cuda 12");
}

#[test]
fn a_missing_clang_and_an_old_nvlink_are_found() {
    let s = Scratch::new();
    finds_fault(s.gpuroot("doctor").env("GPUROOT_CLANG", "./gone"), "clang", "gone");
    s.write("cuda/bin/nvlink", "#!/bin/sh\necho 'Cuda compilation tools, release 12.1, V12.1.105'\n");
    fs_err::set_permissions(s.path("cuda/bin/nvlink"), PermissionsExt::from_mode(0o755)).unwrap();
    symlink(toolchain::cuda(&SETTINGS).unwrap().ptxas, s.path("cuda/bin/ptxas")).unwrap();
    finds_fault(s.gpuroot("doctor").env("GPUROOT_CUDA", "./cuda"), "nvlink", "version 12.1");
}

#[test]
fn another_openmp_runtime_in_the_way_is_found() {
    let s = Scratch::new();
    let ours = sysroot::host_offload(&SETTINGS, &LLVM).unwrap().lib_dir.join("libomptarget.so");
    s.write(&ours.canonicalize().unwrap().file_name().unwrap().to_string_lossy(), "");
    finds_fault(s.gpuroot("doctor").env("LD_LIBRARY_PATH", s.path("")), "host runtime", "LD_LIBRARY_PATH");
}
