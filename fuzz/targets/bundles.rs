//! Bundles: the envelope, the entries, the manifest and the receipts. Nothing may land outside the destination.
//!
//! A changed byte would only spoil a tar header's checksum, so the input is a list from which the archive is built:
//! entries parted by form feeds, each a type letter, a name, a line break, and its contents or its link's target.
#![no_main]

use std::io::Cursor;
use std::path::{Path, PathBuf};

use gpuroot::provision::{bundle, envelope};

const MOST_ENTRIES: usize = 8;
const MOST_STEPS_UP: usize = 4;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    drop(envelope::open(Cursor::new(input)));
    if input.windows(2).filter(|pair| pair == b"..").count() > MOST_STEPS_UP {
        return;
    }
    // Deep enough that even an entry that escapes stays in the folder that `fuzz/run` made.
    let outside = Path::new("/proc/self/cwd").join(PathBuf::from_iter(["d"; MOST_ENTRIES * MOST_STEPS_UP + 1]));
    let destination = outside.join("in");
    std::fs::create_dir_all(&destination).unwrap();
    let accepted = bundle::unpack(&archive(input, &outside)[..], &destination).is_ok();
    assert_eq!(outside.read_dir().unwrap().count(), 1);
    if accepted {
        let inside = destination.canonicalize().unwrap();
        let entries = walkdir::WalkDir::new(&destination).into_iter().flatten();
        assert!(entries.flat_map(|entry| entry.path().canonicalize()).all(|real| real.starts_with(&inside)));
    }
    std::fs::remove_dir_all(destination).unwrap();
});

fn archive(input: &[u8], root: &Path) -> Vec<u8> {
    let fill = |field: &mut [u8], path: &[u8]| {
        let root = if path.starts_with(b"/") { root.as_os_str().as_encoded_bytes() } else { b"" };
        let path = [root, path].concat();
        field.get_mut(..path.len()).map(|field| field.copy_from_slice(&path))
    };
    let mut builder = tar::Builder::new(Vec::new());
    for entry in input.split(|&byte| byte == 0x0c).take(MOST_ENTRIES) {
        let mut parts = entry.splitn(2, |&byte| byte == b'\n');
        let (Some([kind, name @ ..]), Some(rest)) = (parts.next(), parts.next()) else { continue };
        let (mut header, kind) = (tar::Header::new_gnu(), tar::EntryType::new(*kind));
        // These name the next entry, and could name any file of the machine.
        if kind.is_gnu_longname() || kind.is_gnu_longlink() || kind.is_pax_local_extensions() {
            continue;
        }
        let (target, contents) =
            if kind.is_symlink() || kind.is_hard_link() { (rest, &b""[..]) } else { (&b""[..], rest) };
        let old = header.as_old_mut();
        if fill(&mut old.name, name).and(fill(&mut old.linkname, target)).is_some() {
            header.set_entry_type(kind);
            header.set_mode(0o644);
            header.set_size(contents.len() as u64);
            header.set_cksum();
            builder.append(&header, contents).unwrap();
        }
    }
    builder.into_inner().unwrap()
}
