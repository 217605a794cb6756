//! gpuroot as `clang -cc1`, so that it can mend GPU code between the front end and the optimiser.

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use anyhow::{Context as _, Result, bail};

use super::{joined, links_to_self};
use crate::link::legalise::driver_names::{self, Definer};
use crate::link::legalise::{atomics, late_calls};
use crate::link::object::demangle;
use crate::llvm::Context;
use crate::llvm::class_arguments::{self, MARKING_OPTION};
use crate::store::interrupt::Scratch;
use crate::target::{Arch, Triple};
use crate::toolchain::{self, Llvm, Settings};
use crate::{link, response};

/// The name under which clang's driver starts gpuroot.
pub const NAME: &str = "clang";

const ACTIONS: [&str; 4] = ["-emit-llvm-bc", "-emit-llvm", "-S", "-emit-obj"];
const C_LANGUAGES: [&str; 2] = ["c", "cpp-output"];
const CXX_LANGUAGES: [&str; 5] = ["c++", "c++-cpp-output", "cuda", "cuda-cpp-output", "pcm"];
/// Code that is compiled with one of these has a vendor's maths library, or none.
const OFFLOADING: [&str; 2] = ["-fcuda-is-device", "-fopenmp-is-target-device"];
/// These bring in bitcode that has no marks. Each has a value.
const FOR_BACK_END: [&str; 2] = ["-mlink-builtin-bitcode", "-mlink-bitcode-file"];
/// These name files that the second half would write again.
const FOR_FRONT_END: [&str; 2] = ["-serialize-diagnostic-file", "-dependency-file"];

/// Has `driver` start gpuroot for each compilation, and yet keep to its installation. Gives the options for that.
pub fn interpose(driver: &mut Command, settings: &Settings, bin: &Path, resources: &Path) -> Result<Vec<OsString>> {
    driver.arg0(links_to_self(&settings.home, &[NAME])?.join(NAME));
    let mut options =
        ["-no-canonical-prefixes", "-fno-integrated-cc1", "-ccc-install-dir"].map(OsString::from).to_vec();
    options.extend([bin.into(), joined("--config-user-dir=", bin), joined("-resource-dir=", resources)]);
    Ok(options)
}

/// Becomes clang, or ends with its status. So it returns only on failure.
pub fn main(arguments: Vec<OsString>) -> Result<()> {
    let llvm = toolchain::llvm(&Settings::from_env()?)?;
    let expanded = response::expand(arguments.clone())?;
    let Some(job) = Job::parse(&expanded) else {
        let error = Command::new(&llvm.clang).args(arguments).exec();
        return Err(error).with_context(|| format!("cannot run {}", llvm.clang.display()));
    };
    std::process::exit(job.run(&llvm)?)
}

/// A compilation that needs mending.
struct Job<'a> {
    options: &'a [OsString],
    /// `-x`, the language and the file.
    input: &'a [OsString],
    triple: Triple,
    has_class_arguments: bool,
    /// The linker will not see its bitcode, and the back ends crash on maths that they lack.
    needs_late_calls: bool,
    /// The architecture, if this writes PTX.
    ptx: Option<Arch>,
}

impl<'a> Job<'a> {
    fn parse(arguments: &'a [OsString]) -> Option<Self> {
        let (options, input) = arguments.split_at(arguments.len().checked_sub(3)?);
        let triple = Triple::recognise(value_of(options, "-triple")?.to_str()?)?;
        let has_any = |words: &[&str]| options.iter().any(|option| is_among(option, words));
        let is_cxx = is_among(&input[1], &CXX_LANGUAGES);
        let is_compilation = input[0] == "-x" && (is_cxx || is_among(&input[1], &C_LANGUAGES)) && has_any(&ACTIONS);
        let has_class_arguments = is_cxx && triple == Triple::Nvptx;
        let needs_late_calls = has_any(&["-S", "-emit-obj"]) && !has_any(&OFFLOADING);
        let arch = value_of(options, "-target-cpu").and_then(|name| name.to_str()?.parse().ok());
        let ptx = arch.filter(|_| triple == Triple::Nvptx && has_any(&["-S"]));
        let needs_mending = has_class_arguments || needs_late_calls || ptx.is_some();
        (is_compilation && needs_mending).then_some(Self {
            options,
            input,
            triple,
            has_class_arguments,
            needs_late_calls,
            ptx,
        })
    }

    fn run(&self, llvm: &Llvm) -> Result<i32> {
        let scratch = Scratch::new()?;
        let file = scratch.path().join("unoptimised.bc");
        let mut front_end = Command::new(&llvm.clang);
        front_end.args(without(self.options, &FOR_BACK_END).filter(|option| !is_among(option, &ACTIONS)));
        front_end.args([MARKING_OPTION, "-disable-llvm-passes", "-emit-llvm-bc", "-o"]).arg(&file).args(self.input);
        let mut front_end = front_end.spawn().with_context(|| format!("cannot run {}", llvm.clang.display()))?;
        let loaded = link::load_llvm(llvm);
        let mut status = front_end.wait()?;
        if status.success() {
            loaded?;
            self.mend(&file)?;
            let mut back_end = Command::new(&llvm.clang);
            let is_trace = |option: &OsString| option.as_encoded_bytes().starts_with(b"-ftime-trace");
            back_end.args(without(self.options, &FOR_FRONT_END).filter(|option| !is_trace(option)));
            let (text, output) = (scratch.path().join("out.ptx"), value_of(self.options, "-o"));
            let mended = self.ptx.as_ref().zip(output);
            back_end.args(mended.iter().flat_map(|_| ["-o".as_ref(), text.as_os_str()]));
            status = back_end.args(["-x", "ir"]).arg(&file).status()?;
            if let Some((arch, output)) = mended.filter(|_| status.success()) {
                let ptx = atomics::restore_scopes(String::from_utf8_lossy_owned(fs_err::read(text)?), arch);
                link::write_output(output.as_ref(), ptx.as_bytes(), false)?;
            }
        }
        status.code().with_context(|| format!("clang crashed on {} ({status})", self.input[2].display()))
    }

    fn mend(&self, file: &Path) -> Result<()> {
        // The process is about to end, and freeing these takes time.
        let context = Box::leak(Box::<Context>::default());
        context.keep_value_names();
        let module = std::mem::ManuallyDrop::new(context.parse(&fs_err::read(file)?)?);
        let has_changed = self.has_class_arguments && class_arguments::pass_by_address(&module);
        if self.needs_late_calls {
            if let Some(variable) = module.variables().into_iter().find(|variable| variable.is_thread_local()) {
                let (source, name) = (self.input[2].display(), demangle(&variable.name()));
                bail!(
                    "{source}: {name} is thread_local, which only the linker can supply\nhint: compile it to bitcode, without -fno-lto or -S"
                );
            }
            late_calls::lower(&module, self.triple, str::to_owned);
        }
        if let Some(arch) = &self.ptx {
            atomics::order_by_fences(&module, arch);
            // CUDA code that is not relocatable is a whole program.
            let has = |word| self.options.iter().any(|option| option == word);
            let is_whole = has("-fcuda-is-device") && !has("-fgpu-rdc");
            driver_names::rename(&module, |_| if is_whole { Definer::Driver } else { Definer::Unknown });
        }
        if has_changed || self.needs_late_calls || self.ptx.is_some() {
            fs_err::write(file, module.to_bitcode())?;
        }
        Ok(())
    }
}

fn value_of<'a>(options: &'a [OsString], name: &str) -> Option<&'a OsString> {
    options.array_windows().rfind(|[option, _]| option == name).map(|[_, value]| value)
}

fn is_among(word: &OsString, words: &[&str]) -> bool {
    words.iter().any(|each| word == each)
}

/// `options`, less the `unwanted` ones and their values.
fn without<'a>(options: &'a [OsString], unwanted: &'a [&str]) -> impl Iterator<Item = &'a OsString> {
    let is_kept =
        move |index: usize| !options[index.saturating_sub(1)..=index].iter().any(|word| is_among(word, unwanted));
    (0..options.len()).filter(move |&index| is_kept(index)).map(|index| &options[index])
}
