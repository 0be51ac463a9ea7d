use garboard_api::config::{ClusterVersion, ConditionStatus::*};
use jiff::SignedDuration;
use serde_json::{Value, json};

use super::*;
use crate::testing::{CAPABILITY, annotated, object, release, selection, sources, with};
use crate::{Ledger, Live, ObjectId};

const NOW: Timestamp = Timestamp::constant(1_800_000_000, 0);

/// A cluster that has completed these versions, newest first. One that ends in `?` is Partial.
fn cluster(history: &[&str], spec: Value) -> (ClusterVersionSpec, ClusterVersionStatus) {
    let entry = |version: &&str| {
        let state = if version.ends_with('?') { "Partial" } else { "Completed" };
        let version = version.trim_end_matches('?');
        json!({"state": state, "version": version, "image": format!("r/{version}"), "startedTime": NOW})
    };
    let history: Vec<_> = history.iter().map(entry).collect();
    let status = json!({"desired": {"version": history[0]["version"], "image": history[0]["image"]}, "history": history, "observedGeneration": 1});
    (serde_json::from_value(spec).unwrap(), serde_json::from_value(status).unwrap())
}

fn condition(status: &ClusterVersionStatus, type_: &str) -> Option<(ConditionStatus, String)> {
    conditions::find(&status.conditions, type_).map(|it| (it.status, it.reason.clone().unwrap_or_default()))
}

fn target(force: bool) -> Target {
    Target { image: "r/next".into(), version: None, force }
}

fn verdict(cluster: &(ClusterVersionSpec, ClusterVersionStatus), to: &str) -> Result<Acceptance, Refusal> {
    judge(&target(false), (&release(to, &[]), &Provenance::Signed), &cluster.0, &cluster.1)
}

#[test]
fn only_small_steps_forward_and_one_patch_back_are_accepted() {
    let cases: &[(&[&str], &str, &str)] = &[
        (&["4.20.1"], "4.20.9", ""),
        (&["4.20.1"], "4.21.0", ""),
        (&["4.20.1"], "5.0.0", ""),
        (&["4.20.1+b"], "4.20.1+a", ""),
        (&["4.20.2", "4.20.1"], "4.20.1", ""),
        (&["4.20.1"], "4.22.0", "MultipleMinorVersionsUpdate"),
        (&["4.20.1"], "5.1.0", "MajorVersionUpdate"),
        (&["1.0.0"], "2.0.0", "MajorVersionUpdate"),
        (&["4.20.1"], "4.20.1-rc.1", "LowDesiredVersion"),
        (&["4.20.3", "4.20.2", "4.20.1"], "4.20.1", "LowDesiredVersion"),
        (&["4.21.0", "4.20.1"], "4.20.1", "LowDesiredVersion"),
    ];
    for (history, to, reason) in cases {
        let cause = verdict(&cluster(history, json!({})), to).err().map(|refusal| refusal.cause).unwrap_or_default();
        assert_eq!(cause.split('"').nth(3).unwrap_or_default(), *reason, "{history:?} to {to}");
    }
}

#[test]
fn force_waives_signatures_and_preconditions_on_the_record_but_not_the_version() {
    let (spec, status) = cluster(&["1.1.0"], json!({}));
    let unsigned = (&release("1.0.0", &[]), &Provenance::Unknown("nobody signed".into()));
    assert_eq!(judge(&target(false), unsigned, &spec, &status).unwrap_err().step, Step::RetrievePayload);
    let Acceptance { verified, risks } = judge(&target(true), unsigned, &spec, &status).unwrap();
    assert!(!verified);
    assert!(
        ["nobody signed", "LowDesiredVersion", "NoChannel"].iter().zip(&risks).filter(|(a, b)| b.contains(**a)).count()
            == 3
    );
    let mistaken = Target { version: Some("1.2.0".into()), ..target(true) };
    assert_eq!(judge(&mistaken, unsigned, &spec, &status).unwrap_err().step, Step::VerifyPayloadVersion);
    assert!(may_retrieve(&cluster(&["1.0.0?"], json!({})).1).is_err());
}

#[test]
fn a_request_is_met_by_its_image_or_by_what_its_tag_meant() {
    let wanted = |update: Value, current: &str| {
        let (spec, mut status) = cluster(&["1.0.0"], json!({"desiredUpdate": update}));
        status.desired.image = current.into();
        status.available_updates = serde_json::from_value(json!([{"version": "1.0.1", "image": "r/offered"}])).unwrap();
        Target::of(&spec, &status).map(|target| target.image)
    };
    assert_eq!(wanted(json!({"version": "1.0.1"}), "r/a").as_deref(), Some("r/offered"));
    assert_eq!(wanted(json!({"image": "r/a:1"}), "r/a:10@sha256:0").as_deref(), Some("r/a:1"));
    assert_eq!(wanted(json!({"image": "r/next"}), &target(true).pinned("sha256:0")), None);
    assert_eq!([json!({"version": "1.0.0"}), json!({"version": "7.0.0"})].map(|it| wanted(it, "r/a")), [None, None]);
}

fn operator(name: &str, type_: &str, holds: &str) -> garboard_api::config::ClusterOperator {
    let condition = json!({"type": type_, "status": holds, "reason": "Mine", "lastTransitionTime": NOW});
    let status = json!({"conditions": [condition], "versions": [{"name": "operator", "version": "1.0.0"}]});
    serde_json::from_value(json!({"metadata": {"name": name}, "status": status})).unwrap()
}

#[test]
fn upgradeable_names_each_cause_and_blocks_only_another_minor() {
    let reason = |history: &[&str], readiness: Readiness| {
        let mut cluster = cluster(history, json!({}));
        readiness.report(&cluster.0, &mut cluster.1, NOW);
        let reason = condition(&cluster.1, "Upgradeable").map(|(_, reason)| reason);
        assert_eq!((verdict(&cluster, "1.0.9").is_ok(), verdict(&cluster, "1.1.0").is_ok()), (true, reason.is_none()));
        reason.unwrap_or_default()
    };
    let data = |entries: &[(&str, &str)]| entries.iter().map(|(k, v)| (k.to_string(), v.to_string())).collect();
    let gated = |gates, acks| Readiness { gates: data(gates), acks: data(acks), ..Readiness::default() };
    let with = |operators: &[_]| Readiness { operators: operators.into(), ..Readiness::default() };
    let (no, yes) = (operator("a", "Upgradeable", "False"), operator("b", "Upgradeable", "True"));
    let leaving = Readiness { leaving: vec![ObjectId::config("Thing", "old")], ..Readiness::default() };

    assert_eq!(reason(&["1.0.0"], gated(&[("ack-1.0-x", "Read.")], &[("ack-1.0-x", "yes")])), "AdminAckRequired");
    assert_eq!(reason(&["1.0.0"], gated(&[("ack-1.0-x", "Read."), ("ack-1.1-y", "")], &[("ack-1.0-x", "true")])), "");
    assert_eq!(reason(&["1.0.0"], gated(&[("typo", "Read.")], &[("typo", "true")])), "AdminAckRequired");
    assert_eq!(reason(&["1.0.0"], with(&[no.clone(), yes])), "Mine");
    assert_eq!(reason(&["1.0.0"], with(&[no.clone(), no])), "ClusterOperatorsNotUpgradeable");
    assert_eq!(reason(&["1.0.0"], leaving.clone()), "ResourceDeletionInProgress");
    assert_eq!(reason(&["1.0.1?", "1.0.0"], Readiness::default()), "ClusterVersionUpdating");
    assert_eq!(reason(&["1.0.1?", "1.0.0"], leaving), "MultipleReasons");
}

#[test]
fn an_update_waits_for_the_cloud_controllers_unless_they_are_degraded() {
    let waits = |history: &[&str], degraded| {
        let operators = vec![operator("cloud-controller-manager", "Degraded", degraded)];
        Readiness { operators, ..Readiness::default() }.awaited_cloud(&cluster(history, json!({})).1, NOW).is_some()
    };
    assert!(waits(&["1.0.1?", "1.0.0"], "False"));
    assert!(
        !waits(&["1.0.1?", "1.0.0"], "True") && !waits(&["1.0.0?", "0.9.0"], "False") && !waits(&["1.0.1?"], "False")
    );
}

#[test]
fn an_update_waits_for_the_machine_pools_and_says_when_they_are_degraded() {
    let cause = |history: &[&str], degraded| {
        let operators = vec![operator("machine-config", "Degraded", degraded)];
        let status = cluster(history, json!({})).1;
        Readiness { operators, ..Readiness::default() }.awaited_pools(&status, NOW).map(|(problem, _)| problem.reason)
    };
    assert_eq!(cause(&["1.0.1?", "1.0.0"], "False"), Some(crate::Reason::OperatorUpdating));
    assert_eq!(cause(&["1.0.1?", "1.0.0"], "True"), Some(crate::Reason::OperatorDegraded));
    assert_eq!((cause(&["1.0.0?", "0.9.0"], "True"), cause(&["1.0.1?"], "False")), (None, None));
}

fn graph() -> Result<Advice, Unadvised> {
    let node = |version: &str| {
        let metadata = json!({"io.openshift.upgrades.graph.release.channels": "fast,stable,fast"});
        json!({"version": version, "payload": format!("r/{version}"), "metadata": metadata})
    };
    let risky = |to: &str, risks: &[(&str, &[&str])]| {
        let risk = |(name, rules): &(&str, &[&str])| json!({"name": name, "matchingRules": Vec::from_iter(rules.iter().map(|rule| json!({"type": rule})))});
        json!({"edges": [{"from": "1.0.0", "to": to}], "risks": Vec::from_iter(risks.iter().map(risk))})
    };
    let graph = json!({
        "nodes": (["1.0.0", "1.0.2", "1.0.10", "1.0.3", "1.0.4", "1.0.5", "1.0.6", "1.1.0"].map(node)),
        "edges": [[0, 1], [0, 2], [0, 3], [0, 4], [1, 7]],
        "conditionalEdges": [
            risky("1.0.3", &[("LosesData", &["PromQL", "Always"])]),
            risky("1.0.4", &[("Perhaps", &["PromQL", "Unheard"])]),
            risky("1.0.5", &[("has spaces", &["Always"])]),
            risky("1.0.6", &[]),
        ],
    });
    Advice::read(graph.to_string().as_bytes(), "1.0.0")
}

fn advised() -> (ClusterVersionSpec, ClusterVersionStatus) {
    let (spec, mut status) = cluster(&["1.0.0"], json!({"channel": "fast", "upstream": "https://example.invalid"}));
    advise(&spec, &mut status, Some(&graph()), NOW);
    (spec, status)
}

#[test]
fn a_risk_that_cannot_be_evaluated_is_unknown_and_never_recommended() {
    let (spec, mut status) = advised();
    let versions: Vec<_> = status.available_updates.iter().flatten().map(|release| &*release.version).collect();
    assert_eq!(versions, ["1.0.10", "1.0.2", "1.0.6"]);
    let verdicts = status
        .conditional_updates
        .iter()
        .map(|it| json!([it["conditions"][0]["status"], it["conditions"][0]["reason"]]));
    let expected = json!([
        ["True", "NotExposedToRisks"],
        ["False", "ExposedToRisks"],
        ["Unknown", "EvaluationFailed"],
        ["False", "LosesData"]
    ]);
    assert_eq!(Value::from_iter(verdicts), expected);
    assert_eq!(status.desired.channels, ["fast", "stable"]);
    assert_eq!(
        ["1.0.2", "1.0.3"].map(|to| verdict(&advised(), to).unwrap().risks.concat().contains("LosesData")),
        [false, true]
    );

    advise(&spec, &mut status, Some(&graph()), NOW + SignedDuration::from_hours(1));
    assert_eq!(status, advised().1, "the same advice is no news");
}

/// OCPBUGS-44018.
#[test]
fn advice_outlives_its_service_for_a_day_but_not_its_question() {
    let (mut spec, mut status) = advised();
    let failed = Err(Unadvised::ResponseFailed("503".into()));
    for (hours, answer, is_kept) in
        [(1, Some(&failed), true), (2, None, true), (24, Some(&failed), true), (26, Some(&failed), false)]
    {
        advise(&spec, &mut status, answer, NOW + SignedDuration::from_hours(hours));
        assert_eq!(condition(&status, "RetrievedUpdates"), Some((False, "ResponseFailed".into())));
        assert_eq!(
            [status.available_updates.is_some(), !status.conditional_updates.is_empty()],
            [is_kept; 2],
            "{hours}"
        );
    }
    spec.channel = Some("stable".into());
    for answer in [None, Some(&failed)] {
        let (_, mut status) = advised();
        advise(&spec, &mut status, answer, NOW);
        assert_eq!(status.available_updates, None);
    }
}

#[test]
fn a_broken_graph_is_refused() {
    let read = |graph: &str| Advice::read(graph.as_bytes(), "1.0.0").unwrap_err();
    assert_eq!(read(r#"{"nodes": [], "edges": null}"#), Unadvised::VersionNotFound);
    let with = |rest: &str| format!(r#"{{"nodes": [{{"version": "1.0.0", "payload": "r"}}], {rest}}}"#);
    let misspelt = with(r#""conditionalEdges": [{"edges": [], "risk": []}]"#);
    let misshapen = with(
        r#""conditionalEdges": [{"edges": [], "risks": [{"matchingRules": [{"type": "PromQL", "promql": "up"}]}]}]"#,
    );
    for graph in ["<html>", &with(r#""edges": [[0, 1]]"#), &misspelt, &misshapen] {
        assert!(matches!(read(graph), Unadvised::ResponseInvalid(_)), "{graph}");
    }
}

#[test]
fn trust_is_the_running_releases_and_the_spec_replaces_its_stores() {
    let map = annotated(object("v1", "ConfigMap", "a", "keys"), "release.openshift.io/verification-config-map", "");
    let map = with(map, json!({"data": {"verifier-public-key-team": "KEY", "store-team": "https://a\n", "other": ""}}));
    let sources = sources(release("1.0.0", &[map]), &[]);
    let work = sources.work(sources.selection(Live::default(), &Ledger::default()).unwrap());
    let trust = |spec| {
        Trust::of(&work, &serde_json::from_value::<ClusterVersion>(json!({"metadata": {}, "spec": spec})).unwrap().spec)
    };
    let keyrings = [("verifier-public-key-team".into(), "KEY".into())].into();
    assert_eq!(trust(json!({})), Trust { keyrings, stores: vec![Store { url: "https://a".into(), ca: None }] });
    assert_eq!(trust(json!({"signatureStores": []})).stores, []);
    let own = json!({"signatureStores": [{"url": "https://b", "ca": {"name": "c"}}]});
    assert_eq!(trust(own).stores, [Store { url: "https://b".into(), ca: Some("c".into()) }]);
}

#[test]
fn a_claim_vouches_for_its_own_digest_and_for_nothing_that_is_not_understood() {
    let claim = String::from_utf8(Claim::bytes("r/a:1", "sha256:1")).unwrap();
    assert_eq!(Claim::check(claim.as_bytes(), "sha256:1"), Ok(()));
    assert!(Claim::check(claim.as_bytes(), "sha256:2").unwrap_err().contains("another digest"));
    for other in [claim.replace("atomic", "some"), claim.replace(r#""type""#, r#""unless":1,"type""#)] {
        assert!(Claim::check(other.as_bytes(), "sha256:1").is_err(), "{other}");
    }
}

#[test]
fn changes_list_what_an_update_does_and_no_value() {
    let secret = |name, value| with(object("v1", "Secret", "a", name), json!({"stringData": {"key": value}}));
    let marked = |name, mark: &str| annotated(secret(name, "new"), &format!("release.openshift.io/{mark}"), "true");
    let names = ["same", "edited", "seed", "doomed", "dropped", "optional"];
    let old = release(
        "1.0.0",
        &[names.map(|name| secret(name, "old")).to_vec(), vec![marked("long-gone", "delete")]].concat(),
    );
    let new = [
        secret("same", "old"),
        secret("edited", "hunter2"),
        marked("seed", "create-only"),
        marked("doomed", "delete"),
        marked("long-gone", "delete"),
        annotated(secret("optional", "old"), CAPABILITY, "Build"),
        annotated(secret("sibling", "new"), CAPABILITY, "Build"),
        annotated(secret("unwanted", "new"), CAPABILITY, "Console"),
    ];
    let new = release("1.1.0", &new);
    let [was, asked] = [&old, &new].map(|release| selection(release, |request| request.baseline = "None".into()));
    let changes = json!(Changes::between((&old, &was), (&new, asked)).unwrap().0);
    let names = |list: &str| Value::from_iter(changes[list].as_array().unwrap().iter().map(|it| it["name"].clone()));
    let expected = json!([["sibling"], ["edited", "optional"], ["doomed"], ["dropped"]]);
    assert_eq!(json!(["added", "changed", "deleted", "abandoned"].map(names)), expected);
    assert_eq!(
        (&changes["changed"][0]["fields"], &changes["capabilities"]),
        (&json!(["/stringData/key"]), &json!(["Build"]))
    );
    assert!(!changes.to_string().contains("hunter2"));
}
