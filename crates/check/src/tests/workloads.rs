use super::*;

fn as_user(uid: u32) -> Value {
    json!({"spec": {"serviceAccountName": "app", "securityContext": {"runAsUser": uid}}})
}

fn manifests(objects: &[Value]) -> Report {
    report(&json!(objects).to_string())
}

fn sccs(report: &Report) -> Vec<&str> {
    report.workloads.iter().map(|workload| workload.scc.as_deref().unwrap_or("-")).collect()
}

#[test]
fn a_refusal_names_the_field_the_change_and_the_least_scc() {
    let report = manifests(&[deployment("shop/web", as_user(1001))]);
    let field = "spec.template.spec.securityContext.runAsUser";
    let grant = "`oc adm policy add-scc-to-user nonroot-v2 -z app -n shop`";
    assert_says(
        &report.findings[0],
        &[&format!("restricted-v2 refuses {field} (1001)"), &format!("remove {field};"), grant],
    );
    assert_says(&manifests(&[deployment("it's; x/web", as_user(0))]).findings[0], &[r"anyuid -z app -n 'it'\''s; x'`"]);
}

#[test]
fn the_inputs_namespace_and_rbac_decide() {
    assert_eq!(sccs(&manifests(&[deployment("a/web", as_user(1000650000))])), ["-"]);
    assert_eq!(
        sccs(&manifests(&[deployment("web", as_user(1000650000)), namespace("a", "1000650000/10000")])),
        ["restricted-v2"]
    );

    let binding = |path: &str, kind: &str, role: &str| {
        let content =
            json!({"roleRef": {"kind": kind, "name": role}, "subjects": [{"kind": "ServiceAccount", "name": "app"}]});
        object("rbac.authorization.k8s.io/v1", "RoleBinding", path, content)
    };
    let rule = json!({"apiGroups": ["security.openshift.io"], "resources": ["securitycontextconstraints"], "verbs": ["use"], "resourceNames": ["anyuid"]});
    let role = object("rbac.authorization.k8s.io/v1", "Role", "r", json!({"rules": [rule]}));
    let granted = |grants: &[Value]| sccs(&manifests(&[&[deployment("web", as_user(0))], grants].concat())).concat();
    assert_eq!(granted(&[binding("b", "ClusterRole", "system:openshift:scc:anyuid")]), "anyuid");
    assert_eq!(granted(&[binding("b", "ClusterRole", "cluster-admin")]), "anyuid");
    assert_eq!(granted(&[binding("b", "Role", "r"), role]), "anyuid");
    assert_eq!(granted(&[binding("elsewhere/b", "ClusterRole", "cluster-admin")]), "-");

    let entry = |name: &str, account: &str| json!({"name": name, "spec": {"template": patched(&as_user(0), json!({"spec": {"serviceAccountName": account, "containers": [{"name": "a"}]}}))}});
    let install = json!({"deployments": [entry("one", "app"), entry("two", "other")], "clusterPermissions": [{"serviceAccountName": "app", "rules": [rule]}]});
    let bundle = manifests(&[object(
        "operators.coreos.com/v1alpha1",
        "ClusterServiceVersion",
        "placeholder/op",
        json!({"spec": {"install": {"spec": install}}}),
    )]);
    assert_eq!(sccs(&bundle), ["anyuid", "-"]);
    assert_says(
        &bundle.findings[0],
        &["the pods of two", "deployments[1].spec.template.spec.securityContext", "bundle's permissions"],
    );
}

#[test]
fn every_kind_of_template_is_found() {
    let template = deployment("a", as_user(0))["spec"]["template"].clone();
    let objects = [
        object("v1", "Pod", "pod", template.clone()),
        object("batch/v1", "CronJob", "cron", json!({"spec": {"jobTemplate": {"spec": {"template": template}}}})),
        object("apps.openshift.io/v1", "DeploymentConfig", "config", json!({"spec": {"template": template}})),
        object("argoproj.io/v1alpha1", "Rollout", "custom", json!({"spec": {"template": template}})),
        object("template.openshift.io/v1", "Template", "t", json!({"objects": [deployment("inner", as_user(0))]})),
    ];
    let mut names = Vec::from_iter(manifests(&objects).findings.into_iter().map(|finding| finding.object.name));
    names.sort();
    assert_eq!(names, ["config", "cron", "custom", "inner", "pod"]);
}

#[test]
fn the_namespace_default_hides_no_refusal() {
    let report = manifests(&[deployment("default/web", as_user(0)), deployment("kube-system/agent", as_user(0))]);
    assert_eq!(found(&report), ["warning scc-refused web"]);
    assert!(report.workloads.iter().all(|workload| workload.verdict == Verdict::Exempt));
}

#[test]
fn a_dump_without_rbac_convicts_only_what_is_seen_to_fail() {
    let with = |status: Value| {
        let owned =
            json!({"metadata": {"ownerReferences": [{"kind": "Deployment", "name": "web", "controller": true}]}});
        let web = patched(&deployment("a/web", as_user(0)), json!({"spec": {"replicas": 1}, "status": status}));
        dump(&[namespace("a", "1000650000/10000"), patched(&patched(&web, owned), json!({"kind": "ReplicaSet"})), web])
    };
    let running = with(json!({"replicas": 1}));
    assert!(running.findings.is_empty() && is_skipped(&running, Rule::SccRefused));
    assert_eq!(
        found(&with(json!({"conditions": conditions(&[("ReplicaFailure", "True", "")])}))),
        ["error scc-refused web"]
    );
}

#[test]
fn a_finding_is_accepted_only_with_a_reason() {
    let annotated = |reason: &str| {
        let metadata = json!({"annotations": {"check.garboard.internal/accept-scc-refused": reason}});
        manifests(&[patched(&deployment("web", as_user(0)), json!({"metadata": metadata}))])
    };
    assert_eq!((annotated("a vendor's").worst(), annotated(" ").worst()), (None, Some(Severity::Error)));
    assert!(every_form(&annotated("a vendor's")).iter().all(|form| form.contains("a vendor's")));

    let read = |entries: &str| Acceptances::read("f", format!("version: 1\naccept:\n{entries}").as_bytes());
    let acceptances =
        read("- {rule: scc-refused, kind: deployment, name: a, reason: r}\n- {rule: pool-paused, reason: r}").unwrap();
    let input = json!([deployment("a", as_user(0)), deployment("b", as_user(0))]).to_string();
    let report = report_with(&[("m", input.as_bytes())], &Options { acceptances, namespace: None });
    assert_eq!(found(&report), ["note doubtful-input ", "error scc-refused b"]);
    assert_eq!(
        read("- rule: scc-refused").unwrap_err(),
        "f:3: this entry has no reason; say why the finding is accepted"
    );
    assert!(
        read("- {rule: unreadable, reason: r}").is_err() && read("- {rule: scc-refused, nme: a, reason: r}").is_err()
    );
    assert!(Acceptances::read("f", b"version: 2").unwrap_err().contains("newer"));
}

#[test]
fn a_grant_counts_in_any_spelling_but_not_for_a_rival_overlay() {
    let content =
        json!({"roleRef": {"name": "system:openshift:scc:anyuid"}, "userNames": ["system:serviceaccount:a:app"]});
    let (older, web) =
        (object("authorization.openshift.io/v1", "RoleBinding", "a/b", content), deployment("a/web", as_user(0)));
    let mut inventory = Inventory::default();
    inventory.read("dev", Origin::Rendered, json!([web, older]).to_string().as_bytes());
    inventory.read("prod", Origin::Rendered, web.to_string().as_bytes());
    assert_eq!(sccs(&check(inventory, &Options::default())), ["anyuid", "-"]);

    let subject = json!({"kind": "ServiceAccount", "namespace": "mon", "name": "app"});
    let content =
        json!({"roleRef": {"kind": "ClusterRole", "name": "system:openshift:scc:anyuid"}, "subjects": [subject]});
    let binding = object("rbac.authorization.k8s.io/v1", "ClusterRoleBinding", "b", content);
    assert_eq!(sccs(&manifests(&[binding, deployment("web", as_user(0))])), ["anyuid"]);
}
