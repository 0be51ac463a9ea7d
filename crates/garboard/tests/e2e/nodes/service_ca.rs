//! Pods that serve under the service CA's certificates.

use std::path::Path;
use std::sync::Mutex;

use garboard_images::oci::{self, Recipe};

use super::world::world;
use super::*;
use crate::harness::{BINARY, until};

const IMAGE: &str = "example.com/server:1";

/// Starts the pod `server`, behind a Service of that name. It reads its certificate once.
pub fn start_server(cluster: &Cluster, namespace: &str) {
    static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());
    let (turn, archive) = (ONE_AT_A_TIME.lock(), cluster.scratch.join("server.tar"));
    if !archive.exists() {
        let server = Path::new(BINARY).with_file_name("examples/pod-server");
        let recipe =
            Recipe { name: IMAGE, programs: &[(&*server, "/server")], links: &[], entrypoint: &["/server"], user: "1" };
        oci::assemble(&recipe, &archive).unwrap();
        cluster.garboard(&["image", "load", "server.tar"]).run().ok();
    }
    drop(turn);
    let spec = json!({"selector": {"app": "server"}, "ports": [{"name": "https", "port": 443, "targetPort": 8443}]});
    let metadata = json!({"annotations": {"service.beta.openshift.io/serving-cert-secret-name": "tls"}});
    let service = object("v1", "Service", &format!("{namespace}/server"), json!({"metadata": metadata, "spec": spec}));
    cluster.client("oc").args(["apply", "-f-"]).run_with(&service.to_string()).ok();
    cluster.await_object(&format!("secret tls -n {namespace}"), Value::is_object);
    let volumes = json!({"nodeName": "node-2", "volumes": [{"name": "tls", "secret": {"secretName": "tls"}}]});
    let container = json!({"image": IMAGE, "command": null, "volumeMounts": [{"name": "tls", "mountPath": "/tls"}]});
    let mut pod = sleeper(&format!("{namespace}/server"), volumes, container);
    pod["metadata"]["labels"] = json!({"app": "server"});
    cluster.start_pod(&pod);
}

#[test]
fn a_webhook_and_an_api_need_two_annotations_and_outlast_a_rotation() {
    let Some(world) = world() else { return };
    let cluster = world.with_namespace("hooks");
    start_server(cluster, "hooks");
    let (service, metadata) = (
        json!({"namespace": "hooks", "name": "server"}),
        json!({"annotations": {"service.beta.openshift.io/inject-cabundle": "true"}}),
    );
    let hook = json!({
        "name": "no.example.com", "clientConfig": {"service": service}, "sideEffects": "None",
        "admissionReviewVersions": ["v1"], "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": "hooks"}},
        "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["configmaps"]}],
    });
    cluster.create(&object(
        "admissionregistration.k8s.io/v1",
        "ValidatingWebhookConfiguration",
        "no",
        json!({"metadata": metadata, "webhooks": [hook]}),
    ));
    let ask = || cluster.oc("create configmap any -n hooks --dry-run=server");
    until(|| ask().err.contains("a pod says no"));
    let spec = json!({"group": "pod.example.com", "version": "v1", "service": service, "groupPriorityMinimum": 1, "versionPriority": 1});
    cluster.create(&object(
        "apiregistration.k8s.io/v1",
        "APIService",
        "v1.pod.example.com",
        json!({"metadata": metadata, "spec": spec}),
    ));
    until(|| cluster.oc("get --raw /apis/pod.example.com/v1").out.contains("APIResourceList"));
    cluster.oc("delete apiservice v1.pod.example.com").ok();

    let bundle = || cluster.get("validatingwebhookconfiguration no")["webhooks"][0]["clientConfig"]["caBundle"].clone();
    let certificate = || cluster.get("secret tls -n hooks")["data"]["tls.crt"].clone();
    let (old_bundle, old_certificate) = (bundle(), certificate());
    cluster.oc("annotate secret signing-key -n openshift-service-ca service-ca.garboard.internal/rotate=1").ok();
    until(|| {
        ask().fails(1, "a pod says no").code.is_some() && bundle() != old_bundle && certificate() != old_certificate
    });
    ask().fails(1, "a pod says no");

    // The other way round: a new certificate, and a client that has only the old bundle.
    cluster.oc("annotate validatingwebhookconfiguration no service.beta.openshift.io/inject-cabundle-").ok();
    let patch = json!([{"op": "replace", "path": "/webhooks/0/clientConfig/caBundle", "value": old_bundle}]);
    cluster.oc(&format!("patch validatingwebhookconfiguration no --type=json -p {patch}")).ok();
    cluster.oc("delete pod server -n hooks").ok();
    start_server(cluster, "hooks");
    until(|| ask().err.contains("a pod says no"));
    cluster.oc("delete validatingwebhookconfiguration no").ok();
}
