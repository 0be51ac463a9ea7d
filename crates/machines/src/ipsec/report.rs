//! What ClusterOperator `network` says.

use std::collections::BTreeMap;

use garboard_api::conditions::Editor;
use garboard_api::config::{ClusterOperatorStatus, ObjectReference, OperandVersion};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::directive::{unversioned, versioned};
use super::waits::{Cause, Wait};
use super::wanted::Phase;
use super::{CONFIG_MAP, HOST_PART, Head, Mode, NAMESPACE, Unreadable};

/// The ClusterOperator's name.
pub const OPERATOR: &str = "network";

const MOST_NODES: usize = 25;
const MOST_LINES: usize = 20;

/// `status.extension.ipsec`: the state for programs, and the copy from which a lost directive is rebuilt.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Record {
    /// The directive's.
    #[serde(flatten)]
    pub head: Head,
    /// The mode that holds on every node. Absent between two.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub in_effect: Option<Mode>,
    /// Whether nothing is left to do.
    pub is_settled: bool,
}

impl Record {
    /// Reads it from the ClusterOperator's status.
    pub fn of(status: &ClusterOperatorStatus) -> Option<Result<Self, Unreadable>> {
        status.extra.get("extension")?.get("ipsec").map(unversioned)
    }

    /// Whether IPsec is off and cleared away, so that no node or pool need be watched.
    pub fn is_at_rest(&self) -> bool {
        self.is_settled && self.head.request.mode == Mode::Disabled
    }
}

/// The ClusterOperator's status, but for its times.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Report {
    /// For programs.
    pub record: Record,
    /// The reason and message of Progressing, unless all is settled.
    pub progress: Option<(&'static str, String)>,
    /// Those of Degraded, if something has failed.
    pub failure: Option<(&'static str, String)>,
}

impl Report {
    pub(super) fn new(head: &Head, in_effect: Option<Mode>, is_settled: bool, waits: &[Wait]) -> Self {
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        waits.iter().for_each(|wait| groups.entry((&wait.cause, wait.pool)).or_default().push(wait));
        let lines = Vec::from_iter(groups.values().take(MOST_LINES).filter_map(|group| line(group)));
        let (reason, first) = lines.first().map_or(("Switching", None), |(cause, _)| (reason(cause), Some(*cause)));

        let Head { phase, request, .. } = head;
        let verb = if first.is_some_and(|cause| *cause <= Cause::Unreachable) { "is held" } else { "waits" };
        let mut message = format!("The switch to IPsec mode {:?} {verb} in phase {phase:?}.", request.mode);
        if in_effect == Some(request.mode) {
            message = format!("Some nodes have yet to catch up with IPsec mode {:?}.", request.mode);
        }
        lines.iter().for_each(|(_, line)| message.extend([" ", line]));
        if groups.len() > MOST_LINES {
            message += &format!(" {} more causes are left out.", groups.len() - MOST_LINES);
        }
        Self {
            record: Record { head: head.clone(), in_effect, is_settled },
            failure: first.is_some_and(|cause| *cause <= Cause::Degraded).then(|| (reason, message.clone())),
            progress: (!is_settled).then_some((reason, message)),
        }
    }

    /// Says this in `status`, under the cluster release's `version`.
    ///
    /// The version follows the release at once and Upgradeable stays true: a paused pool must not hold up an update.
    pub fn describe(&self, status: &mut ClusterOperatorStatus, version: &str, now: Timestamp) {
        let state = match (self.record.in_effect, self.record.head.phase) {
            (Some(Mode::Full), _) => "IPsec mode Full is in effect: every node refuses pod traffic in clear".into(),
            (Some(mode), _) => format!("IPsec mode {mode:?} is in effect: pod traffic is not encrypted"),
            (None, Phase::RefuseClear) => "Not every node has confirmed that it refuses pod traffic in clear".into(),
            (None, _) => String::from("IPsec is between modes: pod traffic may be in clear"),
        };
        let mut conditions = Editor::new(&mut status.conditions, now);
        conditions.set("Available", true, "AsExpected", &state);
        for (type_, news) in [("Progressing", &self.progress), ("Degraded", &self.failure)] {
            let (reason, message) = news.as_ref().map_or(("AsExpected", ""), |(reason, message)| (reason, message));
            conditions.set(type_, news.is_some(), reason, message);
        }
        conditions.set("Upgradeable", true, "AsExpected", "");
        status.versions = vec![OperandVersion { name: "operator".into(), version: version.into() }];
        status.related_objects = related();
        status.extra.insert("extension".into(), json!({"ipsec": versioned(&self.record)}));
    }
}

fn related() -> Vec<ObjectReference> {
    let reference = |(group, resource, namespace, name): (&str, &str, Option<&str>, &str)| ObjectReference {
        group: group.into(),
        resource: resource.into(),
        namespace: namespace.map(String::from),
        name: name.into(),
    };
    let objects = [
        ("operator.openshift.io", "networks", None, "cluster"),
        ("machineconfiguration.openshift.io", "machineconfigs", None, HOST_PART),
        ("", "configmaps", Some(NAMESPACE), CONFIG_MAP),
    ];
    objects.map(reference).into()
}

fn reason(cause: &Cause) -> &'static str {
    match cause {
        Cause::Failing | Cause::Ahead => "NodeFailing",
        Cause::NoRoom => "TooManyNodes",
        Cause::Degraded => "PoolDegraded",
        Cause::Paused => "PoolPaused",
        Cause::Unreachable => "NodeUnreachable",
        Cause::Unowned(_) => "NodeWithoutPool",
        Cause::NoAddress => "NodeWithoutAddress",
        Cause::LacksHostPart | Cause::KeepsHostPart => "MachineConfig",
        Cause::Unanswering | Cause::LacksTunnels => "TunnelsMissing",
        Cause::Silent => "Switching",
    }
}

/// One sentence for the nodes of one pool that have one cause.
fn line<'a>(group: &[&'a Wait]) -> Option<(&'a Cause, String)> {
    let Wait { cause, pool, node } = *group.first()?;
    let mut names = Vec::from_iter(group.iter().take(MOST_NODES).map(|wait| wait.node.name.as_str())).join(", ");
    if group.len() > MOST_NODES {
        names += &format!(" and {} more", group.len() - MOST_NODES);
    }
    let (name, evidence) = (&node.name, node.evidence.as_ref());
    let what = match cause {
        Cause::Failing => format!("failing; {name} reports: {}", evidence?.problem.as_ref()?),
        Cause::Ahead => format!("ahead of ConfigMap {NAMESPACE}/{CONFIG_MAP}; restart the node agent there"),
        Cause::NoRoom => format!("too many nodes for ConfigMap {NAMESPACE}/{CONFIG_MAP}; remove some"),
        Cause::Degraded => format!("degraded; repair what `oc describe mcp {pool}` names"),
        Cause::Paused => {
            format!(r#"paused; resume it with `oc patch mcp {pool} --type=merge -p '{{"spec":{{"paused":false}}}}'`"#)
        }
        Cause::Unreachable => "not Ready; bring the node back, or delete its Node".into(),
        Cause::Unowned(why) => why.to_string(),
        Cause::NoAddress => "no IPv4 InternalIP or no IPv4 spec.podCIDR; give the Node both".into(),
        Cause::LacksHostPart => format!("yet to get MachineConfig {HOST_PART}; see `oc get mcp {pool}`"),
        Cause::KeepsHostPart => format!("yet to drop MachineConfig {HOST_PART}; see `oc get mcp {pool}`"),
        Cause::Unanswering => {
            "a joining node gets no tunnel from there; if that lasts, restart the node agent there".into()
        }
        Cause::LacksTunnels => format!(
            "tunnels are missing, as from {name} to {}; if that lasts, see the node agent's log at both ends",
            evidence?.missing.join(", ")
        ),
        Cause::Silent => "yet to confirm the phase; if that lasts, see the node agent's log".into(),
    };
    let subject = if pool.is_empty() { "No pool".into() } else { format!("Pool {pool}") };
    Some((cause, format!("{subject} ({names}): {what}.")))
}
