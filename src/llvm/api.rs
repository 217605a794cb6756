//! Loads libLLVM and calls into it.

use std::ffi::{CStr, CString, c_char};
use std::path::Path;
use std::sync::{Mutex, OnceLock};

use anyhow::{Context, Result};
use libloading::Library;

static LIBRARY: OnceLock<Library> = OnceLock::new();

/// Calls a function of the loaded library, with the signature that llvm-sys declares for it.
macro_rules! call {
    (@infer $argument:expr) => { _ };
    ($($module:ident)::+ ($($argument:expr),* $(,)?)) => {{
        static ADDRESS: std::sync::OnceLock<usize> = std::sync::OnceLock::new();
        let address = *ADDRESS.get_or_init(|| $crate::llvm::api::address([$(stringify!($module)),+]));
        // The closure only names a type. It is never called, so nothing links against LLVM.
        let signature = || -> unsafe extern "C" fn($(call!(@infer $argument)),*) -> _ { llvm_sys::$($module)::+ };
        #[allow(unused_unsafe)]
        // SAFETY: the signature is llvm-sys's, and the handle types only pass live objects of the right kind.
        unsafe { $crate::llvm::api::typed(signature, address)($($argument),*) }
    }};
}

pub(super) fn address<const N: usize>(path: [&str; N]) -> usize {
    let name = path[N - 1];
    let library = LIBRARY.get().expect("llvm::load comes before any other use of LLVM");
    // SAFETY: the symbol is only read as an address.
    let symbol = unsafe { library.get::<*const ()>(name) };
    *symbol.unwrap_or_else(|_| panic!("libLLVM lacks {name}")) as usize
}

/// # Safety
/// `F` must be the type of the function at `address`.
pub(super) unsafe fn typed<F>(_signature: impl Fn() -> F, address: usize) -> F {
    unsafe { std::mem::transmute_copy(&address) }
}

/// Loads libLLVM for the rest of the process, with both GPU back ends. Later calls do nothing.
pub fn load(path: &Path) -> Result<()> {
    static LOADING: Mutex<()> = Mutex::new(());
    let _one_at_a_time = LOADING.lock();
    if LIBRARY.get().is_some() {
        return Ok(());
    }
    // SAFETY: libLLVM's initialisers only register its options.
    let library = unsafe { Library::new(path) }.with_context(|| format!("cannot load {}", path.display()))?;
    for target in ["NVPTX", "AMDGPU"] {
        for part in ["TargetInfo", "Target", "TargetMC", "AsmPrinter", "AsmParser"] {
            // SAFETY: each of these takes and returns nothing. A missing back end shows in `Machine::new`.
            if let Ok(register) = unsafe { library.get::<extern "C" fn()>(format!("LLVMInitialize{target}{part}")) } {
                register();
            }
        }
    }
    LIBRARY.get_or_init(|| library);
    // Otherwise reading bitcode with debug information verifies it, and ends the process before it can be mended.
    set_options(&["-disable-auto-upgrade-debug-info"]);
    Ok(())
}

/// The loaded library's, such as `22.1.8`.
pub fn version() -> String {
    version_numbers().map(|number| number.to_string()).join(".")
}

pub fn major() -> u32 {
    version_numbers()[0]
}

fn version_numbers() -> [u32; 3] {
    let (mut major, mut minor, mut patch) = (0, 0, 0);
    call!(core::LLVMGetVersion(&raw mut major, &raw mut minor, &raw mut patch));
    [major, minor, patch]
}

/// Sets `-mllvm` options for the whole process, before any thread uses LLVM.
pub fn set_options(options: &[&str]) {
    let words: Vec<CString> = ["gpuroot"].iter().chain(options).map(|word| c_string(word)).collect();
    let pointers: Vec<_> = words.iter().map(|word| word.as_ptr()).collect();
    call!(support::LLVMParseCommandLineOptions(pointers.len() as i32, pointers.as_ptr(), c"".as_ptr()));
}

/// `text` up to its first NUL, which is all that C would see.
pub(super) fn c_string(text: &str) -> CString {
    CString::new(text.split('\0').next().unwrap_or_default()).unwrap_or_default()
}

/// Copies a NUL-ended string that LLVM still owns. Null is the empty string.
pub(super) fn copy_text(text: *const c_char) -> String {
    // SAFETY: callers pass what LLVM has just returned.
    if text.is_null() { String::new() } else { unsafe { CStr::from_ptr(text) }.to_string_lossy().into_owned() }
}

/// Copies and frees a message.
pub(super) fn take_message(message: *mut c_char) -> String {
    let text = copy_text(message);
    call!(core::LLVMDisposeMessage(message));
    text
}

/// Copies the bytes from a function that returns a pointer and stores a length.
pub(super) fn copy_bytes(get: impl FnOnce(*mut usize) -> *const c_char) -> Vec<u8> {
    let mut length = 0;
    let start = get(&raw mut length);
    // SAFETY: LLVM has just returned `length` bytes at `start`.
    if length == 0 { Vec::new() } else { unsafe { std::slice::from_raw_parts(start.cast(), length) }.to_vec() }
}

pub(super) fn copy_counted_text(get: impl FnOnce(*mut usize) -> *const c_char) -> String {
    String::from_utf8_lossy(&copy_bytes(get)).into_owned()
}

/// Copies and frees a memory buffer.
pub(super) fn take_buffer(buffer: llvm_sys::prelude::LLVMMemoryBufferRef) -> Vec<u8> {
    let bytes = copy_bytes(|length| {
        // SAFETY: `length` points at a local of `copy_bytes`.
        unsafe { *length = call!(core::LLVMGetBufferSize(buffer)) };
        call!(core::LLVMGetBufferStart(buffer))
    });
    call!(core::LLVMDisposeMemoryBuffer(buffer));
    bytes
}

/// Collects one of LLVM's linked lists, so that the caller may change it on the way.
pub(super) fn list<T, U>(first: *mut T, next: impl Fn(*mut T) -> *mut T, wrap: impl Fn(*mut T) -> U) -> Vec<U> {
    let present = |item: *mut T| (!item.is_null()).then_some(item);
    std::iter::successors(present(first), |&item| present(next(item))).map(wrap).collect()
}

/// Collects the `count` handles that `fill` stores.
pub(super) fn array<T>(count: u32, fill: impl FnOnce(*mut *mut T)) -> Vec<*mut T> {
    let mut items = vec![std::ptr::null_mut(); count as usize];
    fill(items.as_mut_ptr());
    items
}
