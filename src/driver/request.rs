//! The little that we must understand of clang's command line.

use std::ffi::OsString;
use std::path::Path;
use std::str::FromStr;

use anyhow::Result;

use super::offload::Offload;
use crate::response;
use crate::target::{Arch, Triple};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Language {
    C,
    Cxx,
}

impl Language {
    /// The language that clang takes a source file to be in.
    pub fn of_file(path: &Path) -> Option<Self> {
        match path.extension()?.to_str()? {
            "c" | "i" => Some(Self::C),
            "C" | "cc" | "CC" | "cp" | "cpp" | "CPP" | "cxx" | "CXX" | "c++" | "C++" | "cppm" | "ii" | "hh" | "hpp"
            | "hxx" => Some(Self::Cxx),
            _ => None,
        }
    }
}

/// The step at which clang stops.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stage {
    FrontEnd,
    Assembly,
    Object,
    Link,
}

#[derive(Debug, PartialEq)]
pub enum Processor {
    Native,
    Named(Arch),
}

impl FromStr for Processor {
    type Err = anyhow::Error;

    fn from_str(name: &str) -> Result<Self> {
        if name == "native" { Ok(Self::Native) } else { name.parse().map(Self::Named) }
    }
}

impl Processor {
    pub fn triple(&self) -> Option<Triple> {
        match self {
            Self::Native => None,
            Self::Named(arch) => Some(arch.triple()),
        }
    }
}

#[derive(Debug)]
pub struct Request {
    /// `None` for the host, or any other target that is no GPU.
    pub triple: Option<Triple>,
    pub processor: Option<Processor>,
    pub names_target: bool,
    pub offload: Offload,
    pub stage: Stage,
    pub has_inputs: bool,
    pub has_cxx_input: bool,
    /// Whether objects hold machine code, not bitcode.
    pub machine_code: bool,
    pub names_cuda: bool,
    pub standard_headers: bool,
    pub cxx_headers: bool,
    pub start_files: bool,
    pub default_libraries: bool,
    pub c_library: bool,
    pub cxx_library: bool,
    /// `-shared`, with an output that is named as a host's shared library is.
    pub makes_shared_library: bool,
    /// A lone header is precompiled, not linked.
    has_linkable_input: bool,
}

/// Whether the next argument is this option's value, and so neither an input nor an option.
fn takes_value(option: &str) -> bool {
    const OPTIONS: &str = "-B -D -F -I -L -MF -MJ -MQ -MT -T -U -e -l -o -u -x -z --config --include --language \
        --output --param --serialize-diagnostics --sysroot -cxx-isystem -dumpdir -idirafter -imacros -include \
        -include-pch -iprefix -iquote -isysroot -isystem -isystem-after -ivfsoverlay -iwithprefix -iwithprefixbefore \
        -mllvm -resource-dir -rpath -serialize-diagnostics -stdlib++-isystem -target -working-directory";
    option.starts_with("-X") && option.len() > 2 || OPTIONS.split_ascii_whitespace().any(|known| known == option)
}

fn processor_of(option: &str) -> Option<&str> {
    option.strip_prefix("-march=").or_else(|| option.strip_prefix("-mcpu="))
}

impl Request {
    pub fn parse(args: &[OsString]) -> Result<Self> {
        let args = response::expand(args.to_vec())?;
        let args: Vec<_> = args.iter().map(|arg| arg.to_string_lossy()).collect();
        let mut args = args.iter().map(|arg| &**arg);
        let mut request = Self {
            triple: None,
            processor: None,
            names_target: false,
            offload: Offload::default(),
            stage: Stage::Link,
            has_inputs: false,
            has_cxx_input: false,
            machine_code: false,
            names_cuda: false,
            standard_headers: true,
            cxx_headers: true,
            start_files: true,
            default_libraries: true,
            c_library: true,
            cxx_library: true,
            makes_shared_library: false,
            has_linkable_input: false,
        };
        let (mut target, mut processor, mut language) = (None, None, "none");
        let (mut output, mut shared) = ("", false);
        while let Some(arg) = args.next() {
            let value = if takes_value(arg) { args.next() } else { None };
            output = value.filter(|_| arg == "-o").unwrap_or(output);
            shared |= arg == "-shared";
            if arg == "--" {
                args.by_ref().for_each(|input| request.note_input(input, language));
            } else if arg == "-" || !arg.starts_with('-') {
                request.note_input(arg, language);
            } else if arg == "-target" || arg.starts_with("--target=") {
                target = value.or(arg.strip_prefix("--target="));
            } else if let Some(name) = arg.strip_prefix("-x") {
                language = value.unwrap_or(name);
            } else if let Some(name) = processor_of(arg) {
                processor = Some(name);
            } else {
                request.note_option(arg);
                request.offload.note_option(arg, value);
            }
        }
        request.makes_shared_library =
            shared && output.trim_end_matches(|c: char| c == '.' || c.is_ascii_digit()).ends_with(".so");
        request.choose_target(target, processor)?;
        Ok(request)
    }

    pub fn runs_back_end(&self) -> bool {
        self.machine_code || self.stage == Stage::Assembly
    }

    pub fn may_compile_cxx(&self, driver: Language) -> bool {
        self.stage > Stage::FrontEnd && (self.has_cxx_input || driver == Language::Cxx)
    }

    pub fn links(&self) -> bool {
        self.stage == Stage::Link && self.has_linkable_input
    }

    fn note_input(&mut self, input: &str, language: &str) {
        let path = Path::new(input);
        let is_header = path.extension().is_some_and(|end| ["h", "hh", "hpp", "hxx"].iter().any(|h| end == *h));
        self.has_inputs = true;
        self.offload.note_input(path, language);
        self.has_cxx_input |= language.starts_with("c++") || Language::of_file(path) == Some(Language::Cxx);
        self.has_linkable_input |= !(language.ends_with("-header") || language == "none" && is_header);
    }

    fn note_option(&mut self, option: &str) {
        match option {
            "-E" | "-M" | "-MM" | "-fsyntax-only" | "--precompile" | "--analyze" => self.stage = Stage::FrontEnd,
            "-S" => self.stage = self.stage.min(Stage::Assembly),
            "-c" => self.stage = self.stage.min(Stage::Object),
            "-fno-lto" => self.machine_code = true,
            "-flto" => self.machine_code = false,
            "-nostdinc" | "-nostdlibinc" => self.standard_headers = false,
            "-nostdinc++" => self.cxx_headers = false,
            "-nostdlib" | "-r" => (self.start_files, self.default_libraries) = (false, false),
            "-nostartfiles" | "-shared" => self.start_files = false,
            // clang itself adds crt1.o for this one.
            "-startfiles" => self.start_files = false,
            "-nodefaultlibs" => self.default_libraries = false,
            "-nolibc" => self.c_library = false,
            "-nostdlib++" => self.cxx_library = false,
            _ if option.starts_with("-flto=") => self.machine_code = false,
            _ if option.starts_with("--cuda-path=") => self.names_cuda = true,
            _ if ["-l", "-Wl,", "-Xlinker"].iter().any(|start| option.starts_with(start)) => {
                self.has_linkable_input = true;
            }
            _ => {}
        }
    }

    fn choose_target(&mut self, target: Option<&str>, processor: Option<&str>) -> Result<()> {
        self.names_target = target.is_some();
        self.triple = match (target, processor) {
            (Some(target), _) => Triple::recognise(target),
            (None, Some(name)) if name.starts_with("sm_") || name.starts_with("gfx") => {
                Some(name.parse::<Arch>()?.triple())
            }
            (None, _) => None,
        };
        self.processor = match processor.filter(|_| self.triple.is_some()) {
            None => target.and_then(Arch::of_triple).map(Processor::Named),
            Some("generic") => None,
            Some(name) => Some(name.parse()?),
        };
        Ok(())
    }
}

/// The arguments before and from any `--`, without those that the driver carries out itself.
pub fn for_clang(args: Vec<OsString>) -> (Vec<OsString>, Vec<OsString>) {
    // For a GPU, clang would call these unused.
    const LINK_OPTIONS: [&str; 6] =
        ["-nodefaultlibs", "-nolibc", "-nostartfiles", "-nostdlib", "-nostdlib++", "-shared"];
    split_at_inputs(args, |option| processor_of(option).is_none() && !LINK_OPTIONS.contains(&option))
}

/// The arguments before any `--` that are to be kept, each with its value, and all from there on.
pub fn split_at_inputs(args: Vec<OsString>, keep: impl Fn(&str) -> bool) -> (Vec<OsString>, Vec<OsString>) {
    let mut options = Vec::new();
    let mut args = args.into_iter().peekable();
    while let Some(arg) = args.next_if(|arg| arg != "--") {
        let text = arg.to_string_lossy();
        let value = takes_value(&text).then(|| args.next()).flatten();
        if keep(&text) {
            options.extend([arg].into_iter().chain(value));
        }
    }
    (options, args.collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(line: &str) -> Request {
        Request::parse(&line.split(' ').map(Into::into).collect::<Vec<_>>()).unwrap()
    }

    #[test]
    fn a_gpu_architecture_alone_implies_the_triple() {
        assert_eq!(parse("-march=sm_90 a.c").triple, Some(Triple::Nvptx));
        assert_eq!(parse("--target=amdgpu9.0a-amd-amdhsa a.c").processor, parse("-mcpu=gfx90a a.c").processor);
        assert_eq!(parse("-mcpu=gfx90a:xnack+ a.c").triple, Some(Triple::Amdgpu));
        assert_eq!(parse("-target nvptx64 a.c").triple, Some(Triple::Nvptx));
        for host in ["a.c", "-march=native a.c", "--target=aarch64 -mcpu=gfx90a a.c", "-Xopenmp-target -march=sm_90"] {
            assert_eq!(parse(host).triple, None, "{host}");
        }
    }

    #[test]
    fn only_linkable_inputs_make_a_link() {
        for line in ["a.c", "-o -c a.o", "-lz", "-x c -", "-MD a.c", "-Xlinker -S a.c", "-- -c"] {
            assert!(parse(line).links(), "{line}");
        }
        for line in ["-c a.c", "-v", "-o a -I dir", "a.h", "-x c++-header a.txt", "-MM a.c", "-S a.c -lm"] {
            assert!(!parse(line).links(), "{line}");
        }
    }
}
