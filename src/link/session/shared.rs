//! What every stage of one link shares: the toolchain, the job limit, the cache and the scratch folder.

use std::hash::Hash;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use anstream::eprintln;
use anyhow::{Context, Result, anyhow};
use bytes::Bytes;

use super::jobs::Jobs;
use super::timing::Timing;
use crate::formats::written;
use crate::link::options::Options;
use crate::llvm;
use crate::store::cache::{self, Cache, Key};
use crate::store::{Shared, output};
use crate::target::Triple;
use crate::toolchain::{self, Cuda, Llvm, Settings};

/// The scratch file with the names of the objects at work.
pub const SUSPECTS: &str = "suspects.json";

pub struct Session {
    pub options: Options,
    pub settings: Settings,
    pub llvm: Llvm,
    pub jobs: Jobs,
    pub timing: Timing,
    /// Compile each function apart, to learn which one brought an earlier attempt down.
    pub isolate: bool,
    scratch: PathBuf,
    suspects: PathBuf,
    cache: Option<Cache>,
    cuda: OnceLock<Cuda>,
    llvm_started: OnceLock<Result<(), String>>,
    remarks: AtomicUsize,
}

/// The environment's settings, as a link's options change them.
pub fn settings(options: &Options) -> Result<Settings> {
    let mut settings = Settings::from_env()?;
    settings.offline |= options.offline;
    let named = options.cuda_path.clone().or_else(|| options.nvcc.is_caller.then(toolchain::cuda_on_path).flatten());
    // The driver names the toolchain's own folder, which may not have been fetched yet.
    let own_cuda = toolchain::cuda_root(&settings)?;
    settings.cuda = named.filter(|path| *path != own_cuda).or(settings.cuda);
    Ok(settings)
}

impl Session {
    pub fn new(options: Options, jobs: Jobs, scratch: &Path, isolate: bool) -> Result<Self> {
        let timing = Timing::default();
        let settings = settings(&options)?;
        let suspects = scratch.join(SUSPECTS);
        if options.save_temps {
            let inputs: Vec<_> = options.inputs.iter().filter_map(|input| input.locate(&options.search_path)).collect();
            output::check_apart([&output::temps_of(&options.output)].into_iter(), &inputs)?;
        }
        let scratch = if options.save_temps { output::folder_for_temps(&options.output)? } else { scratch.to_owned() };
        let must_do_the_work = options.no_cache || options.dry_run;
        let shared = Shared::from_env(&settings.home, settings.offline)?;
        let cache = (!must_do_the_work).then(|| Cache::of_links(&settings.home).backed_by(shared));
        let (llvm, cuda, llvm_started) = (toolchain::llvm(&settings)?, OnceLock::new(), OnceLock::new());
        Ok(Self {
            options,
            settings,
            llvm,
            jobs,
            timing,
            isolate,
            scratch,
            suspects,
            cache,
            cuda,
            llvm_started,
            remarks: 0.into(),
        })
    }

    /// Fetched on first use, so that AMD's users never need it.
    pub fn cuda(&self) -> Result<&Cuda> {
        if let Some(cuda) = self.cuda.get() {
            return Ok(cuda);
        }
        let mut cuda = toolchain::cuda(&self.settings)?;
        if let Some(path) = &self.options.ptxas_dir {
            cuda.ptxas = std::path::absolute(if path.is_dir() { path.join("ptxas") } else { path.clone() })?;
            cuda.id += &toolchain::digest_of(&self.settings.home, &cuda.ptxas)?;
        }
        Ok(self.cuda.get_or_init(|| cuda))
    }

    /// Loads and configures LLVM, once. A link that the cache answers never gets here.
    pub fn start_llvm(&self, triple: Triple) -> Result<()> {
        let start = || {
            self.llvm.load()?;
            let mut options: Vec<&str> = self.options.code.llvm.iter().map(String::as_str).collect();
            self.check_llvm_options(&options)?;
            if triple == Triple::Nvptx {
                // The back end would do this last. Done first, no other pass has to know about `...`.
                options.push("-expand-variadics-override=lowering");
            }
            llvm::set_options(&options);
            anyhow::Ok(())
        };
        let started = self
            .llvm_started
            .get_or_init(|| self.timing.phase("load LLVM", start).map_err(|error| format!("{error:#}")));
        started.clone().map_err(|message| anyhow!(message))
    }

    /// The C API passes over a bad option in silence, so clang, which shares the library, is asked.
    fn check_llvm_options(&self, options: &[&str]) -> Result<()> {
        if options.is_empty() {
            return Ok(());
        }
        let mut clang = Command::new(&self.llvm.clang);
        clang.args(["-cc1", "-fsyntax-only", "/dev/null"]).args(options.iter().flat_map(|option| ["-mllvm", option]));
        crate::store::process::output(&mut clang).map(drop).context("LLVM refuses an option")
    }

    /// A cache key for `inputs`, as this linker and this LLVM would treat them.
    pub fn key(&self, inputs: &impl Hash) -> Key {
        Key::of(&(env!("LINKER_DIGEST"), &self.llvm.id, &self.options.code.llvm, inputs))
    }

    /// What `make` gives, from the cache if it is there. Work that had something to say is done again next time.
    pub fn cached(&self, key: Key, make: impl FnOnce() -> Result<Bytes>) -> Result<Bytes> {
        if let Some(content) = self.cache.as_ref().and_then(|cache| cache.get(key)) {
            return Ok(content.into());
        }
        let remarks = self.remarks.load(Ordering::SeqCst);
        let content = make()?;
        self.pass_on_warnings();
        if let Some(cache) = self.cache.as_ref().filter(|_| remarks == self.remarks.load(Ordering::SeqCst)) {
            // A cache that cannot be written only costs time.
            let _ = cache.put(key, &content);
        }
        Ok(content)
    }

    /// The same, for what links that run at the same time all want: one makes it while the others wait.
    pub fn cached_among_links(&self, key: Key, make: impl FnOnce() -> Result<Bytes>) -> Result<Bytes> {
        let _turn = self.cache.as_ref().map(|cache| cache.take_turn(key));
        self.cached(key, make)
    }

    /// Passes on a tool's warning or report.
    pub fn remark(&self, line: &str) {
        self.remarks.fetch_add(1, Ordering::SeqCst);
        eprintln!("{line}");
    }

    pub fn pass_on_warnings(&self) {
        llvm::drain_warnings(|warning| self.remark(&format!("warning: {warning}")));
    }

    /// Leaves word of the objects at work, for a failure that names none of them.
    pub fn name_suspects(&self, names: &[&str]) -> Result<()> {
        Ok(fs_err::write(&self.suspects, serde_json::to_vec(names)?)?)
    }

    pub fn trim_cache(&self) -> Result<()> {
        let limit = cache::size_limit()?;
        // As when writing, a link does not fail for the cache's sake.
        let _ = self.cache.as_ref().map(|cache| cache.keep_within(limit));
        Ok(())
    }

    pub fn scratch(&self) -> &Path {
        &self.scratch
    }

    pub fn write_scratch(&self, name: &str, bytes: impl AsRef<[u8]>) -> Result<()> {
        Ok(fs_err::write(self.scratch.join(name), bytes)?)
    }

    /// The ELF file that a tool wrote.
    pub fn read_scratch(&self, name: &str) -> Result<Bytes> {
        written::read_elf(&self.scratch.join(name))
    }

    /// Writes a file that only `--save-temps` has a use for.
    pub fn save_temp<T: AsRef<[u8]>>(&self, name: &str, bytes: impl FnOnce() -> T) -> Result<()> {
        if self.options.save_temps { self.write_scratch(name, bytes()) } else { Ok(()) }
    }

    /// Runs a tool to its end, and gives all that it printed.
    pub fn run(&self, command: &mut Command) -> Result<(ExitStatus, String)> {
        self.start(command)?.finish("")
    }

    /// Unless it has a folder of its own, the tool starts in the scratch folder, so that no temporary path can get into
    /// what it writes.
    pub fn start(&self, command: &mut Command) -> Result<Tool> {
        if self.options.verbose || self.options.dry_run {
            eprintln!("{command:?}");
        }
        if command.get_current_dir().is_none() {
            command.current_dir(&self.scratch);
        }
        command.env("TMPDIR", &self.scratch);
        let child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
        child.map(Tool).with_context(|| format!("cannot run {}", command.get_program().display()))
    }
}

/// A running tool. If it is dropped, the tool sees the end of its input.
pub struct Tool(Child);

impl Tool {
    /// Sends `input` and waits. Gives all that the tool printed.
    pub fn finish(mut self, input: &str) -> Result<(ExitStatus, String)> {
        // A tool that has stopped reading says why itself.
        let _ = self.0.stdin.take().map(|mut stdin| stdin.write_all(input.as_bytes()));
        let output = self.0.wait_with_output()?;
        Ok((output.status, String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned()))
    }
}
