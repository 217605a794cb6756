//! The machine that a link is for, and how hard to optimise for it.

use anyhow::{Context as _, Result, bail, ensure};

use super::args::{CodeOptions, Product};
use super::object::{Format, Object, Origin};
use super::session::Session;
use crate::llvm::{Context, Machine, crash};
use crate::target::{Arch, Triple};

/// The newest PTX that every LLVM we support can write: 9.0.
const NEWEST_PTX: u32 = 90;

pub const NO_ARCH: &str = "the inputs do not say which architecture they are for\nhint: add -arch, as in -arch sm_90";

/// All that decides what code a module becomes.
#[derive(Clone, Hash)]
pub struct Backend {
    pub arch: Arch,
    features: String,
    pub level: u8,
    codegen_level: u8,
    /// A pipeline of the user's, in place of ours.
    pub passes: Option<String>,
    pub fully_debuggable: bool,
    /// `None` if the user's own options for ptxas have one.
    pub ptxas_level: Option<u8>,
    pub ptxas_options: Vec<String>,
}

impl Backend {
    pub fn new(session: &Session, arch: &Arch, code: &CodeOptions) -> Result<Self> {
        let mut features = code.features.clone();
        features.extend(arch.features().map(|(name, on)| format!("{}{name}", if on { '+' } else { '-' })));
        let known = match arch.triple() {
            Triple::Amdgpu => session.llvm.archs(Triple::Amdgpu),
            Triple::Nvptx => {
                let cuda = session.cuda()?;
                cuda.check_generation(arch)?;
                // Each PTX version includes the earlier ones, so the newest suits every input. Only PTX that is
                // itself the output, for some driver to read, keeps to the version that was asked for.
                let asked = features.extract_if(.., |feature| feature.starts_with("+ptx")).last();
                let asked = asked.filter(|_| code.product == Product::Assembly);
                features.push(asked.unwrap_or_else(|| format!("+ptx{}", cuda.max_ptx.min(NEWEST_PTX))));
                cuda.archs.clone()
            }
        };
        arch.check_among(&known)?;
        let fully_debuggable = code.is_fully_debuggable();
        let names_level = code
            .ptxas
            .iter()
            .any(|option| option.starts_with("--opt-level") || option.trim_end_matches(char::is_numeric) == "-O");
        let ptxas_level = (!names_level).then_some(if fully_debuggable { 0 } else { code.level.unwrap_or(3) });
        let ptxas_options = fully_debuggable.then(|| "-g".to_owned()).into_iter().chain(code.ptxas.clone()).collect();
        let level = code.llvm_level();
        let (codegen_level, passes) = (code.codegen_level.unwrap_or(level), code.passes.clone());
        Ok(Self {
            arch: arch.clone(),
            features: features.join(","),
            level,
            codegen_level,
            passes,
            fully_debuggable,
            ptxas_level,
            ptxas_options,
        })
    }

    pub fn triple(&self) -> Triple {
        self.arch.triple()
    }

    pub fn machine(&self, session: &Session) -> Result<Machine> {
        session.start_llvm(self.triple())?;
        Machine::new(self.triple().name(), self.arch.processor(), &self.features, self.codegen_level)
    }
}

/// The oldest architecture that runs all of the user's objects. Archive members count only if nothing else tells.
pub fn infer_arch(session: &Session, objects: &[(Object, bool)]) -> Result<Arch> {
    let mut found: Option<Arch> = None;
    for wanted_lazy in [false, true] {
        for (object, _) in objects.iter().filter(|(object, lazy)| *lazy == wanted_lazy && object.origin == Origin::User)
        {
            let Some(arch) = built_for(session, object)? else { continue };
            let is_newer =
                |earlier: &Arch| if arch.sm().is_some() { arch.sm() > earlier.sm() } else { earlier.serves(&arch) };
            if found.as_ref().is_none_or(is_newer) {
                found = Some(arch);
            }
        }
        if let Some(arch) = found {
            return Ok(arch);
        }
    }
    bail!(NO_ARCH)
}

fn built_for(session: &Session, object: &Object) -> Result<Option<Arch>> {
    if let Format::MachineCode { arch } | Format::Ptx { arch } = &object.format {
        return Ok(Some(arch.clone()));
    }
    session.start_llvm(object.triple())?;
    let failure = format!("cannot read {}", object.name);
    let context = Context::default();
    let module = crash::reported_as(&failure, || context.parse_lazily(&object.bytes)).context(failure.clone())?;
    let of_function =
        module.functions().into_iter().find_map(|function| function.attribute("target-cpu")?.parse().ok());
    Ok(of_function.or_else(|| Arch::of_triple(&module.triple())))
}

/// Fails if `object` cannot be part of a program for `arch`.
pub fn check_fit(object: &Object, arch: &Arch) -> Result<()> {
    let name = &object.name;
    ensure!(object.triple() == arch.triple(), "{name} is for {}, but this link is for {arch}", object.triple());
    if let Format::MachineCode { arch: built } = &object.format {
        ensure!(
            built.serves(arch),
            "{name} is machine code for {built}, but this link is for {arch}\nhint: rebuild it for {arch}, or as bitcode (-flto)"
        );
    }
    Ok(())
}
