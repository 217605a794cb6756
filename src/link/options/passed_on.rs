//! Options for LLVM and ptxas, of which we know few. One that may name a file turns the cache off.

use std::collections::VecDeque;
use std::ffi::OsString;
use std::path::Path;

use anyhow::Result;

use super::values::Options;
use crate::options::{Table, Takes, row};
use crate::response;

/// ptxas's files of options are read here, so that their words are in the cache's key.
const PTXAS: Table<()> = Table { rows: &[row("--options-file -optf", Takes::Value, ())], any_dashes: false };

/// The part of `word` that is a value.
fn value_of(word: &str) -> &str {
    if word.starts_with('-') { word.split_once('=').map_or("", |(_, value)| value) } else { word }
}

fn may_name_file(word: &str) -> bool {
    let is_path = |part: &str| part.parse::<f64>().is_err() && (part.contains(['/', '.']) || Path::new(part).is_file());
    value_of(word).split(',').any(is_path)
}

/// Some of these belong to LLVM's tools and not to its library.
pub fn to_llvm(options: &mut Options, option: &str) {
    match option.trim_start_matches('-').split('=').next().unwrap_or_default() {
        "mattr" => options.code.features.extend(value_of(option).split(',').map(String::from)),
        "function-sections" | "data-sections" | "emulated-tls" | "debugger-tune" => {}
        name => {
            options.no_cache |= may_name_file(option) || name.starts_with("print-") || name.starts_with("time-");
            options.code.llvm.push(option.to_owned());
        }
    }
}

pub fn to_ptxas(options: &mut Options, words: &str) {
    options.code.ptxas.extend(words.split([',', ' ']).filter(|word| !word.is_empty()).map(String::from));
}

/// ptxas starts in another folder, so its paths become absolute.
pub fn settle_ptxas_files(options: &mut Options, files: &mut response::Reader) -> Result<()> {
    let mut rest: VecDeque<OsString> = std::mem::take(&mut options.code.ptxas).into_iter().map(Into::into).collect();
    while let Some(word) = PTXAS.take(&mut rest) {
        if let Some(file) = &word.value {
            files.read(file.as_ref())?.into_iter().rev().for_each(|word| rest.push_front(word));
            continue;
        }
        let mut word = word.spelling[0].to_string_lossy().into_owned();
        if may_name_file(&word) {
            let path = std::path::absolute(value_of(&word))?;
            word.replace_range(word.len() - value_of(&word).len().., &path.to_string_lossy());
            options.no_cache = true;
        }
        options.code.ptxas.push(word);
    }
    Ok(())
}
