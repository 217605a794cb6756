//! `install`.

use std::path::{self, PathBuf};

use anyhow::{Result, ensure};

use crate::store::Home;
use crate::sysroot::{self, Component};
use crate::target::{Arch, Triple};
use crate::toolchain::{self, Choices, Llvm, Settings};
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
        let (settings, choices) = self.choose(home, kept.clone())?;

        let llvm = toolchain::install(&settings, triples.contains(&Triple::Nvptx))?;
        for arch in &archs {
            driver::check_arch(arch, &linkable(&settings, &llvm, arch.triple())?)?;
        }
        for &triple in triples {
            let prefix = sysroot::ensure(&settings, &llvm, triple, &components)?;
            // A shared install may be read-only, and works without these links.
            if let Err(error) = prefix.link_wrappers() {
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

    /// The settings for this run, and the choices to keep after it. Flags change both; variables only the first.
    fn choose(&self, home: Home, mut choices: Choices) -> Result<(Settings, Choices)> {
        let mut settings = Settings::with_choices(home, choices.clone())?;
        settings.offline |= self.offline;
        if let Some(major) = &self.llvm {
            check_pinned("LLVM", major, toolchain::pinned_llvm_version())?;
            (choices.clang, choices.source, settings.clang, settings.source) = (None, None, None, None);
        }
        if let Some(clang) = &self.clang {
            choices.clang = Some(path::absolute(toolchain::locate_clang(clang))?);
            settings.clang = choices.clang.clone();
        }
        if let Some(cuda) = &self.cuda {
            choices.cuda = match cuda.to_str().filter(|text| text.parse::<u32>().is_ok()) {
                Some(major) => check_pinned("CUDA", major, toolchain::pinned_cuda_version()).map(|()| None)?,
                None => Some(path::absolute(cuda)?),
            };
            settings.cuda = choices.cuda.clone();
        }
        if let Some(source) = &self.source {
            choices.source = Some(path::absolute(source)?);
            settings.source = choices.source.clone();
        }
        Ok((settings, choices))
    }
}

fn check_pinned(name: &str, major: &str, pinned: &str) -> Result<()> {
    ensure!(pinned.split('.').next() == Some(major), "gpuroot can fetch {name} {pinned}, but not {name} {major}");
    Ok(())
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
