//! Each of the five failures as a small dump, beside its healthy twin.

use base64::Engine;
use rcgen::{CertificateParams, DistinguishedName, DnType, KeyPair};

use super::*;

fn version(enabled: &[&str]) -> Value {
    let capabilities = json!({"enabledCapabilities": enabled, "knownCapabilities": ["Build", "MachineAPI"]});
    let status = json!({"desired": {"version": "4.14.0"}, "capabilities": capabilities});
    object("config.openshift.io/v1", "ClusterVersion", "version", json!({"spec": {"clusterID": "a"}, "status": status}))
}

fn crd(plural: &str, kind: &str, group: &str) -> Value {
    let spec = json!({"group": group, "names": {"kind": kind}});
    object("apiextensions.k8s.io/v1", "CustomResourceDefinition", &format!("{plural}.{group}"), json!({"spec": spec}))
}

fn serving_request(name: &str, address: &str) -> Value {
    let mut params = CertificateParams::new([address.to_owned()]).unwrap();
    params.distinguished_name = DistinguishedName::new();
    params.distinguished_name.push(DnType::OrganizationName, "system:nodes");
    params.distinguished_name.push(DnType::CommonName, "system:node:one");
    let pem = params.serialize_request(&KeyPair::generate().unwrap()).unwrap().pem().unwrap();
    let spec = json!({
        "signerName": "kubernetes.io/kubelet-serving",
        "username": "system:node:one",
        "groups": ["system:nodes", "system:authenticated"],
        "usages": ["digital signature", "server auth"],
        "request": base64::engine::general_purpose::STANDARD.encode(pem),
    });
    object("certificates.k8s.io/v1", "CertificateSigningRequest", name, json!({"spec": spec}))
}

#[test]
fn ocpbugs_33882_a_stray_crd_leaves_certificates_pending() {
    let (other, request) = (crd("routes", "Route", "route.openshift.io"), serving_request("csr-a", "10.0.0.1"));
    let stray = crd("controlplanemachinesets", "ControlPlaneMachineSet", "machine.openshift.io");
    let broken =
        dump(&[version(&[]), other.clone(), stray.clone(), request.clone(), serving_request("csr-b", "10.0.0.1")]);
    assert_eq!(
        found(&broken),
        ["error capability-leak controlplanemachinesets.machine.openshift.io", "error csr-pending csr-b"]
    );
    assert_says(&broken.findings[1], &["like csr-a", "MachineAPI is off", "oc delete crd controlplanemachinesets"]);

    let approved = patched(&request, json!({"status": {"conditions": conditions(&[("Approved", "True", "")])}}));
    assert_clean(&dump(&[version(&[]), other, approved.clone()]), Rule::CapabilityLeak);
    assert_clean(&dump(&[version(&["MachineAPI"]), stray, approved]), Rule::CsrPending);
}

#[test]
fn a_pending_request_has_the_approvers_own_reason() {
    let status = json!({"nodeRef": {"name": "one"}, "addresses": [{"type": "InternalIP", "address": "10.0.0.1"}]});
    let machine =
        object("machine.openshift.io/v1beta1", "Machine", "openshift-machine-api/m", json!({"status": status}));
    let said = |objects: &[Value], part: &str| assert_says(&dump(objects).findings[0], &[part]);
    said(&[machine.clone(), serving_request("a", "10.0.0.1")], "the approver is not at work");
    said(&[machine, serving_request("a", "10.9.9.9")], "10.9.9.9 is not this node's");
    said(&[serving_request("a", "10.0.0.1")], "No Machine is known for one");
    said(&[patched(&serving_request("a", "10.0.0.1"), json!({"spec": {"request": "?"}}))], "cannot be read");
}

#[test]
fn an_install_config_says_which_apis_a_manifest_may_use() {
    let config = "apiVersion: v1\nbaseDomain: example.com\nmetadata: {name: a}\nplatform: {none: {}}\n\
                  capabilities: {baselineCapabilitySet: None, additionalEnabledCapabilities: [Console]}\n";
    let manifests = [
        object("build.openshift.io/v1", "BuildConfig", "a/build", json!({})),
        object("console.openshift.io/v1", "ConsoleLink", "link", json!({})),
        object("v1", "ConfigMap", "openshift-marketplace/map", json!({})),
        object("snapshot.storage.k8s.io/v1", "VolumeSnapshot", "a/brought", json!({})),
        crd("volumesnapshots", "VolumeSnapshot", "snapshot.storage.k8s.io"),
    ];
    let manifests = json!(manifests).to_string();
    let report = report_with(&[("m", manifests.as_bytes()), ("c", config.as_bytes())], &Options::default());
    assert_eq!(found(&report), ["error capability-needed build", "error capability-needed map"]);
    assert_says(&report.findings[0], &["build.openshift.io", "capability Build", "install-config"]);
}

#[test]
fn bug_1745102_namespaces_lack_ranges_and_quotas_go_stale() {
    let selector = json!({"labels": {"matchLabels": {"kubernetes.io/metadata.name": "a"}}});
    let quotas = |used: Value| {
        let (limits, status) = (json!({"hard": {"pods": 5, "requests.cpu": "2"}}), json!({"used": used}));
        let shared = json!({"spec": {"selector": selector, "quota": limits}, "status": {"total": status}});
        [
            object("quota.openshift.io/v1", "ClusterResourceQuota", "shared", shared),
            object("v1", "ResourceQuota", "a/own", json!({"spec": limits, "status": status})),
        ]
    };
    let pod = |name: &str, phase: &str| {
        let spec = json!({"containers": [{"name": "a", "resources": {"requests": {"cpu": "500m"}}}]});
        let metadata = json!({"annotations": {"openshift.io/scc": "restricted-v2"}});
        object("v1", "Pod", name, json!({"metadata": metadata, "spec": spec, "status": {"phase": phase}}))
    };
    let rest = [
        namespace("a", "1000000000/10000"),
        pod("a/runs", "Running"),
        pod("a/done", "Succeeded"),
        pod("b/other", "Running"),
    ];

    let faults =
        [object("v1", "Namespace", "new", json!({})), namespace("copy", "1000005000/10000"), namespace("odd", "x")];
    let broken = dump(&[&rest[..], &faults, &quotas(json!({"pods": "5", "requests.cpu": "0.5"}))].concat());
    let expected = [
        "error namespace-range-missing new",
        "error namespace-range-missing odd",
        "error namespace-range-overlap copy",
        "warning quota-stale own",
        "warning quota-stale shared",
    ];
    assert_eq!(found(&broken), expected);
    assert_says(&broken.findings[2], &["namespace a", "1000005000 to 1000009999"]);
    assert_says(&broken.findings[4], &["records pods as 5 where 1 is in use."]);

    let sound = quotas(json!({"pods": "1", "requests.cpu": "500m"}));
    assert_clean(&dump(&[&rest[..], &[namespace("next", "1000010000/10000")], &sound].concat()), Rule::QuotaStale);
    assert!(is_skipped(&dump(&[&rest[..1], &sound].concat()), Rule::QuotaStale), "without pods nothing is counted");
    assert_eq!(found(&report(&faults[0].to_string())), [""; 0], "a manifest gets its range when it is applied");
}

#[test]
fn a_webhook_may_not_guard_its_own_pods() {
    let with = |changes: Value| {
        let rule = json!({"operations": ["CREATE"], "apiGroups": [""], "apiVersions": ["*"], "resources": ["pods"]});
        let webhook =
            json!({"name": "w", "rules": [rule], "clientConfig": {"service": {"namespace": "a", "name": "s"}}});
        dump(&[
            object(
                "admissionregistration.k8s.io/v1",
                "MutatingWebhookConfiguration",
                "c",
                json!({"webhooks": [patched(&webhook, changes)]}),
            ),
            object("v1", "Service", "a/s", json!({"spec": {"selector": {"app": "w"}}})),
            deployment("a/w", json!({"metadata": {"labels": {"app": "w"}}})),
            namespace("a", "1000000000/10000"),
        ])
    };
    let not =
        |key: &str, value: &str| json!({"matchExpressions": [{"key": key, "operator": "NotIn", "values": [value]}]});
    for broken in
        [json!({}), json!({"objectSelector": not("app", "other")}), json!({"namespaceSelector": not("team", "a")})]
    {
        assert_eq!(found(&with(broken)), ["error webhook-deadlock c"]);
    }
    let sound = [
        json!({"failurePolicy": "Ignore"}),
        json!({"namespaceSelector": not("kubernetes.io/metadata.name", "a")}),
        json!({"objectSelector": not("app", "w")}),
        json!({"rules": [{"operations": ["UPDATE"], "apiGroups": ["*"], "apiVersions": ["*"], "resources": ["*"]}]}),
        json!({"clientConfig": {"service": null, "url": "https://example.com"}}),
    ];
    sound.into_iter().for_each(|changes| assert_clean(&with(changes), Rule::WebhookDeadlock));
    assert!(is_skipped(&with(json!({"matchConditions": [{"expression": "true"}]})), Rule::WebhookDeadlock));
}

pub fn pool(name: &str, rest: Value) -> Value {
    let selector = json!({"matchLabels": {format!("node-role.kubernetes.io/{name}"): ""}});
    patched(
        &object(
            "machineconfiguration.openshift.io/v1",
            "MachineConfigPool",
            name,
            json!({"spec": {"nodeSelector": selector}}),
        ),
        rest,
    )
}

/// `exchange` has the annotations of the machine-config protocol, by their last words.
pub fn node(name: &str, roles: &[&str], exchange: &[(&str, &str)]) -> Value {
    let labels =
        serde_json::Map::from_iter(roles.iter().map(|role| (format!("node-role.kubernetes.io/{role}"), json!(""))));
    let annotations =
        exchange.iter().map(|(key, value)| (format!("machineconfiguration.openshift.io/{key}"), json!(value)));
    object(
        "v1",
        "Node",
        name,
        json!({"metadata": {"labels": labels, "annotations": serde_json::Map::from_iter(annotations)}}),
    )
}

#[test]
fn ocpbugs_37205_a_pool_is_left_out_of_ipsec() {
    let config = |name: &str| match name {
        "new" => json!({"configuration": {"name": name, "source": [{"name": "80-ipsec-worker-extensions"}]}}),
        _ => json!({"configuration": {"name": name, "source": [{"name": "00-worker"}]}}),
    };
    let mode = json!({"spec": {"defaultNetwork": {"ovnKubernetesConfig": {"ipsecConfig": {"mode": "Full"}}}}});
    let with = |wanted: &str, reached: &str, is_paused: bool| {
        dump(&[
            object("operator.openshift.io/v1", "Network", "cluster", mode.clone()),
            pool("worker", json!({"spec": config("new"), "status": config("new")})),
            pool(
                "infra",
                json!({"spec": patched(&config(wanted), json!({"paused": is_paused})), "status": config(reached)}),
            ),
            pool("workload", json!({"spec": config("old"), "status": config("old")})),
            node("w", &["worker"], &[("currentConfig", "new")]),
            node("i1", &["worker", "infra"], &[("currentConfig", wanted)]),
            node("i2", &["worker", "infra"], &[("currentConfig", reached)]),
        ])
    };
    let behind = with("new", "old", false);
    assert_eq!(found(&behind), ["error pool-without-ipsec infra"]);
    assert_says(&behind.findings[0], &["1 of its 2 nodes (i2)", "still updating"]);
    assert_says(&with("old", "old", false).findings[0], &["2 of its 2 nodes", "selects no MachineConfig"]);
    assert_eq!(found(&with("new", "old", true)), ["warning pool-paused infra", "error pool-without-ipsec infra"]);
    assert_clean(&with("new", "new", false), Rule::PoolWithoutIpsec);
}

#[test]
fn each_node_has_one_pool() {
    let pools = ["worker", "infra", "gpu"].map(|name| pool(name, json!({})));
    let nodes = [node("both", &["infra", "gpu"], &[]), node("none", &[], &[]), node("fine", &["worker", "gpu"], &[])];
    let report = dump(&[pools, nodes].concat());
    assert_eq!(found(&report), ["error node-pool-conflict both", "warning node-without-pool none"]);
    assert_says(&report.findings[0], &["gpu and infra"]);
}

#[test]
fn bug_2025884_a_cloud_controller_runs_a_public_tag() {
    let pinned = |digit: &str| format!("example.com/release@sha256:{}", digit.repeat(64));
    let table = json!({"data": {"images.json": json!({"cloudControllerManagerOpenStack": pinned("a")}).to_string()}});
    let table =
        object("v1", "ConfigMap", "openshift-cloud-controller-manager-operator/cloud-controller-manager-images", table);
    let running =
        |path: &str, image: &str| deployment(path, json!({"spec": {"containers": [{"name": "a", "image": image}]}}));
    let controller = |image: &str| running("openshift-cloud-controller-manager/openstack", image);

    let tagged =
        dump(&[controller("example.com/origin:latest"), running("openshift-logging/theirs", "example.com/a:1")]);
    assert_eq!(found(&tagged), ["error image-not-from-release openstack"]);
    assert_says(&tagged.findings[0], &["example.com/origin:latest", "names a tag"]);
    assert_says(&dump(&[table.clone(), controller(&pinned("b"))]).findings[0], &["is not in the release's ConfigMap"]);
    assert_clean(&dump(&[table, controller(&pinned("a"))]), Rule::ImageNotFromRelease);
    assert!(is_skipped(&dump(&[controller(&pinned("a"))]), Rule::ImageNotFromRelease));
}

#[test]
fn ocpbugs_23921_a_hosted_cloud_controller_turns_to_the_management_cluster() {
    let component = |name: &str, script: &str, mounts_token: Option<bool>| {
        let container = json!({"name": name, "command": ["sh", "-c", script]});
        let labels = json!({"hypershift.openshift.io/control-plane-component": name});
        let spec = json!({"automountServiceAccountToken": mounts_token, "containers": [container]});
        dump(&[deployment("clusters-a/c", json!({"metadata": {"labels": labels}, "spec": spec}))])
    };
    let (cloud, all) =
        ("cloud-controller-manager", "run --kubeconfig=a --authentication-kubeconfig a --authorization-kubeconfig=a");
    let broken = component(cloud, "run --kubeconfig=a", None);
    assert_eq!(found(&broken), ["error hosted-management-token c", "error hosted-kubeconfig-flag c"]);
    assert_says(&broken.findings[1], &["lacks --authentication-kubeconfig and --authorization-kubeconfig,"]);
    assert_eq!(found(&component(cloud, "run --kubeconfig=a", Some(false))), ["warning hosted-kubeconfig-flag c"]);
    assert_clean(&component(cloud, all, Some(false)), Rule::HostedFlag);
    assert_clean(&component("control-plane-operator", "run", Some(true)), Rule::HostedToken);
}
