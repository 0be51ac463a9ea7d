//! Digests of values, for telling whether they changed.

use serde_json::Value;
use sha2::{Digest, Sha256};

/// The SHA-256 of `values`, in hexadecimal. Key order does not matter, since `Value` keeps keys sorted.
pub(crate) fn of<'a>(values: impl IntoIterator<Item = &'a Value>) -> String {
    let mut hasher = Sha256::new();
    for value in values {
        hasher.update(value.to_string());
        hasher.update("\n");
    }
    hex::encode(hasher.finalize())
}

/// The first 64 bits of [`of`], for records that hold one digest per object.
pub(crate) fn short(value: &Value) -> String {
    let mut digest = of([value]);
    digest.truncate(16);
    digest
}
