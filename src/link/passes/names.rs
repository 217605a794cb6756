//! Names that PTX can spell, and that stay the same from one link to the next.

use crate::llvm::{Global, Linkage, Module};
use crate::store::cache::Key;

/// Words that ptxas reads as something else.
const RESERVED: [&str; 6] = ["_", "$", "WARP_SZ", "function_name", "inlined_at", "A7"];
/// With a number after them, these are LLVM's names inside a function, which would hide a global.
const NUMBERED: [&str; 5] = ["param", "retval", "func_retval", "prototype_", "__local_depot"];

pub fn make_spellable(module: &Module) {
    for global in module.globals().into_iter().filter(|global| !global.is_llvms_own()) {
        let name = global.name();
        let spelling = content_name(global).unwrap_or_else(|| spell(&name));
        if spelling != name {
            global.set_name(&spelling);
        }
    }
}

/// clang numbers string literals in source order, so one new string would rename all that follow.
fn content_name(global: Global) -> Option<String> {
    let literal = global
        .as_variable()
        .filter(|variable| variable.is_local() && variable.is_read_only() && variable.has_unnamed_address());
    Some(format!("$text{}", Key::of(&literal?.initializer()?.bytes()?).short()))
}

/// The same for every file, so that a declaration and its definition still meet.
pub fn spell(name: &str) -> String {
    let stem = name.trim_end_matches(|c: char| c.is_ascii_digit());
    if name.is_empty() || RESERVED.contains(&name) || (stem != name && NUMBERED.contains(&stem)) {
        return format!("{name}$name");
    }
    let is_plain =
        |index, byte: u8| byte.is_ascii_alphabetic() || b"_$".contains(&byte) || (index > 0 && byte.is_ascii_digit());
    let spell_byte =
        |(index, byte)| if is_plain(index, byte) { char::from(byte).to_string() } else { format!("${byte:02x}") };
    name.bytes().enumerate().map(spell_byte).collect()
}

/// Makes a local visible to other cubins, under a name that none of theirs has. A kernel is launched by its name, so
/// it keeps it. `salt` tells this module from others that are compiled apart.
pub fn promote(global: Global, salt: &str) {
    if global.is_local() {
        if !global.as_function().is_some_and(|function| function.is_kernel()) {
            global.set_name(&format!("{}${salt}", global.name()));
        }
        global.set_linkage(Linkage::External);
    }
}

#[cfg(test)]
mod tests {
    use super::spell;

    #[test]
    fn only_what_ptx_refuses_is_changed() {
        for name in ["main", "_ZN4mesh6refineEif", "a$b", "__a", "param", "x86"] {
            assert_eq!(spell(name), name);
        }
        let spellings = ["a.b", "a-b", "größe", "9lives", "_", "WARP_SZ", "param0"].map(spell);
        assert_eq!(
            spellings,
            ["a$2eb", "a$2db", "gr$c3$b6$c3$9fe", "$39lives", "_$name", "WARP_SZ$name", "param0$name"]
        );
    }
}
