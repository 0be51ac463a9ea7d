//! What keeps a cluster from moving to another minor version.

use std::collections::BTreeMap;
use std::time::Duration;

use garboard_api::conditions::{self, Editor};
use garboard_api::config::{ClusterOperator, ClusterVersionSpec, ClusterVersionStatus, ConditionStatus, UpdateState};
use jiff::Timestamp;
use semver::Version;

use crate::{ObjectId, Problem, Reason};

/// The namespace and name of the ConfigMap in which a release asks for acknowledgements.
pub const ADMIN_GATES: (&str, &str) = ("openshift-config-managed", "admin-gates");
/// Those of the ConfigMap in which the administrator gives them.
pub const ADMIN_ACKS: (&str, &str) = ("openshift-config", "admin-acks");

const CLOUD_OPERATOR: &str = "cloud-controller-manager";
const POOLS_OPERATOR: &str = "machine-config";
const MOST_CHARACTERS: usize = 20_000;

/// What the rest of the cluster has to say about an update.
#[derive(Clone, Debug, Default)]
pub struct Readiness {
    /// Every ClusterOperator, by name.
    pub operators: Vec<ClusterOperator>,
    /// The data of [`ADMIN_GATES`].
    pub gates: BTreeMap<String, String>,
    /// The data of [`ADMIN_ACKS`].
    pub acks: BTreeMap<String, String>,
    /// The objects that the release has deleted, and that are not gone yet.
    pub leaving: Vec<ObjectId>,
}

/// A reason, and a line for each thing that has it.
type Cause = (String, Vec<String>);

impl Readiness {
    /// Sets Upgradeable to False, or removes it.
    pub fn report(&self, spec: &ClusterVersionSpec, status: &mut ClusterVersionStatus, now: Timestamp) {
        let causes = [overrides(spec), self.operators(), self.deletions(), updating(status), self.gates(status)];
        let (reasons, lines): (Vec<_>, Vec<_>) = causes.into_iter().filter(|(_, lines)| !lines.is_empty()).unzip();
        let mut conditions = Editor::new(&mut status.conditions, now);
        let reason = match &reasons[..] {
            [] => return conditions.remove("Upgradeable"),
            [only] => only,
            _ => "MultipleReasons",
        };
        let message = match &lines.concat()[..] {
            [only] => only.clone(),
            lines => format!("The cluster should not move to another minor version:\n* {}", lines.join("\n* ")),
        };
        conditions.set("Upgradeable", false, reason, &message.chars().take(MOST_CHARACTERS).collect::<String>());
    }

    /// An update has not ended while the cloud controllers still run the last release's images. Their operator is
    /// Garboard's, so no manifest of the release waits for it. One that is Degraded says why by itself.
    pub fn awaited_cloud(&self, status: &ClusterVersionStatus, now: Timestamp) -> Option<(Problem, Duration)> {
        self.awaited(CLOUD_OPERATOR, status, now).filter(|(problem, _)| problem.reason != Reason::OperatorDegraded)
    }

    /// Nor has it while a machine pool that is required for updates is behind. Their operator knows which those are.
    pub fn awaited_pools(&self, status: &ClusterVersionStatus, now: Timestamp) -> Option<(Problem, Duration)> {
        self.awaited(POOLS_OPERATOR, status, now)
    }

    fn awaited(&self, name: &str, status: &ClusterVersionStatus, now: Timestamp) -> Option<(Problem, Duration)> {
        let update = status.history.first().filter(|_| is_updating(status))?;
        let report = self.operators.iter().find(|it| it.metadata.name.as_deref() == Some(name))?.status.as_ref()?;
        let has_moved = report.versions.iter().any(|it| it.name == "operator" && it.version == update.version);
        let degraded = conditions::find(&report.conditions, "Degraded").filter(|it| it.status == ConditionStatus::True);
        let (reason, state) = match degraded {
            Some(it) => {
                (Reason::OperatorDegraded, format!("is degraded: {}", it.message.as_deref().unwrap_or_default()))
            }
            None => (Reason::OperatorUpdating, "is updating versions".into()),
        };
        let (id, message) = (ObjectId::config("ClusterOperator", name), format!("Cluster operator {name} {state}"));
        let lasted = now.duration_since(update.started_time.0).try_into().unwrap_or_default();
        (!has_moved).then(|| (Problem::new(&id, reason, message), lasted))
    }

    fn operators(&self) -> Cause {
        let objection = |operator: &ClusterOperator| {
            let condition = conditions::find(&operator.status.as_ref()?.conditions, "Upgradeable")?;
            let [name, reason, message] = [&operator.metadata.name, &condition.reason, &condition.message]
                .map(|it| it.clone().unwrap_or_default());
            let line = format!("Cluster operator {name} should not be updated to another minor version: {message}");
            (condition.status == ConditionStatus::False).then_some((reason, line))
        };
        let (reasons, lines): (Vec<_>, Vec<_>) = self.operators.iter().filter_map(objection).unzip();
        match &reasons[..] {
            [only] if !only.is_empty() => (only.clone(), lines),
            _ => ("ClusterOperatorsNotUpgradeable".into(), lines),
        }
    }

    fn deletions(&self) -> Cause {
        let line = |id| format!("{id} is still being deleted; see what its finalizers wait for");
        ("ResourceDeletionInProgress".into(), self.leaving.iter().map(line).collect())
    }

    fn gates(&self, status: &ClusterVersionStatus) -> Cause {
        let current = Version::parse(&status.desired.version).ok().map(|version| (version.major, version.minor));
        let (namespace, name) = ADMIN_ACKS;
        let line = |(key, text): (&String, &String)| match minor_of_gate(key) {
            None => {
                Some(format!("Gate {key:?} of ConfigMap {} is malformed; name it ack-MAJOR.MINOR-WHAT", ADMIN_GATES.1))
            }
            minor if minor != current || self.acks.get(key).is_some_and(|ack| ack == "true") => None,
            _ => Some(format!(
                "{} To acknowledge this, set {key} to \"true\" in ConfigMap {namespace}/{name}",
                text.trim()
            )),
        };
        ("AdminAckRequired".into(), self.gates.iter().filter_map(line).collect())
    }
}

fn minor_of_gate(key: &str) -> Option<(u64, u64)> {
    let (version, _) = key.strip_prefix("ack-")?.split_once('-').filter(|(_, what)| !what.is_empty())?;
    let (major, minor) = version.split_once('.')?;
    Some((major.parse().ok()?, minor.parse().ok()?))
}

fn overrides(spec: &ClusterVersionSpec) -> Cause {
    let line = "Overrides keep objects from being updated; remove them from spec.overrides before updating";
    let is_set = spec.overrides.iter().any(|entry| entry.unmanaged);
    ("ClusterVersionOverrides".into(), is_set.then(|| line.into()).into_iter().collect())
}

fn is_updating(status: &ClusterVersionStatus) -> bool {
    status.history.iter().position(|entry| entry.state == UpdateState::Completed).is_some_and(|latest| latest > 0)
}

fn updating(status: &ClusterVersionStatus) -> Cause {
    let line = format!("The update to {} has not completed; wait for it", status.desired.version);
    ("ClusterVersionUpdating".into(), is_updating(status).then_some(line).into_iter().collect())
}
