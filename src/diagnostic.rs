//! Errors as values. They cross from one process to another as data, and become text when a command prints them.

use std::fmt;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Diagnostic {
    pub message: String,
    pub notes: Vec<String>,
    /// Each is a way out.
    pub hints: Vec<String>,
    /// The inputs that it is about. The message or a note names them.
    pub files: Vec<String>,
    /// The name that nothing defines, as objects spell it.
    pub undefined: Option<String>,
}

impl Diagnostic {
    pub fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), ..Self::default() }
    }

    pub fn note(mut self, note: impl Into<String>) -> Self {
        self.notes.push(note.into());
        self
    }

    pub fn hint(mut self, hint: impl Into<String>) -> Self {
        self.hints.push(hint.into());
        self
    }

    pub fn about(mut self, file: impl Into<String>) -> Self {
        self.files.push(file.into());
        self
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)?;
        self.notes.iter().try_for_each(|note| write!(f, "\n  {note}"))?;
        self.hints.iter().try_for_each(|hint| write!(f, "\nhint: {hint}"))
    }
}

impl std::error::Error for Diagnostic {}

/// All the errors of one run.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Diagnostics(pub Vec<Diagnostic>);

impl Diagnostics {
    /// The first few of `all`, and how many more there are. The rest are never made.
    pub fn first_of(all: impl ExactSizeIterator<Item = Diagnostic>) -> Self {
        const MOST: usize = 20;
        let more = (all.len() > MOST).then(|| Diagnostic::new(format!("and {} more", all.len() - MOST)));
        Self(all.take(MOST).chain(more).collect())
    }

    /// Those that `error` holds, or else one of its text. Its context goes ahead of the first message.
    pub fn of(error: &anyhow::Error) -> Self {
        let cause = error.root_cause();
        let one = || cause.downcast_ref().cloned().unwrap_or_else(|| Diagnostic::new(cause.to_string()));
        let mut all = cause.downcast_ref().cloned().unwrap_or_else(|| Self(vec![one()]));
        for context in error.chain().rev().skip(1) {
            all.0.first_mut().into_iter().for_each(|first| first.message.insert_str(0, &format!("{context}: ")));
        }
        all
    }

    /// Says which inputs were at work, unless one of them is named already.
    pub fn with_suspects(mut self, names: &[String]) -> Self {
        const MOST: usize = 5;
        let is_named = |each: &Diagnostic| {
            let text = each.to_string();
            !each.files.is_empty() || names.iter().any(|name| text.contains(name))
        };
        if !names.is_empty()
            && !self.0.iter().any(is_named)
            && let Some(last) = self.0.last_mut()
        {
            let (named, others) = names.split_at(names.len().min(MOST));
            let more = if others.is_empty() { String::new() } else { format!(" and {} more", others.len()) };
            last.notes.push(format!("in the link of {}{more}", named.join(", ")));
        }
        self
    }
}

impl From<Diagnostic> for Diagnostics {
    fn from(one: Diagnostic) -> Self {
        Self(vec![one])
    }
}

/// The printer puts the label ahead of the first.
impl fmt::Display for Diagnostics {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.iter().map(Diagnostic::to_string).collect::<Vec<_>>().join("\nerror: "))
    }
}

impl std::error::Error for Diagnostics {}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn context_and_suspects_leave_the_hint_last() {
        let error = anyhow::Error::from(Diagnostic::new("it is torn").hint("sew it")).context("inner").context("outer");
        let text = Diagnostics::of(&error).with_suspects(&["a.o".to_owned()]).to_string();
        assert_eq!(text, "outer: inner: it is torn\n  in the link of a.o\nhint: sew it");
    }
}
