//! Compares a declaration with the prototype that a cubin records for the definition.

use crate::llvm::{Function, Module, Shape, Type};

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
