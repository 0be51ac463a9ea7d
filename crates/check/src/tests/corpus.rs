//! Upstream's recorded verdicts, and real clusters' states.

use std::path::PathBuf;

use super::*;

fn corpus() -> Option<PathBuf> {
    let corpus = std::env::var_os("GARBOARD_CORPUS").map(PathBuf::from);
    if corpus.is_none() {
        eprintln!("skipped: GARBOARD_CORPUS is not set");
    }
    corpus
}

fn cases(name: &str) -> Vec<Value> {
    let text = corpus().map(|corpus| std::fs::read_to_string(corpus.join("conformance").join(name)).unwrap());
    text.unwrap_or_default().lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn objects(case: &Value) -> Vec<Value> {
    let annotations = case["namespace"]
        .as_object()
        .unwrap()
        .iter()
        .map(|(key, value)| (format!("openshift.io/sa.scc.{key}"), value.clone()));
    let rule = json!({"apiGroups": ["*"], "resources": ["*"], "verbs": ["use"], "resourceNames": case["usable"]});
    let subject = json!({"kind": "Group", "name": "system:serviceaccounts:n"});
    let mut objects = vec![
        object("v1", "Namespace", "n", json!({"metadata": {"annotations": serde_json::Map::from_iter(annotations)}})),
        object("v1", "Pod", "n/p", case["pod"].clone()),
    ];
    if case["usable"][0].is_string() {
        let binding = json!({"roleRef": {"kind": "Role", "name": "r"}, "subjects": [subject]});
        objects.push(object("rbac.authorization.k8s.io/v1", "Role", "n/r", json!({"rules": [rule]})));
        objects.push(object("rbac.authorization.k8s.io/v1", "RoleBinding", "n/r", binding));
    }
    let sccs = field::items(&case["sccs"]).iter();
    objects.extend(sccs.map(|scc| object("security.openshift.io/v1", "SecurityContextConstraints", "", scc.clone())));
    objects
}

#[test]
fn every_scc_case_gets_its_recorded_verdict() {
    for case in [cases("scc-cases.jsonl"), cases("scc-real.jsonl")].concat() {
        let (id, report) = (&case["id"], report(&json!({"items": objects(&case)}).to_string()));
        let [workload] = &report.workloads[..] else { panic!("{id}") };
        assert_eq!(report.findings.is_empty(), case["admitted"], "{id}: {:?}", report.findings);
        assert_eq!(workload.scc.as_deref(), case["scc"].as_str().filter(|scc| !scc.is_empty()), "{id}");
        assert_eq!(workload.refusal.as_deref(), case["message"].as_str(), "{id}");
    }
}

#[test]
fn every_refused_real_template_is_admitted_once_fixed() {
    for case in cases("scc-real.jsonl").iter().filter(|case| case["admitted"] == false) {
        let list = json!({"items": objects(case)});
        let documents =
            objects(case).iter().map(|object| garboard_api::yaml::write(object).unwrap()).collect::<Vec<_>>();
        for text in
            [documents.join("---\n"), garboard_api::yaml::write(&list).unwrap(), list.to_string(), format!("{list:#}")]
        {
            let fixed = fixes::fixed(text.as_bytes()).unwrap();
            let after = report_with(&[("a", &fixed.bytes)], &Options::default());
            assert_eq!(after.workloads[0].verdict, Verdict::Admitted, "{}", String::from_utf8_lossy(&fixed.bytes));
        }
    }
}

#[test]
fn real_clusters_are_summed_up_as_oc_does() {
    let Some(corpus) = corpus() else { return };
    let with_errors = ["degraded-master", "degraded-operators", "drain-blocked"];
    for name in [&with_errors[..], &["healthy", "paused-worker-pool", "single-node", "three-pools-updating"]].concat() {
        let read = |file: &str| std::fs::read(corpus.join("samples/clusters").join(name).join(file)).unwrap();
        let files = ["clusterversion.yaml", "clusteroperators.yaml", "machineconfigpools.yaml", "nodes.yaml"]
            .map(|it| (it, read(it)));
        let report =
            report_with(&Vec::from_iter(files.iter().map(|(name, bytes)| (*name, &bytes[..]))), &Options::default());
        let mut expected: Value = serde_json::from_slice(&read("expected.json")).unwrap();
        expected.as_object_mut().unwrap().retain(|key, _| key != "summary" && key != "upstreamExample");
        expected["operators"].as_object_mut().unwrap().remove("namedOnlyByConditions");
        assert_eq!(json!(report.cluster), expected, "{name}");
        assert_eq!(
            report.worst() == Some(Severity::Error),
            with_errors.contains(&name),
            "{name}: {:?}",
            found(&report)
        );
        assert_eq!(report.findings.is_empty(), name == "healthy", "{name}");
    }
}
