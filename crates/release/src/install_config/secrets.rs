//! Checks the fields that can hold secrets, and removes credentials from what others may read.

use serde_json::Value;

use super::field::{Fault, Field};
use crate::capability::nearest;

/// The pull secret as compact JSON, from JSON text or from a YAML mapping.
pub(super) fn pull_secret(written: Value) -> Result<String, Fault> {
    let fault = |cause: &str| {
        let fix = r#"paste all of it between single quotes, as '{"auths": {...}}', or remove the key"#;
        Field::of("pullSecret").fault(format!("{cause}; {fix}"))
    };
    let secret = match written {
        Value::String(text) => serde_json::from_str(&text).map_err(|_| fault("not valid JSON"))?,
        mapping => mapping,
    };
    match secret.get("auths").and_then(Value::as_object) {
        Some(registries) if registries.values().all(Value::is_object) => Ok(secret.to_string()),
        Some(_) => Err(fault("an entry of `auths` is not an object")),
        None => Err(fault("it has no `auths` object")),
    }
}

/// The certificates themselves are not parsed: sample configs hold dummies.
pub(super) fn trust_bundle(written: String) -> Result<String, Fault> {
    let field = Field::of("additionalTrustBundle");
    if written.contains("PRIVATE KEY-----") {
        return Err(field.fault("it holds a private key, which a ConfigMap would expose; keep only the certificates"));
    }
    if !written.lines().any(|line| line.trim() == "-----BEGIN CERTIFICATE-----") {
        return Err(field.fault("no line starts a PEM certificate; write `|` after the key and indent them below it"));
    }
    Ok(written + "\n")
}

/// Goes by the keys' names at any depth, so that it also covers fields of installers newer than this code.
pub(super) fn remove_credentials(value: &mut Value) {
    match value {
        Value::Object(entries) => {
            entries.retain(|key, _| !names_a_credential(key));
            entries.values_mut().for_each(remove_credentials);
        }
        Value::Array(items) => items.iter_mut().for_each(remove_credentials),
        // A bundle's comments hold URLs and e-mail addresses, with certificates between them.
        Value::String(text) if text.contains("-----BEGIN CERTIFICATE-----") => {
            *text = text.split_inclusive('\n').map(without_login).collect();
        }
        Value::String(text) => *text = without_login(text),
        _ => {}
    }
}

/// Cuts up to the last `@`, because people do not escape the ones in their passwords.
fn without_login(text: &str) -> String {
    let cut = |(scheme, rest): (&str, &str)| Some(format!("{scheme}://{}", rest.rsplit_once('@')?.1));
    text.split_once("://").and_then(cut).unwrap_or_else(|| text.to_owned())
}

fn names_a_credential(key: &str) -> bool {
    const PARTS: [&str; 7] = ["passw", "passphrase", "secret", "token", "apikey", "accesskey", "privatekey"];
    let key = key.to_ascii_lowercase().replace(['-', '_'], "");
    ["user", "auth", "auths", "psk"].contains(&key.as_str())
        || PARTS.iter().any(|part| key.contains(part))
        || nearest(&key, &["password", "username"]).is_some()
}
