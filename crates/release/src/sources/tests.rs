use super::*;
use crate::testing::{CAPABILITY, PROFILE, annotated, cluster_version, object, release, sources, with};

fn names(tasks: &[Task]) -> Vec<&str> {
    tasks.iter().map(|task| task.manifest.id().name.as_str()).collect()
}

fn first_work(sources: &Sources) -> Work {
    sources.work(sources.selection(Live::default(), &Ledger::default()).unwrap())
}

fn unannotated(object: Value) -> Value {
    with(object, json!({"metadata": {"annotations": {PROFILE: null}}}))
}

/// OCPBUGS-33882.
#[test]
fn bootstrap_and_the_controller_withhold_the_same_objects_from_both_sources() {
    let crd = |name| {
        annotated(object("apiextensions.k8s.io/v1", "CustomResourceDefinition", "", name), CAPABILITY, "MachineAPI")
    };
    let extra = [unannotated(crd("extra")), unannotated(object("v1", "Namespace", "", "plain"))];
    let sources = sources(release("1.0.0", &[crd("released")]), &extra);

    let first = first_work(&sources);
    assert_eq!((names(&first.extra), names(&first.cluster)), (vec!["plain"], vec![]));

    let version = serde_json::from_value(cluster_version(&["MachineAPI"])).unwrap();
    let live = Live { version: Some(&version), features: None };
    let later = sources.work(sources.selection(live, &Ledger::default()).unwrap());
    assert_eq!((names(&later.extra), names(&later.cluster)), (vec!["extra", "plain"], vec!["released"]));
    assert_ne!(first.fingerprint, later.fingerprint);
}

#[test]
fn an_extra_copy_without_the_annotation_is_withheld_too_and_all_that_is_left_out_is_named() {
    let plain = object("apiextensions.k8s.io/v1", "CustomResourceDefinition", "", "machines");
    let extra = [unannotated(plain.clone()), object("v1", "Namespace", "", "openshift-config")];
    let sources = sources(release("1.0.0", &[annotated(plain, CAPABILITY, "MachineAPI")]), &extra);
    assert_eq!(first_work(&sources).extra, []);
    let reasons: Vec<_> =
        sources.extra_left_out().unwrap().iter().map(|line| line.rsplit(": ").next().unwrap().to_owned()).collect();
    assert_eq!(reasons, ["capability MachineAPI is disabled", "the platform release has it"]);
}

/// OCPBUGS-2125.
#[test]
fn a_capability_put_on_a_running_component_is_enabled_even_if_unknown() {
    let map = |name| object("v1", "ConfigMap", "demo", name);
    let old = sources(release("1.0.0", &[map("running")]), &[]);
    let mut ledger = Ledger::default();
    ledger.begin(old.release(), &first_work(&old));

    let objects = [
        annotated(map("running"), CAPABILITY, "Console+Warp"),
        annotated(map("joins-it"), CAPABILITY, "Warp"),
        annotated(map("new"), CAPABILITY, "Build"),
    ];
    let new = sources(release("1.1.0", &objects), &[]);
    let work = new.work(new.selection(Live::default(), &ledger).unwrap());
    assert_eq!(names(&work.cluster), ["running", "joins-it"]);
    assert_eq!(Vec::from_iter(&work.selection.capabilities().implicit), ["Console", "Ingress", "Warp"]);
}

#[test]
fn an_extra_cluster_version_is_laid_over_the_install_configs() {
    let entry = json!({"group": "", "kind": "ConfigMap", "namespace": "demo", "name": "mine", "unmanaged": true});
    let overlay = with(
        object("config.openshift.io/v1", "ClusterVersion", "stray", "version"),
        json!({"spec": {"overrides": [entry]}}),
    );
    let objects = [
        object("v1", "ConfigMap", "demo", "mine"),
        object("v1", "ConfigMap", "demo", "theirs"),
        annotated(object("v1", "ConfigMap", "demo", "console"), CAPABILITY, "Console"),
    ];
    let work = first_work(&sources(release("1.0.0", &objects), &[overlay]));
    assert_eq!(names(&work.cluster), ["theirs"]);
    assert_eq!(names(&work.extra), [""; 0]);
    assert_eq!(work.config[0].manifest.body()["spec"]["overrides"], json!([entry]));
}

#[test]
fn garboards_own_objects_and_replaced_operators_are_supplanted() {
    let objects = [
        object("apiextensions.k8s.io/v1", "CustomResourceDefinition", "", "clusterversions.config.openshift.io"),
        object("apps/v1", "Deployment", "openshift-cluster-version", "cluster-version-operator"),
        object("config.openshift.io/v1", "ClusterOperator", "", "machine-approver"),
        object("v1", "ConfigMap", "openshift-cluster-version", "kept"),
    ];
    assert_eq!(names(&first_work(&sources(release("1.0.0", &objects), &[])).cluster), ["kept"]);
}

#[test]
fn one_object_in_two_files_is_one_task() {
    let map = |data| with(object("v1", "ConfigMap", "demo", "twice"), json!({"data": data}));
    let objects =
        [map(json!({"a": "1", "b": "1"})), object("v1", "ConfigMap", "demo", "other"), map(json!({"b": "2"}))];
    let work = first_work(&sources(release("1.0.0", &objects), &[]));
    assert_eq!(names(&work.cluster), ["twice", "other"]);
    assert_eq!(work.cluster[0].manifest.body()["data"], json!({"a": "1", "b": "2"}));
}
