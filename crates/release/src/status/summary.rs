//! Many problems, put into the words of two conditions.

use std::time::Duration;

use garboard_api::config::ConditionStatus;

use super::Progress;
use crate::graph::Mode;
use crate::{Problem, Reason};

/// A condition's message has to fit into an API object along with everything else.
const MOST_LINES: usize = 500;
const MOST_LINE_CHARACTERS: usize = 1000;
const MOST_NAMES: usize = 50;

pub(super) struct Summary {
    /// The status, reason and message of Failing.
    pub failing: ConditionStatus,
    pub reason: &'static str,
    pub message: String,
    /// What fails, in a phrase.
    pub failure: Option<String>,
    /// What else is waited for, as the end of a sentence.
    pub waiting: String,
}

impl Summary {
    pub(super) fn of(progress: &Progress) -> Self {
        let with = |wanted: ConditionStatus| -> Vec<&Problem> {
            let matching = progress.problems.iter().filter(|(p, lasted)| severity(p, *lasted, progress.mode) == wanted);
            matching.map(|(problem, _)| problem).collect()
        };
        let (failures, slow) = (with(ConditionStatus::True), with(ConditionStatus::Unknown));
        let waits = [with(ConditionStatus::False), slow.clone()].concat();
        let waiting = if waits.is_empty() { String::new() } else { format!(", waiting on {}", names(&waits)) };
        let (failing, reason, message) = match (&failures[..], &slow[..]) {
            ([], []) => (ConditionStatus::False, "", String::new()),
            ([], slow) => (ConditionStatus::Unknown, "SlowClusterOperator", format!("Slow to update: {}", names(slow))),
            (failures, _) => (ConditionStatus::True, reason(failures), message(failures)),
        };
        Self { failing, reason, message, failure: phrase(&failures), waiting }
    }
}

/// What the problem makes of the Failing condition. An update gives operators time.
fn severity(problem: &Problem, lasted: Duration, mode: Mode) -> ConditionStatus {
    let exceeds = |minutes: u64| lasted > Duration::from_secs(minutes * 60);
    let patience = if problem.id.name == "machine-config" { 90 } else { 30 };
    match (problem.reason, mode) {
        (Reason::OperatorDegraded, Mode::Updating) => exceeds(40).into(),
        (Reason::OperatorUpdating, Mode::Updating) if exceeds(patience) => ConditionStatus::Unknown,
        (Reason::OperatorUpdating | Reason::Pending, _) => ConditionStatus::False,
        _ => ConditionStatus::True,
    }
}

fn reason(failures: &[&Problem]) -> &'static str {
    match failures {
        [only] => reason_names(only.reason).0,
        [first, rest @ ..] if rest.iter().all(|other| other.reason == first.reason) => reason_names(first.reason).1,
        _ => "MultipleErrors",
    }
}

/// For one problem, and for several of a kind.
fn reason_names(reason: Reason) -> (&'static str, &'static str) {
    let always = |name| (name, name);
    match reason {
        Reason::Invalid => always("UpdatePayloadResourceInvalid"),
        Reason::Forbidden => always("UpdatePayloadResourceForbidden"),
        Reason::TypeMissing => always("UpdatePayloadResourceTypeMissing"),
        Reason::NamespaceMissing => always("UpdatePayloadResourceNotFound"),
        Reason::Contested => always("UpdatePayloadResourceConflict"),
        Reason::Failed | Reason::Pending => always("UpdatePayloadFailed"),
        Reason::WorkloadNotProgressing => always("WorkloadNotProgressing"),
        Reason::WorkloadNotAvailable => always("WorkloadNotAvailable"),
        Reason::OperatorNoVersions => ("ClusterOperatorNoVersions", "ClusterOperatorsNoVersions"),
        Reason::OperatorNotAvailable => ("ClusterOperatorNotAvailable", "ClusterOperatorsNotAvailable"),
        Reason::OperatorDegraded => ("ClusterOperatorDegraded", "ClusterOperatorsDegraded"),
        Reason::OperatorUpdating => ("ClusterOperatorUpdating", "ClusterOperatorsUpdating"),
    }
}

fn message(failures: &[&Problem]) -> String {
    let line = |problem: &Problem| problem.message.chars().take(MOST_LINE_CHARACTERS).collect::<String>();
    if let [only] = failures {
        return line(only);
    }
    // Operators first: they are what people look for, and must survive the limit.
    let mut failures = failures.to_vec();
    failures.sort_by_key(|problem| !problem.id.is_cluster_operator());
    let mut lines: Vec<String> = failures.iter().take(MOST_LINES).map(|problem| line(problem)).collect();
    if failures.len() > MOST_LINES {
        lines.push(format!("and {} more; see the platform log", failures.len() - MOST_LINES));
    }
    format!("Multiple errors are preventing progress:\n* {}", lines.join("\n* "))
}

fn phrase(failures: &[&Problem]) -> Option<String> {
    let operators = |reason: Reason, one: &str, many: &str| {
        let matching: Vec<&Problem> = failures.iter().copied().filter(|problem| problem.reason == reason).collect();
        match matching.len() {
            0 => None,
            1 => Some(format!("the cluster operator {} {one}", names(&matching))),
            _ => Some(format!("the cluster operators {} {many}", names(&matching))),
        }
    };
    let is_about_health = |reason: Reason| {
        matches!(reason, Reason::OperatorNotAvailable | Reason::OperatorDegraded | Reason::OperatorNoVersions)
    };
    let objects = match failures.iter().filter(|problem| !is_about_health(problem.reason)).collect::<Vec<_>>()[..] {
        [] => None,
        [only] => Some(format!("{} has a problem", only.id)),
        ref several => Some(format!("{} objects have problems", several.len())),
    };
    let parts = [
        operators(Reason::OperatorNotAvailable, "is not available", "are not available"),
        operators(Reason::OperatorDegraded, "is degraded", "are degraded"),
        operators(Reason::OperatorNoVersions, "declares no versions", "declare no versions"),
        objects,
    ];
    parts.into_iter().flatten().reduce(|all, part| format!("{all}; {part}"))
}

fn names(problems: &[&Problem]) -> String {
    let mut names: Vec<&str> = problems.iter().map(|problem| problem.id.name.as_str()).collect();
    names.sort_unstable();
    if names.len() > MOST_NAMES {
        names.truncate(MOST_NAMES);
        names.push("and others");
    }
    names.join(", ")
}
