use garboard_api::config::{ConditionStatus, UpdateState};
use serde_json::{Value, json};

use super::*;
use crate::testing::{cluster_version, release, sources, with};
use crate::{Ledger, Live, ObjectId, Reason};

const NOW: Timestamp = Timestamp::constant(1_800_000_000, 500);

/// A ClusterVersion, driven as the controller drives it.
struct Story {
    version: ClusterVersion,
    ledger: Ledger,
    mode: Mode,
}

impl Story {
    fn new(spec: Value) -> Self {
        let version = serde_json::from_value(with(cluster_version(&[]), json!({"spec": spec}))).unwrap();
        Self { version, ledger: Ledger::default(), mode: Mode::Initializing }
    }

    fn installed() -> Self {
        let mut story = Self::new(json!({}));
        story.pass("1.0.0", &[]);
        story
    }

    /// A pass in which the named operators have had these problems for so many minutes.
    fn pass(&mut self, version: &str, problems: &[(&str, Reason, u64)]) -> &mut Self {
        let sources = sources(release(version, &[]), &[]);
        let work = sources
            .work(sources.selection(Live { version: Some(&self.version), features: None }, &self.ledger).unwrap());
        self.mode = Mode::of(&self.version.status.clone().unwrap_or_default(), &self.ledger, sources.release(), &work);
        let problem = |&(name, reason, minutes): &(&str, Reason, u64)| {
            let id = if reason == Reason::TypeMissing {
                ObjectId::config("Thing", name)
            } else {
                ObjectId::config("ClusterOperator", name)
            };
            (Problem::new(&id, reason, format!("{name}: {reason:?}")), Duration::from_secs(minutes * 60))
        };
        let progress = Progress {
            mode: self.mode,
            total: 8,
            done: 8 - problems.len(),
            problems: problems.iter().map(problem).collect(),
        };
        if progress.is_complete() {
            self.ledger.complete(&work);
        }
        self.version.status =
            Some(reported(announced(&self.version, sources.release(), &work, self.mode, NOW), &progress, NOW));
        self
    }

    fn status(&self) -> &ClusterVersionStatus {
        self.version.status.as_ref().unwrap()
    }

    fn condition(&self, type_: &str) -> (ConditionStatus, &str, &str) {
        let condition = conditions::find(&self.status().conditions, type_).unwrap();
        (condition.status, condition.reason.as_deref().unwrap_or(""), condition.message.as_deref().unwrap_or(""))
    }
}

use ConditionStatus::{False, True, Unknown};

#[test]
fn an_installation_names_what_it_waits_for_and_then_completes() {
    let mut story = Story::new(json!({}));
    story.pass("1.0.0", &[("b", Reason::OperatorNotAvailable, 0), ("a", Reason::OperatorNotAvailable, 0)]);
    assert_eq!(story.condition("Available").0, False);
    let message = "Unable to apply 1.0.0: the cluster operators a, b are not available";
    assert_eq!(story.condition("Progressing"), (True, "ClusterOperatorsNotAvailable", message));

    story.pass("1.0.0", &[("t", Reason::TypeMissing, 0), ("a", Reason::OperatorNotAvailable, 0)]);
    let message = "Multiple errors are preventing progress:\n* a: OperatorNotAvailable\n* t: TypeMissing";
    assert_eq!(story.condition("Failing"), (True, "MultipleErrors", message));

    story.pass("1.0.0", &[]);
    assert_eq!(story.condition("Available"), (True, "", "Done applying 1.0.0"));
    assert_eq!(story.condition("Progressing"), (False, "", "Cluster version is 1.0.0"));
    assert_eq!(story.condition("Failing").0, False);
    assert_eq!(story.condition("ImplicitlyEnabledCapabilities").2, "Enabled although not asked for: Ingress");
}

#[test]
fn a_degraded_operator_is_reported_but_does_not_hold_an_installation() {
    let mut story = Story::new(json!({}));
    story.pass("1.0.0", &[("a", Reason::OperatorDegraded, 0)]);
    assert_eq!(story.condition("Available").0, True);
    let message = "Error while reconciling 1.0.0: the cluster operator a is degraded";
    assert_eq!(story.condition("Progressing"), (False, "ClusterOperatorDegraded", message));
}

#[test]
fn a_settled_status_reads_back_the_same() {
    let mut story = Story::installed();
    let stored: ClusterVersionStatus = serde_json::from_value(json!(story.status())).unwrap();
    assert_eq!(*story.pass("1.0.0", &[]).status(), stored);
    assert_eq!(story.mode, Mode::Reconciling);
}

#[test]
fn enabling_a_capability_is_an_update_until_it_is_applied() {
    let mut story = Story::installed();
    story.version.spec = Story::new(json!({"capabilities": {"baselineCapabilitySet": "v4.11"}})).version.spec;
    for _ in 0..2 {
        assert_eq!(story.pass("1.0.0", &[("a", Reason::OperatorUpdating, 1)]).mode, Mode::Updating);
    }
    assert_eq!(story.condition("Progressing").2, "Working towards 1.0.0: 7 of 8 done (87% complete), waiting on a");
    assert_eq!(story.pass("1.0.0", &[]).pass("1.0.0", &[]).mode, Mode::Reconciling);
    assert_eq!(story.status().history.len(), 1);
}

#[test]
fn an_update_gives_operators_time() {
    let failing =
        |name, reason, minutes| Story::installed().pass("1.1.0", &[(name, reason, minutes)]).condition("Failing").0;
    assert_eq!([39, 41].map(|minutes| failing("a", Reason::OperatorDegraded, minutes)), [False, True]);
    assert_eq!([29, 31].map(|minutes| failing("a", Reason::OperatorUpdating, minutes)), [False, Unknown]);
    assert_eq!([89, 91].map(|minutes| failing("machine-config", Reason::OperatorUpdating, minutes)), [False, Unknown]);
}

#[test]
fn history_is_capped_and_keeps_the_first_and_the_latest_completed() {
    let mut story = Story::installed();
    let mut history = story.pass("1.1.0", &[]).status().history.clone();
    for patch in 0..120 {
        history::begin(&mut history, &Release::empty(semver::Version::new(1, 2, patch)), NOW);
    }
    let versions: Vec<_> = history.iter().map(|entry| entry.version.as_str()).collect();
    assert_eq!((versions.len(), versions[0], &versions[98..]), (100, "1.2.119", &["1.1.0", "1.0.0"][..]));
    assert_eq!((history[1].state, history[1].completion_time.is_some()), (UpdateState::Partial, true));
    assert_eq!(history[0].completion_time, None);
}

#[test]
fn a_spec_that_cannot_be_met_is_answered() {
    let answer = |spec, type_| Story::new(spec).pass("1.0.0", &[]).condition(type_).1.to_owned();
    for spec in
        [json!({"clusterID": "mine"}), json!({"upstream": "a b"}), json!({"desiredUpdate": {"version": "9.9.9"}})]
    {
        assert_eq!(answer(spec, "Invalid"), "InvalidClusterVersion");
    }
    assert_eq!(answer(json!({"desiredUpdate": {"image": "r/x"}}), "ReleaseAccepted"), "RetrievePayload");
    assert_eq!(conditions::find(&Story::installed().status().conditions, "Invalid"), None);
}
