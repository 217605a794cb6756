//! The command line.

mod compile;
mod conformance;
mod install;
mod link;
mod manage;
mod nvcc;
mod recipe;
mod run;

use std::ffi::OsString;
use std::path::Path;
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::{Parser, Subcommand};

use crate::driver::Language;
use crate::target::Triple;
use crate::toolchain::Settings;

#[derive(Parser)]
#[command(version, about)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Install(install::Install),
    /// Compile and link C: clang, with the GPU sysroots and linker in place
    Cc,
    /// Compile and link C++, likewise
    #[command(name = "c++")]
    Cxx,
    /// Link GPU objects, in place of nvlink, clang-nvlink-wrapper and ld.lld
    Link,
    /// Run your nvcc, with this linker in place of nvlink
    Nvcc,
    Run(run::Run),
    #[command(flatten)]
    Manage(manage::Manage),
    #[command(subcommand)]
    Conformance(conformance::Conformance),
    /// Maintain the recipes that sysroots are built from
    #[command(subcommand)]
    Recipe(recipe::Recipe),
}

pub fn main() -> ExitCode {
    let mut args = std::env::args_os();
    let program = args.next().unwrap_or_default();
    let name = Path::new(&program).file_name().unwrap_or_default().to_string_lossy();
    if let Some(status) = run_tool(&name, args) {
        return status;
    }
    // The tools take other programs' options, and are too often run to wait for clap.
    let mut args = std::env::args_os().skip(1);
    match args.next().as_ref().and_then(|command| command.to_str()) {
        Some("cc") => report(compile::run(Language::C, args.collect())),
        Some("c++") => report(compile::run(Language::Cxx, args.collect())),
        Some("link") => link::main(args.collect()),
        Some("nvcc") => report(nvcc::run(args.collect())),
        _ => match Cli::try_parse() {
            Ok(cli) => report(cli.command.run()),
            Err(error) if error.use_stderr() => {
                eprint!("{error}");
                ExitCode::FAILURE
            }
            Err(help) => help.exit(),
        },
    }
}

/// Acts as the tool that gpuroot was started as, through a link of that name.
fn run_tool(name: &str, args: impl Iterator<Item = OsString>) -> Option<ExitCode> {
    if matches!(name, "clang-nvlink-wrapper" | "nvlink" | "ld.lld") {
        return Some(link::main(args.collect()));
    }
    match name {
        "gpuroot-nvcc" => return Some(report(nvcc::run(args.collect()))),
        "clang-linker-wrapper" => return Some(report(crate::offload::wrap(args.collect()))),
        "llvm-offload-binary" => return Some(report(crate::offload::packager::main(args.collect()))),
        _ => {}
    }
    let (triple, language) = match name.rsplit_once('-')? {
        (triple, "cc") => (triple, Language::C),
        (triple, "c++") => (triple, Language::Cxx),
        _ => return None,
    };
    let target = format!("--target={}", Triple::recognise(triple)?);
    Some(report(compile::run(language, [target.into()].into_iter().chain(args).collect())))
}

impl Command {
    fn run(self) -> Result<()> {
        match self {
            Self::Install(command) => command.run(),
            Self::Run(command) => command.run(),
            Self::Manage(command) => command.run(),
            Self::Conformance(command) => command.run(),
            Self::Recipe(command) => command.run(),
            Self::Cc | Self::Cxx | Self::Link | Self::Nvcc => {
                anyhow::bail!("cc, c++, link and nvcc must be the first argument")
            }
        }
    }
}

/// Turns a command's result into its exit status, printing any error.
fn report(result: Result<()>) -> ExitCode {
    result.inspect_err(print_error).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

fn print_error(error: &anyhow::Error) {
    eprintln!("error: {error:#}");
}

/// Writes a line of data to stdout. A reader that has seen enough, such as `head`, is no error.
fn print_data(line: impl AsRef<std::ffi::OsStr>) -> Result<()> {
    use std::io::Write;
    match std::io::stdout().write_all(&[line.as_ref().as_encoded_bytes(), b"\n"].concat()) {
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => Err(error).context("cannot write to stdout"),
        _ => Ok(()),
    }
}

/// The environment's settings, and a command's `--offline`.
fn settings(offline: bool) -> Result<Settings> {
    let mut settings = Settings::from_env()?;
    settings.offline |= offline;
    Ok(settings)
}
