//! What `recipes/llvm-N/` says: upstream's lists, our changes to them, and our own sources.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use glob::Pattern;
use serde::{Deserialize, Serialize};

use super::Component;

/// The embedded files of one LLVM major.
pub struct Texts {
    pub imported: &'static str,
    pub changes: &'static str,
    /// Our own sources, by file name.
    pub support: &'static [(&'static str, &'static str)],
}

macro_rules! texts {
    ($dir:literal: $($file:literal),*) => {
        Texts {
            imported: include_str!(concat!("../../recipes/", $dir, "/imported.toml")),
            changes: include_str!(concat!("../../recipes/", $dir, "/changes.toml")),
            support: &[$(($file, include_str!(concat!("../../recipes/", $dir, "/support/", $file)))),*],
        }
    };
}

impl Texts {
    pub fn of(major: u32) -> Result<Self> {
        let texts = (major == 22).then_some(texts!("llvm-22":
            "double_double.h", "exit_handlers.cpp", "fprintf.cpp", "globals.cpp", "guard.cpp", "heap.cpp", "long_double.cpp", "printf_converters.h", "scanf.cpp", "special.cpp", "sprintf.cpp", "variadic.h"));
        texts.with_context(|| format!("there is no recipe for LLVM {major}"))
    }

    pub fn all(&self) -> impl Iterator<Item = &'static str> {
        [self.imported, self.changes].into_iter().chain(self.support.iter().map(|(_, text)| *text))
    }
}

pub struct Recipe {
    pub imported: Imported,
    pub changes: Changes,
}

impl Recipe {
    pub fn parse(texts: &Texts) -> Result<Self> {
        Ok(Self { imported: toml::from_str(texts.imported)?, changes: toml::from_str(texts.changes)? })
    }
}

/// Names or `*` patterns, parted by white space.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Words(pub String);

impl Words {
    pub fn iter(&self) -> impl Iterator<Item = &str> {
        self.0.split_whitespace()
    }

    pub fn matches(&self, name: &str) -> bool {
        self.iter().any(|word| word == name || word.contains('*') && Pattern::new(word).is_ok_and(|p| p.matches(name)))
    }
}

/// Source files without their extension, by folder within llvm-project. The folder `support` holds our own.
#[derive(Default, Serialize, Deserialize)]
pub struct Files(pub BTreeMap<String, Words>);

impl Files {
    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().flat_map(|(dir, stems)| stems.iter().map(move |stem| (dir.as_str(), stem)))
    }

    pub fn matches(&self, dir: &str, stem: &str) -> bool {
        self.0.iter().any(|(dirs, stems)| stems.matches(stem) && Words(dirs.clone()).matches(dir))
    }
}

/// What upstream's CMake builds.
#[derive(Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Imported {
    /// The libc headers that are generated from YAML files.
    pub headers: Words,
    /// The macros of libc++'s `__config_site`.
    pub config_site: BTreeMap<String, String>,
    pub library: BTreeMap<String, ImportedLibrary>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ImportedLibrary {
    pub extension: String,
    /// `{src}` stands for the top of llvm-project.
    pub flags: Vec<String>,
    pub group: Vec<Group>,
}

/// Sources that take the same flags.
#[derive(Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Group {
    /// The one triple that has these sources, by its short name.
    pub only: Option<String>,
    /// Beyond the library's.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub flags: Vec<String>,
    pub sources: Files,
}

/// Our departures from upstream, and how sources are batched. `docs/sysroots.md` describes each key.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Changes {
    pub drop_flags: Words,
    pub headers: Words,
    pub declare: Words,
    /// By header, then by prototype with `{}` for the name.
    pub prototypes: BTreeMap<String, BTreeMap<String, Words>>,
    /// Likewise, with the text that follows `#define`.
    pub macros: BTreeMap<String, BTreeMap<String, Words>>,
    /// By file: pairs of a text and its replacement.
    pub mends: BTreeMap<String, Vec<(String, String)>>,
    pub library: BTreeMap<String, LibraryChanges>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct LibraryChanges {
    pub component: Component,
    pub object: Option<String>,
    pub archive: Option<String>,
    pub contains: Option<String>,
    #[serde(default)]
    pub links: Vec<String>,
    #[serde(default)]
    pub drop_flags: Words,
    #[serde(default)]
    pub flags: Vec<String>,
    #[serde(default)]
    pub drop_sources: Files,
    #[serde(default)]
    pub group: Vec<Group>,
    pub unit: Vec<UnitRule>,
}

/// Sources that one run of clang compiles.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct UnitRule {
    pub name: String,
    pub sources: Option<Files>,
    #[serde(default)]
    pub apart: bool,
    #[serde(default)]
    pub cold: bool,
    pub optimisation: Option<String>,
    #[serde(default)]
    pub flags: Vec<String>,
    #[serde(default)]
    pub together: BTreeMap<String, Words>,
    #[serde(default)]
    pub unguarded: Words,
    #[serde(default)]
    pub weight: u32,
}
