//! `gpuroot.toml`, in which a project names the toolchain that it is built with.
//!
//! Any folder above the working one may hold it, so it can name no program and no address.

use anyhow::{Result, anyhow};
use serde::Deserialize;
use serde::de::IgnoredAny;
use toml::{Spanned, Value};

use super::settings::Majors;
use super::{CUDA_MAJORS, Choices, LLVM_MAJORS, Settings};
use crate::store::Document;

const FORMAT: u32 = 1;

/// The values of one key, each with its place in the file.
pub type Names = Vec<Spanned<String>>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Keys {
    #[serde(rename = "format")]
    _format: Option<IgnoredAny>,
    llvm: Option<Spanned<Value>>,
    cuda: Option<Spanned<Value>>,
    #[serde(default)]
    triples: Names,
    #[serde(default)]
    architectures: Names,
    #[serde(default)]
    components: Names,
}

pub struct Project {
    pub document: Document,
    pub choices: Choices,
    pub triples: Names,
    pub architectures: Names,
    pub components: Names,
}

impl Project {
    pub const FILE: &str = "gpuroot.toml";

    /// The one in the working folder, or else in the nearest folder above it.
    pub fn find() -> Result<Option<Self>> {
        // A folder that has been deleted belongs to no project.
        let Ok(start) = std::env::current_dir() else { return Ok(None) };
        let file = start.ancestors().map(|dir| dir.join(Self::FILE)).find(|file| file.is_file());
        file.map(|file| Self::parse(Document::read(&file)?)).transpose()
    }

    pub fn parse(document: Document) -> Result<Self> {
        let Keys { llvm, cuda, triples, architectures, components, .. } = document.parse(FORMAT)?;
        let major = |value: Spanned<Value>, majors: &Majors| {
            match value.get_ref() {
                Value::String(text) => majors.parse(text),
                number @ (Value::Integer(_) | Value::Float(_)) => majors.parse(&number.to_string()),
                other => Err(anyhow!("expected a version, found {}", other.type_str())),
            }
            .map_err(|error| document.at(value.span(), error))
        };
        let choices = Choices {
            llvm_major: llvm.map(|value| major(value, &LLVM_MAJORS)).transpose()?,
            cuda_major: cuda.map(|value| major(value, &CUDA_MAJORS)).transpose()?,
            ..Choices::default()
        };
        Ok(Self { document, choices, triples, architectures, components })
    }

    /// The text of a new file that names these settings' versions.
    pub fn text_for(settings: &Settings) -> String {
        format!("format = {FORMAT}\nllvm = {}\ncuda = {}\n", settings.llvm_major, settings.cuda_major)
    }

    /// What `parse` makes of each of `names`. An error gains the line.
    pub fn each<T>(&self, names: &Names, parse: impl Fn(&str) -> Result<T>) -> Result<Vec<T>> {
        names.iter().map(|name| parse(name.get_ref()).map_err(|error| self.document.at(name.span(), error))).collect()
    }
}
