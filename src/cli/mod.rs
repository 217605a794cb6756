//! The command line.

mod install;
mod recipe;

use std::process::ExitCode;

use anyhow::Result;
use clap::{Parser, Subcommand};

#[derive(Parser)]
#[command(version, about)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Install(install::Install),
    /// Maintain the recipes that sysroots are built from
    #[command(subcommand)]
    Recipe(recipe::Recipe),
}

pub fn main() -> ExitCode {
    report(match Cli::parse().command {
        Command::Install(command) => command.run(),
        Command::Recipe(command) => command.run(),
    })
}

/// Turns a command's result into its exit status, printing any error.
fn report(result: Result<()>) -> ExitCode {
    match result {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}
