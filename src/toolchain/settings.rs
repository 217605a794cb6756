//! Which toolchain to use: a flag, else a variable, else what `install` kept, else the pinned one.

use std::io::ErrorKind;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use crate::env;
use crate::store::{self, Home};

#[derive(Clone, Debug)]
pub struct Settings {
    pub home: Home,
    pub clang: Option<PathBuf>,
    pub cuda: Option<PathBuf>,
    pub source: Option<PathBuf>,
    pub offline: bool,
    pub conda_mirror: Option<String>,
    pub source_mirror: Option<String>,
}

/// What `install` was told to adopt. Later commands keep to it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Choices {
    pub clang: Option<PathBuf>,
    pub cuda: Option<PathBuf>,
    pub source: Option<PathBuf>,
}

impl Settings {
    pub fn from_env() -> Result<Self> {
        let home = Home::locate()?;
        let kept = Choices::load(&home)?;
        Self::with_choices(home, kept)
    }

    /// The environment's settings, falling back on `kept`.
    pub fn with_choices(home: Home, kept: Choices) -> Result<Self> {
        Ok(Self {
            home,
            clang: env::CLANG.path().or(kept.clang),
            cuda: env::CUDA.path().or(kept.cuda),
            source: env::SOURCE.path().or(kept.source),
            offline: env::OFFLINE.flag()?,
            conda_mirror: env::CONDA_MIRROR.text(),
            source_mirror: env::SOURCE_MIRROR.text(),
        })
    }

    /// Makes any gpuroot that `command` starts use the same toolchain, though flags chose it.
    pub fn export(&self, command: &mut Command) {
        for (var, path) in [(env::CLANG, &self.clang), (env::CUDA, &self.cuda), (env::SOURCE, &self.source)] {
            if let Some(path) = path {
                command.env(var.name(), path);
            }
        }
        if self.offline {
            command.env(env::OFFLINE.name(), "1");
        }
    }
}

impl Choices {
    pub fn load(home: &Home) -> Result<Self> {
        let file = Self::file(home);
        match fs_err::read_to_string(&file) {
            Ok(text) => toml::from_str(&text).with_context(|| format!("cannot read {}", file.display())),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(Self::default()),
            Err(error) => Err(error.into()),
        }
    }

    pub fn save(&self, home: &Home) -> Result<()> {
        store::write_atomic(&Self::file(home), toml::to_string(self)?)
    }

    fn file(home: &Home) -> PathBuf {
        home.data_dir().join("choices.toml")
    }
}
