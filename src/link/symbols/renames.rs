//! `--wrap` and `--defsym`, which send references to one name to another.

use anyhow::{Result, bail, ensure};
use rustc_hash::{FxHashMap, FxHashSet};

use super::object::{Object, Origin};
use crate::diagnostic::Diagnostic;
use crate::formats::cubin;
use crate::formats::symbols::{Format, Role, Symbol};
use crate::link::options::CodeOptions;
use crate::llvm::{Global, Module};

#[derive(Default)]
pub struct Renames {
    targets: FxHashMap<String, String>,
    /// `--defsym` wins over a definition, too.
    overridden: FxHashSet<String>,
    /// Definitions that give up their name once the module is merged, and the names that they take.
    exported_as: Vec<(String, String)>,
}

impl Renames {
    pub fn new(code: &CodeOptions) -> Result<Self> {
        let mut renames = Self::default();
        for name in &code.wrap {
            renames.targets.insert(name.clone(), format!("__wrap_{name}"));
            renames.targets.insert(format!("__real_{name}"), name.clone());
        }
        let synonyms: FxHashMap<_, _> = code.defsym.iter().map(|(new, old)| (new, old)).collect();
        for (new, old) in &code.defsym {
            let chain = std::iter::successors(Some(old), |name| synonyms.get(name).copied());
            let end = chain.take(synonyms.len() + 1).last().unwrap_or(old);
            ensure!(!synonyms.contains_key(end), "--defsym defines {new} as itself");
            renames.targets.insert(new.clone(), end.clone());
            renames.overridden.insert(new.clone());
        }
        Ok(renames)
    }

    pub fn export_as(&mut self, name: &str, new: String) {
        self.exported_as.push((name.to_owned(), new));
    }

    /// The symbol that a reference to `name` reaches.
    pub fn target<'a>(&'a self, name: &'a str) -> &'a str {
        self.targets.get(name).map_or(name, String::as_str)
    }

    fn moves(&self, name: &str, is_definition: bool) -> bool {
        if is_definition { self.overridden.contains(name) } else { self.targets.contains_key(name) }
    }

    pub fn apply_to_symbols(&self, object: &mut Object) {
        let Format::Bitcode { self_contained, .. } = &mut object.format else { return };
        for symbol in object.symbols.iter_mut().filter(|symbol| self.moves(&symbol.name, symbol.role.is_definition())) {
            *self_contained = false;
            symbol.name = self.target(&symbol.name).to_owned();
            if symbol.role.is_definition() {
                symbol.role = Role::Undefined;
            }
        }
    }

    /// Fails for machine code with a name that should have changed.
    pub fn check_applied(&self, object: &Object) -> Result<()> {
        let mut symbols = object.symbols.iter().filter(|_| !object.is_bitcode());
        // nvlink has already resolved the calls from one of nvcc's objects to another.
        let called = if object.origin == Origin::Nvcc { cubin::called_names(&object.bytes) } else { Vec::new() };
        let is_only_defined = |symbol: &Symbol| symbol.role.is_definition() && !called.contains(&symbol.name.as_str());
        match symbols.find(|symbol| self.moves(&symbol.name, is_only_defined(symbol))) {
            Some(symbol) => {
                let (name, file) = (&symbol.name, &object.name);
                let error = format!("--wrap and --defsym cannot redirect {name} in {file}, which is machine code");
                bail!(Diagnostic::new(error).hint("rebuild it as bitcode (-flto)"))
            }
            None => Ok(()),
        }
    }

    pub fn apply_to_module(&self, module: &Module) {
        if self.targets.is_empty() {
            return;
        }
        let moves = |global: &Global| !global.is_local() && self.moves(&global.name(), !global.is_declaration());
        // All give up their names first, as `f` may be both a source and a target.
        let mut moved = Vec::new();
        for global in module.globals().into_iter().filter(moves) {
            let reference = if global.is_declaration() { global } else { module.replace_by_declaration(global) };
            moved.push((reference, self.target(&reference.name()).to_owned()));
            reference.set_name("");
        }
        for (reference, target) in moved {
            match module.get(&target) {
                Some(existing) => reference.replace_by(existing.constant()),
                None => reference.set_name(&target),
            }
        }
    }

    /// Gives the names of `--defsym` to their targets, so that a loader finds those under either.
    /// Then applies [`Self::export_as`].
    pub fn define_synonyms(&self, module: &Module) {
        let mut names: Vec<_> = self.overridden.iter().collect();
        names.sort_unstable();
        for name in names {
            if let Some(target) =
                module.get(self.target(name)).filter(|target| !target.is_declaration() && !target.is_local())
            {
                module.add_alias(name, target).set_visibility(target.visibility());
            }
        }
        for (name, new) in &self.exported_as {
            module.get(name).inspect(|global| global.set_name(new));
        }
    }
}
