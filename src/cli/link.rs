//! `gpuroot link`, which has a table of options of its own.

use std::ffi::OsString;
use std::process::ExitCode;

pub fn main(arguments: Vec<OsString>) -> ExitCode {
    super::report(crate::link::worker::main(arguments))
}
