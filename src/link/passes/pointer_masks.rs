//! `llvm.ptrmask`, which clang aligns `va_arg` with, crashes NVPTX once it learns that the pointer is to the stack.

use crate::llvm::{Module, Opcode, Shape};

pub fn replace(module: &Module) {
    let masks = module.functions().into_iter().filter(|function| function.name().starts_with("llvm.ptrmask."));
    for call in masks.flat_map(|function| function.calls()) {
        let (&[pointer, mask], Shape::Pointer { .. }) = (&call.arguments()[..], call.ty().shape()) else { continue };
        let builder = module.build_before(*call);
        let address = builder.convert(pointer, mask.ty(), false);
        let masked = builder.binary(Opcode::LLVMAnd, address, mask);
        call.replace_with(builder.offset(pointer, builder.binary(Opcode::LLVMSub, masked, address)));
    }
}
