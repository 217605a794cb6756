//! `--reproduce`: a tar file with all that another machine needs to repeat a link.

use std::ffi::OsString;
use std::path::Path;

use anyhow::Result;

use crate::formats::kind::{Kind, ptx_target};
use crate::formats::machine_code;
use crate::link::session::Session;
use crate::link::symbols::files::File;
use crate::response;
use crate::store::output;
use crate::target::Triple;

pub fn write(session: &Session, triple: Triple, files: &[File], path: &Path) -> Result<()> {
    let mut pack =
        Pack { tar: tar::Builder::new(Vec::new()), top: path.file_stem().unwrap_or_default().as_ref(), count: 0 };
    let mut arguments: Vec<OsString> = session.options.portable.iter().map(Into::into).collect();
    arguments.extend(session.options.code.ptxas.iter().map(|word| format!("-Xptxas={word}").into()));
    for (option, path) in &session.options.reads {
        arguments.extend([option.into(), pack.add_numbered(path, &fs_err::read(path)?)?]);
    }
    for file in files {
        arguments.extend(pack.add_input(file)?);
    }
    arguments.extend(["-o".into(), session.options.output.file_name().unwrap_or("a.out".as_ref()).into()]);
    pack.add(Path::new("response.txt"), &response::join(&arguments))?;
    let mut versions = format!("gpuroot {}\nLLVM {}\n", env!("CARGO_PKG_VERSION"), session.llvm.version);
    if triple == Triple::Nvptx {
        let (major, minor) = session.cuda()?.version;
        versions += &format!("CUDA {major}.{minor}\n");
    }
    pack.add(Path::new("version.txt"), versions.as_bytes())?;
    output::write(path, &pack.tar.into_inner()?, false)
}

struct Pack<'a> {
    tar: tar::Builder<Vec<u8>>,
    top: &'a Path,
    count: usize,
}

impl Pack<'_> {
    /// Gives the arguments that stand for `file`. The sysroot's archives are named, as every gpuroot has them.
    fn add_input(&mut self, file: &File) -> Result<Vec<OsString>> {
        let between =
            |first: &str, words: Vec<OsString>, last: &str| [vec![first.into()], words, vec![last.into()]].concat();
        let (words, is_archive) = if file.is_runtime() {
            (vec![OsString::from_iter(["-l:".as_ref(), file.path.file_name().unwrap_or_default()])], true)
        } else {
            match fs_err::read(&file.path)? {
                bytes if bytes.starts_with(&object::archive::THIN_MAGIC) => (self.add_members(file)?, false),
                bytes => (vec![self.add_numbered(&file.path, &bytes)?], file.is_archive()),
            }
        };
        Ok(match (is_archive, file.lazy) {
            (true, false) => between("--whole-archive", words, "--no-whole-archive"),
            (false, true) => between("--start-lib", words, "--end-lib"),
            _ => words,
        })
    }

    /// A thin archive holds only paths on this machine.
    fn add_members(&mut self, file: &File) -> Result<Vec<OsString>> {
        let is_device_code = |bytes: &[u8]| match Kind::of(bytes) {
            Kind::Elf => !matches!(machine_code::read(bytes), Ok(None)),
            Kind::Bitcode | Kind::Cubin => true,
            Kind::Archive | Kind::Other => !matches!(ptx_target(bytes), Ok(None)),
        };
        let members = file.members()?.into_iter().filter(|member| is_device_code(&member.bytes));
        members.map(|member| self.add_numbered(Path::new("member.o"), &member.bytes)).collect()
    }

    fn add_numbered(&mut self, original: &Path, bytes: &[u8]) -> Result<OsString> {
        self.count += 1;
        let path = Path::new(&self.count.to_string()).join(original.file_name().unwrap_or_default());
        self.add(&path, bytes).map(|()| path.into())
    }

    fn add(&mut self, path: &Path, bytes: &[u8]) -> Result<()> {
        let mut header = tar::Header::new_gnu();
        header.set_mode(0o644);
        header.set_size(bytes.len() as u64);
        Ok(self.tar.append_data(&mut header, self.top.join(path), bytes)?)
    }
}
