//! Traffic into and out of the cluster.

use std::path::Path;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use garboard_images::oci::{self, Recipe};

use super::world::{HOST, STRANGER, world};
use super::*;
use crate::harness::BINARY;

#[test]
fn pods_get_out_through_a_host_that_drops_forwarded_packets_and_nobody_gets_in() {
    let Some(world) = world() else { return };
    let (cluster, as_stranger) = (world.with_namespace("egress"), world.as_stranger());
    cluster.write("www/hello", "from outside");
    let _server =
        cluster.background(&format!("{as_stranger} '{}' httpd -f -p 8080 -h www", program("busybox").display()));
    cluster.start_pod(&sleeper("egress/client", json!({}), json!({})));
    let fetch = |url: &str| cluster.exec("egress/client", &format!("wget -qO- {url}"));
    // Only the host's resolver, on its loopback, knows this name.
    eventually(|| fetch("http://stranger.example.com:8080/hello"), |ran| ran.out == "from outside");

    // It knows the way now, and still gets no answer from the kubelet, which does answer the host.
    let node = cluster.node_address(0);
    let ask = format!("curl -sk --noproxy '*' --connect-timeout 2 https://{node}:10250/healthz");
    assert_eq!(cluster.sh(&ask).ok(), "Unauthorized");
    let attempt =
        cluster.sh(&format!("{as_stranger} ip route add {node} via {HOST} src {STRANGER}; {as_stranger} {ask}"));
    cluster.sh(&format!("{as_stranger} ip route delete {node}")).ok();
    assert_eq!(attempt.code, Some(28), "{attempt:?}");

    // The mirrors hold the cluster's pull secret.
    let hub = format!("{}.2:5000/v2/", node.rsplit_once('.').unwrap().0);
    assert_eq!(cluster.sh(&format!("curl -s --noproxy '*' {hub}")).code, Some(7));
    let from_node = format!("nsenter --net --target {} curl -s --noproxy '*' {hub}", cluster.pids()["node-1"]);
    cluster.sh(&from_node).ok();
    fetch(&format!("http://{hub}")).fails(1, "Connection refused");
}

#[test]
fn a_webhook_and_an_api_that_a_pod_serves_take_effect() {
    let Some(world) = world() else { return };
    let cluster = world.with_namespace("hooks");
    let server = Path::new(BINARY).with_file_name("examples/pod-server");
    let programs = &[(&*server, "/server")];
    let recipe = Recipe { name: "example.com/server:1", programs, links: &[], entrypoint: &["/server"], user: "1" };
    oci::assemble(&recipe, &cluster.scratch.join("server.tar")).unwrap();
    cluster.garboard(&["image", "load", "server.tar"]).run().ok();

    let (key, names) =
        (rcgen::KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256).unwrap(), ["server.hooks.svc".into()]);
    let certificate = rcgen::CertificateParams::new(names).unwrap().self_signed(&key).unwrap().pem();
    cluster.create(&object(
        "v1",
        "Secret",
        "hooks/tls",
        json!({"stringData": {"tls.crt": certificate, "tls.key": key.serialize_pem()}}),
    ));
    let volumes = json!({"nodeName": "node-2", "volumes": [{"name": "tls", "secret": {"secretName": "tls"}}]});
    let container =
        json!({"image": recipe.name, "command": null, "volumeMounts": [{"name": "tls", "mountPath": "/tls"}]});
    let mut pod = sleeper("hooks/server", volumes, container);
    pod["metadata"]["labels"] = json!({"app": "server"});
    cluster.start_pod(&pod);
    cluster.oc("expose pod server -n hooks --port 443 --target-port 8443").ok();

    let (service, bundle) = (json!({"namespace": "hooks", "name": "server"}), STANDARD.encode(certificate));
    let hook = json!({
        "name": "no.example.com", "clientConfig": {"service": service, "caBundle": bundle}, "sideEffects": "None",
        "admissionReviewVersions": ["v1"], "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": "hooks"}},
        "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["configmaps"]}],
    });
    cluster.create(&object(
        "admissionregistration.k8s.io/v1",
        "ValidatingWebhookConfiguration",
        "no",
        json!({"webhooks": [hook]}),
    ));
    eventually(
        || cluster.oc("create configmap any -n hooks --dry-run=server"),
        |ran| ran.err.contains("a pod says no"),
    );

    let spec = json!({
        "group": "pod.example.com", "version": "v1", "service": service, "caBundle": bundle,
        "groupPriorityMinimum": 1, "versionPriority": 1,
    });
    cluster.create(&object("apiregistration.k8s.io/v1", "APIService", "v1.pod.example.com", json!({"spec": spec})));
    eventually(|| cluster.oc("get --raw /apis/pod.example.com/v1"), |ran| ran.out.contains("APIResourceList"));
    cluster.oc("delete apiservice v1.pod.example.com").ok();
}
