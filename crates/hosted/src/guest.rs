//! The guest as its own `platform` sees it: what it is made from, and what it says of itself.

use std::collections::{BTreeMap, BTreeSet};
use std::net::{Ipv4Addr, SocketAddrV4};

use garboard_api::conditions;
use garboard_api::config::{ClusterOperator, ClusterVersion, UpdateState};
use garboard_api::hypershift::{ApiEndpoint, GuestReport, HostedCluster, PoolReport};
use garboard_machines::addressing::Addressing;
use garboard_release::install_config::{ClusterIdentity, InstallConfig};
use garboard_release::{Bundle, Image, NodeWorkloads, Payload, Profile, Release, Sources, capability};
use ipnet::Ipv4Net;
use k8s_openapi::api::core::v1::Node;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::credentials::API_HOST;
use crate::release::{DNS, Pinned};
use crate::{LOCAL_CLOUD, Plane, claim, publishing};

/// The identity that applies the platform release before any other has its permissions.
pub const BOOTSTRAPPER: &str = "bootstrapper";
/// The one that reads how the guest is doing.
pub const REPORTER: &str = "reporter";
/// The identities of `base`.
pub const BASE_CONTROLLERS: [&str; 4] = ["base", "scc-admission", "namespace-security", "cluster-quota"];
/// Those of a guest's `platform`.
pub const PLATFORM_CONTROLLERS: [&str; 12] = [
    "platform",
    "release-applier",
    "projects",
    "approver",
    "signer",
    "cloud-operator",
    "pools",
    "ipsec",
    BOOTSTRAPPER,
    "routes",
    "service-ca",
    REPORTER,
];

/// On a guest's Node, the name of its NodePool.
pub const POOL_LABEL: &str = "hypershift.openshift.io/nodePool";

pub(crate) const CHARTER: &str = "charter.json";
/// Stands for the API server's address where none is known.
pub const NOWHERE: Ipv4Addr = Ipv4Addr::new(172, 20, 0, 1);
const FORMAT: u32 = 1;
const LONGEST_MESSAGE: usize = 2000;

fn install_config_text(cluster: &HostedCluster) -> String {
    let (spec, networking) = (&cluster.spec, cluster.spec.networking.clone().unwrap_or_default());
    let dns = spec.dns.clone().unwrap_or_default();
    let name = dns
        .base_domain_prefix
        .filter(|it| !it.is_empty())
        .unwrap_or_else(|| claim::shortened(claim::key(cluster).1, 63));
    let entries = |ranges: &[garboard_api::hypershift::AddressRange]| {
        Vec::from_iter(ranges.iter().map(|range| json!({ "cidr": range.cidr, "hostPrefix": range.host_prefix })))
    };
    // Without one, the installer's default could clash with the networks that are given.
    let machines = Some(entries(&networking.machine_network)).filter(|it| !it.is_empty());
    let features = spec.extra.get("configuration").map(|it| &it["featureGate"]["featureSet"]).filter(|it| **it != "");
    let config = json!({
        "apiVersion": "v1",
        "metadata": { "name": name },
        "baseDomain": Some(dns.base_domain).filter(|it| !it.is_empty()).unwrap_or_else(|| "garboard.localhost".into()),
        "platform": { "none": {} },
        "featureSet": features,
        "networking": {
            "networkType": networking.network_type,
            "machineNetwork": machines.unwrap_or_else(|| vec![json!({ "cidr": "192.0.2.0/24" })]),
            "clusterNetwork": entries(&networking.cluster_network),
            "serviceNetwork": Vec::from_iter(networking.service_network.iter().map(|range| &range.cidr)),
        },
    });
    garboard_cloud::object::without_blanks(config).to_string()
}

/// The install-config that means the same, so that a guest is checked and made as any cluster is.
pub(crate) fn install_config(cluster: &HostedCluster) -> Result<InstallConfig, String> {
    InstallConfig::read(install_config_text(cluster).as_bytes()).map_err(|error| error.to_string())
}

/// A guest's networks, for nodes on the network `machines`.
pub(crate) fn addressing(config: &InstallConfig, machines: Ipv4Net) -> Addressing {
    let (pods, host_prefix) = config.ipv4_pod_network();
    Addressing { machines, pods, host_prefix, services: config.ipv4_service_network(), ipv6_nodes: false }
}

/// The cloud controller runs in the plane, so the guest has no operator for it.
fn capabilities(cluster: &HostedCluster) -> BTreeSet<String> {
    let asked = cluster.spec.capabilities.clone().unwrap_or_default();
    let usual = capability::known(&BTreeSet::new())
        .into_iter()
        .filter(|name| !["baremetal", garboard_cloud::CAPABILITY].contains(name));
    usual.map(String::from).chain(asked.enabled).filter(|name| !asked.disabled.contains(name)).collect()
}

/// All that a guest's `platform` is told, beside its credentials.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Charter {
    format: u32,
    /// The namespace and name of its HostedControlPlane.
    pub control_plane: (String, String),
    /// Where it is published.
    pub endpoint: ApiEndpoint,
    /// Its release.
    pub release: Pinned,
    /// Its additional certificate authorities.
    pub trust_bundle: Option<String>,
    install_config: String,
    cluster_id: String,
    capabilities: BTreeSet<String>,
    /// Laid over Infrastructure.
    infrastructure: Value,
    dns_image: String,
}

impl Charter {
    pub(crate) fn new(plane: &Plane<'_>, endpoint: &ApiEndpoint, dns: &Image) -> Self {
        let cluster = plane.settings.cluster;
        let spec = &cluster.spec;
        let type_ = if plane.settings.provider.is_some() { spec.platform.type_.as_str() } else { "None" };
        let external = |fields: Value| (type_ == LOCAL_CLOUD).then_some(fields);
        let infrastructure = json!({
            "spec": { "platformSpec": { "type": type_, "external": external(json!({ "platformName": "garboard" })) } },
            "status": {
                "controlPlaneTopology": "External",
                "infrastructureTopology": spec.infrastructure_availability_policy.as_deref().unwrap_or("SingleReplica"),
                "infrastructureName": spec.infra_id,
                "platform": type_,
                "platformStatus": { "type": type_, "external": external(json!({ "cloudControllerManager": { "state": "External" } })) },
            },
        });
        Self {
            format: FORMAT,
            control_plane: (plane.place.namespace.into(), claim::key(cluster).1.into()),
            endpoint: endpoint.clone(),
            // What it was asked for as is no reason to restart.
            release: Pinned { requested: String::new(), ..plane.release.clone() },
            trust_bundle: plane.settings.trust_bundle.clone(),
            install_config: install_config_text(cluster),
            cluster_id: spec.cluster_id.clone().unwrap_or_default(),
            capabilities: capabilities(cluster),
            infrastructure: garboard_cloud::object::without_blanks(infrastructure),
            dns_image: dns.to_string(),
        }
    }

    /// Reads the file.
    pub fn read(bytes: &[u8]) -> Result<Self, String> {
        let value: Value = serde_json::from_slice(bytes).map_err(|error| error.to_string())?;
        if value["format"].as_u64() > Some(FORMAT.into()) {
            return Err("it is from a newer Garboard; use a release with that one's image".into());
        }
        serde_json::from_value(value).map_err(|error| error.to_string())
    }

    /// What the release engine works from. `payload` has the release's files, and nodes reach the endpoint at `address`.
    pub fn sources(&self, payload: Option<&Payload>, address: Ipv4Addr) -> Result<Sources, Box<dyn std::error::Error>> {
        let Pinned { image, version, images, .. } = &self.release;
        let release = match payload {
            Some(payload) => Release::load_image(payload, Profile::IbmCloudManaged, image)?,
            None => Release::of_images(version.clone(), images.clone()),
        };
        let config = InstallConfig::read(self.install_config.as_bytes())?;
        let api_url = publishing::url(&self.endpoint.host, self.endpoint.port);
        let mut objects =
            config.objects(&ClusterIdentity { cluster_id: self.cluster_id.parse::<uuid::Uuid>()?, api_url });
        for object in &mut objects {
            match object["kind"].as_str() {
                Some("ClusterVersion") => {
                    object["spec"]["capabilities"] =
                        json!({ "baselineCapabilitySet": "None", "additionalEnabledCapabilities": self.capabilities });
                }
                Some("Infrastructure") => {
                    for part in ["spec", "status"] {
                        let fields = self.infrastructure[part].as_object().into_iter().flatten();
                        fields.for_each(|(key, value)| object[part][key] = value.clone());
                    }
                }
                _ => {}
            }
        }
        let workloads = NodeWorkloads {
            dns_address: addressing(&config, Ipv4Net::default()).dns(),
            dns_image: Release::of_images(version.clone(), [(DNS.into(), self.dns_image.clone())].into())
                .image_for(DNS)?,
            api_address: SocketAddrV4::new(address, self.endpoint.port.try_into()?),
            api_host: API_HOST,
        };
        Ok(Sources::new(release, objects, Bundle::default())?.as_guest(&workloads)?)
    }
}

/// A Node that is Ready: the NodePool that it is in, if any.
pub fn ready_node(node: Node) -> Option<Option<String>> {
    let is_ready = node.status.as_ref().is_some_and(conditions::is_node_ready);
    let is_awaited = node
        .spec
        .iter()
        .flat_map(|spec| spec.taints.iter().flatten())
        .any(|it| it.key == garboard_machines::cloud::node::UNINITIALIZED);
    (is_ready && !is_awaited).then(|| node.metadata.labels?.remove(POOL_LABEL))
}

/// What a guest with these objects says of itself. `nodes` has the pool of each that is [ready](ready_node).
pub fn report<'a>(
    version: Option<&ClusterVersion>,
    operators: impl IntoIterator<Item = &'a ClusterOperator>,
    nodes: impl IntoIterator<Item = &'a Option<String>>,
) -> GuestReport {
    let status = version.and_then(|version| version.status.clone()).unwrap_or_default();
    let is_available = |operator: &&ClusterOperator| {
        matches!(operator.metadata.name.as_deref(), Some("garboard-base" | "garboard-platform"))
            && operator.status.as_ref().is_some_and(|status| conditions::is_true(&status.conditions, "Available"))
    };
    let (mut pools, mut ready) = (BTreeMap::<&String, i32>::new(), 0);
    for pool in nodes {
        ready += 1;
        pool.iter().for_each(|pool| *pools.entry(pool).or_default() += 1);
    }
    let mut conditions = status.conditions;
    conditions.retain(|it| {
        ["Available", "Failing", "Progressing", "ReleaseAccepted", "Upgradeable"].contains(&it.type_.as_str())
    });
    conditions
        .iter_mut()
        .filter_map(|it| it.message.as_mut())
        .for_each(|message| *message = format!("{message:.LONGEST_MESSAGE$}"));
    GuestReport {
        release_image: Some(status.desired.image),
        is_applied: Some(status.history.first().is_some_and(|entry| entry.state == UpdateState::Completed)),
        is_served: Some(operators.into_iter().filter(is_available).count() == 2),
        conditions,
        pools: pools.into_iter().map(|(name, ready_nodes)| PoolReport { name: name.clone(), ready_nodes }).collect(),
        ready_nodes: Some(ready),
        unreached_node: None,
    }
}
