//! A cluster in memory, whose agents move only when a test says so.

mod drains;
mod rendering;
mod reports;
mod rollouts;

use std::collections::BTreeMap;

use garboard_api::conditions;
use garboard_api::config::{ClusterOperator, Condition, ConditionStatus};
use garboard_api::machine_config::{MachineConfig, MachineConfigNode, MachineConfigPool, MachineConfigPoolStatus};
use garboard_api::operator::MachineConfiguration;
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, from_value, json};

use super::drain::Progress;
use super::*;
use crate::config::ROLE_LABEL;
use crate::protocol::*;

#[derive(Default)]
struct Cluster {
    pools: Vec<MachineConfigPool>,
    configs: BTreeMap<String, Stored>,
    objects: BTreeMap<String, Value>,
    nodes: BTreeMap<String, Node>,
    reports: BTreeMap<String, MachineConfigNode>,
    drains: BTreeMap<String, Progress>,
    operator: Option<ClusterOperator>,
    settings: Option<MachineConfiguration>,
    release: Option<&'static str>,
    now: Timestamp,
    writes: usize,
}

fn role(name: &str) -> String {
    format!("node-role.kubernetes.io/{name}")
}

/// A condition's status and message.
fn said<'a>(all: &'a [Condition], type_: &str) -> (bool, &'a str) {
    let condition = conditions::find(all, type_).unwrap();
    (condition.status == ConditionStatus::True, condition.message.as_deref().unwrap_or_default())
}

impl Cluster {
    /// The pools `master` and `worker`, and so many workers from `n0` on that have their first config.
    fn of(workers: usize) -> Self {
        let mut cluster =
            Self { release: Some("1.0.0"), now: Timestamp::from_second(1000).unwrap(), ..Self::default() };
        for name in [MASTER, WORKER] {
            cluster.pools.push(conventional(name));
            cluster.config(&format!("00-{name}"), name, json!({}));
        }
        (0..workers).for_each(|number| cluster.join(&format!("n{number}"), WORKER));
        cluster.finish_all();
        cluster
    }

    fn join(&mut self, name: &str, pool: &str) {
        let metadata = json!({"name": name, "uid": name, "labels": {role(pool): ""}});
        self.patch(
            name,
            json!({"metadata": metadata, "status": {"conditions": [{"type": "Ready", "status": "True"}]}}),
        );
    }

    fn patch(&mut self, name: &str, patch: Value) {
        let object = self.objects.entry(name.into()).or_default();
        json_patch::merge(object, &patch);
        self.nodes.insert(name.into(), from_value::<k8s_openapi::api::core::v1::Node>(object.clone()).unwrap().into());
    }

    fn annotate(&mut self, name: &str, annotations: Value) {
        self.patch(name, json!({"metadata": {"annotations": annotations}}));
    }

    fn cordon(&mut self, name: &str, is_cordoned: bool) {
        self.patch(name, json!({"spec": {"unschedulable": is_cordoned}}));
    }

    fn config(&mut self, name: &str, pool: &str, spec: Value) {
        let config = json!({"metadata": {"name": name, "labels": {ROLE_LABEL: pool}}, "spec": spec});
        self.configs.insert(name.into(), from_value::<MachineConfig>(config).unwrap().into());
    }

    /// Gives the pool a new target, the same for the same `text`.
    fn change(&mut self, pool: &str, text: &str) {
        self.config(&format!("50-{pool}"), pool, json!({"kernelArguments": [text]}));
        self.settle();
    }

    fn pool(&mut self, name: &str) -> &mut MachineConfigPool {
        self.pools.iter_mut().find(|pool| name_of(pool) == name).unwrap()
    }

    fn target(&mut self, pool: &str) -> String {
        rollout::target(self.pool(pool)).unwrap().into()
    }

    fn status(&mut self, pool: &str) -> MachineConfigPoolStatus {
        self.pool(pool).status.clone().unwrap()
    }

    fn operator_says(&self, type_: &str) -> (bool, &str) {
        said(&self.operator.as_ref().unwrap().status.as_ref().unwrap().conditions, type_)
    }

    fn those(&self, holds: impl Fn(&Node) -> bool) -> Vec<String> {
        self.nodes.values().filter(|node| holds(node)).map(|node| node.name.clone()).collect()
    }

    fn moving(&self) -> Vec<String> {
        self.those(|node| node.exchange.current_config != node.exchange.desired_config)
    }

    fn ask(&mut self, name: &str, verb: &str) {
        let request = format!("{verb}-{}", self.nodes[name].exchange.desired_config);
        self.annotate(name, json!({STATE: "Working", DESIRED_DRAIN: request}));
        self.settle();
    }

    fn finish(&mut self, name: &str) {
        self.annotate(name, json!({STATE: "Done", CURRENT_CONFIG: self.nodes[name].exchange.desired_config}));
    }

    /// Returns the nodes in the order in which they were updated.
    fn finish_all(&mut self) -> Vec<String> {
        let mut order = Vec::new();
        loop {
            self.settle();
            let moving = self.moving();
            if moving.is_empty() {
                return order;
            }
            moving.iter().for_each(|name| self.finish(name));
            order.extend(moving);
        }
    }

    /// Plans and writes until nothing is left to write, and returns that plan.
    fn settle(&mut self) -> Plan {
        let renders = self.pools.iter().map(|pool| (name_of(pool).into(), Render::of(pool, &self.configs))).collect();
        for _ in 0..30 {
            let plan = self.plan(&renders);
            if plan.writes.is_empty() {
                return plan;
            }
            self.drains.retain(|node, _| plan.drains.contains_key(node));
            plan.writes.into_iter().for_each(|write| self.write(write));
        }
        panic!("it does not settle: {:#?}", self.plan(&renders));
    }

    fn plan(&self, renders: &BTreeMap<String, Result<Render, String>>) -> Plan {
        plan(&Snapshot {
            pools: &self.pools,
            configs: &self.configs,
            renders,
            nodes: &self.nodes,
            node_reports: &self.reports,
            drains: &self.drains,
            operator: self.operator.as_ref(),
            settings: self.settings.as_ref(),
            release: self.release,
            now: self.now,
        })
    }

    fn write(&mut self, write: Write) {
        self.writes += 1;
        match write {
            Write::Render { config, .. } => {
                drop(self.configs.insert(config.metadata.name.clone().unwrap(), (*config).into()))
            }
            Write::Pool(pool) | Write::PoolStatus(pool) => self.pool(name_of(&pool)).clone_from(&pool),
            Write::Node { name, patch } => self.patch(&name, patch),
            Write::NodeReport(it) | Write::NodeReportStatus(it) => {
                drop(self.reports.insert(it.spec.node.name.clone(), *it))
            }
            Write::NodeReportDeletion(report) => drop(self.reports.remove(&report.spec.node.name)),
            Write::Operator(operator) | Write::OperatorStatus(operator) => self.operator = Some(*operator),
            Write::SettingsStatus(settings) => self.settings = Some(*settings),
        }
    }

    /// The reasons of the Events that are due.
    fn notices(&mut self) -> Vec<String> {
        self.settle().notices.iter().map(|notice| notice.event(self.now).reason.unwrap()).collect()
    }
}

#[test]
fn a_node_belongs_to_master_or_else_to_its_one_custom_pool_or_else_to_worker() {
    let mut pools = ["worker", "infra", "master", "gpu", "empty", "leaving"].map(conventional);
    pools[4].spec.node_selector = Some(Default::default());
    pools[5].metadata.deletion_timestamp = Some(conditions::time(Timestamp::UNIX_EPOCH));
    let labels = |roles: &str| BTreeMap::from_iter(roles.split(' ').map(|name| (role(name), String::new())));
    let contested = || Err(Unowned::Contested(vec!["gpu".into(), "infra".into()]));
    for (roles, expected) in [
        ("worker", Ok("worker")),
        ("worker leaving", Ok("worker")),
        ("infra", Ok("infra")),
        ("worker infra", Ok("infra")),
        ("master worker infra", Ok("master")),
        ("worker infra gpu", contested()),
        ("master infra gpu", contested()),
        ("other", Err(Unowned::Unselected)),
    ] {
        assert_eq!(owner(&labels(roles), &pools).map(name_of), expected, "{roles}");
    }
    let mut windows = labels("worker");
    windows.insert("kubernetes.io/os".into(), "windows".into());
    assert_eq!(owner(&windows, &pools), Err(Unowned::Windows));
}
