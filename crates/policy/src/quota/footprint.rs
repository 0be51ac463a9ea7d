//! What one object uses, as Kubernetes reckons it for a ResourceQuota.

use garboard_api::quantity::Quantity;
use serde_json::Value;

use super::kinds::{CLAIMS, COUNTED_BY_NAME, Kind, OF_CLASS, PODS, SERVICES};
use super::scope::Traits;
use super::{Usage, pod};

/// All that quotas need to know of an object.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Footprint {
    pub(super) usage: Usage,
    pub(super) traits: Traits,
}

impl Footprint {
    /// `object` is read only if the kind [needs whole objects](Kind::needs_whole_objects).
    pub fn of(kind: &Kind, object: &Value) -> Self {
        let (mut usage, traits) = match kind.0.as_str() {
            PODS => (pod::usage(object), pod::traits(object)),
            SERVICES => (service_usage(&object["spec"]), Traits::Other),
            CLAIMS => (claim_usage(object), claim_traits(object)),
            _ => (Usage::default(), Traits::Other),
        };
        usage.set(format!("count/{kind}"), Quantity::count(1));
        if COUNTED_BY_NAME.contains(&kind.0.as_str()) {
            usage.set(&kind.0, Quantity::count(1));
        }
        Self { usage, traits }
    }
}

pub(super) fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

/// A string other than the empty one.
pub(super) fn text(value: &Value) -> Option<&str> {
    value.as_str().filter(|text| !text.is_empty())
}

fn service_usage(spec: &Value) -> Usage {
    let ports = items(&spec["ports"]);
    let (node_ports, balancers) = match spec["type"].as_str() {
        Some("LoadBalancer") if spec["allocateLoadBalancerNodePorts"] == false => {
            (ports.filter(|port| port["nodePort"].as_u64().is_some_and(|number| number != 0)).count(), 1)
        }
        Some("LoadBalancer") => (ports.count(), 1),
        Some("NodePort") => (ports.count(), 0),
        _ => return Usage::default(),
    };
    let counts = [("services.nodeports", node_ports), ("services.loadbalancers", balancers)];
    counts.into_iter().map(|(name, count)| (name, Quantity::count(count))).collect()
}

fn claim_usage(claim: &Value) -> Usage {
    // A request can be lowered while the volume is still being expanded to the earlier one.
    let [requested, allocated] = [&claim["spec"]["resources"]["requests"], &claim["status"]["allocatedResources"]]
        .map(|list| Usage::of_json(list).amount("storage"));
    let storage = requested.max(allocated).rounded_up();
    let mut usage = Usage::from_iter([("requests.storage", storage)]);
    let annotated = claim["metadata"]["annotations"].get("volume.beta.kubernetes.io/storage-class");
    if let Some(class) = text(annotated.unwrap_or(&claim["spec"]["storageClassName"])) {
        usage.set(format!("{class}{OF_CLASS}requests.storage"), storage);
        usage.set(format!("{class}{OF_CLASS}{CLAIMS}"), Quantity::count(1));
    }
    usage
}

fn claim_traits(claim: &Value) -> Traits {
    let classes = [
        &claim["spec"]["volumeAttributesClassName"],
        &claim["status"]["currentVolumeAttributesClassName"],
        &claim["status"]["modifyVolumeStatus"]["targetVolumeAttributesClassName"],
    ];
    Traits::Claim { attributes_classes: classes.into_iter().filter_map(text).map(String::from).collect() }
}
