use std::path::Path;

use super::*;
use crate::testing::{CAPABILITY, PROFILE, annotated, corpus, object, release, selection};
use crate::{File, Payload, Plan};

/// Why a manifest with these annotations is excluded, or "" if it is not.
fn verdict(kind: &str, annotations: &[(&str, &str)], adjust: impl FnOnce(&mut Request)) -> String {
    let plain = object("apiextensions.k8s.io/v1", kind, "", "a");
    let release = release("4.22.0", &[annotations.iter().fold(plain, |o, (key, value)| annotated(o, key, value))]);
    let plan = Plan::new(&release, &selection(&release, adjust)).unwrap();
    plan.excluded.first().map(|excluded| excluded.reason.clone()).unwrap_or_default()
}

#[test]
fn each_annotation_excludes_with_its_reason() {
    const SET: &str = "release.openshift.io/feature-set";
    const GATE: &str = "release.openshift.io/feature-gate";
    const MAJOR: &str = "release.openshift.io/major-version";
    let cases: &[(&[(&str, &str)], &str)] = &[
        (&[], ""),
        (&[(PROFILE, "True")], &format!("{PROFILE} is \"True\", not \"true\"")),
        (&[("exclude.release.openshift.io/x", "true")], "excluded by exclude.release.openshift.io/x"),
        (&[("exclude.release.openshift.io/y", "true")], ""),
        (&[(SET, "OKD,Default")], ""),
        (&[(SET, "OKD")], "only for feature set OKD, not Default"),
        (&[(SET, "Default, OKD")], "feature set \" OKD\" is unknown"),
        (&[(GATE, "On, -Off")], ""),
        (&[(GATE, "On,Off")], "feature gate Off is disabled"),
        (&[(GATE, "-On")], "feature gate On is enabled"),
        (&[(GATE, "On"), (SET, "Default")], "names both a feature set and a feature gate"),
        (&[(MAJOR, "4, 5")], ""),
        (&[(MAJOR, "-5")], ""),
        (&[(MAJOR, "-4")], "only for major version -4, not 4"),
        (&[(MAJOR, "5")], "only for major version 5, not 4"),
        (&[(MAJOR, "4,-4")], "major versions 4,-4 contradict each other"),
        (&[(MAJOR, "four")], "\"four\" is not a major version"),
        (&[(CAPABILITY, "Ingress+MachineAPI")], ""),
        (&[(CAPABILITY, "MachineAPI+Console+Warp")], "capability Console is disabled; capability Warp is unknown"),
    ];
    for (annotations, expected) in cases {
        let reason = verdict("CustomResourceDefinition", annotations, |request| {
            request.baseline = "v4.11".into();
            request.exclude_id = "x".into();
            request.gates = GateChoice::Exactly(["On".into()].into());
        });
        assert_eq!(reason, *expected, "{annotations:?}");
    }
    assert!(verdict("Other", &[(MAJOR, "4")], |_| {}).starts_with("only CRDs and FeatureGates"));
    assert_eq!(verdict("Other", &[], |r| r.profile = Profile::Hypershift), "not for profile hypershift");
}

/// Bug 2022509.
#[test]
fn an_override_spares_the_same_kind_and_name_in_another_group() {
    let groups = ["imageregistry.operator.openshift.io", "operator.openshift.io"];
    let release = release("1.0.0", &groups.map(|group| object(&format!("{group}/v1"), "Config", "", "cluster")));
    let entry = ComponentOverride {
        group: groups[0].into(),
        kind: "Config".into(),
        namespace: "ignored-for-cluster-scoped".into(),
        name: "cluster".into(),
        unmanaged: true,
    };
    let plan = Plan::new(&release, &selection(&release, |request| request.overrides = vec![entry])).unwrap();
    assert_eq!(plan.included.iter().map(|entry| &entry.id.group).collect::<Vec<_>>(), [groups[1]]);
}

#[test]
fn no_capability_is_ever_switched_off() {
    let selection = selection(&release("1.0.0", &[]), |request| {
        request.baseline = "None".into();
        request.additional = vec!["Build".into(), "ClusterAPI".into()];
        request.once_enabled = vec!["Build".into(), "Console".into()];
    });
    let Capabilities { enabled, implicit, known } = selection.capabilities();
    assert_eq!(Vec::from_iter(enabled), ["Build", "Console", "Ingress"]);
    assert_eq!(Vec::from_iter(implicit), ["Console", "Ingress"]);
    assert!(!known.contains("ClusterAPI"), "its gate is off");
}

#[test]
fn custom_gates_adjust_the_default_set() {
    let mut list = annotated(object("config.openshift.io/v1", "FeatureGate", "", "cluster"), PROFILE, "data");
    list["status"] =
        json!({"featureGates": [{"enabled": [{"name": "A"}, {"name": "B"}], "disabled": [{"name": "C"}]}]});
    let release = release("1.0.0", &[list]);
    let gates = |feature_set: &str| {
        let selection = selection(&release, |request| {
            request.feature_set = feature_set.into();
            request.gates = GateChoice::FromRelease { enable: vec!["C".into()], disable: vec!["A".into()] };
        });
        format!("{:?} {:?}", selection.gates.enabled, selection.gates.disabled)
    };
    assert_eq!(gates("CustomNoUpgrade"), r#"{"B", "C"} {"A"}"#);
    assert_eq!(gates(""), r#"{"A", "B"} {"C"}"#);
    assert_eq!(gates("OKD"), "{} {}");
}

fn sample_payload(corpus: &Path) -> Payload {
    let entries = std::fs::read_dir(corpus.join("samples/payload/release-manifests")).unwrap().map(Result::unwrap);
    let read = |entry: std::fs::DirEntry| File {
        name: entry.file_name().into_string().unwrap(),
        bytes: std::fs::read(entry.path()).unwrap(),
    };
    Payload { templates: Vec::new(), files: entries.map(read).collect() }
}

#[test]
fn the_sample_payloads_own_manifests_give_upstreams_gates_and_capabilities() {
    let Some(corpus) = corpus() else { return };
    let release = Release::load(&sample_payload(&corpus), Profile::default()).unwrap();
    let expected: Vec<Value> =
        serde_json::from_slice(&std::fs::read(corpus.join("samples/payload-expected.json")).unwrap()).unwrap();
    for case in expected.iter().filter(|case| case["featureSet"] != "CustomNoUpgrade") {
        let selection = selection(&release, |request| {
            request.profile = case["profile"].as_str().unwrap().parse().unwrap();
            request.feature_set = case["featureSet"].as_str().unwrap().into();
        });
        assert_eq!(json!(selection.gates.enabled), case["enabledGates"], "{}", case["name"]);
        assert_eq!(json!(selection.capabilities.known), case["knownCapabilities"], "{}", case["name"]);
    }
}
