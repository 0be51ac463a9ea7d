//! The one reader and writer of YAML and JSON.
//!
//! A file means here what it means to kubectl, which follows YAML 1.1: `yes` is a boolean and `0644` is 420.
//! Values are built from the events of serde-saphyr's parser rather than through serde, because that gives
//! kubectl's exact typing rules, the line of each document, and nesting without recursion.
//!
//! ```text
//! bytes ─ decode ─ text ─┬─ json ──┬─ documents ─ locate ─ line
//!                        ├─ build ─┘
//!                        └─ scan ─ values, one at a time ─ layout ─ spot, edit
//! ```

mod build;
mod chatter;
mod decode;
mod edit;
mod emit;
mod error;
mod json;
mod layout;
mod locate;
mod scalar;
mod scan;
#[cfg(test)]
mod tests;

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use serde::Serialize;
use serde_json::Value;

pub use decode::Text;
pub use edit::{Edit, edit};
use error::Cause;
pub use error::Error;
pub use layout::{Layout, Spot};
pub use scan::{Extent, MAX_OBJECT_BYTES, MAX_SCANNED_BYTES, scan};

/// The largest file that is read or written.
pub const MAX_BYTES: usize = 32 << 20;

/// How many lists and mappings may enclose a value. OpenShift's deepest CRD needs 28.
pub const MAX_DEPTH: usize = 100;

/// How much memory the copies made for one file's anchors and aliases may take, roughly.
pub const MAX_ALIAS_BYTES: usize = 32 << 20;

/// One document of a file.
#[derive(Clone)]
pub struct Document {
    /// The content. Never null: empty documents are skipped.
    pub value: Value,
    /// The line of the file, counted from 1, where the content starts.
    pub line: usize,
    source: Source,
}

/// Where a document's text is, so that it can be parsed again when a line is asked for.
#[derive(Clone)]
struct Source {
    file: Arc<str>,
    range: Range<usize>,
    first_line: usize,
}

/// One step of a path from a document's root.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step<'a> {
    /// Into a mapping.
    Key(&'a str),
    /// Into a list, counting from 0.
    Index(usize),
}

impl Document {
    /// The line of the file that holds the key or list item at `path`, or else the nearest one that encloses it.
    ///
    /// Each call parses the document again, so call it for what is reported, not for every field.
    pub fn line_of(&self, path: &[Step]) -> usize {
        let text = self.source.file.get(self.source.range.clone()).unwrap_or_default();
        locate::line_of(text, path).map_or(self.line, |line| self.source.first_line + line - 1)
    }
}

impl fmt::Debug for Document {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Document").field("line", &self.line).finish_non_exhaustive()
    }
}

/// Reads every document of a YAML or JSON file.
pub fn read(bytes: &[u8]) -> Result<Vec<Document>, Error> {
    if bytes.len() > MAX_BYTES {
        return Err(Cause::TooLarge.into());
    }
    let text = Text::decode(bytes)?;
    let file: Arc<str> = text.as_str().into();
    let as_yaml = || build::documents(&file, text.lossy);
    if !json::may_be(&file, text.lossy) {
        return as_yaml();
    }
    json::documents(&file).or_else(|as_json| json::or_yaml(&file, as_json, as_yaml))
}

/// Any text file, however it was saved, with no byte-order mark and with lines that end in `\n`.
pub fn text(bytes: &[u8]) -> Option<String> {
    Text::decode(bytes).ok().map(|text| text.as_str().into())
}

/// Writes one YAML document, with sorted keys and no `---`, that kubectl reads back to the same value.
pub fn write(value: &impl Serialize) -> Result<String, Error> {
    let value = serde_json::to_value(value).map_err(|_| Cause::Unwritable)?;
    Ok(emit::document(&value)?)
}

/// About how much text a value stands for, with its aliases expanded.
pub fn content_bytes(value: &Value) -> usize {
    1 + match value {
        Value::String(text) => text.len(),
        Value::Array(items) => items.iter().map(content_bytes).sum(),
        Value::Object(entries) => entries.iter().map(|(key, entry)| key.len() + content_bytes(entry)).sum(),
        _ => 0,
    }
}
