//! Reads a file one object at a time, so that a list of any length takes the memory of one item.

use std::fmt;
use std::ops::Range;

use serde::de::{SeqAccess, Visitor};
use serde::{Deserialize, Deserializer as _};
use serde_json::value::RawValue;
use serde_json::{Deserializer, Value, json};
use serde_saphyr::granit_parser::{Event, Marker};

use super::build::{self, Builder, NODE_BYTES};
use super::{Cause, Error, Text, chatter, json};

/// The largest file that is scanned.
pub const MAX_SCANNED_BYTES: usize = 128 << 20;

/// How much memory one scanned object may take, roughly. etcd stores no more than 1.5 MiB of JSON.
pub const MAX_OBJECT_BYTES: usize = 64 << 20;

/// What the smallest mapping that has a key costs.
const MAPPING_BYTES: usize = 640;

/// Where in a [`Text`] a value is written.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Extent {
    /// Its bytes.
    pub range: Range<usize>,
    /// The line where they start, counted from 1.
    pub line: usize,
}

/// Gives `take` each document, passing over what a tool has printed above the first.
///
/// The `items` of a list come one by one, with the kind that the list implies. The list follows, emptied.
/// What stands before a fault has been given by the time that it is returned.
pub fn scan(text: &Text, mut take: impl FnMut(Value, Extent)) -> Result<(), Error> {
    let whole = text.as_str();
    if whole.len() > MAX_SCANNED_BYTES {
        return Err(Cause::TooLargeToScan.into());
    }
    let range = chatter::content(whole);
    let lines_above = whole[..range.start].matches('\n').count();
    let mut take = |value, Extent { range: inner, line }| {
        take(value, Extent { range: inner.start + range.start..inner.end + range.start, line: line + lines_above });
    };
    let content = &whole[range.clone()];
    let is_json = || Deserializer::from_str(content).into_iter::<&RawValue>().try_for_each(|raw| raw.map(drop));
    let outcome = match json::may_be(content, text.lossy).then(is_json) {
        None => yaml(content, text.lossy, &mut take),
        Some(Ok(())) => Json { text: content, counted: 0, line: 1, take: &mut take }.documents(),
        Some(Err(error)) => json::or_yaml(content, json::syntax_error(error), || yaml(content, false, &mut take)),
    };
    outcome.map_err(|error| Error { line: error.line.map(|line| line + lines_above), ..error })
}

type Take<'a> = &'a mut dyn FnMut(Value, Extent);

/// The API server leaves the kind out of the items of a PodList.
fn as_item_of(list: &Value, mut item: Value) -> Value {
    let implied = list["kind"].as_str().and_then(|kind| kind.strip_suffix("List")).filter(|kind| !kind.is_empty());
    if let (Some(kind), Some(fields)) = (implied, item.as_object_mut()) {
        fields.entry("kind").or_insert_with(|| kind.into());
        fields.entry("apiVersion").or_insert_with(|| list["apiVersion"].clone());
    }
    item
}

fn yaml(text: &str, lossy: bool, take: Take) -> Result<(), Error> {
    let offset = |marker: Marker| marker.byte_offset().unwrap_or(text.len());
    let extent = |start: Marker, end: Marker| Extent { range: offset(start)..offset(end), line: start.line() };
    let mut builder = Builder::new(lossy);
    let (mut document_start, mut item_start) = (None, Marker::new(0, 1, 0));
    // Items that wait to learn their kind from the end of the list.
    let mut waiting = Vec::new();
    let (mut held, mut held_before_item) = (0, 0);
    build::each_event(text, |event, span, continues_line| {
        if matches!(event, Event::DocumentEnd) {
            if let (Some(document), Some(start)) = (builder.finish_document(), document_start.take()) {
                waiting.drain(..).for_each(|(item, extent)| take(as_item_of(&document, item), extent));
                take(document, extent(start, span.end));
            }
            held = 0;
            return Ok(());
        }
        if event.is_node() {
            document_start.get_or_insert(span.start);
            if builder.open_list().is_some() {
                (item_start, held_before_item) = (span.start, held);
            }
            held += match &event {
                Event::Scalar(text, ..) => NODE_BYTES + text.len(),
                Event::MappingStart(..) => MAPPING_BYTES,
                _ => NODE_BYTES,
            };
            if held > MAX_OBJECT_BYTES {
                return Err(Cause::ObjectTooLarge);
            }
        }
        builder.accept(event, continues_line)?;
        if let Some((list, item)) = builder.open_list().and_then(|(list, items)| Some((list, items.pop()?))) {
            let names_itself = |object: &Value| object["kind"].is_string() && object["apiVersion"].is_string();
            if names_itself(&item) || names_itself(list) {
                take(as_item_of(list, item), extent(item_start, span.end));
                held = held_before_item;
            } else {
                waiting.push((item, extent(item_start, span.end)));
            }
        }
        Ok(())
    })
}

/// Goes through text that is known to be JSON.
struct Json<'a> {
    text: &'a str,
    /// The offset up to which lines have been counted, and the line there.
    counted: usize,
    line: usize,
    take: Take<'a>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct List<'a> {
    api_version: Option<String>,
    kind: Option<String>,
    #[serde(borrow)]
    items: &'a RawValue,
}

impl<'a> Json<'a> {
    fn documents(mut self) -> Result<(), Error> {
        for document in Deserializer::from_str(self.text).into_iter::<&RawValue>() {
            let document = document.map_err(json::syntax_error)?.get();
            let extent = self.extent(document);
            match serde_json::from_str::<List>(document).ok().filter(|list| list.items.get().starts_with('[')) {
                Some(List { api_version, kind, items }) => {
                    let list = json!({"apiVersion": api_version, "kind": kind, "items": []});
                    let mut fault = None;
                    let each = Items(|item: &'a str| {
                        let extent = self.extent(item);
                        let read = value(item, extent.line);
                        read.map(|item| (self.take)(as_item_of(&list, item), extent)).map_err(|it| fault = Some(it))
                    });
                    let outcome = Deserializer::from_str(items.get()).deserialize_seq(each);
                    outcome.map_err(|error| fault.unwrap_or_else(|| json::syntax_error(error)))?;
                    (self.take)(list, extent);
                }
                None => (self.take)(value(document, extent.line)?, extent),
            }
        }
        Ok(())
    }

    /// Of a `part` that is borrowed from the text, and starts no earlier than the last.
    fn extent(&mut self, part: &str) -> Extent {
        let start = part.as_ptr().addr().saturating_sub(self.text.as_ptr().addr());
        self.line += self.text.get(self.counted..start).unwrap_or_default().matches('\n').count();
        self.counted = start;
        Extent { range: start..start + part.len(), line: self.line }
    }
}

fn value(text: &str, line: usize) -> Result<Value, Error> {
    let cost = |byte| match byte {
        b'{' => MAPPING_BYTES,
        b',' | b'[' => 2 * NODE_BYTES,
        _ => 1,
    };
    if text.bytes().map(cost).sum::<usize>() > MAX_OBJECT_BYTES {
        return Err(Cause::ObjectTooLarge.at(line));
    }
    let mut value = serde_json::from_str(text).map_err(|error| match json::syntax_error(error).cause {
        Cause::Json(problem) if problem.starts_with("recursion") => Cause::TooDeep.at(line),
        other => other.at(line),
    })?;
    json::normalise(&mut value, 0).map_err(|cause| cause.at(line))?;
    Ok(value)
}

/// Calls a function with the text of each item, until it fails.
struct Items<F>(F);

impl<'de, F: FnMut(&'de str) -> Result<(), ()>> Visitor<'de> for Items<F> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a list")
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut items: A) -> Result<(), A::Error> {
        while let Some(item) = items.next_element::<&RawValue>()? {
            (self.0)(item.get()).map_err(|()| serde::de::Error::custom("an item cannot be read"))?;
        }
        Ok(())
    }
}
