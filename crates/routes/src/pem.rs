//! Certificates and keys, written anew from their bytes so that nothing else in their text survives.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

pub const CERTIFICATES: &[&str] = &["CERTIFICATE"];
pub const KEYS: &[&str] = &["PRIVATE KEY", "EC PRIVATE KEY", "RSA PRIVATE KEY"];

/// The blocks of `text` that have one of the `labels`. Nothing if there is none, or one is damaged or encrypted.
pub fn blocks(text: &str, labels: &[&str]) -> Option<String> {
    let mut clean = String::new();
    for block in text.split("-----BEGIN ").skip(1) {
        let (label, rest) = block.split_once("-----")?;
        if labels.contains(&label) {
            let body = rest.split_once("-----END ")?.0.split_ascii_whitespace().collect::<String>();
            let body = STANDARD.decode(body).ok().filter(|bytes| !bytes.is_empty())?;
            let lines = Vec::from_iter(body.chunks(48).map(|line| STANDARD.encode(line))).join("\n");
            clean += &format!("-----BEGIN {label}-----\n{lines}\n-----END {label}-----\n");
        }
    }
    Some(clean).filter(|clean| !clean.is_empty())
}
