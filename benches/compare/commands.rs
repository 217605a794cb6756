//! The section that times each command on a small and a large input.

use std::path::Path;
use std::process::Command;

use gpuroot::env;

use crate::Options;
use crate::common::{Expect, Scratch, exits, repository};
use crate::measure::{repeat, seconds, show, table};
use crate::toolchain::Toolchain;
use crate::workloads::Workload;

pub fn time(options: &Options) {
    on_files(options);
    on_homes();
}

fn on_files(options: &Options) {
    let [_, ours] = Toolchain::pair(&options.reference, "sm_90");
    let workloads =
        [("hello", 1), ("archive", 10), ("kernels", 3)].map(|(name, scale)| Workload::new(name, scale, options));
    let mut built = workloads.each_ref().map(|workload| workload.build(&ours));
    built.iter_mut().for_each(|built| drop(built.linker.succeeds()));
    let scratch = Scratch::new();
    table("Commands on files, with a full cache", "Command | hello | 20,000 members | 600 kernels");
    let row = |name: &str, time: &dyn Fn(&[&Path], &Path) -> f64| {
        let cell = |built: &crate::workloads::Built| {
            let inputs: Vec<_> = built.inputs.iter().map(AsRef::as_ref).collect();
            show(repeat(|| time(&inputs, &built.output())))
        };
        println!("| {name} | {} |", built.each_ref().map(cell).join(" | "));
    };
    for line in [
        "cc -march=sm_90 -O2",
        "cc -march=sm_90 -O2 -Wl,-Map=map,--why-extract=why",
        "cc -march=sm_90 -O2 -Wl,--reproduce=case.tar",
        "inspect",
        "inspect --json",
    ] {
        row(&format!("`{line} OBJECTS`"), &|inputs, _| seconds(scratch.gpuroot(line).args(inputs)));
    }
    row("`inspect IMAGE`", &|_, image| seconds(scratch.gpuroot("inspect").arg(image)));
    scratch.object("broken", "void absent(void); KERNEL go(void) { absent(); }");
    row("A link with an undefined symbol", &|inputs, _| {
        let started = std::time::Instant::now();
        exits(scratch.gpuroot("cc -march=sm_90 -O2 broken.o").args(inputs), 1);
        started.elapsed().as_secs_f64()
    });

    table("Compiling", "Command | An empty file | `iostream` workload");
    scratch.write("empty.cpp", "");
    for gpu in ["-march=sm_90", "-mcpu=gfx90a"] {
        let sources = [scratch.path("empty.cpp"), repository("benches/workloads/iostream/main.cpp")];
        let cells =
            sources.map(|source| show(repeat(|| seconds(scratch.gpuroot(&format!("c++ {gpu} -O2 -c")).arg(&source)))));
        println!("| `c++ {gpu} -O2 -c` | {} |", cells.join(" | "));
    }
}

/// The large home is a copy of the benchmark's. The small one is what is left of it with one component.
fn on_homes() {
    let scratch = Scratch::new();
    scratch.gpuroot("export --with-cuda all.tar.zst").succeeds();
    let command = |line: &str| -> Command {
        let mut command = scratch.gpuroot(line);
        command.env(env::HOME.name(), scratch.path("home"));
        command
    };
    command("import all.tar.zst").succeeds();
    const SMALL: &str = "install nvptx64-nvidia-cuda --component builtins";
    let lines = [
        SMALL,
        "prefix",
        "list --json",
        "doctor",
        "verify",
        "lock",
        "cache prune",
        "completions bash",
        "export --without-llvm part.tar.zst",
        "import part.tar.zst",
    ];
    let time = |line| show(repeat(|| seconds(&mut command(line))));
    let large = lines.map(time);
    let environment = time("env --arch sm_90");
    let removal = show(seconds(&mut command("remove nvptx64-nvidia-cuda amdgcn-amd-amdhsa")));
    // `lock` has made a project that asks for everything.
    ["gpuroot.toml", "gpuroot.lock"].iter().for_each(|file| fs_err::remove_file(scratch.path(file)).unwrap());
    command(SMALL).succeeds();
    table("Commands on a home", "Command | One component | Everything");
    for (line, large) in lines.into_iter().zip(large) {
        println!("| `{line}` | {} | {large} |", time(line));
    }
    println!("| `env --arch sm_90` | | {environment} |");
    println!("| `remove TRIPLE...` | {} | {removal} |", show(seconds(&mut command("remove nvptx64-nvidia-cuda"))));
}
