//! Where pods' images come from.

use std::path::Path;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use garboard_images::oci::{self, Image, Recipe};

use super::world::{STRANGER, world};
use super::*;
use crate::harness::{Registry, until};

/// Writes `MARK.tar`: an image named `name`, in which `/mark` links to `mark`.
fn assemble(cluster: &Cluster, name: &str, mark: &str) -> Image {
    let busybox = program("busybox");
    let links =
        [("/bin/sh", "busybox"), ("/bin/sleep", "busybox"), ("/mark", mark)].map(|(path, to)| (path.into(), to.into()));
    let recipe = Recipe { name, programs: &[(&busybox, "/bin/busybox")], links: &links, entrypoint: &[], user: "1" };
    oci::assemble(&recipe, &cluster.scratch.join(format!("{mark}.tar"))).unwrap()
}

/// Puts a new image into the registry's storage as `REPOSITORY:1`, and gives its digest.
pub(super) fn publish(cluster: &Cluster, storage: &Path, repository: &str, mark: &str) -> String {
    let digest = assemble(cluster, "any:1", mark).digest;
    let script = format!(
        r#"mkdir {mark}; tar -xf {mark}.tar -C {mark}; root={}/docker/registry/v2; here=$root/repositories/{repository}
        link() {{ mkdir -p "$1"; printf %s "$2" > "$1/link"; }}
        for hex in $(ls {mark}/blobs/sha256); do
            install -D {mark}/blobs/sha256/$hex $root/blobs/sha256/$(echo $hex | cut -c1-2)/$hex/data
            link $here/_layers/sha256/$hex sha256:$hex
        done
        link $here/_manifests/revisions/{} {digest}; link $here/_manifests/tags/1/current {digest}"#,
        storage.display(),
        digest.replace(':', "/")
    );
    cluster.sh(&script).ok();
    digest
}

fn mark_in(cluster: &Cluster, pod: &Value) -> String {
    cluster.start_pod(pod);
    let [namespace, name] = ["namespace", "name"].map(|field| pod["metadata"][field].as_str().unwrap());
    cluster.exec(&format!("{namespace}/{name}"), "busybox readlink /mark").ok().trim().into()
}

#[test]
fn a_loaded_image_runs_on_every_node_and_a_reload_replaces_it() {
    let Some(world) = world() else { return };
    let cluster = world.with_namespace("loaded");
    for (mark, node) in [("old", "node-1"), ("new", "node-2")] {
        assemble(cluster, "mine:1", mark);
        cluster.sh(&format!("gzip < {mark}.tar > {mark}.tgz")).ok();
        let report = cluster.garboard(&["image", "load", &format!("{mark}.tgz")]).run().ok();
        assert!(report.contains("docker.io/library/mine:1"), "{report}");
        let container = json!({"image": "mine:1", "imagePullPolicy": "Never"});
        assert_eq!(mark_in(cluster, &sleeper(&format!("loaded/{mark}"), json!({"nodeName": node}), container)), mark);
    }
    cluster.write("notes.txt", "no archive");
    cluster.garboard(&["image", "load", "notes.txt"]).run().fails(2, "notes.txt");

    garboard(&["image", "build", "--tag", "own:1", "--to", "own.tar"]).current_dir(&cluster.scratch).run().ok();
    cluster.garboard(&["image", "load", "own.tar"]).run().ok();
    let container = json!({"image": "own:1", "command": null, "args": ["--version"]});
    cluster.create(&sleeper("loaded/own", json!({"restartPolicy": "Never"}), container));
    eventually(|| cluster.oc("logs own -n loaded"), |ran| ran.out.starts_with("garboard "));
}

#[test]
fn images_are_pulled_with_secrets_a_private_authority_and_mirrors() {
    let Some(world) = world() else { return };
    let cluster = world.with_namespace("pulls");
    let registry = "stranger.example.com:5443";
    let key = rcgen::KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256).unwrap();
    let certificate =
        rcgen::CertificateParams::new(["stranger.example.com".into()]).unwrap().self_signed(&key).unwrap().pem();
    cluster.write("registry.crt", &certificate);
    cluster.write("registry.key", key.serialize_pem());
    cluster.write("htpasswd", Registry::HTPASSWD);
    let open = json!({"version": "0.1", "storage": {"filesystem": {"rootdirectory": "storage"}}, "http": {"addr": "127.0.0.1:5001"}});
    let mut guarded = open.clone();
    guarded["http"] =
        json!({"addr": format!("{STRANGER}:5443"), "tls": {"certificate": "registry.crt", "key": "registry.key"}});
    guarded["auth"] = json!({"htpasswd": {"realm": "test", "path": "htpasswd"}});
    cluster.write("open.json", open.to_string());
    cluster.write("guarded.json", guarded.to_string());
    let _open = cluster.background("docker-registry serve open.json");
    let _guarded = cluster.background(&format!("{} docker-registry serve guarded.json", world.as_stranger()));
    until(|| {
        cluster.sh(&format!("curl -sk --noproxy '*' 127.0.0.1:5001 && curl -sk --noproxy '*' https://{registry}")).code
            == Some(0)
    });

    let secret = |path: &str, scope: &str| {
        let auths = json!({"auths": {format!("{registry}/{scope}"): {"auth": STANDARD.encode("me:swordfish")}}});
        let fields =
            json!({"type": "kubernetes.io/dockerconfigjson", "stringData": {".dockerconfigjson": auths.to_string()}});
        cluster.create(&object("v1", "Secret", path, fields));
    };
    secret("pulls/own", "team");
    secret("openshift-config/pull-secret", "copy");
    cluster.create(&object(
        "v1",
        "ConfigMap",
        "openshift-config/user-ca-bundle",
        json!({"data": {"ca-bundle.crt": certificate}}),
    ));
    let mirrors = json!([{"source": "quay.invalid/vendor", "mirrors": [format!("{registry}/copy")]}]);
    cluster.create(&object(
        "config.openshift.io/v1",
        "ImageDigestMirrorSet",
        "vendor",
        json!({"spec": {"imageDigestMirrors": mirrors}}),
    ));

    let pod = |name: &str, image: String, spec: Value| sleeper(&format!("pulls/{name}"), spec, json!({"image": image}));
    let storage = Path::new("storage");
    publish(cluster, storage, "dev/app", "loopback");
    assert_eq!(mark_in(cluster, &pod("loopback", "localhost:5001/dev/app:1".into(), json!({}))), "loopback");
    let digest = publish(cluster, storage, "copy/app", "mirrored");
    assert_eq!(mark_in(cluster, &pod("mirrored", format!("quay.invalid/vendor/app@{digest}"), json!({}))), "mirrored");

    publish(cluster, storage, "team/app", "private");
    cluster.create(&pod("refused", format!("{registry}/team/app:1"), json!({})));
    cluster.await_object("pod refused -n pulls", |pod| {
        pod["status"]["containerStatuses"].to_string().contains("ErrImagePull")
    });
    let with_secret = json!({"imagePullSecrets": [{"name": "own"}]});
    assert_eq!(mark_in(cluster, &pod("private", format!("{registry}/team/app:1"), with_secret)), "private");
}
