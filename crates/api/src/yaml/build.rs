//! Builds documents from the YAML parser's events, within the limits.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::{Map, Value};
use serde_saphyr::granit_parser::{self, Event, Marker, Parser, ScalarStyle, Span, StrInput};

use super::{Cause, Document, Error, MAX_ALIAS_BYTES, MAX_DEPTH, Source, error, scalar};

/// What a value is taken to cost in memory, apart from its text.
pub(super) const NODE_BYTES: usize = 64;

/// The parser's ID for a node without an anchor.
const NO_ANCHOR: usize = 0;

/// A parser that agrees with kubectl's where YAML's specification does not.
pub(super) fn parser(text: &str) -> Parser<'_, StrInput<'_>> {
    let options = granit_parser::options! { emit_comments: false, block_scalar_eof_without_line_feed: true };
    Parser::new_from_str_with_options(text, options)
}

pub(super) fn documents(file: &Arc<str>, lossy: bool) -> Result<Vec<Document>, Error> {
    let mut builder = Builder::new(lossy);
    let mut documents = Vec::new();
    let mut document_start = Marker::new(0, 1, 0);
    let mut content_line = None;
    each_event(file, |event, span, continues_line| {
        match event {
            Event::DocumentStart(..) => (document_start, content_line) = (span.start, None),
            Event::DocumentEnd => {
                if let (Some(value), Some(line)) = (builder.finish_document(), content_line) {
                    documents.push(Document { value, line, source: source(file, document_start, span.end) });
                }
            }
            event => {
                content_line.get_or_insert(span.start.line());
                builder.accept(event, continues_line)?;
            }
        }
        Ok(())
    })?;
    Ok(documents)
}

/// Gives `take` each event, its place, and whether it is on the line where the one before it ended.
pub(super) fn each_event(
    text: &str,
    mut take: impl FnMut(Event, Span, bool) -> Result<(), Cause>,
) -> Result<(), Error> {
    let mut last_good_line = 1;
    for event in parser(text) {
        let diagnose = |error| error::diagnose(error, text, last_good_line);
        let (event, span) = event.map_err(|error| diagnose(Cause::from(error.kind()).at(error.marker().line())))?;
        let line = span.start.line();
        take(event, span, line == last_good_line).map_err(|cause| diagnose(cause.at(line)))?;
        last_good_line = span.end.line();
    }
    Ok(())
}

fn source(file: &Arc<str>, start: Marker, end: Marker) -> Source {
    // The first line's indentation belongs to the document.
    let before = file.get(..start.byte_offset().unwrap_or_default()).unwrap_or_default();
    let range = before.trim_end_matches(' ').len()..end.byte_offset().unwrap_or(file.len());
    Source { file: Arc::clone(file), range, first_line: start.line() }
}

/// A finished value, measured so that copying it can be refused before it is done.
#[derive(Clone)]
struct Node {
    value: Value,
    bytes: usize,
    depth: usize,
}

/// A list or mapping whose end has not been seen.
struct Open {
    node: Node,
    anchor: usize,
    key: Option<Key>,
}

/// A key that waits for its value.
enum Key {
    Named(String),
    Merge,
}

#[derive(Default)]
pub(super) struct Builder {
    lossy: bool,
    open: Vec<Open>,
    root: Option<Value>,
    anchors: BTreeMap<usize, Node>,
    copied_bytes: usize,
}

impl Builder {
    pub fn new(lossy: bool) -> Self {
        Self { lossy, ..Self::default() }
    }

    /// What has been built of the document and of its `items`, if the next node would be one of those.
    pub fn open_list(&mut self) -> Option<(&Value, &mut Vec<Value>)> {
        match self.open.as_mut_slice() {
            [Open { node, key: Some(Key::Named(key)), .. }, items] if key == "items" => {
                Some((&node.value, items.node.value.as_array_mut()?))
            }
            _ => None,
        }
    }

    pub fn accept(&mut self, event: Event, continues_line: bool) -> Result<(), Cause> {
        match event {
            Event::Scalar(text, style, anchor, tag) => {
                if self.lossy && text.contains(char::REPLACEMENT_CHARACTER) {
                    return Err(Cause::Undecodable);
                }
                if style == ScalarStyle::Plain {
                    let follows_key = continues_line && self.open.last().is_some_and(|open| open.key.is_some());
                    if !follows_key && hides_structure(&text) {
                        return Err(Cause::NoBreakSpace);
                    }
                    if let (Some(mapping), "<<") = (self.mapping_without_key(), &*text) {
                        mapping.key = Some(Key::Merge);
                        return Ok(());
                    }
                }
                let value = scalar::resolve(&text, style, tag.as_deref())?;
                self.add(Node { value, bytes: NODE_BYTES + text.len(), depth: 0 }, anchor)
            }
            Event::SequenceStart(_, anchor, _) => self.start(Value::Array(Vec::new()), anchor),
            Event::MappingStart(_, anchor, _) => self.start(Value::Object(Map::new()), anchor),
            Event::SequenceEnd | Event::MappingEnd => {
                self.open.pop().map_or(Ok(()), |Open { node, anchor, .. }| self.add(node, anchor))
            }
            Event::Alias(anchor) => {
                let node = copy(self.anchors.get(&anchor).ok_or(Cause::UnknownAnchor)?, &mut self.copied_bytes)?;
                if self.open.len() + node.depth > MAX_DEPTH {
                    return Err(Cause::TooDeep);
                }
                self.add(node, NO_ANCHOR)
            }
            _ => Ok(()),
        }
    }

    pub fn finish_document(&mut self) -> Option<Value> {
        self.anchors.clear();
        self.root.take().filter(|value| !value.is_null())
    }

    fn mapping_without_key(&mut self) -> Option<&mut Open> {
        self.open.last_mut().filter(|open| open.node.value.is_object() && open.key.is_none())
    }

    fn start(&mut self, value: Value, anchor: usize) -> Result<(), Cause> {
        if self.mapping_without_key().is_some() {
            return Err(Cause::CollectionAsKey);
        }
        if self.open.len() == MAX_DEPTH {
            return Err(Cause::TooDeep);
        }
        self.open.push(Open { node: Node { value, bytes: NODE_BYTES, depth: 1 }, anchor, key: None });
        Ok(())
    }

    fn add(&mut self, node: Node, anchor: usize) -> Result<(), Cause> {
        if anchor != NO_ANCHOR {
            self.anchors.insert(anchor, copy(&node, &mut self.copied_bytes)?);
        }
        let Some(parent) = self.open.last_mut() else {
            self.root = Some(node.value);
            return Ok(());
        };
        parent.node.bytes += node.bytes;
        parent.node.depth = parent.node.depth.max(node.depth + 1);
        match (&mut parent.node.value, parent.key.take()) {
            (Value::Array(items), _) => items.push(node.value),
            (Value::Object(entries), Some(Key::Named(key))) => drop(entries.insert(key, node.value)),
            (Value::Object(entries), Some(Key::Merge)) => merge(entries, node.value)?,
            _ => parent.key = Some(Key::Named(scalar::key(node.value)?)),
        }
        Ok(())
    }
}

/// Whether a no-break space has turned indentation, a list item or a key into plain text, which is still valid YAML.
fn hides_structure(text: &str) -> bool {
    if text.is_ascii() {
        return false;
    }
    let first_word = text.split(' ').next().unwrap_or_default();
    text.starts_with('\u{a0}') || text.starts_with("-\u{a0}") || first_word.contains(":\u{a0}")
}

fn copy(node: &Node, copied_bytes: &mut usize) -> Result<Node, Cause> {
    *copied_bytes += node.bytes;
    if *copied_bytes > MAX_ALIAS_BYTES { Err(Cause::TooManyAliases) } else { Ok(node.clone()) }
}

/// As in kubectl, merged keys replace those written above the `<<`, and the first of several mappings wins.
fn merge(entries: &mut Map<String, Value>, merged: Value) -> Result<(), Cause> {
    let mappings = match merged {
        Value::Array(mappings) => mappings,
        single => vec![single],
    };
    for mapping in mappings.into_iter().rev() {
        let Value::Object(mapping) = mapping else { return Err(Cause::BadMerge) };
        entries.extend(mapping);
    }
    Ok(())
}
