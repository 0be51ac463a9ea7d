//! The hosted cluster controller, with simulated nodes. Nothing runs in their pods, so the test speaks for the guest.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};

use crate::harness::manifests::object;
use crate::harness::{Cluster, Run, Team, condition, eventually, garboard};

const API: &str = "hypershift.openshift.io/v1beta1";
const HC: &str = "hostedcluster one -n default";
const HCP: &str = "hostedcontrolplane one -n default-one";

#[test]
fn a_guest_has_an_identity_for_each_controller() {
    use garboard_hosted::guest::{BASE_CONTROLLERS, PLATFORM_CONTROLLERS};
    assert_eq!(BASE_CONTROLLERS, garboard_base::CONTROLLERS);
    let lacking = garboard_platform::CONTROLLERS.iter().filter(|name| !PLATFORM_CONTROLLERS.contains(name));
    assert_eq!(Vec::from_iter(lacking), [&"hosted"]);
}

#[test]
fn bad_usage_is_named() {
    garboard(&["hosted", "create", "Upper"]).run().fails(2, "lower-case");
    garboard(&["hosted", "join", "one", "--kubeconfig", "/nowhere"]).run().fails(2, "cannot use /nowhere");
    garboard(&["run", "cloud", "--kubeconfig=a", "--cloud-config=b", "--secure-port=1"])
        .run()
        .fails(2, "--authentication-kubeconfig");
}

#[test]
fn the_faults_of_the_field_do_not_happen() {
    let cluster = &Cluster::up(&["--simulated-nodes", "1"]);
    let Some(team) = Team::new(cluster) else { return };
    cluster.garboard(&["hosted", "create", "one"]).run().fails(1, "no Ready node");
    cluster.garboard(&["hosted", "destroy", "one"]).run().fails(2, "there is no HostedCluster clusters/one");
    let [first, second] = ["4.21.0", "4.21.1"].map(|version| {
        let digest = version.replace('.', "").repeat(16);
        let images = ["etcd", "hyperkube", "garboard", "coredns"]
            .map(|name| (name, format!("example.invalid/{name}@sha256:{digest}")));
        team.publish(version, &[], &images.each_ref().map(|(name, image)| (*name, image.as_str())))
    });
    let tag = format!("{}/release:4.21.0", team.registry.address);

    a_cluster_recovers_when_what_it_names_appears(cluster, &tag);
    a_release_named_by_tag_stops_progressing(cluster, &first);
    an_unknown_failing_condition_is_passed_on(cluster);
    kubeconfigs_trust_a_named_certificate_and_a_new_one_rolls_the_pods(cluster);
    an_idle_pass_writes_nothing(cluster);
    an_update_goes_in_order_and_a_refused_one_changes_nothing(cluster, &second);
    certificates_are_renewed_unaided(cluster);
    a_paused_cluster_is_left_alone_and_can_still_be_deleted(cluster);
}

#[track_caller]
fn await_condition(cluster: &Cluster, type_: &str, status: &str, part: &str) -> Value {
    cluster.await_object(HC, |it| {
        condition(it, type_)["status"] == status && condition(it, type_).to_string().contains(part)
    })
}

fn tell(cluster: &Cluster, report: Value) {
    cluster.patch(&format!("{HCP} --subresource=status"), json!({"status": {"guest": report}}));
}

fn await_rollout(cluster: &Cluster, workload: &str, before: &Value) -> Value {
    let is_new = |it: &Value| {
        it["spec"]["template"] != before["spec"]["template"]
            && it["status"]["observedGeneration"] == it["metadata"]["generation"]
    };
    cluster.await_object(workload, |it| {
        is_new(it) && it["status"]["replicas"] == 1 && it["status"]["updatedReplicas"] == 1
    })
}

/// `default/one`, whose pull secret is `pull`.
pub fn hosted_cluster(release: &str) -> Value {
    let api_server = json!({"service": "APIServer", "servicePublishingStrategy": {"type": "NodePort", "nodePort": {"address": "127.0.0.1"}}});
    let others = ["OAuthServer", "Konnectivity", "Ignition"]
        .map(|name| json!({"service": name, "servicePublishingStrategy": {"type": "Route"}}));
    let spec = json!({
        "release": {"image": release}, "pullSecret": {"name": "pull"}, "platform": {"type": "None"},
        "services": Value::from_iter([api_server].into_iter().chain(others)),
        "controllerAvailabilityPolicy": "SingleReplica", "nodeSelector": {"node.garboard.internal/kind": "simulated"},
    });
    object(API, "HostedCluster", "default/one", json!({"spec": spec}))
}

/// OCPBUGS-42433.
fn a_cluster_recovers_when_what_it_names_appears(cluster: &Cluster, release: &str) {
    let mut hosted = hosted_cluster(release);
    hosted["spec"]["additionalTrustBundle"] = json!({"name": "later"});
    let pool = json!({
        "clusterName": "one", "release": {"image": release}, "platform": {"type": "None"},
        "management": {"upgradeType": "InPlace"}, "replicas": 0, "pausedUntil": "false",
    });
    cluster.create(&object(API, "NodePool", "default/workers", json!({"spec": pool})));
    cluster.await_object("nodepool workers", |it| condition(it, "Ready")["reason"] == "ClusterNotFound");
    cluster.create(&hosted);
    await_condition(cluster, "ValidReleaseImage", "False", "SecretNotFound");
    cluster.oc(r#"create secret generic pull --from-literal=.dockerconfigjson={"auths":{}}"#).ok();
    let blocked = await_condition(cluster, "ValidConfiguration", "False", "ConfigMap default/later");
    assert_eq!(condition(&blocked, "Progressing")["reason"], "Blocked");

    let volume =
        json!({"capacity": {"storage": "8Gi"}, "accessModes": ["ReadWriteOnce"], "hostPath": {"path": "/nowhere"}});
    cluster.create(&object("v1", "PersistentVolume", "etcd", json!({"spec": volume})));
    cluster.sh("cp \"$(dirname \"$KUBECONFIG\")/../pki/ca.crt\" ca-bundle.crt; oc create configmap later --from-file=ca-bundle.crt").ok();
    let recovered = await_condition(cluster, "KubeAPIServerAvailable", "True", "");
    assert_eq!(recovered["metadata"]["generation"], blocked["metadata"]["generation"]);
    assert_eq!(recovered["status"]["kubeconfig"]["name"], "one-admin-kubeconfig");
    cluster.await_object("nodepool workers", |it| {
        it["status"]["version"] == "4.21.0" && condition(it, "Ready")["status"] == "True"
    });
}

/// OCPBUGS-48532.
fn a_release_named_by_tag_stops_progressing(cluster: &Cluster, pinned: &str) {
    assert_eq!(cluster.get(HCP)["spec"]["releaseImage"], pinned);
    tell(cluster, json!({"releaseImage": pinned, "isApplied": true, "isServed": true}));
    await_condition(cluster, "Progressing", "False", "AsExpected");
    // No proxy runs here, so nothing answers on the NodePort.
    await_condition(cluster, "Available", "False", "KASLoadBalancerNotReachable");
    cluster.patch(HC, json!({"spec": {"release": {"image": pinned}}}));
    let is_seen = |it: &Value| condition(it, "Progressing")["observedGeneration"] == it["metadata"]["generation"];
    let renamed = cluster.await_object(HC, |it| is_seen(it) && condition(it, "Progressing")["status"] == "False");
    assert_eq!(renamed["status"]["version"]["history"].as_array().unwrap().len(), 1);
    assert!(cluster.oc("get hc --no-headers").ok().split_whitespace().take(5).eq([
        "one",
        "4.21.0",
        "4.21.0",
        "one-admin-kubeconfig",
        "Completed"
    ]));
}

/// OCPBUGS-100301.
fn an_unknown_failing_condition_is_passed_on(cluster: &Cluster) {
    let failing = json!({"type": "Failing", "status": "Unknown", "message": "who knows", "lastTransitionTime": "2026-01-01T00:00:00Z"});
    tell(cluster, json!({"conditions": [failing]}));
    let passed_on = await_condition(cluster, "ClusterVersionSucceeding", "Unknown", "who knows");
    assert_eq!(condition(&passed_on, "ReconciliationSucceeded")["status"], "True");
}

/// OCPBUGS-84555, and half of OCPBUGS-52331.
fn kubeconfigs_trust_a_named_certificate_and_a_new_one_rolls_the_pods(cluster: &Cluster) {
    const SERVER: &str = "deployment kube-apiserver -n default-one";
    let entry = json!({"names": ["api.example.com"], "servingCertificate": {"name": "mine"}});
    cluster.create(&object("v1", "Secret", "default/mine", json!({})));
    let mut server = cluster.get(SERVER);
    for _ in 0..2 {
        let made = rcgen::generate_simple_self_signed(["api.example.com".into()]).unwrap();
        cluster.patch(
            "secret mine",
            json!({"stringData": {"tls.crt": made.cert.pem(), "tls.key": made.signing_key.serialize_pem()}}),
        );
        cluster.patch(
            HC,
            json!({"spec": {"configuration": {"apiServer": {"servingCerts": {"namedCertificates": [entry]}}}}}),
        );
        server = await_rollout(cluster, SERVER, &server);
        for secret in ["one-admin-kubeconfig", "bootstrap-kubeconfig -n default-one"] {
            let decode = |value: &Value| String::from_utf8(STANDARD.decode(value.as_str().unwrap()).unwrap()).unwrap();
            let config = garboard_api::yaml::read(
                decode(&cluster.get(&format!("secret {secret}"))["data"]["kubeconfig"]).as_bytes(),
            )
            .unwrap();
            assert!(
                decode(&config[0].value["clusters"][0]["cluster"]["certificate-authority-data"])
                    .contains(&made.cert.pem())
            );
        }
    }
}

fn own_requests(cluster: &Cluster, verbs: &[&str]) -> Vec<Value> {
    let is_meant =
        |it: &Value| it["user"]["username"] == "system:garboard:hosted" && verbs.iter().any(|verb| it["verb"] == *verb);
    cluster.audit().into_iter().filter(is_meant).map(|event| event["objectRef"].clone()).collect()
}

/// The other half of OCPBUGS-52331.
fn an_idle_pass_writes_nothing(cluster: &Cluster) {
    let writes = || own_requests(cluster, &["create", "update", "patch", "delete"]);
    let passes = || own_requests(cluster, &["get"]).iter().filter(|it| it["resource"] == "hostedclusters").count();
    cluster.patch("secret root-ca -n default-one", json!({"immutable": true}));
    let await_passes = || {
        let before = passes();
        let stirred = || cluster.oc(&format!("annotate secret pull --overwrite stir={}", passes())).ok();
        eventually(|| (stirred(), passes()), |(_, now)| *now > before + 2);
    };
    let settled = || {
        let before = writes().len();
        await_passes();
        (before, writes().len(), condition(&cluster.get(HC), "Degraded")["status"] == "False")
    };
    let (before, ..) = eventually(settled, |(before, after, is_whole)| before == after && *is_whole);
    cluster.restart("platform");
    await_passes();
    assert_eq!(writes()[before..], [] as [Value; 0]);
}

fn an_update_goes_in_order_and_a_refused_one_changes_nothing(cluster: &Cluster, image: &str) {
    let rolled = || {
        let workloads = own_requests(cluster, &["update"]).into_iter().filter(|it| it["apiGroup"] == "apps");
        Vec::from_iter(workloads.map(|it| it["name"].as_str().unwrap().to_owned()))
    };
    let before = rolled().len();
    cluster.patch(HC, json!({"spec": {"release": {"image": format!("{}:none", image.split_once('@').unwrap().0)}}}));
    await_condition(cluster, "ValidReleaseImage", "False", "InvalidImage");
    assert_eq!(rolled().len(), before);

    cluster.patch(HC, json!({"spec": {"release": {"image": image}}}));
    let head = |it: &Value, key: &str| ["version", "state"].map(|field| it["status"][key]["history"][0][field].clone());
    let updated = cluster.await_object(HC, |it| head(it, "controlPlaneVersion") == ["4.21.1", "Completed"]);
    assert_eq!(head(&updated, "version"), ["4.21.1", "Partial"]);
    let mut order = rolled().split_off(before);
    order.dedup();
    assert_eq!([&order[0], &order[1], order.last().unwrap()], ["etcd", "kube-apiserver", "platform"], "{order:?}");
    tell(cluster, json!({"releaseImage": image}));
    cluster.await_object(HC, |it| head(it, "version") == ["4.21.1", "Completed"]);
    eventually(
        || cluster.oc("get secrets -n default-one -o name").ok(),
        |all| all.matches("secret/release-").count() == 1,
    );
}

fn certificates_are_renewed_unaided(cluster: &Cluster) {
    let terms = |validity: Value, renewal: Value| {
        let annotations = json!({"hypershift.openshift.io/certificate-validity": validity, "hypershift.openshift.io/certificate-renewal": renewal});
        cluster.patch(HC, json!({"metadata": {"annotations": annotations}}));
    };
    let (authority, mut leaf) =
        (cluster.get("secret root-ca -n default-one"), cluster.get("secret kas-server-crt -n default-one"));
    terms("1m".into(), "0.9".into());
    for _ in ["shortened", "renewed"] {
        leaf = cluster.await_object("secret kas-server-crt -n default-one", |it| it["data"] != leaf["data"]);
    }
    terms(Value::Null, Value::Null);
    assert_eq!(cluster.get("secret root-ca -n default-one"), authority);
}

/// OCPBUGS-67234.
fn a_paused_cluster_is_left_alone_and_can_still_be_deleted(cluster: &Cluster) {
    const POLICY: &str = "networkpolicy management-kas -n default-one";
    let pause = |until: &str| {
        cluster.patch(HC, json!({"spec": {"pausedUntil": until}}));
        await_condition(cluster, "ReconciliationActive", "False", "ReconciliationPaused");
        cluster.await_object(HCP, |it| it["spec"]["pausedUntil"] == until);
    };
    pause("true");
    cluster.oc(&format!("delete {POLICY}")).ok();
    tell(cluster, json!({"readyNodes": 1}));
    await_condition(cluster, "ControlPlaneConnectionAvailable", "True", "");
    assert!(cluster.get(POLICY).is_null());
    cluster.patch(
        HC,
        json!({"spec": {"pausedUntil": (jiff::Timestamp::now() + jiff::SignedDuration::from_secs(2)).to_string()}}),
    );
    cluster.await_object(POLICY, Value::is_object);

    pause("True");
    cluster.patch("nodepool workers", json!({"spec": {"pausedUntil": "true"}}));
    cluster.garboard(&["hosted", "destroy", "one", "-n", "default"]).run().ok();
    assert!(["nodepool workers", "namespace default-one"].map(|what| cluster.get(what)).iter().all(Value::is_null));
    cluster.await_object("secret one-admin-kubeconfig", Value::is_null);
}
