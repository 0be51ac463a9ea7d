//! etcd, with a volume for each member.

use garboard_api::hypershift::EtcdStorage;
use garboard_cloud::object::{Container, Volume};
use garboard_release::Image;
use serde_json::{Value, json};

use super::Parts;
use crate::component::{self, CONFIG, Component, DATA, SECRETS, container, http_get, probed, selector};
use crate::credentials::ETCD;
use crate::isolation::Access;
use crate::object::{Kind, Object, Place};
use crate::shared::PORT;

const FOLDER: &str = "/var/lib/etcd";
const HEALTH_PORT: u16 = 2381;

/// The data appears whole or not at all. etcd 3.4 has no etcdutl.
const RESTORE: &str = r#"cd /var/lib/etcd
if [ ! -e data ]; then
  tool=$(command -v etcdutl || command -v etcdctl) || { echo "this image has no etcdutl or etcdctl" >&2; exit 1; }
  rm -rf restoring
  "$tool" snapshot restore snapshot.db --data-dir=restoring "$@"
  mv restoring data
fi
rm -f snapshot.db"#;

pub(crate) fn services(place: Place<'_>) -> [Object; 2] {
    let ports = json!([{ "name": "client", "port": PORT }, { "name": "peer", "port": 2380 }]);
    let spec =
        json!({ "clusterIP": "None", "publishNotReadyAddresses": true, "selector": selector("etcd"), "ports": ports });
    let mut clients = component::service(place, "etcd-client", "etcd", PORT);
    // Its one member has no other to stand in for it.
    clients.body["spec"]["publishNotReadyAddresses"] = true.into();
    [clients, place.object(Kind::SERVICE, "etcd-discovery", json!({ "spec": spec }))]
}

fn member(name: &str, namespace: &str, port: u16) -> String {
    format!("https://{name}.etcd-discovery.{namespace}.svc:{port}")
}

/// The value of `--etcd-servers`. Given every member, the API server moves on at once when one fails.
pub(super) fn servers(namespace: &str, members: u8) -> String {
    match members {
        1 => format!("https://etcd-client:{PORT}"),
        _ => Vec::from_iter((0..members).map(|index| member(&format!("etcd-{index}"), namespace, PORT))).join(","),
    }
}

/// The flags that say who a member is. The kubelet expands them.
fn membership(namespace: &str, members: u8) -> Value {
    let peer = |name: &str| if members == 1 { "https://127.0.0.1:2380".into() } else { member(name, namespace, 2380) };
    let all =
        Vec::from_iter((0..members).map(|index| format!("etcd-{index}")).map(|name| format!("{name}={}", peer(&name))));
    json!([
        "--name=$(POD_NAME)",
        format!("--initial-advertise-peer-urls={}", peer("$(POD_NAME)")),
        format!("--initial-cluster={}", all.join(",")),
    ])
}

fn with_data(container: Container) -> Container {
    container.mount_writable(&Volume::claimed(DATA), FOLDER)
}

fn as_member(container: Container, namespace: &str, members: u8) -> Container {
    with_data(container).env_of_field("POD_NAME", "metadata.name").with("args", membership(namespace, members))
}

/// So many `members`, which trust `authority`. `admin` is the Secret with which etcdctl works in their containers.
pub(crate) fn cluster(
    image: &Image,
    namespace: &str,
    members: u8,
    authority: String,
    admin: &'static str,
    claim: Value,
) -> Component {
    let tls = ["", "peer-"].into_iter().flat_map(|side| {
        [
            format!("--{side}cert-file={SECRETS}/etcd-server-tls/tls.crt"),
            format!("--{side}key-file={SECRETS}/etcd-server-tls/tls.key"),
            format!("--{side}trusted-ca-file={CONFIG}/ca.crt"),
            format!("--{side}client-cert-auth=true"),
        ]
    });
    let peers: &[&str] = match members {
        // A lone member cannot lose an election, but sits one out at every start.
        1 => &["--listen-peer-urls=https://127.0.0.1:2380", "--heartbeat-interval=50", "--election-timeout=250"],
        // The authority signs for nobody but this plane, and reverse DNS lags behind a new pod.
        _ => &["--listen-peer-urls=https://0.0.0.0:2380", "--experimental-peer-skip-client-san-verification"],
    };
    let etcd = container("etcd", image, &["etcd-server-tls", admin])
        .command(["/usr/bin/etcd", "--logger=zap", "--quota-backend-bytes=7516192768"])
        .command([
            format!("--data-dir={FOLDER}/data"),
            format!("--listen-client-urls=https://0.0.0.0:{PORT}"),
            format!("--advertise-client-urls=https://etcd-client:{PORT}"),
            format!("--listen-metrics-urls=http://0.0.0.0:{HEALTH_PORT}"),
        ])
        .command(tls)
        .command(peers)
        .env("GOGC", "50")
        .env("ETCDCTL_ENDPOINTS", &format!("https://127.0.0.1:{PORT}"))
        .env("ETCDCTL_CACERT", &format!("{CONFIG}/ca.crt"))
        .env("ETCDCTL_CERT", &format!("{SECRETS}/{admin}/tls.crt"))
        .env("ETCDCTL_KEY", &format!("{SECRETS}/{admin}/tls.key"))
        .requests("20m", "64Mi");
    // No liveness probe: /health fails on every member while there is no quorum, which no restart mends.
    let etcd = probed(as_member(etcd, namespace, members), &http_get("HTTP", HEALTH_PORT, "/health"), None);
    let component =
        Component::new("etcd", Access::GuestOnly, etcd).with_files("etcd-config", vec![("ca.crt", authority)]);
    Component { replicas: members, claim: Some(claim), ..component }
}

pub(crate) fn claim(class: Option<&str>, size: &str) -> Value {
    json!({ "accessModes": ["ReadWriteOnce"], "storageClassName": class, "resources": { "requests": { "storage": size } } })
}

pub(super) fn dedicated(parts: &Parts<'_>, storage: &EtcdStorage) -> Component {
    let (images, namespace, members) = (parts.images, parts.plane.place.namespace, parts.replicas(3));
    let volume = storage.persistent_volume.clone().unwrap_or_default();
    let claim = claim(volume.storage_class_name.as_deref(), volume.size.as_ref().map_or("8Gi", |size| &size.0));
    let mut etcd = cluster(&images.etcd, namespace, members, parts.ring.bundle(&[ETCD]), "etcd-client-tls", claim);
    if let Some(url) = storage.restore_snapshot_url.first() {
        let fetch = container("fetch-snapshot", &images.garboard, &[])
            .command(["/usr/bin/garboard", "run", "etcd-snapshot"])
            .command([format!("--url={url}"), format!("--to={FOLDER}/snapshot.db"), format!("--unless={FOLDER}/data")])
            .command([format!("--trust={CONFIG}/snapshot-ca.crt")])
            .mount(&Volume::config_map("config", "etcd-config", &[]), CONFIG);
        let restore = container("restore-snapshot", &images.etcd, &[]).command(["/bin/sh", "-ec", RESTORE, "restore"]);
        etcd.init_containers =
            [with_data(fetch), as_member(restore, namespace, members)].map(|it| it.requests("20m", "64Mi")).into();
        let trust = (
            "snapshot-ca.crt",
            format!("{}\n{}", parts.plane.site.roots, parts.plane.settings.trust_bundle.as_deref().unwrap_or_default()),
        );
        etcd.files.iter_mut().for_each(|(_, files)| files.push(trust.clone()));
    }
    etcd
}
