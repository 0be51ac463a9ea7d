//! Garboard's processes as pods.

use garboard_release::NAMESPACE;
use serde_json::{Value, json};

use crate::manifests::object;
use crate::{Feature, Installation};

/// The Deployment of `base`, and its Service.
pub const BASE: &str = "base";
/// The Deployment of `platform`.
pub const PLATFORM: &str = "platform";
/// The DaemonSet of the node agent.
pub const AGENT: &str = "node-agent";
/// The label that has one of those names.
pub const PROCESS_LABEL: &str = "install.garboard.internal/process";
/// The Secret with the credential of a static pod.
pub const STATIC_TOKEN: &str = "base-static-token";
/// Where a static pod finds that, on its host.
pub const STATIC_FOLDER: &str = "/etc/kubernetes/garboard";
/// Where the API server calls.
pub const SERVE_PORT: u16 = 9743;
/// Where probes and metrics are served.
pub const HEALTH_PORT: u16 = 9744;
/// Where the agent has its node's root.
pub const HOST_ROOT: &str = "/host";

const ACCOUNT_FOLDER: &str = "/var/run/secrets/kubernetes.io/serviceaccount";
const RELEASES_FOLDER: &str = "/var/lib/garboard";

fn selector(process: &str) -> Value {
    json!({ PROCESS_LABEL: process })
}

pub(crate) fn service(process: &str) -> Value {
    json!({ "type": "ClusterIP", "selector": selector(process), "ports": [{ "name": "https", "port": SERVE_PORT }] })
}

pub(crate) fn objects(installation: &Installation) -> Vec<Value> {
    let (features, mut objects) = (&installation.features, Vec::new());
    if features.has(Feature::Policy) {
        objects.push(object("v1", "Service", NAMESPACE, BASE, json!({ "spec": service(BASE) })));
        objects.extend(replicated(installation, BASE, 1_000_000_000, server(installation, BASE)));
    }
    if features.needs_platform() {
        let mut pod = server(installation, PLATFORM);
        if features.has(Feature::Releases) {
            mount(&mut pod, json!({ "name": "releases", "emptyDir": {} }), json!({ "mountPath": RELEASES_FOLDER }));
            push(&mut pod["spec"]["containers"][0]["args"], format!("--releases={RELEASES_FOLDER}").into());
        }
        objects.extend(replicated(installation, PLATFORM, 900_000_000, pod));
    }
    if features.has(Feature::Machines) {
        objects.push(agent(installation));
    }
    objects
}

fn push(list: &mut Value, item: Value) {
    *list = list.as_array().into_iter().flatten().cloned().chain([item]).collect();
}

fn mount(pod: &mut Value, volume: Value, mut mount: Value) {
    mount["name"] = volume["name"].clone();
    push(&mut pod["spec"]["volumes"], volume);
    push(&mut pod["spec"]["containers"][0]["volumeMounts"], mount);
}

/// A pod that may do nothing on its node. `fields` are variables with the pod's fields, for `arguments` to use.
fn pod(installation: &Installation, process: &str, arguments: &[&str], fields: &[(&str, &str)]) -> Value {
    let (command, account) = (format!("installed-{process}"), format!("--service-account={ACCOUNT_FOLDER}"));
    let common =
        ["run", &command, &account, "--api-host=$(KUBERNETES_SERVICE_HOST)", "--api-port=$(KUBERNETES_SERVICE_PORT)"];
    let field =
        |(name, path): &(&str, &str)| json!({ "name": name, "valueFrom": { "fieldRef": { "fieldPath": path } } });
    let variables = fields.iter().map(field).chain([json!({ "name": "GARBOARD_LOG_FORMAT", "value": "json" })]);
    let mut labels = selector(process);
    labels["app.kubernetes.io/name"] = "garboard".into();
    let mut pod = json!({
        "metadata": { "labels": labels },
        "spec": {
            "serviceAccountName": process,
            "nodeSelector": { "kubernetes.io/os": "linux" },
            "enableServiceLinks": false,
            "securityContext": { "runAsNonRoot": true, "runAsUser": 65532, "runAsGroup": 65532, "seccompProfile": { "type": "RuntimeDefault" } },
            "containers": [{
                "name": process,
                "image": installation.image,
                "imagePullPolicy": "IfNotPresent",
                "args": ([&common[..], arguments].concat()),
                "env": Vec::from_iter(variables),
                "resources": { "requests": { "cpu": "20m", "memory": "64Mi" } },
                "securityContext": { "allowPrivilegeEscalation": false, "readOnlyRootFilesystem": true, "capabilities": { "drop": ["ALL"] } },
                "terminationMessagePolicy": "FallbackToLogsOnError",
            }],
        },
    });
    if !installation.pull_secret.is_empty() {
        pod["spec"]["imagePullSecrets"] = json!([{ "name": installation.pull_secret }]);
    }
    pod
}

fn server(installation: &Installation, process: &str) -> Value {
    let features = format!("--features={}", installation.features);
    let fields = [("POD_NAME", "metadata.name"), ("POD_IP", "status.podIP")];
    let mut pod = pod(installation, process, &[&features, "--holder=$(POD_NAME)", "--address=$(POD_IP)"], &fields);
    let probe = |path: &str, period: u32, failures: u32| json!({ "httpGet": { "path": path, "port": "metrics" }, "periodSeconds": period, "timeoutSeconds": 5, "failureThreshold": failures });
    let container = &mut pod["spec"]["containers"][0];
    container["ports"] =
        json!([{ "name": "https", "containerPort": SERVE_PORT }, { "name": "metrics", "containerPort": HEALTH_PORT }]);
    (container["readinessProbe"], container["livenessProbe"]) = (probe("/readyz", 2, 2), probe("/healthz", 10, 6));
    pod["metadata"]["annotations"] =
        json!({ "prometheus.io/scrape": "true", "prometheus.io/port": HEALTH_PORT.to_string() });
    pod
}

fn replicated(installation: &Installation, process: &str, priority: u32, mut pod: Value) -> [Value; 3] {
    let (class, own) = (format!("garboard-{process}"), json!({ "matchLabels": selector(process) }));
    // Not a soft topology spread: that passes over every node which lacks one of its keys, as nodes without zones do.
    let apart = |(key, weight)| json!({ "weight": weight, "podAffinityTerm": { "topologyKey": key, "labelSelector": own, "matchLabelKeys": ["pod-template-hash"] } });
    let spread = [("kubernetes.io/hostname", 100), ("topology.kubernetes.io/zone", 50)].map(apart);
    let lasting = |key| json!({ "key": key, "operator": "Exists" });
    // A lost node's replicas are replaced in half a minute, and not in five.
    let brief = |key| json!({ "key": key, "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 30 });
    let spec = &mut pod["spec"];
    spec["priorityClassName"] = class.as_str().into();
    spec["affinity"]["podAntiAffinity"]["preferredDuringSchedulingIgnoredDuringExecution"] = json!(spread);
    spec["tolerations"] = json!([
        lasting("CriticalAddonsOnly"),
        lasting("node-role.kubernetes.io/control-plane"),
        brief("node.kubernetes.io/not-ready"),
        brief("node.kubernetes.io/unreachable"),
    ]);
    let deployment = json!({
        "replicas": installation.replicas,
        "selector": own,
        // Time for a new replica's address to reach every node before an old one's is taken away.
        "minReadySeconds": 2,
        "strategy": { "type": "RollingUpdate", "rollingUpdate": { "maxSurge": 1, "maxUnavailable": 0 } },
        "template": pod,
    });
    // A budget that takes in a static pod allows no disruption at all.
    let mut deployed = own.clone();
    deployed["matchExpressions"] = json!([{ "key": "pod-template-hash", "operator": "Exists" }]);
    let budget = json!({ "selector": deployed, "maxUnavailable": 1, "unhealthyPodEvictionPolicy": "AlwaysAllow" });
    [
        object("scheduling.k8s.io/v1", "PriorityClass", "", &class, json!({ "value": priority })),
        object("policy/v1", "PodDisruptionBudget", NAMESPACE, process, json!({ "spec": budget })),
        object("apps/v1", "Deployment", NAMESPACE, process, json!({ "spec": deployment })),
    ]
}

fn agent(installation: &Installation) -> Value {
    let mut pod = pod(installation, AGENT, &["--node=$(NODE_NAME)"], &[("NODE_NAME", "spec.nodeName")]);
    let root = json!({ "name": "host", "hostPath": { "path": "/", "type": "Directory" } });
    mount(&mut pod, root, json!({ "mountPath": HOST_ROOT, "mountPropagation": "HostToContainer" }));
    let spec = &mut pod["spec"];
    (spec["hostPID"], spec["priorityClassName"]) = (true.into(), "garboard-platform".into());
    spec["tolerations"] = json!([{ "operator": "Exists" }]);
    spec["securityContext"] = json!({ "runAsUser": 0, "runAsGroup": 0 });
    spec["containers"][0]["securityContext"] = json!({ "privileged": true, "readOnlyRootFilesystem": true });
    let strategy = json!({ "type": "RollingUpdate", "rollingUpdate": { "maxUnavailable": "25%" } });
    let set = json!({ "selector": { "matchLabels": selector(AGENT) }, "updateStrategy": strategy, "template": pod });
    object("apps/v1", "DaemonSet", NAMESPACE, AGENT, json!({ "spec": set }))
}

/// `base` for a kubelet to run by itself. It is one more replica behind the same Service.
pub fn static_base(installation: &Installation) -> Value {
    let mut pod = server(installation, BASE);
    let credential = json!({ "name": "credential", "hostPath": { "path": STATIC_FOLDER, "type": "Directory" } });
    mount(&mut pod, credential, json!({ "mountPath": ACCOUNT_FOLDER, "readOnly": true }));
    let spec = &mut pod["spec"];
    // A static pod may name no API object, and only root can read the credential.
    for field in ["serviceAccountName", "imagePullSecrets", "nodeSelector"] {
        spec.as_object_mut().map(|spec| spec.remove(field));
    }
    spec["securityContext"] =
        json!({ "runAsUser": 0, "runAsGroup": 0, "seccompProfile": { "type": "RuntimeDefault" } });
    (spec["hostNetwork"], spec["priorityClassName"]) = (true.into(), "system-node-critical".into());
    object("v1", "Pod", NAMESPACE, "garboard-base", pod)
}
