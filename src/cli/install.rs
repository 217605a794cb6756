//! `install`.

use std::path::{self, PathBuf};

use anyhow::{Result, ensure};

use crate::store::Home;
use crate::sysroot::{self, Component};
use crate::target::{Arch, Triple};
use crate::toolchain::{self, Choices, Llvm, Project, Settings};
use crate::{driver, link};

/// Fetch the toolchain and build sysroots
///
/// Later commands keep to what --clang, --cuda and --source name here.
#[derive(clap::Args)]
pub struct Install {
    /// nvptx64-nvidia-cuda or amdgcn-amd-amdhsa [default: both]
    #[arg(value_name = "TRIPLE")]
    triples: Vec<Triple>,
    /// Also precompile the runtime for these architectures, or for `all`
    #[arg(long = "arch", value_name = "ARCH,...", value_delimiter = ',')]
    archs: Vec<String>,
    /// Only these of libc, builtins, libcxx, openmp and the host's offload, with what they need
    #[arg(long = "component", value_name = "NAME,...", value_delimiter = ',')]
    components: Vec<String>,
    /// Use the pinned LLVM of this major version, and forget an earlier --clang and --source
    #[arg(long, value_name = "MAJOR", conflicts_with = "clang")]
    llvm: Option<String>,
    /// Use this clang, with the libLLVM and lld beside it
    #[arg(long, value_name = "PATH")]
    clang: Option<PathBuf>,
    /// Use the CUDA toolkit in this folder, or the pinned one of this major version
    #[arg(long, value_name = "PATH|MAJOR")]
    cuda: Option<PathBuf>,
    /// Build from this llvm-project tree
    #[arg(long, value_name = "PATH")]
    source: Option<PathBuf>,
    /// Fail rather than download anything
    #[arg(long)]
    offline: bool,
}

impl Install {
    pub fn run(self) -> Result<()> {
        let triples = if self.triples.is_empty() { &Triple::ALL[..] } else { &self.triples };
        let components = self.device_components()?;
        let named = self.archs.iter().filter(|name| *name != "all").map(|name| name.parse());
        let mut archs = named.collect::<Result<Vec<Arch>>>()?;
        for arch in &archs {
            ensure!(triples.contains(&arch.triple()), "{arch} needs {}, which is not being installed", arch.triple());
        }
        let home = Home::locate()?;
        let kept = Choices::load(&home)?;
        let (flags, project) = (self.choices()?, Project::find()?.map(|project| project.choices).unwrap_or_default());
        let choices = flags.clone().over(kept.clone());
        let mut settings = Settings::exactly(home, flags.over(Choices::from_env()?).over(project).over(kept.clone()))?;
        settings.offline |= self.offline;

        let llvm = toolchain::install(&settings, triples.contains(&Triple::Nvptx))?;
        for arch in &archs {
            driver::check_arch(arch, &linkable(&settings, &llvm, arch.triple())?)?;
        }
        for &triple in triples {
            let prefix = sysroot::ensure(&settings, &llvm, triple, &components)?;
            // A shared install may be read-only, and works without these links.
            if let Err(error) = prefix.furnish(&llvm) {
                eprintln!("warning: {error:#}");
            }
            if self.archs.iter().any(|name| name == "all") {
                archs.extend(linkable(&settings, &llvm, triple)?);
            }
        }
        if self.components.iter().any(|name| name == sysroot::HOST_COMPONENT) {
            sysroot::host_offload(&settings, &llvm)?;
        }
        archs.iter().try_for_each(|arch| link::precompile(&settings, arch))?;
        if choices == kept { Ok(()) } else { choices.save(&settings.home) }
    }

    /// The host's runtime is of no use without the device's.
    fn device_components(&self) -> Result<Vec<Component>> {
        let parse = |name: &String| if name == sysroot::HOST_COMPONENT { Ok(Component::Openmp) } else { name.parse() };
        if self.components.is_empty() { Ok(Component::ALL.into()) } else { self.components.iter().map(parse).collect() }
    }

    fn choices(&self) -> Result<Choices> {
        let choices = Choices {
            llvm_major: self.llvm.as_deref().map(|major| toolchain::LLVM_MAJORS.parse(major)).transpose()?,
            clang: self.clang.as_deref().map(|clang| path::absolute(toolchain::locate_clang(clang))).transpose()?,
            source: self.source.as_deref().map(path::absolute).transpose()?,
            ..Choices::default()
        };
        choices.with_cuda(self.cuda.clone())
    }
}

/// The architectures that this toolchain can link for.
fn linkable(settings: &Settings, llvm: &Llvm, triple: Triple) -> Result<Vec<Arch>> {
    let mut archs = llvm.archs(triple);
    if triple == Triple::Nvptx {
        let accepted = toolchain::cuda(settings)?.archs;
        archs.retain(|arch| accepted.contains(arch));
    }
    Ok(archs)
}
