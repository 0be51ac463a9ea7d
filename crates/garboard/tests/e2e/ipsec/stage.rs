//! What an administrator does and sees in the IPsec story.

use std::ops::RangeInclusive;

use serde_json::{Value, json};

use crate::harness::{Cluster, Team, condition};

pub const FULL: &str = "mode Full is in effect";

pub const EVIDENCE: &str = "network.garboard.internal/ipsec";
const ROLE: &str = "machineconfiguration.openshift.io/role";
const API: &str = "machineconfiguration.openshift.io/v1";

pub fn pool(name: &str, roles: &[&str]) -> Value {
    let spec = json!({
        "maxUnavailable": "100%",
        "machineConfigSelector": {"matchExpressions": [{"key": ROLE, "operator": "In", "values": roles}]},
        "nodeSelector": {"matchLabels": {format!("node-role.kubernetes.io/{name}"): ""}},
    });
    json!({"apiVersion": API, "kind": "MachineConfigPool", "metadata": {"name": name}, "spec": spec})
}

pub fn machine_config(name: &str, role: &str, spec: Value) -> Value {
    json!({"apiVersion": API, "kind": "MachineConfig", "metadata": {"name": name, "labels": {ROLE: role}}, "spec": spec})
}

pub fn record(operator: &Value) -> &Value {
    &operator["status"]["extension"]["ipsec"]
}

pub fn evidence(node: &Value) -> Value {
    let text = node["metadata"]["annotations"][EVIDENCE].as_str();
    text.map(|text| serde_json::from_str(text).unwrap()).unwrap_or_default()
}

#[derive(Clone, Copy)]
pub struct Stage<'a>(pub &'a Cluster);

impl Stage<'_> {
    /// master 3, infra 3, worker 24 and workload 0, each on its configuration.
    pub fn make_pools(self) {
        for name in ["infra", "workload"] {
            self.0.create(&pool(name, &["worker", name]));
        }
        for name in ["master", "worker"] {
            self.0.patch(&format!("mcp {name}"), json!({"spec": {"maxUnavailable": "100%"}}));
        }
        self.on_nodes("label", 1..=3, "node-role.kubernetes.io/master=");
        self.on_nodes("label", 4..=6, "node-role.kubernetes.io/infra=");
        for (name, count) in [("master", 3), ("infra", 3), ("worker", 24), ("workload", 0)] {
            self.0.await_object(&format!("mcp {name}"), |pool| {
                pool["status"]["machineCount"] == count && condition(pool, "Updated")["status"] == "True"
            });
        }
    }

    pub fn on_nodes(self, verb: &str, numbers: RangeInclusive<u32>, change: &str) {
        let names = Vec::from_iter(numbers.map(|number| format!("simulated-{number}"))).join(" ");
        self.0.oc(&format!("{verb} node {names} {change}")).ok();
    }

    pub fn ask(self, config: Value) {
        let spec = json!({"defaultNetwork": {"ovnKubernetesConfig": {"ipsecConfig": config}}});
        self.0.patch("networks.operator cluster", json!({"spec": spec}));
    }

    pub fn pause(self, pools: &[&str], is_paused: bool) {
        let patch = json!({"spec": {"paused": is_paused}});
        self.0.oc(&format!("patch mcp {} --type=merge -p {patch}", pools.join(" "))).ok();
    }

    /// A change for the pools that inherit from `worker`, which needs no drain.
    pub fn add_ssh_key(self, name: &str) {
        let user = json!({"name": "core", "sshAuthorizedKeys": [format!("ssh-ed25519 AAAA {name}")]});
        let config = json!({"ignition": {"version": "3.5.0"}, "passwd": {"users": [user]}});
        self.0.create(&machine_config(&format!("99-{name}"), "worker", json!({"config": config})));
    }

    /// Returns when the update has completed, and `network` has its version.
    pub fn upgrade(self, team: &Team, version: &str, objects: &[(&str, Value)]) {
        let image = team.publish(version, objects, &[]);
        team.sign(&image, "team");
        self.0.upgrade_to(&image, "");
        self.0.await_version(version);
        self.0.await_object("co network", |operator| operator["status"]["versions"][0]["version"] == version);
    }

    #[track_caller]
    pub fn await_pool(self, name: &str, part: &str) {
        self.0.await_object(&format!("mcp {name}"), |pool| pool["status"]["conditions"].to_string().contains(part));
    }

    /// ClusterOperator `network`, once that condition's message has `part`.
    #[track_caller]
    pub fn await_report(self, type_: &str, part: &str) -> Value {
        self.0.await_object("co network", |operator| condition(operator, type_).to_string().contains(part))
    }

    #[track_caller]
    pub fn await_settled(self, part: &str) -> Value {
        self.0.await_object("co network", |operator| {
            condition(operator, "Available").to_string().contains(part)
                && ["Progressing", "Degraded"].iter().all(|type_| condition(operator, type_)["status"] == "False")
        })
    }

    /// The phase that each node reports.
    pub fn phases(self) -> Vec<Value> {
        self.0.get("nodes")["items"].as_array().unwrap().iter().map(|node| evidence(node)["phase"].clone()).collect()
    }

    /// The controller's writes that succeeded.
    pub fn written_by_controller(self, resource: &str) -> Vec<Value> {
        let is_wanted = |write: &Value| {
            write["user"]["username"] == "system:garboard:ipsec"
                && write["objectRef"]["resource"] == resource
                && write["responseStatus"]["code"].as_u64() < Some(300)
        };
        self.0.writes().into_iter().filter(is_wanted).collect()
    }

    pub fn own_writes(self, resource: &str) -> usize {
        self.written_by_controller(resource).len()
    }
}
