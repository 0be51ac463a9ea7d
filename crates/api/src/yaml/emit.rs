//! Writes YAML in kubectl's layout. A string goes unquoted only if no YAML 1.1 or 1.2 reader could take it for
//! anything else.

use serde_json::Value;

use super::{Cause, MAX_BYTES, scalar};

const INDENT: usize = 2;

/// Parsers look only this far for the colon after a key.
const MAX_IMPLICIT_KEY_BYTES: usize = 1000;

pub(super) fn document(value: &Value) -> Result<String, Cause> {
    let mut out = String::new();
    match value {
        // Parsers disagree about the indentation of a block of text at the root.
        Value::String(text) => out.push_str(&(inline(text) + "\n")),
        _ => node(&mut out, value, 0),
    }
    if out.len() > MAX_BYTES { Err(Cause::TooLargeToWrite) } else { Ok(out) }
}

/// Writes from the cursor to the end of a line. Further lines are indented by `indent`.
fn node(out: &mut String, value: &Value, indent: usize) {
    match value {
        Value::Object(entries) if !entries.is_empty() => {
            for (key, value) in entries {
                entry(out, key, value, indent);
            }
        }
        Value::Array(items) if !items.is_empty() => {
            for item in items {
                start_line(out, indent);
                out.push_str("- ");
                node(out, item, indent + INDENT);
            }
        }
        Value::String(text) if fits_a_block(text) => block(out, text, indent),
        Value::String(text) => out.push_str(&(inline(text) + "\n")),
        _ => out.push_str(&format!("{value}\n")),
    }
}

fn entry(out: &mut String, key: &str, value: &Value, indent: usize) {
    start_line(out, indent);
    let key = inline(key);
    if key.len() > MAX_IMPLICIT_KEY_BYTES {
        out.push_str(&format!("? {key}\n"));
        start_line(out, indent);
    } else {
        out.push_str(&key);
    }
    let (separator, indent) = match value {
        Value::Object(entries) if !entries.is_empty() => (":\n", indent + INDENT),
        Value::Array(items) if !items.is_empty() => (":\n", indent),
        _ => (": ", indent + INDENT),
    };
    out.push_str(separator);
    node(out, value, indent);
}

/// Indents, unless the cursor already follows a list's dash.
fn start_line(out: &mut String, indent: usize) {
    // Indentation can be a hundred times the content. Past the limit the text is thrown away anyway.
    if out.ends_with('\n') && out.len() <= MAX_BYTES {
        out.extend(std::iter::repeat_n(' ', indent));
    }
}

/// Whether `|` keeps the text as it is, with no need for an indentation or keep indicator.
fn fits_a_block(text: &str) -> bool {
    text.contains('\n')
        && !text.starts_with(char::is_whitespace)
        && !text.strip_suffix('\n').unwrap_or(text).ends_with(char::is_whitespace)
        && text.chars().all(|character| matches!(character, '\n' | '\t') || is_printable(character))
}

fn block(out: &mut String, text: &str, indent: usize) {
    out.push_str(if text.ends_with('\n') { "|\n" } else { "|-\n" });
    for line in text.lines() {
        if !line.is_empty() {
            start_line(out, indent);
        }
        out.push_str(line);
        out.push('\n');
    }
}

fn inline(text: &str) -> String {
    if needs_no_quotes(text) {
        return text.to_owned();
    }
    let mut quoted = String::from('"');
    for character in text.chars() {
        match character {
            '"' | '\\' | '\n' | '\r' | '\t' => quoted.extend(character.escape_default()),
            _ if is_printable(character) => quoted.push(character),
            _ => quoted.push_str(&format!("\\u{:04X}", u32::from(character))),
        }
    }
    quoted + "\""
}

/// Requiring a letter or slash first rules out every number, date and indicator at once.
fn needs_no_quotes(text: &str) -> bool {
    text.starts_with(|first: char| first.is_ascii_alphabetic() || first == '/')
        && text.chars().all(|character| matches!(character, ' '..='~'))
        && !text.ends_with([' ', ':'])
        && !text.contains(": ")
        && !text.contains(" #")
        && scalar::typed(text) == Ok(None)
}

/// YAML 1.1 also breaks lines at U+2028 and U+2029.
fn is_printable(character: char) -> bool {
    !character.is_control() && !matches!(character, '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}')
}
