//! Upstream's recorded verdicts.

use std::collections::BTreeMap;
use std::path::Path;

use super::*;

/// Each case, with its cluster and its pod as a webhook would get it.
fn cases() -> Vec<(Value, Cluster, Value)> {
    let Some(corpus) = std::env::var_os("GARBOARD_CORPUS") else {
        eprintln!("skipped: GARBOARD_CORPUS is not set");
        return Vec::new();
    };
    let read = |file| std::fs::read_to_string(Path::new(&corpus).join("conformance").join(file)).unwrap();
    let text = [read("scc-cases.jsonl"), read("scc-real.jsonl")];
    let mut clusters = BTreeMap::new();
    let cases = text.iter().flat_map(|text| text.lines()).map(|line| {
        let case: Value = serde_json::from_str(line).unwrap();
        let sccs = case["sccs"].as_array().map_or(&[][..], Vec::as_slice);
        let mut cluster = clusters.entry(case["sccs"].to_string()).or_insert_with(|| Cluster::with_sccs(sccs)).clone();
        let annotations = case["namespace"].as_object().unwrap().iter();
        cluster.namespace.annotations = annotations
            .map(|(key, value)| (format!("openshift.io/sa.scc.{key}"), value.as_str().unwrap().into()))
            .collect();
        cluster.granted = serde_json::from_value(case["usable"].clone()).unwrap();

        let mut pod = case["pod"].clone();
        if pod["spec"]["automountServiceAccountToken"] != false {
            let volumes = pod["spec"]["volumes"].as_array().into_iter().flatten().cloned();
            pod["spec"]["volumes"] = volumes.chain([token_volume()]).collect();
        }
        (case, cluster, pod)
    });
    let cases: Vec<_> = cases.collect();
    assert_eq!(cases.len(), 1058 + 237);
    cases
}

/// As the API server stores it.
fn without_empty_lists(value: &Value) -> Value {
    let Some(fields) = value.as_object() else { return value.clone() };
    let kept = fields.iter().filter(|(_, field)| !field.is_null() && **field != json!([]));
    kept.map(|(key, field)| (key.clone(), without_empty_lists(field))).collect()
}

fn contexts(pod: &Value) -> Value {
    let spec = &pod["spec"];
    let containers = ["initContainers", "containers"].into_iter().filter_map(|list| spec[list].as_array()).flatten();
    let holders = containers.map(|container| (container["name"].as_str().unwrap(), container)).chain([("pod", spec)]);
    holders.map(|(name, holder)| (name, holder.get("securityContext").map_or(json!({}), without_empty_lists))).collect()
}

#[test]
fn verdicts_sccs_contexts_and_messages_are_upstreams() {
    let mut faults = Vec::new();
    for (case, cluster, pod) in cases() {
        let got = match cluster.create(&pod) {
            Ok(pod) => json!([true, pod::annotation(&pod, RECORDED_SCC), contexts(&pod), null]),
            Err(refusal) => json!([false, null, null, refusal.message]),
        };
        let wanted = json!([case["admitted"], case["scc"], case["contexts"], case["message"]]);
        if got != wanted {
            faults.push(format!("{}\n   got {got}\nwanted {wanted}", case["id"]));
        }
    }
    assert!(faults.is_empty(), "{} cases differ:\n{}", faults.len(), faults[..faults.len().min(5)].join("\n"));
}

#[test]
fn every_refusal_has_a_hint_that_works() {
    for (case, cluster, pod) in cases().into_iter().filter(|(case, ..)| case["admitted"] == false) {
        let hint = cluster.create(&pod).unwrap_err().hint.unwrap();
        assert!(hints::follow(&cluster, &pod, &hint), "{}: {hint}", case["id"]);
    }
}
