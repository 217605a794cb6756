//! `inspect`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::output::{print_data, print_table};
use crate::inspect::{self, Image};
use crate::store::{self, mapped};
use crate::target::Arch;
use crate::toolchain::Settings;

/// Show the device code in objects, archives, fat binaries, images and programs
#[derive(clap::Args)]
#[command(after_help = "Examples:
  gpuroot inspect hello
  gpuroot inspect --json libsolver.a
  gpuroot inspect --arch sm_90 --extract images program")]
pub struct Inspect {
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
    /// Print JSON in place of the tables
    #[arg(long)]
    json: bool,
    /// Only the images for this architecture
    #[arg(long)]
    arch: Option<Arch>,
    /// Also write each image to a file in this folder
    #[arg(long, value_name = "DIR")]
    extract: Option<PathBuf>,
    /// Fail rather than download LLVM, which reads bitcode
    #[arg(long)]
    offline: bool,
}

impl Inspect {
    pub fn run(self) -> Result<()> {
        let (settings, mut images) = (super::settings(self.offline)?, Vec::new());
        self.files.iter().try_for_each(|path| self.read(path, &settings, &mut images))?;
        let (files, arch) = (self.files.iter().map(|path| path.to_string_lossy()), self.arch.as_ref());
        let wanted = arch.map_or(String::new(), |arch| format!(" for {arch}"));
        ensure!(!images.is_empty(), "there is no device code{wanted} in {}", files.collect::<Vec<_>>().join(", "));
        if self.json { print_data(serde_json::to_string_pretty(&images)?) } else { print_tables(&images) }
    }

    fn read(&self, path: &Path, settings: &Settings, images: &mut Vec<Image>) -> Result<()> {
        let file = fs_err::File::open(path)?;
        ensure!(file.metadata()?.is_file(), "{} is not a regular file", path.display());
        let bytes = mapped::map(file.file()).with_context(|| format!("cannot read {}", path.display()))?;
        inspect::for_each_image(path, &bytes, settings, &mut |mut image| {
            let bytes = std::mem::take(&mut image.bytes);
            // A processor stands for all of its target IDs.
            let arch = image.arch.as_deref().and_then(|name| name.parse::<Arch>().ok());
            let names = arch.as_ref().map_or(["generic"; 2], |arch| [arch.name(), arch.processor()]);
            if self.arch.as_ref().is_some_and(|wanted| !names.contains(&wanted.name())) {
                return Ok(());
            }
            if let Some(dir) = &self.extract {
                let stem = path.file_stem().unwrap_or_default().display();
                let name = format!("{stem}.{}.{}.{}", images.len() + 1, names[1], image.form.extension());
                store::write_atomic(&dir.join(name), bytes)?;
            }
            images.push(image);
            Ok(())
        })
    }
}

/// AMD's bitcode has dozens, which `--json` lists.
fn features(image: &Image) -> String {
    match image.features.len() {
        ..=4 => image.features.join(","),
        count => format!("{} and {} more", image.features[..2].join(","), count - 2),
    }
}

fn print_tables(images: &[Image]) -> Result<()> {
    let numbered = || (1..).map(|number: usize| number.to_string()).zip(images);
    let rows = numbered().map(|(number, image)| {
        let form = format!("{}{}", <&str>::from(image.form), if image.linked { ", linked" } else { "" });
        let (arch, model) = (image.arch.as_deref().unwrap_or("generic"), image.model.unwrap_or("-"));
        [number, image.file.clone(), arch.into(), form, model.into(), image.size.to_string(), features(image)]
    });
    print_table(["IMAGE", "FILE", "ARCH", "FORM", "MODEL", "BYTES", "FEATURES"], rows)?;
    if images.iter().all(|image| image.kernels.is_empty()) {
        return Ok(());
    }
    let rows = numbered().flat_map(|(number, image)| {
        image.kernels.iter().map(move |kernel| {
            let absent = if image.linked { "unbounded" } else { "-" };
            let [registers, stack, shared] = [(kernel.registers, "-"), (kernel.stack, absent), (kernel.shared, "-")]
                .map(|(figure, absent)| figure.map_or(absent.to_owned(), |figure| figure.to_string()));
            [number.clone(), registers, stack, shared, kernel.demangled.clone()]
        })
    });
    print_data("")?;
    print_table(["IMAGE", "REGISTERS", "STACK", "SHARED", "KERNEL"], rows)
}
