//! Pods, and the workloads that run them.

use std::collections::BTreeMap;

use garboard_release::ObjectId;
use serde_json::{Value, json};

use super::{Container, Kind, Object, Volume};

/// A pod of one container.
#[derive(Clone, Debug)]
pub struct Pod {
    container: Container,
    init_containers: Vec<Container>,
    fields: Value,
}

/// What a Deployment or DaemonSet has besides its pod.
pub(crate) struct Workload<'a> {
    pub name: &'a str,
    /// Its own, its pods', and its selector.
    pub labels: Value,
    /// A digest of what the pod mounts.
    pub config_hash: String,
}

impl Pod {
    /// A pod that runs `container`.
    pub fn new(container: Container) -> Self {
        Self { container, init_containers: Vec::new(), fields: json!({}) }
    }

    /// Adds an init container.
    pub fn after(mut self, init: Container) -> Self {
        self.init_containers.push(init);
        self
    }

    /// Sets any field of the spec but containers and volumes. Null takes the field away.
    pub fn with(mut self, field: &str, value: Value) -> Self {
        self.fields[field] = value;
        self
    }

    /// Gives the container more variables.
    pub(crate) fn env(mut self, variables: &[(&str, &str)]) -> Self {
        self.container = variables.iter().fold(self.container, |container, (name, value)| container.env(name, value));
        self
    }

    pub(crate) fn port(&self) -> Option<u16> {
        self.container.port
    }

    /// The ConfigMaps and Secrets that it mounts.
    pub(crate) fn sources(&self) -> impl Iterator<Item = ObjectId> {
        self.volumes().filter_map(|volume| volume.source).map(|(kind, name)| kind.id(name))
    }

    fn volumes(&self) -> impl Iterator<Item = &Volume> {
        let mounted = self.init_containers.iter().chain([&self.container]).flat_map(|container| &container.volumes);
        BTreeMap::from_iter(mounted.map(|volume| (volume.spec["name"].as_str(), volume))).into_values()
    }

    fn into_template(self, workload: &Workload<'_>) -> Value {
        let volumes = self.volumes().map(|volume| volume.spec.clone()).collect();
        let mut spec = self.fields;
        spec["volumes"] = volumes;
        spec["initContainers"] = self.init_containers.into_iter().map(Container::into_value).collect();
        spec["containers"] = json!([self.container.into_value()]);
        let annotations = json!({
            "operator.openshift.io/config-hash": workload.config_hash,
            "target.workload.openshift.io/management": r#"{"effect": "PreferredDuringScheduling"}"#,
        });
        json!({ "metadata": { "labels": workload.labels, "annotations": annotations }, "spec": spec })
    }
}

impl Workload<'_> {
    pub(crate) fn deployment(self, pod: Pod, replicas: u8) -> Object {
        // Pods that hold a port of the node leave a new one nowhere to run beside them. Others are not waited for,
        // since one on a stopped node never ends.
        let strategy = if pod.port().is_some() { "Recreate" } else { "RollingUpdate" };
        let spec =
            json!({ "replicas": replicas, "strategy": { "type": strategy }, "template": pod.into_template(&self) });
        self.into_object(Kind::DEPLOYMENT, spec)
    }

    pub(crate) fn daemon_set(self, pod: Pod) -> Object {
        let mut template = pod.into_template(&self);
        template["metadata"]["annotations"]["cluster-autoscaler.kubernetes.io/daemonset-pod"] = "true".into();
        let strategy = json!({ "type": "RollingUpdate", "rollingUpdate": { "maxUnavailable": "10%" } });
        self.into_object(Kind::DAEMON_SET, json!({ "updateStrategy": strategy, "template": template }))
    }

    fn into_object(self, kind: Kind, mut spec: Value) -> Object {
        spec["selector"] = json!({ "matchLabels": self.labels });
        Object::new(kind, self.name, json!({ "metadata": { "labels": self.labels }, "spec": spec }))
    }
}
