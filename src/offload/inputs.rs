//! Finds the fat objects among a host link's inputs, looking where the host linker will.

use std::ffi::OsStr;
use std::fmt;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use bytes::Bytes;
use rustc_hash::FxHashSet;

use super::embedded::{self, Embedded};
use super::options::Options;
use super::script::{self, Mention};
use crate::formats::archive;
use crate::options::Takes::{Nothing, Value};
use crate::options::{Table, row};
use crate::store::{mapped, process};
use crate::toolchain::Settings;

/// A file, or a member of the archive that is that file.
pub struct Member {
    pub file: PathBuf,
    pub name: Option<String>,
    pub bytes: Bytes,
}

impl fmt::Display for Member {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.file.display())?;
        self.name.iter().try_for_each(|name| write!(f, "({name})"))
    }
}

pub fn members(path: &Path, bytes: &Bytes) -> Result<Vec<Member>> {
    let member = |name, bytes| Member { file: path.to_owned(), name, bytes };
    if !archive::is_archive(bytes) {
        return Ok(vec![member(None, bytes.clone())]);
    }
    let members = archive::members(path, bytes).with_context(|| format!("cannot read {}", path.display()))?;
    Ok(members.into_iter().map(|(name, bytes)| member(Some(name), bytes)).collect())
}

/// A host object with device code.
pub struct FatObject {
    pub member: Member,
    pub embedded: Embedded,
    /// Whether the host link includes it. For what it may leave out, this starts as false.
    pub is_root: bool,
}

/// What an option of the host linker means for the search.
enum Meaning {
    Sysroot,
    Dir,
    Library,
    Script,
    Change(fn(&mut State)),
    Save,
    Restore,
    /// Its value is no input.
    Other,
}

const TABLE: Table<Meaning> = Table {
    rows: &[
        row("--sysroot", Value, Meaning::Sysroot),
        row("-L --library-path", Value, Meaning::Dir),
        row("-l --library", Value, Meaning::Library),
        row("-T --script", Value, Meaning::Script),
        row("-Bstatic -static -dn -non_shared", Nothing, Meaning::Change(|state| state.only_archives = true)),
        row("-Bdynamic -dy -call_shared", Nothing, Meaning::Change(|state| state.only_archives = false)),
        row("--whole-archive", Nothing, Meaning::Change(|state| state.whole = true)),
        row("--no-whole-archive", Nothing, Meaning::Change(|state| state.whole = false)),
        row("--start-lib", Nothing, Meaning::Change(|state| state.lazy = true)),
        row("--end-lib", Nothing, Meaning::Change(|state| state.lazy = false)),
        row("--push-state", Nothing, Meaning::Save),
        row("--pop-state", Nothing, Meaning::Restore),
        row("--just-symbols -R --dependency-file --version-script -soname -Map", Value, Meaning::Other),
    ],
    any_dashes: true,
};

pub fn find(options: &Options, settings: &Settings) -> Result<Vec<FatObject>> {
    let words: Vec<_> = TABLE.scan(options.host.clone()).collect();
    let values = |is_meant: fn(&Meaning) -> bool| {
        words.iter().filter(move |word| word.meaning().is_some_and(is_meant)).filter_map(|word| word.value.as_deref())
    };
    let mut search = Search {
        settings,
        linker: options.linker.as_deref(),
        sysroot: values(|meaning| matches!(meaning, Meaning::Sysroot)).next_back().unwrap_or_default(),
        dirs: Vec::new(),
        state: State::default(),
        seen: FxHashSet::default(),
        found: Vec::new(),
    };
    // Each -L counts for every library, wherever it stands.
    search.dirs = values(|meaning| matches!(meaning, Meaning::Dir)).map(|dir| search.rooted(dir)).collect();
    let mut saved = Vec::new();
    for word in &words {
        match (word.meaning(), word.value.as_deref()) {
            // It may also be the value of an option that is not known here. Its content tells.
            (None, _) if !word.is_option() => search.read(Path::new(&word.spelling[0]))?,
            (Some(Meaning::Script), Some(name)) => search.read_named(Path::new(name), Path::new(""))?,
            (Some(Meaning::Library), Some(name)) => search.read_library(name)?,
            (Some(Meaning::Change(change)), _) => change(&mut search.state),
            (Some(Meaning::Save), _) => saved.push(search.state),
            (Some(Meaning::Restore), _) => search.state = saved.pop().unwrap_or_default(),
            _ => {}
        }
    }
    Ok(search.found)
}

#[derive(Clone, Copy, Default)]
struct State {
    only_archives: bool,
    whole: bool,
    lazy: bool,
}

struct Search<'a> {
    settings: &'a Settings,
    /// Until it has been asked for its own folders.
    linker: Option<&'a Path>,
    sysroot: &'a OsStr,
    dirs: Vec<PathBuf>,
    state: State,
    seen: FxHashSet<PathBuf>,
    found: Vec<FatObject>,
}

/// What cannot be found is left to the host linker to report.
impl Search<'_> {
    fn rooted(&self, path: &OsStr) -> PathBuf {
        match path.as_bytes().strip_prefix(b"=").or_else(|| path.as_bytes().strip_prefix(b"$SYSROOT")) {
            Some(rest) => OsStr::from_bytes(&[self.sysroot.as_bytes(), rest].concat()).into(),
            None => path.into(),
        }
    }

    fn read_library(&mut self, name: &OsStr) -> Result<()> {
        let file = |end: &str| PathBuf::from(OsStr::from_bytes(&[b"lib", name.as_bytes(), end.as_bytes()].concat()));
        let names = match name.as_bytes().strip_prefix(b":") {
            Some(exact) => vec![OsStr::from_bytes(exact).into()],
            None if self.state.only_archives => vec![file(".a")],
            None => vec![file(".so"), file(".a")],
        };
        self.read_first(&names)
    }

    /// A file that a script names is beside that script, in the current folder, or on the search path.
    fn read_named(&mut self, name: &Path, beside: &Path) -> Result<()> {
        match [beside.join(name), self.rooted(name.as_os_str())].into_iter().find(|path| path.is_file()) {
            Some(path) => self.read(&path),
            None => self.read_first(&[name.to_owned()]),
        }
    }

    fn read_first(&mut self, names: &[PathBuf]) -> Result<()> {
        let found =
            self.dirs.iter().flat_map(|dir| names.iter().map(|name| dir.join(name))).find(|path| path.is_file());
        if let Some(path) = found {
            return self.read(&path);
        }
        // GNU ld has folders of its own, such as /usr/local/lib. They are in the script that it prints.
        let Some(linker) = self.linker.take() else { return Ok(()) };
        self.read_script(&process::stdout(Command::new(linker).arg("--verbose")).unwrap_or_default(), Path::new(""))?;
        self.read_first(names)
    }

    fn read(&mut self, path: &Path) -> Result<()> {
        let Some(real) = path.canonicalize().ok().filter(|real| real.is_file()) else { return Ok(()) };
        if !self.seen.insert(real.clone()) {
            let is_same = |object: &&mut FatObject| object.member.file.canonicalize().is_ok_and(|file| file == real);
            if self.state.whole {
                self.found.iter_mut().filter(is_same).for_each(|object| object.is_root = true);
            }
            return Ok(());
        }
        let bytes = mapped::map(fs_err::File::open(path)?.file())?;
        if !archive::is_archive(&bytes) && !bytes.contains(&0) {
            return self.read_script(&String::from_utf8_lossy(&bytes), path.parent().unwrap_or(path));
        }
        for member in members(path, &bytes)? {
            let embedded = embedded::read(&member.bytes, &member.to_string(), self.settings)?;
            let is_root = if member.name.is_some() { self.state.whole } else { !self.state.lazy };
            let is_fat = !embedded.binaries.is_empty() || !embedded.linked.is_empty();
            self.found.extend(is_fat.then_some(FatObject { member, embedded, is_root }));
        }
        Ok(())
    }

    fn read_script(&mut self, text: &str, dir: &Path) -> Result<()> {
        for mention in script::mentions(text) {
            match mention {
                Mention::SearchDir(dir) => self.dirs.push(self.rooted(dir.as_ref())),
                Mention::Input(name) => match name.strip_prefix("-l") {
                    Some(library) => self.read_library(library.as_ref())?,
                    None => self.read_named(name.as_ref(), dir)?,
                },
            }
        }
        Ok(())
    }
}
