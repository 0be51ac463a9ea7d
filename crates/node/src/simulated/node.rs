//! What a simulated Node says of itself.

use garboard_machines::local::KIND_LABEL;
use ipnet::Ipv4Net;
use jiff::Timestamp;
use k8s_openapi::api::core::v1::Node;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::ResourceExt;
use serde_json::{Value, json};

use super::Simulated;

const KIND: &str = "simulated";
const ARCHITECTURE: &str = if cfg!(target_arch = "aarch64") { "arm64" } else { "amd64" };

/// A healthy node's conditions: type, status and reason.
const HEALTHY: [(&str, &str, &str); 4] = [
    ("MemoryPressure", "False", "KubeletHasSufficientMemory"),
    ("DiskPressure", "False", "KubeletHasNoDiskPressure"),
    ("PIDPressure", "False", "KubeletHasSufficientPID"),
    ("Ready", "True", "KubeletReady"),
];

/// What decisions read of a Node.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Seen {
    pub uid: String,
    version: String,
    pub is_simulated: bool,
    is_deleting: bool,
    subnet: Option<Ipv4Net>,
    address: String,
    kubelet_version: String,
    /// The types of the conditions that are not as in a healthy node.
    ailments: Vec<&'static str>,
}

impl Seen {
    /// Whether this is the Node of `wanted`. A Node's subnet cannot change, so one with another is a namesake.
    pub(super) fn stands_for(&self, wanted: &Simulated) -> bool {
        self.is_simulated && self.subnet == Some(wanted.pods.trunc())
    }

    pub(super) fn is_healthy(&self) -> bool {
        self.ailments.is_empty()
    }
}

pub(super) fn see(node: Node) -> Seen {
    let is_simulated = node.labels().get(KIND_LABEL).is_some_and(|kind| kind == KIND);
    let status = node.status.unwrap_or_default();
    let has = |type_, wanted| status.conditions.iter().flatten().any(|c| c.type_ == type_ && c.status == wanted);
    let ailments =
        HEALTHY.iter().filter(|(type_, status, _)| !has(*type_, *status)).map(|(type_, ..)| *type_).collect();
    let address = status.addresses.into_iter().flatten().find(|address| address.type_ == "InternalIP");
    Seen {
        uid: node.metadata.uid.unwrap_or_default(),
        version: node.metadata.resource_version.unwrap_or_default(),
        is_simulated,
        is_deleting: node.metadata.deletion_timestamp.is_some(),
        subnet: node.spec.and_then(|spec| spec.pod_cidr?.parse().ok()),
        address: address.map(|address| address.address).unwrap_or_default(),
        kubelet_version: status.node_info.map(|info| info.kubelet_version).unwrap_or_default(),
        ailments,
    }
}

#[derive(Debug, PartialEq)]
pub(super) enum Step {
    Create(Value),
    /// Patch the status.
    Report(Value),
    Delete {
        version: String,
    },
    /// Its name belongs to a Node that is not simulated.
    Yield,
}

pub(super) fn step(wanted: Option<&Simulated>, seen: Option<&Seen>, kubelet: &str, now: Timestamp) -> Option<Step> {
    match (wanted, seen) {
        (None, None) => None,
        (Some(wanted), None) => Some(Step::Create(object(wanted, kubelet, now))),
        (_, Some(seen)) if !seen.is_simulated => wanted.map(|_| Step::Yield),
        (Some(wanted), Some(seen)) if seen.stands_for(wanted) => {
            let is_current =
                seen.is_healthy() && seen.kubelet_version == kubelet && seen.address == wanted.address.to_string();
            (!is_current).then(|| {
                let status = status(wanted, kubelet, &seen.ailments, now);
                Step::Report(json!({ "metadata": { "resourceVersion": seen.version }, "status": status }))
            })
        }
        (_, Some(seen)) => (!seen.is_deleting).then(|| Step::Delete { version: seen.version.clone() }),
    }
}

/// Labels are set here only, so that a node can be given another role.
fn object(node: &Simulated, kubelet: &str, now: Timestamp) -> Value {
    let labels = json!({
        KIND_LABEL: KIND,
        "node-role.kubernetes.io/worker": "",
        "kubernetes.io/hostname": node.name,
        "kubernetes.io/os": "linux",
        "kubernetes.io/arch": ARCHITECTURE,
    });
    json!({
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": { "name": node.name, "labels": labels },
        "spec": { "podCIDR": node.pods.trunc(), "podCIDRs": [node.pods.trunc()] },
        "status": status(node, kubelet, &HEALTHY.map(|(type_, ..)| type_), now),
    })
}

fn status(node: &Simulated, kubelet: &str, changed: &[&str], now: Timestamp) -> Value {
    let conditions = HEALTHY.iter().filter(|(type_, ..)| changed.contains(type_)).map(|(type_, status, reason)| {
        json!({
            "type": type_,
            "status": status,
            "reason": reason,
            "message": "the node is simulated",
            "lastHeartbeatTime": Time(now),
            "lastTransitionTime": Time(now),
        })
    });
    let capacity = json!({ "cpu": "32", "memory": "128Gi", "ephemeral-storage": "500Gi", "pods": "250" });
    json!({
        "conditions": conditions.collect::<Value>(),
        "addresses": [{ "type": "InternalIP", "address": node.address }, { "type": "Hostname", "address": node.name }],
        "capacity": capacity,
        "allocatable": capacity,
        "nodeInfo": {
            "kubeletVersion": kubelet,
            "operatingSystem": "linux",
            "architecture": ARCHITECTURE,
            "osImage": "Simulated",
            "containerRuntimeVersion": "simulated://0",
        },
    })
}

#[cfg(test)]
pub(super) mod tests {
    use super::*;

    const NOW: Timestamp = Timestamp::UNIX_EPOCH;

    pub fn wanted(subnet: &str) -> Simulated {
        Simulated { name: "a".into(), address: [10, 0, 0, 2].into(), pods: subnet.parse().unwrap() }
    }

    pub fn created(wanted: &Simulated, edit: impl FnOnce(&mut Value)) -> Seen {
        let mut node = object(wanted, "v1", NOW);
        edit(&mut node);
        see(serde_json::from_value(node).unwrap())
    }

    #[test]
    fn a_node_is_reported_only_when_its_status_is_off() {
        let wanted = wanted("10.128.0.0/24");
        let settled = created(&wanted, |_| ());
        assert_eq!(step(Some(&wanted), Some(&settled), "v1", NOW), None);
        assert!(matches!(step(Some(&wanted), Some(&settled), "v2", NOW), Some(Step::Report(_))));

        let unknown = created(&wanted, |node| node["status"]["conditions"][3]["status"] = json!("Unknown"));
        let Some(Step::Report(patch)) = step(Some(&wanted), Some(&unknown), "v1", NOW) else { panic!() };
        let [ready] = &patch["status"]["conditions"].as_array().unwrap()[..] else { panic!("{patch}") };
        assert_eq!((&ready["type"], &ready["status"]), (&json!("Ready"), &json!("True")));
    }

    #[test]
    fn only_simulated_nodes_are_deleted() {
        let (old, moved) = (wanted("10.128.0.0/24"), wanted("10.128.1.0/24"));
        let real = created(&old, |node| node["metadata"]["labels"][KIND_LABEL] = json!("real"));
        for (wanted, for_real) in [(None, None), (Some(&moved), Some(Step::Yield))] {
            assert!(matches!(step(wanted, Some(&created(&old, |_| ())), "v1", NOW), Some(Step::Delete { .. })));
            assert_eq!(step(wanted, Some(&real), "v1", NOW), for_real);
        }
    }
}
