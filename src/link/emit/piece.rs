//! Machine code on its way to the last stage, nvlink or ld.lld.

use anyhow::Result;
use bytes::Bytes;

use crate::formats::cubin;
use crate::link::session::Session;
use crate::link::symbols::object::{Object, Origin};
use crate::link::symbols::resolve::{ObjectId, Resolver};
use crate::target::{Triple, driver_names};

#[derive(Clone)]
pub struct Piece {
    /// What to call it in a message.
    pub name: String,
    pub code: Bytes,
}

pub enum Outcome {
    Image(Bytes),
    /// Only the last stage knows which of machine code's references count.
    Undefined(Vec<String>),
}

/// `code` is the machine code of the object `id`. The program's own `malloc` must override the weak ones that only call
/// the driver's, even if it is weak itself.
pub fn of(resolver: &Resolver, id: ObjectId, code: &Object) -> Piece {
    let wins = |name: &str| resolver.definer(name) == Some(id);
    let has_winner =
        code.triple() == Triple::Nvptx && code.definitions().any(|name| driver_names::is_drivers(name) && wins(name));
    let strong =
        has_winner.then(|| cubin::strengthen(&code.bytes, |name| driver_names::original(name).is_some_and(wins)));
    let bytes = strong.flatten().map_or_else(|| code.bytes.clone(), Into::into);
    Piece { name: code.name.clone(), code: bytes }
}

/// The inputs that are machine code. nvlink finds nvcc's by itself.
pub fn given(resolver: &Resolver) -> Vec<Piece> {
    let objects =
        resolver.included_objects().filter(|(_, object)| !object.is_bitcode() && object.origin != Origin::Nvcc);
    objects.map(|(id, object)| of(resolver, id, object)).collect()
}

/// Writes the pieces, and gives their files, one a line. nvlink goes by the `extension`.
pub fn write_all(session: &Session, pieces: &[Piece], extension: &str) -> Result<String> {
    let mut list = String::new();
    for (index, piece) in pieces.iter().enumerate() {
        let file = format!("piece{index}.{extension}");
        session.write_scratch(&file, &piece.code)?;
        list += &(file + "\n");
    }
    Ok(list)
}

/// Puts the pieces' names in place of their files' in a tool's message.
pub fn name_files(message: &str, pieces: &[Piece], extension: &str) -> String {
    let indices = message.split("piece").skip(1).filter_map(|rest| rest.split_once('.')?.0.parse::<usize>().ok());
    let named = indices.filter_map(|index| Some((format!("piece{index}.{extension}"), &pieces.get(index)?.name)));
    named.fold(message.to_owned(), |message, (file, name)| message.replace(&file, name))
}

/// The one piece that brings `last_stage` down, found by halving. The tools seldom name a damaged input.
pub fn culprit<'p>(pieces: &'p [Piece], last_stage: &impl Fn(Vec<Piece>) -> Result<Outcome>) -> Option<&'p Piece> {
    let (first, second) = pieces.split_at(pieces.len() / 2);
    let fails = |half: &[Piece]| !half.is_empty() && last_stage(half.to_vec()).is_err();
    match (fails(first), fails(second)) {
        (false, true) if first.is_empty() => second.first(),
        (true, false) => culprit(first, last_stage),
        (false, true) => culprit(second, last_stage),
        _ => None,
    }
}
