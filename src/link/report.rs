//! Errors about symbols: all of them in one run, sorted, each with where it comes from.

use std::collections::BTreeSet;

use anyhow::{Error, Result, anyhow};
use bytes::Bytes;

use super::inputs::{self, Member};
use super::legalise::calls::Mismatch;
use super::legalise::late_calls;
use super::object::{Object, Origin, demangle};
use super::resolve::Resolver;
use super::suggest::Suggester;
use crate::llvm::{Context, Value};
use crate::target::Triple;
use crate::toolchain::Llvm;

const MOST_ERRORS: usize = 20;
const MOST_REFERRERS: usize = 3;

/// What a GPU cannot do, by the beginnings of the names that ask for it.
const IMPOSSIBLE: [(&[&str], &str); 5] = [
    (
        &[
            "__cxa_throw",
            "__cxa_rethrow",
            "__cxa_allocate_exception",
            "__cxa_begin_catch",
            "__gxx_personality",
            "_Unwind_",
        ],
        "a GPU cannot unwind its stack, so exceptions do not work; build with -fno-exceptions",
    ),
    (
        &["setjmp", "_setjmp", "sigsetjmp", "longjmp", "_longjmp", "siglongjmp"],
        "a GPU cannot save and restore a thread's state, so setjmp and longjmp do not work",
    ),
    (
        &["pthread_", "thrd_", "fork"],
        "GPU code cannot start, wait for or outlive host threads; its threads come from the kernel launch",
    ),
    (&["llvm.set.rounding"], "each NVIDIA instruction names its own rounding, so there is no mode to set"),
    (
        &["llvm.thread.pointer", "llvm.addressofreturnaddress", "llvm.stackaddress", "llvm.eh.sjlj"],
        "a GPU has no thread pointer, and does not show the layout of its stack",
    ),
];

/// Whether a back end would crash on the intrinsic `name`, because the hardware has nothing like it.
pub fn is_impossible_intrinsic(name: &str, triple: Triple) -> bool {
    reason(name).is_some() && (triple == Triple::Nvptx || name != "llvm.set.rounding")
}

fn reason(name: &str) -> Option<&'static str> {
    IMPOSSIBLE.iter().find(|(starts, _)| starts.iter().any(|start| name.starts_with(start))).map(|(_, reason)| *reason)
}

fn join(mut errors: Vec<String>, total: usize) -> Error {
    if total > errors.len() {
        errors.push(format!("and {} more", total - errors.len()));
    }
    anyhow!(errors.join("\nerror: "))
}

pub fn duplicates(resolver: &Resolver) -> Error {
    let mut duplicates = resolver.duplicates.clone();
    duplicates.sort_unstable();
    let describe = |(name, first, second): &(String, usize, usize)| {
        let (first, second) = (&resolver.objects[*first].name, &resolver.objects[*second].name);
        format!("duplicate symbol: {}\n  defined in {first}\n  defined in {second}", demangle(name))
    };
    join(duplicates.iter().take(MOST_ERRORS).map(describe).collect(), duplicates.len())
}

/// Fails if a call cannot be adapted to its callee in another object. Within one, the code may well never run.
pub fn mismatches(resolver: &Resolver, mismatches: &[Mismatch]) -> Result<()> {
    let describe = |Mismatch { caller, callee, verb, callers_bytes, callees_bytes }: &Mismatch| {
        let definer = resolver.definer(callee)?;
        let refers = |&id: &usize| resolver.objects[id].references().any(|name| name == callee);
        let referrer = resolver.definer(caller).into_iter().chain(resolver.included.iter().copied()).find(refers)?;
        let (definer, referrer) = (&resolver.objects[definer].name, &resolver.objects[referrer].name);
        Some(format!(
            "mismatched types: {}\n  in {definer} it {verb} {callees_bytes} bytes\n  in {referrer}, for {}, it {verb} {callers_bytes} bytes\n\
             hint: declare it in one header that both files include",
            demangle(callee),
            demangle(caller),
        ))
    };
    let errors: BTreeSet<_> = mismatches.iter().filter_map(describe).collect();
    if errors.is_empty() { Ok(()) } else { Err(join(errors.iter().take(MOST_ERRORS).cloned().collect(), errors.len())) }
}

/// `context` is there if LLVM is loaded, which it is whenever bitcode is among the objects.
pub fn undefined(
    resolver: &Resolver,
    mut names: Vec<String>,
    context: Option<&Context>,
    suggester: &Suggester,
) -> Error {
    names.sort_unstable();
    names.dedup();
    let describe = |name: &String| {
        let mut text = format!("undefined symbol: {}", demangle(name));
        let mut places =
            resolver.included_objects().filter_map(|(_, object)| place_of_reference(object, name, context));
        text.extend(places.by_ref().take(MOST_REFERRERS).map(|place| format!("\n  referenced by {place}")));
        if places.next().is_some() {
            text += "\n  and by more objects";
        }
        let hint = reason(name).map(str::to_owned).or_else(|| suggester.hint(resolver, name));
        text.extend(hint.map(|hint| format!("\nhint: {hint}")));
        text
    };
    join(names.iter().take(MOST_ERRORS).map(describe).collect(), names.len())
}

/// What a device object defines, in the words of [`undefined`]. One that cannot be read defines nothing.
pub fn defined_names(bytes: &Bytes, llvm: &Llvm) -> Vec<String> {
    let member = Member { name: "a device image".to_owned(), bytes: bytes.clone(), origin: Origin::User };
    let object = inputs::read_object(member, true, llvm).ok().flatten();
    object.iter().flat_map(Object::definitions).map(demangle).collect()
}

/// Reads the object again, as inlining has blurred in the merged module who asked for what.
fn place_of_reference(object: &Object, name: &str, context: Option<&Context>) -> Option<String> {
    let is_listed = object.references().any(|reference| reference == name);
    let may_call_late = object.origin == Origin::User && (late_calls::may_call(name) || name.starts_with("llvm."));
    let user = context.filter(|_| object.is_bitcode() && (is_listed || may_call_late)).and_then(|context| {
        let module = context.parse(&object.bytes).ok()?;
        late_calls::lower(&module, object.triple(), str::to_owned);
        first_user(module.get(name)?.value())
    });
    match user {
        Some(user) => Some(format!("{}, in {}", object.name, demangle(&user))),
        None => is_listed.then(|| object.name.clone()),
    }
}

/// The name of a function or variable that mentions `value`.
fn first_user(value: Value) -> Option<String> {
    value.users().into_iter().rev().find_map(|user| match (user.as_instruction(), user.as_global()) {
        (Some(instruction), _) => Some(instruction.function().name()),
        (_, Some(global)) => Some(global.name()),
        _ => first_user(user),
    })
}
