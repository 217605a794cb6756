//! Symbol resolution as in lld: a symbol is undefined, lazy or defined, which makes the order of archives irrelevant.

use rustc_hash::FxHashMap;

use super::object::Object;
use crate::formats::symbols::{Role, Symbol};
use crate::llvm::Visibility;
use crate::sysroot::driver_symbols;

/// An index into [`Resolver::objects`].
pub type ObjectId = usize;

#[derive(Default)]
pub struct Resolver {
    pub objects: Vec<Object>,
    /// The objects that are part of the link, in the order in which they joined it.
    pub included: Vec<ObjectId>,
    /// Symbols with two strong definitions: the name, the first object and the second.
    pub duplicates: Vec<(String, ObjectId, ObjectId)>,
    /// For each member that was extracted, the symbol that it was needed for.
    pub extracted_for: FxHashMap<ObjectId, String>,
    is_included: Vec<bool>,
    table: FxHashMap<String, Entry>,
}

#[derive(Default)]
struct Entry {
    state: State,
    /// The most restrictive one among the included objects.
    visibility: Option<Visibility>,
    /// Some object has a mention of it that is not an omittable copy.
    needs_name: bool,
}

#[derive(Clone, Copy, Default)]
enum State {
    /// Nothing defines it, and any reference to it is weak.
    #[default]
    Optional,
    Undefined,
    /// An object that has not been needed yet defines it.
    Lazy(ObjectId),
    Defined(ObjectId, Role),
}

impl Resolver {
    /// Adds an object. A `lazy` one joins the link only when one of its definitions is needed.
    pub fn add(&mut self, object: Object, lazy: bool) {
        let id = self.objects.len();
        // libc wraps the driver's `malloc` for the sake of `realloc`. A program without `realloc` keeps the driver's.
        let yields_to_driver = |symbol: &Symbol| {
            symbol.role == Role::Weak && object.is_runtime() && driver_symbols(object.triple()).contains(&symbol.name)
        };
        for symbol in
            object.symbols.iter().filter(|symbol| lazy && symbol.role.is_definition() && !yields_to_driver(symbol))
        {
            let entry = self.table.entry(symbol.name.clone()).or_default();
            match entry.state {
                State::Optional => entry.state = State::Lazy(id),
                State::Undefined => {
                    self.extracted_for.entry(id).or_insert_with(|| symbol.name.clone());
                }
                State::Lazy(_) | State::Defined(..) => {}
            }
        }
        self.objects.push(object);
        self.is_included.push(false);
        if !lazy || self.extracted_for.contains_key(&id) {
            self.include(id);
        }
    }

    /// Adds a strong reference that no object's table lists.
    pub fn require(&mut self, name: &str) {
        if let Some(id) = refer(self.table.entry(name.to_owned()).or_default()) {
            self.extracted_for.entry(id).or_insert_with(|| name.to_owned());
            self.include(id);
        }
    }

    /// Adds the references of an included object's machine code, which has the late calls too.
    pub fn require_references(&mut self, compiled: &Object) {
        compiled.references().for_each(|name| self.require(name));
    }

    /// Depth first, as the order decides between members that define the same name. A chain of members can be far
    /// longer than the call stack.
    fn include(&mut self, first: ObjectId) {
        let mut pending = vec![(first, 0)];
        while let Some((id, next)) = pending.pop() {
            if !std::mem::replace(&mut self.is_included[id], true) {
                self.included.push(id);
                self.define_symbols(id);
            }
            let references = self.objects[id].symbols.iter().enumerate().skip(next);
            for (index, symbol) in references.filter(|(_, symbol)| symbol.role == Role::Undefined) {
                if let Some(needed) = self.table.get_mut(&symbol.name).and_then(refer) {
                    self.extracted_for.entry(needed).or_insert_with(|| symbol.name.clone());
                    pending.extend([(id, index + 1), (needed, 0)]);
                    break;
                }
            }
        }
    }

    fn define_symbols(&mut self, id: ObjectId) {
        for Symbol { name, role, visibility, omittable } in &self.objects[id].symbols {
            let entry = self.table.entry(name.clone()).or_default();
            entry.visibility = entry.visibility.max(Some(*visibility));
            entry.needs_name |= !omittable;
            let State::Defined(holder, held) = entry.state else {
                if role.is_definition() {
                    entry.state = State::Defined(id, *role);
                }
                continue;
            };
            match (held, *role) {
                (Role::Strong, Role::Strong) => self.duplicates.push((name.clone(), holder, id)),
                (_, Role::Strong) | (Role::Weak, Role::Common { .. }) => entry.state = State::Defined(id, *role),
                (Role::Common { size, alignment }, Role::Common { size: new_size, alignment: new_alignment }) => {
                    let merged = Role::Common { size: size.max(new_size), alignment: alignment.max(new_alignment) };
                    entry.state = State::Defined(if new_size > size { id } else { holder }, merged);
                }
                _ => {}
            }
        }
    }

    /// The object whose definition of `name` wins, and what kind of definition that is.
    pub fn definition(&self, name: &str) -> Option<(ObjectId, Role)> {
        match self.table.get(name)?.state {
            State::Defined(id, role) => Some((id, role)),
            _ => None,
        }
    }

    pub fn definer(&self, name: &str) -> Option<ObjectId> {
        self.definition(name).map(|(id, _)| id)
    }

    /// Whether any object mentions `name`, included or not.
    pub fn knows(&self, name: &str) -> bool {
        self.table.contains_key(name)
    }

    /// Whether a loader may look `name` up in the image.
    pub fn is_public(&self, name: &str) -> bool {
        self.table.get(name).is_some_and(|entry| entry.needs_name && entry.visibility != Some(Visibility::Hidden))
    }

    pub fn is_included(&self, id: ObjectId) -> bool {
        self.is_included[id]
    }

    /// The included objects that are compiled already.
    pub fn machine_code(&self) -> impl Iterator<Item = &Object> {
        self.included_objects().map(|(_, object)| object).filter(|object| !object.is_bitcode())
    }

    pub fn included_objects(&self) -> impl Iterator<Item = (ObjectId, &Object)> {
        self.included.iter().map(|&id| (id, &self.objects[id]))
    }
}

/// Notes a strong reference, and gives the object that it extracts.
fn refer(entry: &mut Entry) -> Option<ObjectId> {
    match entry.state {
        State::Optional => entry.state = State::Undefined,
        State::Lazy(id) => return Some(id),
        State::Undefined | State::Defined(..) => {}
    }
    None
}
