//! The file that a module says it came from.

use super::Module;

impl Module<'_> {
    pub fn set_source_name(&self, name: &str) {
        call!(core::LLVMSetSourceFileName(self.raw, name.as_ptr().cast(), name.len()));
    }
}
