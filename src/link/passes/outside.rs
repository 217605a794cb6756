//! The machine code beside a module: the user's, and the precompiled runtime.

use object::{Object as _, ObjectSymbol};

use super::reach::Outside;
use super::work::Link;
use crate::formats::cubin;
use crate::formats::elf::Elf;
use crate::link::symbols::object::Object;
use crate::link::symbols::resolve::Resolver;
use crate::target::Triple;

/// Whether libc's start-up code is there. If not, the back end's kernels for constructors and destructors are used.
pub fn runs_own_constructors(resolver: &Resolver) -> bool {
    resolver.definer("_begin").is_some()
}

pub fn of<'a>(Link { resolver, precompiled }: &'a Link) -> Vec<Outside<'a>> {
    let may_run = |kernel: &str| {
        !["amdgcn.device.", "nvptx$device$"].iter().any(|start| kernel.starts_with(start))
            || !runs_own_constructors(resolver)
    };
    let describe = |object: &'a Object| {
        let cubin = Elf::parse(&object.bytes[..]).ok().filter(|_| object.triple() == Triple::Nvptx);
        Outside {
            name: &object.name,
            // A weak definition may have lost.
            references: object.symbols.iter().map(|symbol| symbol.name.as_str()).collect(),
            definitions: object.definitions().collect(),
            calls_through_pointer: cubin.as_ref().is_none_or(|file| cubin::calls(file).has_pointer_calls),
            has_kernels: match &cubin {
                Some(file) => {
                    file.symbols().any(|symbol| cubin::is_kernel(&symbol) && symbol.name().is_ok_and(may_run))
                }
                None => object.definitions().any(|name| name.ends_with(".kd") && may_run(name)),
            },
        }
    };
    resolver.machine_code().chain(precompiled.values()).map(describe).collect()
}

/// The kernels that may one day call the `exported` functions of a partial link.
pub fn later_link(exported: &[String]) -> Outside<'_> {
    let references = exported.iter().map(String::as_str).collect();
    Outside {
        name: "a later link",
        definitions: Vec::new(),
        references,
        calls_through_pointer: true,
        has_kernels: true,
    }
}
