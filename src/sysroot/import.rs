//! Derives `imported.toml` from LLVM's CMake build. Only this needs CMake, Ninja and Python.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::io::ErrorKind;
use std::path::{Component as Step, Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use super::definition::Definition;
use super::recipe::{Files, Group, Imported, ImportedLibrary, Words};
use crate::store::{self, process, progress};
use crate::target::Triple;
use crate::toolchain::{Llvm, Settings};

/// Each library, and the pattern of the file that upstream makes of it. An object belongs to the first that has it.
const LIBRARIES: [(&str, &str); 8] = [
    ("crt1", "*/crt1.o"),
    ("c", "*/libc.a"),
    ("m", "*/libm.a"),
    ("cxxabi", "*/libc++abi.a"),
    ("cxx", "*/libc++.a"),
    ("cxxexperimental", "*/libc++experimental.a"),
    ("builtins", "*/libclang_rt.builtins.a"),
    ("openmp", "*/libomptarget-*.bc"),
];

/// Flags that our build chooses itself, that change no code, or that record a probe of the host.
const IGNORED_FLAGS: &str = "-W* -O* --target=* -flto -fdiagnostics-color -fcolor-diagnostics -f*-sections \
    -fno-pch-timestamp -fdebug-prefix-map=* -nogpulib -nostdlibinc -nostdinc* -isystem/* \
    -D_LIBCPP_LINK_* -D_LIBCXXABI_LINK_*";

/// A library, a folder and a file name.
type Source = (&'static str, String, String);

/// A source's flags, for each triple that has it.
type Builds = Vec<(Triple, Vec<String>)>;

/// The text of `imported.toml` for the llvm-project tree at `sources`.
pub fn import(llvm: &Llvm, sources: &Path) -> Result<String> {
    ensure!(
        sources.join("runtimes/CMakeLists.txt").exists(),
        "{} lacks LLVM's CMake files\nhint: give a whole llvm-project tree with --source",
        sources.display()
    );
    let mut imported = Imported::default();
    let mut flags: BTreeMap<Source, Builds> = BTreeMap::new();
    for triple in Triple::ALL {
        progress::status(format_args!("Configuring LLVM's runtimes for {triple}"));
        let build = tempfile::tempdir()?;
        let build = fs_err::canonicalize(build.path())?;
        configure(llvm, sources, &build, triple)?;
        for (source, its_flags) in compilations(sources, &build, triple)? {
            flags.entry(source).or_default().push((triple, its_flags));
        }
        imported.headers = installed_headers(sources, &build)?;
        imported.config_site = config_site(&build, triple)?;
    }
    for (library, _) in LIBRARIES {
        let its_sources = flags.iter().filter(|(source, _)| source.0 == library).collect::<Vec<_>>();
        imported
            .library
            .insert(library.to_owned(), describe(&its_sources).with_context(|| format!("no {library} was found"))?);
    }
    let notice = "# Written by `gpuroot recipe import` from LLVM's CMake build. Make changes in changes.toml.";
    Ok(format!("{notice}\n\n{}", toml::to_string_pretty(&imported)?))
}

/// Makes later builds from the user's tree go by `lists`, and not by the release's.
pub fn keep(settings: &Settings, lists: &str) -> Result<()> {
    store::write_atomic(&kept_file(settings)?.context("no llvm-project tree is named")?, lists)
}

/// What [`keep`] was given for the active tree.
pub(super) fn kept(settings: &Settings) -> Result<Option<String>> {
    match kept_file(settings)?.map(fs_err::read_to_string).transpose() {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        lists => Ok(lists?),
    }
}

fn kept_file(settings: &Settings) -> Result<Option<PathBuf>> {
    let Some(tree) = &settings.source else { return Ok(None) };
    let name = store::key([tree.canonicalize().or_else(|_| std::path::absolute(tree))?.as_os_str().as_encoded_bytes()]);
    Ok(Some(settings.home.data_dir().join("recipes").join(format!("{name}.toml"))))
}

fn configure(llvm: &Llvm, sources: &Path, build: &Path, triple: Triple) -> Result<()> {
    let mut cmake = Command::new("cmake");
    cmake.args(["-Wno-dev", "-GNinja", "-S"]).arg(sources.join("runtimes")).arg("-B").arg(build);
    let cache = &Definition::of(triple).cmake_cache;
    // Since LLVM 23, compiler-rt has a cache for each triple, as libc++ has.
    let of_builtins = [cache.replace("libcxx/", "compiler-rt/"), "compiler-rt/cmake/caches/GPU.cmake".to_owned()];
    for cache in [cache].into_iter().chain(of_builtins.iter().find(|cache| sources.join(cache).exists())) {
        cmake.arg("-C").arg(sources.join(cache));
    }
    for language in ["C", "CXX", "ASM"] {
        let compiler = format!("-DCMAKE_{language}_COMPILER");
        cmake.arg(format!("{compiler}={}", llvm.clang.display()));
        cmake.args([format!("{compiler}_TARGET={triple}"), format!("{compiler}_WORKS=ON")]);
    }
    cmake.args(["LLVM_DEFAULT_TARGET_TRIPLE", "LLVM_RUNTIMES_TARGET"].map(|name| format!("-D{name}={triple}")));
    cmake.args([
        "-DCMAKE_BUILD_TYPE=Release",
        "-DCMAKE_EXPORT_COMPILE_COMMANDS=ON",
        "-DLLVM_ENABLE_RUNTIMES=compiler-rt;libc;openmp;libcxx;libcxxabi",
        "-DLLVM_ENABLE_PER_TARGET_RUNTIME_DIR=ON",
        "-DLLVM_LIBC_FULL_BUILD=ON",
        "-DLLVM_INCLUDE_TESTS=OFF",
        "-DCOMPILER_RT_INCLUDE_TESTS=OFF",
        "-DLIBCXX_INCLUDE_TESTS=OFF",
        "-DLIBCXX_INCLUDE_BENCHMARKS=OFF",
        "-DCOMPILER_RT_DEFAULT_TARGET_ONLY=ON",
    ]);
    for flags in ["CFLAGS", "CXXFLAGS", "ASMFLAGS"] {
        cmake.env_remove(flags);
    }
    process::output(&mut cmake).map(drop)
}

/// Every source that goes into one of the [`LIBRARIES`], with its flags.
fn compilations(sources: &Path, build: &Path, triple: Triple) -> Result<Vec<(Source, Vec<String>)>> {
    #[derive(Deserialize)]
    struct Entry {
        command: String,
        file: PathBuf,
    }
    let ninja = fs_err::read_to_string(build.join("build.ninja"))?;
    let rules: Vec<_> = ninja.lines().filter_map(|line| line.strip_prefix("build ")?.split_once(": ")).collect();
    let mut library_of = HashMap::new();
    for (library, pattern) in LIBRARIES {
        for (_, inputs) in rules.iter().filter(|(output, _)| Words(pattern.to_owned()).matches(output)) {
            for object in inputs.split(' ').skip(1).take_while(|input| !input.starts_with('|')) {
                library_of.entry(object).or_insert(library);
            }
        }
    }

    let ignored = Words(format!("{IGNORED_FLAGS} {}", Definition::of(triple).flags.join(" ")));
    let entries: Vec<Entry> = serde_json::from_slice(&fs_err::read(build.join("compile_commands.json"))?)?;
    let mut found = Vec::new();
    for entry in entries {
        let words = shlex::split(&entry.command).with_context(|| format!("cannot parse {}", entry.command))?;
        let (mut words, mut library, mut flags) = (words.into_iter().skip(1), None, Vec::new());
        while let Some(word) = words.next() {
            let include = if word == "-isystem" { words.next() } else { word.strip_prefix("-I").map(str::to_owned) };
            match (word.as_str(), include) {
                ("-o", _) => library = words.next().and_then(|object| library_of.get(object.as_str())),
                ("-c", _) => drop(words.next()),
                // Joined, so that the value stays with its option when flags are compared one by one.
                ("-Xclang", _) => {
                    flags.extend(
                        words.next().filter(|value| !ignored.matches(value)).map(|value| format!("-Xclang={value}")),
                    );
                }
                // The others are in the build folder, and hold generated headers.
                (_, Some(dir)) => flags.extend(within(sources, dir.as_ref()).map(|dir| format!("-I{{src}}/{dir}"))),
                _ if ignored.matches(&word) || flags.contains(&word) => {}
                _ => flags.push(word),
            }
        }
        if let Some(library) = library {
            let path =
                within(sources, &entry.file).with_context(|| format!("{} is generated", entry.file.display()))?;
            let (dir, file) = path.rsplit_once('/').unwrap_or(("", &path));
            found.push(((*library, dir.to_owned(), file.to_owned()), flags));
        }
    }
    Ok(found)
}

/// `path` as seen from `root`, without any `..`.
fn within(root: &Path, path: &Path) -> Option<String> {
    let mut plain = PathBuf::new();
    for step in path.strip_prefix(root).ok()?.components() {
        match step {
            Step::ParentDir => drop(plain.pop()),
            _ => plain.push(step),
        }
    }
    Some(plain.to_str()?.to_owned())
}

/// The commonest flags become the library's, and sources are grouped by what they add to those.
fn describe(sources: &[(&Source, &Builds)]) -> Option<ImportedLibrary> {
    let mut counts: BTreeMap<&Vec<String>, usize> = BTreeMap::new();
    for (_, flags) in sources.iter().flat_map(|(_, builds)| *builds) {
        *counts.entry(flags).or_default() += 1;
    }
    let common = counts.into_iter().max_by_key(|(_, count)| *count)?.0;

    let mut groups: BTreeMap<_, BTreeMap<&str, BTreeSet<&str>>> = BTreeMap::new();
    let mut extension = "";
    for ((_, dir, file), builds) in sources {
        let stem;
        (stem, extension) = file.rsplit_once('.')?;
        let extra = |flags: &[String]| flags.iter().filter(|flag| !common.contains(flag)).cloned().collect::<Vec<_>>();
        let shared = builds.len() == Triple::ALL.len() && builds.iter().all(|b| extra(&b.1) == extra(&builds[0].1));
        for (triple, flags) in *builds {
            let only = (!shared).then(|| Definition::of(*triple).short_name.clone());
            groups.entry((only, extra(flags))).or_default().entry(dir).or_default().insert(stem);
        }
    }
    let group = groups.into_iter().map(|((only, flags), dirs)| {
        let sources = Files(dirs.into_iter().map(|(dir, stems)| (dir.to_owned(), wrap(stems))).collect());
        Group { only, flags, sources }
    });
    Some(ImportedLibrary { group: group.collect(), extension: extension.to_owned(), flags: common.clone() })
}

fn wrap<'a>(words: impl IntoIterator<Item = &'a str>) -> Words {
    const WIDTH: usize = 110;
    let mut lines: Vec<String> = Vec::new();
    for word in words {
        match lines.last_mut() {
            Some(line) if line.len() + word.len() < WIDTH => line.extend([" ", word]),
            _ => lines.push(word.to_owned()),
        }
    }
    Words(lines.join("\n"))
}

fn installed_headers(sources: &Path, build: &Path) -> Result<Words> {
    let script = fs_err::read_to_string(build.join("libc/include/cmake_install.cmake"))?;
    let files = script.split('"').filter_map(|quoted| quoted.strip_suffix(".h")?.split_once("/include/"));
    let names = files.filter_map(|(_, in_include)| Some(in_include.split_once('/')?.1));
    Ok(wrap(names.filter(|name| sources.join(format!("libc/include/{name}.yaml")).exists()).collect::<BTreeSet<_>>()))
}

fn config_site(build: &Path, triple: Triple) -> Result<BTreeMap<String, String>> {
    let header = fs_err::read_to_string(build.join(format!("include/{triple}/c++/v1/__config_site")))?;
    let macros = header.lines().filter_map(|line| line.strip_prefix("#define ")).filter_map(|definition| {
        let mut words = definition.split(' ');
        Some((words.next()?.to_owned(), words.next().unwrap_or_default().to_owned()))
    });
    Ok(macros.filter(|(name, _)| name != "_LIBCPP___CONFIG_SITE").collect())
}
