//! What the cloud controller does about a Node.

use std::net::IpAddr;

use garboard_api::conditions::is_node_ready;
use k8s_openapi::api::core::v1::{self as core, NodeAddress, Taint};
use serde_json::{Value, json};

use super::{ID_SCHEME, Instance, State};
use crate::local::KIND_LABEL;

/// The taint with which a kubelet registers when it expects a cloud controller.
pub const UNINITIALIZED: &str = "node.cloudprovider.kubernetes.io/uninitialized";
/// The taint of a Node whose instance is stopped.
pub const SHUTDOWN: &str = "node.cloudprovider.kubernetes.io/shutdown";
const PROVIDED_IP: &str = "alpha.kubernetes.io/provided-node-ip";
const UNBALANCED: &str = "node.kubernetes.io/exclude-from-external-load-balancers";

/// What is read of a Node.
#[derive(Clone, Debug, PartialEq)]
pub struct Node {
    /// Its name.
    pub name: String,
    /// Its UID.
    pub uid: String,
    /// The version that was read, on which every write depends.
    pub version: String,
    /// Whether its Ready condition is True.
    pub is_ready: bool,
    id: Option<String>,
    provided_ips: Option<String>,
    is_unbalanced: bool,
    taints: Vec<Taint>,
    addresses: Vec<NodeAddress>,
}

/// The next thing to do. A write brings the Node up again, for the one after.
#[derive(Debug, PartialEq)]
pub enum Step {
    /// Apply this merge patch.
    Patch(Value),
    /// Apply this one to the status.
    PatchStatus(Value),
    /// Delete the Node.
    Delete,
    /// Nothing can be done, for this reason.
    Warn(String),
}

impl Node {
    /// Nothing for one that is simulated, or another cloud's.
    pub fn read(core::Node { metadata, spec, status }: core::Node) -> Option<Self> {
        let (labels, spec, status) =
            (metadata.labels.unwrap_or_default(), spec.unwrap_or_default(), status.unwrap_or_default());
        let id = spec.provider_id.filter(|id| !id.is_empty());
        if labels.get(KIND_LABEL).is_some_and(|kind| kind == "simulated")
            || id.as_ref().is_some_and(|id| !id.starts_with(ID_SCHEME))
        {
            return None;
        }
        Some(Self {
            name: metadata.name?,
            uid: metadata.uid?,
            version: metadata.resource_version?,
            is_ready: is_node_ready(&status),
            id,
            provided_ips: metadata.annotations.and_then(|mut annotations| annotations.remove(PROVIDED_IP)),
            is_unbalanced: labels.contains_key(UNBALANCED),
            taints: spec.taints.unwrap_or_default(),
            addresses: status.addresses.unwrap_or_default(),
        })
    }

    /// The ID of its instance, if load balancers may send to it.
    pub(super) fn balanced_id(&self) -> Option<&String> {
        self.id.as_ref().filter(|_| !self.is_unbalanced)
    }

    /// `instances` must have been listed after the Node was read, or a new one would pass for gone.
    pub fn next(&self, instances: &[Instance]) -> Option<Step> {
        let is_its = |it: &&Instance| self.id.as_ref().map_or(it.name == self.name, |id| it.id == *id);
        let Some(instance) = instances.iter().find(is_its) else {
            return match self.is_ready {
                true => self.has(UNINITIALIZED).then(|| Step::Warn("The local cloud has no such instance.".into())),
                false => Some(Step::Delete),
            };
        };
        match (self.is_ready, instance.state, self.has(SHUTDOWN)) {
            (true, _, true) => Some(Step::Patch(json!({ "spec": { "taints": self.taints_but(SHUTDOWN) } }))),
            (false, State::Stopped, false) => {
                let mut taints = json!(self.taints);
                taints.as_array_mut()?.push(json!({ "key": SHUTDOWN, "effect": "NoSchedule" }));
                Some(Step::Patch(json!({ "spec": { "taints": taints } })))
            }
            // What it says of itself may be from before its network moved.
            (_, State::Stopped, _) => None,
            _ => self.describe(instance),
        }
    }

    fn describe(&self, instance: &Instance) -> Option<Step> {
        let addresses = match self.addresses_of(instance) {
            Ok(addresses) => addresses,
            Err(cause) => return Some(Step::Warn(cause)),
        };
        if self.has(UNINITIALIZED) || self.id.is_none() {
            let labels = json!({
                "topology.kubernetes.io/region": instance.region,
                "topology.kubernetes.io/zone": instance.zone,
                "node.kubernetes.io/instance-type": instance.type_,
            });
            // One write, so that no pod is scheduled before the labels are there.
            let spec = json!({ "providerID": instance.id, "taints": self.taints_but(UNINITIALIZED) });
            return Some(Step::Patch(json!({ "metadata": { "labels": labels }, "spec": spec })));
        }
        (self.addresses != addresses).then(|| Step::PatchStatus(json!({ "status": { "addresses": addresses } })))
    }

    /// The instance's addresses, or those of them that the kubelet names.
    fn addresses_of(&self, instance: &Instance) -> Result<Vec<NodeAddress>, String> {
        let own = |text: &str| text.trim().parse().ok().filter(|ip: &IpAddr| instance.addresses.contains(ip));
        let ips = match &self.provided_ips {
            None => instance.addresses.clone(),
            Some(text) => text.split(',').map(own).collect::<Option<_>>().ok_or_else(|| {
                let own = Vec::from_iter(instance.addresses.iter().map(IpAddr::to_string)).join(",");
                format!("The annotation {PROVIDED_IP} names no address of this instance; set it to {own}.")
            })?,
        };
        let internal = ips.iter().map(|ip| ("InternalIP", ip.to_string()));
        let all = internal.chain([("Hostname", instance.name.clone())]);
        Ok(all.map(|(type_, address)| NodeAddress { type_: type_.into(), address }).collect())
    }

    fn has(&self, key: &str) -> bool {
        self.taints.iter().any(|taint| taint.key == key)
    }

    fn taints_but(&self, key: &str) -> Vec<&Taint> {
        self.taints.iter().filter(|taint| taint.key != key).collect()
    }
}
