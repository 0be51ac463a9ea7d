//! Results on standard output, everything else on standard error.

use std::fmt::Display;
use std::io::{self, Write};

use anyhow::{Result, anyhow};
use clap::{Args, ValueEnum};
use garboard_api::yaml;
use serde::Serialize;
use serde_json::{Value, json};

/// Whoever read the output has had enough, as `head` does. That is no failure.
#[derive(Debug, thiserror::Error)]
#[error("the output was closed")]
pub struct Closed;

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Format {
    Text,
    Json,
}

#[derive(Args)]
pub struct Output {
    /// The form of the report.
    #[arg(short = 'o', long = "output", value_name = "FORMAT", default_value = "text")]
    format: Format,
}

impl Output {
    /// Prints `report` as JSON, or as `text` puts it for people.
    pub fn print<T: Serialize + ?Sized>(&self, report: &T, text: impl FnOnce(&T) -> String) -> Result<()> {
        match self.format {
            Format::Json => raw(format!("{}\n", serde_json::to_string_pretty(report)?).as_bytes()),
            Format::Text => raw(text(report).as_bytes()),
        }
    }

    /// Prints what `oc apply` takes: a List as JSON, or YAML documents.
    pub fn print_objects(&self, objects: &[Value]) -> Result<()> {
        let documents = objects.iter().map(yaml::write).collect::<Result<Vec<_>, _>>()?;
        self.print(&json!({ "apiVersion": "v1", "kind": "List", "items": objects }), |_| documents.join("---\n"))
    }
}

/// Writes to standard output exactly what it is given.
pub fn raw(bytes: &[u8]) -> Result<()> {
    let mut output = io::stdout().lock();
    output.write_all(bytes).and_then(|()| output.flush()).map_err(|error| match error.kind() {
        io::ErrorKind::BrokenPipe => Closed.into(),
        _ => anyhow!("cannot write the output: {error}"),
    })
}

/// Writes lines to standard error.
pub fn note(message: impl Display) {
    let lines: Vec<String> = message.to_string().lines().map(inert).collect();
    drop(writeln!(io::stderr(), "{}", lines.join("\n")));
}

/// Says on standard error that something is probably not meant.
pub fn warn(message: impl Display) {
    note(format_args!("warning: {message}"));
}

/// `text` with its control characters spelt out, so that nothing in a user's file can drive the terminal.
pub fn inert(text: &str) -> String {
    text.chars().flat_map(|c| if c.is_control() { c.escape_default().collect() } else { vec![c] }).collect()
}

/// Rows under a header, in columns.
pub fn table<const N: usize>(header: [&str; N], rows: impl IntoIterator<Item = [String; N]>) -> String {
    let rows: Vec<[String; N]> =
        [header.map(String::from)].into_iter().chain(rows).map(|row| row.map(|cell| inert(&cell))).collect();
    let widths: [usize; N] =
        std::array::from_fn(|column| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0));
    let line = |row: &[String; N]| {
        let padded = row
            .iter()
            .zip(widths)
            .map(|(cell, width)| format!("{cell}{}", " ".repeat(width + 2 - cell.chars().count())));
        format!("{}\n", padded.collect::<String>().trim_end())
    };
    rows.iter().map(line).collect()
}

/// A heading and its items, or nothing if there are none.
pub fn list(heading: &str, items: &[String]) -> String {
    let items: String = items.iter().map(|item| format!("  - {}\n", inert(item))).collect();
    if items.is_empty() { items } else { format!("\n{heading}:\n{items}") }
}

/// `text` as one word of a POSIX shell.
pub fn shell_word(text: &str) -> String {
    let is_plain = !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || "/._-".contains(c));
    if is_plain { text.into() } else { format!("'{}'", text.replace('\'', r"'\''")) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_table_lines_up_and_keeps_escapes_as_text() {
        let rows = [["\x1b[2J".into(), "1".into()], ["é".into(), "2".into()]];
        assert_eq!(table(["A", "B"], rows), "A          B\n\\u{1b}[2J  1\né          2\n");
    }
}
