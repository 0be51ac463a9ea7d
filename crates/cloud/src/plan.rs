//! From what a cluster has to the objects that it should have.

use std::collections::{BTreeMap, BTreeSet};

use garboard_api::config::{Infrastructure, Proxy};
use garboard_release::{MissingImage, ObjectId, Release};
use serde_json::{Value, json};

use crate::layout::{CONTROLLER, Layout, Site};
use crate::object::{Kind, Object, Pod, Workload, digest};
use crate::platforms::{self, EXTERNAL};
use crate::{Facts, Provider, config, trust};

/// Objects as the API server has them.
pub type Live = BTreeMap<ObjectId, Value>;

/// What a plan is made from.
#[derive(Clone, Default)]
pub struct Snapshot {
    /// Infrastructure `cluster`.
    pub infrastructure: Infrastructure,
    /// Proxy `cluster`.
    pub proxy: Proxy,
    /// The Services' networks, the primary family first.
    pub service_networks: Vec<String>,
    /// The feature gates that are on.
    pub gates: BTreeSet<String>,
    /// The operating system's certificate authorities, in PEM.
    pub system_roots: String,
    /// Those of the [sources](Self::sources) that exist, and the objects in the controllers' namespace.
    pub live: Live,
}

impl Snapshot {
    /// Whether Infrastructure says what the platform is. For a moment after it is created, it does not.
    pub fn names_platform(&self) -> bool {
        platforms::type_of(&self.infrastructure).is_some()
    }

    /// The ConfigMaps that a plan reads outside the controllers' namespace.
    pub fn sources(&self) -> Vec<ObjectId> {
        let Some(provider) = Provider::of(&self.infrastructure) else { return Vec::new() };
        config::sources(provider, &self.infrastructure).chain(trust::source(&self.proxy)).collect()
    }

    pub(crate) fn facts(&self) -> Facts<'_> {
        Facts { infrastructure: &self.infrastructure, service_networks: &self.service_networks, gates: &self.gates }
    }
}

/// Why there is no plan. It lasts until somebody acts, and whatever runs is left as it is.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Fault {
    /// The release lacks an image.
    #[error(transparent)]
    Image(#[from] MissingImage),
    /// An object that configures the controller is unusable: its identity, and a cause and a next step.
    #[error("{0}: {1}")]
    Config(ObjectId, String),
}

/// The objects that the cluster should have, in the order in which to write them.
pub fn plan(snapshot: &Snapshot, release: &Release) -> Result<Vec<Object>, Fault> {
    let Some(platform) = platforms::of(&snapshot.infrastructure) else { return Ok(Vec::new()) };
    let provider = &platform.provider;
    let site = Site { provider, facts: snapshot.facts(), release };
    let Layout { controller, replicas, node_manager, mut objects } = (platform.layout)(&site)?;
    if site.facts.infrastructure_name().is_empty() {
        let cause = "status.infrastructureName is empty; set it, since cloud resources are named after it";
        return Err(Fault::Config(ObjectId::config("Infrastructure", "cluster"), cause.into()));
    }

    let mounted = BTreeSet::from_iter(node_manager.iter().chain([&controller]).flat_map(Pod::sources));
    if mounted.contains(&Kind::CONFIG_MAP.id(config::CONFIG_MAP)) {
        objects.push(config::config_map(provider, snapshot)?);
    }
    if mounted.contains(&Kind::CONFIG_MAP.id(trust::CONFIG_MAP)) {
        objects.push(trust::config_map(provider, snapshot)?);
    }

    let proxy = proxy_variables(&snapshot.proxy);
    let labels = |role: &str| json!({ format!("infrastructure.openshift.io/{role}"): provider.platform });
    let workload = |name, role: &str, pod: &Pod, objects: &[Object]| {
        let mut labels = labels(role);
        labels["k8s-app"] = json!(name);
        Workload { name, labels, config_hash: config_hash(pod, objects, &snapshot.live) }
    };
    let (controller_name, manager_name) = (site.controller_name(), format!("{}-cloud-node-manager", provider.name));
    let topology = snapshot.infrastructure.status.as_ref().and_then(|it| it.control_plane_topology.as_deref());
    let (replicas, port) = (if topology == Some("SingleReplica") { 1 } else { replicas }, controller.port());
    let deployment = workload(&controller_name, CONTROLLER, &controller, &objects);
    objects.push(deployment.deployment(controller.env(&proxy), replicas));
    if let Some(pod) = node_manager {
        objects.push(workload(&manager_name, "cloud-node-manager", &pod, &objects).daemon_set(pod.env(&proxy)));
    }

    // OpenShift names these two after the type, which on IBM Cloud is not the Deployment's prefix.
    let prefix = if provider.platform == EXTERNAL { provider.name } else { provider.platform };
    let name = format!("{}-{CONTROLLER}", prefix.to_lowercase());
    objects.extend((replicas > 1).then(|| Object::budget(&name, &labels(CONTROLLER))));
    objects.extend(port.map(|port| Object::service(&name, &labels(CONTROLLER), port)));
    Ok(objects)
}

fn proxy_variables(proxy: &Proxy) -> Vec<(&str, &str)> {
    let Some(status) = &proxy.status else { return Vec::new() };
    [("HTTP_PROXY", &status.http_proxy), ("HTTPS_PROXY", &status.https_proxy), ("NO_PROXY", &status.no_proxy)]
        .into_iter()
        .filter_map(|(name, value)| Some((name, value.as_deref().filter(|value| !value.is_empty())?)))
        .collect()
}

/// Changes when anything that the pod mounts does. A Secret's UID salts it, since those who read pods may not read that.
fn config_hash(pod: &Pod, planned: &[Object], live: &Live) -> String {
    let content = |id: ObjectId| {
        let planned = planned.iter().find(|object| *object.id() == id).map(Object::body);
        let object = planned.or_else(|| live.get(&id)).unwrap_or(&Value::Null);
        json!([id.name, object["metadata"]["uid"], object["data"], object["binaryData"]])
    };
    digest(&pod.sources().map(content).collect())
}

#[cfg(test)]
mod tests;
