//! Turns a file, as editors and shells save it, into plain text with the same line numbers.

use std::borrow::Cow;
use std::sync::Arc;

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};

use super::{Cause, Error};

const BYTE_ORDER_MARK: char = '\u{feff}';
const CTRL_Z: char = '\u{1a}';

/// A decoded file: no byte-order marks, and lines that end in `\n`.
pub(super) struct Text {
    pub content: Arc<str>,
    /// Some bytes became U+FFFD. Their code page cannot be known, so they are accepted only in comments.
    pub lossy: bool,
}

pub(super) fn decode(bytes: &[u8]) -> Result<Text, Error> {
    // Without a mark, UTF-16 shows in the first character, which is ASCII in any manifest.
    let unmarked: &Encoding = match bytes {
        [0, 1..=127, ..] => UTF_16BE,
        [1..=127, 0, _, 0, ..] => UTF_16LE,
        _ => UTF_8,
    };
    let (decoded, _, lossy) = unmarked.decode(bytes);

    let mut text = Cow::Borrowed(without_padding(decoded.trim_start_matches(BYTE_ORDER_MARK)));
    if text.contains('\0') {
        return Err(Cause::NotText.into());
    }
    if text.contains('\r') {
        text = text.replace("\r\n", "\n").replace('\r', "\n").into();
    }
    // Concatenating files leaves each one's mark at the start of a line.
    if text.contains(BYTE_ORDER_MARK) {
        text = text.split_inclusive('\n').map(|line| line.trim_start_matches(BYTE_ORDER_MARK)).collect();
    }
    Ok(Text { content: text.into(), lossy })
}

/// Drops the end-of-file mark of DOS tools and the padding of block copies, with whatever blank lines follow.
fn without_padding(text: &str) -> &str {
    let content = text.trim_end_matches([CTRL_Z, '\0', '\r', '\n']).len();
    let padding = text[content..].find([CTRL_Z, '\0']);
    padding.map_or(text, |offset| &text[..content + offset])
}
