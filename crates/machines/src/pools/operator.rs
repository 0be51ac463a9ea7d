//! What ClusterOperator `machine-config` says.

use std::collections::BTreeMap;

use garboard_api::conditions::{self, Editor};
use garboard_api::config::{ClusterOperator, ConditionStatus, ObjectReference, OperandVersion};
use garboard_api::machine_config::{MachineConfigPool, MachineConfigPoolStatus};

use super::{Snapshot, Unowned, Write, listed, name_of, rollout};

/// The name of the pools' ClusterOperator.
pub const OPERATOR: &str = "machine-config";

/// On a pool that an update of the cluster release waits for.
const REQUIRED_LABEL: &str = "operator.machineconfiguration.openshift.io/required-for-upgrade";
const FINE: &str = "AsExpected";

/// How a pool stands.
pub(super) struct Standing<'a> {
    pub pool: &'a MachineConfigPool,
    pub status: MachineConfigPoolStatus,
    /// Whether `status` answers the pool's present configs.
    pub is_current: bool,
}

impl Standing<'_> {
    fn is_required(&self) -> bool {
        self.pool.metadata.labels.as_ref().is_some_and(|labels| labels.contains_key(REQUIRED_LABEL))
    }

    fn has_nodes(&self) -> bool {
        self.status.machine_count.is_some_and(|count| count > 0)
    }

    fn is_behind(&self) -> bool {
        self.status.updated_machine_count != self.status.machine_count
    }

    fn degradation(&self) -> Option<String> {
        let degraded = conditions::find(&self.status.conditions, "Degraded")?;
        let cause = degraded.message.as_deref().unwrap_or_default();
        (degraded.status == ConditionStatus::True).then(|| format!("Pool {} is degraded: {cause}", name_of(self.pool)))
    }

    /// Why a required pool will not get on unaided.
    fn failure(&self, is_updating: bool) -> Option<String> {
        let is_held = is_updating && rollout::is_paused(self.pool) && self.is_behind();
        let paused = || format!("Pool {} is paused, and the update needs it; unpause it", name_of(self.pool));
        self.degradation().or_else(|| is_held.then(paused)).filter(|_| self.has_nodes())
    }
}

/// The release that the operator has last reached.
pub(super) fn version(operator: Option<&ClusterOperator>) -> Option<&str> {
    operator?.status.as_ref()?.versions.iter().find(|it| it.name == "operator").map(|it| it.version.as_str())
}

/// The next write towards a true ClusterOperator. `unowned` has nodes' names by cause.
pub(super) fn next(pools: &[Standing], unowned: &BTreeMap<Unowned, Vec<&str>>, snapshot: &Snapshot) -> Option<Write> {
    let Some(held) = snapshot.operator else { return Some(Write::Operator(blank().into())) };
    let (required, former) = (|| pools.iter().filter(|pool| pool.is_required()), version(Some(held)));
    let is_awaited = |it: &&Standing| !it.is_current || it.is_behind() || it.failure(true).is_some();
    let awaited = Vec::from_iter(required().filter(is_awaited).map(|it| name_of(it.pool)));
    let reached = snapshot.release.filter(|_| former.is_none() || awaited.is_empty()).or(former);
    let goal = snapshot.release.filter(|release| Some(*release) != reached);

    let mut operator = held.clone();
    let status = operator.status.get_or_insert_default();
    status.versions = Vec::from_iter(reached.map(|it| OperandVersion { name: "operator".into(), version: it.into() }));
    status.related_objects = related_objects();
    let mut conditions = Editor::new(&mut status.conditions, snapshot.now);
    conditions.set("Available", true, FINE, "Machine pools are rendered and rolled out");
    let mut say = |type_, usually: bool, reason, message: String| {
        conditions.set(type_, usually == message.is_empty(), if message.is_empty() { FINE } else { reason }, &message);
    };
    let failures = Vec::from_iter(required().filter_map(|it| it.failure(goal.is_some())));
    say("Degraded", false, "RequiredPoolsFailed", failures.join("; "));
    let progress = goal.map(|goal| format!("Working towards {goal}: waiting for pool {}", awaited.join(", ")));
    say("Progressing", false, "RequiredPoolsUpdating", progress.unwrap_or_default());
    let degraded = Vec::from_iter(pools.iter().filter(|it| it.degradation().is_some()).map(|it| name_of(it.pool)));
    let objection = format!("Degraded machine pools: {}; `oc describe mcp` says why", listed(degraded.iter()));
    say("Upgradeable", true, "DegradedPool", if degraded.is_empty() { String::new() } else { objection });
    let groups = unowned.iter().map(|(cause, nodes)| format!("Node {}: {cause}.", listed(nodes.iter())));
    say("NodesUnowned", false, "NodesWithoutPool", Vec::from_iter(groups.take(super::MOST_NAMED)).join(" "));
    (operator != *held).then(|| Write::OperatorStatus(operator.into()))
}

/// `oc adm upgrade status` counts only the operators that name a profile.
fn blank() -> ClusterOperator {
    let profiles = ["self-managed-high-availability", "single-node-developer"];
    let mut operator = ClusterOperator::new(OPERATOR, Default::default());
    operator.metadata.annotations =
        Some(profiles.map(|profile| (format!("include.release.openshift.io/{profile}"), "true".into())).into());
    operator
}

fn related_objects() -> Vec<ObjectReference> {
    let all = |(group, resource): (&str, &str)| ObjectReference {
        group: group.into(),
        resource: resource.into(),
        ..ObjectReference::default()
    };
    let own = ["machineconfigpools", "machineconfigs", "machineconfignodes"]
        .map(|it| ("machineconfiguration.openshift.io", it));
    own.into_iter().chain([("operator.openshift.io", "machineconfigurations"), ("", "nodes")]).map(all).collect()
}
