//! `--time`: where a link went.

use std::fmt;
use std::sync::Mutex;
use std::time::{Duration, Instant};

pub struct Timing {
    started: Instant,
    /// Each phase with its total time and how often it ran, in the order in which they first ended.
    phases: Mutex<Vec<(&'static str, Duration, usize)>>,
}

impl Default for Timing {
    fn default() -> Self {
        Self { started: Instant::now(), phases: Mutex::default() }
    }
}

impl Timing {
    pub fn phase<T>(&self, name: &'static str, work: impl FnOnce() -> T) -> T {
        let started = Instant::now();
        let result = work();
        let (elapsed, mut phases) = (started.elapsed(), self.phases.lock().unwrap());
        match phases.iter_mut().find(|phase| phase.0 == name) {
            Some((_, total, count)) => (*total, *count) = (*total + elapsed, *count + 1),
            None => phases.push((name, elapsed, 1)),
        }
        result
    }
}

impl fmt::Display for Timing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (name, total, count) in self.phases.lock().unwrap().iter() {
            let repeats = if *count > 1 { format!(" ({count} times)") } else { String::new() };
            writeln!(f, "{:>10.1} ms  {name}{repeats}", total.as_secs_f64() * 1e3)?;
        }
        write!(f, "{:>10.1} ms  elapsed", self.started.elapsed().as_secs_f64() * 1e3)
    }
}
