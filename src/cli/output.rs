//! Data on stdout, messages on stderr.

use std::ffi::OsStr;
use std::io::{ErrorKind, Write};

use anyhow::{Context, Result};
use tabwriter::TabWriter;

use crate::colour::paint;

pub fn print_error(error: &anyhow::Error) {
    anstream::eprintln!("{}", paint(format_args!("error: {error:#}")));
}

/// Writes a line of data to stdout.
pub fn print_data(line: impl AsRef<OsStr>) -> Result<()> {
    write_line(std::io::stdout(), line.as_ref().as_encoded_bytes())
}

/// The same for text with labels such as `hint:`.
pub fn print_marked(text: &str) -> Result<()> {
    write_line(anstream::stdout(), paint(text).as_bytes())
}

/// A reader that has seen enough, such as `head`, is no error.
fn write_line(mut stdout: impl Write, line: &[u8]) -> Result<()> {
    match stdout.write_all(&[line, b"\n"].concat()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(error).context("cannot write to stdout"),
        _ => Ok(()),
    }
}

/// The cells may come from any file, so their control characters are not passed to the terminal.
pub fn print_table<const N: usize>(head: [&str; N], rows: impl IntoIterator<Item = [String; N]>) -> Result<()> {
    let mut table = TabWriter::new(Vec::new());
    for row in [head.map(String::from)].into_iter().chain(rows) {
        writeln!(table, "{}", row.map(|cell| cell.replace(char::is_control, "\u{fffd}")).join("\t"))?;
    }
    let text = String::from_utf8(table.into_inner()?)?;
    print_data(text.lines().map(str::trim_end).collect::<Vec<_>>().join("\n"))
}
