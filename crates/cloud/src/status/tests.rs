use garboard_api::config::ConditionStatus;
use garboard_release::{ObjectId, Release};

use super::*;
use crate::testing::{planned, snapshot, snapshot_with};

fn after(status: &ClusterOperatorStatus, outcome: &Outcome<'_>, version: &str) -> ClusterOperatorStatus {
    reported(status.clone(), outcome, version, Timestamp::UNIX_EPOCH)
}

/// The conditions that hold, and the version.
fn brief(status: &ClusterOperatorStatus) -> String {
    let holding = status.conditions.iter().filter(|it| it.status == ConditionStatus::True).map(|it| it.type_.as_str());
    Vec::from_iter(holding.chain(status.versions.iter().map(|it| it.version.as_str()))).join(" ")
}

fn installed() -> ClusterOperatorStatus {
    after(&ClusterOperatorStatus::default(), &Outcome::Applied { planned: &[], live: &Live::new(), nodes: 0 }, "1")
}

/// An update to version 2, with workloads of generation 2 that have these statuses.
fn updating(nodes: u32, deployment: Value, daemon_set: Value) -> ClusterOperatorStatus {
    let planned = planned(&snapshot("Azure"));
    let entry = |object: &Object| {
        let mut body = object.body().clone();
        body["metadata"]["generation"] = 2.into();
        body["status"] = if object.kind() == Kind::DEPLOYMENT { deployment.clone() } else { daemon_set.clone() };
        (object.id().clone(), body)
    };
    after(&installed(), &Outcome::Applied { planned: &planned, live: &planned.iter().map(entry).collect(), nodes }, "2")
}

#[test]
fn the_version_moves_when_the_rollout_has_ended_or_no_node_could_end_it() {
    let deployment = |generation: u8, updated: u8, available: u8, reason: &str| {
        let conditions = json!([{ "type": "Progressing", "reason": reason }]);
        json!({ "observedGeneration": generation, "replicas": 2, "updatedReplicas": updated, "availableReplicas": available, "conditions": conditions })
    };
    let daemon_set = |updated: u8| json!({ "observedGeneration": 2, "currentNumberScheduled": 2, "updatedNumberScheduled": updated });
    let (done, underway) = ("Available Upgradeable 2", "Available Progressing Upgradeable 1");
    let cases = [
        (0, json!({}), 0, done),
        (2, deployment(1, 2, 2, "NewReplicaSetAvailable"), 2, underway),
        (2, deployment(2, 0, 2, "NewReplicaSetAvailable"), 2, underway),
        (2, deployment(2, 2, 1, "ReplicaSetUpdated"), 2, underway),
        (2, deployment(2, 2, 2, "NewReplicaSetAvailable"), 1, underway),
        (2, deployment(2, 2, 2, "NewReplicaSetAvailable"), 2, done),
        (2, deployment(2, 2, 1, "NewReplicaSetAvailable"), 2, done),
        (1, deployment(2, 2, 1, "ProgressDeadlineExceeded"), 2, done),
        (2, deployment(2, 2, 1, "ProgressDeadlineExceeded"), 1, "Available Degraded 1"),
    ];
    for (nodes, deployment, updated, expected) in cases {
        assert_eq!(brief(&updating(nodes, deployment.clone(), daemon_set(updated))), expected, "{nodes} {deployment}");
    }
    let status = updating(2, json!({}), daemon_set(2));
    let message = conditions::find(&status.conditions, "Progressing").unwrap().message.clone().unwrap();
    assert!(
        message.contains(r#"create Secret "openshift-cloud-controller-manager/azure-cloud-credentials""#),
        "{message}"
    );
    assert!(has_deployed(&status) && !has_deployed(&installed()));
}

#[test]
fn the_local_controller_waits_for_no_simulated_node() {
    let spec = json!({ "platformSpec": { "external": { "platformName": "garboard" } } });
    let local = planned(&snapshot_with(spec, json!({ "type": "External" })));
    assert_eq!(node_selector(&local).unwrap(), "node.garboard.internal/kind=real");
    assert_eq!(node_selector(&planned(&snapshot("Azure"))), None);
}

#[test]
fn a_fault_degrades_at_once_and_a_failed_request_after_two_minutes() {
    let missing = Outcome::Refused(Release::empty(semver::Version::new(2, 0, 0)).image_for("a").unwrap_err().into());
    assert_eq!(brief(&after(&installed(), &missing, "2")), "Available Degraded Upgradeable 1");
    assert_eq!(brief(&after(&ClusterOperatorStatus::default(), &missing, "2")), "Degraded Upgradeable");
    let bad_config = Outcome::Refused(Fault::Config(ObjectId::config("Proxy", "cluster"), String::new()));
    assert_eq!(brief(&after(&installed(), &bad_config, "1")), "Available Degraded 1");

    let failed = |seconds| Outcome::Failed { cause: "no answer".into(), lasted: Duration::from_secs(seconds) };
    assert_eq!(after(&installed(), &failed(119), "1"), installed());
    assert_eq!(brief(&after(&installed(), &failed(120), "1")), "Available Degraded 1");
}
