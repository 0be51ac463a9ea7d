//! What a component declares, and the objects that follow from that.

use std::collections::BTreeMap;
use std::net::Ipv4Addr;

use garboard_api::hypershift::HostedCluster;
use garboard_cloud::object::{Container, Volume, digest};
use garboard_machines::local::KIND_LABEL;
use garboard_release::Image;
use serde_json::{Value, json};

use crate::annotation;
use crate::isolation::{self, Access};
use crate::object::{Kind, Live, Object, Place};

/// The label with the name of a pod's component.
pub const COMPONENT_LABEL: &str = "hypershift.openshift.io/control-plane-component";
/// Where a component finds its `files`.
pub(crate) const CONFIG: &str = "/etc/kubernetes/config";
/// Where it finds Secrets, a folder each.
pub(crate) const SECRETS: &str = "/etc/kubernetes/secrets";
pub(crate) const PULL_SECRET: &str = "pull-secret";
/// The volume of a component that has a `claim`.
pub(crate) const DATA: &str = "data";

pub(crate) struct Component {
    pub name: &'static str,
    /// Its token, label, Role and NetworkPolicy all follow from this.
    pub access: Access,
    /// The first is the main one.
    pub containers: Vec<Container>,
    pub init_containers: Vec<Container>,
    /// It is changed only when these have rolled out.
    pub after: &'static [&'static str],
    /// Whether it waits for them by itself, and so may first start beside them.
    pub is_patient: bool,
    pub replicas: u8,
    /// Whether a new pod must not start until the old one has ended.
    pub is_exclusive: bool,
    /// The ConfigMap that its containers may mount, and its content.
    pub files: Option<(&'static str, Vec<(&'static str, String)>)>,
    /// An address, and the name by which it is known.
    pub alias: Option<(Ipv4Addr, &'static str)>,
    /// The spec of each replica's volume. With one it is a StatefulSet.
    pub claim: Option<Value>,
}

pub(crate) fn selector(name: &str) -> Value {
    json!({ COMPONENT_LABEL: name })
}

/// A container that fits `restricted-v2`, and mounts `secrets`.
pub(crate) fn container(name: &str, image: &Image, secrets: &[&'static str]) -> Container {
    let restricted = json!({
        "allowPrivilegeEscalation": false,
        "capabilities": { "drop": ["ALL"] },
        "readOnlyRootFilesystem": true,
        "runAsNonRoot": true,
        "seccompProfile": { "type": "RuntimeDefault" },
    });
    let container = Container::new(name, image.clone()).with("securityContext", restricted);
    secrets.iter().fold(container, |container, name| {
        container.mount(&Volume::secret(name, name, &[]), &format!("{SECRETS}/{name}"))
    })
}

/// Asks often while the container starts, and then rarely, since a node may hold dozens of planes.
pub(crate) fn probed(container: Container, ready: &Value, alive: Option<&Value>) -> Container {
    let probe = |how: &Value, period: u32, failures: u32| {
        let mut probe = how.clone();
        (probe["periodSeconds"], probe["timeoutSeconds"], probe["failureThreshold"]) =
            (period.into(), 10.into(), failures.into());
        probe
    };
    container
        .with("startupProbe", probe(ready, 1, 900))
        .with("readinessProbe", probe(ready, 10, 3))
        .with("livenessProbe", alive.map(|alive| probe(alive, 60, 5)).into())
}

pub(crate) fn http_get(scheme: &str, port: u16, path: &str) -> Value {
    json!({ "httpGet": { "scheme": scheme, "port": port, "path": path } })
}

/// A Service that leads to a component.
pub(crate) fn service(place: Place<'_>, name: &str, component: &str, port: u16) -> Object {
    let spec = json!({ "selector": selector(component), "ports": [{ "name": "https", "port": port }] });
    place.object(Kind::SERVICE, name, json!({ "spec": spec }))
}

/// Where and among what a component is rendered.
#[derive(Clone, Copy)]
pub(crate) struct Surroundings<'a> {
    pub place: Place<'a>,
    /// Absent for what all clusters share.
    pub cluster: Option<&'a HostedCluster>,
    /// The Secrets that pods may mount.
    pub secrets: &'a [Object],
    pub live: &'a Live,
}

impl Component {
    pub fn new(name: &'static str, access: Access, container: Container) -> Self {
        Self {
            name,
            access,
            containers: vec![container],
            init_containers: Vec::new(),
            after: &[],
            is_patient: false,
            replicas: 1,
            is_exclusive: false,
            files: None,
            alias: None,
            claim: None,
        }
    }

    /// Gives the main container `files`, in the ConfigMap `name`.
    pub fn with_files(mut self, name: &'static str, files: Vec<(&'static str, String)>) -> Self {
        let main = self.containers.remove(0).mount(&Volume::config_map("config", name, &[]), CONFIG);
        self.containers.insert(0, main);
        Self { files: Some((name, files)), ..self }
    }

    /// Its objects. The workload is the last.
    pub fn objects(&self, around: Surroundings<'_>) -> Vec<Object> {
        let place = around.place;
        let mut objects = self.access.objects(place, self.name);
        objects.extend(self.files.clone().map(|(name, files)| place.config_map(name, files)));
        let budget = json!({ "spec": {
            "maxUnavailable": 1,
            "selector": { "matchLabels": selector(self.name) },
            "unhealthyPodEvictionPolicy": "AlwaysAllow",
        } });
        objects.extend((self.replicas > 1).then(|| place.object(Kind::BUDGET, self.name, budget)));
        let workload = self.workload(around, &objects);
        objects.push(workload);
        objects
    }

    fn workload(&self, around: Surroundings<'_>, own: &[Object]) -> Object {
        let kind = if self.claim.is_some() { Kind::STATEFUL_SET } else { Kind::DEPLOYMENT };
        let live = &around.live.get(&around.place.id(kind, self.name))["spec"];
        let mut spec = json!({
            "replicas": self.replicas,
            "revisionHistoryLimit": 2,
            "selector": { "matchLabels": selector(self.name) },
            "template": self.template(around, own, &live["template"]["spec"]),
        });
        if let Some(claim) = &self.claim {
            // No update can change it.
            let mut claim = claim.clone();
            if let Some(first) = live["volumeClaimTemplates"].get(0) {
                ["storageClassName", "resources"]
                    .into_iter()
                    .for_each(|field| claim[field] = first["spec"][field].clone());
            }
            spec["volumeClaimTemplates"] = json!([{ "metadata": { "name": DATA }, "spec": claim }]);
            (spec["serviceName"], spec["podManagementPolicy"]) =
                (format!("{}-discovery", self.name).into(), "Parallel".into());
        } else if self.is_exclusive {
            spec["strategy"] = json!({ "type": "Recreate" });
        } else {
            spec["strategy"] =
                json!({ "type": "RollingUpdate", "rollingUpdate": { "maxSurge": 1, "maxUnavailable": 0 } });
        }
        around.place.object(kind, self.name, json!({ "metadata": { "labels": selector(self.name) }, "spec": spec }))
    }

    fn template(&self, around: Surroundings<'_>, own: &[Object], live: &Value) -> Value {
        let mounted =
            self.containers.iter().chain(&self.init_containers).flat_map(Container::volumes).map(Volume::spec);
        let volumes = BTreeMap::from_iter(
            mounted.map(|spec| (spec["name"].as_str(), spec)).filter(|(name, _)| *name != Some(DATA)),
        );
        let content = |volume: &&Value| {
            let is_it = |object: &&Object| match object.id.kind {
                _ if object.id.namespace != around.place.namespace => false,
                Kind::SECRET => volume["secret"]["secretName"] == object.id.name,
                kind => kind == Kind::CONFIG_MAP && volume["configMap"]["name"] == object.id.name,
            };
            around.secrets.iter().chain(own).find(is_it).map(|object| object.body["data"].clone())
        };
        // Every pod mounts a private key, so this tells nothing about a password that it also mounts.
        let hash = digest(&volumes.values().filter_map(content).collect());
        let restart = around.cluster.and_then(|cluster| annotation(cluster, "restart-date"));

        let (labels, nodes) =
            around.cluster.map(|it| (it.spec.labels.clone(), it.spec.node_selector.clone())).unwrap_or_default();
        let mut labels = json!(BTreeMap::from_iter(labels.into_iter().filter(|(key, _)| !isolation::is_reserved(key))));
        (labels[COMPONENT_LABEL], labels["app"]) = (self.name.into(), self.name.into());
        let is_real =
            json!({ "matchExpressions": [{ "key": KIND_LABEL, "operator": "NotIn", "values": ["simulated"] }] });
        let on_real_nodes = json!({ "nodeAffinity": { "requiredDuringSchedulingIgnoredDuringExecution": { "nodeSelectorTerms": [is_real] } } });
        let mut template = json!({
            "metadata": {
                "labels": labels,
                "annotations": { "hypershift.openshift.io/config-hash": hash, "hypershift.openshift.io/restart-date": restart },
            },
            "spec": {
                "containers": with_edited_resources(&self.containers, &live["containers"]),
                "initContainers": with_edited_resources(&self.init_containers, &live["initContainers"]),
                "volumes": Vec::from_iter(volumes.values()),
                "imagePullSecrets": around.cluster.map(|_| [json!({ "name": PULL_SECRET })]),
                "hostAliases": self.alias.map(|(address, name)| [json!({ "ip": address, "hostnames": [name] })]),
                "enableServiceLinks": false,
                "terminationGracePeriodSeconds": if self.replicas > 1 { 30 } else { 10 },
                "nodeSelector": Some(&nodes).filter(|nodes| !nodes.is_empty()),
                "affinity": (!nodes.contains_key(KIND_LABEL)).then_some(on_real_nodes),
                "tolerations": around.cluster.and_then(|cluster| cluster.spec.extra.get("tolerations")),
                "topologySpreadConstraints": (self.replicas > 1).then(|| self.spreading()),
            },
        });
        self.access.apply(self.name, &mut template);
        template
    }

    /// Replicas share a node only if there are fewer nodes than replicas.
    fn spreading(&self) -> [Value; 2] {
        let revision = self.claim.is_none().then_some(["pod-template-hash"]);
        [("kubernetes.io/hostname", "DoNotSchedule"), ("topology.kubernetes.io/zone", "ScheduleAnyway")].map(
            |(key, otherwise)| {
                json!({
                    "topologyKey": key, "maxSkew": 1, "whenUnsatisfiable": otherwise, "nodeTaintsPolicy": "Honor",
                    "labelSelector": { "matchLabels": selector(self.name) }, "matchLabelKeys": revision,
                })
            },
        )
    }
}

/// Whoever runs a plane may size it by hand.
fn with_edited_resources(containers: &[Container], live: &Value) -> Value {
    let sized = |container: &Container| {
        let mut container = container.clone().into_value();
        if let Some(edited) = live.as_array().into_iter().flatten().find(|it| it["name"] == container["name"]) {
            container["resources"] = edited["resources"].clone();
        }
        container
    };
    containers.iter().map(sized).collect()
}
