//! gpuroot as `llvm-offload-binary`: packs device images, or takes them out of a file.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};
use clap::Parser;

use super::{embedded, inputs};
use crate::formats::offload_binary::{Binary, Model};
use crate::store::process;
use crate::toolchain::{self, Settings};
use crate::{response, store};

/// Pack device images into an offload binary, or extract them from INPUT
#[derive(Parser)]
#[command(name = "llvm-offload-binary", version)]
struct Options {
    /// An offload binary, or an object, archive or program that holds some
    input: Option<PathBuf>,
    /// Where to write the packed images
    #[arg(short)]
    output: Option<PathBuf>,
    /// An image, as file=FILE,triple=TRIPLE,arch=ARCH,kind=KIND. With INPUT, what to match and where to put it
    #[arg(long)]
    image: Vec<String>,
    /// Write the extracted images to a static archive
    #[arg(long)]
    archive: bool,
}

/// One `--image`.
#[derive(Default)]
struct Description {
    file: Option<PathBuf>,
    model: Option<Model>,
    strings: Vec<(String, String)>,
}

pub fn main(arguments: Vec<OsString>) -> Result<()> {
    let options = Options::parse_from(["llvm-offload-binary".into()].into_iter().chain(response::expand(arguments)?));
    let images: Vec<_> = options.image.iter().map(|text| Description::parse(text)).collect::<Result<_>>()?;
    match (&options.input, &options.output) {
        (None, Some(output)) => pack(images, output),
        (Some(input), None) if images.is_empty() => extract(input, &[Description::default()], options.archive),
        (Some(input), None) => extract(input, &images, options.archive),
        _ => bail!("give either -o FILE, to pack images, or a file to extract them from"),
    }
}

impl Description {
    fn parse(text: &str) -> Result<Self> {
        let mut pairs: Vec<(String, String)> = Vec::new();
        let mut latest = 0;
        for part in text.split(',') {
            // A part without a key belongs to a file name that has a comma.
            let (key, value) = match (part.split_once('='), pairs.get(latest)) {
                (Some((key, value)), _) => (key.to_owned(), value),
                (None, Some((key, _))) => (key.clone(), part),
                (None, None) => bail!("cannot use --image={text}: it takes KEY=VALUE pairs"),
            };
            latest = pairs.iter().position(|(known, _)| *known == key).unwrap_or(pairs.len());
            match pairs.get_mut(latest) {
                Some((_, earlier)) => *earlier += &format!(",{value}"),
                None => pairs.push((key, value.to_owned())),
            }
        }
        let mut take = |wanted: &str| pairs.extract_if(.., |(key, _)| key == wanted).last().map(|(_, value)| value);
        let (file, model) = (take("file").map(Into::into), take("kind").map(|name| Model::named(&name)).transpose()?);
        // LLVM's tool writes the keys that clang uses in the reverse of clang's order.
        pairs.reverse();
        Ok(Self { file, model, strings: pairs })
    }

    fn matches(&self, binary: &Binary) -> bool {
        self.model.is_none_or(|model| model == binary.model)
            && self.strings.iter().all(|(key, value)| binary.get(key) == value)
    }
}

fn pack(images: Vec<Description>, output: &Path) -> Result<()> {
    let mut bytes = Vec::new();
    for Description { file, model, strings } in images {
        let file = file.filter(|_| strings.iter().any(|(key, _)| key == "triple"));
        let file = file.context("each --image needs a file and a triple")?;
        let extension = file.extension().unwrap_or_default().to_string_lossy();
        Binary::new(model.unwrap_or(Model(0)), strings, fs_err::read(&file)?.into(), &extension).write(&mut bytes);
    }
    store::output::write(output, &bytes, false)
}

fn extract(input: &Path, wanted: &[Description], as_archive: bool) -> Result<()> {
    let settings = Settings::from_env()?;
    let mut binaries = Vec::new();
    for member in inputs::members(input, &fs_err::read(input)?.into())? {
        let embedded = embedded::read(&member.bytes, &member.to_string(), &settings)?;
        binaries.extend(embedded.binaries.into_iter().chain(embedded.linked));
    }
    let stem = input.file_stem().unwrap_or_default().display();
    for description in wanted {
        let found: Vec<_> = binaries.iter().filter(|binary| description.matches(binary)).collect();
        ensure!(!found.is_empty(), "{} has no such image", input.display());
        let write_each = |dir: &Path| {
            let write = |(index, binary): (usize, &&Binary)| {
                let name =
                    format!("{stem}-{}-{}.{index}.{}", binary.get("triple"), binary.get("arch"), binary.extension());
                let path = dir.join(name.replace('/', "_"));
                store::output::write(&path, &binary.image, false).map(|()| path)
            };
            found.iter().enumerate().map(write).collect::<Result<Vec<_>>>()
        };
        match (&description.file, &found[..]) {
            (Some(file), _) if as_archive => {
                let scratch = tempfile::tempdir()?;
                let (mut ar, archive) =
                    (Command::new(toolchain::llvm(&settings)?.tool("llvm-ar")), scratch.path().join("a"));
                process::output(ar.arg("qcs").arg(&archive).args(write_each(scratch.path())?))?;
                store::output::write(file, &fs_err::read(archive)?, false)?;
            }
            (None, _) if as_archive => bail!("--archive needs an --image with a file"),
            (Some(file), [binary]) => store::output::write(file, &binary.image, false)?,
            (Some(file), _) => bail!(
                "{} images of {} match for {}\nhint: add arch= or triple=, leave out file=, or use --archive",
                found.len(),
                input.display(),
                file.display()
            ),
            (None, _) => drop(write_each(Path::new("."))?),
        }
    }
    Ok(())
}
