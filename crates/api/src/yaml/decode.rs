//! Turns a file, as editors and shells save it, into plain text with the same line numbers.

use std::borrow::Cow;

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};

use super::{Cause, Error};

const BYTE_ORDER_MARK: char = '\u{feff}';
const CTRL_Z: char = '\u{1a}';

/// A decoded file: no byte-order marks, and lines that end in `\n`.
pub struct Text<'a> {
    content: Cow<'a, str>,
    /// Some bytes became U+FFFD. Their code page cannot be known, so they are accepted only in comments.
    pub(super) lossy: bool,
}

impl<'a> Text<'a> {
    /// Decodes UTF-8 or UTF-16. A clean file is not copied.
    pub fn decode(bytes: &'a [u8]) -> Result<Self, Error> {
        let (decoded, _, lossy) = encoding_of(bytes).decode(bytes);
        let mut text = match decoded {
            Cow::Borrowed(text) => Cow::Borrowed(without_padding(text)),
            Cow::Owned(text) => Cow::Owned(without_padding(&text).to_owned()),
        };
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
        Ok(Self { content: text, lossy })
    }

    /// The text.
    pub fn as_str(&self) -> &str {
        &self.content
    }

    /// `edited` with the encoding, mark and line endings of `original`, from which this was decoded.
    ///
    /// Nothing if that would change bytes that were not edited, as in a file with mixed line endings.
    pub fn saved_like(&self, original: &[u8], edited: &str) -> Option<Vec<u8>> {
        let mark = Encoding::for_bom(original).map_or(&[][..], |(_, length)| &original[..length]);
        let encoding = encoding_of(original);
        let save = |text: &str, ending: &str| -> Vec<u8> {
            let text = text.replace('\n', ending);
            let body: Vec<u8> = match encoding {
                _ if encoding == UTF_16LE => text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
                _ if encoding == UTF_16BE => text.encode_utf16().flat_map(u16::to_be_bytes).collect(),
                _ => text.into_bytes(),
            };
            [mark, &body].concat()
        };
        let ending = ["\n", "\r\n", "\r"].into_iter().find(|ending| save(&self.content, ending) == original)?;
        Some(save(edited, ending))
    }
}

fn encoding_of(bytes: &[u8]) -> &'static Encoding {
    // Without a mark, UTF-16 shows in the first character, which is ASCII in any manifest.
    match (Encoding::for_bom(bytes), bytes) {
        (Some((marked, _)), _) => marked,
        (None, [0, 1..=127, ..]) => UTF_16BE,
        (None, [1..=127, 0, _, 0, ..]) => UTF_16LE,
        (None, _) => UTF_8,
    }
}

/// Drops leading marks, the end-of-file mark of DOS tools and the padding of block copies, with whatever blank lines follow.
fn without_padding(text: &str) -> &str {
    let text = text.trim_start_matches(BYTE_ORDER_MARK);
    let content = text.trim_end_matches([CTRL_Z, '\0', '\r', '\n']).len();
    let padding = text[content..].find([CTRL_Z, '\0']);
    padding.map_or(text, |offset| &text[..content + offset])
}
