//! `thread_local`, which neither back end has.
//!
//! Each kernel keeps a copy of all such variables on its thread's stack. That copy has the same private address in
//! every thread, so one word of shared memory tells any function where its own thread's copy is.

use anyhow::{Result, bail};
use rustc_hash::{FxHashMap, FxHashSet};

use super::externs::SHARED_SPACE;
use super::pack::{Layout, lay_out};
use crate::link::object::demangle;
use crate::llvm::{Builder, Constant, Function, Global, Linkage, Module, Value};

const GLOBAL_SPACE: u32 = 1;
const PRIVATE_SPACE: u32 = 5;

pub fn move_to_stack(module: &Module) -> Result<()> {
    let variables = module.variables().into_iter();
    let variables: Vec<_> =
        variables.filter(|variable| variable.is_thread_local() && variable.is_definition()).collect();
    if variables.is_empty() {
        return Ok(());
    }
    let intrinsics =
        module.functions().into_iter().filter(|function| function.name().starts_with("llvm.threadlocal.address"));
    for call in intrinsics.flat_map(|function| function.calls()) {
        call.replace_with(call.arguments()[0]);
    }
    let layout = lay_out(module, &variables);
    let private = module.context().pointer(PRIVATE_SPACE);
    let place = module.define_variable("thread_locals", private.undefined(), SHARED_SPACE, Linkage::Internal);
    let offsets = variables.iter().map(|variable| variable.global()).zip(layout.offsets.iter().copied()).collect();
    let rewriter = Rewriter { place: place.value(), offsets };
    for holder in module.variables() {
        if holder.initializer().is_some_and(|value| rewriter.is_mentioned_by(value)) {
            bail!("{} is initialised with the address of a thread_local variable", demangle(&holder.name()));
        }
    }
    let functions = module.functions().into_iter();
    let users: FxHashSet<_> = functions.filter(|&function| rewriter.rewrite(module, function)).collect();
    let template = module.define_variable("thread_locals$initial", layout.value, GLOBAL_SPACE, Linkage::Internal);
    template.set_read_only(true);
    template.set_alignment(layout.alignment);
    for kernel in module.functions().into_iter().filter(|function| function.is_kernel() && function.is_definition()) {
        if may_reach(kernel, &users) {
            set_up_copy(&module.build_at_start(kernel), &layout, template.value(), place.value());
        }
    }
    variables.iter().for_each(|variable| variable.delete());
    Ok(())
}

fn set_up_copy<'c>(builder: &Builder<'_, 'c>, layout: &Layout<'c>, template: Value<'c>, place: Value<'c>) {
    let context = builder.module.context();
    let copy = builder.alloca(context.int(8).array(layout.size), layout.alignment);
    builder.copy(copy, template, layout.size, layout.alignment);
    builder.store(builder.convert(copy, context.pointer(PRIVATE_SPACE), false), place);
}

/// A call through a pointer or out of the module may lead anywhere.
fn may_reach<'c>(kernel: Function<'c>, users: &FxHashSet<Function<'c>>) -> bool {
    let (mut seen, mut pending) = (FxHashSet::from_iter([kernel]), vec![kernel]);
    while let Some(function) = pending.pop() {
        let calls: Vec<_> = function.instructions().filter_map(|instruction| instruction.as_call()).collect();
        let is_unknown = function.is_declaration() && !function.is_llvms_own();
        if is_unknown || users.contains(&function) || calls.iter().any(|call| call.is_through_pointer()) {
            return true;
        }
        pending
            .extend(calls.iter().filter_map(|call| call.callee().as_function()).filter(|&callee| seen.insert(callee)));
    }
    false
}

struct Rewriter<'c> {
    place: Value<'c>,
    offsets: FxHashMap<Global<'c>, u64>,
}

impl<'c> Rewriter<'c> {
    fn is_mentioned_by(&self, constant: Constant<'c>) -> bool {
        let mut found = false;
        constant.visit_globals(&mut |global| found |= self.offsets.contains_key(&global));
        found
    }

    /// Tells whether `function` uses any of the variables.
    fn rewrite(&self, module: &Module<'c>, function: Function<'c>) -> bool {
        // Each address is computed once, at the start, where every use can see it.
        let (instructions, mut addresses) = (function.instructions().collect::<Vec<_>>(), FxHashMap::default());
        for instruction in instructions {
            for (index, operand) in instruction.operands().into_iter().enumerate() {
                if let Some(constant) = operand.as_constant().filter(|&constant| self.is_mentioned_by(constant)) {
                    let compute = || self.compute(&module.build_at_start(function), constant);
                    instruction.set_operand(index, *addresses.entry(constant).or_insert_with(compute));
                }
            }
        }
        !addresses.is_empty()
    }

    fn compute(&self, builder: &Builder<'_, 'c>, constant: Constant<'c>) -> Value<'c> {
        let context = builder.module.context();
        if let Some(&offset) = constant.as_global().and_then(|global| self.offsets.get(&global)) {
            let copy =
                builder.convert(builder.load(context.pointer(PRIVATE_SPACE), self.place), context.pointer(0), false);
            let address = builder.offset(copy, context.int(64).number(offset as i64).value());
            return builder.convert(address, constant.ty(), false);
        }
        if !self.is_mentioned_by(constant) {
            return constant.value();
        }
        let operands: Vec<_> = constant.parts().into_iter().map(|part| self.compute(builder, part)).collect();
        builder.recompute(constant, &operands)
    }
}
