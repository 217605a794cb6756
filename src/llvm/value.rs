//! What all values share, and the kinds that a value can be.

use std::fmt;
use std::marker::PhantomData;

use llvm_sys::prelude::{LLVMContextRef, LLVMValueRef};

use super::api::{copy_counted_text, list, take_message};
use super::{Context, Type};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct Value<'c>(LLVMValueRef, PhantomData<&'c Context>);

/// Declares a kind of value, which dereferences to its parent kind, and the checked cast to it.
macro_rules! kind {
    ($(#[$doc:meta])* $name:ident: $parent:ident, $cast:ident, $test:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy, PartialEq, Eq, Hash)]
        pub struct $name<'c>($parent<'c>);

        impl<'c> $name<'c> {
            pub(in crate::llvm) fn new(raw: llvm_sys::prelude::LLVMValueRef) -> Self {
                Self($parent::new(raw))
            }
        }

        impl<'c> std::ops::Deref for $name<'c> {
            type Target = $parent<'c>;

            fn deref(&self) -> &Self::Target {
                &self.0
            }
        }

        impl<'c> $crate::llvm::Value<'c> {
            pub fn $cast(self) -> Option<$name<'c>> {
                (!call!(core::$test(self.raw())).is_null()).then(|| $name::new(self.raw()))
            }
        }
    };
}
pub(super) use kind;

kind!(Constant: Value, as_constant, LLVMIsAConstant);

impl<'c> Value<'c> {
    pub(super) fn new(raw: LLVMValueRef) -> Self {
        Self(raw, PhantomData)
    }

    pub(super) fn raw(self) -> LLVMValueRef {
        self.0
    }

    pub(super) fn raw_context(self) -> LLVMContextRef {
        call!(core::LLVMGetValueContext(self.0))
    }

    /// Any kind of value as a plain one.
    pub fn value(self) -> Self {
        self
    }

    pub fn ty(self) -> Type<'c> {
        Type::new(call!(core::LLVMTypeOf(self.0)))
    }

    pub fn name(self) -> String {
        copy_counted_text(|length| call!(core::LLVMGetValueName2(self.0, length)))
    }

    /// LLVM adds a suffix when the name is taken.
    pub fn set_name(self, name: &str) {
        call!(core::LLVMSetValueName2(self.0, name.as_ptr().cast(), name.len()));
    }

    pub fn is_used(self) -> bool {
        !call!(core::LLVMGetFirstUse(self.0)).is_null()
    }

    /// One entry for each use.
    pub fn users(self) -> Vec<Self> {
        let first = call!(core::LLVMGetFirstUse(self.0));
        list(first, |each| call!(core::LLVMGetNextUse(each)), |each| Self::new(call!(core::LLVMGetUser(each))))
    }

    /// The operands of a constant or an instruction.
    pub fn operands(self) -> Vec<Self> {
        let is_user = !call!(core::LLVMIsAUser(self.0)).is_null();
        let count = if is_user { call!(core::LLVMGetNumOperands(self.0)) as u32 } else { 0 };
        let operands = (0..count).map(|index| call!(core::LLVMGetOperand(self.0, index)));
        operands.filter(|operand| !operand.is_null()).map(Self::new).collect()
    }

    /// Constants that were made from `self` are made anew, which ends their handles.
    pub fn replace_uses_with(self, other: Self) {
        assert!(self.ty() == other.ty() && self != other, "a replacement is another value of the same type");
        call!(core::LLVMReplaceAllUsesWith(self.0, other.0));
    }
}

impl fmt::Display for Value<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&take_message(call!(core::LLVMPrintValueToString(self.0))))
    }
}
