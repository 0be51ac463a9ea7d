//! A report in each of its forms.

mod junit;
mod sarif;
mod text;

use std::fmt::Write;

use serde::Serialize;

pub use self::junit::junit;
pub use self::sarif::sarif;
pub use self::text::{Look, text};
use crate::words;

/// As JSON in which even the control characters that JSON allows are escaped.
pub fn json(value: &impl Serialize) -> String {
    let text = serde_json::to_string_pretty(value).unwrap_or_default() + "\n";
    let is_active = |character: char| character != '\n' && words::is_active(character);
    if !text.contains(is_active) {
        return text;
    }
    text.chars().fold(String::new(), |mut escaped, character| {
        let _ = if is_active(character) {
            write!(escaped, "\\u{:04x}", u32::from(character))
        } else {
            escaped.write_char(character)
        };
        escaped
    })
}
