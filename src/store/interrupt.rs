//! A clean stop on Ctrl-C: the programs that gpuroot started end, unfinished folders go, and it dies of the signal.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use anyhow::{Context, Result};
use libc::{SIGHUP, SIGINT, SIGTERM, c_int};
use signal_hook::iterator::Signals;
use tempfile::TempDir;

static UNFINISHED: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

/// Its first use starts the watch, so a command that leaves nothing behind never pays for one.
static STOPPING: LazyLock<Arc<AtomicBool>> = LazyLock::new(|| {
    let stopping = Arc::new(AtomicBool::new(false));
    let wanted: Vec<_> = [SIGINT, SIGTERM, SIGHUP].into_iter().filter(|&signal| !is_ignored(signal)).collect();
    let mut signals = Signals::new(&wanted).expect("these signals can be caught");
    for signal in wanted {
        signal_hook::flag::register(signal, stopping.clone()).expect("these signals can be caught");
    }
    std::thread::spawn(move || signals.forever().next().map(stop));
    stopping
});

/// While it lives, a signal removes the folder. Drop it before moving anything out of there.
#[must_use]
pub struct Unfinished(PathBuf);

impl Unfinished {
    pub fn new(dir: &Path) -> Self {
        unfinished().push(dir.to_owned());
        Self(dir.to_owned())
    }
}

impl Drop for Unfinished {
    fn drop(&mut self) {
        unfinished().retain(|dir| *dir != self.0);
    }
}

/// A temporary folder that goes on drop and on a signal alike.
pub struct Scratch {
    dir: TempDir,
    _unfinished: Unfinished,
}

impl Scratch {
    pub fn new() -> Result<Self> {
        let dir = TempDir::with_prefix("gpuroot-").context("cannot create a temporary folder")?;
        Ok(Self { _unfinished: Unfinished::new(dir.path()), dir })
    }

    pub fn path(&self) -> &Path {
        self.dir.path()
    }
}

/// Never returns once a signal has come, so that work cut short is neither published nor reported as a failure.
fn unfinished() -> MutexGuard<'static, Vec<PathBuf>> {
    while STOPPING.load(Ordering::SeqCst) {
        std::thread::park();
    }
    UNFINISHED.lock().unwrap_or_else(PoisonError::into_inner)
}

fn stop(signal: c_int) {
    const ATTEMPTS: usize = 10;
    let dirs = UNFINISHED.lock().unwrap_or_else(PoisonError::into_inner);
    // Other threads may still start a program or write a file.
    for _ in 0..ATTEMPTS {
        let children = children();
        for &child in &children {
            // SAFETY: it only sends a signal.
            unsafe { libc::kill(child, signal) };
        }
        dirs.iter().for_each(|dir| drop(std::fs::remove_dir_all(dir)));
        if children.is_empty() && !dirs.iter().any(|dir| dir.exists()) {
            break;
        }
        std::thread::sleep(Duration::from_millis(20));
    }
    drop(signal_hook::low_level::emulate_default_handler(signal));
}

/// A terminal signals them too, but `kill` and most job runners do not.
fn children() -> Vec<libc::pid_t> {
    let threads = std::fs::read_dir("/proc/self/task").into_iter().flatten().flatten();
    let lists: String = threads.flat_map(|thread| std::fs::read_to_string(thread.path().join("children"))).collect();
    lists.split_whitespace().flat_map(str::parse).collect()
}

/// As under `nohup`.
fn is_ignored(signal: c_int) -> bool {
    // SAFETY: without a new action it only reads the present one, into a plain structure.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut action);
        action.sa_sigaction == libc::SIG_IGN
    }
}
