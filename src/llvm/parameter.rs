//! The attributes of a parameter, as a function declares it or as one call passes it.

use llvm_sys::prelude::LLVMAttributeRef;

use super::function::flag_kind;
use super::{Function, Instruction, Opcode, Type, Value};

#[derive(Clone, Copy)]
pub struct Parameter<'c> {
    /// A function, or an instruction that calls one.
    holder: Value<'c>,
    /// From 1, as attributes are counted. 0 is the result.
    number: u32,
}

impl<'c> Function<'c> {
    pub fn declared_parameters(self) -> Vec<Parameter<'c>> {
        (1..=call!(core::LLVMCountParams(self.raw())))
            .map(|number| Parameter { holder: self.value(), number })
            .collect()
    }

    pub fn declared_result(self) -> Parameter<'c> {
        Parameter { holder: self.value(), number: 0 }
    }
}

impl<'c> Instruction<'c> {
    /// None, unless this is a `call` or an `invoke`.
    pub fn passed_parameters(self) -> Vec<Parameter<'c>> {
        let is_call = matches!(self.opcode(), Opcode::LLVMCall | Opcode::LLVMInvoke);
        let count = if is_call { call!(core::LLVMGetNumArgOperands(self.raw())) } else { 0 };
        (1..=count).map(|number| Parameter { holder: self.value(), number }).collect()
    }
}

impl<'c> Parameter<'c> {
    fn get(self, name: &str) -> Option<LLVMAttributeRef> {
        let (holder, kind) = (self.holder.raw(), flag_kind(name));
        let attribute = match self.holder.as_function() {
            Some(_) => call!(core::LLVMGetEnumAttributeAtIndex(holder, self.number, kind)),
            None => call!(core::LLVMGetCallSiteEnumAttribute(holder, self.number, kind)),
        };
        (!attribute.is_null()).then_some(attribute)
    }

    pub fn has(self, name: &str) -> bool {
        self.get(name).is_some()
    }

    pub fn remove(self, name: &str) {
        let (holder, kind) = (self.holder.raw(), flag_kind(name));
        match self.holder.as_function() {
            Some(_) => call!(core::LLVMRemoveEnumAttributeAtIndex(holder, self.number, kind)),
            None => call!(core::LLVMRemoveCallSiteEnumAttribute(holder, self.number, kind)),
        }
    }

    /// What the pointer points to, if the callee gets a copy of it.
    pub fn copied_type(self) -> Option<Type<'c>> {
        self.type_of("byval")
    }

    /// What the pointer points to, if the callee leaves its result there.
    pub fn result_type(self) -> Option<Type<'c>> {
        self.type_of("sret")
    }

    fn type_of(self, name: &str) -> Option<Type<'c>> {
        self.get(name).map(|attribute| Type::new(call!(core::LLVMGetTypeAttributeValue(attribute))))
    }

    pub fn alignment(self) -> Option<u32> {
        self.get("align").map(|attribute| call!(core::LLVMGetEnumAttributeValue(attribute)) as u32)
    }
}
