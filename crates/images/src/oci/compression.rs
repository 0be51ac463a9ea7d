//! Tells compressions by their first bytes, since file names and media types are often wrong.

use std::io::{self, BufReader, Cursor, Read};

pub(crate) const BUFFER: usize = 1 << 18;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Compression {
    None,
    Gzip,
    Zstd,
    Bzip2,
    /// Recognised, but not decompressed.
    Xz,
}

pub(crate) fn decompress<'a>(stream: impl Read + 'a) -> io::Result<(Compression, Box<dyn Read + 'a>)> {
    let (start, stream) = peek(stream, 10)?;
    let stream = BufReader::with_capacity(BUFFER, stream);
    Ok(match start.as_slice() {
        [0x1f, 0x8b, ..] => (Compression::Gzip, Box::new(flate2::bufread::MultiGzDecoder::new(stream))),
        // The second is a skippable frame, with which pzstd begins.
        [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => {
            (Compression::Zstd, Box::new(zstd::Decoder::with_buffer(stream)?))
        }
        [b'B', b'Z', b'h', b'1'..=b'9', ..] => {
            (Compression::Bzip2, Box::new(bzip2::bufread::MultiBzDecoder::new(stream)))
        }
        [0xfd, b'7', b'z', b'X', b'Z', 0, ..] => (Compression::Xz, Box::new(stream)),
        _ => (Compression::None, Box::new(stream)),
    })
}

/// Up to `length` first bytes, and the stream with them put back.
pub(crate) fn peek(mut stream: impl Read, length: u64) -> io::Result<(Vec<u8>, impl Read)> {
    let mut start = Vec::new();
    stream.by_ref().take(length).read_to_end(&mut start)?;
    Ok((start.clone(), Cursor::new(start).chain(stream)))
}
