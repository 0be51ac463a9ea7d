//! YAML whose scalars stay as they were spelt. To kubectl, and so to [`garboard_api::yaml`], the password `0123` is 83.

use std::collections::BTreeMap;
use std::fmt;

use serde_saphyr::granit_parser::{Event, Parser, ScalarStyle};

/// A value. A mapping keeps its order and its repeated keys.
#[derive(Clone)]
pub(crate) enum Node {
    /// On one line, with any quotes that it needs.
    Scalar(String),
    List(Vec<Node>),
    Map(Vec<(String, Node)>),
}

impl Node {
    pub(crate) const EMPTY: Self = Self::Map(Vec::new());

    /// Reads a mapping.
    pub(crate) fn parse(text: &str) -> Result<Self, String> {
        // This names every fault, and bounds the nesting and the copies that aliases make.
        let documents = garboard_api::yaml::read(text.as_bytes()).map_err(|error| match error.line {
            Some(line) => format!("line {line} of the cloud config: {error}"),
            None => format!("the cloud config: {error}"),
        })?;
        let mut events = Parser::new_from_str(text).map_while(Result::ok).map(|(event, _)| event);
        let mut anchors = BTreeMap::new();
        let root = std::iter::from_fn(|| read(&mut events, &mut anchors)).find(|node| matches!(node, Self::Map(_)));
        match (root, documents.len()) {
            (_, 0) => Ok(Self::EMPTY),
            (Some(root), 1) => Ok(root),
            _ => Err("the cloud config is not one YAML mapping; write it as `key: value` lines".into()),
        }
    }

    pub(crate) fn text(text: &str) -> Self {
        Self::Scalar(spelt(text))
    }

    pub(crate) fn texts<'a>(texts: impl IntoIterator<Item = &'a str>) -> Self {
        Self::List(texts.into_iter().map(Self::text).collect())
    }

    /// The last value of a key, made empty if there is none.
    pub(crate) fn at(&mut self, key: &str) -> &mut Self {
        let (key, entries) = (spelt(key), self.entries());
        let index = entries.iter().rposition(|(name, _)| *name == key).unwrap_or_else(|| {
            entries.push((key, Self::EMPTY));
            entries.len() - 1
        });
        &mut entries[index].1
    }

    /// Adds an entry, even if its key is there already.
    pub(crate) fn add(&mut self, key: &str, value: Self) {
        self.entries().push((spelt(key), value));
    }

    /// A value that is no mapping, such as the null of `labels:`, becomes one.
    fn entries(&mut self) -> &mut Vec<(String, Self)> {
        match self {
            Self::Map(entries) => entries,
            _ => {
                *self = Self::EMPTY;
                self.entries()
            }
        }
    }

    /// Writes the lines of a mapping or list.
    fn write(&self, f: &mut fmt::Formatter<'_>, indent: usize) -> fmt::Result {
        let mut line = |lead: &str, value: &Self| {
            write!(f, "{:indent$}{lead}", "")?;
            match value {
                Self::Scalar(text) => writeln!(f, " {text}"),
                Self::List(items) if items.is_empty() => writeln!(f, " []"),
                Self::Map(entries) if entries.is_empty() => writeln!(f, " {{}}"),
                _ => writeln!(f).and_then(|()| value.write(f, indent + 2)),
            }
        };
        match self {
            Self::Scalar(_) => Ok(()),
            Self::List(items) => items.iter().try_for_each(|item| line("-", item)),
            Self::Map(entries) => entries.iter().try_for_each(|(key, value)| line(&format!("{key}:"), value)),
        }
    }
}

impl fmt::Display for Node {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.write(f, 0)
    }
}

/// A scalar that every reader takes for this text.
fn spelt(text: &str) -> String {
    let written = garboard_api::yaml::write(&text).unwrap_or_default();
    written.trim_end_matches('\n').into()
}

/// The next value, or nothing at the end of a collection or the file.
fn read<'a>(events: &mut dyn Iterator<Item = Event<'a>>, anchors: &mut BTreeMap<usize, Node>) -> Option<Node> {
    let (node, anchor) = loop {
        break match events.next()? {
            Event::Alias(anchor) => return anchors.get(&anchor).cloned(),
            Event::Scalar(text, style, anchor, tag) => {
                let tag =
                    tag.and_then(|tag| tag.suffix_in_namespace("tag:yaml.org,2002:").map(|it| format!("!!{it} ")));
                let is_bare = style == ScalarStyle::Plain && !text.contains('\n');
                (Node::Scalar(tag.unwrap_or_default() + &if is_bare { text.into() } else { spelt(&text) }), anchor)
            }
            Event::SequenceStart(_, anchor, _) => {
                (Node::List(std::iter::from_fn(|| read(events, anchors)).collect()), anchor)
            }
            Event::MappingStart(_, anchor, _) => {
                let mut entries = Vec::new();
                while let Some(Node::Scalar(key)) = read(events, anchors) {
                    // However a key is quoted, `at` has to find it.
                    entries.push((if key == "<<" { key } else { requoted(key) }, read(events, anchors)?));
                }
                (Node::Map(entries), anchor)
            }
            Event::SequenceEnd | Event::MappingEnd => return None,
            _ => continue,
        };
    };
    if anchor != 0 {
        anchors.insert(anchor, node.clone());
    }
    Some(node)
}

fn requoted(key: String) -> String {
    if key.starts_with(['"', '!']) { key } else { spelt(&key) }
}
