//! The owner of types and constants, and the collector of LLVM's errors.

use std::cell::RefCell;
use std::ffi::c_void;
use std::sync::Mutex;

use anyhow::{Result, bail};
use llvm_sys::LLVMDiagnosticSeverity;
use llvm_sys::prelude::{LLVMContextRef, LLVMDiagnosticInfoRef};

use super::api::take_message;

type Errors = RefCell<Vec<String>>;

static WARNINGS: Mutex<Vec<String>> = Mutex::new(Vec::new());

/// Hands over what LLVM has warned of since the last call, in any thread. Another call waits for this one to end.
pub fn drain_warnings(tell: impl FnMut(String)) {
    WARNINGS.lock().unwrap().drain(..).for_each(tell);
}

/// One thread's LLVM.
pub struct Context {
    pub(super) raw: LLVMContextRef,
    /// Boxed because LLVM keeps its address.
    errors: Box<Errors>,
}

impl Default for Context {
    fn default() -> Self {
        let context = Self { raw: call!(core::LLVMContextCreate()), errors: Box::default() };
        let errors = (&raw const *context.errors).cast_mut().cast();
        call!(core::LLVMContextSetDiagnosticHandler(context.raw, Some(record), errors));
        call!(core::LLVMContextSetDiscardValueNames(context.raw, 1));
        context
    }
}

impl Context {
    /// They cost time, and matter only to someone who reads the IR.
    pub fn keep_value_names(&self) {
        call!(core::LLVMContextSetDiscardValueNames(self.raw, 0));
    }

    /// Fails with whatever errors LLVM has reported since the last check, or if the last call `failed`.
    pub(super) fn check(&self, failed: bool) -> Result<()> {
        let mut errors = self.errors.take();
        errors.dedup();
        if failed || !errors.is_empty() {
            bail!("{}", errors.join("\n  "));
        }
        Ok(())
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        call!(core::LLVMContextDispose(self.raw));
    }
}

/// A handler also receives every remark that nobody asked for.
extern "C" fn record(diagnostic: LLVMDiagnosticInfoRef, errors: *mut c_void) {
    let text = || {
        let text = take_message(call!(core::LLVMGetDiagInfoDescription(diagnostic)));
        text.trim().trim_start_matches("<unknown>:0:0: ").to_owned()
    };
    match call!(core::LLVMGetDiagInfoSeverity(diagnostic)) {
        // SAFETY: this is the box of the context that is calling.
        LLVMDiagnosticSeverity::LLVMDSError => unsafe { &*errors.cast::<Errors>() }.borrow_mut().push(text()),
        LLVMDiagnosticSeverity::LLVMDSWarning => WARNINGS.lock().unwrap().push(text()),
        _ => {}
    }
}
