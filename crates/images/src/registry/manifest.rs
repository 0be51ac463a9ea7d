//! A manifest or an index, as its registry sent it.

use bytes::Bytes;
use oci_client::manifest::{
    IMAGE_MANIFEST_LIST_MEDIA_TYPE, IMAGE_MANIFEST_MEDIA_TYPE, OCI_IMAGE_INDEX_MEDIA_TYPE, OCI_IMAGE_MEDIA_TYPE,
};
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::Digest;

pub(super) const MEDIA_TYPES: [&str; 4] =
    [OCI_IMAGE_INDEX_MEDIA_TYPE, OCI_IMAGE_MEDIA_TYPE, IMAGE_MANIFEST_LIST_MEDIA_TYPE, IMAGE_MANIFEST_MEDIA_TYPE];

/// A manifest or an index.
#[derive(Clone, Debug)]
pub struct Manifest {
    /// Exactly what was sent.
    pub bytes: Bytes,
    /// The digest of `bytes`, verified.
    pub digest: Digest,
    /// OCI's or Docker's, for a manifest or for an index.
    pub media_type: &'static str,
}

/// Read from the content, since `oci-client` drops the header. OCI lets a manifest leave its type out.
pub(super) fn media_type(bytes: &[u8]) -> Option<&'static str> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Outline {
        media_type: Option<String>,
        manifests: Option<IgnoredAny>,
        config: Option<IgnoredAny>,
    }
    match serde_json::from_slice(bytes).ok()? {
        Outline { media_type: Some(stated), .. } => MEDIA_TYPES.into_iter().find(|known| *known == stated),
        Outline { manifests: Some(_), config: None, .. } => Some(OCI_IMAGE_INDEX_MEDIA_TYPE),
        Outline { manifests: None, config: Some(_), .. } => Some(OCI_IMAGE_MEDIA_TYPE),
        Outline { .. } => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_type_is_the_stated_one_or_follows_from_the_shape() {
        let stated = format!(r#"{{"mediaType": "{IMAGE_MANIFEST_LIST_MEDIA_TYPE}", "manifests": []}}"#);
        assert_eq!(media_type(stated.as_bytes()), Some(IMAGE_MANIFEST_LIST_MEDIA_TYPE));
        assert_eq!(media_type(br#"{"manifests": []}"#), Some(OCI_IMAGE_INDEX_MEDIA_TYPE));
        assert_eq!(media_type(br#"{"config": {}}"#), Some(OCI_IMAGE_MEDIA_TYPE));
        for other in ["<html>", "{}", r#"{"mediaType": "text/html"}"#, r#"{"manifests": [], "config": {}}"#] {
            assert_eq!(media_type(other.as_bytes()), None, "{other}");
        }
    }
}
