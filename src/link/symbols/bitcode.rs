//! The symbols of bitcode.

use anyhow::{Result, ensure};

use crate::diagnostic::Diagnostic;
use crate::formats::bitcode::{Contents, Table};
use crate::formats::symbols::{Format, Role, Symbol};
use crate::llvm::{self, Context, Global, Linkage};
use crate::target::Triple;
use crate::toolchain::Llvm;

/// Gives `None` for another target's bitcode.
pub fn read(bytes: &[u8], name: &str, llvm: &Llvm) -> Result<Option<(Format, Vec<Symbol>)>> {
    let table = Table::find(bytes)?;
    if let Some(producer) = table.as_ref().and_then(Table::producer) {
        let major = producer.split('.').next().and_then(|major| major.parse::<u32>().ok());
        ensure!(
            major <= Some(llvm.major),
            Diagnostic::new(format!("it is bitcode from LLVM {producer}, newer than the toolchain's {}", llvm.version))
                .hint("rebuild it with this toolchain, or choose a newer one with `gpuroot install --llvm`")
        );
    }
    let contents = match table.and_then(|table| table.contents()) {
        Some(contents) => contents,
        None => llvm::crash::reported_as(&format!("cannot read {name}"), || from_module(bytes, llvm))?,
    };
    let Contents { triple, self_contained, symbols } = contents;
    Ok(Triple::recognise(&triple).map(|triple| (Format::Bitcode { triple, self_contained }, symbols)))
}

/// The slow way, for a file whose table is absent or of another version.
fn from_module(bytes: &[u8], toolchain: &Llvm) -> Result<Contents> {
    toolchain.load()?;
    let context = Context::default();
    let module = context.parse_lazily(bytes)?;
    let symbol = |global: Global| {
        let role = match (global.linkage(), global.as_variable()) {
            (Linkage::Common, Some(variable)) => {
                Role::Common { size: module.size_of(global.value_type()), alignment: module.alignment_of(variable) }
            }
            (Linkage::AvailableExternally, _) => Role::Undefined,
            (linkage, _) => Role::new(!global.is_declaration(), linkage != Linkage::External || global.has_comdat()),
        };
        let omittable = global.linkage() == Linkage::LinkOnceOdr && global.has_unnamed_address();
        let name = global.name().trim_start_matches('\u{1}').to_owned();
        Symbol { name, role, visibility: global.visibility(), omittable }
    };
    let visible = module.globals().into_iter().filter(|global| !global.is_local() && !global.is_llvms_own());
    Ok(Contents { triple: module.triple(), self_contained: false, symbols: visible.map(symbol).collect() })
}
