//! What the planner reads of a cluster.

use std::collections::{BTreeMap, BTreeSet};
use std::net::Ipv4Addr;

use garboard_api::conditions::is_node_ready;
use garboard_api::machine_config::{MachineConfig, MachineConfigPool, MachineConfigSpec};
use ipnet::Ipv4Net;
use k8s_openapi::api::core::v1 as core;

use super::{Directive, EVIDENCE, EXTENSION, Evidence, Record, Request};
use crate::config::ALL_POOLS_LABEL;
use crate::local::KIND_LABEL;
use crate::protocol::{Exchange, State};

/// The MachineConfig that gives every pool the host part.
pub const HOST_PART: &str = "80-ipsec-extensions";
/// The key of the `NoSchedule` taint on a node that has yet to catch up.
pub const TAINT: &str = "network.garboard.internal/ipsec-pending";

/// [`HOST_PART`], as it is to be.
pub fn host_part() -> MachineConfig {
    let spec = MachineConfigSpec { extensions: vec![EXTENSION.into()], ..MachineConfigSpec::default() };
    let mut config = MachineConfig::new(HOST_PART, spec);
    config.metadata.labels = Some([(ALL_POOLS_LABEL.into(), "true".into())].into());
    config
}

/// A cluster, at about one moment.
#[derive(Clone, Copy, Debug)]
pub struct Snapshot<'a> {
    /// What the Network asks for, unless it is missing.
    pub request: Option<&'a Request>,
    /// The directive, unless it is missing or damaged.
    pub directive: Option<&'a Directive>,
    /// What the ClusterOperator last recorded.
    pub record: Option<&'a Record>,
    /// Every Node.
    pub nodes: &'a [&'a Node],
    /// Every pool.
    pub pools: &'a [MachineConfigPool],
    /// The names of the MachineConfigs that have the extension.
    pub configs_with_host_part: &'a BTreeSet<String>,
}

/// What decisions read of a Node. A heartbeat changes none of it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Node {
    /// Its name.
    pub name: String,
    /// Its UID.
    pub uid: String,
    /// By which pools select it.
    pub labels: BTreeMap<String, String>,
    /// Its first internal IPv4 address.
    pub address: Option<Ipv4Addr>,
    /// Its IPv4 pod subnet.
    pub pods: Option<Ipv4Net>,
    /// Whether its Ready condition is true.
    pub is_ready: bool,
    /// Whether it has failed to apply a config, or has drifted.
    pub is_degraded: bool,
    /// The rendered config that it has.
    pub config: String,
    /// Whether it has the [`TAINT`].
    pub is_tainted: bool,
    /// What it says of itself.
    pub evidence: Option<Evidence>,
}

impl Node {
    /// Narrows a Node.
    pub fn of(node: core::Node) -> Self {
        let (spec, status) = (node.spec.unwrap_or_default(), node.status.unwrap_or_default());
        let annotations = node.metadata.annotations.unwrap_or_default();
        let exchange = Exchange::of(&annotations);
        let mut internal = status.addresses.iter().flatten().filter(|address| address.type_ == "InternalIP");
        Self {
            name: node.metadata.name.unwrap_or_default(),
            uid: node.metadata.uid.unwrap_or_default(),
            labels: node.metadata.labels.unwrap_or_default(),
            address: internal.find_map(|address| address.address.parse().ok()),
            pods: spec.pod_cidr.iter().chain(spec.pod_cidrs.iter().flatten()).find_map(|subnet| subnet.parse().ok()),
            is_ready: is_node_ready(&status),
            is_degraded: matches!(exchange.state, Some(State::Degraded | State::Unreconcilable)),
            config: exchange.current_config,
            is_tainted: spec.taints.iter().flatten().any(|taint| taint.key == TAINT),
            evidence: annotations.get(EVIDENCE).and_then(|text| Evidence::read(text)),
        }
    }

    /// Whether it runs no container.
    pub fn is_simulated(&self) -> bool {
        self.labels.get(KIND_LABEL).is_some_and(|kind| kind == "simulated")
    }

    pub(super) fn evidence_at(&self, epoch: u64) -> Option<&Evidence> {
        self.evidence.as_ref().filter(|evidence| evidence.epoch == epoch)
    }
}

impl Snapshot<'_> {
    pub(super) fn has_host_part(&self, node: &Node) -> bool {
        self.configs_with_host_part.contains(&node.config)
    }
}
