use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, from_value, json};

use crate::config::{ClusterOperator, ClusterVersion, ClusterVersionStatus, ConditionStatus, Infrastructure};
use crate::machine_config::MachineConfig;
use crate::security::{RangeAllocation, SecurityContextConstraints};
use crate::{CustomResourceDefinition, crds};

/// The one version of the CRD with this name.
fn version(name: &str) -> Value {
    let crd = crds().into_iter().find(|crd| crd.metadata.name.as_deref() == Some(name)).unwrap();
    json!(crd.spec.versions[0])
}

fn assert_round_trip<K: Serialize + DeserializeOwned>(object: Value) {
    let text = serde_json::to_string(&from_value::<K>(object.clone()).unwrap()).unwrap();
    assert_eq!(serde_json::from_str::<Value>(&text).unwrap(), object);
    assert_eq!(text.len(), object.to_string().len(), "a key is written twice: {text}");
}

fn assert_open(schema: &Value, path: &str) {
    if schema["type"] == "object" {
        assert_eq!(schema["x-kubernetes-preserve-unknown-fields"], true, "{path}");
        assert!(!schema["additionalProperties"].is_boolean(), "{path} would be pruned below its own keys");
    }
    for (name, property) in schema["properties"].as_object().into_iter().flatten() {
        assert_open(property, &format!("{path}.{name}"));
    }
    for part in ["items", "additionalProperties"].iter().filter_map(|key| schema.get(key)) {
        assert_open(part, &format!("{path}[]"));
    }
}

#[test]
fn every_object_schema_preserves_unknown_fields() {
    for crd in crds() {
        assert_open(&json!(crd.spec.versions[0])["schema"]["openAPIV3Schema"], &crd.spec.names.kind);
    }
}

#[test]
fn names_scopes_and_subresources() {
    let describe = |crd: CustomResourceDefinition| {
        let mut words = vec![crd.metadata.name.unwrap(), crd.spec.scope];
        words.extend(crd.spec.names.short_names.into_iter().flatten());
        let subresources = json!(crd.spec.versions[0].subresources);
        words.extend(["status", "scale"].iter().filter(|s| subresources.get(s).is_some()).map(|s| format!("/{s}")));
        words.join(" ")
    };
    assert_eq!(
        crds().into_iter().map(describe).collect::<Vec<_>>(),
        [
            "clusteroperators.config.openshift.io Cluster co /status",
            "clusterversions.config.openshift.io Cluster /status",
            "dnses.config.openshift.io Cluster /status",
            "featuregates.config.openshift.io Cluster /status",
            "imagedigestmirrorsets.config.openshift.io Cluster idms /status",
            "imagetagmirrorsets.config.openshift.io Cluster itms /status",
            "infrastructures.config.openshift.io Cluster /status",
            "ingresses.config.openshift.io Cluster /status",
            "networks.config.openshift.io Cluster",
            "proxies.config.openshift.io Cluster /status",
            "hostedclusters.hypershift.openshift.io Namespaced hc hcs /status",
            "hostedcontrolplanes.hypershift.openshift.io Namespaced hcp hcps /status",
            "nodepools.hypershift.openshift.io Namespaced np nps /status /scale",
            "machineconfigs.machineconfiguration.openshift.io Cluster mc",
            "machineconfignodes.machineconfiguration.openshift.io Cluster /status",
            "machineconfigpools.machineconfiguration.openshift.io Cluster mcp /status",
            "machineconfigurations.operator.openshift.io Cluster /status",
            "networks.operator.openshift.io Cluster /status",
            "clusterresourcequotas.quota.openshift.io Cluster clusterquota /status",
            "routes.route.openshift.io Namespaced /status",
            "rangeallocations.security.internal.openshift.io Cluster",
            "securitycontextconstraints.security.openshift.io Cluster scc",
        ]
    );
}

#[test]
fn columns_are_those_that_scripts_expect() {
    let columns = |name| -> Vec<Value> {
        version(name)["additionalPrinterColumns"].as_array().unwrap().iter().map(|c| c["name"].clone()).collect()
    };
    assert_eq!(
        columns("clusterversions.config.openshift.io"),
        ["Version", "Available", "Progressing", "Since", "Status"]
    );
    assert_eq!(
        columns("clusteroperators.config.openshift.io"),
        ["Version", "Available", "Progressing", "Degraded", "Since", "Message"]
    );
}

#[test]
fn unknown_fields_survive_a_round_trip() {
    let new = json!({"nested": [{"deep": 1}]});
    assert_round_trip::<ClusterVersion>(json!({
        "apiVersion": "config.openshift.io/v1", "kind": "ClusterVersion", "metadata": {"name": "version"},
        "spec": {"clusterID": "a", "new": new, "desiredUpdate": {"version": "1.0.0", "new": new}},
    }));
    assert_round_trip::<Infrastructure>(json!({
        "apiVersion": "config.openshift.io/v1", "kind": "Infrastructure", "metadata": {"name": "cluster"}, "spec": {},
        "status": {"platformStatus": {
            "powervs": new,
            "gcp": {"resourceLabels": [{"key": "k", "value": "v", "new": new}]},
        }},
    }));
    assert_round_trip::<MachineConfig>(json!({
        "apiVersion": "machineconfiguration.openshift.io/v1", "kind": "MachineConfig", "metadata": {"name": "a"},
        "spec": {"config": new},
    }));
    assert_round_trip::<RangeAllocation>(json!({
        "apiVersion": "security.internal.openshift.io/v1", "kind": "RangeAllocation", "metadata": {"name": "scc-uid"},
        "data": "AQI=", "new": new,
    }));
}

#[test]
fn an_scc_tells_no_volumes_from_unspecified_volumes() {
    let volumes = |volumes: Value| {
        let scc = json!({"metadata": {}, "volumes": volumes, "priority": null, "allowedCapabilities": null});
        json!(from_value::<SecurityContextConstraints>(scc).unwrap()).get("volumes").cloned()
    };
    assert_eq!(volumes(Value::Null), None);
    assert_eq!(volumes(json!([])), Some(json!([])));
}

#[test]
fn an_operator_manifest_reads_without_a_spec_and_with_any_condition_status() {
    let condition = json!({"type": "Available", "status": "true", "lastTransitionTime": "2026-01-01T00:00:00Z"});
    let manifest = json!({"metadata": {"name": "a"}, "status": {"versions": null, "conditions": [condition]}});
    let status = from_value::<ClusterOperator>(manifest).unwrap().status.unwrap();
    assert_eq!(status.conditions[0].status, ConditionStatus::Unknown);
}

#[test]
fn an_empty_version_status_has_every_required_field() {
    let written = json!(ClusterVersionStatus::default());
    let schema = &version("clusterversions.config.openshift.io")["schema"]["openAPIV3Schema"]["properties"]["status"];
    for name in schema["required"].as_array().unwrap().iter().filter_map(Value::as_str) {
        assert!(!written.get(name).expect(name).is_null() || schema["properties"][name]["nullable"] == true, "{name}");
    }
}
