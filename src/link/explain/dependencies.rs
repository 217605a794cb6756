//! `--dependency-file`: a rule for make or Ninja, with each file that the link has read.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use crate::store::output;

pub fn write(file: &Path, target: &Path, inputs: &[PathBuf]) -> Result<()> {
    let inputs = inputs.iter().map(|path| escape(path)).collect::<Result<Vec<_>>>()?;
    let mut text = [escape(target)?, b":".into()].concat();
    inputs.iter().for_each(|input| text.extend(b" \\\n ".iter().chain(input)));
    // With a rule of its own, an input that is gone does not stop the build.
    inputs.iter().for_each(|input| text.extend(b"\n\n".iter().chain(input).chain(b":")));
    text.push(b'\n');
    output::write(file, &text, false)
}

fn escape(path: &Path) -> Result<Vec<u8>> {
    let (bytes, mut escaped) = (path.as_os_str().as_bytes(), Vec::new());
    ensure!(!bytes.iter().any(|byte| b"\n\t;\\".contains(byte)), "--dependency-file cannot hold the name {path:?}");
    for &byte in bytes {
        escaped.extend(match byte {
            b' ' | b'#' | b':' => Some(b'\\'),
            b'$' => Some(b'$'),
            _ => None,
        });
        escaped.push(byte);
    }
    Ok(escaped)
}
