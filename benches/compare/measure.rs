//! Timing commands, and printing the results.

use std::collections::HashMap;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

/// The seconds that a command takes, or `None` if it fails.
pub fn attempt(command: &mut Command) -> Option<f64> {
    let started = Instant::now();
    let output = command.output().unwrap();
    let seconds = started.elapsed().as_secs_f64();
    if !output.status.success() {
        let message = String::from_utf8_lossy(&output.stderr);
        eprintln!("{} failed: {}", command.get_program().display(), message.lines().next().unwrap_or_default());
    }
    output.status.success().then_some(seconds)
}

/// The same, but a command that has to be stopped after `limit` seconds counts as taking that long.
pub fn attempt_within(command: &Command, limit: f64) -> Option<f64> {
    let mut limited = Command::new("timeout");
    limited.arg(limit.to_string()).arg(command.get_program()).args(command.get_args());
    limited.envs(command.get_envs().filter_map(|(name, value)| Some((name, value?))));
    let started = Instant::now();
    let outcome = attempt(&mut limited);
    if started.elapsed().as_secs_f64() < limit { outcome } else { Some(limit) }
}

pub fn seconds(command: &mut Command) -> f64 {
    attempt(command).unwrap_or_else(|| panic!("{command:?} failed"))
}

pub fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

/// The median of 21 runs of something quick, of 3 runs of something slow, or one run of something very slow.
pub fn repeat(mut run: impl FnMut() -> f64) -> f64 {
    let first = run();
    let more = match first {
        ..0.2 => 20,
        ..1.0 => 6,
        ..15.0 => 2,
        _ => 0,
    };
    median((0..more).map(|_| run()).chain([first]).collect())
}

/// The seconds that a command takes, and the most megabytes that it and its descendants held together.
pub fn with_memory(command: &mut Command) -> (f64, f64) {
    let started = Instant::now();
    let mut child = command.stderr(Stdio::null()).spawn().unwrap();
    let id = child.id();
    std::thread::scope(|scope| {
        let waiter = scope.spawn(|| (child.wait().unwrap(), started.elapsed().as_secs_f64()));
        let mut peak = 0;
        while !waiter.is_finished() {
            peak = resident_kilobytes(id).max(peak);
            std::thread::sleep(Duration::from_millis(20));
        }
        let (status, seconds) = waiter.join().unwrap();
        assert!(status.success(), "{command:?} failed");
        (seconds, peak as f64 / 1024.0)
    })
}

fn resident_kilobytes(root: u32) -> u64 {
    let read = |entry: std::fs::DirEntry| {
        let id: u32 = entry.file_name().to_str()?.parse().ok()?;
        let status = std::fs::read_to_string(entry.path().join("status")).ok()?;
        let field = |name| status.split_once(name)?.1.split_whitespace().next()?.parse::<u64>().ok();
        Some((id, (field("PPid:")? as u32, field("VmRSS:")?)))
    };
    let processes: HashMap<_, _> = std::fs::read_dir("/proc").unwrap().flatten().filter_map(read).collect();
    let descends = |id| std::iter::successors(Some(id), |id| Some(processes.get(id)?.0)).any(|id| id == root);
    processes.iter().filter(|(id, _)| descends(**id)).map(|(_, (_, kilobytes))| kilobytes).sum()
}

/// Starts a table whose columns are separated by `|`.
pub fn table(title: &str, columns: &str) {
    println!("\n### {title}\n\n| {columns} |\n|{}", "---|".repeat(columns.split('|').count()));
}

pub fn show(seconds: f64) -> String {
    match seconds {
        ..0.1 => format!("{:.1} ms", seconds * 1000.0),
        ..1.0 => format!("{:.0} ms", seconds * 1000.0),
        _ => format!("{seconds:.2} s"),
    }
}

/// A mark for a figure that falls short of its goal.
pub fn verdict(is_met: bool) -> &'static str {
    if is_met { "" } else { " **missed**" }
}

/// Our time, and the ratio with its goal.
pub fn against(reference: f64, ours: f64, goal: f64) -> String {
    format!("{}, {:.1}× (goal {goal}){}", show(ours), reference / ours, verdict(reference / ours >= goal))
}
