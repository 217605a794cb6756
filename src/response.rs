//! Response files, read as LLVM's tools read them.

use std::ffi::{OsStr, OsString};
use std::io::Read;
use std::os::fd::IntoRawFd;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

/// Far more than a build system writes for one command. They stop files that name each other.
const MOST_FILES: usize = 1000;
const MOST_MEBIBYTES: usize = 64;

/// Replaces each `@FILE` by the arguments in it, which may name more files.
///
/// As in clang and lld, an argument stays as it is when no such file exists.
pub fn expand(args: Vec<OsString>) -> Result<Vec<OsString>> {
    Reader::default().expand(args)
}

/// Reads the files of one command, which share the limits.
#[derive(Default)]
pub struct Reader {
    files: Vec<PathBuf>,
    bytes: usize,
}

impl Reader {
    pub fn expand(&mut self, args: Vec<OsString>) -> Result<Vec<OsString>> {
        let mut pending: Vec<OsString> = args.into_iter().rev().collect();
        let mut expanded = Vec::with_capacity(pending.len());
        while let Some(arg) = pending.pop() {
            match arg.as_bytes().strip_prefix(b"@").map(|name| Path::new(OsStr::from_bytes(name))) {
                Some(file) if file.exists() => pending.extend(self.read(file)?.into_iter().rev()),
                _ => expanded.push(arg),
            }
        }
        Ok(expanded)
    }

    /// The files that it has read.
    pub fn into_paths(self) -> Vec<PathBuf> {
        self.files
    }

    /// The arguments in one file, without expanding any.
    pub fn read(&mut self, file: &Path) -> Result<Vec<OsString>> {
        let (name, mut text) = (file.display(), Vec::new());
        let room = (MOST_MEBIBYTES << 20) - self.bytes;
        fs_err::File::open(file)?.take(room as u64 + 1).read_to_end(&mut text)?;
        ensure!(!text.contains(&0), "{name} is not a list of arguments in UTF-8: it holds NUL bytes");
        ensure!(self.files.len() < MOST_FILES, "over {MOST_FILES} response files at {name}: does it include itself?");
        ensure!(text.len() <= room, "over {MOST_MEBIBYTES} MiB of response files at {name}: does it include itself?");
        self.files.push(file.to_owned());
        self.bytes += text.len();
        Ok(split(text.strip_prefix(b"\xEF\xBB\xBF").unwrap_or(&text)))
    }
}

/// Writes `args` to `file`, and gives the argument that stands for them.
pub fn write(file: &Path, args: &[OsString]) -> Result<OsString> {
    fs_err::write(file, join(args))?;
    Ok(OsString::from_iter(["@".as_ref(), file.as_os_str()]))
}

/// `args`, or one argument for all of them if they may be too long for a command line.
///
/// Their file is in memory and stays open, so it serves a program that takes this process's place, and leaves nothing behind.
pub fn fitting(args: Vec<OsString>) -> Result<Vec<OsString>> {
    /// Well below what the kernel allows.
    const MOST_BYTES: usize = 1 << 16;
    if args.iter().map(|arg| arg.len() + size_of::<usize>()).sum::<usize>() <= MOST_BYTES {
        return Ok(args);
    }
    let file = rustix::fs::memfd_create("arguments", rustix::fs::MemfdFlags::empty())?;
    Ok(vec![write(format!("/proc/self/fd/{}", file.into_raw_fd()).as_ref(), &args)?])
}

/// The text that [`split`] takes apart into `args`.
pub fn join(args: &[OsString]) -> Vec<u8> {
    let mut text = Vec::new();
    for arg in args {
        let escaped =
            arg.as_bytes().iter().flat_map(|byte| b"\"\\".contains(byte).then_some(b'\\').into_iter().chain([*byte]));
        text.extend(b"\"".iter().copied().chain(escaped).chain(*b"\"\n"));
    }
    text
}

/// Splits at white space. Either kind of quote protects it, and a backslash protects any character.
pub fn split(text: &[u8]) -> Vec<OsString> {
    let mut words = Vec::new();
    let mut word: Option<Vec<u8>> = None;
    let mut quote = None;
    let mut bytes = text.iter().copied();
    while let Some(byte) = bytes.next() {
        match byte {
            b'\\' => word.get_or_insert_default().push(bytes.next().unwrap_or(byte)),
            _ if quote == Some(byte) => quote = None,
            b'\'' | b'"' if quote.is_none() => {
                quote = Some(byte);
                word.get_or_insert_default();
            }
            _ if quote.is_none() && byte.is_ascii_whitespace() => words.extend(word.take().map(OsString::from_vec)),
            _ => word.get_or_insert_default().push(byte),
        }
    }
    words.extend(word.map(OsString::from_vec));
    words
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quotes_and_backslashes_protect_text() {
        assert_eq!(split(b" a\\ b\r\n\"it's\" 'x y'z \"\\\"\" ''"), ["a b", "it's", "x yz", "\"", ""]);
    }

    #[test]
    fn written_arguments_read_back() {
        let (dir, args) = (tempfile::tempdir().unwrap(), ["a b", "", "\"it's\"\\", "\n"].map(OsString::from));
        assert_eq!(expand(vec![write(&dir.path().join("file"), &args).unwrap()]).unwrap(), args);
    }

    #[test]
    fn files_nest_but_not_for_ever() {
        let dir = tempfile::tempdir().unwrap();
        let at = |name: &str| format!("@{}", dir.path().join(name).display());
        fs_err::write(dir.path().join("inner"), "\u{feff}b\r\n").unwrap();
        fs_err::write(dir.path().join("outer"), format!("a '{}' c", at("inner"))).unwrap();
        fs_err::write(dir.path().join("ring"), format!("'{}'", at("ring"))).unwrap();
        assert_eq!(expand(vec![at("outer").into(), "@absent".into()]).unwrap(), ["a", "b", "c", "@absent"]);
        assert!(expand(vec![at("ring").into()]).unwrap_err().to_string().contains("ring"));
        fs_err::write(dir.path().join("ring"), format!("'{}' {}", at("ring"), "x".repeat(1 << 20))).unwrap();
        assert!(expand(vec![at("ring").into()]).unwrap_err().to_string().contains("64 MiB"));
    }
}
