//! The result of a search for what real nodes need.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::NodeProgram;

/// Every program that a real node runs.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "Listing", into = "Listing")]
pub struct NodePrograms {
    /// In the order of [`NodeProgram::ALL`].
    paths: [PathBuf; NodeProgram::ALL.len()],
    cni_plugins: PathBuf,
}

/// What has been found, which may not be everything.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Listing {
    pub programs: BTreeMap<NodeProgram, PathBuf>,
    pub cni_plugins: Option<PathBuf>,
}

impl NodePrograms {
    /// The program's absolute path. Links are not followed, since some programs act on the name that they are run by.
    pub fn path(&self, program: NodeProgram) -> &Path {
        &self.paths[program as usize]
    }

    /// A folder that holds `ptp`, `host-local`, `loopback` and `portmap`.
    pub fn cni_plugins(&self) -> &Path {
        &self.cni_plugins
    }
}

impl TryFrom<Listing> for NodePrograms {
    type Error = &'static str;

    fn try_from(listing: Listing) -> Result<Self, Self::Error> {
        let paths = Vec::from_iter(listing.programs.into_values()).try_into().ok();
        let whole = paths.zip(listing.cni_plugins).map(|(paths, cni_plugins)| Self { paths, cni_plugins });
        whole.ok_or("the list of node programs is incomplete")
    }
}

impl From<NodePrograms> for Listing {
    fn from(NodePrograms { paths, cni_plugins }: NodePrograms) -> Self {
        Self { programs: NodeProgram::ALL.into_iter().zip(paths).collect(), cni_plugins: Some(cni_plugins) }
    }
}
