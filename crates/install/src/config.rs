//! What the release engine works from in a cluster that no install-config describes.

use garboard_release::install_config::{ClusterIdentity, InstallConfig};
use garboard_release::{LoadError, Release, Sources};
use ipnet::IpNet;
use semver::Version;
use serde_json::{Value, json};
use uuid::Uuid;

use crate::{Features, Installation};

/// What the cluster says of itself.
#[derive(Clone, Debug, Default)]
pub struct Found {
    /// The UID of `kube-system`.
    pub id: Uuid,
    /// Where pods reach the API server.
    pub api_url: String,
    /// The minor version of Kubernetes.
    pub minor: u64,
    /// The ranges of Services.
    pub services: Vec<IpNet>,
    /// The ranges that Nodes have for their pods.
    pub pods: Vec<IpNet>,
}

/// The default cluster release, and the configuration that its engine creates whenever that is missing.
pub fn sources(features: &Features, found: &Found) -> Result<Sources, LoadError> {
    let identity = ClusterIdentity { cluster_id: found.id, api_url: found.api_url.clone() };
    let mut config = InstallConfig::minimal("cluster").objects(&identity);
    let kinds = ["ClusterVersion", "FeatureGate", "Infrastructure", "Network", "Proxy"];
    config.retain(|object| kinds.iter().any(|kind| object["kind"] == *kind));
    for network in config.iter_mut().filter(|object| object["kind"] == "Network") {
        let pods = Vec::from_iter(covering(&found.pods).map(|range| json!({ "cidr": range })));
        let ranges = json!({ "clusterNetwork": pods, "serviceNetwork": found.services });
        (network["spec"], network["status"]) = (ranges.clone(), ranges);
    }
    let acks = json!({ "name": "admin-acks", "namespace": "openshift-config" });
    config.push(json!({ "apiVersion": "v1", "kind": "ConfigMap", "metadata": acks }));
    // OpenShift 4.20 is built on Kubernetes 1.33, and the two have kept step.
    let release = Release::empty(Version::new(4, found.minor.saturating_sub(13), 0));
    let installed: Vec<(String, Value)> = Installation::first(features.clone(), String::new()).objects()?;
    Sources::beside(installed, release, config)
}

/// For each family, the smallest range that holds all of `ranges`, widened to what clusters usually divide.
fn covering(ranges: &[IpNet]) -> impl Iterator<Item = IpNet> {
    [(true, 16), (false, 56)].into_iter().filter_map(|(is_ipv4, usual)| {
        let family = || ranges.iter().filter(|range| range.addr().is_ipv4() == is_ipv4);
        let mut wider = std::iter::successors(family().next().copied(), IpNet::supernet);
        wider.find(|range| range.prefix_len() <= usual && family().all(|part| range.contains(part)))
    })
}
