//! The part of Go's template language that payloads use in `manifests/`.
//!
//! An action is a field, an image look-up, a string or a comment. Anything else is refused by name, so no template
//! is ever rendered wrongly.

use std::collections::BTreeMap;

use crate::bundle::{File, LoadError};

/// What a template can refer to.
pub(crate) struct Values<'a> {
    pub release_image: &'a str,
    pub cluster_profile: &'a str,
    pub images: &'a BTreeMap<String, String>,
}

pub(crate) fn render(file: &File, values: &Values<'_>) -> Result<File, LoadError> {
    // Other encodings are the YAML reader's business, and it says so if it meets an action.
    let Ok(text) = std::str::from_utf8(&file.bytes) else { return Ok(file.clone()) };
    let mut output = String::with_capacity(text.len());
    let mut rest = text;
    while let Some((before, after)) = rest.split_once("{{") {
        let offset = text.len() - after.len();
        let fault = |message: String| LoadError::new(&file.name, Some(text[..offset].lines().count()), message);
        let (action, after) = split_action(after).ok_or_else(|| fault("this {{ is never closed; add }}".into()))?;
        let (action, before) = action.strip_prefix("- ").map_or((action, before), |action| (action, before.trim_end()));
        let (action, after) = action.strip_suffix(" -").map_or((action, after), |action| (action, after.trim_start()));
        output.push_str(before);
        output.push_str(&evaluate(action.trim(), values).map_err(fault)?);
        rest = after;
    }
    output.push_str(rest);
    Ok(File { name: file.name.clone(), bytes: output.into_bytes() })
}

/// Splits at the `}}` that ends an action, which is not one inside a string.
fn split_action(text: &str) -> Option<(&str, &str)> {
    let mut quote = None;
    let mut characters = text.char_indices();
    while let Some((at, character)) = characters.next() {
        match (quote, character) {
            (Some('"'), '\\') => drop(characters.next()),
            (Some(open), _) if open == character => quote = None,
            (None, '"' | '`') => quote = Some(character),
            (None, '}') if text[at..].starts_with("}}") => return Some((&text[..at], &text[at + 2..])),
            _ => {}
        }
    }
    None
}

fn evaluate(action: &str, values: &Values<'_>) -> Result<String, String> {
    let indexed = action.strip_prefix("index").and_then(|rest| string(rest.trim().strip_prefix(".Images")?.trim()));
    if let Some(name) = indexed.as_deref().or(action.strip_prefix(".Images.")) {
        let missing = || format!("the release has no image named {name:?}; add it to image-references");
        return values.images.get(name).cloned().ok_or_else(missing);
    }
    match action {
        ".ReleaseImage" => Ok(values.release_image.into()),
        ".ClusterProfile" => Ok(values.cluster_profile.into()),
        _ if action.starts_with("/*") && action.ends_with("*/") => Ok(String::new()),
        _ => string(action).ok_or_else(|| {
            "this template action is not supported; use .ReleaseImage, .ClusterProfile, index .Images \"NAME\" or a \
             string, or move the file to release-manifests/, which is not rendered"
                .into()
        }),
    }
}

fn string(literal: &str) -> Option<String> {
    let raw = literal.strip_prefix('`').and_then(|rest| rest.strip_suffix('`'));
    raw.map(String::from).or_else(|| serde_json::from_str(literal).ok())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::file;

    fn rendered(text: &str) -> Result<String, LoadError> {
        let images = BTreeMap::from([("cli".into(), "r/cli@sha256:1".into())]);
        let values = Values { release_image: "r/release", cluster_profile: "hypershift", images: &images };
        render(&file("t.yaml", text), &values).map(|file| String::from_utf8(file.bytes).unwrap())
    }

    #[test]
    fn fields_images_strings_and_comments_render() {
        assert_eq!(rendered("{{.ReleaseImage}} {{ .ClusterProfile }}").unwrap(), "r/release hypershift");
        assert_eq!(rendered(r#"{{ index .Images "cli" }} {{.Images.cli}}"#).unwrap(), "r/cli@sha256:1 r/cli@sha256:1");
        assert_eq!(rendered(r#"{{ "{{ \"a\" }}" }}{{ `}}` }}"#).unwrap(), r#"{{ "a" }}}}"#);
        assert_eq!(rendered("a\n{{- /* why */ -}}\n b").unwrap(), "ab");
    }

    #[test]
    fn anything_else_is_refused_with_its_line() {
        assert_eq!(rendered("a\nb\n{{ if .X }}").unwrap_err().line, Some(3));
        assert!(rendered("{{ .Images.oc }}").unwrap_err().message.contains(r#"no image named "oc""#));
        assert!(rendered("{{ .ReleaseImage").unwrap_err().message.contains("never closed"));
    }
}
