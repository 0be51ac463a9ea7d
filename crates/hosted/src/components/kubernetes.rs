//! The API server, the controller manager and the scheduler.

use garboard_cloud::object::{Container, Volume};
use garboard_release::{AUDIT_POLICY, Image};

use super::{Parts, etcd, garboard};
use crate::component::{CONFIG, Component, SECRETS, container, http_get, probed};
use crate::credentials::{self, COMPONENTS, ETCD, FRONT_PROXY, NODES, PEOPLE, TO_KUBELETS};
use crate::isolation::Access;
use crate::publishing::{API_PORT, API_SERVER};
use crate::{guest, shared};

/// Has a Go program collect its garbage sooner.
const FRUGAL: (&str, &str) = ("GOGC", "40");

fn pair(certificate_flag: &str, key_flag: &str, secret: &str) -> [String; 2] {
    [format!("--{certificate_flag}={SECRETS}/{secret}/tls.crt"), format!("--{key_flag}={SECRETS}/{secret}/tls.key")]
}

fn client_authorities(parts: &Parts<'_>) -> (&'static str, String) {
    ("client-ca.crt", parts.ring.bundle(&[PEOPLE, COMPONENTS, NODES]))
}

fn storage_flags(parts: &Parts<'_>) -> Vec<String> {
    let place = parts.plane.place;
    match parts.plane.settings.storage {
        Some(_) => vec![format!("--etcd-servers={}", etcd::servers(place.namespace, parts.replicas(3)))],
        None => vec![
            format!("--etcd-servers=https://{}:{}", shared::host(), shared::PORT),
            format!("--etcd-prefix={}", shared::prefix(place.owner).trim_end_matches('/')),
            // The history is everybody's, so the steward compacts it.
            "--etcd-compaction-interval=0".into(),
        ],
    }
}

fn webhook_files() -> [(&'static str, String); 2] {
    let [certificate, key] = ["crt", "key"].map(|part| format!("{SECRETS}/kas-webhook-client-crt/tls.{part}"));
    let users = crate::webhook_client::kubeconfig(&format!("base:{}", garboard::PORT), &certificate, &key);
    let admission = crate::webhook_client::admission(&format!("{CONFIG}/webhooks.kubeconfig"));
    [("webhooks.kubeconfig", users.to_string()), ("admission.json", admission.to_string())]
}

pub(super) fn api_server(parts: &Parts<'_>) -> Component {
    let (settings, replicas) = (parts.plane.settings, parts.replicas(3));
    let networks = settings.config.service_networks();
    let mut secrets = vec![
        "kas-server-crt",
        "kas-kubelet-client-crt",
        "kas-aggregator-crt",
        "kas-webhook-client-crt",
        "etcd-client-tls",
        "sa-signing-key",
    ];
    secrets.extend((!settings.named.is_empty()).then_some("kas-named-certs"));
    let named = settings.named.iter().enumerate().map(|(index, named)| {
        let (stem, colon) =
            (format!("{SECRETS}/kas-named-certs/{index}"), if named.names.is_empty() { "" } else { ":" });
        format!("--tls-sni-cert-key={stem}.crt,{stem}.key{colon}{}", named.names.join(","))
    });
    // Nothing listens there. The guest's `platform` keeps the endpoints of the Service `kubernetes`.
    let advertised = if networks.first().is_some_and(|it| it.addr().is_ipv6()) {
        "fd00::1".into()
    } else {
        guest::NOWHERE.to_string()
    };
    let server = container(API_SERVER, &parts.images.kubernetes, &secrets)
        .command([
            "/usr/bin/kube-apiserver",
            "--allow-privileged=true",
            "--authorization-mode=Node,RBAC",
            "--enable-admission-plugins=NodeRestriction,OwnerReferencesPermissionEnforcement",
            "--endpoint-reconciler-type=none",
            "--kubelet-preferred-address-types=InternalIP",
            "--requestheader-allowed-names=system:openshift-aggregator",
            "--requestheader-username-headers=X-Remote-User",
            "--requestheader-group-headers=X-Remote-Group",
            "--requestheader-extra-headers-prefix=X-Remote-Extra-",
            "--audit-log-path=-",
            "--profiling=false",
            "--shutdown-watch-termination-grace-period=1s",
        ])
        .command([
            format!("--secure-port={API_PORT}"),
            format!("--advertise-address={advertised}"),
            format!(
                "--service-cluster-ip-range={}",
                Vec::from_iter(networks.iter().map(ToString::to_string)).join(",")
            ),
            format!(
                "--service-account-issuer={}",
                settings.cluster.spec.issuer_url.as_deref().unwrap_or("https://kubernetes.default.svc")
            ),
            format!("--service-account-key-file={SECRETS}/sa-signing-key/service-account.pub"),
            format!("--service-account-signing-key-file={SECRETS}/sa-signing-key/service-account.key"),
            format!("--client-ca-file={CONFIG}/client-ca.crt"),
            format!("--etcd-cafile={CONFIG}/etcd-ca.crt"),
            format!("--kubelet-certificate-authority={CONFIG}/kubelet-ca.crt"),
            format!("--requestheader-client-ca-file={CONFIG}/aggregator-ca.crt"),
            format!("--admission-control-config-file={CONFIG}/admission.json"),
            format!("--audit-policy-file={CONFIG}/audit-policy.yaml"),
        ])
        .command(pair("tls-cert-file", "tls-private-key-file", "kas-server-crt"))
        .command(pair("etcd-certfile", "etcd-keyfile", "etcd-client-tls"))
        .command(pair("kubelet-client-certificate", "kubelet-client-key", "kas-kubelet-client-crt"))
        .command(pair("proxy-client-cert-file", "proxy-client-key-file", "kas-aggregator-crt"))
        .command(storage_flags(parts))
        .command(named)
        // It serves on until every node's proxy has turned to the other replicas.
        .command((replicas > 1).then_some("--shutdown-delay-duration=5s"))
        .env(FRUGAL.0, FRUGAL.1)
        .port(API_PORT)
        .requests("50m", "256Mi");
    let alive = http_get("HTTPS", API_PORT, "/livez/ping");
    let mut files = vec![
        client_authorities(parts),
        ("etcd-ca.crt", parts.ring.bundle(&[ETCD])),
        ("kubelet-ca.crt", parts.ring.bundle(&[NODES])),
        // For kubelets to take, and not for the API server.
        ("kubelet-callers.crt", parts.ring.bundle(&[TO_KUBELETS])),
        ("aggregator-ca.crt", parts.ring.bundle(&[FRONT_PROXY])),
        ("audit-policy.yaml", AUDIT_POLICY.into()),
    ];
    files.extend(webhook_files());
    let server = probed(server, &http_get("HTTPS", API_PORT, "/readyz"), Some(&alive));
    Component {
        after: &["etcd"],
        replicas,
        ..Component::new(API_SERVER, Access::GuestOnly, server).with_files("kas-config", files)
    }
}

/// A program that calls the API server and serves on `port`.
///
/// Such a program has three clients. Given only `--kubeconfig`, the two that check its own callers turn to the cluster
/// that the pod runs in, which was OCPBUGS-23921.
pub(super) fn api_client(
    name: &str,
    image: &Image,
    program: &[&str],
    [kubeconfig, serving]: [&'static str; 2],
    port: u16,
) -> Container {
    let client = container(name, image, &[kubeconfig, serving])
        .command(program)
        .command(crate::KUBECONFIG_FLAGS.map(|flag| format!("--{flag}={SECRETS}/{kubeconfig}/kubeconfig")))
        .command(pair("tls-cert-file", "tls-private-key-file", serving))
        .command([format!("--secure-port={port}")])
        .port(port);
    let health = http_get("HTTPS", port, "/healthz");
    probed(client, &health, Some(&health))
}

/// A lone replica holds no lease, so that it outlasts a restart of the API server.
fn leading(parts: &Parts<'_>, name: &'static str, container: Container) -> Component {
    let replicas = parts.replicas(2);
    let container = container
        .command([format!("--leader-elect={}", replicas > 1), format!("--client-ca-file={CONFIG}/client-ca.crt")])
        .command([
            "--authentication-skip-lookup=true",
            "--profiling=false",
            "--kube-api-qps=200",
            "--kube-api-burst=400",
        ])
        .env(FRUGAL.0, FRUGAL.1);
    Component {
        after: &[API_SERVER],
        replicas,
        is_exclusive: replicas == 1,
        ..Component::new(name, Access::GuestOnly, container)
    }
}

pub(super) fn controller_manager(parts: &Parts<'_>) -> Component {
    const NAME: &str = "kube-controller-manager";
    let secrets = ["kube-controller-manager-kubeconfig", "kube-controller-manager-server-crt"];
    let networking = parts.plane.settings.cluster.spec.networking.clone().unwrap_or_default();
    let pods = Vec::from_iter(networking.cluster_network.iter().map(|range| range.cidr.as_str())).join(",");
    let allocation = (networking.allocate_node_cidrs.as_deref() == Some("Enabled"))
        .then(|| ["--allocate-node-cidrs=true".into(), format!("--cluster-cidr={pods}")]);
    let manager = api_client(NAME, &parts.images.kubernetes, &["/usr/bin/kube-controller-manager"], secrets, 10257)
        .command(["--use-service-account-credentials=true", "--flex-volume-plugin-dir=/tmp/volume-plugins"])
        .command([
            format!("--service-account-private-key-file={SECRETS}/sa-signing-key/service-account.key"),
            format!("--root-ca-file={CONFIG}/root-ca.crt"),
            format!("--cluster-signing-cert-file={SECRETS}/{NODES}/ca.crt"),
            format!("--cluster-signing-key-file={SECRETS}/{NODES}/ca.key"),
        ])
        .command(allocation.into_iter().flatten())
        .mount(&Volume::secret("sa-signing-key", "sa-signing-key", &[]), &format!("{SECRETS}/sa-signing-key"))
        .mount(&Volume::secret(NODES, NODES, &[]), &format!("{SECRETS}/{NODES}"))
        .mount_writable(&Volume::scratch("tmp"), "/tmp")
        .requests("10m", "64Mi");
    let roots = credentials::outer_trust(parts.plane, parts.ring) + &parts.ring.bundle(&[NODES]);
    leading(parts, NAME, manager).with_files("kcm-config", vec![client_authorities(parts), ("root-ca.crt", roots)])
}

pub(super) fn scheduler(parts: &Parts<'_>) -> Component {
    const NAME: &str = "kube-scheduler";
    let secrets = ["kube-scheduler-kubeconfig", "kube-scheduler-server-crt"];
    let scheduler = api_client(NAME, &parts.images.kubernetes, &["/usr/bin/kube-scheduler"], secrets, 10259)
        .requests("10m", "32Mi");
    leading(parts, NAME, scheduler).with_files("kube-scheduler-config", vec![client_authorities(parts)])
}
