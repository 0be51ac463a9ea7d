//! The platform release: what Garboard itself needs in a cluster. It is compiled into the binary.

use std::net::{Ipv4Addr, SocketAddrV4};

use garboard_api::security;
use serde_json::{Value, json};

use crate::Image;
use crate::bundle::{Bundle, File, LoadError};

/// The version of Garboard, and so of the platform release.
pub const VERSION: &str = env!("CARGO_PKG_VERSION");

/// Where Garboard keeps its leases and records.
pub const NAMESPACE: &str = "garboard-system";

/// What every API server that Garboard runs records.
pub const AUDIT_POLICY: &str = include_str!("audit-policy.yaml");

macro_rules! embedded {
    ($($name:literal),* $(,)?) => { [$(($name, include_str!(concat!("../platform/", $name)))),*] };
}

const FILES: &[(&str, &str)] = &embedded![
    "0000_10_garboard_00_namespaces.yaml",
    "0000_10_garboard_10_rbac.yaml",
    "0000_10_garboard_20_base.yaml",
    "0000_10_garboard-security_00_rbac.yaml",
    "0000_10_garboard-security_10_guard.yaml",
    "0000_10_garboard_40_projects.yaml",
    "0000_10_garboard_30_quota.yaml",
    "0000_10_garboard-agent_00_rbac.yaml",
    "0000_10_garboard-approver_00_rbac.yaml",
    "0000_10_garboard-cloud_00_namespace.yaml",
    "0000_10_garboard-cloud-controllers_00_rbac.yaml",
    "0000_10_garboard-cloud-providers_00_rbac.yaml",
    "0000_10_garboard-cloud_10_operator.yaml",
    "0000_10_garboard-cloud-operator_00_rbac.yaml",
    "0000_10_garboard_50_cloud.yaml",
    "0000_10_garboard-cloud-operator_10_guard.yaml",
    "0000_10_garboard-joining_00_rbac.yaml",
    "0000_10_garboard-pools_00_rbac.yaml",
    "0000_10_garboard-hosted_00_rbac.yaml",
    "0000_10_garboard-ipsec_00_rbac.yaml",
    "0000_10_garboard-routes_00_rbac.yaml",
    "0000_10_garboard-service-ca_00_rbac.yaml",
    "0000_10_garboard-signer_00_authority.yaml",
    "0000_10_garboard-simulator_00_rbac.yaml",
    "0000_10_garboard-volumes_00_rbac.yaml",
    "0000_20_garboard-operators_00_clusteroperators.yaml",
    "0000_20_garboard-upgrade_00_status.yaml",
    "0000_30_garboard-ranges_00_allocation.yaml",
];

/// What every cluster starts with, and its owner may then edit.
const DEFAULT_FILES: &[(&str, &str)] = &embedded!["default-acks.yaml", "default-network.yaml", "default-pools.yaml"];

/// What only a cluster with real local nodes gets.
const NODE_FILES: &[(&str, &str)] =
    &embedded!["0000_20_garboard-dns_00_coredns.yaml", "0000_20_garboard-nodes_00_rbac.yaml",];

/// What such a cluster gets besides, from the supervisor that runs it.
const SUPERVISED_FILES: &[(&str, &str)] = &embedded![
    "0000_20_garboard-guests_00_rbac.yaml",
    "0000_20_garboard-pulls_00_rbac.yaml",
    "0000_20_garboard-router_00_rbac.yaml",
    "0000_20_garboard-storage_00_class.yaml",
];

/// What the real nodes of a cluster of Kubernetes alone get besides.
const STOCK_FILES: &[(&str, &str)] =
    &embedded!["0000_10_garboard-joining_00_rbac.yaml", "0000_20_garboard-storage_00_class.yaml"];

/// What a hosted cluster gets in their place.
const GUEST_FILES: &[(&str, &str)] = &embedded!["0000_20_garboard-guest_00_plane.yaml"];

/// What only a cluster on the local cloud gets.
const LOCAL_CLOUD_FILES: &[(&str, &str)] = &embedded!["0000_20_garboard-local-cloud_00_rbac.yaml"];

/// What the system workloads of real local nodes have to be told.
#[derive(Clone, Debug)]
pub struct NodeWorkloads {
    /// The address of the DNS Service.
    pub dns_address: Ipv4Addr,
    /// CoreDNS.
    pub dns_image: Image,
    /// Where nodes reach the API server.
    pub api_address: SocketAddrV4,
    /// A name in its certificate.
    pub api_host: &'static str,
}

/// As [`NodeWorkloads`], for a caller without an image table. Garboard itself has one.
#[derive(Clone, Copy, Debug)]
pub struct LocalNodes {
    /// The address of the DNS Service.
    pub dns_address: Ipv4Addr,
    /// The locally assembled image of CoreDNS.
    pub dns_image: &'static str,
    /// Where nodes reach the API server.
    pub api_address: SocketAddrV4,
    /// A name in its certificate.
    pub api_host: &'static str,
}

impl NodeWorkloads {
    pub(crate) fn bundle(&self) -> Result<Bundle, LoadError> {
        self.with(SUPERVISED_FILES)
    }

    pub(crate) fn guest_bundle(&self) -> Result<Bundle, LoadError> {
        self.with(GUEST_FILES)
    }

    pub(crate) fn stock_bundle(&self) -> Result<Bundle, LoadError> {
        self.with(STOCK_FILES)
    }

    fn with(&self, more: &[(&str, &str)]) -> Result<Bundle, LoadError> {
        node_files(self.dns_address, self.dns_image.as_str(), self.api_address, self.api_host, more)
    }
}

pub(crate) fn node_bundle(nodes: &LocalNodes) -> Result<Bundle, LoadError> {
    node_files(nodes.dns_address, nodes.dns_image, nodes.api_address, nodes.api_host, SUPERVISED_FILES)
}

fn node_files(
    dns: Ipv4Addr,
    dns_image: &str,
    api: SocketAddrV4,
    api_host: &str,
    more: &[(&str, &str)],
) -> Result<Bundle, LoadError> {
    let blanks = [
        ("DNS_ADDRESS", dns.to_string()),
        ("DNS_IMAGE", dns_image.into()),
        ("API_ADDRESS", api.ip().to_string()),
        ("API_PORT", api.port().to_string()),
        ("API_HOST", api_host.into()),
    ];
    filled(&[NODE_FILES, more].concat(), &blanks)
}

pub(crate) fn defaults() -> Result<Bundle, LoadError> {
    // A release or a user may lay the real CRDs over these.
    let stored = garboard_api::stored::crds().into_iter().map(|crd| ("default-stored-kinds.yaml".into(), crd));
    Ok(filled(DEFAULT_FILES, &[])?.followed_by(Bundle::generated(stored)?))
}

pub(crate) fn local_cloud_bundle() -> Result<Bundle, LoadError> {
    filled(LOCAL_CLOUD_FILES, &[])
}

fn filled(files: &[(&str, &str)], blanks: &[(&str, String)]) -> Result<Bundle, LoadError> {
    let file = |(name, text): &(&str, &str)| {
        let text = blanks.iter().fold(String::from(*text), |text, (blank, value)| text.replace(blank, value));
        File { name: (*name).into(), bytes: text.into_bytes() }
    };
    Bundle::load(&files.iter().map(file).collect::<Vec<_>>())
}

pub(crate) fn bundle() -> Result<Bundle, LoadError> {
    // A component each, so that they are created side by side.
    let generated = |level: &'static str| {
        move |body: Value| {
            (format!("0000_{level}_{}_00.yaml", body["metadata"]["name"].as_str().unwrap_or_default()), body)
        }
    };
    let crds = garboard_api::crds().into_iter().map(|crd| json!(crd)).map(generated("00"));
    let sccs =
        security::default_constraint_roles().into_iter().chain(security::default_constraints()).map(generated("30"));
    Ok(Bundle::generated(crds)?
        .followed_by(filled(FILES, &[("0.0.1-snapshot", VERSION.into())])?)
        .followed_by(Bundle::generated(sccs)?))
}
