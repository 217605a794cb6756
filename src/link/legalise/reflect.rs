//! The back end reads the text of a question such as `__nvvm_reflect("__CUDA_ARCH")`, and crashes if another unit owns it.

use crate::llvm::{Linkage, Module};

/// Run this before a unit loses its copies of others' constants.
pub fn keep_questions(module: &Module) {
    let names = ["llvm.nvvm.reflect", "__nvvm_reflect", "__nvvm_reflect_ocl"];
    let calls = names.into_iter().filter_map(|name| module.get(name)?.as_function()).flat_map(|asker| asker.calls());
    let questions = calls.filter_map(|call| call.arguments().first()?.as_constant()?.base());
    for question in questions.filter(|question| question.linkage() == Linkage::AvailableExternally) {
        question.set_linkage(Linkage::Internal);
    }
}
