//! Checked names. Each is safe to put in a URL, and a registry's also as a file name or in a quoted string.

use std::fmt;
use std::net::{IpAddr, Ipv6Addr};
use std::str::FromStr;

use garboard_api::names::is_path_component;

/// The distribution specification's limit, and also that of a file name.
const LONGEST_NAME: usize = 255;
const LONGEST_TAG: usize = 128;
pub(super) const DOCKER_HUB: &str = "docker.io";
pub(super) const DOCKER_HUB_API: &str = "registry-1.docker.io";

/// Some text is not the name that it should be.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("{text:?} is not {expected}")]
pub struct NameError {
    text: String,
    expected: &'static str,
}

pub(super) fn checked(text: &str, is_valid: bool, expected: &'static str) -> Result<String, NameError> {
    if is_valid && text.len() <= LONGEST_NAME {
        return Ok(text.to_owned());
    }
    Err(NameError { text: text.chars().take(LONGEST_NAME).collect(), expected })
}

/// `host[:port]`.
#[derive(Clone, Debug, Hash, PartialEq, Eq, PartialOrd, Ord)]
pub struct Registry(String);

impl Registry {
    /// The name as it was written.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The name without its port.
    pub fn host(&self) -> &str {
        split_port(&self.0).0
    }

    /// Where its API is served, which for Docker Hub is not its name.
    pub fn api_address(&self) -> &str {
        if self.0 == DOCKER_HUB { DOCKER_HUB_API } else { &self.0 }
    }

    /// Whether it is on the machine that asks.
    pub fn is_loopback(&self) -> bool {
        let host = self.host();
        host == "localhost" || host.trim_matches(['[', ']']).parse().is_ok_and(|address: IpAddr| address.is_loopback())
    }
}

fn split_port(text: &str) -> (&str, Option<&str>) {
    match text.rsplit_once(':') {
        Some((host, port)) if !text.ends_with(']') => (host, Some(port)),
        _ => (text, None),
    }
}

fn is_domain(text: &str) -> bool {
    let in_word = |letter: char| letter.is_ascii_alphanumeric();
    text.split('.').all(|label| {
        label.starts_with(in_word) && label.ends_with(in_word) && label.chars().all(|it| in_word(it) || it == '-')
    })
}

impl FromStr for Registry {
    type Err = NameError;

    fn from_str(text: &str) -> Result<Self, NameError> {
        let (host, port) = split_port(text);
        let bracketed = host.strip_prefix('[').and_then(|rest| rest.strip_suffix(']'));
        let is_host = bracketed.map_or_else(|| is_domain(host), |address| address.parse::<Ipv6Addr>().is_ok());
        let is_port = port.is_none_or(|port| !port.starts_with('+') && port.parse::<u16>().is_ok());
        checked(text, is_host && is_port, "a registry, such as registry.example.com:8443").map(Self)
    }
}

/// `registry/path`, with neither tag nor digest.
#[derive(Clone, Debug, Hash, PartialEq, Eq)]
pub struct Repository {
    registry: Registry,
    path: String,
}

impl Repository {
    /// The repository at `path` in `registry`.
    pub fn new(registry: Registry, path: &str) -> Result<Self, NameError> {
        let path = checked(path, path.split('/').all(is_path_component), "a repository's path, such as team/app")?;
        Ok(Self { registry, path })
    }

    /// The registry that holds it.
    pub fn registry(&self) -> &Registry {
        &self.registry
    }

    /// Its name within the registry.
    pub fn path(&self) -> &str {
        &self.path
    }
}

impl FromStr for Repository {
    type Err = NameError;

    fn from_str(text: &str) -> Result<Self, NameError> {
        let (registry, path) = text.split_once('/').unwrap_or((text, ""));
        Self::new(registry.parse()?, path)
    }
}

/// What is left of `path` below `prefix`, from its slash on. Only whole components match.
pub(super) fn below<'a>(path: &'a str, prefix: &str) -> Option<&'a str> {
    path.strip_prefix(prefix).filter(|rest| rest.is_empty() || rest.starts_with('/'))
}

/// `algorithm:hex`, for an algorithm that can be verified.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Digest(String);

impl FromStr for Digest {
    type Err = NameError;

    fn from_str(text: &str) -> Result<Self, NameError> {
        let (algorithm, hex) = text.split_once(':').unwrap_or_default();
        let is_sized = matches!((algorithm, hex.len()), ("sha256", 64) | ("sha384", 96) | ("sha512", 128));
        let is_hex = hex.bytes().all(|digit| matches!(digit, b'0'..=b'9' | b'a'..=b'f'));
        checked(text, is_sized && is_hex, "a digest, such as sha256: and 64 hexadecimal digits").map(Self)
    }
}

/// What names a manifest in a repository.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Version {
    /// A tag. Only parsing makes one.
    #[non_exhaustive]
    Tag(String),
    /// A digest.
    Digest(Digest),
}

impl FromStr for Version {
    type Err = NameError;

    fn from_str(text: &str) -> Result<Self, NameError> {
        if text.contains(':') {
            return text.parse().map(Self::Digest);
        }
        let in_word = |letter: char| letter.is_ascii_alphanumeric() || letter == '_';
        let is_tag = text.starts_with(in_word) && text.chars().all(|it| in_word(it) || it == '.' || it == '-');
        checked(text, is_tag && text.len() <= LONGEST_TAG, "a tag, such as v1.2").map(Self::Tag)
    }
}

impl fmt::Display for Registry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl fmt::Display for Repository {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.registry, self.path)
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Tag(tag) => f.write_str(tag),
            Self::Digest(digest) => digest.fmt(f),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn assert_parses<T: FromStr + ToString>(good: &[&str], bad: &[&str]) {
        let parsed = |text: &str| text.parse::<T>().ok().map(|name| name.to_string());
        good.iter().for_each(|text| assert_eq!(parsed(text).as_deref(), Some(*text)));
        bad.iter().for_each(|text| assert_eq!(parsed(text), None));
    }

    #[test]
    fn a_name_holds_nothing_that_means_something_in_a_path_a_url_or_toml() {
        let long = "a".repeat(256);
        assert_parses::<Registry>(
            &["quay.io", "Mirror-1:8443", "[::1]:5000", "[fd00::1]"],
            &["", "..", "a/b", "_default", "a\"b", "a\nb", "u@a", "a:", "a:+1", "a:65536", "-a", "[a]", "::1", &long],
        );
        assert_parses::<Repository>(
            &["quay.io/a", "a:1/b__c/d--e.f"],
            &["quay.io", "a/", "a//b", "a/../b", "a/B", "a/b:1", "a/b?c", "a/b%2f", "a/b..c"],
        );
        let digests = ["0", "A", "00"].map(|digit| format!("sha256:{}", digit.repeat(64)));
        assert_parses::<Version>(
            &["v1.2-rc_1", &digests[0]],
            &["", "..", "a/b", "a?b", "md5:00", &digests[1], &digests[2], &long[..129]],
        );
    }

    #[test]
    fn only_this_machine_is_loopback() {
        let is_loopback = |text: &str| text.parse::<Registry>().unwrap().is_loopback();
        assert_eq!(["localhost", "localhost:5000", "127.0.0.2:1", "[::1]:5000"].map(is_loopback), [true; 4]);
        assert_eq!(["localhost.example.com", "127.0.0.1.example.com", "192.0.2.1"].map(is_loopback), [false; 3]);
    }
}
