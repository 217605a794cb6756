//! libc's GPU integration tests, and its unit tests of each function that the sysroot has.
//!
//! The tests call libc's internal names. Stand-in headers send those calls to the installed, public functions.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;

use super::stage::Invocation;
use super::{Case, Workshop, files_under, read_text, words};
use crate::driver::Language;
use crate::store::{self, process};

/// The macros tell the tests how the GPU's libc is configured.
const FLAGS: &str = "-std=c++17 -ffreestanding -fno-builtin -fno-rtti -nostdinc++ -include time.h -DLIBC_FULL_BUILD \
    -DLIBC_NAMESPACE=__llvm_libc_test -DLIBC_ERRNO_MODE=LIBC_ERRNO_MODE_SYSTEM_INLINE \
    -DLIBC_THREAD_MODE=LIBC_THREAD_MODE_SINGLE -DLIBC_COPT_PRINTF_DISABLE_STRERROR \
    -DLIBC_COPT_PRINTF_DISABLE_FIXED_POINT \
    -DLIBC_MATH=(LIBC_MATH_SKIP_ACCURATE_PASS|LIBC_MATH_INTERMEDIATE_COMP_IN_FLOAT|LIBC_MATH_SMALL_TABLES|\
    LIBC_MATH_NO_ERRNO|LIBC_MATH_NO_EXCEPT)";

/// The public headers whose functions have unit tests that need no operating system.
const HEADERS: [&str; 9] = ["ctype", "inttypes", "math", "stdbit", "stdio", "stdlib", "string", "strings", "time"];

/// The test framework, from the tests' tree, and what it needs from the runtimes' tree.
const FRAMEWORK: &str = "CmakeFilePath FEnvSafeTest LibcTest LibcTestMain MemoryMatcher RoundingModeUtils TestLogger";
const SUPPORT: &str = "CPP/new OSUtil/gpu/exit OSUtil/gpu/io StringUtil/error_to_string";

/// The standard streams under their internal names.
const STREAMS: &str = "#include <stdio.h>\n\
    namespace LIBC_NAMESPACE { void *stdin = ::stdin, *stdout = ::stdout, *stderr = ::stderr; }\n";

pub fn cases(workshop: &Workshop) -> Result<Vec<Case>> {
    let (runtime, tests) = (workshop.runtime_sources()?.join("libc"), workshop.test_sources()?.join("libc"));
    let functions = public_functions(workshop)?;
    let mut flags = words(FLAGS);
    for dir in [stand_in_headers(workshop, &runtime)?, runtime.clone(), tests.clone()] {
        flags.extend(["-I".into(), dir.into()]);
    }
    let libraries = vec![framework(workshop, &runtime, &tests, &flags)?];
    let case = |name: &str, file: &Path, invocation| Case {
        libraries: libraries.clone(),
        invocation: Some(invocation),
        ..Case::new(name.to_owned(), Language::Cxx, file.to_owned(), flags.clone())
    };
    let mut cases = Vec::new();
    for (name, file) in files_under(&tests.join("test"))? {
        let (folder, base) = name.rsplit_once('/').unwrap_or_default();
        if folder.starts_with("integration/") && folder.to_lowercase().ends_with("/gpu") && base.ends_with(".cpp") {
            let build_file = read_text(&file.with_file_name("CMakeLists.txt"))?;
            cases.push(case(&name, &file, invocation(&build_file, base)));
        }
        // The tests in `math` itself compare against MPFR.
        let header =
            folder.strip_prefix("src/").filter(|rest| *rest != "math").map(|rest| rest.trim_end_matches("/smoke"));
        if header.is_some_and(|header| HEADERS.contains(&header))
            && base.strip_suffix("_test.cpp").is_some_and(|function| functions.contains(function))
        {
            cases.push(case(&name, &file, Invocation::default()));
        }
    }
    Ok(cases)
}

fn public_functions(workshop: &Workshop) -> Result<BTreeSet<String>> {
    let mut nm = Command::new(workshop.llvm.tool("llvm-nm"));
    nm.current_dir(workshop.prefix.lib_dir(workshop.arch.triple()));
    let symbols = process::stdout(nm.args(["--defined-only", "--format=just-symbols", "libc.a", "libm.a"]))?;
    Ok(symbols.lines().map(String::from).collect())
}

/// A folder whose `src/HEADER/NAME.h` gives the public NAME its internal name, for each such entry point.
fn stand_in_headers(workshop: &Workshop, runtime: &Path) -> Result<PathBuf> {
    let dir = workshop.dir.join(format!("objects/libc-{}", store::key([runtime.as_os_str().as_encoded_bytes()])));
    store::ensure_dir(&dir, |staging| {
        for header in HEADERS {
            for (name, file) in files_under(&runtime.join("src").join(header))? {
                let Some(function) = name.strip_suffix(".h").filter(|stem| !stem.contains('/')) else { continue };
                let real = read_text(&file)?;
                let declares = |start: &str| [" ", "*"].iter().any(|before| real.contains(&format!("{before}{start}")));
                if declares(&format!("{function}(")) && !real.contains("LIBC_INLINE") {
                    let includes: Vec<_> = real.lines().filter(|line| line.starts_with("#include")).collect();
                    let alias = format!("namespace LIBC_NAMESPACE {{ using ::{function}; }}");
                    let text = format!("#include <{header}.h>\n{}\n{alias}\n", includes.join("\n"));
                    store::write_atomic(&staging.join("src").join(header).join(&name), text)?;
                }
            }
        }
        Ok(())
    })?;
    Ok(dir)
}

/// An archive of the test framework. Tests that have their own `main` leave the framework's in it.
fn framework(workshop: &Workshop, runtime: &Path, tests: &Path, flags: &[OsString]) -> Result<PathBuf> {
    store::write_atomic(&workshop.dir.join("objects/streams.cpp"), STREAMS)?;
    let mut objects = Vec::new();
    for (dir, names) in [
        (tests.join("test/UnitTest"), FRAMEWORK),
        (runtime.join("src/__support"), SUPPORT),
        (workshop.dir.join("objects"), "streams"),
    ] {
        for name in names.split(' ') {
            let case = Case::new(name.to_owned(), Language::Cxx, dir.join(format!("{name}.cpp")), flags.to_vec());
            objects.push(workshop.compile_support(&case)?);
        }
    }
    let key = store::key(objects.iter().map(|object| object.as_os_str().as_encoded_bytes()));
    let archive = workshop.dir.join(format!("objects/framework-{key}.a"));
    process::output(Command::new(workshop.llvm.tool("llvm-ar")).arg("rc").arg(&archive).args(objects))?;
    Ok(archive)
}

/// How the `CMakeLists.txt` beside an integration test starts it.
fn invocation(build_file: &str, source: &str) -> Invocation {
    let call = build_file.split(')').find(|call| call.split_whitespace().any(|word| word == source));
    let words: Vec<&str> = call.unwrap_or_default().split_whitespace().collect();
    let is_keyword = |word: &str| word.chars().all(|c| c.is_ascii_uppercase() || c == '_');
    let list = |keyword: &'static str| {
        let after = words.iter().skip_while(move |word| **word != keyword).skip(1);
        after.take_while(|word| !is_keyword(word)).map(|word| word.to_string()).collect::<Vec<_>>()
    };
    let grid = list("LOADER_ARGS");
    let extent = |option: &str| {
        let sizes = grid.as_chunks::<2>().0.iter().filter(|pair| pair[0].starts_with(option));
        sizes.filter_map(|pair| pair[1].parse::<u32>().ok()).product()
    };
    let environment =
        list("ENV").iter().filter_map(|pair| pair.split_once('=')).map(|(k, v)| (k.into(), v.into())).collect();
    Invocation {
        threads: extent("--threads"),
        blocks: extent("--blocks"),
        args: list("ARGS"),
        environment,
        prints: None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_grid_of_several_dimensions_is_flattened() {
        let build_file =
            "t(a SRCS a.cpp ARGS 9)\nt(b SRCS b.cpp ARGS 1 2 ENV K=v LOADER_ARGS --threads-x 4 --threads-y 8)";
        let found = invocation(build_file, "b.cpp");
        assert_eq!((found.threads, found.blocks, found.args.join(" ")), (32, 1, "1 2".into()));
        assert_eq!(found.environment, [("K".to_owned(), "v".to_owned())]);
    }
}
