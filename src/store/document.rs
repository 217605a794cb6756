//! TOML files that people write or commit: each has a format version, and each complaint names a line.

use std::io::Read;
use std::ops::Range;
use std::path::{Path, PathBuf};

use anyhow::{Context, Error, Result, anyhow, ensure};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use toml::Spanned;

/// A hundred times the size of a lock file.
const SIZE_LIMIT: u64 = 1 << 20;

#[derive(Clone, Debug)]
pub struct Document {
    path: PathBuf,
    text: String,
}

impl Document {
    pub fn read(path: &Path) -> Result<Self> {
        Self::from_reader(path, fs_err::File::open(path)?)
    }

    /// `path` is only what messages call it.
    pub fn from_reader(path: &Path, reader: impl Read) -> Result<Self> {
        let mut text = String::new();
        reader
            .take(SIZE_LIMIT + 1)
            .read_to_string(&mut text)
            .with_context(|| format!("cannot read {}", path.display()))?;
        ensure!(text.len() as u64 <= SIZE_LIMIT, "{} is larger than {} MiB", path.display(), SIZE_LIMIT >> 20);
        Ok(Self { path: path.to_owned(), text })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The contents, unless their `format` is another than this. That is checked first, as it explains unknown keys.
    pub fn parse<T: DeserializeOwned>(&self, format: u32) -> Result<T> {
        #[derive(Deserialize)]
        struct Head {
            format: Option<Spanned<u32>>,
        }
        if let Some(found) = self.deserialize::<Head>()?.format.filter(|found| *found.get_ref() != format) {
            let problem = anyhow!(
                "the format is {}, and this gpuroot reads format {format}\nhint: use the gpuroot that it was written for",
                found.get_ref()
            );
            return Err(self.at(found.span(), problem));
        }
        self.deserialize()
    }

    /// Puts the file and line of `span` before `error`.
    pub fn at(&self, span: Range<usize>, error: Error) -> Error {
        let line = 1 + self.text.bytes().take(span.start).filter(|byte| *byte == b'\n').count();
        error.context(format!("{}:{line}", self.path.display()))
    }

    fn deserialize<T: DeserializeOwned>(&self) -> Result<T> {
        toml::from_str(&self.text).map_err(|error| {
            let problem = unknown_key(error.message()).unwrap_or_else(|| error.message().to_owned());
            self.at(error.span().unwrap_or_default(), anyhow!(problem))
        })
    }
}

/// serde's complaint about a key, which quotes it and then the known ones, with the likeliest of those as a hint.
fn unknown_key(complaint: &str) -> Option<String> {
    let (key, known) = complaint.strip_prefix("unknown field `")?.rsplit_once("`, expected ")?;
    let known: Vec<&str> = known.split('`').skip(1).step_by(2).collect();
    let typed: String = key.chars().take(64).flat_map(char::to_lowercase).collect();
    let likeness = |name: &str| strsim::jaro_winkler(&typed, name);
    let hint = match known.iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b))) {
        Some(nearest) if likeness(nearest) > 0.7 => format!("did you mean '{nearest}'?"),
        _ => format!("the keys are {}", known.join(", ")),
    };
    Some(format!("unknown key '{key}'\nhint: {hint}"))
}
