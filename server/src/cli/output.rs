//! Writes the output of every command. Control characters are escaped, so that text from users and executors cannot
//! send commands to a terminal.

use std::fmt::{Display, Write as _};
use std::io::{self, ErrorKind, IsTerminal, Write};

use anyhow::Context;
use serde::Serialize;
use unicode_width::UnicodeWidthStr;

#[derive(Debug, thiserror::Error)]
#[error("the reader has gone")]
pub struct PipeClosed;

#[derive(Clone, Copy)]
pub enum Stream {
    Out,
    Err,
}

impl Stream {
    /// Writes the text unchanged to a file or a pipe, and with its control characters escaped to a terminal.
    pub fn write(self, text: &str) -> anyhow::Result<()> {
        let written = match self {
            Self::Out => write_to(io::stdout().lock(), text),
            Self::Err => write_to(io::stderr().lock(), text),
        };
        match written {
            Err(error) if error.kind() == ErrorKind::BrokenPipe => Err(PipeClosed.into()),
            written => written.context("The output cannot be written"),
        }
    }
}

fn write_to(mut stream: impl Write + IsTerminal, text: &str) -> io::Result<()> {
    if stream.is_terminal() {
        stream.write_all(escape_controls(text).as_bytes())?;
    } else {
        stream.write_all(text.as_bytes())?;
    }
    stream.flush()
}

/// Escapes control characters other than tabs and line ends, in a form that JSON and YAML also read.
fn escape_controls(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for c in text.replace("\r\n", "\n").chars() {
        let is_bidi_control = matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        if is_bidi_control || (c.is_control() && !matches!(c, '\n' | '\t')) {
            _ = write!(escaped, "\\u{:04x}", u32::from(c));
        } else {
            escaped.push(c);
        }
    }
    escaped
}

/// Prints text for people on standard output, with a line end.
pub fn print(text: impl Display) -> anyhow::Result<()> {
    Stream::Out.write(&escape_controls(&format!("{text}\n")))
}

/// Prints text for people on standard error, with a line end. A failure is ignored, as there is nowhere to report it.
pub fn notice(text: impl Display) {
    _ = Stream::Err.write(&escape_controls(&format!("{text}\n")));
}

pub fn json(value: &impl Serialize) -> anyhow::Result<()> {
    Stream::Out.write(&(serde_json::to_string_pretty(value)? + "\n"))
}

pub fn table<const N: usize>(
    headings: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
) -> anyhow::Result<()> {
    print(columns(
        [headings.map(str::to_owned)].into_iter().chain(rows),
    ))
}

/// Like [`table`], but leaves out each of the `optional` columns in which no row has anything.
pub fn table_with_optional<const N: usize>(
    headings: [&str; N],
    optional: &[&str],
    rows: &[[String; N]],
) -> anyhow::Result<()> {
    let is_shown = |column: &usize| {
        !optional.contains(&headings[*column]) || rows.iter().any(|row| !row[*column].is_empty())
    };
    let shown = Vec::from_iter((0..N).filter(is_shown));
    let headings = headings.map(str::to_owned);
    let cells = |row: &[String; N]| Vec::from_iter(shown.iter().map(|column| row[*column].clone()));
    print(columns([&headings].into_iter().chain(rows).map(cells)))
}

/// Puts each fact on a line of its own, after its label.
pub fn labelled(facts: impl IntoIterator<Item = (&'static str, String)>) -> String {
    columns(
        facts
            .into_iter()
            .map(|(label, fact)| [label.to_owned(), fact]),
    )
}

/// Aligns the cells by the width that a terminal gives each character. An empty cell shows a dash.
pub fn columns(rows: impl IntoIterator<Item: IntoIterator<Item = String>>) -> String {
    let cell = |text: String| match escape_controls(text.trim()).replace(['\n', '\t'], " ") {
        text if text.is_empty() => "-".to_owned(),
        text => text,
    };
    let rows: Vec<Vec<_>> = rows
        .into_iter()
        .map(|row| row.into_iter().map(cell).collect())
        .collect();
    let width = |column| {
        let cells = rows.iter().filter_map(|row| row.get(column));
        cells.map(|cell: &String| cell.width()).max()
    };
    let widths = Vec::from_iter((0_usize..).map_while(width));
    let line = |row: &Vec<String>| {
        let padded = row
            .iter()
            .zip(&widths)
            .map(|(cell, width)| cell.clone() + &" ".repeat(width - cell.width()));
        padded.collect::<Vec<_>>().join("  ").trim_end().to_owned()
    };
    rows.iter().map(line).collect::<Vec<_>>().join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn chinese_takes_two_columns_and_a_cell_stays_on_its_line() {
        let rows = [["对账", "a"], ["x\ny", ""], ["close", "b"]].map(|row| row.map(str::to_owned));
        assert_eq!(columns(rows), "对账   a\nx y    -\nclose  b");
    }

    #[test]
    fn control_characters_that_a_terminal_would_obey_are_escaped() {
        assert_eq!(
            escape_controls("\x1b]0;title\x07\u{9b}2J\rover\u{202e}\tok\r\n"),
            "\\u001b]0;title\\u0007\\u009b2J\\u000dover\\u202e\tok\n"
        );
    }
}
