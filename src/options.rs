//! Reads another tool's command line by a table, in which each option is a row.

use std::collections::VecDeque;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;

/// How an option takes its value.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Takes {
    Nothing,
    /// `--name VALUE` or `--name=VALUE`. After a single letter it may follow at once, as in `-lm`.
    Value,
    /// `--name` or `--name=VALUE`.
    Optional,
    /// The rest of the word, as in `-Wl,VALUE`.
    Joined,
    /// The next word, whatever follows the name in this one, as in `-Xarch_device VALUE`.
    Next,
}

pub struct Row<T> {
    /// Its spellings, between spaces.
    pub names: &'static str,
    pub takes: Takes,
    pub meaning: T,
}

pub const fn row<T>(names: &'static str, takes: Takes, meaning: T) -> Row<T> {
    Row { names, takes, meaning }
}

pub struct Table<T: 'static> {
    pub rows: &'static [Row<T>],
    /// As in a linker, a long name may have one dash or two.
    pub any_dashes: bool,
}

/// An input, or an option with its value.
pub struct Word<T: 'static> {
    /// One argument, or two.
    pub spelling: Vec<OsString>,
    /// `None` for an input, and for an option that the table lacks.
    pub row: Option<&'static Row<T>>,
    /// The row's name that it has.
    pub name: &'static str,
    /// `None` also if the line ends where the value should be.
    pub value: Option<OsString>,
}

impl<T> Word<T> {
    pub fn is_option(&self) -> bool {
        self.spelling[0].as_bytes().starts_with(b"-") && self.spelling[0] != "-"
    }

    pub fn meaning(&self) -> Option<&'static T> {
        self.row.map(|row| &row.meaning)
    }

    pub fn text(&self) -> String {
        self.value.as_deref().unwrap_or_default().to_string_lossy().into_owned()
    }
}

impl<T> Table<T> {
    pub fn scan(&self, arguments: impl IntoIterator<Item = OsString>) -> impl Iterator<Item = Word<T>> {
        let mut rest = arguments.into_iter().collect();
        std::iter::from_fn(move || self.take(&mut rest))
    }

    /// Takes the first word off `rest`. The longest name that fits wins, and then the one with the same dashes.
    pub fn take(&self, rest: &mut VecDeque<OsString>) -> Option<Word<T>> {
        let mut word = Word { spelling: vec![rest.pop_front()?], row: None, name: "", value: None };
        let first = word.spelling[0].as_bytes();
        let rows = if word.is_option() { self.rows } else { &[] };
        let names = rows.iter().flat_map(|row| row.names.split_ascii_whitespace().map(move |name| (row, name)));
        let fitting = names.filter_map(|(row, name)| Some((row, name, self.attached(first, name, row.takes)?)));
        let rank = |name: &str| (name.trim_start_matches('-').len(), first.starts_with(name.as_bytes()));
        if let Some((row, name, attached)) = fitting.max_by_key(|(_, name, _)| rank(name)) {
            (word.row, word.name, word.value) = (Some(row), name, attached.map(OsStr::to_owned));
            if word.value.is_none() && matches!(row.takes, Takes::Value | Takes::Next) {
                word.value = rest.pop_front();
                word.spelling.extend(word.value.clone());
            }
        }
        Some(word)
    }

    /// If `word` is the option `name`, the value that it holds.
    fn attached<'w>(&self, word: &'w [u8], name: &str, takes: Takes) -> Option<Option<&'w OsStr>> {
        let (bare, is_letter) = (name.trim_start_matches('-'), name.len() == 2 && name != "--");
        let either = || word.strip_prefix(b"--").unwrap_or(&word[1..]).strip_prefix(bare.as_bytes());
        let rest = if self.any_dashes && !is_letter && !bare.is_empty() {
            either()
        } else {
            word.strip_prefix(name.as_bytes())
        }?;
        let value = match (takes, rest) {
            (Takes::Joined, _) | (Takes::Value, [_, ..]) if is_letter || takes == Takes::Joined => Some(rest),
            (Takes::Next, _) | (_, []) => None,
            (Takes::Value | Takes::Optional, [b'=', value @ ..]) => Some(value),
            _ => return None,
        };
        Some(value.map(OsStr::from_bytes))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_longest_name_wins_and_then_the_same_dashes() {
        const TABLE: Table<u8> = Table {
            rows: &[
                row("-o --output", Takes::Value, 0),
                row("--opt-level", Takes::Value, 1),
                row("--time", Takes::Nothing, 2),
                row("-time", Takes::Value, 3),
                row("--lto-O", Takes::Joined, 4),
                row("--build-id", Takes::Optional, 5),
            ],
            any_dashes: true,
        };
        let line = "-opt-level=3 -oa -output b --time c -time d -lto-O2 --build-id --build-id=e --timer -o";
        let show = |word: Word<u8>| format!("{}:{}", word.meaning().unwrap_or(&9), word.text());
        let words: Vec<_> = TABLE.scan(line.split(' ').map(Into::into)).map(show).collect();
        assert_eq!(words.join(" "), "1:3 0:a 0:b 2: 9: 3:d 4:2 5: 5:e 9: 0:");
    }
}
