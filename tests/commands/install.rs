//! `install`, and the commands that manage what it installs. Each test has a home of its own.

use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use gpuroot::{env, toolchain};

use crate::common::{Expect, LLVM, SETTINGS, Scratch};
use crate::downloads::{Reply, Server};

/// gpuroot in an empty home with an awkward name, whose only way out is `server`.
fn isolated(s: &Scratch, server: &Server, line: &str) -> Command {
    let mut command = s.gpuroot(line);
    for var in [env::LLVM, env::CLANG, env::CUDA, env::SOURCE, env::OFFLINE] {
        command.env_remove(var.name());
    }
    command.env(env::HOME.name(), s.path("mön home")).env(env::HTTP_RETRIES.name(), "1");
    command.env(env::CONDA_MIRROR.name(), &server.address).env(env::SOURCE_MIRROR.name(), &server.address);
    command
}

fn script(s: &Scratch, name: &str, says: &str) {
    s.write(name, format!("#!/bin/sh\necho '{says}'\n"));
    fs_err::set_permissions(s.path(name), std::fs::Permissions::from_mode(0o755)).unwrap();
}

#[test]
fn a_failed_or_corrupt_download_is_named_and_installs_nothing() {
    for (reply, cause) in [(Reply::Status(404), "404"), (Reply::Status(500), "500"), (Reply::WrongBytes, "corrupt")] {
        let (s, server) = (Scratch::new(), Server::start(&[reply]));
        isolated(&s, &server, "install").refuses(&["cannot download", ".conda", cause]);
        assert_eq!(isolated(&s, &server, "list").succeeds(), "");
        let requests = server.requests.lock().unwrap();
        assert!(requests.iter().any(|(path, _)| path.starts_with("/llvm-project-") && path.ends_with(".src.tar.xz")));
    }
}

#[test]
fn offline_opens_no_connection() {
    let (s, server) = (Scratch::new(), Server::start(&[Reply::Whole]));
    isolated(&s, &server, "install --offline").refuses(&["offline"]);
    isolated(&s, &server, "cc --offline -march=sm_90 a.c").refuses(&["offline"]);
    isolated(&s, &server, "cc a.c").env(env::OFFLINE.name(), "1").refuses(&["offline"]);
    assert!(server.requests.lock().unwrap().is_empty());
}

#[test]
fn bad_choices_are_named_before_anything_is_fetched() {
    let (s, server) = (Scratch::new(), Server::start(&[Reply::Whole]));
    script(&s, "old/bin/clang", "Ubuntu clang version 18.1.3 (1ubuntu1)");
    script(&s, "old/bin/ptxas", "Cuda compilation tools, release 11.8, V11.8.89");
    script(&s, "old/bin/nvlink", "");
    s.write("old/cmake/Modules/LLVMVersion.cmake", "set(LLVM_VERSION_MAJOR 17)\n");
    let refusals: [(&str, &[&str]); 9] = [
        ("riscv64-none-elf", &["unknown triple", "riscv64-none-elf"]),
        ("--arch sm90", &["unknown architecture", "sm90"]),
        ("--component libfoo", &["libfoo"]),
        ("--llvm 7", &["7", "22"]),
        ("--clang old/bin/clang", &["old/bin/clang", "18.1.3", "22"]),
        ("--clang absent/clang", &["absent/clang"]),
        ("--cuda old", &["old", "11.8"]),
        ("--source old", &["old", "LLVM 17"]),
        ("--source absent", &["absent"]),
    ];
    for (options, words) in refusals {
        isolated(&s, &server, &format!("install {options}")).refuses(words);
    }
    assert!(server.requests.lock().unwrap().is_empty());
}

#[test]
fn an_unknown_architecture_is_refused() {
    Scratch::new().refuses("install --arch sm_999", &["sm_999"]);
}

#[test]
fn an_adopted_toolchain_is_kept_listed_and_removed() {
    let (s, server) = (Scratch::new(), Server::start(&[Reply::Status(404)]));
    let run = |line: &str| isolated(&s, &server, line).succeeds();
    let source = toolchain::sources(&SETTINGS, &LLVM).unwrap();
    let install = "install amdgcn-amd-amdhsa --component builtins";
    run(&format!("{install} --clang {:?} --source {source:?}", LLVM.clang));
    let builtins = format!("{}/lib/amdgcn-amd-amdhsa/libclang_rt.builtins.a", run("prefix").trim_end());
    let is_installed = || std::path::Path::new(&builtins).exists() && run("list").contains("builtins");
    assert!(is_installed());

    // Neither a refused choice nor a cleaned cache disturbs it, and installing again has nothing to say.
    script(&s, "clang", "clang version 9.0.1");
    isolated(&s, &server, "install --clang ./clang").refuses(&["9.0.1"]);
    ["old", ".old.lock"].iter().for_each(|name| s.write(&format!("mön home/cache/downloads/{name}"), ""));
    let foreign = ["mön home/cache/mine/file", "mön home/toolchains/mine/file"];
    foreign.iter().for_each(|file| s.write(file, ""));
    run("cache clean");
    assert!(is_installed() && !s.path("mön home/cache/downloads/old").exists());
    assert_eq!(isolated(&s, &server, install).is_quiet(), "");
    assert!(run("cc --version").contains(&LLVM.version));
    assert_eq!(run("cache dir").trim_end(), s.path("mön home/cache").to_str().unwrap());

    run("remove amdgcn-amd-amdhsa");
    assert!(!std::path::Path::new(&builtins).exists() && !run("list").contains("builtins"));
    run("remove --all");
    assert!(LLVM.clang.exists() && source.exists() && foreign.iter().all(|file| s.path(file).exists()));
    assert!(server.requests.lock().unwrap().is_empty());
}
