//! Where each key and item of one scanned value is written.

use std::ops::Range;

use serde_saphyr::granit_parser::{Event, Marker, StructureStyle};

use super::{Extent, Step, build, scalar};

/// Beyond this column an object is taken to share a long line with others, where indentation means nothing.
const MAX_INDENT: usize = 512;

/// The text of one value, parsed for places instead of content.
pub struct Layout {
    /// It starts with `indent` spaces, for whatever stood before it on its first line.
    pub(super) text: String,
    pub(super) indent: usize,
    pub(super) root: Option<Node>,
    /// In order. A `#` in one of these starts no comment.
    pub(super) scalars: Vec<Range<usize>>,
    first_line: usize,
}

pub(super) struct Node {
    pub range: Range<usize>,
    /// Nothing for a scalar or an alias.
    pub collection: Option<Collection>,
}

pub(super) struct Collection {
    pub is_flow: bool,
    pub is_mapping: bool,
    pub entries: Vec<Entry>,
}

pub(super) struct Entry {
    /// Nothing in a list.
    pub key: Option<String>,
    /// The key, or an item's dash.
    pub head: Range<usize>,
    pub value: Node,
}

/// A key or item, as it is written.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Spot {
    /// Its line in the file, counted from 1.
    pub line: usize,
    /// How many characters stand before it on that line.
    pub indent: usize,
    /// The key, and the value if that is a scalar. Nothing that is nested or beside it, since that may be secret.
    pub text: String,
}

impl Layout {
    /// Parses the value at `extent` of `text`.
    pub fn of(text: &str, extent: &Extent) -> Self {
        let before = text.get(..extent.range.start).unwrap_or_default();
        let indent = before.chars().rev().take(MAX_INDENT).take_while(|c| *c != '\n').count();
        let own = text.get(extent.range.clone()).unwrap_or_default();
        Self::parse(" ".repeat(indent) + own, indent, extent.line)
    }

    pub(super) fn parse(text: String, indent: usize, first_line: usize) -> Self {
        let mut tree = Tree { text: &text, open: Vec::new(), root: None, scalars: Vec::new() };
        let offset = |marker: Marker| marker.byte_offset().unwrap_or(text.len());
        for (event, span) in build::parser(&text).map_while(Result::ok) {
            tree.accept(event, offset(span.start)..offset(span.end));
        }
        // An alias to an anchor in another item ends the parse early.
        while let Some(open) = tree.open.pop() {
            tree.close(open, None);
        }
        let Tree { root, scalars, .. } = tree;
        Self { text, indent, root, scalars, first_line }
    }

    /// The key or item at `path`, or else the nearest that encloses it.
    pub fn spot(&self, path: &[Step]) -> Option<Spot> {
        let mut node = self.root.as_ref()?;
        let mut found = None;
        for step in path {
            let Some((collection, index)) = node.find(*step) else { break };
            found = Some(&collection.entries[index]);
            node = &collection.entries[index].value;
        }
        let entry = found?;
        let first = entry.value.collection.as_ref().and_then(|collection| collection.entries.first());
        let name = first.filter(|it| entry.key.is_none() && it.key.as_deref() == Some("name"));
        let shown = name.unwrap_or(entry);
        let end = if shown.value.collection.is_some() { shown.head.end + 1 } else { shown.value.range.end };
        let before = self.text.get(..entry.head.start)?;
        Some(Spot {
            line: self.first_line + before.matches('\n').count(),
            indent: before.chars().rev().take_while(|c| *c != '\n').count(),
            text: self.text.get(entry.head.start..end)?.lines().next()?.trim_end().into(),
        })
    }
}

impl Node {
    /// Of two entries with one key, the last counts.
    pub fn find(&self, step: Step) -> Option<(&Collection, usize)> {
        let collection = self.collection.as_ref()?;
        let index = match step {
            Step::Index(index) => Some(index).filter(|it| !collection.is_mapping && *it < collection.entries.len()),
            Step::Key(key) => collection.entries.iter().rposition(|entry| entry.key.as_deref() == Some(key)),
        };
        Some((collection, index?))
    }
}

struct Open {
    start: usize,
    collection: Collection,
    key: Option<(String, Range<usize>)>,
}

struct Tree<'a> {
    text: &'a str,
    open: Vec<Open>,
    root: Option<Node>,
    scalars: Vec<Range<usize>>,
}

impl Tree<'_> {
    fn accept(&mut self, event: Event, range: Range<usize>) {
        let start = |style, is_mapping| {
            let collection = Collection { is_flow: style == StructureStyle::Flow, is_mapping, entries: Vec::new() };
            Open { start: range.start, collection, key: None }
        };
        match event {
            Event::Scalar(text, style, _, tag) => {
                let written = self.text.get(range.clone()).unwrap_or_default();
                let range = range.start..range.start + written.trim_end().len();
                self.scalars.push(range.clone());
                let key = || scalar::resolve(&text, style, tag.as_deref()).and_then(scalar::key).unwrap_or_default();
                self.add(Node { range, collection: None }, key);
            }
            Event::Alias(_) => self.add(Node { range, collection: None }, String::new),
            Event::SequenceStart(style, ..) => self.open.push(start(style, false)),
            Event::MappingStart(style, ..) => self.open.push(start(style, true)),
            Event::SequenceEnd | Event::MappingEnd => {
                if let Some(open) = self.open.pop() {
                    self.close(open, Some(range.end));
                }
            }
            _ => {}
        }
    }

    /// The parser ends a block at the next token, which would take in the comments above that.
    fn close(&mut self, Open { start, collection, .. }: Open, end: Option<usize>) {
        let last = collection.entries.last().map(|entry| entry.value.range.end);
        let end = end.filter(|_| collection.is_flow).or(last).unwrap_or(start);
        self.add(Node { range: start..end, collection: Some(collection) }, String::new);
    }

    fn add(&mut self, mut value: Node, as_key: impl FnOnce() -> String) {
        let bound = self.end_of_previous();
        let Some(parent) = self.open.last_mut() else {
            self.root.get_or_insert(value);
            return;
        };
        let (key, head) = match parent.key.take() {
            Some((key, head)) => (Some(key), head),
            None if parent.collection.is_mapping => {
                parent.key = Some((as_key(), value.range));
                return;
            }
            None if parent.collection.is_flow => (None, value.range.start..value.range.start),
            None => (None, dash(self.text, bound).map_or(value.range.start..value.range.start, |at| at..at + 1)),
        };
        // A value that is left out has no place of its own.
        if value.range.is_empty() {
            let has_colon = self.text.get(head.end..).is_some_and(|rest| rest.starts_with(':'));
            let end = head.end + usize::from(has_colon);
            value.range = end..end;
        }
        parent.collection.entries.push(Entry { key, head, value });
    }

    /// The end of whatever precedes the next item of the innermost list.
    fn end_of_previous(&self) -> usize {
        let of = |open: &Open| {
            let last = || open.collection.entries.last().map(|entry| entry.value.range.end);
            open.key.as_ref().map(|(_, head)| head.end).or_else(last)
        };
        self.open.iter().rev().find_map(of).unwrap_or(0)
    }
}

/// The first dash of a list item at or after `from`. Only punctuation, anchors and comments can stand before it.
fn dash(text: &str, from: usize) -> Option<usize> {
    let mut start = from;
    for line in text.get(from..)?.split_inclusive('\n') {
        if line.trim_start().starts_with('-') {
            return Some(start + line.len() - line.trim_start().len());
        }
        start += line.len();
    }
    None
}
