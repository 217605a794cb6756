//! The sections that time links.

use std::path::{Path, PathBuf};
use std::process::Command;

use gpuroot::conformance::{self, Sample, Suite, Workshop};
use gpuroot::driver::Language;

use crate::Options;
use crate::common::{SETTINGS, Scratch};
use crate::measure::{against, attempt, attempt_within, median, repeat, seconds, show, table, verdict, with_memory};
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

/// ptxas can take half an hour over one test. One that the reference has not linked after so many seconds is left out.
const REFERENCE_PATIENCE: u32 = 10;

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
    let time = |object| {
        let theirs = attempt_within(&linker(reference, object), REFERENCE_PATIENCE)?;
        Some([theirs, theirs.and_then(|_| attempt(&mut linker(ours, object)))])
    };
    let mut left_out = 0;
    let (mut linked, mut totals, mut worst) = ([0, 0], [0.0, 0.0], (f64::INFINITY, ""));
    for (case, object) in &compiled {
        let Some(first) = time(object) else {
            left_out += 1;
            continue;
        };
        linked = [0, 1].map(|side| linked[side] + usize::from(first[side].is_some()));
        let [Some(theirs), Some(ours)] = first else { continue };
        totals = [totals[0] + theirs, totals[1] + ours];
        let mut ratios = vec![theirs / ours];
        // One noisy run must not decide the worst case.
        while ratios[0] < 1.0 && ratios.len() < 5 {
            let [theirs, ours] = time(object).unwrap().map(Option::unwrap);
            ratios.push(theirs / ours);
        }
        worst = std::cmp::min_by(worst, (median(ratios), &case.name), |a, b| a.0.total_cmp(&b.0));
    }
    let title = format!(
        "{} libc++ tests, each with an empty cache; {left_out} take the reference over {REFERENCE_PATIENCE} s and are left out",
        compiled.len()
    );
    table(
        &title,
        "Reference links | gpuroot links, of those | Reference, where both link | gpuroot | Lowest ratio (goal 0.91)",
    );
    let lowest = format!("{:.2}×{} ({})", worst.0, verdict(worst.0 * 1.1 >= 1.0), worst.1);
    println!(
        "| {} | {} | {} | {} | {lowest} |",
        linked[0],
        linked[1],
        show(totals[0]),
        against(totals[0], totals[1], 4.0)
    );
}
