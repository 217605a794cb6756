//! Machine code on its way to the last stage, nvlink or ld.lld.

use anyhow::Result;
use bytes::Bytes;

use super::session::Session;

#[derive(Clone)]
pub struct Piece {
    /// What to call it in a message.
    pub name: String,
    pub code: Bytes,
    /// It is an input of the link, and so may be damaged.
    pub is_given: bool,
}

pub enum Outcome {
    Image(Bytes),
    /// Only the last stage knows which of machine code's references count.
    Undefined(Vec<String>),
}

/// The CPU seconds after which the last stage counts as stuck, as nvlink gets on some damaged cubins. It is hundreds of
/// times what the tools need.
pub fn patience(pieces: &[Piece]) -> Option<u64> {
    const LEAST_SECONDS: u64 = 2;
    const BYTES_A_SECOND: usize = 200_000;
    let bytes: usize = pieces.iter().map(|piece| piece.code.len()).sum();
    pieces.iter().any(|piece| piece.is_given).then_some(LEAST_SECONDS + (bytes / BYTES_A_SECOND) as u64)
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
