//! The folder that sysroots are installed in. It looks like an LLVM installation.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::recipe::Texts;
use super::{Component, definition};
use crate::store::{self, Home, Lock};
use crate::target::Triple;
use crate::toolchain::{self, Llvm, Settings};

/// Raise this when a change to the code in this folder changes what is installed.
const REVISION: &str = "1";

/// LLVM's programs that get a link in `bin/`, where the toolchain has them.
const TOOLS: &str = "llvm-ar llvm-ranlib llvm-nm llvm-objcopy llvm-objdump llvm-readelf llvm-size llvm-strip llvm-link \
    llvm-dis clang-offload-bundler";

/// The programs in `bin/` that are gpuroot by another name, beside the compilers.
const WRAPPERS: [&str; 4] = ["clang-nvlink-wrapper", "clang-linker-wrapper", "llvm-offload-binary", "gpuroot-nvcc"];

/// Holds one prefix for each combination of clang, sources and recipe.
pub fn prefixes_dir(home: &Home) -> PathBuf {
    home.data_dir().join("prefixes")
}

#[derive(Clone, Debug)]
pub struct Prefix {
    root: PathBuf,
}

impl Prefix {
    /// The prefix for these settings. It need not exist yet.
    pub fn locate(settings: &Settings, llvm: &Llvm) -> Result<Self> {
        let sources = toolchain::sources_id(settings)?;
        let inputs = [env!("CARGO_PKG_VERSION"), REVISION, &llvm.id, &sources].into_iter();
        let key = store::key(
            inputs.chain(definition::TEXTS).chain(Texts::of(llvm.major)?.all().map(|text| -> &str { text })),
        );
        Ok(Self { root: prefixes_dir(&settings.home).join(format!("llvm-{}-{key}", llvm.version)) })
    }

    /// The prefix in one of the folders of [`prefixes_dir`].
    pub fn at(root: PathBuf) -> Self {
        Self { root }
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    pub fn lib_dir(&self, triple: Triple) -> PathBuf {
        self.root.join("lib").join(triple.name())
    }

    /// libc's headers. The triple's part of libc++'s is in `c++/v1` here.
    pub fn include_dir(&self, triple: Triple) -> PathBuf {
        self.root.join("include").join(triple.name())
    }

    /// The libc++ headers that all triples share.
    pub fn cxx_include_dir(&self) -> PathBuf {
        self.root.join("include/c++/v1")
    }

    pub fn installed(&self, triple: Triple) -> Vec<Component> {
        Component::ALL.into_iter().filter(|component| self.has(triple, *component)).collect()
    }

    pub fn has(&self, triple: Triple, component: Component) -> bool {
        self.markers(triple).join(component.name()).exists()
    }

    /// Points the programs in `bin/` that are gpuroot by another name at the running gpuroot.
    pub fn link_wrappers(&self) -> Result<()> {
        let gpuroot = std::env::current_exe()?;
        let compilers = Triple::ALL.into_iter().flat_map(|triple| ["cc", "c++"].map(|tool| format!("{triple}-{tool}")));
        let mut names = compilers.chain(WRAPPERS.map(String::from));
        names.try_for_each(|name| store::symlink_atomic(&gpuroot, &self.root.join("bin").join(name)))
    }

    /// Removes a triple's sysroot. It stops counting as installed before any of its files go.
    pub fn remove(&self, triple: Triple) -> Result<()> {
        let _lock = Lock::acquire(&self.staging_dir())?;
        [self.markers(triple), self.lib_dir(triple), self.include_dir(triple)]
            .iter()
            .try_for_each(|dir| store::remove_dir(dir))
    }

    /// Makes the prefix, with the toolchain's links and no sysroot, unless it exists.
    pub(super) fn create(&self, llvm: &Llvm) -> Result<()> {
        store::ensure_dir(&self.root, |root| {
            let named = [("clang", &llvm.clang), ("clang++", &llvm.clang), ("ld.lld", &llvm.lld)];
            let tools = TOOLS.split_whitespace().map(|name| (name, llvm.tool(name)));
            for (name, program) in tools.chain(named.map(|(name, program)| (name, program.clone()))) {
                if program.exists() {
                    store::symlink_atomic(&program, &root.join("bin").join(name))?;
                }
            }
            let resources = root.join(format!("lib/clang/{}", llvm.major));
            for triple in Triple::ALL {
                store::symlink_atomic(
                    &Path::new("../../..").join(triple.name()),
                    &resources.join("lib").join(triple.name()),
                )?;
            }
            link_entries(&llvm.resource_dir.join("lib"), &resources.join("lib"))?;
            link_entries(&llvm.resource_dir, &resources)?;
            Self { root: root.to_owned() }.link_wrappers()
        })
    }

    /// Waits for the sole right to add to the prefix, and gives an empty place to build in.
    pub(super) fn stage(&self) -> Result<Staging<'_>> {
        let dir = self.staging_dir();
        let lock = Lock::acquire(&dir)?;
        if dir.exists() {
            fs_err::remove_dir_all(&dir)?;
        }
        let (tree, work) = (Self { root: dir.join("tree") }, dir.join("work"));
        fs_err::create_dir_all(&work)?;
        Ok(Staging { prefix: self, tree, work, _lock: lock })
    }

    fn staging_dir(&self) -> PathBuf {
        self.root.join(".staging")
    }

    fn markers(&self, triple: Triple) -> PathBuf {
        self.root.join("share/gpuroot").join(triple.name())
    }
}

/// Files on their way into a prefix. Whatever was not published goes away on drop.
pub struct Staging<'p> {
    pub prefix: &'p Prefix,
    /// Laid out like the prefix.
    pub tree: Prefix,
    /// For files that are not installed.
    pub work: PathBuf,
    _lock: Lock,
}

impl Staging<'_> {
    /// Readers look for a component's marker first, so they never see part of one.
    pub fn publish(&self, triple: Triple, components: &[Component]) -> Result<()> {
        move_into(&self.tree.root, &self.prefix.root)?;
        let markers = self.prefix.markers(triple);
        components.iter().try_for_each(|component| store::write_atomic(&markers.join(component.name()), ""))
    }
}

impl Drop for Staging<'_> {
    fn drop(&mut self) {
        // The next build clears what stays.
        let _ = std::fs::remove_dir_all(self.prefix.staging_dir());
    }
}

/// Renames `from` to `to`. Where both are folders, their entries are merged.
fn move_into(from: &Path, to: &Path) -> Result<()> {
    if !(from.is_dir() && to.is_dir()) {
        return Ok(fs_err::rename(from, to)?);
    }
    let entries = fs_err::read_dir(from)?.collect::<Result<Vec<_>, _>>()?;
    entries.iter().try_for_each(|entry| move_into(&entry.path(), &to.join(entry.file_name())))
}

/// Gives `to` a link to each entry of `from` that it lacks.
fn link_entries(from: &Path, to: &Path) -> Result<()> {
    let entries = match fs_err::read_dir(from) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(()),
        entries => entries?,
    };
    for entry in entries {
        let entry = entry?;
        let link = to.join(entry.file_name());
        if link.symlink_metadata().is_err() {
            store::symlink_atomic(&entry.path(), &link)?;
        }
    }
    Ok(())
}
