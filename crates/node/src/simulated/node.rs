//! What a simulated Node says of itself.

use std::hash::{DefaultHasher, Hash, Hasher};

use garboard_machines::local::KIND_LABEL;
use garboard_machines::protocol::Exchange;
use ipnet::Ipv4Net;
use jiff::Timestamp;
use k8s_openapi::api::core::v1::Node;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::ResourceExt;
use serde_json::{Value, json};
use uuid::Uuid;

use super::{Simulated, UPDATE_DELAY, UPDATE_FAILURE};

/// On a Node, with the value `true`: its Ready is Unknown, and it does nothing.
pub const UNREACHABLE: &str = "simulation.garboard.internal/unreachable";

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
    pub version: String,
    pub is_simulated: bool,
    is_deleting: bool,
    subnet: Option<Ipv4Net>,
    address: String,
    kubelet_version: String,
    /// The types of the conditions that are not as in a healthy node.
    ailments: Vec<&'static str>,
    is_ready_unknown: bool,
    pub boot_id: String,
    pub exchange: Exchange,
    pub update_delay: Option<String>,
    pub update_failure: Option<String>,
    pub is_unreachable: bool,
}

impl Seen {
    /// Whether this is the Node of `wanted`. A Node's subnet cannot change, so one with another is a namesake.
    pub(super) fn stands_for(&self, wanted: &Simulated) -> bool {
        self.is_simulated && self.subnet == Some(wanted.pods.trunc())
    }

    pub(super) fn is_healthy(&self) -> bool {
        self.ailments.is_empty() && !self.is_unreachable
    }
}

pub(super) fn see(node: Node) -> Seen {
    let is_simulated = node.labels().get(KIND_LABEL).is_some_and(|kind| kind == KIND);
    let status = node.status.unwrap_or_default();
    let has = |type_, wanted| status.conditions.iter().flatten().any(|c| c.type_ == type_ && c.status == wanted);
    let ailments =
        HEALTHY.iter().filter(|(type_, status, _)| !has(*type_, *status)).map(|(type_, ..)| *type_).collect();
    let is_ready_unknown = has("Ready", "Unknown");
    let (mut annotations, info) = (node.metadata.annotations.unwrap_or_default(), status.node_info.unwrap_or_default());
    let address = status.addresses.into_iter().flatten().find(|address| address.type_ == "InternalIP");
    Seen {
        uid: node.metadata.uid.unwrap_or_default(),
        version: node.metadata.resource_version.unwrap_or_default(),
        is_simulated,
        is_deleting: node.metadata.deletion_timestamp.is_some(),
        subnet: node.spec.and_then(|spec| spec.pod_cidr?.parse().ok()),
        address: address.map(|address| address.address).unwrap_or_default(),
        kubelet_version: info.kubelet_version,
        ailments,
        is_ready_unknown,
        boot_id: info.boot_id,
        exchange: Exchange::of(&annotations),
        update_delay: annotations.remove(UPDATE_DELAY),
        update_failure: annotations.remove(UPDATE_FAILURE),
        is_unreachable: annotations.get(UNREACHABLE).is_some_and(|value| value == "true"),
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
        (Some(wanted), Some(seen)) if seen.stands_for(wanted) && seen.is_unreachable => {
            (!seen.is_ready_unknown).then(|| unready(seen, "Unknown", "NodeStatusUnknown", "is unreachable", now))
        }
        (Some(wanted), Some(seen)) if seen.stands_for(wanted) => {
            let is_current =
                seen.is_healthy() && seen.kubelet_version == kubelet && seen.address == wanted.address.to_string();
            (!is_current).then(|| report(seen, status(wanted, kubelet, &seen.ailments, now)))
        }
        (_, Some(seen)) => (!seen.is_deleting).then(|| Step::Delete { version: seen.version.clone() }),
    }
}

pub(super) fn go_down(seen: &Seen, now: Timestamp) -> Step {
    unready(seen, "False", "KubeletNotReady", "is rebooting", now)
}

pub(super) fn come_up(wanted: &Simulated, seen: &Seen, kubelet: &str, now: Timestamp) -> Step {
    report(seen, booted(wanted, kubelet, now))
}

fn report(seen: &Seen, status: Value) -> Step {
    Step::Report(json!({ "metadata": { "resourceVersion": seen.version }, "status": status }))
}

fn unready(seen: &Seen, status: &str, reason: &str, what: &str, now: Timestamp) -> Step {
    let ready = json!({
        "type": "Ready", "status": status, "reason": reason, "message": format!("the simulated node {what}"),
        "lastHeartbeatTime": Time(now), "lastTransitionTime": Time(now),
    });
    report(seen, json!({ "conditions": [ready] }))
}

/// The status of a node that has just booted.
fn booted(node: &Simulated, kubelet: &str, now: Timestamp) -> Value {
    let (mut status, mut hasher) =
        (status(node, kubelet, &HEALTHY.map(|(type_, ..)| type_), now), DefaultHasher::new());
    node.name.hash(&mut hasher);
    status["nodeInfo"]["bootID"] = json!(Uuid::from_u64_pair(hasher.finish(), now.as_nanosecond() as u64));
    status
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
        "status": booted(node, kubelet, now),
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
    fn an_unreachable_node_is_reported_once_and_then_left_so() {
        let wanted = wanted("10.128.0.0/24");
        let step_when = |ready: &str| {
            let seen = created(&wanted, |node| {
                node["metadata"]["annotations"][UNREACHABLE] = json!("true");
                node["status"]["conditions"][3]["status"] = json!(ready);
            });
            step(Some(&wanted), Some(&seen), "v1", NOW)
        };
        let Some(Step::Report(patch)) = step_when("True") else { panic!() };
        assert_eq!((&patch["status"]["conditions"][0]["status"], step_when("Unknown")), (&json!("Unknown"), None));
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
