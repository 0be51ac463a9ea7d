//! The result of a search: every program, with its path and version.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use semver::Version;
use serde::{Deserialize, Serialize};

use super::{KubernetesVersion, Program};

/// A complete set of programs whose versions suit each other.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "BTreeMap<Program, Located>", into = "BTreeMap<Program, Located>")]
pub struct Programs {
    /// In the order of [`Program::ALL`].
    located: [Located; Program::ALL.len()],
    kubernetes: KubernetesVersion,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Located {
    pub path: PathBuf,
    #[serde(with = "version_as_text")]
    pub version: Version,
}

impl Programs {
    /// The program's absolute path.
    pub fn path(&self, program: Program) -> &Path {
        &self.located[program as usize].path
    }

    /// The version that the program reports, without any vendor or build suffix.
    pub fn version(&self, program: Program) -> &Version {
        &self.located[program as usize].version
    }

    /// The API server's version, with its patch number.
    pub fn kubernetes(&self) -> KubernetesVersion {
        self.kubernetes
    }
}

impl TryFrom<BTreeMap<Program, Located>> for Programs {
    type Error = String;

    fn try_from(map: BTreeMap<Program, Located>) -> Result<Self, String> {
        let located: [Located; Program::ALL.len()] =
            Vec::from_iter(map.into_values()).try_into().map_err(|_| "the list of programs is incomplete")?;
        let server = &located[Program::KubeApiserver as usize].version;
        let kubernetes =
            KubernetesVersion::exactly(server).ok_or_else(|| format!("Kubernetes {server} is not supported"))?;
        Ok(Self { located, kubernetes })
    }
}

impl From<Programs> for BTreeMap<Program, Located> {
    fn from(programs: Programs) -> Self {
        Program::ALL.into_iter().zip(programs.located).collect()
    }
}

mod version_as_text {
    use semver::Version;
    use serde::{Deserialize, Deserializer, Serializer, de};

    pub fn serialize<S: Serializer>(version: &Version, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(version)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Version, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(de::Error::custom)
    }
}
