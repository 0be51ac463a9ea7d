//! The Kubernetes versions that Garboard supports.

use std::fmt;
use std::str::FromStr;

use semver::Version;
use serde::{Deserialize, Serialize};

use super::Error;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Minor {
    number: u64,
    /// Installed when no patch version is asked for.
    default_patch: u64,
    openshift_minor: u64,
}

/// Oldest first.
const SUPPORTED: [Minor; 2] = [
    Minor { number: 33, default_patch: 4, openshift_minor: 20 },
    Minor { number: 34, default_patch: 3, openshift_minor: 21 },
];

/// A supported minor version of Kubernetes, such as `1.34`, or one patch version of it, such as `1.34.3`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct KubernetesVersion {
    minor: Minor,
    patch: Option<u64>,
}

impl KubernetesVersion {
    /// The newest that Garboard runs.
    pub const NEWEST: Self = Self { minor: SUPPORTED[SUPPORTED.len() - 1], patch: None };

    /// The 34 of 1.34.
    pub fn minor(self) -> u64 {
        self.minor.number
    }

    /// The same minor version, at any patch.
    pub fn without_patch(self) -> Self {
        Self { patch: None, ..self }
    }

    /// The OpenShift release that is built on this minor version.
    pub fn openshift(self) -> Version {
        Version::new(4, self.minor.openshift_minor, 0)
    }

    pub(super) fn supported() -> impl Iterator<Item = Self> {
        SUPPORTED.into_iter().map(|minor| Self { minor, patch: None })
    }

    /// "1.33 or 1.34", for messages.
    pub(super) fn supported_in_words() -> String {
        Self::supported().map(String::from).collect::<Vec<_>>().join(" or ")
    }

    /// Exactly `version`, if it is supported.
    pub(super) fn exactly(version: &Version) -> Option<Self> {
        Self::new(version.major, version.minor, Some(version.patch))
    }

    pub(super) fn matches(self, version: &Version) -> bool {
        (version.major, version.minor) == (1, self.minor()) && self.patch.is_none_or(|patch| patch == version.patch)
    }

    pub(super) fn release_to_install(self) -> Version {
        Version::new(1, self.minor(), self.patch.unwrap_or(self.minor.default_patch))
    }

    fn new(major: u64, minor: u64, patch: Option<u64>) -> Option<Self> {
        SUPPORTED.into_iter().find(|known| (major, minor) == (1, known.number)).map(|minor| Self { minor, patch })
    }
}

impl FromStr for KubernetesVersion {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let numbers: Option<Vec<u64>> =
            text.strip_prefix('v').unwrap_or(text).split('.').map(|part| part.parse().ok()).collect();
        let version = match numbers.as_deref() {
            Some(&[major, minor]) => Self::new(major, minor, None),
            Some(&[major, minor, patch]) => Self::new(major, minor, Some(patch)),
            _ => None,
        };
        version.ok_or_else(|| Error::UnsupportedKubernetes { given: text.to_owned() })
    }
}

impl fmt::Display for KubernetesVersion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&String::from(*self))
    }
}

impl TryFrom<String> for KubernetesVersion {
    type Error = Error;

    fn try_from(text: String) -> Result<Self, Error> {
        text.parse()
    }
}

impl From<KubernetesVersion> for String {
    fn from(version: KubernetesVersion) -> Self {
        match version.patch {
            Some(patch) => format!("1.{}.{patch}", version.minor()),
            None => format!("1.{}", version.minor()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_the_ways_people_write_a_version() {
        for (text, shown, openshift) in
            [("1.34", "1.34", "4.21.0"), ("v1.34", "1.34", "4.21.0"), ("v1.33.0", "1.33.0", "4.20.0")]
        {
            let version: KubernetesVersion = text.parse().unwrap();
            assert_eq!(version.to_string(), shown);
            assert_eq!(version.openshift().to_string(), openshift);
        }
    }

    #[test]
    fn anything_else_is_told_what_is_supported() {
        for text in ["", "1", "1.32", "1.35.0", "2.34", "4.20", "1.34.", "1.34.x", "1.34.3.1", "latest"] {
            let message = text.parse::<KubernetesVersion>().unwrap_err().to_string();
            assert!(message.contains("1.33 or 1.34"), "{message}");
        }
    }
}
