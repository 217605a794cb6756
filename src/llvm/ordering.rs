//! The order that atomic loads and stores impose.

use llvm_sys::LLVMAtomicOrdering as Ordering;

use super::{Instruction, Module, Opcode};

impl<'c> Module<'c> {
    /// If `access` is a load or a store that orders others, makes it a relaxed one and lets full fences do that.
    pub fn order_by_fences(&self, access: Instruction<'c>) {
        let is_load = match access.opcode() {
            Opcode::LLVMLoad => true,
            Opcode::LLVMStore => false,
            _ => return,
        };
        let fence_first = match call!(core::LLVMGetOrdering(access.raw())) {
            Ordering::LLVMAtomicOrderingAcquire => false,
            Ordering::LLVMAtomicOrderingRelease | Ordering::LLVMAtomicOrderingSequentiallyConsistent => true,
            _ => return,
        };
        call!(core::LLVMSetOrdering(access.raw(), Ordering::LLVMAtomicOrderingMonotonic));
        if fence_first {
            self.build_before(access).fence();
        }
        if is_load {
            self.build_before(Instruction::new(call!(core::LLVMGetNextInstruction(access.raw())))).fence();
        }
    }
}
