//! Turns LLVM's fatal errors and crashes, which nothing can recover from, into an error message and an exit.

use std::cell::Cell;
use std::ffi::{CStr, c_char, c_int, c_void};
use std::os::fd::IntoRawFd;
use std::sync::atomic::{AtomicI32, Ordering};

use super::api;

/// What brought LLVM down. It is the exit status of a process that reports to a file.
#[derive(Clone, Copy, PartialEq)]
pub enum Blame {
    /// It was reading or merging a file.
    Input = 70,
    /// A pass over the whole program.
    Program,
    /// One of the functions that it was compiling.
    Unit,
}

impl Blame {
    pub fn of(status: std::process::ExitStatus) -> Option<Self> {
        [Self::Input, Self::Program, Self::Unit].into_iter().find(|&blame| status.code() == Some(blame as i32))
    }
}

static REPORT: AtomicI32 = AtomicI32::new(libc::STDERR_FILENO);

type Activity = Option<(Blame, *const str)>;

thread_local! {
    static ACTIVITY: Cell<Activity> = const { Cell::new(None) };
}

/// Runs `work` on an input. If LLVM dies meanwhile on this thread, the message starts with `failure`.
pub fn reported_as<T>(failure: &str, work: impl FnOnce() -> T) -> T {
    unless_blamed(Blame::Input, failure, work)
}

/// The same for any work. If it is part of other work on this thread, the message is that one's.
pub fn unless_blamed<T>(blame: Blame, failure: &str, work: impl FnOnce() -> T) -> T {
    struct Restore(Activity);
    impl Drop for Restore {
        fn drop(&mut self) {
            ACTIVITY.set(self.0);
        }
    }
    let outer = ACTIVITY.get();
    let _restore = Restore(outer);
    ACTIVITY.set(outer.filter(|_| blame != Blame::Input).or(Some((blame, failure))));
    work()
}

/// Sends the message to `file` in place of stderr.
pub fn report_to(file: std::fs::File) {
    REPORT.store(file.into_raw_fd(), Ordering::SeqCst);
}

/// From now on a crash writes one message and exits. libLLVM must be loaded.
pub fn install_handlers() {
    call!(error_handling::LLVMInstallFatalErrorHandler(Some(on_fatal_error)));
    type OnNoMemory = extern "C" fn(*mut c_void, *const c_char, bool);
    // The C API lacks this one.
    let address = api::address(["_ZN4llvm31install_bad_alloc_error_handlerEPFvPvPKcbES0_"]);
    // SAFETY: the mangled name spells this signature.
    let install: extern "C" fn(OnNoMemory, *mut c_void) = unsafe { std::mem::transmute(address) };
    install(on_no_memory, std::ptr::null_mut());
    for signal in [libc::SIGSEGV, libc::SIGBUS, libc::SIGILL, libc::SIGFPE, libc::SIGABRT, libc::SIGTRAP] {
        // SAFETY: the handler only writes and exits. Rust gives each of its threads the alternate stack.
        unsafe {
            let mut action: libc::sigaction = std::mem::zeroed();
            action.sa_sigaction = on_signal as *const () as usize;
            action.sa_flags = libc::SA_ONSTACK;
            libc::sigaction(signal, &action, std::ptr::null_mut());
        }
    }
}

/// Ends the process with success, without the milliseconds that libLLVM's destructors take.
pub fn exit_at_once() -> ! {
    // SAFETY: it only ends the process.
    unsafe { libc::_exit(0) }
}

extern "C" fn on_fatal_error(reason: *const c_char) {
    // SAFETY: LLVM passes a NUL-ended string.
    die(unsafe { CStr::from_ptr(reason) }.to_bytes().trim_ascii());
}

extern "C" fn on_no_memory(_: *mut c_void, _: *const c_char, _: bool) {
    die(b"LLVM ran out of memory");
}

extern "C" fn on_signal(_: c_int) {
    die(b"LLVM crashed");
}

fn die(reason: &[u8]) -> ! {
    let (blame, failure) = ACTIVITY.get().unwrap_or((Blame::Input, "cannot link"));
    // SAFETY: `unless_blamed` keeps the text alive while it is set, and both calls are safe in a signal handler.
    unsafe {
        let parts = [(*failure).as_bytes(), b": ", reason, b"\n"];
        let parts = parts.map(|part| libc::iovec { iov_base: part.as_ptr().cast_mut().cast(), iov_len: part.len() });
        libc::writev(REPORT.load(Ordering::SeqCst), parts.as_ptr(), parts.len() as c_int);
        // Only the parent of a link worker has a use for the special status.
        libc::_exit(if REPORT.load(Ordering::SeqCst) == libc::STDERR_FILENO { 1 } else { blame as i32 })
    }
}
