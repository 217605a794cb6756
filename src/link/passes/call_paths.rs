//! Deep call graphs on AMDGPU.
//!
//! The back end adds up a function's stack and registers along every path of calls from it, one path after another.
//! In a large library that never ends. A call through a pointer ends a path: it counts with the most registers of any
//! function, and leaves the stack's size to the launch, as recursion does.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::llvm::{Call, Function, Module};

const MOST_PATHS: usize = 2000;

pub fn limit(module: &Module) {
    let mut walk = Walk::default();
    for function in module.functions().into_iter().filter(|function| function.is_definition()) {
        walk.count_paths(function);
    }
    if walk.crowded.is_empty() {
        return;
    }
    // The back end would break each cycle at a place of its own choosing, and find other paths.
    let calls: Vec<_> = walk.crowded.iter().flat_map(|function| function.calls()).collect();
    let mut seen = FxHashSet::default();
    for call in calls.into_iter().chain(walk.recursive_calls).filter(|&call| seen.insert(call)) {
        let pointer = module.build_before(*call).hide(call.callee(), "s");
        call.set_operand(call.operands().len() - 1, pointer);
    }
}

#[derive(Default)]
struct Walk<'c> {
    /// What a call of each function adds to its caller's paths. `None` while it is being counted.
    paths: FxHashMap<Function<'c>, Option<usize>>,
    crowded: Vec<Function<'c>>,
    recursive_calls: Vec<Call<'c>>,
}

impl<'c> Walk<'c> {
    fn count_paths(&mut self, function: Function<'c>) -> Option<usize> {
        if let Some(&known) = self.paths.get(&function) {
            return known;
        }
        self.paths.insert(function, None);
        let (mut paths, mut counted) = (1, FxHashSet::default());
        for (call, callee) in function.callees().filter(|(_, callee)| callee.is_definition()) {
            match self.count_paths(callee) {
                Some(more) => paths += if counted.insert(callee) { more } else { 0 },
                None => self.recursive_calls.push(call),
            }
        }
        if paths > MOST_PATHS {
            self.crowded.push(function);
            paths = 1;
        }
        self.paths.insert(function, Some(paths));
        Some(paths)
    }
}
