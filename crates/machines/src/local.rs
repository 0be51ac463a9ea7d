//! What the supervisor says of the nodes that it runs. The approver believes this, and never a Node.
//!
//! It is published as a ConfigMap in Garboard's namespace, with one entry for each node under the node's name.

use std::net::IpAddr;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

/// The ConfigMap's name.
pub const CONFIG_MAP: &str = "local-nodes";

/// The API server's name, on nodes and in its certificate.
pub const API_HOST: &str = "api-int.garboard.internal";

/// The group of every local node's bootstrap identity.
pub const BOOTSTRAPPERS: &str = "system:garboard:node-bootstrappers";

/// Every local node has this label, with the value `real` or `simulated`.
pub const KIND_LABEL: &str = "node.garboard.internal/kind";

/// One entry of the ConfigMap, as JSON.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct LocalNode {
    /// The addresses that it may serve under. Its only DNS name is its own name.
    pub addresses: Vec<IpAddr>,
    /// Since when it has been running without a valid client certificate. Absent once it has one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub joining_since: Option<Timestamp>,
}

/// The only user who may ask for the first client certificate of the local node `name`.
pub fn bootstrap_user(name: &str) -> String {
    format!("system:garboard:node-bootstrapper:{name}")
}
