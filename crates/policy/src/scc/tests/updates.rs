//! Requests about a pod that exists: updates, ephemeral containers, exec and attach.

use super::*;

const NO_SCC: &str = "unable to validate against any security context constraint";

fn privileged_pod() -> Value {
    Cluster::new().as_admin().create(&pod_with(json!({"privileged": true}))).unwrap()
}

fn relabel() -> Value {
    json!({"metadata": {"labels": {"tier": "web"}}})
}

fn update(cluster: &Cluster, old: &Value, changes: Value) -> Result<Value, Refusal> {
    cluster.submit(&merged(old, changes), Operation::Update { old })
}

fn debug(cluster: &Cluster, old: &Value, name: &str, context: Value) -> Result<Value, Refusal> {
    let stored = old["spec"]["ephemeralContainers"].as_array().into_iter().flatten().cloned();
    let containers: Value = stored.chain([container(name, context)]).collect();
    let pod = merged(old, json!({"spec": {"ephemeralContainers": containers}}));
    cluster.submit(&pod, Operation::EphemeralContainers { old })
}

#[test]
fn an_update_needs_a_usable_scc_that_would_change_nothing() {
    let cluster = Cluster::new();
    let restricted = cluster.create(&plain_pod()).unwrap();
    assert_eq!(update(&cluster, &restricted, relabel()), Ok(merged(&restricted, relabel())));

    let refusal = assert_refused(update(&cluster, &privileged_pod(), relabel()), NO_SCC);
    assert_eq!(refusal.hint.unwrap(), "have an admin run `oc adm policy add-scc-to-user privileged -z web -n shop`");
    assert!(update(&cluster.granting("privileged"), &privileged_pod(), relabel()).is_ok());

    // restricted-v2 would take this pod, but only by giving it a UID.
    let any_uid = cluster.granting("anyuid").create(&plain_pod()).unwrap();
    assert_refused(update(&cluster, &any_uid, relabel()), NO_SCC);
}

#[test]
fn housekeeping_needs_no_scc() {
    let old = merged(&privileged_pod(), json!({"spec": {"schedulingGates": [{"name": "queue"}]}}));
    for changes in [
        json!({"metadata": {"finalizers": ["a"], "ownerReferences": [{"name": "b"}], "managedFields": [{}]}}),
        json!({"metadata": {"annotations": {"k8s.ovn.org/pod-networks": "{}"}}}),
        json!({"metadata": {"generation": 2}, "spec": {"schedulingGates": null}}),
    ] {
        assert_eq!(update(&Cluster::new(), &old, changes.clone()), Ok(merged(&old, changes.clone())));
        for more in [json!({"spec": {"activeDeadlineSeconds": 1}}), annotated(&json!({}), "note", "")] {
            assert_refused(update(&Cluster::new(), &old, merged(&changes, more)), NO_SCC);
        }
    }
}

#[test]
fn the_required_scc_cannot_be_added_changed_or_removed() {
    let cluster = Cluster::new().as_admin();
    let free = cluster.create(&plain_pod()).unwrap();
    let bound = annotated(&free, REQUIRED_SCC, "restricted-v2");
    for (old, new) in [(&free, &bound), (&bound, &free), (&bound, &annotated(&free, REQUIRED_SCC, "privileged"))] {
        assert_refused(cluster.submit(new, Operation::Update { old }), "invalid change of required");
        assert_refused(
            cluster.ask(new, Operation::Update { old }, Constraints::validate),
            "invalid change of required",
        );
    }
}

#[test]
fn an_update_cannot_forge_or_drop_the_record() {
    let cluster = Cluster::new();
    let old = &cluster.create(&plain_pod()).unwrap();
    let forged = annotated(old, RECORDED_SCC, "privileged");
    for new in [&forged, &annotated(old, RECORDED_SCC, Value::Null)] {
        assert_eq!(cluster.submit(new, Operation::Update { old }).as_ref(), Ok(old));
    }
    assert_refused(cluster.ask(&forged, Operation::Update { old }, Constraints::validate), "does not admit this pod");
}

#[test]
fn a_resize_keeps_a_record_that_is_true_but_not_the_requesters_to_use() {
    let resize = |scc: &str| {
        let old = &annotated(&Cluster::new().create(&plain_pod()).unwrap(), RECORDED_SCC, scc);
        let mut new = old.clone();
        new["spec"]["containers"][0]["resources"] = json!({"limits": {"cpu": "2"}});
        Cluster::new().ask(&new, Operation::Update { old }, Constraints::validate)
    };
    assert_eq!(resize("nonroot-v2"), Ok(()));
    assert_refused(resize("restricted-v3"), "does not admit this pod");
}

#[test]
fn a_pod_from_before_sccs_can_be_relabelled_by_whoever_could_create_it() {
    let (cluster, old) = (Cluster::new(), pod_with(json!({"runAsUser": FIRST_UID})));
    assert_eq!(update(&cluster, &old, relabel()), Ok(merged(&old, relabel())));
    assert_eq!(recorded(&update(&cluster, &old, annotated(&relabel(), RECORDED_SCC, "anyuid")).unwrap()), "");
    assert_refused(update(&cluster, &pod_with(json!({"privileged": true})), relabel()), NO_SCC);
    assert_refused(update(&cluster, &old, annotated(&relabel(), seccomp::POD_ANNOTATION, "runtime/default")), NO_SCC);

    let mut new_image = old.clone();
    new_image["spec"]["containers"][0]["image"] = json!("other");
    assert_eq!(assert_refused(update(&cluster, &old, new_image), NO_SCC).hint.unwrap(), hint::RECREATE);
}

#[test]
fn only_the_new_ephemeral_container_is_defaulted() {
    let cluster = Cluster::new();
    let old = cluster.create(&plain_pod()).unwrap();
    let debugged = debug(&cluster, &old, "first", Value::Null).unwrap();
    let spec = &debugged["spec"];
    assert_eq!(spec["ephemeralContainers"][0]["securityContext"], spec["containers"][0]["securityContext"]);

    let any_uid = cluster.granting("anyuid").create(&plain_pod()).unwrap();
    assert_refused(debug(&cluster, &any_uid, "first", Value::Null), NO_SCC);

    // Kubernetes lets nobody change an ephemeral container once it is there.
    let undefaulted = merged(&old, json!({"spec": {"ephemeralContainers": [container("first", json!({}))]}}));
    assert_refused(debug(&cluster, &undefaulted, "second", Value::Null), NO_SCC);
}

#[test]
fn a_privileged_ephemeral_container_needs_the_privileged_scc() {
    let (cluster, privileged) = (Cluster::new(), json!({"privileged": true}));
    let old = cluster.create(&plain_pod()).unwrap();
    let refusal = assert_refused(debug(&cluster, &old, "d", privileged.clone()), ".ephemeralContainers[0].privileged");
    assert!(refusal.hint.unwrap().starts_with("remove spec.ephemeralContainers[0].securityContext.privileged; or "));

    let debugged = debug(&cluster.as_admin(), &old, "d", privileged).unwrap();
    assert_eq!(recorded(&debugged), "restricted-v2");
    assert_refused(cluster.ask(&debugged, Operation::Create, Constraints::allow_exec), NO_SCC);
}

#[test]
fn exec_and_attach_are_for_whoever_could_create_the_pod() {
    let cluster = Cluster::new();
    let exec = |cluster: &Cluster, pod: &Value| cluster.ask(pod, Operation::Create, Constraints::allow_exec);
    assert_eq!(exec(&cluster, &cluster.create(&plain_pod()).unwrap()), Ok(()));
    assert_eq!(exec(&cluster.as_admin(), &privileged_pod()), Ok(()));
    assert_eq!(exec(&cluster.granting("privileged"), &privileged_pod()), Ok(()));

    let reason = "operation is not allowed because the pod's security context exceeds your permissions: \
                  pods \"p\" is forbidden: unable to validate";
    let disguised = annotated(&privileged_pod(), RECORDED_SCC, "restricted-v2");
    let refusal = assert_refused(exec(&cluster, &disguised), &format!("exec {reason}"));
    assert_eq!(refusal.unusable_admitters, ["privileged"]);
    assert!(refusal.hint.unwrap().starts_with("have an admin run"));
    assert_refused(cluster.ask(&disguised, Operation::Create, Constraints::allow_attach), &format!("attach {reason}"));
}

/// Were the work quadratic, each would take minutes.
#[test]
#[expect(clippy::disallowed_methods, reason = "the time taken is what is tested")]
fn a_huge_pod_is_judged_in_linear_time() {
    let began = std::time::Instant::now();
    let named = |prefix: &str, count| Value::from_iter((0..count).map(|at| json!({"name": format!("{prefix}{at}")})));

    let context = json!({"seLinuxOptions": {"level": format!("s0:{}", "c1,".repeat(200_000))}});
    let labelled = with_spec(json!({"securityContext": context, "containers": named("c", 1000)}));
    assert_refused(Cluster::new().create(&labelled), NO_SCC);

    let cluster = Cluster::with_custom(json!({"readOnlyRootFilesystem": true}));
    let pod = cluster.create(&plain_pod()).unwrap();
    let [old, new] = [named("old", 100_000), named("new", 5000)]
        .map(|containers| merged(&pod, json!({"spec": {"ephemeralContainers": containers}})));
    assert!(cluster.ask(&new, Operation::EphemeralContainers { old: &old }, Constraints::admit).is_ok());
    assert!(began.elapsed().as_secs() < 30);
}
