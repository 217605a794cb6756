//! `libcxx/test/std`: the tests that are programs to run.

use std::ffi::OsString;
use std::path::Path;

use anyhow::{Context, Result};

use super::lit::{Features, directives};
use super::{Case, Workshop, files_under, read_text, words};
use crate::driver::Language;

/// What lit finds out about any of our targets.
const FEATURES: &str = "c++26 std-at-least-c++03 std-at-least-c++11 std-at-least-c++14 std-at-least-c++17 \
    std-at-least-c++20 std-at-least-c++23 std-at-least-c++26 clang gcc-style-warnings diagnose-if-support \
    character-conversion-warnings has-fconstexpr-steps has-64-bit-atomics has-1024-bit-atomics no-exceptions \
    stdlib=libc++ stdlib=llvm-libc++ libcpp-abi-version=1 libcpp-hardening-mode=none has-no-cxx-module-support \
    libcpp-has-no-availability-markup libcpp-has-no-incomplete-pstl libcpp-has-no-experimental-optional-iterator \
    libcpp-has-no-experimental-tzdb libcpp-has-no-experimental-syncstream \
    libcpp-has-no-experimental-hardening-observe-semantic";

/// The feature that each of libc++'s settings brings when it is off.
const WHEN_OFF: [(&str, &str); 9] = [
    ("FILESYSTEM", "no-filesystem"),
    ("LOCALIZATION", "no-localization"),
    ("MONOTONIC_CLOCK", "no-monotonic-clock"),
    ("RANDOM_DEVICE", "no-random-device"),
    ("TERMINAL", "no-terminal"),
    ("THREADS", "no-threads"),
    ("TIME_ZONE_DATABASE", "no-tzdb"),
    ("UNICODE", "libcpp-has-no-unicode"),
    ("WIDE_CHARACTERS", "no-wide-characters"),
];

/// Parsing these takes most of a typical test's compile time.
const COMMON_HEADERS: &str = "algorithm array atomic bitset chrono cmath complex deque format forward_list functional \
    iterator list locale map memory numeric optional queue random ranges regex set span sstream string tuple \
    unordered_map unordered_set utility valarray variant vector";

pub fn cases(workshop: &Workshop) -> Result<Vec<Case>> {
    let root = workshop.test_sources()?.join("libcxx/test");
    let features = features(workshop)?;
    let flags = vec!["-std=c++26".into(), "-I".into(), root.join("support").into()];
    let headers: String = COMMON_HEADERS.split_whitespace().map(|name| format!("#include <{name}>\n")).collect();
    let precompiled = workshop.precompile(&headers, &flags)?;
    let files = files_under(&root.join("std"))?;
    let mut closed = Vec::new();
    for (name, file) in &files {
        if let Some(folder) = name.strip_suffix("lit.local.cfg") {
            closed.extend(closes_folder(&read_text(file)?, &features)?.then_some(folder));
        }
    }
    let mut cases = Vec::new();
    for (name, file) in &files {
        let is_program = name.ends_with(".pass.cpp") && !name.ends_with(".compile.pass.cpp");
        if is_program && !closed.iter().any(|folder| name.starts_with(folder)) {
            let case = Case::new(name.clone(), Language::Cxx, file.clone(), flags.clone());
            cases.extend(configure(case, &features, &precompiled).with_context(|| name.clone())?);
        }
    }
    Ok(cases)
}

/// Applies a test's directives, or drops it if it is not expected to pass here.
fn configure(mut case: Case, features: &Features, precompiled: &Path) -> Result<Option<Case>> {
    let source = read_text(&case.source)?;
    if !features.admit(&source)? || source.contains("MODULE_DEPENDENCIES:") {
        return Ok(None);
    }
    let mut own: Vec<OsString> = Vec::new();
    for (condition, flags) in directives(&source, "ADDITIONAL_COMPILE_FLAGS") {
        if features.satisfy(&condition)? {
            own.extend(words(&flags));
        }
    }
    // Precompiled headers would not see a macro that is meant to change them.
    let sets_macros = ["define _LIBCPP", "define NDEBUG", "undef "].iter().any(|text| source.contains(text));
    if own.is_empty() && !sets_macros {
        case.shortcut = vec!["-include-pch".into(), precompiled.into()];
    }
    case.flags.extend(own);
    Ok(Some(case))
}

fn features(workshop: &Workshop) -> Result<Features> {
    let triple = workshop.arch.triple();
    let site = read_text(&workshop.prefix.include_dir(triple).join("c++/v1/__config_site"))?;
    let off = WHEN_OFF.iter().filter(|(setting, _)| site.contains(&format!("#define _LIBCPP_HAS_{setting} 0")));
    let no_rtti = workshop.flags.iter().any(|flag| flag == "-fno-rtti").then_some("no-rtti");
    let names = FEATURES.split_whitespace().chain(off.map(|(_, feature)| *feature)).chain(no_rtti);
    let own = [format!("target={triple}"), format!("clang-{}", workshop.llvm.major)];
    Ok(Features(names.map(String::from).chain(own).collect()))
}

/// Whether a `lit.local.cfg`, a series of `if "FEATURE" [not] in ...` lines, marks its folder unsupported.
fn closes_folder(configuration: &str, features: &Features) -> Result<bool> {
    for (feature, rest) in configuration.lines().filter_map(|line| line.strip_prefix("if \"")?.split_once('"')) {
        if features.satisfy(feature)? != rest.starts_with(" not ") {
            return Ok(true);
        }
    }
    Ok(false)
}
