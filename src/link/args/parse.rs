//! The table of options. Each goes to the stage that owns it.

use std::collections::VecDeque;
use std::ffi::OsString;

use anyhow::{Context, Result, anyhow, bail, ensure};

use super::{Input, InputName, Options, Product, Request};
use crate::response;

pub fn parse(arguments: Vec<OsString>) -> Result<Request> {
    let options = Options { output: "a.out".into(), ..Options::default() };
    let mut files = response::Reader::default();
    let mut parser = Parser {
        rest: expand(&mut files, arguments)?,
        files,
        options,
        whole_archive: false,
        lazy: false,
        named_files: false,
    };
    while let Some(argument) = parser.rest.pop_front() {
        match argument.as_str() {
            "--help" | "-help" | "--help-hidden" | "-h" => return Ok(Request::Help),
            "--version" | "-version" | "-V" => return Ok(Request::Version),
            option if option.starts_with('-') => parser.option_and_record(option)?,
            _ => {
                parser.options.nvcc.line.push(argument.clone());
                parser.input(InputName::File(argument.into()));
            }
        }
    }
    let explains = parser.options.reports.are_wanted() || parser.options.reproduce.is_some();
    ensure!(
        !(explains && parser.options.nvcc.is_caller),
        "under nvcc there is no -Map, --why-extract, --trace or --reproduce"
    );
    let only_verbose = parser.options.inputs.is_empty() && parser.options.verbose;
    Ok(if only_verbose { Request::Version } else { Request::Link(Box::new(parser.options)) })
}

/// nvlink's options, but for those that name libraries, folders, outputs or more options.
const NVLINKS: &str = "Ofast-compile Ofc Xnvvm Xptxas arch cpu-arch debug g device-stack-protector disable-infos \
    disable-warnings w dlto dump-callgraph dump-callgraph-no-demangle emit-ptx extra-warnings extrawarn ghls \
    gen-host-linker-script host-ccbin ignore-host-info keep-system-libraries kernels-used link-time-opt lto machine m \
    m64 maxrregcount nvvmpath preserve-relocs relocatable-link r report-arch shared split-compile \
    split-compile-extended suppress-arch-warning suppress-debug-info suppress-stack-size-warning time uidx uidx-file \
    use-host-info variables-used verbose v warning-as-error Werror";

fn expand(files: &mut response::Reader, arguments: Vec<OsString>) -> Result<VecDeque<String>> {
    let to_text = |argument: OsString| argument.into_string().map_err(|raw| anyhow!("{raw:?} is not valid UTF-8"));
    files.expand(arguments)?.into_iter().map(to_text).collect()
}

struct Parser {
    rest: VecDeque<String>,
    files: response::Reader,
    options: Options,
    whole_archive: bool,
    lazy: bool,
    /// The last option was about files or folders.
    named_files: bool,
}

impl Parser {
    fn input(&mut self, name: InputName) {
        self.options.inputs.push(Input { name, whole_archive: self.whole_archive, lazy: self.lazy });
    }

    /// Also keeps the option's words for nvlink, unless it is one that only we know.
    fn option_and_record(&mut self, argument: &str) -> Result<()> {
        let counts = |options: &Options| (options.inputs.len(), options.search_path.len(), options.code.unknown.len());
        let (before, left, next) = (counts(&self.options), self.rest.len(), self.rest.front().cloned());
        self.option(argument)?;
        let name = argument.trim_start_matches('-').split('=').next();
        let is_nvlinks = argument != "--time" && NVLINKS.split_whitespace().any(|known| Some(known) == name);
        let words = [argument.to_owned()].into_iter().chain(next.filter(|_| self.rest.len() < left));
        if !std::mem::take(&mut self.named_files) {
            self.options.portable.extend(words.clone());
        }
        if is_nvlinks || counts(&self.options) != before {
            self.options.nvcc.line.extend(words);
        }
        Ok(())
    }

    /// A long name may have one dash or two, so it is tried before a letter with its value attached.
    fn option(&mut self, argument: &str) -> Result<()> {
        let text = argument.strip_prefix("--").unwrap_or(&argument[1..]);
        let (name, attached) = text.split_once('=').map_or((text, None), |(name, value)| (name, Some(value)));
        let mut apply = || -> Result<bool> {
            if attached.is_none() && self.flag(name, argument)? || self.setting(name, attached)? {
                return Ok(true);
            }
            let letter = text.split_at_checked(1).filter(|_| !argument.starts_with("--"));
            letter.map_or(Ok(false), |(letter, value)| self.setting(letter, Some(value)))
        };
        if !apply().with_context(|| format!("cannot use {argument}"))? {
            self.options.code.unknown.push(argument.to_owned());
        }
        Ok(())
    }

    /// Applies an option without a value, if `name` is one.
    fn flag(&mut self, name: &str, argument: &str) -> Result<bool> {
        let (options, code) = (&mut self.options, |options: &mut Options, product| options.code.product = product);
        match name {
            "whole-archive" | "no-whole-archive" => {
                (self.whole_archive, self.named_files) = (name == "whole-archive", true)
            }
            "start-lib" | "end-lib" => (self.lazy, self.named_files) = (name == "start-lib", true),
            "M" | "print-map" => options.reports.map = Some("-".into()),
            "t" | "trace" => options.reports.objects = true,
            "r" | "relocatable" | "relocatable-link" => code(options, Product::Relocatable),
            "lto-emit-llvm" => code(options, Product::Bitcode),
            "lto-emit-asm" | "emit-ptx" => code(options, Product::Assembly),
            "g" | "debug" => options.code.debug = true,
            "allow-multiple-definition" => options.code.allow_duplicates = true,
            "driver-vprintf" => options.code.driver_vprintf = true,
            "v" | "verbose" => options.verbose = true,
            "save-temps" => options.save_temps = true,
            "dry-run" => options.dry_run = true,
            "no-cache" => options.no_cache = true,
            "offline" => options.offline = true,
            // With one dash it is nvlink's, and takes a file.
            "time" if argument == "--time" => options.time = true,
            "lto-debug-pass-manager" => options.code.llvm.push("-print-pass-numbers".to_owned()),

            "dump-callgraph" | "dump-callgraph-no-demangle" => {
                options.has_side_output = true;
                options.code.nvlink.push(argument.to_owned());
            }
            "w"
            | "disable-warnings"
            | "disable-infos"
            | "Werror"
            | "warning-as-error"
            | "extrawarn"
            | "extra-warnings"
            | "preserve-relocs"
            | "report-arch"
            | "suppress-arch-warning"
            | "suppress-debug-info"
            | "use-host-info"
            | "ignore-host-info"
            | "keep-system-libraries"
            | "device-stack-protector" => {
                options.code.nvlink.push(argument.to_owned());
            }

            "gc-sections"
            | "no-gc-sections"
            | "s"
            | "strip-all"
            | "S"
            | "strip-debug"
            | "build-id"
            | "Bsymbolic"
            | "Bsymbolic-functions"
            | "fatal-warnings"
            | "no-fatal-warnings"
            | "eh-frame-hdr"
            | "x"
            | "X"
            | "E"
            | "export-dynamic" => options.code.lld.push(argument.to_owned()),

            // Archives are searched until nothing more is needed, every image is complete, and LTO is always on.
            "start-group"
            | "end-group"
            | "("
            | ")"
            | "as-needed"
            | "no-as-needed"
            | "no-undefined"
            | "shared"
            | "static"
            | "Bstatic"
            | "Bdynamic"
            | "pie"
            | "no-pie"
            | "nostdlib"
            | "allow-shlib-undefined"
            | "no-allow-shlib-undefined"
            | "enable-new-dtags"
            | "disable-new-dtags"
            | "demangle"
            | "sort-common"
            | "color-diagnostics"
            | "lto"
            | "dlto"
            | "link-time-opt"
            | "suppress-stack-size-warning"
            | "assume-device-object" => {}
            _ => {
                if let Some(level) = name.strip_prefix("lto-O") {
                    options.code.level = Some(parse_level(level)?);
                } else if let Some(level) = name.strip_prefix("lto-CGO") {
                    options.code.codegen_level = Some(parse_level(level)?);
                } else {
                    return Ok(false);
                }
            }
        }
        Ok(true)
    }

    /// Applies an option whose value is a file or a folder, if `name` is one.
    fn file_setting(&mut self, name: &str, attached: Option<&str>) -> Result<bool> {
        let mut value = || take_value(&mut self.rest, attached);
        match name {
            "o" | "output" | "output-file" => self.options.output = value()?.into(),
            "L" | "library-path" => value().map(|dir| self.options.search_path.push(dir.into()))?,
            "l" | "library" => {
                value()?.split(',').for_each(|library| self.input(InputName::Library(library.to_owned())));
            }
            "options-file" | "optf" => value().and_then(|files| self.read_options_files(&files))?,
            "cuda-path" => self.options.cuda_path = Some(value()?.into()),
            "ptxas-path" => self.options.ptxas_dir = Some(value()?.into()),
            "Map" => self.options.reports.map = Some(value()?.into()),
            "why-extract" => self.options.reports.extractions = Some(value()?.into()),
            "reproduce" => self.options.reproduce = Some(value()?.into()),
            // clang names LLVM's own LTO plugin, and the rest are for NVIDIA's LTO or a dynamic loader.
            "plugin" | "nvvmpath" | "rpath" | "rpath-link" | "sysroot" => value().map(drop)?,
            _ => return Ok(false),
        }
        self.named_files = true;
        Ok(true)
    }

    /// Applies an option with a value, which is `attached` or comes next, if `name` is one.
    fn setting(&mut self, name: &str, attached: Option<&str>) -> Result<bool> {
        if self.file_setting(name, attached)? {
            return Ok(true);
        }
        let mut value = || take_value(&mut self.rest, attached);
        let options = &mut self.options;
        match name {
            "arch" => {
                // nvcc names these when the link is to give NVVM IR or PTX.
                let name = value()?;
                let number = name.strip_prefix("lto_").or(name.strip_prefix("compute_"));
                options.nvcc.is_caller |= number.is_some();
                options.code.arch = Some(number.map_or(name.clone(), |number| format!("sm_{number}")).parse()?);
            }
            "O" => options.code.level = Some(parse_level(&value()?)?),
            "u" | "undefined" => options.code.undefined.push(value()?),
            "wrap" => options.code.wrap.push(value()?),
            "defsym" => options.code.defsym.push(parse_defsym(&value()?)?),
            "y" | "trace-symbol" => options.reports.symbols.push(value()?),
            "threads" | "thinlto-jobs" => options.threads = parse_threads(&value()?)?,
            "lto-newpm-passes" => options.code.passes = Some(value()?),
            "mllvm" => value().map(|option| self.llvm_option(&option))?,
            "plugin-opt" => value().and_then(|option| self.plugin_option(&option))?,
            "Xptxas" => {
                options.code.ptxas.extend(value()?.split([',', ' ']).filter(|word| !word.is_empty()).map(String::from))
            }
            "maxrregcount" => options.code.ptxas.push(format!("-maxrregcount={}", value()?)),
            "m" | "machine" => {
                let machine = value()?;
                ensure!(matches!(&*machine, "64" | "elf64_amdgpu"), "only 64-bit GPU code can be linked");
            }

            "cpu-arch" | "host-ccbin" => options.nvcc.is_caller = value().map(|_| true)?,
            "register-link-binaries" => {
                (options.nvcc.registration, options.nvcc.is_caller) = (Some(value()?.into()), true)
            }
            "kernels-used" | "variables-used" => {
                options.code.nvlink.push(format!("--{name}={}", value()?));
            }
            "time" | "uidx" | "uidx-file" => {
                let option = if name == "uidx" { "uidx-file" } else { name };
                options.has_side_output = true;
                options.code.nvlink.push(format!("--{option}={}", std::path::absolute(value()?)?.display()));
            }
            "ghls" | "gen-host-linker-script" => options.nvcc.is_caller = value().map(|_| true)?,
            "z" => match value()?.as_str() {
                "muldefs" => options.code.allow_duplicates = true,
                keyword => options.code.lld.push(format!("-z{keyword}")),
            },
            "soname" | "e" | "entry" | "hash-style" | "build-id" | "icf" => {
                options.code.lld.push(format!("--{}={}", if name == "e" { "entry" } else { name }, value()?));
            }

            // These tune other linkers' LTO and messages.
            "lto-partitions"
            | "Xnvvm"
            | "Ofc"
            | "Ofast-compile"
            | "split-compile"
            | "split-compile-extended"
            | "error-limit" => value().map(drop)?,
            _ => return refuse_unsupported(name).map(|()| false),
        }
        Ok(true)
    }

    fn read_options_files(&mut self, files: &str) -> Result<()> {
        for file in files.split(',').rev() {
            let arguments = self.files.read(file.as_ref())?;
            expand(&mut self.files, arguments)?.into_iter().rev().for_each(|argument| self.rest.push_front(argument));
        }
        Ok(())
    }

    fn plugin_option(&mut self, option: &str) -> Result<()> {
        let (name, value) = option.split_once('=').unwrap_or((option, ""));
        refuse_unsupported(name.trim_start_matches('-'))?;
        let code = &mut self.options.code;
        match name {
            "mcpu" => code.arch = Some(value.parse()?),
            "emit-llvm" => code.product = Product::Bitcode,
            "emit-asm" => code.product = Product::Assembly,
            "jobs" => self.options.threads = parse_threads(value)?,
            "save-temps" => self.options.save_temps = true,
            "thinlto" | "lto-partitions" | "dwo_dir" => {}
            _ if name.starts_with('O') => code.level = Some(parse_level(&name[1..])?),
            _ if name.starts_with('-') => self.llvm_option(option),
            _ => bail!("there is no such plugin option"),
        }
        Ok(())
    }

    /// Some of these belong to LLVM's tools and not to its library.
    fn llvm_option(&mut self, option: &str) {
        let (name, value) =
            option.trim_start_matches('-').split_once('=').unwrap_or((option.trim_start_matches('-'), ""));
        match name {
            "mattr" => self.options.code.features.extend(value.split(',').map(String::from)),
            "function-sections" | "data-sections" | "emulated-tls" | "debugger-tune" => {}
            _ => self.options.code.llvm.push(option.to_owned()),
        }
    }
}

fn take_value(rest: &mut VecDeque<String>, attached: Option<&str>) -> Result<String> {
    attached.map(str::to_owned).or_else(|| rest.pop_front()).context("it needs a value")
}

fn refuse_unsupported(name: &str) -> Result<()> {
    ensure!(
        !name.starts_with("opt-remarks") && !name.starts_with("pass-remarks-output"),
        "remark files are not supported"
    );
    ensure!(name != "load-pass-plugin", "pass plugins are not supported");
    Ok(())
}

fn parse_level(text: &str) -> Result<u8> {
    text.parse().ok().filter(|level| *level <= 3).context("the level is 0, 1, 2 or 3")
}

fn parse_threads(text: &str) -> Result<Option<usize>> {
    if text == "all" {
        return Ok(None);
    }
    text.parse().ok().filter(|count| *count > 0).map(Some).context("the number of jobs is 1 or more")
}

fn parse_defsym(text: &str) -> Result<(String, String)> {
    let is_name =
        |name: &str| !name.is_empty() && !name.starts_with(|c: char| c.is_ascii_digit()) && !name.contains(['+', ' ']);
    let pair = text.split_once('=').map(|(new, old)| (new.trim(), old.trim()));
    let (new, old) =
        pair.filter(|(new, old)| is_name(new) && is_name(old)).context("it takes two names, as NEW=OLD")?;
    Ok((new.to_owned(), old.to_owned()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn options(line: &str) -> Result<Options> {
        match parse(line.split(' ').map(OsString::from).collect())? {
            Request::Link(options) => Ok(*options),
            _ => bail!("not a link"),
        }
    }

    #[test]
    fn reads_what_clang_passes_for_nvidia() {
        let line = "-o out -arch sm_90 -La a.o -lc -plugin gold.so -plugin-opt=O3 --plugin-opt=-mattr=+ptx88";
        let Options { output, search_path, inputs, code, .. } = options(line).unwrap();
        assert_eq!((output, search_path), ("out".into(), vec!["a".into()]));
        let names: Vec<_> = inputs.into_iter().map(|input| input.name).collect();
        assert_eq!(names, [InputName::File("a.o".into()), InputName::Library("c".into())]);
        assert_eq!((code.arch, code.level), ("sm_90".parse().ok(), Some(3)));
        assert_eq!((code.features, code.llvm, code.unknown), (vec!["+ptx88".to_owned()], vec![], vec![]));
    }

    #[test]
    fn a_long_name_wins_over_a_letter_with_a_value() {
        let options = options("a.o -lto -output-file x -undefined=f -ug -m64").unwrap();
        assert_eq!((options.inputs.len(), options.output), (1, "x".into()));
        assert_eq!(options.code.undefined, ["f", "g"]);
    }

    #[test]
    fn what_cannot_be_honoured_is_refused_by_name() {
        for (line, cause) in [
            ("a.o -plugin-opt=opt-remarks-filename=r.yaml", "remark files"),
            ("a.o --load-pass-plugin=p.so", "pass plugins"),
            ("a.o --defsym=base=0x100", "two names"),
            ("a.o -o", "needs a value"),
        ] {
            let message = format!("{:#}", options(line).unwrap_err());
            assert!(message.contains(cause) && message.contains(&line[4..]), "{message}");
        }
    }
}
