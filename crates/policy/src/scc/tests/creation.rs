use super::*;

#[test]
fn the_default_sccs_are_tried_in_upstreams_order() {
    let constraints = Constraints::defaults();
    let order: Vec<_> = constraints.ordered.iter().map(|scc| format!("{} {}", scc.name, scc.score)).collect();
    let wanted = "anyuid 154950, restricted-v2 132010, restricted-v3 132010, restricted 134800, \
                  nested-container 135020, nonroot-v2 142010, nonroot 144800, hostmount-anyuid 254950, \
                  hostmount-anyuid-v2 284950, hostnetwork-v2 1332010, hostnetwork 1334800, hostaccess 1434800, \
                  privileged 3089000";
    assert_eq!(order.join(", "), wanted);
    assert!(constraints.is_complete() && !Constraints::default().is_complete());
}

#[test]
fn the_record_says_who_could_use_the_scc() {
    let subject = |cluster: Cluster, pod: &Value| {
        let pod = cluster.create(pod).unwrap();
        format!("{} {}", recorded(&pod), pod::annotation(&pod, SUBJECT_TYPE).unwrap())
    };
    assert_eq!(subject(Cluster::new(), &plain_pod()), "restricted-v2 user");
    assert_eq!(subject(Cluster::new().granting("anyuid"), &plain_pod()), "anyuid serviceaccount");
    for inline in [json!({"users": ["system:serviceaccount:shop:web"]}), json!({"groups": ["system:serviceaccounts"]})]
    {
        let cluster = Cluster { granted: Vec::new(), ..Cluster::with_custom(inline) };
        assert_eq!(subject(cluster, &plain_pod()), "custom serviceaccount");
    }
    let unnamed = with_spec(json!({"serviceAccountName": null}));
    assert_eq!(service_account_of(&unnamed, "shop").name, "system:serviceaccount:shop:default");
    let mirror = annotated(&unnamed, "kubernetes.io/config.mirror", "hash");
    assert_eq!(subject(Cluster::new().granting("anyuid"), &mirror), "restricted-v2 user");
}

#[test]
fn exempt_namespaces_need_neither_sccs_nor_annotations() {
    let labelled =
        |key: &str, value: &str| Namespace { labels: [(key.into(), value.into())].into(), ..Default::default() };
    let pod = pod_with(json!({"privileged": true}));
    let create = |namespace| Cluster { namespace, constraints: Default::default(), ..Cluster::new() }.create(&pod);
    assert_eq!(create(Namespace { name: "kube-system".into(), ..Namespace::default() }), Ok(pod.clone()));
    assert_eq!(create(labelled("openshift.io/run-level", "1")), Ok(pod.clone()));
    assert_eq!(create(labelled("security.openshift.io/disable-securitycontextconstraints", "true")), Ok(pod.clone()));
    assert_refused(create(labelled("openshift.io/run-level", "2")), "cache is missing anyuid, hostaccess, ");
}

#[test]
fn a_windows_pod_gets_no_scc_and_cannot_claim_one() {
    let (cluster, pod) = (Cluster::new(), with_spec(json!({"os": {"name": "windows"}, "hostNetwork": true})));
    assert_eq!(cluster.create(&pod), Ok(pod.clone()));
    let forged = annotated(&pod, RECORDED_SCC, "privileged");
    assert_eq!(recorded(&cluster.create(&forged).unwrap()), "");
    assert_refused(cluster.ask(&forged, Operation::Create, Constraints::validate), "does not admit this pod");
}

#[test]
fn a_namespace_without_sound_annotations_refuses_even_admins() {
    let create = |key: &str, value: Option<&str>| {
        let mut cluster = Cluster::new().as_admin();
        cluster.namespace.annotations.remove(key);
        cluster.namespace.annotations.extend(value.map(|value| (key.into(), value.into())));
        cluster.create(&pod_with(json!({"privileged": true})))
    };
    for key in [UID_RANGE, MCS] {
        assert_refused(
            create(key, None),
            &format!("error fetching namespace \"shop\": unable to find annotation {key}"),
        );
        assert_refused(create(key, Some("")), &format!("found annotation {key} but it was empty"));
    }
    for range in ["many", "0/0", "9-1", "4294967295/2", "-5/10"] {
        assert_refused(
            create(UID_RANGE, Some(range)),
            "unable to find pre-allocated uid annotation for namespace shop",
        );
    }
}

#[test]
fn an_scc_that_cannot_be_resolved_refuses_every_pod_that_could_get_it() {
    let cluster = Cluster::with_custom(json!({"runAsUser": {"type": "MustRunAs"}}));
    let message = "error creating provider for SCC custom in namespace shop: MustRunAs requires a UID";
    assert_eq!(cluster.create(&plain_pod()).unwrap_err().message, message);
    assert!(cluster.create(&annotated(&plain_pod(), REQUIRED_SCC, "restricted-v2")).is_ok());
}

#[test]
fn an_scc_without_a_strategy_admits_nothing_and_blocks_nothing() {
    for strategy in ["runAsUser", "seLinuxContext"] {
        let cluster = Cluster::with_custom(json!({strategy: null}));
        assert_eq!(recorded(&cluster.create(&plain_pod()).unwrap()), "restricted-v2");
        assert_refused(cluster.create(&pod_with(json!({"runAsUser": 0}))), &format!("it has no {strategy}"));
    }
}

#[test]
fn the_validating_pass_refuses_a_false_record() {
    let cluster = Cluster::new();
    let validate = |cluster: &Cluster, pod: &Value| cluster.ask(pod, Operation::Create, Constraints::validate);
    let pod = cluster.create(&plain_pod()).unwrap();
    for (name, admitters) in [("privileged", &["privileged"][..]), ("restricted-v3", &[]), ("absent", &[])] {
        let refusal =
            assert_refused(validate(&cluster, &annotated(&pod, RECORDED_SCC, name)), "does not admit this pod");
        assert_eq!(refusal.unusable_admitters, admitters);
    }
    // A later webhook loosens the pod, in a way that another usable SCC allows.
    let loosened = merged(&pod, json!({"spec": {"hostPID": true}}));
    assert_refused(validate(&cluster.as_admin(), &loosened), "names \"restricted-v2\"");
    assert_refused(validate(&cluster, &loosened), "constraint: [provider restricted-v2: .spec.hostPID");
    assert_refused(validate(&cluster, &annotated(&plain_pod(), RECORDED_SCC, "restricted-v2")), "unable to validate");
    let required = annotated(&pod, REQUIRED_SCC, "restricted-v3");
    assert_refused(validate(&cluster, &required), "scc/restricted-v3 does not match the suggested scc/restricted-v2");
}

#[test]
fn image_volumes_are_allowed_by_default_and_where_listed() {
    let pod = with_spec(json!({"volumes": [{"name": "model", "image": {"reference": "example.com/model"}}]}));
    assert_eq!(recorded(&Cluster::new().create(&pod).unwrap()), "restricted-v2");
    let pod = annotated(&pod, REQUIRED_SCC, "custom");
    assert!(Cluster::with_custom(json!({})).create(&pod).is_ok());
    assert_refused(Cluster::with_custom(json!({"volumes": ["csi"]})).create(&pod), "image volumes are not allowed");
}

#[test]
fn an_unknown_volume_type_needs_an_scc_that_allows_every_type() {
    for volume in [json!({"name": "v", "tape": {}}), json!({"name": "v", "emptyDir": {}, "tape": {}})] {
        let pod = with_spec(json!({"volumes": [volume]}));
        assert_refused(Cluster::with_custom(json!({"volumes": ["*", "tape"]})).create(&pod), "unknown volume type");
        assert_eq!(recorded(&Cluster::new().as_admin().create(&pod).unwrap()), "privileged");
    }
}

#[test]
fn a_malformed_pod_is_refused() {
    for pod in [
        json!(null),
        json!({"spec": []}),
        pod_with(json!([])),
        pod_with(json!({"privileged": "true"})),
        pod_with(json!({"runAsUser": 0.5})),
        pod_with(json!({"capabilities": {"add": "SYS_ADMIN"}})),
        pod_with(json!({"seccompProfile": {"type": "Novel"}})),
        with_spec(json!({"volumes": [{"name": "v", "projected": 1}]})),
        annotated(&plain_pod(), REQUIRED_SCC, 1),
    ] {
        for pass in [|all: &Constraints, request: &Request| all.admit(request).map(drop), Constraints::validate] {
            assert_refused(Cluster::new().as_admin().ask(&pod, Operation::Create, pass), "the pod is malformed");
        }
    }
}

#[test]
fn a_message_stays_bounded_when_upstreams_would_grow_quadratically() {
    let containers: Vec<_> = (1..500).map(|n| json!({"name": format!("c{n}"), "ports": [{"hostPort": n}]})).collect();
    let refusal = assert_refused(Cluster::new().create(&with_spec(json!({"containers": containers}))), ", and more]");
    assert!(refusal.message.len() < 70_000);
}

#[test]
fn bug_1934400_a_privileged_container_does_not_get_the_default_against_escalation() {
    let scc = json!({
        "allowPrivilegedContainer": true,
        "allowedCapabilities": ["*"],
        "defaultAllowPrivilegeEscalation": false,
    });
    let escalation = |context| {
        let pod = Cluster::with_custom(scc.clone()).create(&pod_with(context)).unwrap();
        pod["spec"]["containers"][0]["securityContext"]["allowPrivilegeEscalation"].as_bool()
    };
    assert_eq!(escalation(json!({})), Some(false));
    assert_eq!(escalation(json!({"privileged": true})), None);
    assert_eq!(escalation(json!({"capabilities": {"add": ["CAP_SYS_ADMIN"]}})), None);
}

#[test]
fn bug_1977920_the_token_volume_counts_as_a_secret_and_no_other_projection_does() {
    let create = |allowed: &str, volume: Value| {
        let pod = annotated(&with_spec(json!({"volumes": [volume]})), REQUIRED_SCC, "custom");
        Cluster::with_custom(json!({"volumes": [allowed]})).create(&pod)
    };
    assert!(create("secret", token_volume()).is_ok());
    assert_refused(create("emptyDir", token_volume()), "projected volumes are not allowed");
    for source in [
        json!({"configMap": {"name": "settings"}}),
        json!({"serviceAccountToken": {"path": "token", "audience": "vault"}}),
        json!({"serviceAccountToken": {"path": "token"}, "clusterTrustBundle": {"path": "roots"}}),
    ] {
        let volume = merged(&token_volume(), json!({"projected": {"sources": [source]}}));
        assert_refused(create("secret", volume), "projected volumes are not allowed");
    }
}
