//! How a provider runs inside the cluster that it serves, and the parts of that which platforms share.

use garboard_release::{MissingImage, Release};
use serde_json::{Value, json};

use crate::object::{Container, Object, Pod, Volume};
use crate::{Facts, NAMESPACE, Provider, config, trust};

/// The controllers' service account, and their container's name.
pub(crate) const CONTROLLER: &str = "cloud-controller-manager";

/// Kubernetes' own gates that a cloud controller manager knows. It refuses to start with any other.
const KNOWN_GATES: [&str; 3] = [
    "CloudControllerManagerWatchBasedRoutesReconciliation",
    "CloudControllerManagerWebhook",
    "ControllerManagerReleaseLeaderElectionLockOnExit",
];

const CONTROL_PLANE_ROLES: [&str; 2] = ["node-role.kubernetes.io/master", "node-role.kubernetes.io/control-plane"];

/// What a platform runs. The plan adds labels, proxy variables, the config hash, a budget if there are several
/// replicas, a Service if the controller has a port, and `cloud-conf` and `ccm-trusted-ca` if a pod mounts them.
pub(crate) struct Layout {
    pub controller: Pod,
    /// A `SingleReplica` cluster gets one whatever this says.
    pub replicas: u8,
    /// What runs on every node.
    pub node_manager: Option<Pod>,
    /// Further ConfigMaps, RBAC and policies.
    pub objects: Vec<Object>,
}

impl Layout {
    pub(crate) fn new(controller: Pod) -> Self {
        Self { controller, replicas: 2, node_manager: None, objects: Vec::new() }
    }
}

/// What a layout is made from.
pub(crate) struct Site<'a> {
    pub provider: &'a Provider,
    pub facts: Facts<'a>,
    pub release: &'a Release,
}

impl Site<'_> {
    pub(crate) fn controller_name(&self) -> String {
        format!("{}-{CONTROLLER}", self.provider.name)
    }

    /// The container of a controller that is built on Kubernetes' cloud-provider library.
    pub(crate) fn controller(&self, config_path: &str) -> Result<Container, MissingImage> {
        let Provider { image, program, flag, .. } = self.provider;
        let container = Container::new(CONTROLLER, self.release.image_for(image)?).command([
            *program,
            &format!("--cloud-provider={flag}"),
            &format!("--cloud-config={config_path}"),
            "--use-service-account-credentials=true",
            "--configure-cloud-routes=false",
            "--leader-elect=true",
            "--leader-elect-lease-duration=137s",
            "--leader-elect-renew-deadline=107s",
            "--leader-elect-retry-period=26s",
            &format!("--leader-elect-resource-namespace={NAMESPACE}"),
        ]);
        Ok(trusting(container.port(10258)))
    }

    /// The same, for a cloud whose resources are named after the cluster. By default every cluster is `kubernetes`.
    pub(crate) fn named_controller(&self, config_path: &str) -> Result<Container, MissingImage> {
        let name = self.facts.infrastructure_name();
        let container = self.controller(config_path)?.command([&*format!("--cluster-name={name}"), "--secure-port=0"]);
        Ok(container.env("OCP_INFRASTRUCTURE_NAME", name))
    }

    /// The flag `--feature-gates`, if any gate concerns the controller.
    pub(crate) fn gates_flag(&self) -> Option<String> {
        let enabled = KNOWN_GATES.iter().filter(|gate| self.facts.gates.contains(**gate));
        let enabled = Vec::from_iter(enabled.map(|gate| format!("{gate}=true")));
        (!enabled.is_empty()).then(|| format!("--feature-gates={}", enabled.join(",")))
    }

    /// The pod of a controller: it runs before any node is initialised, and before pods have a network.
    pub(crate) fn pod(&self, container: Container) -> Pod {
        let peers = json!({ "matchLabels": { "k8s-app": self.controller_name() } });
        let apart = json!({ "topologyKey": "kubernetes.io/hostname", "labelSelector": peers });
        // Only preferred: a local cluster's control plane is on no node.
        let roles = CONTROL_PLANE_ROLES.map(|role| {
            json!({ "weight": 100, "preference": { "matchExpressions": [{ "key": role, "operator": "Exists" }] } })
        });
        let affinity = json!({
            "nodeAffinity": { "preferredDuringSchedulingIgnoredDuringExecution": roles },
            "podAntiAffinity": { "requiredDuringSchedulingIgnoredDuringExecution": [apart] },
        });
        Pod::new(container)
            .with("serviceAccountName", CONTROLLER.into())
            .with("priorityClassName", "system-cluster-critical".into())
            .with("hostNetwork", true.into())
            .with("affinity", affinity)
            .with("tolerations", startup_tolerations().chain(outage_tolerations()).collect())
    }
}

/// For the control plane, and nodes that wait for the controller.
pub(crate) fn startup_tolerations() -> impl Iterator<Item = Value> {
    let waiting = ["node.cloudprovider.kubernetes.io/uninitialized", "node.kubernetes.io/not-ready"];
    let taints = CONTROL_PLANE_ROLES.into_iter().chain(waiting);
    taints.map(|key| json!({ "key": key, "operator": "Exists", "effect": "NoSchedule" }))
}

/// For leaving a failed node after two minutes rather than five.
pub(crate) fn outage_tolerations() -> impl Iterator<Item = Value> {
    let taints = ["node.kubernetes.io/unreachable", "node.kubernetes.io/not-ready"].into_iter();
    taints.map(|key| json!({ "key": key, "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 120 }))
}

/// Puts the trust bundle in place of the image's.
pub(crate) fn trusting(container: Container) -> Container {
    let bundle = Volume::config_map("trusted-ca", trust::CONFIG_MAP, &[(trust::KEY, "tls-ca-bundle.pem")]);
    container.mount(&bundle, "/etc/pki/ca-trust/extracted/pem")
}

/// A volume with the file `cloud.conf`.
pub(crate) fn cloud_conf(volume: &str) -> Volume {
    Volume::config_map(volume, config::CONFIG_MAP, &[(config::KEY, config::KEY)])
}
