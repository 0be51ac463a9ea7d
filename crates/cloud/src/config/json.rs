//! A JSON object whose members keep their order, repeats and spelling.

use std::fmt;

use serde::de::{Deserializer, MapAccess, Visitor};
use serde_json::Value;
use serde_json::value::RawValue;

/// Keys are compared without case, as Go does. Each value is JSON text.
#[derive(Default)]
pub(crate) struct Members(Vec<(String, String)>);

impl Members {
    pub(crate) fn parse(text: &str) -> Result<Self, String> {
        let mut reader = serde_json::Deserializer::from_str(if text.trim().is_empty() { "{}" } else { text });
        let members = reader.deserialize_map(Self::default()).and_then(|members| reader.end().map(|()| members));
        members.map_err(|error| {
            format!(
                "the cloud config is not a JSON object; check the commas, quotes and brackets at line {}",
                error.line()
            )
        })
    }

    /// The last value of a key, if that is text and not empty.
    pub(crate) fn text(&self, key: &str) -> Option<String> {
        let (_, value) = self.0.iter().rfind(|(name, _)| name.eq_ignore_ascii_case(key))?;
        serde_json::from_str(value).ok().filter(|text: &String| !text.is_empty())
    }

    pub(crate) fn set(&mut self, key: &str, text: &str) {
        self.0.retain(|(name, _)| !name.eq_ignore_ascii_case(key));
        self.0.push((key.into(), Value::from(text).to_string()));
    }
}

impl<'de> Visitor<'de> for Members {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some((key, value)) = map.next_entry::<String, &RawValue>()? {
            self.0.push((key, value.get().into()));
        }
        Ok(self)
    }
}

impl fmt::Display for Members {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let members = self.0.iter().map(|(key, value)| format!("{}:{value}", Value::from(key.as_str())));
        write!(f, "{{{}}}", Vec::from_iter(members).join(","))
    }
}
