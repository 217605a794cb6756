//! Where an undefined symbol may be found.

use std::path::PathBuf;

use memchr::memmem;

use crate::formats::archive;
use crate::formats::symbols::demangle;
use crate::link::symbols::files::{File, Member, read_runtime};
use crate::link::symbols::object::Object;
use crate::link::symbols::read::read_object;
use crate::link::symbols::resolve::Resolver;
use crate::sysroot::Prefix;
use crate::target::Triple;
use crate::toolchain::Llvm;

pub struct Suggester {
    /// The members of the installed archives, each with the flag that links its archive.
    runtime: Vec<(String, Object)>,
    /// The members of the user's archives that are no code for this GPU.
    passed_over: Vec<Member>,
    archives: Vec<PathBuf>,
}

impl Suggester {
    /// An archive that cannot be read suggests nothing.
    pub fn new(files: &[File], triple: Triple, prefix: &Prefix, llvm: &Llvm) -> Self {
        let is_foreign = |member: &Member| {
            let object = read_object(member.clone(), true, llvm).ok().flatten();
            object.is_none_or(|object| object.triple() != triple)
        };
        let archives = files.iter().filter(|file| file.is_archive() && !file.is_runtime());
        let passed_over = archives.clone().flat_map(File::members).flatten().filter(is_foreign).collect();
        let mut runtime = Vec::new();
        for file in read_runtime(&prefix.lib_dir(triple)).unwrap_or_default() {
            let stem = file.path.file_stem().unwrap_or_default().to_string_lossy();
            let members = file.members().into_iter().flatten();
            let objects = members.filter_map(|member| read_object(member, true, llvm).ok()?);
            runtime.extend(objects.map(|object| (stem.replacen("lib", "-l", 1), object)));
        }
        Self { runtime, passed_over, archives: archives.map(|file| file.path.clone()).collect() }
    }

    pub fn hint(&self, resolver: &Resolver, name: &str) -> Option<String> {
        const LIBCXX: &str = "-lc++";
        let definer = self.runtime.iter().find(|(_, object)| object.definitions().any(|each| each == name));
        // libc++ is built on first use, so it may not be there to ask.
        let is_libcxxs =
            ["std::", "operator new", "operator delete"].iter().any(|start| demangle(name).starts_with(start));
        let guess = (is_libcxxs && !self.runtime.iter().any(|(flag, _)| flag == LIBCXX)).then_some(LIBCXX);
        match definer.map(|(flag, _)| flag.as_str()).or(guess) {
            Some(LIBCXX) => Some(format!("add {LIBCXX}, or link with `gpuroot c++`")),
            Some(flag) => Some(format!("add {flag}")),
            None => self.in_foreign_member(name).or_else(|| self.in_index(name)).or_else(|| near_miss(resolver, name)),
        }
    }

    fn in_index(&self, name: &str) -> Option<String> {
        let lists = |path: &&PathBuf| std::fs::read(path).is_ok_and(|bytes| archive::lists(&bytes, name));
        Some(format!(
            "the index of {} has it, but no member does; make that archive again",
            self.archives.iter().find(lists)?.display()
        ))
    }

    fn in_foreign_member(&self, name: &str) -> Option<String> {
        let member = self.passed_over.iter().find(|member| memmem::find(&member.bytes, name.as_bytes()).is_some())?;
        Some(format!("{} mentions it, but is not code for this GPU", member.name))
    }
}

/// A definition of the user's whose name is a slip away: in one letter, in `extern "C"`, or in its parameters.
fn near_miss(resolver: &Resolver, name: &str) -> Option<String> {
    let without_parameters = |name: &str| demangle(name).split('(').next().map(str::to_owned);
    let wanted = without_parameters(name);
    let is_near = |other: &&str| {
        let is_one_slip = other.len().abs_diff(name.len()) <= 2 && strsim::osa_distance(name, other) == 1;
        *other != name && (is_one_slip || other.eq_ignore_ascii_case(name) || without_parameters(other) == wanted)
    };
    let mut users = resolver.objects.iter().filter(|object| !object.is_runtime());
    let (object, other) = users.find_map(|object| Some((object, object.definitions().find(is_near)?)))?;
    let linkage = match other.starts_with("_Z") == name.starts_with("_Z") {
        true => "",
        false => "; only one of them is extern \"C\"",
    };
    Some(format!("{} defines {}{linkage}", object.name, demangle(other)))
}
