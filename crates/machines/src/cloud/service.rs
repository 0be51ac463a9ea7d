//! What the cloud controller does about a Service.

use std::collections::BTreeSet;
use std::net::Ipv4Addr;

use k8s_openapi::api::core::v1::{self as core, LoadBalancerIngress, ServiceSpec};
use k8s_openapi::api::discovery::v1::EndpointSlice;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde_json::{Value, json};

use super::node::Node;
use super::{Balancer, Wish};

const FINALIZER: &str = "service.kubernetes.io/load-balancer-cleanup";
const SOURCE_RANGES: &str = "service.beta.kubernetes.io/load-balancer-source-ranges";

/// What is read of a Service.
#[derive(Clone, Debug, PartialEq)]
pub struct Service {
    /// Its namespace.
    pub namespace: String,
    /// Its name.
    pub name: String,
    /// Its UID, which is the name of its load balancer.
    pub uid: String,
    /// The version that was read, on which every write depends.
    pub version: String,
    /// Whether only nodes with one of its pods may take its traffic.
    pub is_local: bool,
    demand: Demand,
    finalizers: Vec<String>,
    ingress: Vec<LoadBalancerIngress>,
}

#[derive(Clone, Debug, PartialEq)]
enum Demand {
    /// It is being deleted, or has another type now.
    Nothing,
    Refused(String),
    Address(Option<Ipv4Addr>),
}

/// What is read of an EndpointSlice.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Slice {
    namespace: String,
    service: String,
    /// Those with a ready endpoint.
    nodes: BTreeSet<String>,
}

/// The next thing to do.
#[derive(Debug, PartialEq)]
pub enum Step {
    /// Apply this merge patch.
    Patch(Value),
    /// Apply this one to the status.
    PatchStatus(Value),
    /// Create or change its load balancer.
    Ensure(Wish),
    /// Delete that.
    Release,
    /// Nothing can be done, for this reason.
    Warn(String),
}

impl Slice {
    /// Nothing for one that belongs to no Service.
    pub fn read(slice: EndpointSlice) -> Option<Self> {
        let ready =
            slice.endpoints.into_iter().filter(|it| it.conditions.as_ref().and_then(|it| it.ready) != Some(false));
        Some(Self {
            namespace: slice.metadata.namespace?,
            service: slice.metadata.labels?.remove("kubernetes.io/service-name")?,
            nodes: ready.filter_map(|endpoint| endpoint.node_name).collect(),
        })
    }
}

impl Service {
    /// Nothing for one that is of another class, or that neither wants a load balancer nor has had one.
    pub fn read(core::Service { metadata, spec, status }: core::Service) -> Option<Self> {
        let spec = spec.filter(|spec| spec.load_balancer_class.is_none())?;
        let (demand, finalizers) = (demand(&metadata, &spec), metadata.finalizers.unwrap_or_default());
        if demand == Demand::Nothing && !finalizers.iter().any(|name| name == FINALIZER) {
            return None;
        }
        Some(Self {
            namespace: metadata.namespace?,
            name: metadata.name?,
            uid: metadata.uid?,
            version: metadata.resource_version?,
            is_local: spec.external_traffic_policy.as_deref() == Some("Local"),
            demand,
            finalizers,
            ingress: status.and_then(|status| status.load_balancer?.ingress).unwrap_or_default(),
        })
    }

    /// The IDs of the instances that may take its traffic.
    pub fn instances<'a>(
        &self,
        nodes: impl Iterator<Item = &'a Node>,
        slices: impl Iterator<Item = &'a Slice> + Clone,
    ) -> BTreeSet<String> {
        let own = slices.filter(|slice| slice.service == self.name && slice.namespace == self.namespace);
        let able = nodes.filter(|node| !self.is_local || own.clone().any(|slice| slice.nodes.contains(&node.name)));
        able.filter_map(Node::balanced_id).cloned().collect()
    }

    /// The finalizer comes before the load balancer and goes after it, so that a crash leaks none.
    pub fn next(&self, balancer: Option<&Balancer>, instances: &BTreeSet<String>) -> Option<Step> {
        let others = || self.finalizers.iter().map(String::as_str).filter(|name| *name != FINALIZER);
        let finalizers = |names: Vec<&str>| Some(Step::Patch(json!({ "metadata": { "finalizers": names } })));
        let serves =
            |it: &Balancer, asked: Option<_>| it.instances == *instances && asked.is_none_or(|ip| ip == it.address);
        match (&self.demand, balancer) {
            (Demand::Nothing | Demand::Refused(_), Some(_)) => Some(Step::Release),
            (Demand::Nothing, None) => self.publish(None).or_else(|| finalizers(others().collect())),
            (Demand::Refused(cause), None) => self.publish(None).or_else(|| Some(Step::Warn(cause.clone()))),
            (Demand::Address(_), _) if others().count() == self.finalizers.len() => {
                finalizers(others().chain([FINALIZER]).collect())
            }
            (Demand::Address(asked), Some(balancer)) if serves(balancer, *asked) => {
                self.publish(Some(balancer.address))
            }
            (Demand::Address(asked), _) => Some(Step::Ensure(Wish { address: *asked, instances: instances.clone() })),
        }
    }

    /// Notes that the cloud has refused its wish. It makes do with the load balancer that it has, if any.
    pub fn take_refusal(&mut self, cause: &str, balancer: Option<&Balancer>) {
        self.demand = match (&self.demand, balancer) {
            (Demand::Address(Some(_)), Some(_)) => Demand::Address(None),
            _ => Demand::Refused(cause.into()),
        };
    }

    /// In the mode `VIP`, kube-proxy takes the address's traffic, and applies the source ranges and the policy.
    fn publish(&self, address: Option<Ipv4Addr>) -> Option<Step> {
        let entry = |ip: Ipv4Addr| LoadBalancerIngress {
            ip: Some(ip.to_string()),
            ip_mode: Some("VIP".into()),
            ..Default::default()
        };
        let ingress = Vec::from_iter(address.map(entry));
        (self.ingress != ingress)
            .then(|| Step::PatchStatus(json!({ "status": { "loadBalancer": { "ingress": ingress } } })))
    }
}

fn demand(metadata: &ObjectMeta, spec: &ServiceSpec) -> Demand {
    let refused = |cause: &str| Demand::Refused(cause.into());
    let has_annotation = metadata.annotations.as_ref().is_some_and(|all| all.contains_key(SOURCE_RANGES));
    if metadata.deletion_timestamp.is_some() || spec.type_.as_deref() != Some("LoadBalancer") {
        Demand::Nothing
    } else if spec.ip_families.as_ref().is_some_and(|families| !families.iter().any(|family| family == "IPv4")) {
        refused("The local cloud has IPv4 only; add that to spec.ipFamilies.")
    } else if has_annotation && spec.load_balancer_source_ranges.as_ref().is_none_or(Vec::is_empty) {
        refused(&format!("The annotation {SOURCE_RANGES} is not enforced; use spec.loadBalancerSourceRanges."))
    } else {
        let asked = spec.load_balancer_ip.as_deref().filter(|text| !text.is_empty()).map(str::parse).transpose();
        asked.map_or_else(|_| refused("spec.loadBalancerIP is no IPv4 address; correct or remove it."), Demand::Address)
    }
}
