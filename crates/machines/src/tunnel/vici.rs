//! The messages of strongSwan's control protocol, as JSON: an object is a section, an array a list.

use serde_json::{Map, Value};

const SECTION: u8 = 1;
const SECTION_END: u8 = 2;
const PAIR: u8 = 3;
const LIST: u8 = 4;
const ITEM: u8 = 5;
const LIST_END: u8 = 6;

const REQUEST: u8 = 0;
const RESPONSE: u8 = 1;
const REGISTER: u8 = 3;
const CONFIRM: u8 = 5;
const EVENT: u8 = 7;

/// What the daemon sends.
#[derive(Debug, PartialEq, Eq)]
pub enum Reply {
    /// The answer to a request or a registration.
    Answer(Value),
    /// An event that was registered for.
    Event(Value),
}

/// The packet that asks for `command`. Nothing if a name or a value is too long for the protocol.
pub fn request(command: &str, arguments: &Value) -> Option<Vec<u8>> {
    let mut packet = Vec::new();
    put_name(&mut packet, REQUEST, command)?;
    put_section(&mut packet, arguments.as_object()?)?;
    Some(packet)
}

/// The packet that asks for the events of that name.
pub fn registration(event: &str) -> Option<Vec<u8>> {
    let mut packet = Vec::new();
    put_name(&mut packet, REGISTER, event).map(|()| packet)
}

/// Nothing if the packet is malformed, or says that the daemon does not know what was asked for.
pub fn reply(packet: &[u8]) -> Option<Reply> {
    let mut reader = Reader(packet);
    match reader.byte()? {
        RESPONSE | CONFIRM => reader.message().map(Reply::Answer),
        EVENT => reader.name().and_then(|_| reader.message()).map(Reply::Event),
        _ => None,
    }
}

fn put_name(packet: &mut Vec<u8>, kind: u8, name: &str) -> Option<()> {
    packet.extend([kind, name.len().try_into().ok()?]);
    packet.extend(name.as_bytes());
    Some(())
}

fn put_value(packet: &mut Vec<u8>, value: &Value) -> Option<()> {
    let text = match value {
        Value::String(text) => text.clone(),
        Value::Bool(is_set) => if *is_set { "yes" } else { "no" }.into(),
        other => other.to_string(),
    };
    packet.extend(u16::try_from(text.len()).ok()?.to_be_bytes());
    packet.extend(text.as_bytes());
    Some(())
}

fn put_section(packet: &mut Vec<u8>, section: &Map<String, Value>) -> Option<()> {
    for (name, value) in section {
        match value {
            Value::Object(inner) => {
                put_name(packet, SECTION, name)?;
                put_section(packet, inner)?;
                packet.push(SECTION_END);
            }
            Value::Array(items) => {
                put_name(packet, LIST, name)?;
                for item in items {
                    packet.push(ITEM);
                    put_value(packet, item)?;
                }
                packet.push(LIST_END);
            }
            _ => put_name(packet, PAIR, name).and_then(|()| put_value(packet, value))?,
        }
    }
    Some(())
}

struct Reader<'a>(&'a [u8]);

impl Reader<'_> {
    fn byte(&mut self) -> Option<u8> {
        self.0.split_off_first().copied()
    }

    fn text(&mut self, length: usize) -> Option<String> {
        Some(String::from_utf8_lossy(self.0.split_off(..length)?).into_owned())
    }

    fn name(&mut self) -> Option<String> {
        let length = self.byte()?;
        self.text(length.into())
    }

    fn value(&mut self) -> Option<Value> {
        let length = u16::from_be_bytes([self.byte()?, self.byte()?]);
        self.text(length.into()).map(Value::String)
    }

    fn list(&mut self) -> Option<Value> {
        let mut items = Vec::new();
        loop {
            match self.byte()? {
                ITEM => items.push(self.value()?),
                LIST_END => return Some(items.into()),
                _ => return None,
            }
        }
    }

    fn message(&mut self) -> Option<Value> {
        let (mut section, mut outer) = (Map::new(), Vec::new());
        while let Some(kind) = self.byte() {
            let (name, value) = match kind {
                SECTION => {
                    outer.push((self.name()?, std::mem::take(&mut section)));
                    continue;
                }
                SECTION_END => {
                    let (name, parent) = outer.pop()?;
                    (name, std::mem::replace(&mut section, parent).into())
                }
                PAIR => (self.name()?, self.value()?),
                LIST => (self.name()?, self.list()?),
                _ => return None,
            };
            section.insert(name, value);
        }
        outer.is_empty().then(|| section.into())
    }
}
