//! Real libraries, unmodified. A program uses each, and must print what it prints on the host.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use rayon::prelude::*;

use super::stage::Invocation;
use super::{Case, Sample, Workshop, words};
use crate::driver::Language;
use crate::store::apt::SourcePackage;
use crate::store::{self, process, progress};

struct Library {
    /// The distribution's source package.
    package: &'static str,
    /// A shell command that makes the sources ready.
    prepare: Option<&'static str>,
    files: &'static str,
    flags: &'static str,
    program: Program,
}

enum Program {
    /// A file of the package.
    Theirs(&'static str),
    /// The text of a C file.
    Ours(&'static str),
}

const LIBRARIES: [Library; 5] = [
    Library {
        package: "zlib",
        prepare: None,
        files: "adler32 compress crc32 deflate gzclose gzlib gzread gzwrite infback inffast inflate inftrees trees \
            uncompr zutil",
        flags: "-DHAVE_UNISTD_H",
        program: Program::Theirs("test/example.c"),
    },
    Library {
        package: "bzip2",
        prepare: None,
        files: "blocksort bzlib compress crctable decompress huffman randtable",
        flags: "",
        program: Program::Ours(include_str!("bzip2.c")),
    },
    Library { package: "cjson", prepare: None, files: "cJSON", flags: "", program: Program::Theirs("test.c") },
    Library {
        package: "xxhash",
        prepare: None,
        files: "xxhash",
        flags: "",
        program: Program::Ours(include_str!("xxhash.c")),
    },
    Library {
        package: "sqlite3",
        prepare: Some("sh ./configure --disable-tcl && make sqlite3.c"),
        files: "sqlite3",
        flags: "-DSQLITE_OS_OTHER -DSQLITE_THREADSAFE=0 -DSQLITE_TEMP_STORE=3 -DSQLITE_ENABLE_MATH_FUNCTIONS",
        program: Program::Ours(include_str!("sqlite.c")),
    },
];

pub fn cases(workshop: &Workshop, sample: &Sample) -> Result<Vec<Case>> {
    let chosen = LIBRARIES.iter().filter(|library| library.package.contains(&sample.filter));
    chosen.map(|library| library.case(workshop).with_context(|| format!("cannot build {}", library.package))).collect()
}

impl Library {
    fn case(&self, workshop: &Workshop) -> Result<Case> {
        let dir = workshop.dir.join("libraries").join(self.package);
        store::ensure_dir(&dir, |staging| self.fetch(workshop, staging))?;
        let program = match self.program {
            Program::Theirs(file) => dir.join(file),
            Program::Ours(text) => {
                let file = dir.with_extension("c");
                store::write_atomic(&file, text).map(|()| file)?
            }
        };
        let flags = [words(self.flags), vec!["-I".into(), dir.clone().into()]].concat();
        let files: Vec<PathBuf> = self.files.split(' ').map(|stem| dir.join(format!("{stem}.c"))).collect();
        let _busy = progress::spinner(format!("Compiling {}", self.package));
        let case = |name: String, source: &Path| Case::new(name, Language::C, source.to_owned(), flags.clone());
        let compile = |file: &PathBuf| workshop.compile_support(&case(file.display().to_string(), file));
        let libraries = files.par_iter().map(compile).collect::<Result<_>>()?;
        let prints = Some(printed_on_host(workshop, &program, &files, &flags)?);
        let invocation = Some(Invocation { prints, ..Invocation::default() });
        Ok(Case { libraries, invocation, ..case(self.package.to_owned(), &program) })
    }

    fn fetch(&self, workshop: &Workshop, dir: &Path) -> Result<()> {
        ensure!(!workshop.settings.offline, "its sources must be downloaded, and gpuroot is offline");
        progress::status(format_args!("Fetching the sources of {}", self.package));
        let archive = dir.join("upstream");
        SourcePackage::find(self.package, None, None, &workshop.dir.join("libraries"))?.download(&archive)?;
        process::output(Command::new("tar").args(["--strip-components=1", "-xf", "upstream"]).current_dir(dir))?;
        if let Some(command) = self.prepare {
            process::output(Command::new("sh").args(["-c", command]).current_dir(dir))
                .context("cannot prepare its sources\nhint: that needs make, tclsh and a host compiler")?;
        }
        Ok(())
    }
}

fn printed_on_host(workshop: &Workshop, program: &Path, files: &[PathBuf], flags: &[OsString]) -> Result<String> {
    let dir = workshop.dir.join(format!("libraries/host-{}", store::key([fs_err::read(program)?])));
    store::ensure_dir(&dir, |staging| {
        let mut clang = Command::new(&workshop.llvm.clang);
        process::output(
            clang.args(flags).arg(program).args(files).args(["-w", "-lm", "-o"]).arg(staging.join("host")),
        )?;
        let printed = process::stdout(Command::new(staging.join("host")).current_dir(staging))?;
        Ok(fs_err::write(staging.join("printed"), printed)?)
    })?;
    Ok(fs_err::read_to_string(dir.join("printed"))?)
}
