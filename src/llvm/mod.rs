//! LLVM's C API, loaded from the toolchain's own library, behind small types.
//!
//! Handles borrow their [`Context`], and each kind of value has its own type, so a call cannot be made on the
//! wrong kind. The one rule that the types do not hold is LLVM's own: a handle ends with the thing it names.

#[macro_use]
mod api;
mod block;
mod builder;
pub mod class_arguments;
mod constant;
mod context;
pub mod crash;
mod function;
mod global;
mod graph;
mod instruction;
mod machine;
mod module;
mod ordering;
mod parameter;
mod source;
mod types;
mod value;

pub use api::{load, major, set_options, version};
pub use block::{Block, Phi};
pub use builder::Builder;
pub use context::{Context, drain_warnings};
pub use function::Function;
pub use global::{Alias, Global, Linkage, Variable, Visibility};
pub use graph::Graph;
pub use instruction::{Call, Instruction, Lifetime};
pub use llvm_sys::{LLVMAtomicRMWBinOp as AtomicOperation, LLVMOpcode as Opcode};
pub use machine::Machine;
pub use module::Module;
pub use parameter::Parameter;
pub use types::{Shape, Type};
pub use value::{Constant, Value};
