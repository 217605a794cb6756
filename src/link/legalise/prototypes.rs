//! Calls whose prototype is not the callee's, as in old C, configure probes and `main(void)`.
//!
//! A CPU leaves the surplus in registers. PTX calls such a function through a pointer, and the GPU traps.

use crate::llvm::{Builder, Call, Function, Module, Opcode, Parameter, Shape, Type, Value};

/// Makes each direct call match its callee. Missing arguments are zero, and surplus ones are dropped.
pub fn adapt_calls<'c>(module: &Module<'c>) {
    for callee in module.functions() {
        let (ty, parameters) = (callee.value_type(), callee.declared_parameters());
        let takes_copy = |index: usize| parameters[index].has("byval");
        for call in callee.calls() {
            if call.prototype() == ty {
                copy_class_arguments(module, call, &parameters);
                continue;
            }
            let builder = module.build_before(*call);
            let mut given = call.arguments().into_iter();
            let pass = |(index, wanted): (usize, Type<'c>)| match given.next().filter(|value| value.ty().is_sized()) {
                Some(value) if !takes_copy(index) || value.ty() == wanted => coerce(&builder, value, wanted),
                _ if takes_copy(index) => wanted.undefined().value(),
                _ => wanted.zero().value(),
            };
            let mut arguments: Vec<_> = ty.signature().1.into_iter().enumerate().map(pass).collect();
            arguments.extend(given.filter(|_| ty.is_variadic()));
            let result = builder.call(callee, &arguments);
            if call.is_used() { call.replace_with(coerce(&builder, result, call.ty())) } else { call.erase() }
        }
    }
}

/// Bitcode that gpuroot did not compile passes a copy of a C++ object where the callee takes its address.
fn copy_class_arguments<'c>(module: &Module<'c>, call: Call<'c>, declared: &[Parameter<'c>]) {
    for (index, (passed, declared)) in call.passed_parameters().into_iter().zip(declared).enumerate() {
        if let Some(ty) = passed.copied_type().filter(|_| !declared.has("byval")) {
            let alignment = passed.alignment().unwrap_or(module.alignment_of_type(ty));
            let (original, copy) =
                (call.arguments()[index], module.build_at_start(call.function()).alloca(ty, alignment));
            let builder = module.build_before(*call);
            builder.copy(copy, original, module.size_of(ty), alignment);
            call.set_operand(index, builder.convert(copy, original.ty(), false));
            call.clear_tail_mark();
            passed.remove("byval");
        }
    }
}

/// What a register that holds `value` would give when read as `ty`.
fn coerce<'c>(builder: &Builder<'_, 'c>, value: Value<'c>, ty: Type<'c>) -> Value<'c> {
    let as_bits = |ty: Type<'c>| match ty.shape() {
        Shape::Float { bits } => Some(builder.module.context().int(bits)),
        Shape::Integer { .. } | Shape::Pointer { .. } => Some(ty),
        _ => None,
    };
    match (as_bits(value.ty()), as_bits(ty)) {
        _ if value.ty() == ty => value,
        (Some(from), Some(to)) => {
            let bits = builder.convert(builder.cast(Opcode::LLVMBitCast, value, from), to, true);
            builder.cast(Opcode::LLVMBitCast, bits, ty)
        }
        _ => ty.zero().value(),
    }
}

/// How a cubin's prototype spells `ty`, if it is one letter.
fn code(ty: Type) -> Option<char> {
    match ty.shape() {
        Shape::Void => Some('v'),
        Shape::Integer { bits: ..=32 } | Shape::Float { bits: 32 } => Some('i'),
        Shape::Integer { bits: 64 } | Shape::Float { bits: 64 } | Shape::Pointer { .. } => Some('l'),
        _ => None,
    }
}

/// Whether `declaration` is known to disagree with a cubin's `prototype`, or to be an old one without parameters.
pub fn disagrees(declaration: Function, prototype: &str) -> bool {
    let ty = declaration.value_type();
    let (result, parameters) = ty.signature();
    let has_structure = declaration.declared_parameters().iter().any(|parameter| parameter.has("byval"));
    let is_old_style = ty.is_variadic() && parameters.is_empty();
    let codes = [result].into_iter().chain(parameters).map(code).chain(ty.is_variadic().then_some(Some('l')));
    is_old_style || (!has_structure && codes.collect::<Option<String>>().is_some_and(|codes| codes != prototype))
}

/// A type that a cubin's `prototype` fits, as close to what the callers of `declaration` pass as it can be.
pub fn closest_type<'c>(module: &Module<'c>, declaration: Function<'c>, prototype: &str) -> Option<Type<'c>> {
    let called_as = declaration.calls().first().map_or(declaration.value_type(), |call| call.prototype());
    let (result, parameters) = called_as.signature();
    let mut believed = [result].into_iter().chain(parameters);
    let context = module.context();
    let pick = |letter| match (believed.next().filter(|&ty| code(ty) == Some(letter)), letter) {
        (Some(ty), _) => Some(ty),
        (_, 'v') => Some(context.void()),
        (_, 'i') => Some(context.int(32)),
        (_, 'l') => Some(context.int(64)),
        _ => None,
    };
    let types: Option<Vec<_>> = prototype.chars().map(pick).collect();
    match types.as_deref() {
        Some([result, parameters @ ..]) => Some(result.function(parameters)),
        _ => Some(called_as).filter(|&ty| ty != declaration.value_type()),
    }
}
