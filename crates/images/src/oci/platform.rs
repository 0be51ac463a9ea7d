//! Decides whether an image runs on this machine.

use std::collections::BTreeSet;
use std::fmt;

use serde::{Deserialize, Serialize};

use super::Error;

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Platform {
    pub architecture: String,
    pub os: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub variant: Option<String>,
}

impl Platform {
    pub fn of_this_machine() -> Self {
        Self { architecture: as_go_names_it(std::env::consts::ARCH).to_owned(), os: "linux".to_owned(), variant: None }
    }

    /// An image that states no platform, as `crane append` makes them, gets the benefit of the doubt.
    pub fn runs_here(&self) -> bool {
        let here = Self::of_this_machine();
        ["", &here.os].contains(&self.os.as_str())
            && ["", &here.architecture].contains(&as_go_names_it(&self.architecture))
    }

    /// How BuildKit marks an attestation.
    pub fn is_unknown(&self) -> bool {
        self.architecture == "unknown"
    }

    /// The error for an image that exists only for `platforms`.
    pub fn mismatch(platforms: &BTreeSet<Self>) -> Error {
        let found = Vec::from_iter(platforms.iter().map(Self::to_string)).join(", ");
        Error::Platform { found, wanted: Self::of_this_machine().to_string() }
    }
}

impl fmt::Display for Platform {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.os, self.architecture)?;
        self.variant.iter().try_for_each(|variant| write!(f, "/{variant}"))
    }
}

fn as_go_names_it(architecture: &str) -> &str {
    match architecture {
        "x86_64" => "amd64",
        "aarch64" => "arm64",
        "powerpc64" => "ppc64le",
        other => other,
    }
}
