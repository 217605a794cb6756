//! One limit on the work that runs at once, whether in LLVM's threads or in ptxas.

use std::cmp::Reverse;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Condvar, LazyLock, Mutex, OnceLock, mpsc};
use std::thread::{Builder, Scope, ScopedJoinHandle};

use anyhow::Result;

/// LLVM recurses as deep as its input is nested. Only what is touched takes memory.
const STACK_BYTES: usize = 256 << 20;

/// What a thread takes of the address space: its stack, and what malloc reserves for it.
const THREAD_BYTES: usize = STACK_BYTES + (128 << 20);

/// As `ulimit -v` sets it.
fn address_space() -> usize {
    rustix::process::getrlimit(rustix::process::Resource::As).current.map_or(usize::MAX, |bytes| bytes as usize)
}

pub struct Jobs {
    limit: usize,
    make: Option<jobserver::Client>,
    reserved: Mutex<u64>,
    released: Condvar,
    memory: LazyLock<u64>,
}

/// Starts a thread whose stack is large enough for LLVM.
fn spawn<'s, T: Send + 's>(
    scope: &'s Scope<'s, '_>,
    work: impl FnOnce() -> T + Send + 's,
) -> std::io::Result<ScopedJoinHandle<'s, T>> {
    Builder::new().stack_size(STACK_BYTES.min(address_space() / 8)).spawn_scoped(scope, work)
}

/// Runs `work` on such a thread, and waits for it.
pub fn with_large_stack<T: Send>(work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    std::thread::scope(|scope| spawn(scope, work)?.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
}

/// make's jobserver. Call this before the process opens any file, as it is named by descriptor numbers.
pub fn inherited_jobserver() -> Option<jobserver::Client> {
    // SAFETY: the descriptors are inherited, nothing else uses them, and they are checked to be a pipe.
    unsafe { jobserver::Client::from_env_ext(true) }.client.ok()
}

impl Jobs {
    pub fn new(threads: Option<usize>, make: Option<jobserver::Client>) -> Self {
        let limit = threads.unwrap_or_else(|| std::thread::available_parallelism().map_or(1, usize::from));
        // Further threads leave three quarters of a capped address space to the work.
        let limit = limit.min(1 + address_space() / 4 / THREAD_BYTES);
        Self { limit, make, reserved: Mutex::new(0), released: Condvar::new(), memory: LazyLock::new(free_memory) }
    }

    /// Applies `work` to each item, the heaviest first. The calling thread takes part, as it holds make's token.
    ///
    /// Of several failures the heaviest item's is given, so the message does not depend on the number of threads.
    pub fn map<T: Sync, U: Send + Sync>(
        &self,
        items: &[T],
        weight: impl Fn(&T) -> usize,
        work: impl Fn(usize, &T) -> Result<U> + Sync,
    ) -> Result<Vec<U>> {
        let mut order: Vec<usize> = (0..items.len()).collect();
        order.sort_by_key(|&index| Reverse(weight(&items[index])));
        let mut results: Vec<OnceLock<Result<U>>> = items.iter().map(|_| OnceLock::new()).collect();
        let next = AtomicUsize::new(0);
        self.run_on_each_thread(self.limit.min(items.len()).saturating_sub(1), || {
            while let Some(&index) = order.get(next.fetch_add(1, Ordering::Relaxed)) {
                if results[index].get_or_init(|| work(index, &items[index])).is_err() {
                    next.store(items.len(), Ordering::Relaxed);
                }
            }
        })?;
        let failed = order.into_iter().find(|&index| matches!(results[index].get(), Some(Err(_))));
        if let Some(Err(error)) = failed.and_then(|index| results[index].take()) {
            return Err(error);
        }
        results.into_iter().filter_map(OnceLock::into_inner).collect()
    }

    /// Runs `work`, and `other` at the same time if the limit allows.
    pub fn beside<T: Send + Sync>(&self, other: impl Fn() + Sync, work: impl Fn() -> Result<T> + Sync) -> Result<T> {
        let either = |_, &is_work: &bool| {
            if is_work {
                return work().map(Some);
            }
            other();
            Ok(None)
        };
        Ok(self.map(&[false, true], |_| 0, either)?.pop().flatten().expect("the work has a result"))
    }

    /// Runs `drain` here, and on up to `extra` more threads as make grants tokens for them.
    fn run_on_each_thread(&self, extra: usize, drain: impl Fn() + Sync) -> Result<()> {
        let (granted, tokens) = mpsc::channel();
        let tokens = Mutex::new(tokens);
        let make = self.make.clone().filter(|_| extra > 0);
        let requests = make.map(|make| make.into_helper_thread(move |token| drop(granted.send(token)))).transpose()?;
        std::thread::scope(|scope| {
            for _ in 0..extra {
                requests.iter().for_each(jobserver::HelperThread::request_token);
                spawn(scope, || {
                    let token = self.make.as_ref().map(|_| tokens.lock().unwrap().recv());
                    if matches!(token, None | Some(Ok(Ok(_)))) {
                        drain();
                    }
                })?;
            }
            drain();
            // Threads that still wait for a token give up.
            drop(requests);
            Ok(())
        })
    }

    /// Runs `work` once the `bytes` that it will take fit beside the other reservations. One always fits.
    pub fn with_memory<T>(&self, bytes: u64, work: impl FnOnce() -> T) -> T {
        let must_wait = |reserved: &mut u64| *reserved > 0 && *reserved + bytes > *self.memory;
        *self.released.wait_while(self.reserved.lock().unwrap(), must_wait).unwrap() += bytes;
        let result = work();
        *self.reserved.lock().unwrap() -= bytes;
        self.released.notify_all();
        result
    }
}

fn free_memory() -> u64 {
    let Ok(mut system) = sysinfo::System::new() else { return u64::MAX };
    system.refresh_memory();
    let in_container = system.cgroup_limits().map(|limits| limits.total_memory.saturating_sub(limits.rss));
    system.available_memory().min(in_container.unwrap_or(u64::MAX))
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    /// The most items that were at work together, each taking `bytes`.
    fn peak(jobs: &Jobs, bytes: u64) -> usize {
        let (running, peak) = (AtomicUsize::new(0), AtomicUsize::new(0));
        let work = |index: usize, _: &u8| {
            jobs.with_memory(bytes, || {
                peak.fetch_max(running.fetch_add(1, Ordering::SeqCst) + 1, Ordering::SeqCst);
                std::thread::sleep(Duration::from_millis(5));
                running.fetch_sub(1, Ordering::SeqCst);
            });
            Ok(index)
        };
        assert_eq!(jobs.map(&[0; 24], |_| 1, work).unwrap(), (0..24).collect::<Vec<_>>());
        peak.into_inner()
    }

    fn jobs(threads: usize, tokens: Option<usize>) -> Jobs {
        let make = tokens.map(|tokens| jobserver::Client::new(tokens).unwrap());
        Jobs { memory: LazyLock::new(|| 100), ..Jobs::new(Some(threads), make) }
    }

    #[test]
    fn threads_tokens_and_memory_each_limit_the_jobs() {
        assert!(peak(&jobs(3, None), 1) <= 3);
        assert_eq!(peak(&jobs(8, Some(0)), 1), 1);
        assert!(peak(&jobs(8, Some(2)), 1) <= 3);
        assert!(peak(&jobs(8, None), 40) <= 2);
        assert_eq!(peak(&jobs(8, None), 500), 1);
    }

    #[test]
    fn tokens_go_back_to_make() {
        let jobs = jobs(8, Some(2));
        peak(&jobs, 1);
        assert_eq!(jobs.make.unwrap().available().unwrap(), 2);
    }
}
