//! Real nodes. Each cluster has a host of its own: a network namespace from which nothing leads out.

mod agent;
mod certificates;
mod cloud;
mod encryption;
mod hosted;
mod images;
mod installed;
mod lifecycle;
mod network;
mod policies;
mod routes;
mod service_ca;
mod upgrade;
mod workloads;
mod world;

use std::path::PathBuf;
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

use serde_json::{Value, json};

use crate::harness::manifests::object;
use crate::harness::{Cluster, Ran, Run, can_run, eventually, garboard};

const BUSYBOX: &str = "garboard.local/busybox:local";

fn can_have_nodes() -> bool {
    can_run(&["unshare", "--net", "--mount", "true"])
}

/// For a story that keeps two cores busy. Two of those at once starve each other's leases and probes.
pub fn heavy_turn() -> MutexGuard<'static, ()> {
    static TURN: Mutex<()> = Mutex::new(());
    TURN.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Where Garboard finds one of the programs of nodes, or Helm.
fn program(name: &str) -> PathBuf {
    static FOUND: LazyLock<Value> =
        LazyLock::new(|| garboard(&["programs", "--nodes", "--helm", "-o", "json"]).run().json());
    FOUND[name]["path"].as_str().unwrap().into()
}

/// A pod that sleeps, restricted unless it is in `default`, with `spec` merged into its spec and `container` into its container.
fn sleeper(path: &str, spec: Value, container: Value) -> Value {
    let mut own = json!({"name": "c", "image": BUSYBOX, "command": ["sleep", "9999"]});
    json_patch::merge(&mut own, &container);
    let mut pod = object("v1", "Pod", path, json!({"spec": {"containers": [own], "terminationGracePeriodSeconds": 0}}));
    json_patch::merge(&mut pod["spec"], &spec);
    // The administrator would get a looser SCC than the namespace's pod-security level allows.
    if !path.starts_with("default/") {
        pod["metadata"]["annotations"]["openshift.io/required-scc"] = "restricted-v2".into();
    }
    pod
}

impl Cluster {
    /// Creates a pod as the administrator, and waits until it is ready.
    #[track_caller]
    fn start_pod(&self, pod: &Value) -> Value {
        let create = || self.client("oc").args(["create", "-f", "-"]).run_with(&pod.to_string());
        // A new namespace has yet to get its service account.
        eventually(create, |ran| !ran.err.contains("serviceaccount")).ok();
        let [namespace, name] = ["namespace", "name"].map(|field| pod["metadata"][field].as_str().unwrap());
        let is_ready = |pod: &Value| crate::harness::condition(pod, "Ready")["status"] == "True";
        self.await_object(&format!("pod {name} -n {namespace}"), is_ready)
    }

    /// Runs a script in a pod, as the administrator.
    fn exec(&self, path: &str, script: &str) -> Ran {
        let (namespace, name) = path.split_once('/').unwrap();
        self.client("oc").args(["exec", "-n", namespace, name, "--", "sh", "-c", script]).run()
    }

    /// As the developer, makes the project `name` and installs the chart in it, as `web`.
    fn install_chart(&self, name: &str) {
        let kubeconfig = self.scratch.join(format!("{name}.kubeconfig"));
        std::fs::copy(self.dir.join("auth/kubeconfig-developer"), &kubeconfig).unwrap();
        self.client("oc").env("KUBECONFIG", &kubeconfig).args(["new-project", name]).run().ok();
        let chart = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/e2e/fixtures/chart");
        let mut helm = self.client(program("helm"));
        helm.env("KUBECONFIG", &kubeconfig).env("HOME", &self.scratch);
        helm.args(["install", "web", chart, "--wait", "--timeout=90s"]).run().ok();
    }

    /// The first process of every container on a node.
    fn containers(&self, node: &str) -> Vec<u32> {
        let threads = |pid: u32| std::fs::read_dir(format!("/proc/{pid}/task")).into_iter().flatten().flatten();
        // A shim adopts its containers with any of its threads.
        let shims = garboard_host::process::children(self.pids()[node]).into_iter();
        let lists =
            shims.flat_map(threads).filter_map(|task| std::fs::read_to_string(task.path().join("children")).ok());
        Vec::from_iter(lists).join(" ").split_whitespace().map(|pid| pid.parse().unwrap()).collect()
    }

    fn node_address(&self, index: usize) -> String {
        self.garboard(&["node", "list", "-o", "json"]).run().json()["nodes"][index]["address"].as_str().unwrap().into()
    }
}
