//! What ClusterVersion and FeatureGate report.

pub mod history;
mod request;
mod summary;

use std::time::Duration;

use garboard_api::conditions::{self, Editor};
use garboard_api::config::{
    ClusterVersion, ClusterVersionStatus, FeatureGate, FeatureGateAttributes, FeatureGateDetails, FeatureGateStatus,
};
use jiff::Timestamp;

use self::summary::Summary;
use crate::graph::Mode;
use crate::update::{self, Acceptance};
use crate::{Problem, Release, Work};

/// How far one pass over the work got.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Progress {
    /// The mode that the pass ran in.
    pub mode: Mode,
    /// How many tasks there are.
    pub total: usize,
    /// How many are done. The rest have a problem, or were held up by one.
    pub done: usize,
    /// Each problem, and how long it has lasted.
    pub problems: Vec<(Problem, Duration)>,
}

impl Progress {
    /// Whether the work counts as applied.
    pub fn is_complete(&self) -> bool {
        self.done + self.problems.len() == self.total
            && self.problems.iter().all(|(problem, _)| problem.allows_completion(self.mode))
    }
}

/// The status to store before any of `work` is applied: the release and the capabilities that it is applied under.
pub fn announced(
    version: &ClusterVersion,
    release: &Release,
    work: &Work,
    mode: Mode,
    now: Timestamp,
) -> ClusterVersionStatus {
    let mut status = version.status.clone().unwrap_or_default();
    let is_new = status.desired.image != release.image() || !conditions::is_true(&status.conditions, "Progressing");
    let capabilities = work.selection.capabilities();
    // An update service may have added to the description.
    if status.desired.image != release.image() {
        status.desired = release.description();
    }
    status.observed_generation = version.metadata.generation.unwrap_or_default();
    status.version_hash.clone_from(&work.fingerprint);
    status.capabilities.enabled_capabilities = capabilities.enabled.iter().cloned().collect();
    status.capabilities.known_capabilities = capabilities.known.iter().cloned().collect();
    history::begin(&mut status.history, release, now);
    request::judge(&mut status, &version.spec, capabilities, now);
    if mode == Mode::Reconciling || !is_new {
        return status;
    }
    reported(status, &Progress { mode, total: work.tasks().count(), done: 0, problems: Vec::new() }, now)
}

/// The status that begins the update to `release`. It is all one write, so a crash leaves the update begun or not.
pub fn accepted(
    version: &ClusterVersion,
    release: &Release,
    work: &Work,
    acceptance: &Acceptance,
    now: Timestamp,
) -> ClusterVersionStatus {
    let mut status = announced(version, release, work, Mode::Updating, now);
    if let Some(entry) = status.history.first_mut() {
        entry.verified = acceptance.verified;
        entry.accepted_risks = Some(acceptance.risks.join("\n")).filter(|risks| !risks.is_empty());
    }
    // The advice was for the version that is being left.
    update::advise(&version.spec, &mut status, None, now);
    status
}

/// The status of a cluster whose own release cannot be had, for `cause`. None of that release is applied meanwhile.
pub fn stranded(version: &ClusterVersion, cause: &str, now: Timestamp) -> ClusterVersionStatus {
    let mut status = version.status.clone().unwrap_or_default();
    status.observed_generation = version.metadata.generation.unwrap_or_default();
    let message = format!("The cluster's release is not kept applied, as its stored copy is gone: {cause}");
    Editor::new(&mut status.conditions, now).set("Failing", true, "UpdatePayloadRetrievalFailed", &message);
    status
}

/// The [`announced`] status, after a pass.
pub fn reported(mut status: ClusterVersionStatus, progress: &Progress, now: Timestamp) -> ClusterVersionStatus {
    let is_applied = progress.mode == Mode::Reconciling || progress.is_complete();
    if is_applied {
        history::complete(&mut status.history, now);
    }
    let version = &status.desired.version;
    let mut conditions = Editor::new(&mut status.conditions, now);
    match history::latest_completed(&status.history) {
        Some(completed) => conditions.set("Available", true, "", &format!("Done applying {completed}")),
        None => conditions.set("Available", false, "", &format!("{version} has not been applied yet")),
    }

    let Summary { failing, reason, message, failure, waiting } = Summary::of(progress);
    conditions.set("Failing", failing, reason, &message);
    let message = match (is_applied, failure) {
        (true, None) => format!("Cluster version is {version}"),
        (true, Some(failure)) => format!("Error while reconciling {version}: {failure}"),
        (false, Some(failure)) => format!("Unable to apply {version}: {failure}{waiting}"),
        (false, None) => {
            let Progress { done, total, .. } = progress;
            let percent = (done * 100).checked_div(*total).unwrap_or(0);
            format!("Working towards {version}: {done} of {total} done ({percent}% complete){waiting}")
        }
    };
    conditions.set("Progressing", !is_applied, reason, &message);
    status
}

/// FeatureGate's status with the selection's gates listed under the release's version.
pub fn feature_gates(features: &FeatureGate, release: &Release, work: &Work) -> FeatureGateStatus {
    let gates = work.selection.gates();
    let attributes = |name: &String| FeatureGateAttributes { name: name.clone() };
    let details = FeatureGateDetails {
        version: release.version().to_string(),
        enabled: gates.enabled.iter().map(attributes).collect(),
        disabled: gates.disabled.iter().map(attributes).collect(),
    };
    // Operands of earlier versions go on looking for their own entry.
    let mut status = features.status.clone().unwrap_or_default();
    status.feature_gates.retain(|other| other.version != details.version);
    status.feature_gates.insert(0, details);
    status
}

#[cfg(test)]
mod tests;
