//! Decodes a file's `data:` URL.

use std::io::Read;

use base64::Engine;
use base64::alphabet::STANDARD;
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};
use flate2::read::MultiGzDecoder;
use ignition_config::v3_5::Resource;
use percent_encoding::percent_decode_str;
use sha2::{Digest, Sha256, Sha512};

use super::Invalid;

/// Of all the files of a config together, once they are unpacked.
pub const MOST_BYTES: usize = 64 << 20;

const BASE64: GeneralPurpose = GeneralPurpose::new(
    &STANDARD,
    GeneralPurposeConfig::new().with_decode_padding_mode(DecodePaddingMode::Indifferent),
);

/// The bytes, which are taken from `room`; or else where they are.
pub(super) fn read(resource: &Resource, room: &mut usize) -> Result<Result<Vec<u8>, String>, Invalid> {
    let source = resource.source.as_deref().unwrap_or_default().trim_start();
    let stored = match source.split_once(':') {
        None if source.is_empty() => return Ok(Ok(Vec::new())),
        Some(("data", rest)) => decode(rest)?,
        Some((scheme @ ("http" | "https" | "tftp" | "s3" | "gs" | "arn"), rest)) => {
            let place = rest.split('?').next().and_then(|rest| rest.rsplit('@').next()).unwrap_or_default();
            return Ok(Err(format!("{scheme}://{}", place.trim_start_matches('/'))));
        }
        _ => return Err(Invalid("its source is not a URL; write data:,TEXT or data:;base64,BASE64".into())),
    };
    let bytes = match resource.compression.as_deref().unwrap_or_default() {
        "" => stored,
        "gzip" => {
            let mut bytes = Vec::new();
            let read = MultiGzDecoder::new(&*stored).take(*room as u64 + 1).read_to_end(&mut bytes);
            read.map_err(|_| Invalid("it is not gzipped; compress it, or remove `compression`".into()))?;
            bytes
        }
        other => return Err(Invalid(format!("compression {other:?} is unknown; use gzip or none"))),
    };
    let too_large = || Invalid(format!("with it the files pass {} MiB; ship large ones in an image", MOST_BYTES >> 20));
    *room = room.checked_sub(bytes.len()).ok_or_else(too_large)?;
    resource.verification.as_ref().and_then(|it| it.hash.as_deref()).map(|hash| verify(hash, &bytes)).transpose()?;
    Ok(Ok(bytes))
}

/// From after `data:`. A `#` is content, since nobody means a fragment.
fn decode(url: &str) -> Result<Vec<u8>, Invalid> {
    let (kind, data) = url.split_once(',').ok_or(Invalid("its data URL has no comma; write data:,TEXT".into()))?;
    let mut bytes = Vec::from_iter(percent_decode_str(data));
    if !kind.to_ascii_lowercase().ends_with(";base64") {
        return Ok(bytes);
    }
    // `base64` wraps its lines, and YAML folds them.
    bytes.retain(|byte| !byte.is_ascii_whitespace());
    BASE64.decode(bytes).map_err(|_| Invalid("its data URL is not base64; encode the file again".into()))
}

fn verify(hash: &str, bytes: &[u8]) -> Result<(), Invalid> {
    let actual = match hash.split_once('-') {
        Some(("sha256", _)) => format!("sha256-{}", hex::encode(Sha256::digest(bytes))),
        _ => format!("sha512-{}", hex::encode(Sha512::digest(bytes))),
    };
    let differs = || Invalid("it does not match verification.hash; correct one of the two".into());
    actual.eq_ignore_ascii_case(hash).then_some(()).ok_or_else(differs)
}
