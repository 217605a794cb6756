//! Blocks, and the jumps and phis between them.

use super::api::list;
use super::value::kind;
use super::{Constant, Function, Instruction, Value};

kind!(Block: Value, as_block, LLVMIsABasicBlock);
kind!(Phi: Instruction, as_phi, LLVMIsAPHINode);

impl<'c> Block<'c> {
    pub fn instructions(self) -> Vec<Instruction<'c>> {
        let first = call!(core::LLVMGetFirstInstruction(self.raw().cast()));
        list(first, |instruction| call!(core::LLVMGetNextInstruction(instruction)), Instruction::new)
    }

    pub fn phis(self) -> Vec<Phi<'c>> {
        self.instructions().into_iter().map_while(|instruction| instruction.as_phi()).collect()
    }

    pub fn function(self) -> Function<'c> {
        Function::new(call!(core::LLVMGetBasicBlockParent(self.raw().cast())))
    }

    pub fn terminator(self) -> Instruction<'c> {
        Instruction::new(call!(core::LLVMGetLastInstruction(self.raw().cast())))
    }

    /// One entry for each jump.
    pub fn successors(self) -> Vec<Self> {
        let terminator = self.terminator().raw();
        let successor = |index| Self::new(call!(core::LLVMGetSuccessor(terminator, index)).cast());
        (0..call!(core::LLVMGetNumSuccessors(terminator))).map(successor).collect()
    }

    /// One entry for each jump.
    pub fn predecessors(self) -> Vec<Self> {
        self.users().into_iter().filter_map(|user| Some(user.as_instruction()?.block())).collect()
    }

    /// Sends this block's jumps to `from` to `to`. Phis stay as they are.
    pub fn redirect(self, from: Self, to: Self) {
        for (_, index) in self.successors().into_iter().zip(0..).filter(|&(successor, _)| successor == from) {
            call!(core::LLVMSetSuccessor(self.terminator().raw(), index, to.raw().cast()));
        }
    }

    /// Makes this the last block of another function.
    pub fn move_to(self, function: Function<'c>) {
        call!(core::LLVMRemoveBasicBlockFromParent(self.raw().cast()));
        call!(core::LLVMAppendExistingBasicBlock(function.raw(), self.raw().cast()));
    }
}

impl<'c> Constant<'c> {
    /// The block, if this is the constant `&&label`.
    pub fn label(self) -> Option<Block<'c>> {
        let is_label = !call!(core::LLVMIsABlockAddress(self.raw())).is_null();
        is_label.then(|| Block::new(call!(core::LLVMGetBlockAddressBasicBlock(self.raw())).cast()))
    }
}

impl<'c> Phi<'c> {
    /// Each value, with the block that it comes from.
    pub fn incoming(self) -> Vec<(Value<'c>, Block<'c>)> {
        let from = |index| Block::new(call!(core::LLVMGetIncomingBlock(self.raw(), index)).cast());
        self.operands().into_iter().zip((0..).map(from)).collect()
    }
}
