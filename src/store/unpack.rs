//! Unpacking the wanted part of a verified archive. No entry lands outside the destination.

use std::cell::Cell;
use std::io::{BufReader, Read};
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, ensure};
use flate2::read::MultiGzDecoder;
use fs_err::File;
use liblzma::bufread::XzDecoder;
use liblzma::stream::MtStreamBuilder;
use serde::Deserialize;
use tar::EntryType;

use super::files::make_folders;
use super::progress;

/// All of llvm-project is about 2 GiB in 200,000 entries.
const SIZE_LIMIT: u64 = 16 << 30;
const ENTRY_LIMIT: usize = 1_000_000;
const HEADER_LIMIT: u64 = 1 << 20;

/// The entries to unpack: those whose path starts with a text in `keep` and with none in `skip`.
#[derive(Clone, Debug, Deserialize)]
pub struct Selection {
    pub keep: Vec<String>,
    #[serde(default)]
    pub skip: Vec<String>,
}

impl Selection {
    pub fn holds(&self, path: &Path) -> bool {
        let starts = |text: &String| path.as_os_str().as_encoded_bytes().starts_with(text.as_bytes());
        self.keep.iter().any(starts) && !self.skip.iter().any(starts)
    }

    /// Whether `path` is selected, or is a folder on the way to what is.
    pub fn leads_to(&self, path: &Path) -> bool {
        self.holds(path) || self.keep.iter().any(|text| Path::new(text).starts_with(path))
    }

    /// The selection as one text, for keys.
    pub fn describe(&self) -> String {
        format!("{} - {}", self.keep.join(" "), self.skip.join(" "))
    }
}

/// Unpacks a `.conda` package: a zip file that holds the payload as `pkg-*.tar.zst`.
pub fn conda(package: &Path, selection: &Selection, destination: &Path) -> Result<()> {
    let unpack = || {
        let mut zip = zip::ZipArchive::new(File::open(package)?)?;
        let stem = package.file_stem().unwrap_or_default().display();
        let payload = zip.by_name(&format!("pkg-{stem}.tar.zst"))?;
        tar(zstd::Decoder::new(payload)?, 0, selection, destination)
    };
    unpack().with_context(|| format!("cannot unpack {}", package.display()))
}

/// Unpacks the contents of a `.tar.gz` or `.tar.xz` file's one top folder. xz is decoded on every core.
pub fn release(archive: &Path, selection: &Selection, destination: &Path) -> Result<()> {
    let unpack = || {
        let file = File::open(archive)?;
        if archive.extension() == Some("gz".as_ref()) {
            return tar(MultiGzDecoder::new(file), 1, selection, destination);
        }
        let bar = progress::bytes("Unpacking", file.metadata()?.len());
        let threads = std::thread::available_parallelism()?.get() as u32;
        let stream =
            MtStreamBuilder::new().threads(threads).memlimit_threading(1 << 30).memlimit_stop(2 << 30).decoder()?;
        let decoder = XzDecoder::new_stream(BufReader::with_capacity(1 << 20, bar.wrap_read(file)), stream);
        tar(BufReader::with_capacity(1 << 20, decoder), 1, selection, destination)
    };
    unpack().with_context(|| format!("cannot unpack {}", archive.display()))
}

/// Unpacks all of a plain tar file. No link may lead out of the folder `depth` levels down in which it lies.
pub fn whole(reader: impl Read, depth: usize, destination: &Path) -> Result<()> {
    let everything = Selection { keep: vec![String::new()], skip: Vec::new() };
    Job { strip: 0, depth, selection: &everything, destination }.run(reader)
}

fn tar(reader: impl Read, strip: usize, selection: &Selection, destination: &Path) -> Result<()> {
    Job { strip, depth: 0, selection, destination }.run(reader)
}

struct Job<'a> {
    strip: usize,
    depth: usize,
    selection: &'a Selection,
    destination: &'a Path,
}

impl Job<'_> {
    fn run(&self, reader: impl Read) -> Result<()> {
        let allowance = Cell::new(HEADER_LIMIT);
        let mut archive = tar::Archive::new(Metered { reader, allowance: &allowance });
        let (mut made, mut total) = (PathBuf::new(), 0u64);
        for (count, entry) in archive.entries()?.enumerate() {
            let mut entry = entry?;
            total = entry.raw_file_position().max(total).saturating_add(entry.size());
            ensure!(total <= SIZE_LIMIT, "it holds more than {} GiB", SIZE_LIMIT >> 30);
            ensure!(count < ENTRY_LIMIT, "it holds more than {ENTRY_LIMIT} entries");
            allowance.set(entry.size() + HEADER_LIMIT);
            let path = inner_path(&entry.path()?, self.strip)?;
            if self.selection.holds(&path) {
                let folder = path.parent().unwrap_or(Path::new(""));
                if folder != made {
                    make_folders(self.destination, folder)?;
                    made = folder.to_owned();
                }
                self.place(&mut entry, &path)?;
            }
        }
        Ok(())
    }

    fn place(&self, entry: &mut tar::Entry<impl Read>, path: &Path) -> Result<()> {
        let link = entry.link_name()?.unwrap_or_default().into_owned();
        match entry.header().entry_type() {
            EntryType::Regular => drop(entry.unpack(self.destination.join(path))?),
            EntryType::Symlink => {
                let room = path.components().count().saturating_sub(1 + self.depth);
                ensure!(stays_within(&link, room), "the link {} leads outside its folder", path.display());
                entry.unpack(self.destination.join(path))?;
            }
            EntryType::Link => {
                let original = inner_path(&link, self.strip)?;
                make_folders(self.destination, original.parent().unwrap_or(Path::new("")))?;
                let original = self.destination.join(original);
                // A symbolic link would lead elsewhere from its new place.
                ensure!(!original.is_symlink(), "the link {} could lead outside its folder", path.display());
                fs_err::hard_link(original, self.destination.join(path))?;
            }
            _ => {}
        }
        Ok(())
    }
}

/// Fails once its allowance is read. The `tar` crate holds a header of any length in memory.
struct Metered<'a, R> {
    reader: R,
    allowance: &'a Cell<u64>,
}

impl<R: Read> Read for Metered<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
        let count = self.reader.read(buffer)?;
        let left = self.allowance.get().checked_sub(count as u64);
        self.allowance.set(left.ok_or_else(|| std::io::Error::other("an entry's header is too long"))?);
        Ok(count)
    }
}

/// Whether a link's target climbs at most `room` folders, and only before it descends, where no other link can help.
fn stays_within(target: &Path, room: usize) -> bool {
    let parts = || target.components().filter(|part| *part != Component::CurDir);
    let climbs = parts().take_while(|part| *part == Component::ParentDir).count();
    climbs <= room && parts().skip(climbs).all(|part| matches!(part, Component::Normal(_)))
}

fn inner_path(path: &Path, strip: usize) -> Result<PathBuf> {
    let parts = || path.components().filter(|part| *part != Component::CurDir);
    let is_inside = parts().all(|part| matches!(part, Component::Normal(_)));
    ensure!(is_inside, "the entry {} would land outside its folder", path.display());
    Ok(parts().skip(strip).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A tar file of (path, kind, link target) entries, written past the builder's own checks.
    fn archive(entries: &[(&str, EntryType, &str)]) -> Vec<u8> {
        let mut builder = tar::Builder::new(Vec::new());
        for &(path, kind, target) in entries {
            let mut header = tar::Header::new_gnu();
            header.as_old_mut().name[..path.len()].copy_from_slice(path.as_bytes());
            header.as_old_mut().linkname[..target.len()].copy_from_slice(target.as_bytes());
            header.set_entry_type(kind);
            header.set_mode(0o644);
            header.set_size(0);
            header.set_cksum();
            builder.append(&header, &[][..]).unwrap();
        }
        builder.into_inner().unwrap()
    }

    #[test]
    fn only_the_selection_is_unpacked() {
        let dir = tempfile::tempdir().unwrap();
        let files = ["top/libc/a.c", "top/libc/test/b.c", "top/libcxx/c.c"];
        let bytes = archive(&files.map(|path| (path, EntryType::Regular, "")));
        let selection = Selection { keep: vec!["libc/".into()], skip: vec!["libc/test/".into()] };
        tar(&bytes[..], 1, &selection, dir.path()).unwrap();
        assert_eq!(files.map(|path| dir.path().join(&path[4..]).exists()), [true, false, false]);
    }

    #[test]
    fn no_entry_lands_outside_its_folder() {
        let everything = Selection { keep: vec![String::new()], skip: vec![] };
        let root = tempfile::tempdir().unwrap();
        let absolute = root.path().join("escaped");
        let cases: [&[_]; 8] = [
            &[("link", EntryType::Symlink, "/etc")],
            &[("here", EntryType::Symlink, "."), ("link", EntryType::Symlink, "here/..")],
            &[("a/up", EntryType::Symlink, ".."), ("link", EntryType::Link, "a/up")],
            &[("a/up", EntryType::Symlink, ".."), ("a/up/file", EntryType::Regular, "")],
            &[("../escaped", EntryType::Regular, "")],
            &[(absolute.to_str().unwrap(), EntryType::Regular, "")],
            &[("up", EntryType::Symlink, ".."), ("up/escaped/file", EntryType::Regular, "")],
            &[("copy", EntryType::Link, "../escaped")],
        ];
        for entries in cases {
            let dir = tempfile::tempdir_in(&root).unwrap();
            let error = tar(&archive(entries)[..], 0, &everything, dir.path()).unwrap_err();
            assert!(error.to_string().contains("outside"), "{error}");
            assert!(!absolute.exists());
        }
    }

    #[test]
    fn an_archive_past_a_limit_is_refused_before_it_is_read() {
        for (kind, size, cause) in
            [(EntryType::Regular, 17 << 30, "16 GiB"), (EntryType::GNULongName, 1 << 30, "too long")]
        {
            let mut header = tar::Header::new_gnu();
            header.set_path("file").unwrap();
            header.set_entry_type(kind);
            header.set_size(size);
            header.set_cksum();
            let dir = tempfile::tempdir().unwrap();
            let error = whole(header.as_bytes().chain(std::io::repeat(b'a')), 0, dir.path()).unwrap_err();
            assert!(error.to_string().contains(cause), "{error}");
        }
    }
}
