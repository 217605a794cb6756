//! Calls from nvcc's code to variadic functions in bitcode, such as `snprintf`.
//!
//! Both compilers pack the extra arguments alike. nvcc passes them by value, and clang by address, so a bridge takes
//! the function's name and passes the address on.

use std::fmt::Write;

use anyhow::Result;

use crate::formats::symbols::Format;
use crate::link::emit::nvptx::ptxas;
use crate::link::session::{Backend, Session};
use crate::link::symbols::object::{Object, Origin};
use crate::link::symbols::read::read_cubin;
use crate::link::symbols::renames::Renames;
use crate::link::symbols::resolve::Resolver;

pub struct Callee {
    name: String,
    /// The PTX types of the result, if there is one, and of the fixed parameters.
    result: Option<&'static str>,
    parameters: Vec<&'static str>,
}

/// The variadic functions that a cubin of nvcc's calls and does not define.
pub fn callees(cubin: &[u8]) -> Vec<Callee> {
    let ty = |code| [('i', ".b32"), ('l', ".b64")].into_iter().find(|(known, _)| *known == code).map(|(_, ty)| ty);
    let read = |(name, prototype): (&str, &str)| {
        let mut codes = prototype.strip_suffix("b0")?.chars();
        let result = codes.next()?;
        let result = if result == 'v' { None } else { Some(ty(result)?) };
        Some(Callee { name: name.to_owned(), result, parameters: codes.map(ty).collect::<Option<_>>()? })
    };
    crate::formats::cubin::expected_prototypes(cubin).into_iter().filter_map(read).collect()
}

/// Keeps a member of the sysroot that names one of the `callees` from being precompiled, which would fix that name.
pub fn keep_mergeable(callees: &[Callee], object: &mut Object) {
    if let Format::Bitcode { self_contained, .. } = &mut object.format {
        *self_contained &= !callees.iter().any(|callee| object.symbols.iter().any(|symbol| symbol.name == callee.name));
    }
}

/// Adds a bridge to each of the `callees` that bitcode defines.
pub fn add_bridges(
    callees: &[Callee],
    session: &Session,
    backend: &Backend,
    resolver: &mut Resolver,
    renames: &mut Renames,
) -> Result<()> {
    for callee in callees {
        if resolver.definer(&callee.name).is_some_and(|id| resolver.objects[id].is_bitcode()) {
            renames.export_as(&callee.name, callee.inner_name());
            resolver.add(callee.bridge(session, backend)?, false);
        }
    }
    Ok(())
}

impl Callee {
    /// What the bitcode's definition is called instead.
    fn inner_name(&self) -> String {
        format!("{}$by_address", self.name)
    }

    /// Its symbols leave out the name that it defines: for the resolver, that is still the bitcode's.
    fn bridge(&self, session: &Session, backend: &Backend) -> Result<Object> {
        let name = format!("the bridge to {}", self.name);
        let ptx = ptxas::header(session, backend)? + &self.ptx()?;
        let cubin = ptxas::assemble(session, backend, ptx.as_bytes(), None, "bridge", &name)?;
        let mut bridge = read_cubin(name, cubin, Origin::User)?;
        bridge.symbols.retain(|symbol| symbol.name != self.name);
        Ok(bridge)
    }

    fn ptx(&self) -> Result<String> {
        let (name, inner) = (&self.name, self.inner_name());
        let parameters = || self.parameters.iter().enumerate();
        let fixed: String = parameters().map(|(index, ty)| format!(".param {ty} in{index}, ")).collect();
        let returns = self.result.map(|ty| format!("(.param {ty} result)")).unwrap_or_default();
        let mut ptx = format!(".extern .func {returns} {inner}({fixed}.param .b64 rest);\n");
        writeln!(ptx, ".visible .func {returns} {name}({fixed}.param .align 8 .b8 rest[]) {{")?;
        for (index, ty) in parameters() {
            writeln!(ptx, ".reg {ty} %fixed{index}_; ld.param{ty} %fixed{index}_, [in{index}];")?;
        }
        writeln!(ptx, ".reg .b64 %rest; mov.u64 %rest, rest; cvta.local.u64 %rest, %rest;")?;
        for (index, ty) in parameters() {
            writeln!(ptx, ".param {ty} out{index}; st.param{ty} [out{index}], %fixed{index}_;")?;
        }
        writeln!(ptx, ".param .b64 address; st.param.b64 [address], %rest;")?;
        let passed: String = parameters().map(|(index, _)| format!("out{index}, ")).collect();
        match self.result {
            None => writeln!(ptx, "call {inner}, ({passed}address);")?,
            Some(ty) => {
                writeln!(ptx, ".param {ty} got; call (got), {inner}, ({passed}address);")?;
                writeln!(ptx, ".reg {ty} %got; ld.param{ty} %got, [got]; st.param{ty} [result], %got;")?;
            }
        }
        Ok(ptx + "ret;\n}\n")
    }
}
