//! A cluster in memory, for the pure planner.

use std::collections::BTreeMap;

use anyhow::Result;
use garboard_api::config::ClusterOperator;
use garboard_api::machine_config::{MachineConfig, MachineConfigNode, MachineConfigPool};
use garboard_machines::config::ROLE_LABEL;
use garboard_machines::pools::{self, Node, Plan, Render, Snapshot, Stored, Write};
use garboard_machines::protocol::{CURRENT_CONFIG, DESIRED_CONFIG, STATE};
use jiff::Timestamp;
use serde_json::{Value, from_value, json};

#[derive(Default)]
pub struct Cluster {
    pub pools: Vec<MachineConfigPool>,
    pub objects: BTreeMap<String, Value>,
    configs: BTreeMap<String, Stored>,
    renders: BTreeMap<String, Result<Render, String>>,
    nodes: BTreeMap<String, Node>,
    reports: BTreeMap<String, MachineConfigNode>,
    operator: Option<ClusterOperator>,
}

/// A config with one file, which takes a drain and a reboot.
pub fn config(name: &str, role: &str) -> Value {
    json!({
        "apiVersion": "machineconfiguration.openshift.io/v1", "kind": "MachineConfig",
        "metadata": {"name": name, "labels": {ROLE_LABEL: role}},
        "spec": {"config": {"ignition": {"version": "3.5.0"}, "storage": {"files": [{"path": format!("/etc/{name}")}]}}},
    })
}

impl Cluster {
    /// Four pools, most of whose nodes are workers, and all of them up to date.
    pub fn settled(size: usize) -> Result<Self> {
        let mut cluster =
            Self { pools: ["master", "worker", "infra", "gpu"].map(pools::conventional).into(), ..Self::default() };
        for number in 0..size {
            let name = format!("ip-10-0-{}-{}.example.internal", number / 250, number % 250);
            let role = if number < 3 { "master" } else { ["infra", "gpu"].get(number % 20).unwrap_or(&"worker") };
            let labels = json!({
                "kubernetes.io/arch": "amd64", "kubernetes.io/hostname": name, "kubernetes.io/os": "linux",
                "node-role.kubernetes.io/worker": "", format!("node-role.kubernetes.io/{role}"): "",
                "node.kubernetes.io/instance-type": "large", "topology.kubernetes.io/region": "north",
                "topology.kubernetes.io/zone": format!("north-{}", number % 3),
            });
            let status = json!({"conditions": [{"type": "Ready", "status": "True"}]});
            cluster
                .patch(&name, &json!({"metadata": {"name": name, "uid": name, "labels": labels}, "status": status}))?;
        }
        cluster.add("00-master", "master")?;
        cluster.add("00-worker", "worker")?;
        for (name, node) in cluster.objects.clone() {
            let annotations = json!({CURRENT_CONFIG: node["metadata"]["annotations"][DESIRED_CONFIG], STATE: "Done"});
            cluster.patch(&name, &json!({"metadata": {"annotations": annotations}}))?;
        }
        cluster.settle()?;
        Ok(cluster)
    }

    /// Starts a rollout, which goes as far as it can while no node answers.
    pub fn add(&mut self, name: &str, role: &str) -> Result<()> {
        self.configs.insert(name.into(), from_value::<MachineConfig>(config(name, role))?.into());
        let render = |pool: &MachineConfigPool| Some((pool.metadata.name.clone()?, Render::of(pool, &self.configs)));
        self.renders = self.pools.iter().filter_map(render).collect();
        self.settle()
    }

    /// Has every node that is on its way arrive, so that the next pass has to choose among all the others.
    pub fn finish_wave(&mut self) -> Result<()> {
        self.objects.clone().iter().try_for_each(|(name, node)| {
            let current = &node["metadata"]["annotations"][DESIRED_CONFIG];
            self.patch(name, &json!({"metadata": {"annotations": {CURRENT_CONFIG: current}}}))
        })
    }

    pub fn plan(&self) -> Plan {
        pools::plan(&Snapshot {
            pools: &self.pools,
            configs: &self.configs,
            renders: &self.renders,
            nodes: &self.nodes,
            node_reports: &self.reports,
            drains: &BTreeMap::new(),
            operator: self.operator.as_ref(),
            settings: None,
            release: Some("1.0.0"),
            now: Timestamp::UNIX_EPOCH,
        })
    }

    fn patch(&mut self, name: &str, patch: &Value) -> Result<()> {
        let object = self.objects.entry(name.into()).or_default();
        json_patch::merge(object, patch);
        self.nodes.insert(name.into(), from_value::<k8s_openapi::api::core::v1::Node>(object.clone())?.into());
        Ok(())
    }

    fn settle(&mut self) -> Result<()> {
        while let Some(writes) = Some(self.plan().writes).filter(|writes| !writes.is_empty()) {
            for write in writes {
                match write {
                    Write::Render { config, .. } => {
                        self.configs.insert(config.metadata.name.clone().unwrap_or_default(), (*config).into());
                    }
                    Write::Pool(new) | Write::PoolStatus(new) => {
                        self.pools.retain(|pool| pool.metadata.name != new.metadata.name);
                        self.pools.push(*new);
                    }
                    Write::Node { name, patch } => self.patch(&name, &patch)?,
                    Write::NodeReport(report) | Write::NodeReportStatus(report) => {
                        self.reports.insert(report.spec.node.name.clone(), *report);
                    }
                    Write::Operator(operator) | Write::OperatorStatus(operator) => self.operator = Some(*operator),
                    other => anyhow::bail!("unexpected: {other:?}"),
                }
            }
        }
        Ok(())
    }
}
