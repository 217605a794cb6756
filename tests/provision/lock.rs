//! `gpuroot.toml` and `gpuroot.lock`.

use gpuroot::env;

use crate::common::{Expect, LLVM};
use crate::machine::{Machine, SMALL_INSTALL, says, sources};

const PROJECT: &str =
    "format = 1\nllvm = 22\ncuda = 13\ntriples = [\"nvptx64-nvidia-cuda\"]\ncomponents = [\"builtins\"]\n";

fn locked(machine: Machine) -> Machine {
    machine.write("gpuroot.toml", PROJECT);
    machine.run("lock --offline").succeeds();
    machine
}

#[test]
fn a_mistake_gets_its_line_and_a_way_out() {
    let m = Machine::bare();
    let mistakes: [(&str, &[&str]); 10] = [
        ("tripels = []", &["unknown key 'tripels'", "did you mean 'triples'?"]),
        ("archs = []", &["did you mean 'architectures'?"]),
        ("LLVM = 22", &["did you mean 'llvm'?"]),
        ("[sysroot]", &["the keys are", "components"]),
        ("llvm = 17", &["LLVM 17", "22 or 23"]),
        ("cuda = \"/opt/cuda\"", &["12 or 13"]),
        ("triples = [\"riscv64\"]", &["unknown triple 'riscv64'"]),
        ("architectures = [\"sm_90\"]\ntriples = [\"amdgcn\"]", &["sm_90 needs nvptx64"]),
        ("components = \"libc\"", &["expected a sequence"]),
        ("format = 2\nnew_key = 1", &["format is 2", "reads format 1"]),
    ];
    for (text, words) in mistakes {
        m.write("gpuroot.toml", format!("# Ours\r\n\r\n{text}\n"));
        m.run("install").refuses(&[words, &["gpuroot.toml:3: "]].concat());
    }
    m.write("gpuroot.toml", "#".repeat(2 << 20));
    m.run("install").refuses(&["gpuroot.toml", "larger than 1 MiB"]);
}

#[test]
fn a_flag_beats_a_variable_which_beats_the_nearest_project() {
    let m = Machine::bare();
    m.write("gpuroot.toml", "llvm = 22\n");
    m.write("inner/gpuroot.toml", "llvm = \"23\"\n");
    m.write("inner/src/a.c", "");
    let run = |line, variable| {
        let mut command = m.run(line);
        command.current_dir(m.path("inner/src")).env(env::LLVM.name(), variable).refuses(&["cannot download"])
    };
    assert!(run("cc a.c", "").contains("Fetching clang 23") && run("cc a.c", "22").contains("Fetching clang 22"));
    assert!(run("install --llvm 23", "22").contains("Fetching clang 23"));
}

#[test]
fn the_lock_has_every_input_and_no_address() {
    let m = Machine::with_tools();
    m.run("lock").succeeds();
    assert_eq!(m.text("gpuroot.toml"), "format = 1\nllvm = 22\ncuda = 13\n");
    let text = m.text("gpuroot.lock");
    assert!(!text.contains("://") && !text.contains(m.home().to_str().unwrap()));
    let lock: toml::Table = text.parse().unwrap();
    let hash_of = |name: &str| {
        let input = lock["input"].as_array().unwrap().iter().find(|input| input["name"].as_str() == Some(name));
        input.unwrap_or_else(|| panic!("no {name} in {text}"))["sha256"].as_str().unwrap()
    };
    let libraries = gpuroot::sysroot::libraries(LLVM.major).unwrap();
    let names = libraries.iter().map(|pin| &*pin.name).chain(["clang-22", "libllvm22", "cuda-nvcc-tools", "gpuroot"]);
    names.for_each(|name| assert_eq!(hash_of(name).len(), 64));

    m.write(
        "digest",
        "find . -type f -not -path '*/.*' -printf '%P\\0' | LC_ALL=C sort -z | xargs -0 sha256sum | sha256sum",
    );
    let digest = m.command("sh", &format!("{:?}", m.path("digest"))).current_dir(sources()).succeeds();
    assert_eq!(hash_of("llvm-project"), &digest[..64]);
}

#[test]
fn files_from_windows_read_the_same() {
    let m = locked(Machine::with_sysroots());
    for name in ["gpuroot.toml", "gpuroot.lock"] {
        m.write(name, format!("\u{feff}{}", m.text(name).replace('\n', "\r\n")));
    }
    let lock = m.read("gpuroot.lock");
    m.run("install --locked --offline").is_quiet();
    m.run("lock").is_quiet();
    assert_eq!(m.read("gpuroot.lock"), lock);
}

#[test]
fn a_stale_lock_is_refused_before_anything_is_fetched() {
    let (author, m) = (locked(Machine::with_tools()), Machine::bare());
    let lock = author.text("gpuroot.lock");
    m.run("install --locked").refuses(&["--locked needs a gpuroot.toml"]);
    m.write("gpuroot.toml", PROJECT);
    m.run("install --locked").refuses(&["gpuroot.lock does not exist", "gpuroot lock"]);
    let cases = [
        (PROJECT.replace("cuda = 13", "cuda = 12"), lock.clone(), "", "cuda-nvcc-tools 13."),
        (PROJECT.replace("builtins", "libc"), lock.clone(), "", "the components in gpuroot.toml have changed"),
        (PROJECT.into(), lock.replacen("sha256 = \"", "sha256 = \"0", 1), "", "another SHA-256 for clang-22"),
        (PROJECT.into(), lock.replace("format = 1", "format = 9"), "", "gpuroot.lock:2: the format is 9"),
        (PROJECT.into(), format!("<<<<<<< HEAD\n{lock}"), "", "gpuroot.lock:1"),
        (PROJECT.into(), lock.clone(), "--llvm 23", "does not cover"),
        (PROJECT.into(), lock.clone(), "--component offload", "does not cover"),
        (PROJECT.into(), lock.clone(), "--clang /usr/bin/clang", "adopted"),
    ];
    for (project, lock, options, cause) in cases {
        m.write("gpuroot.toml", project);
        m.write("gpuroot.lock", lock);
        m.run(&format!("install --locked {options}")).refuses(&[cause]);
    }
    assert!(!m.home().exists());
}

#[test]
fn without_the_flag_a_stale_lock_is_a_warning() {
    let m = locked(Machine::with_sysroots());
    m.write("gpuroot.toml", PROJECT.replace("builtins", "libc"));
    assert!(says(&mut m.run("install")).contains("gpuroot.lock is out of date"));
}

#[test]
fn sources_of_any_origin_serve_and_build_the_same_bytes() {
    let m = locked(Machine::with_tools());
    m.command("cp", &format!("-r {:?} \"my llvm\"", sources())).succeeds();
    for unused in ["llvm/lib/IR/Core.cpp", "libc/test/a.cpp", "libc/.gitignore", "libc/utils/__pycache__/a.pyc"] {
        m.write(&format!("my llvm/{unused}"), "");
    }
    let install = |options: &str| {
        let mut command = m.run(&format!("{SMALL_INSTALL} --locked {options}"));
        command.env(env::SOURCE.name(), m.path("my llvm"));
        command
    };
    install("--jobs 1").succeeds();
    let prefix = m.run("prefix").env(env::SOURCE.name(), m.path("my llvm")).succeeds();
    fs_err::rename(prefix.trim_end(), m.prefix()).unwrap();
    m.matches_usual(2);
    m.write("my llvm/compiler-rt/lib/builtins/absvdi2.c", "");
    install("").refuses(&["LLVM's sources are not those of gpuroot.lock"]);
}
