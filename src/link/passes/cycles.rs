//! Initialisers that refer to each other in a ring.
//!
//! PTX wants each variable declared before it is named, and accepts an `.extern` ahead of a `.visible` definition
//! of exactly the same type. LLVM's printer aborts on a ring, so it gets to see a stand-in until the PTX is text.

use rustc_hash::FxHashMap;

use super::names;
use crate::llvm::{Module, Variable};

const STAND_IN: &str = "$$ring";

/// Breaks every ring, and gives the variables that now have a stand-in.
pub fn hide(module: &Module, salt: &str) -> Vec<String> {
    let (mut finished, mut closing) = (FxHashMap::default(), Vec::new());
    for variable in module.variables() {
        search(variable, &mut finished, &mut closing);
    }
    let replace = |variable: Variable<'_>| {
        names::promote(variable.global(), salt);
        let name = variable.name();
        let stand_in = module.declare_like(variable.global(), &format!("{name}{STAND_IN}"));
        variable.replace_uses_with(stand_in.value());
        name
    };
    closing.into_iter().map(replace).collect()
}

/// A depth-first search that notes each variable met again while it is still open.
fn search<'c>(variable: Variable<'c>, finished: &mut FxHashMap<Variable<'c>, bool>, closing: &mut Vec<Variable<'c>>) {
    match finished.insert(variable, true) {
        Some(true) => return,
        Some(false) => return closing.push(variable),
        None => finished.insert(variable, false),
    };
    if let Some(initializer) = variable.initializer() {
        initializer.visit_globals(&mut |global| {
            global.as_variable().into_iter().for_each(|next| search(next, finished, closing))
        });
    }
    finished.insert(variable, true);
}

/// Puts the `hidden` variables back into the PTX, each declared ahead of all variables.
pub fn restore(ptx: String, hidden: &[String]) -> String {
    if hidden.is_empty() {
        return ptx;
    }
    let hidden: rustc_hash::FxHashSet<&str> = hidden.iter().map(String::as_str).collect();
    let (mut before, mut declarations, mut after) = (String::new(), String::new(), String::new());
    for line in ptx.split_inclusive('\n') {
        match declared_variable(line) {
            Some((_, name)) if name.ends_with(STAND_IN) => {}
            Some((declaration, name)) => {
                if hidden.contains(name) {
                    declarations += &format!(".extern {declaration};\n");
                }
                after += line;
            }
            None if after.is_empty() => before += line,
            None => after += line,
        }
    }
    before + &declarations + &after.replace(STAND_IN, "")
}

/// For a line that declares a variable: the declaration without linkage and initialiser, and the name in it.
pub(super) fn declared_variable(line: &str) -> Option<(&str, &str)> {
    let line = [".visible ", ".weak ", ".extern ", ".common "]
        .iter()
        .find_map(|linkage| line.strip_prefix(linkage))
        .unwrap_or(line);
    (line.starts_with(".global ") || line.starts_with(".const ")).then_some(())?;
    let declaration = line.split(['=', ';']).next()?.trim_end();
    Some((declaration, declaration.rsplit(' ').next()?.split('[').next()?))
}
