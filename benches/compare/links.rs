//! The sections that time links.

use std::path::{Path, PathBuf};
use std::process::Command;

use gpuroot::conformance::{self, Sample, Suite, Workshop};
use gpuroot::driver::Language;

use crate::Options;
use crate::common::{SETTINGS, Scratch};
use crate::measure::{against, attempt_within, median, repeat, seconds, show, table, verdict, with_memory};
use crate::toolchain::{Toolchain, empty_cache};
use crate::workloads::Workload;

/// Each workload's goals: after an edit, with an empty cache, and with nothing changed.
const GOALS: [(&str, [f64; 3]); 6] = [
    ("hello", [1.5, 1.5, 10.0]),
    ("format", [10.0, 8.0, 50.0]),
    ("containers", [10.0, 8.0, 100.0]),
    ("kernels", [8.0, 1.5, 100.0]),
    ("zlib", [4.0, 1.5, 100.0]),
    ("archive", [10.0, 8.0, 50.0]),
];

/// ptxas can take the reference hours over one test. It is stopped after so many times gpuroot's time, or after
/// `LEAST_PATIENCE` seconds, and that counts as its time.
const PATIENCE: f64 = 5.0;
const LEAST_PATIENCE: f64 = 15.0;

fn is_chosen(name: &str, options: &Options) -> bool {
    options.only.is_empty() || options.only.iter().any(|chosen| chosen == name)
}

fn from_nothing(linker: &mut Command) -> f64 {
    empty_cache();
    seconds(linker)
}

pub fn edit_loop(options: &Options) {
    let [reference, ours] = Toolchain::pair(&options.reference, "sm_90");
    table("NVIDIA links", "Workload | Reference | After a one-line edit | Empty cache | Nothing changed");
    for (name, goals) in GOALS.into_iter().filter(|(name, _)| is_chosen(name, options)) {
        let workload = Workload::new(name, 1, options);
        let (mut theirs, mut built) = (workload.build(&reference), workload.build(&ours));
        let baseline = repeat(|| seconds(&mut theirs.linker));
        let empty = repeat(|| from_nothing(&mut built.linker));
        let unchanged = repeat(|| seconds(&mut built.linker));
        let mut value = 100;
        let edited = repeat(|| {
            value += 1;
            built.edit(value);
            seconds(&mut built.linker)
        });
        let cells = [edited, empty, unchanged].into_iter().zip(goals).map(|(time, goal)| against(baseline, time, goal));
        println!("| {name} | {} | {} |", show(baseline), cells.collect::<Vec<_>>().join(" | "));
    }
}

/// The reference cannot link this program, so the yardstick is ptxas alone on its whole PTX.
pub fn iostream(options: &Options) {
    let [_, ours] = Toolchain::pair(&options.reference, "sm_90");
    let workload = Workload::new("iostream", 1, options);
    let mut built = workload.build(&ours);
    let link = repeat(|| from_nothing(&mut built.linker));
    seconds(built.linker.arg("--lto-emit-asm"));
    let ptxas = gpuroot::toolchain::cuda(&SETTINGS).unwrap().ptxas;
    let mut ptxas = workload.scratch.command(ptxas, "-m64 -c -O2 -arch sm_90 -o whole.cubin");
    ptxas.arg(built.output());
    let whole = repeat(|| seconds(&mut ptxas));
    table("Streams on NVIDIA", "ptxas on the whole program | Link with an empty cache");
    println!("| {} | {} |", show(whole), against(whole, link, 20.0));
}

pub fn amdgpu(options: &Options) {
    let [reference, ours] = Toolchain::pair(&options.reference, "gfx90a");
    table("AMD links", "Workload | ld.lld | Empty cache");
    let goals = GOALS.map(|(name, _)| (name, 1.0)).into_iter().chain([("iostream", 2.0)]);
    for (name, goal) in goals.filter(|(name, _)| is_chosen(name, options)) {
        let workload = Workload::new(name, 1, options);
        let (mut theirs, mut built) = (workload.build(&reference), workload.build(&ours));
        let baseline = repeat(|| seconds(&mut theirs.linker));
        let empty = repeat(|| from_nothing(&mut built.linker));
        println!("| {name} | {} | {} |", show(baseline), against(baseline, empty, goal));
    }
}

pub fn scale(options: &Options) {
    let [reference, ours] = Toolchain::pair(&options.reference, "sm_90");
    table(
        "Ten times the size, with an empty cache",
        "Workload | 1× | 10× | Growth (goal: 11 at most) | Reference at 10×",
    );
    for name in ["kernels", "archive"].into_iter().filter(|name| is_chosen(name, options)) {
        let measure = |workload: &Workload, toolchain, runs| {
            let mut built = workload.build(toolchain);
            let run = |_| {
                empty_cache();
                with_memory(&mut built.linker)
            };
            let (times, sizes): (Vec<_>, Vec<_>) = (0..runs).map(run).unzip();
            (median(times), sizes.into_iter().fold(0.0, f64::max))
        };
        let (usual, large) = (Workload::new(name, 1, options), Workload::new(name, 10, options));
        let [one, ten, theirs] = [measure(&usual, &ours, 3), measure(&large, &ours, 1), measure(&large, &reference, 1)];
        let cell = |(time, megabytes)| format!("{}, {megabytes:.0} MB", show(time));
        let (time, memory) = (ten.0 / one.0, ten.1 / one.1);
        let growth = format!("{time:.1}× time, {memory:.1}× memory{}", verdict(time.max(memory) <= 11.0));
        println!(
            "| {name} | {} | {}{} | {growth} | {} |",
            cell(one),
            cell(ten),
            verdict(ten.1 <= theirs.1),
            cell(theirs)
        );
    }
    println!("\nMemory is the peak sum of the resident sizes of a link's processes, sampled every 20 ms.");
}

/// Both linkers get the same objects, built without RTTI because the reference has none.
pub fn libcxx(options: &Options) {
    let toolchains = Toolchain::pair(&options.reference, "sm_90");
    let dir = Path::new(env!("CARGO_TARGET_TMPDIR")).join("conformance");
    let flags = vec!["-O2".into(), "-fno-rtti".into()];
    let workshop = Workshop::new(SETTINGS.clone(), "sm_90".parse().unwrap(), &dir, flags).unwrap();
    let sample = Sample { size: Some(options.tests), seed: options.seed, ..Sample::default() };
    let compiled = conformance::compile(&workshop, Suite::Libcxx, &sample).unwrap().0;
    let scratch = Scratch::new();
    let [reference, ours] = &toolchains;
    let linker = |toolchain: &Toolchain, object: &PathBuf| {
        empty_cache();
        toolchain.linker(Language::Cxx, std::slice::from_ref(object), &scratch.path("out"), true)
    };
    // The reference's time, whether it was stopped, and gpuroot's time.
    let time = |object| {
        let ours = seconds(&mut linker(ours, object));
        let patience = LEAST_PATIENCE.max(ours * PATIENCE);
        let theirs = attempt_within(&linker(reference, object), patience)?;
        Some((theirs, theirs >= patience, ours))
    };
    let (mut times, mut worst) = (Vec::new(), (f64::INFINITY, ""));
    for (case, object) in &compiled {
        let Some((theirs, is_stopped, ours)) = time(object) else { continue };
        eprintln!("{}: {} against {}", case.name, show(ours), show(theirs));
        times.push((theirs, is_stopped, ours));
        // One noisy run must not decide the worst case.
        let again = std::iter::from_fn(|| time(object)).take(if theirs < ours { 4 } else { 0 });
        let ratio = median(again.map(|(theirs, _, ours)| theirs / ours).chain([theirs / ours]).collect());
        worst = std::cmp::min_by(worst, (ratio, &case.name), |a, b| a.0.total_cmp(&b.0));
    }
    let (all, failed) = (compiled.len(), compiled.len() - times.len());
    table(
        &format!("{all} libc++ tests with an empty cache; the reference fails on {failed}"),
        "Tests | Count | Reference | gpuroot",
    );
    for (name, with_stopped) in [("All that it does not fail on", true), ("Those that it is not stopped on", false)] {
        let chosen = || times.iter().filter(|(_, is_stopped, _)| with_stopped || !is_stopped);
        let (theirs, ours): (f64, f64) = (chosen().map(|time| time.0).sum(), chosen().map(|time| time.2).sum());
        let ours =
            if with_stopped { against(theirs, ours, 4.0) } else { format!("{}, {:.1}×", show(ours), theirs / ours) };
        println!("| {name} | {} | {} | {ours} |", chosen().count(), show(theirs));
    }
    println!("\nThe lowest ratio is {:.2}× (goal 0.91){}, for {}.", worst.0, verdict(worst.0 * 1.1 >= 1.0), worst.1);
}
