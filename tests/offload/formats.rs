//! LLVM's tools read what gpuroot writes, and gpuroot reads what they write.

use std::process::Command;

use crate::common::{Expect, GPUROOT, LLVM};
use crate::{Case, Test, tests};

pub const TESTS: &[Test] = tests![packed_bytes_are_llvms, images_come_out_of_every_container, bad_requests_are_refused];

fn ours(case: &Case, line: &str) -> Command {
    gpuroot::store::symlink_atomic(GPUROOT.as_ref(), &case.path("bin/llvm-offload-binary")).unwrap();
    case.command(case.path("bin/llvm-offload-binary"), line)
}

fn packed_bytes_are_llvms(case: &Case) {
    let mut images = String::new();
    for (file, content, rest) in [
        ("a.o", &b"\x7fELF odd"[..], "triple=nvptx64-nvidia-cuda,arch=sm_90,kind=cuda"),
        ("b.o", b"BC\xC0\xDE....", "triple=nvptx64-nvidia-cuda,arch=sm_80,kind=openmp,feature=+ptx80,feature=+sm_80"),
        ("c.bc", b"BC\xC0\xDE", "triple=amdgcn-amd-amdhsa,arch=gfx90a:xnack+,kind=hip"),
        ("d.s", b".version", "triple=nvptx64-nvidia-cuda,arch=generic,kind=openmp"),
        ("e.cubin", b"", "triple=nvptx64"),
    ] {
        case.write(file, content);
        images += &format!(" --image=file={file},{rest}");
    }
    case.tool(&format!("llvm-offload-binary -o theirs{images}"));
    ours(case, &format!("-o ours{images}")).is_quiet();
    assert_eq!(case.read("ours"), case.read("theirs"));
}

fn images_come_out_of_every_container(case: &Case) {
    case.main_printing("", "x + 1");
    // Plain clang packs with LLVM's tool.
    gpuroot::store::symlink_atomic(&LLVM.tool("llvm-offload-binary"), &case.path("llvm/llvm-offload-binary")).unwrap();
    let flags = "-Bllvm -fopenmp --offload-arch=sm_90,gfx90a -nogpulib -foffload-lto --cuda-feature=+ptx88 -c main.c";
    case.command(&LLVM.clang, &format!("{flags} -o theirs.o")).succeeds();
    case.command(&LLVM.clang, &format!("{flags} -flto -o theirs.bc")).succeeds();
    case.tool("llvm-ar rc theirs.a theirs.o");
    case.cc("-c main.c -o ours.o");
    case.cc("-flto -c main.c -o ours.bc");
    case.cc("theirs.o -o program");
    for file in ["theirs.o", "theirs.bc", "theirs.a", "ours.o", "ours.bc", "program"] {
        case.tool(&format!("llvm-offload-binary {file} --image=file=expected,arch=sm_90"));
        ours(case, &format!("{file} --image=file=found,arch=sm_90,kind=openmp")).is_quiet();
        assert!(case.read("found") == case.read("expected"), "{file}");
    }
    ours(case, "theirs.o --image=arch=gfx90a").is_quiet();
    assert!(case.path("theirs-amdgcn-amd-amdhsa-gfx90a.0.bc").exists());
    ours(case, "theirs.o --archive --image=file=both.a").is_quiet();
    assert_eq!(case.tool("llvm-ar t both.a").lines().count(), 2);
}

fn bad_requests_are_refused(case: &Case) {
    case.write("a.o", "image");
    ours(case, "-o packed --image=file=a.o").refuses(&["triple"]);
    ours(case, "-o packed --image=file=absent.o,triple=nvptx64").refuses(&["absent.o"]);
    ours(case, "-o packed --image=file=a.o,triple=nvptx64 --image=file=a.o,triple=amdgcn").is_quiet();
    ours(case, "packed --image=file=out,arch=sm_90").refuses(&["packed", "no such image"]);
    ours(case, "packed --image=file=out").refuses(&["2 images"]);
}
