//! Finds the images in a file. Each kind of container holds only those after it here, so nothing nests without end.

use std::path::Path;

use anyhow::{Context, Result};
use bytes::Bytes;
use object::read::elf::ElfFile64;
use object::{Endianness, Object, ObjectSection};
use rayon::prelude::*;

use super::{Form, Image, bundle};
use crate::formats::elf;
use crate::formats::kind::Kind;
use crate::formats::{archive, fatbin};
use crate::offload::embedded;
use crate::toolchain::Settings;

/// Calls `visit` with one image after another, so that only one is unpacked at a time.
pub fn for_each_image(
    path: &Path,
    bytes: &Bytes,
    settings: &Settings,
    visit: &mut dyn FnMut(Image) -> Result<()>,
) -> Result<()> {
    let name = path.display().to_string();
    if !archive::is_archive(bytes) {
        return Search { file: name, settings, visit }.object(bytes);
    }
    let search = |(member, bytes): &(String, Bytes), visit: &mut dyn FnMut(Image) -> Result<()>| {
        Search { file: format!("{name}({member})"), settings, visit }.object(bytes)
    };
    // Bitcode is the slowest to read, and has nothing to unpack.
    let read_ahead = |member: &(String, Bytes)| {
        let mut images = Vec::new();
        let mut keep = |image| {
            images.push(image);
            Ok(())
        };
        (Kind::of(&member.1) == Kind::Bitcode).then(|| search(member, &mut keep)).map(|read| read.map(|()| images))
    };
    let members = archive::members(path, bytes).with_context(|| format!("cannot read {name}"))?;
    for (member, ahead) in members.iter().zip(members.par_iter().map(read_ahead).collect::<Vec<_>>()) {
        match ahead {
            Some(images) => images?.into_iter().try_for_each(&mut *visit)?,
            None => search(member, visit)?,
        }
    }
    Ok(())
}

struct Search<'a> {
    file: String,
    settings: &'a Settings,
    visit: &'a mut dyn FnMut(Image) -> Result<()>,
}

impl Search<'_> {
    fn object(&mut self, bytes: &Bytes) -> Result<()> {
        let form = Form::of(bytes);
        if matches!(form, Form::Bitcode | Form::Unknown) {
            let embedded = embedded::read(bytes, &self.file, self.settings)?;
            for binary in embedded.binaries.iter().chain(&embedded.linked) {
                let arch = Some(binary.get("arch").to_owned()).filter(|arch| !matches!(&**arch, "" | "generic"));
                let (bytes, model) = (binary.image.clone(), Some(binary.model.name()));
                if !self.vendors_container(&bytes)? {
                    self.found(Image { arch, model, bytes, ..Image::default() })?;
                }
            }
        }
        match (form, Kind::of(bytes)) {
            (Form::Unknown, Kind::Elf) => self.vendors_sections(bytes),
            (Form::Unknown, _) => self.vendors_container(bytes).map(drop),
            _ => self.found(Image { form, bytes: bytes.clone(), ..Image::default() }),
        }
    }

    fn vendors_sections(&mut self, bytes: &Bytes) -> Result<()> {
        // A 32-bit host has no device code.
        let Ok(file) = ElfFile64::<Endianness>::parse(&bytes[..]) else { return Ok(()) };
        for name in [fatbin::RELOCATABLE_SECTION, fatbin::LINKED_SECTION, bundle::SECTION] {
            if let Some(section) = file.section_by_name(name) {
                let content = self.named(section.data().context(elf::DAMAGED))?;
                let read = if name == bundle::SECTION { Self::bundles } else { Self::fatbins };
                read(self, &bytes.slice_ref(content))?;
            }
        }
        Ok(())
    }

    /// Tells whether `bytes` is one.
    fn vendors_container(&mut self, bytes: &Bytes) -> Result<bool> {
        match bytes {
            _ if bytes.starts_with(fatbin::MAGIC) => self.fatbins(bytes).map(|()| true),
            _ if bundle::is_bundle(bytes) => self.bundles(bytes).map(|()| true),
            _ => Ok(false),
        }
    }

    fn fatbins(&mut self, bytes: &Bytes) -> Result<()> {
        for entry in self.named(fatbin::entries(bytes))? {
            let form = match entry.form {
                fatbin::Form::Ptx => Form::Ptx,
                fatbin::Form::Cubin => Form::Cubin,
                fatbin::Form::Nvvm => Form::Nvvm,
                fatbin::Form::Unknown => continue,
            };
            let bytes = self.named(entry.unpack())?.into();
            self.found(Image { form, arch: Some(entry.arch()), model: Some("cuda"), bytes, ..Image::default() })?;
        }
        Ok(())
    }

    fn bundles(&mut self, bytes: &Bytes) -> Result<()> {
        for bytes in self.named(bundle::images(bytes))? {
            self.found(Image { model: Some("hip"), bytes, ..Image::default() })?;
        }
        Ok(())
    }

    fn found(&mut self, image: Image) -> Result<()> {
        let image = Image { file: self.file.clone(), ..image }.described(self.settings)?;
        let is_for_the_host = image.form == Form::Unknown && image.model.is_none();
        if is_for_the_host { Ok(()) } else { (self.visit)(image) }
    }

    fn named<T>(&self, result: Result<T>) -> Result<T> {
        result.with_context(|| format!("cannot read {}", self.file))
    }
}
