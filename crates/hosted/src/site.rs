//! What matters about the management cluster.

use std::collections::BTreeMap;
use std::net::Ipv4Addr;

use ipnet::IpNet;
use semver::Version;
use serde::{Deserialize, Serialize};

/// The management cluster.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Site {
    /// Its pods, Services and nodes, from which a plane's pods are kept.
    pub networks: Vec<IpNet>,
    /// Its API servers, from which all but those with access are kept.
    pub api_servers: Vec<IpNet>,
    /// Its system's certificate authorities, for a cluster that has a snapshot to download.
    pub roots: String,
    /// Present if a supervisor runs it, once that has assembled the images.
    pub local: Option<Local>,
}

/// What a supervisor offers to hosted clusters.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Local {
    /// The version of the default release.
    pub version: Version,
    /// Its table.
    pub images: BTreeMap<String, String>,
    /// Where the instance API is.
    pub hub: Ipv4Addr,
}

impl Local {
    /// The ConfigMap in [`NAMESPACE`](crate::NAMESPACE) that holds it.
    pub const CONFIG_MAP: &str = "local-site";
    /// Its key there.
    pub const KEY: &str = "site.json";
}
