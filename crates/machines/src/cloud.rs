//! The local cloud: the documents of its instance API, and the decisions on both sides of that.
//!
//! ```text
//! Nodes ──────────▶ node ─────┐                        ┌─ the roster
//!                             ├─ controller ─▶ API ────┤
//! Services, slices ─▶ service ┘                        └─ pool ─▶ the host's routes
//! ```

pub mod node;
pub mod pool;
pub mod service;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::net::{IpAddr, Ipv4Addr};

use serde::{Deserialize, Serialize};

/// The path that answers with [`Instances`].
pub const INSTANCES: &str = "/v1/instances";
/// The path that answers with [`Balancers`]. Each has its name below that.
pub const BALANCERS: &str = "/v1/load-balancers";
/// How the ID of every instance begins.
pub const ID_SCHEME: &str = "garboard://";

/// One cluster's way into the instance API. It holds a key, so it has no `Debug`.
#[derive(Serialize, Deserialize)]
pub struct Access {
    /// Where the API is.
    pub url: String,
    /// Who vouches for it, in PEM.
    pub authority: String,
    /// In PEM. Its common name is the cluster's ID.
    pub certificate: String,
    /// In PEM.
    pub key: String,
}

/// All instances of one cluster.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Instances {
    /// They, stopped ones included.
    pub instances: Vec<Instance>,
}

/// The machine behind a Node.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Instance {
    /// The Node's provider ID.
    pub id: String,
    /// Its host name, and so the Node's name.
    pub name: String,
    /// Its region.
    pub region: String,
    /// Its zone.
    pub zone: String,
    /// Its instance type.
    #[serde(rename = "type")]
    pub type_: String,
    /// Its internal addresses, IPv4 first.
    pub addresses: Vec<IpAddr>,
    /// Whether it runs.
    pub state: State,
}

/// Whether an instance runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum State {
    /// It does, or is booting.
    Running,
    /// It has been shut down, and stays so until it is started.
    Stopped,
}

/// All load balancers of one cluster.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Balancers {
    /// By name.
    pub load_balancers: BTreeMap<String, Balancer>,
}

/// An address whose traffic goes to one of some instances.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Balancer {
    /// The address.
    pub address: Ipv4Addr,
    /// The IDs of the instances that may take its traffic.
    pub instances: BTreeSet<String>,
}

/// What a [`Balancer`] should be.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Wish {
    /// Without one it keeps the address that it has, or gets a free one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub address: Option<Ipv4Addr>,
    /// The IDs of the instances that may take its traffic.
    pub instances: BTreeSet<String>,
}
