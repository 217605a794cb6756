//! Colour for messages. `anstream` strips it again unless a terminal wants it.

use anstyle::{AnsiColor, Style};

const LABELS: [(&str, Style); 4] = [
    ("ok:", AnsiColor::Green.on_default().bold()),
    ("error:", AnsiColor::Red.on_default().bold()),
    ("warning:", AnsiColor::Yellow.on_default().bold()),
    ("hint:", AnsiColor::Cyan.on_default().bold()),
];

/// Colours the label that each line starts with.
pub fn paint(message: impl std::fmt::Display) -> String {
    let paint_line = |line: &str| {
        let found = LABELS.iter().find(|(label, _)| line.trim_start().starts_with(label));
        found.map_or(line.to_owned(), |(label, style)| line.replacen(label, &format!("{style}{label}{style:#}"), 1))
    };
    message.to_string().lines().map(paint_line).collect::<Vec<_>>().join("\n")
}
