//! Docker's auth file, which is also what a pull secret holds. No error and no `Debug` shows a credential.

use std::collections::BTreeMap;
use std::fmt;

use base64::Engine;
use base64::alphabet::STANDARD as ALPHABET;
use base64::engine::general_purpose::STANDARD;
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};
use serde_json::{Value, json};

use super::name::{DOCKER_HUB, DOCKER_HUB_API, below};
use super::{Registry, Repository};

/// The kubelet accepts `auth` with or without padding.
const LENIENT: GeneralPurpose = GeneralPurpose::new(
    &ALPHABET,
    GeneralPurposeConfig::new().with_decode_padding_mode(DecodePaddingMode::Indifferent),
);

/// A user name and a password.
#[derive(Clone, Hash, PartialEq, Eq)]
pub struct Credentials {
    pub(super) username: String,
    pub(super) password: String,
}

impl Credentials {
    /// From `user:password` in base64, as in an auth file or in HTTP's basic scheme.
    pub fn decode(encoded: &str) -> Option<Self> {
        // The `base64` program wraps its lines.
        let text = String::from_utf8(LENIENT.decode(encoded.replace(['\r', '\n'], "")).ok()?).ok()?;
        text.split_once(':').map(|(username, password)| Self { username: username.into(), password: password.into() })
    }

    fn of_entry(entry: &Value) -> Option<Self> {
        let field = |name: &str| entry[name].as_str().filter(|text| !text.is_empty());
        match field("auth") {
            Some(encoded) => Self::decode(encoded),
            None => Some(Self { username: field("username")?.into(), password: field("password")?.into() }),
        }
    }
}

impl fmt::Debug for Credentials {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Credentials(hidden)")
    }
}

/// Why an auth file, or one entry of it, cannot be used.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum AuthProblem {
    /// Nothing can be read.
    #[error("it is not JSON with an `auths` object; write it with `oc registry login` or `podman login`")]
    NotAnAuthFile,
    /// The key is not shown, since it may be a URL with a password.
    #[error("a key of `auths` is not a registry or a path in one; write it as registry.example.com:8443/team")]
    BadKey,
    /// The entry with this key holds nothing usable.
    #[error(
        "the entry for {0} has no credentials; give `auth` as user:password in base64, or `username` and `password`"
    )]
    NoCredentials(String),
}

/// What an entry applies to. A label of its host may be `*`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Key {
    registry: String,
    /// Empty, or from its slash on.
    path: String,
}

impl Key {
    fn parse(written: &str) -> Option<Self> {
        let url = written.strip_prefix("https://").or_else(|| written.strip_prefix("http://"));
        let name = url.unwrap_or(written).trim_end_matches('/');
        let (registry, path) = name.split_at(name.find('/').unwrap_or(name.len()));
        // Old clients wrote the API's URL.
        let path = url.and_then(|_| below(path, "/v1").or_else(|| below(path, "/v2"))).unwrap_or(path);
        let example: Vec<_> = registry.split('.').map(|label| if label == "*" { "any" } else { label }).collect();
        format!("{}{path}/any", example.join(".")).parse::<Repository>().ok()?;
        Some(Self { registry: canonical(registry).to_owned(), path: path.to_owned() })
    }

    fn covers(&self, repository: &Repository) -> bool {
        let (patterns, labels) = (self.registry.split('.'), canonical(repository.registry().as_str()).split('.'));
        patterns.clone().count() == labels.clone().count()
            && patterns.zip(labels).all(|(pattern, label)| pattern == label || (pattern == "*" && !label.contains(':')))
            && below(&format!("/{}", repository.path()), &self.path).is_some()
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.registry, self.path)
    }
}

fn canonical(registry: &str) -> &str {
    if [DOCKER_HUB_API, "index.docker.io"].contains(&registry) { DOCKER_HUB } else { registry }
}

/// Credentials by registry and path.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct AuthFile(BTreeMap<Key, Credentials>);

impl AuthFile {
    /// The usable entries of a file, and what is wrong with the rest.
    pub fn parse(bytes: &[u8]) -> (Self, Vec<AuthProblem>) {
        let document: Value = serde_json::from_slice(bytes).unwrap_or_default();
        let Some(auths) = document["auths"].as_object() else {
            return (Self::default(), vec![AuthProblem::NotAnAuthFile]);
        };
        let (mut entries, mut problems) = (BTreeMap::new(), Vec::new());
        for (written, entry) in auths {
            match (Key::parse(written), Credentials::of_entry(entry)) {
                (None, _) => problems.push(AuthProblem::BadKey),
                (Some(key), None) => problems.push(AuthProblem::NoCredentials(key.to_string())),
                // The plain spelling is what today's tools write, so an older one gives way to it.
                (Some(key), Some(_)) if entries.contains_key(&key) && *written != key.to_string() => {}
                (Some(key), Some(credentials)) => drop(entries.insert(key, credentials)),
            }
        }
        (Self(entries), problems)
    }

    /// The credentials of the most specific entry that covers `repository`.
    pub fn credentials(&self, repository: &Repository) -> Option<&Credentials> {
        let covering = self.0.iter().filter(|(key, _)| key.covers(repository));
        covering.max_by_key(|(key, _)| (!key.registry.contains('*'), key.path.len())).map(|(_, found)| found)
    }

    /// Adds the entries of `other` that this has no entry of the same name for.
    pub fn complete_with(&mut self, mut other: Self) {
        other.0.append(&mut self.0);
        *self = other;
    }

    /// The registries that are named outright. Some may come twice.
    pub fn registries(&self) -> impl Iterator<Item = Registry> {
        self.0.keys().filter_map(|key| key.registry.parse().ok())
    }

    /// A file of the usable entries, **with their passwords**.
    pub fn reveal(&self) -> String {
        let entry = |(key, Credentials { username, password }): (&Key, &Credentials)| {
            (key.to_string(), json!({ "auth": STANDARD.encode(format!("{username}:{password}")) }))
        };
        json!({ "auths": self.0.iter().map(entry).collect::<serde_json::Map<_, _>>() }).to_string()
    }
}

#[cfg(test)]
mod tests;
