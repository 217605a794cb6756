//! Unpacking the wanted part of a verified archive. No entry lands outside the destination.

use std::io::{BufReader, ErrorKind, Read};
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, ensure};
use flate2::read::MultiGzDecoder;
use fs_err::File;
use liblzma::bufread::XzDecoder;
use liblzma::stream::MtStreamBuilder;
use serde::Deserialize;
use tar::EntryType;

use super::progress;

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

fn tar(reader: impl Read, strip: usize, selection: &Selection, destination: &Path) -> Result<()> {
    let mut archive = tar::Archive::new(reader);
    let mut made = PathBuf::new();
    for entry in archive.entries()? {
        let mut entry = entry?;
        let path = inner_path(&entry.path()?, strip)?;
        if !selection.holds(&path) {
            continue;
        }
        let folder = path.parent().unwrap_or(Path::new(""));
        if folder != made {
            make_folders(destination, folder)?;
            made = folder.to_owned();
        }
        match entry.header().entry_type() {
            EntryType::Regular | EntryType::Symlink => drop(entry.unpack(destination.join(&path))?),
            EntryType::Link => {
                let original = inner_path(&entry.link_name()?.unwrap_or_default(), strip)?;
                make_folders(destination, original.parent().unwrap_or(Path::new("")))?;
                fs_err::hard_link(destination.join(original), destination.join(&path))?;
            }
            _ => {}
        }
    }
    Ok(())
}

fn inner_path(path: &Path, strip: usize) -> Result<PathBuf> {
    let parts = || path.components().filter(|part| *part != Component::CurDir);
    let is_inside = parts().all(|part| matches!(part, Component::Normal(_)));
    ensure!(is_inside, "the entry {} would land outside its folder", path.display());
    Ok(parts().skip(strip).collect())
}

/// Creates `folder` under `root`, refusing to pass through a symbolic link.
fn make_folders(root: &Path, folder: &Path) -> Result<()> {
    let mut path = root.to_owned();
    for part in folder {
        path.push(part);
        match fs_err::create_dir(&path) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {
                let is_folder = fs_err::symlink_metadata(&path)?.is_dir();
                ensure!(is_folder, "the entries in {} could land outside their folder", folder.display());
            }
            other => other?,
        }
    }
    Ok(())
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
        let cases: [&[_]; 4] = [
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
}
