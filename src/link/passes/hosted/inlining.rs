//! Keeps large hosted functions apart.
//!
//! LLVM inlines any function that has one caller, so `main` swallows whole libraries. That saves a call that costs
//! next to nothing beside such a body, but the back ends take more than linear time on the result, and every edit
//! compiles all of it again.

use rustc_hash::FxHashMap;

use crate::llvm::{Function, Module};

/// In instructions, with all that would be inlined into it.
const LARGE: usize = 300;
/// Several passes take minutes over a function with more instructions. It stays as the compiler optimised it.
const ENORMOUS: usize = 20_000;

pub fn keep_large_functions_apart(module: &Module) {
    let hosted = super::functions::hosted(module);
    let (hosted, others): (Vec<_>, Vec<_>) =
        module.functions().into_iter().partition(|function| hosted.contains(function));
    let mut sizes = others.into_iter().map(|function| (function, 0)).collect();
    for function in hosted {
        size_in_caller(function, &mut sizes);
        if is_enormous(function) {
            for (flag, on) in
                [("optnone", true), ("noinline", true), ("alwaysinline", false), ("optsize", false), ("minsize", false)]
            {
                function.set_flag(flag, on);
            }
        }
    }
}

pub fn is_enormous(function: Function) -> bool {
    function.instructions().nth(ENORMOUS).is_some()
}

/// What `function` adds to its only caller: nothing if it has others, or is now kept apart.
fn size_in_caller<'c>(function: Function<'c>, sizes: &mut FxHashMap<Function<'c>, usize>) -> usize {
    if let Some(&size) = sizes.get(&function) {
        return size;
    }
    sizes.insert(function, 0);
    if !function.is_local() || function.users().len() != 1 || function.has_flag("noinline") {
        return 0;
    }
    let size = function.instructions().count()
        + function.callees().map(|(_, callee)| size_in_caller(callee, sizes)).sum::<usize>();
    if size >= LARGE && !function.has_flag("alwaysinline") {
        function.set_flag("noinline", true);
        return 0;
    }
    sizes.insert(function, size);
    size
}
