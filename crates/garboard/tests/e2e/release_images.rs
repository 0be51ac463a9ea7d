//! `release new`, `info` and `extract`, against a real registry and beside `oc adm release`.

use std::path::PathBuf;
use std::sync::LazyLock;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use garboard_api::yaml;
use serde_json::{Value, json};

use crate::harness::manifests::{CAPABILITY, annotated, config_map, object, operator};
use crate::harness::{BINARY, Cluster, Ran, Registry, can_run, programs};

/// Runs a script with `garboard` and `oc`, for a user who has logged in nowhere. `$R` is the registry.
fn sh(place: &Cluster, registry: &Registry, script: &str) -> Ran {
    static OC: LazyLock<PathBuf> = LazyLock::new(|| programs().into_iter().find(|path| path.ends_with("oc")).unwrap());
    let oc = OC.display();
    place.sh(&format!(
        "unset XDG_RUNTIME_DIR XDG_CONFIG_HOME XDG_CACHE_HOME DOCKER_CONFIG REGISTRY_AUTH_FILE KUBECONFIG
         export HOME=$PWD/home R={}; oc() {{ '{oc}' \"$@\"; }}; garboard() {{ '{BINARY}' \"$@\"; }}\n{script}",
        registry.address
    ))
}

/// Pushes the scratch folder `name`, which has `manifests/`, as `$R/component:NAME`.
fn push_component(place: &Cluster, registry: &Registry, name: &str, labels: Value) {
    place.write("image.json", json!({"Labels": labels}).to_string());
    let append =
        format!("oc image append --insecure --image \"$(cat image.json)\" --to $R/component:{name} {name}.tgz");
    sh(place, registry, &format!("tar -czf {name}.tgz -C {name} manifests; {append}")).ok();
}

fn write_widget(place: &Cluster) {
    let pod = json!({"containers": [{"name": "c", "image": "placeholder.invalid/widget:latest"}]});
    let deployment = object("apps/v1", "Deployment", "demo/widget", json!({"spec": {"template": {"spec": pod}}}));
    let tags = json!([{"name": "widget", "from": {"kind": "DockerImage", "name": "placeholder.invalid/widget"}}]);
    for (name, content) in [
        ("deployment.yaml", deployment),
        ("0000_10_widget_optional.yaml", annotated(config_map("demo/optional", ""), CAPABILITY, "Console")),
        ("status.yaml", operator("widget", "0.0.1-snapshot")),
        (
            "image-references",
            json!({"kind": "ImageStream", "apiVersion": "image.openshift.io/v1", "spec": {"tags": tags}}),
        ),
    ] {
        place.write(format!("widget/manifests/{name}"), yaml::write(&content).unwrap());
    }
}

#[test]
fn oc_and_garboard_read_each_others_releases() {
    if !can_run(&["docker-registry", "--version"]) {
        return;
    }
    let place = &Cluster::place();
    let registry = &Registry::start(place);
    let sh = |script: &str| sh(place, registry, script);
    write_widget(place);
    place.write("base/manifests/0000_00_self.yaml", config_map("demo/self", "{{.ReleaseImage}}").to_string());
    push_component(place, registry, "widget", json!({"io.openshift.release.operator": "true"}));
    push_component(place, registry, "base", json!({}));
    let flags = "--insecure --name 1.0.1 --previous 1.0.0 cluster-version-operator=$R/component:base widget=$R/component:widget";
    let ours = sh(&format!("garboard release new {flags} --to-image $R/release:ours")).ok();

    let widget = sh("garboard release info $R/release:ours --image-for widget").ok();
    assert!(widget.contains("/component@sha256:"), "{widget}");
    // oc would leave the tag in place.
    let flags = flags.replace("$R/component:widget", widget.trim());
    sh(&format!("oc adm release new {flags} --to-image $R/release:theirs")).ok();

    // Each tool says the same of both images.
    assert_eq!(sh("oc adm release info --insecure $R/release:ours --image-for widget").ok(), widget);
    let theirs = sh("oc adm release info --insecure $R/release:ours -o json").json();
    assert_eq!(theirs["metadata"]["previous"], json!(["1.0.0"]));
    assert!(ours.trim().ends_with(theirs["digest"].as_str().unwrap()));
    let info = sh("garboard release info $R/release:theirs -o json").json();
    assert_eq!((&info["version"], &info["previous"], &info["files"]), (&json!("1.0.1"), &json!(["1.0.0"]), &json!(4)));
    let plan = |tag: &str| sh(&format!("garboard release plan $R/release:{tag} -o json")).json();
    assert_eq!(plan("ours"), plan("theirs"));

    sh("for tag in ours theirs; do
          oc adm release extract --insecure --from $R/release:$tag --to oc-$tag
          garboard release extract --from $R/release:$tag --to our-$tag
        done; grep 1.0.1 our-ours/0000_50_widget_status.yaml")
    .ok();
    for name in ["0000_10_widget_optional.yaml", "0000_50_widget_deployment.yaml", "0000_50_widget_status.yaml"] {
        let read = |folder: &str| std::fs::read(place.scratch.join(folder).join(name)).unwrap();
        let objects =
            ["oc-ours", "oc-theirs", "our-ours", "our-theirs"].map(|it| yaml::read(&read(it)).unwrap().remove(0).value);
        assert!(objects.iter().all(|object| *object == objects[0]), "{objects:?}");
    }
    let file = |name: &str| sh(&format!("garboard release extract $R/release:ours --file {name}")).ok();
    assert!(
        file("0000_50_widget_deployment.yaml").contains(widget.trim())
            && file("0000_00_self.yaml").contains(ours.trim())
    );
    let included =
        sh("garboard release extract $R/release:ours --included --baseline None --to lean >&2; ls lean").ok();
    assert!(included.contains("deployment") && !included.contains("optional"), "{included}");
    sh("garboard release extract $R/release:theirs --to lean").fails(2, "name an empty folder");

    // A release may do without a version that precedes it, and a folder or a new version makes one from another.
    sh("oc adm release new --insecure --name 1.0.2 cluster-version-operator=$R/component:base --to-image $R/release:lone
        garboard release info $R/release:lone
        garboard release new --from-release $R/release:theirs --name 1.0.2 --to-dir next
        grep 1.0.2 next/release-manifests/0000_50_widget_status.yaml")
    .ok();
    assert_eq!(sh("garboard release new --from-release $R/release:ours --to-image $R/release").ok(), ours);
    let update = sh("garboard release plan next --from $R/release:1.0.1").ok();
    assert!(update.contains("Update from 1.0.1 to 1.0.2: 0 added, 1 changed"), "{update}");

    sh("garboard release new --from-dir widget/manifests --name 1.0.0 --to-image $R/refused")
        .fails(2, "deployment.yaml:12: the release does not list the image \"placeholder.invalid/widget:latest\"");
    sh("mkdir -p deep/a/b; cp widget/manifests/status.yaml deep/a/b; garboard release new --from-dir deep --name 1.0.0 --dry-run")
        .fails(2, "deep/a/b: a component has no folders");
    sh("garboard release extract $R/release:ours --to next").fails(2, "already holds release-manifests");
    sh("garboard release info $R/refused:1.0.0").fails(2, "it is not there");
    sh("garboard release info $R/component:widget").fails(2, "it is not a release");
    sh("garboard release info $R/release:ours --image-for gadget").fails(1, "lists no image named \"gadget\"");
}

#[test]
fn a_guarded_registry_is_reached_with_each_kind_of_login_and_authority() {
    if !can_run(&["docker-registry", "--version"]) {
        return;
    }
    let place = &Cluster::place();
    let key = rcgen::KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256).unwrap();
    let certificate = rcgen::CertificateParams::new(["127.0.0.1".into()]).unwrap().self_signed(&key).unwrap().pem();
    place.write("ca.crt", &certificate);
    place.write("ca.key", key.serialize_pem());
    place.write("htpasswd", Registry::HTPASSWD);
    let tls = json!({"tls": {"certificate": "ca.crt", "key": "ca.key"}});
    let registry =
        &Registry::start_with(place, json!({"http": tls, "auth": {"htpasswd": {"realm": "test", "path": "htpasswd"}}}));
    let sh = |script: &str| sh(place, registry, script);
    let login = json!({"auths": {&registry.address: {"auth": STANDARD.encode("me:swordfish")}}}).to_string();
    place.write("login.json", format!("\u{feff}{login}\r\n"));
    place.write_release("1.0.0", &[]);

    let new = "garboard release new --from-release release --to-image $R/copy/release:1";
    sh(new).fails(1, "certificate is not accepted");
    sh(&format!("{new} --insecure")).fails(1, "access is denied");
    let pinned = sh(&format!("{new} -a login.json --certificate-authority ca.crt")).ok();

    let info = "garboard release info $R/copy/release:1";
    place.write("docker-credential-vault", "#!/bin/sh\necho '{\"Username\": \"me\", \"Secret\": \"swordfish\"}'");
    sh("install -D ca.crt home/.config/containers/certs.d/$R/ca.crt; chmod +x docker-credential-vault").ok();
    sh(info).fails(1, "access is denied");
    sh(&format!("install -D login.json home/.docker/config.json; {info}; rm -r home/.docker")).ok();
    sh(&format!("install -D login.json run/containers/auth.json; export XDG_RUNTIME_DIR=$PWD/run; {info}")).ok();
    place.write("docker/config.json", json!({"credsStore": "vault"}).to_string());
    sh(&format!("export DOCKER_CONFIG=$PWD/docker PATH=$PWD:$PATH; {info}")).ok();

    // Nothing listens at the source, and the cache and the authority are gone.
    let mirror = json!({"source": "127.0.0.1:1/vendor", "mirrors": [format!("{}/copy", registry.address)]});
    let source = format!("127.0.0.1:1/vendor/release@{}", pinned.trim().split_once('@').unwrap().1);
    let config = json!({
        "baseDomain": "example.com", "metadata": {"name": "a"}, "platform": {"none": {}},
        "pullSecret": login, "additionalTrustBundle": certificate, "imageDigestSources": [mirror],
    });
    place.write("config.yaml", config.to_string());
    place.write(
        "idms.yaml",
        json!({"kind": "ImageDigestMirrorSet", "spec": {"imageDigestMirrors": [mirror]}}).to_string(),
    );
    sh(&format!("rm -r home; garboard release plan {source}")).fails(1, "the connection failed");
    sh(&format!("garboard release plan {source} --install-config config.yaml; rm -r home")).ok();
    sh(&format!("garboard release plan {source} --idms-file idms.yaml -a login.json --insecure")).ok();
    sh(&format!("garboard release plan {source}")).ok();
}
