//! The machine that a link is for, and how hard to optimise for it.

use anyhow::Result;

use super::shared::Session;
use crate::link::options::{CodeOptions, Product};
use crate::llvm::Machine;
use crate::target::{Arch, Triple};

/// The newest PTX that every LLVM we support can write: 9.0.
const NEWEST_PTX: u32 = 90;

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
