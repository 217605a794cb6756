//! Which architectures nvcc's objects serve. nvlink links on when one has no code for its target.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Result, bail};
use object::{Object, ObjectSection};

use crate::link::args::Options;
use crate::link::inputs::archive;
use crate::link::inputs::fatbin::{self, Entry, Form};
use crate::store::mapped;
use crate::target::Arch;

/// Refuses a file that has device code, but none for the link's architecture. One member is enough in an archive: a
/// library may keep each architecture's kernels apart, and choose among them when it runs.
pub fn check_architectures(options: &Options) -> Result<()> {
    let is_waived = options.nvcc.line.iter().any(|word| word.trim_start_matches('-') == "suppress-arch-warning");
    let Some(arch) = options.code.arch.as_ref().filter(|_| !is_waived) else { return Ok(()) };
    let serves = |entry: &Entry| {
        let rule = if entry.form == Form::Cubin { Arch::serves } else { Arch::bitcode_serves };
        // nvlink takes the PTX of a variant for any link of that number.
        entry.arch().parse().is_ok_and(|built: Arch| rule(&built, arch) || built.serves(arch))
    };
    'files: for path in options.inputs.iter().filter_map(|input| input.locate(&options.search_path)) {
        let mut present = BTreeSet::new();
        // nvlink says what is wrong with a file that cannot be read.
        for entry in objects_in(&path).unwrap_or_default().iter().flat_map(|object| entries(object)) {
            if serves(&entry) {
                continue 'files;
            }
            present.insert(entry.sm);
        }
        if !present.is_empty() {
            let present: Vec<_> = present.iter().map(|sm| format!("sm_{sm}")).collect();
            bail!(
                "{} has device code for {}, but this link is for {arch}\n\
                 hint: rebuild it with -arch={arch}, or do without its code: -Xnvlink --suppress-arch-warning",
                path.display(),
                present.join(", ")
            );
        }
    }
    Ok(())
}

/// Mapped, as NVIDIA's static libraries are huge.
fn objects_in(path: &Path) -> Result<Vec<bytes::Bytes>> {
    let bytes = mapped::map(&std::fs::File::open(path)?)?;
    if !archive::is_archive(&bytes) {
        return Ok(vec![bytes]);
    }
    Ok(archive::members(path, &bytes)?.into_iter().map(|(_, member)| member).collect())
}

/// The relocatable device code of a host object.
fn entries(object: &[u8]) -> Vec<Entry<'_>> {
    let file = object::File::parse(object).ok();
    let section = file.and_then(|file| file.section_by_name(fatbin::RELOCATABLE_SECTION)?.data().ok());
    fatbin::entries(section.unwrap_or_default()).unwrap_or_default()
}
