//! Who is who in one control plane. No authority is shared with any other cluster.

use std::collections::BTreeMap;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use garboard_api::yaml;
pub use garboard_machines::local::API_HOST;
use garboard_machines::local::{BOOTSTRAPPERS, bootstrap_user};
use jiff::SignedDuration;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::object::{Kind, Live, Object, Place};
use crate::publishing::{self, API_PORT};
use crate::{Plane, claim, guest, shared};

/// Vouches for servers.
pub(crate) const ROOT: &str = "root-ca";
/// Signs what is approved in the guest, and so vouches for nodes.
pub(crate) const NODES: &str = "cluster-signer-ca";
pub(crate) const COMPONENTS: &str = "kube-control-plane-signer";
pub(crate) const PEOPLE: &str = "system-admin-signer";
pub(crate) const TO_KUBELETS: &str = "kube-apiserver-to-kubelet-signer";
pub(crate) const FRONT_PROXY: &str = "kas-aggregator-client-signer";
pub(crate) const TO_WEBHOOKS: &str = "kas-webhook-client-signer";
pub(crate) const ETCD: &str = "etcd-signer";

/// The API server's names to the control plane and to pods.
pub(crate) const OWN_NAMES: [&str; 7] = [
    "localhost",
    "kube-apiserver",
    "kubernetes",
    "kubernetes.default",
    "kubernetes.default.svc",
    "kubernetes.default.svc.cluster.local",
    API_HOST,
];

/// The ending of the Secret beside a HostedCluster that holds the administrator's kubeconfig.
pub const ADMIN: &str = "admin-kubeconfig";
/// That of an ordinary user's.
pub const DEVELOPER: &str = "developer-kubeconfig";
pub(crate) const CUSTOM_ADMIN: &str = "custom-admin-kubeconfig";
/// The Secret in the plane's namespace with which other machines join.
pub const BOOTSTRAP: &str = "bootstrap-kubeconfig";
/// The key of each.
pub const KUBECONFIG: &str = "kubeconfig";

/// A certificate and its key, in PEM. Either is empty if there is none yet.
#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pair {
    /// The certificate, or for a bare key pair the public key.
    pub certificate: String,
    /// The private key.
    pub key: String,
}

/// Who a certificate says its holder is.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Holder {
    /// The user.
    pub name: String,
    /// The group.
    pub group: Option<&'static str>,
    /// The names and addresses that it serves under.
    pub hosts: Vec<String>,
    /// Whether it may act as a client.
    pub is_client: bool,
}

/// How long certificates other than authorities' last.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Life {
    /// The whole time.
    pub validity: SignedDuration,
    /// The share of it that is left when one is reissued.
    pub renewal: f64,
}

impl Default for Life {
    fn default() -> Self {
        Self { validity: SignedDuration::from_hours(365 * 24), renewal: 30.0 / 365.0 }
    }
}

/// Makes keys and certificates. Each method gives back what `exists`, for as long as that will do.
pub trait Mint {
    /// A self-signed authority.
    fn authority(&self, name: &str, exists: Pair) -> Result<Pair, String>;
    /// A certificate from `issuer`.
    fn leaf(&self, holder: &Holder, issuer: &Pair, life: Life, exists: Pair) -> Result<Pair, String>;
    /// A bare key pair.
    fn keys(&self, exists: &str) -> Result<Pair, String>;
}

pub(crate) fn client(name: &str, group: Option<&'static str>) -> Holder {
    Holder { name: name.into(), group, hosts: Vec::new(), is_client: true }
}

pub(crate) fn server(name: &str, hosts: impl IntoIterator<Item = impl ToString>) -> Holder {
    Holder { name: name.into(), hosts: hosts.into_iter().map(|host| host.to_string()).collect(), ..Holder::default() }
}

/// The Secrets of one namespace, as they are being made.
pub(crate) struct Keyring<'a> {
    mint: &'a dyn Mint,
    place: Place<'a>,
    live: &'a Live,
    life: Life,
    authorities: BTreeMap<&'static str, Pair>,
    /// Each authority comes before what it signs.
    pub secrets: Vec<Object>,
}

impl<'a> Keyring<'a> {
    pub fn new(mint: &'a dyn Mint, place: Place<'a>, live: &'a Live, life: Life) -> Self {
        Self { mint, place, live, life, authorities: BTreeMap::new(), secrets: Vec::new() }
    }

    fn stored(&self, secret: &str, key: &str) -> String {
        self.live.text(&self.place.id(Kind::SECRET, secret), key).unwrap_or_default()
    }

    pub fn add_authority(&mut self, name: &'static str) -> Result<(), String> {
        let exists = Pair { certificate: self.stored(name, "ca.crt"), key: self.stored(name, "ca.key") };
        let pair = self.mint.authority(name, exists)?;
        self.secrets.push(self.place.secret(name, [("ca.crt", &pair.certificate), ("ca.key", &pair.key)]));
        self.authorities.insert(name, pair);
        Ok(())
    }

    pub fn authority(&self, name: &str) -> Pair {
        self.authorities.get(name).cloned().unwrap_or_default()
    }

    pub fn bundle(&self, names: &[&str]) -> String {
        names.iter().map(|name| self.authority(name).certificate).collect()
    }

    pub fn add_leaf(&mut self, secret: &str, holder: &Holder, issuer: &str) -> Result<(), String> {
        let exists = Pair { certificate: self.stored(secret, "tls.crt"), key: self.stored(secret, "tls.key") };
        let pair = self.mint.leaf(holder, &self.authority(issuer), self.life, exists)?;
        self.secrets.push(self.place.secret(secret, [("tls.crt", pair.certificate), ("tls.key", pair.key)]));
        Ok(())
    }

    /// The identity that the kubeconfig at that Secret and key should have.
    fn identity(&self, (secret, key): (&str, &str), holder: &Holder, issuer: &str) -> Result<Pair, String> {
        let documents = yaml::read(self.stored(secret, key).as_bytes()).unwrap_or_default();
        let user = documents.first().map_or(&Value::Null, |document| &document.value["users"][0]["user"]);
        let field = |name: &str| String::from_utf8(STANDARD.decode(user[name].as_str()?).ok()?).ok();
        let [certificate, key] =
            ["client-certificate-data", "client-key-data"].map(|name| field(name).unwrap_or_default());
        self.mint.leaf(holder, &self.authority(issuer), self.life, Pair { certificate, key })
    }

    fn inner_kubeconfig(&self, at: (&str, &str), holder: &Holder) -> Result<String, String> {
        let url = format!("https://kube-apiserver:{API_PORT}");
        kubeconfig(&url, &self.bundle(&[ROOT]), "component", &self.identity(at, holder, COMPONENTS)?)
    }

    fn add_component(&mut self, component: &str, user: &str) -> Result<(), String> {
        let secret = format!("{component}-kubeconfig");
        let text = self.inner_kubeconfig((&secret, KUBECONFIG), &client(user, None))?;
        self.secrets.push(self.place.secret(&secret, [(KUBECONFIG, text)]));
        self.add_leaf(&format!("{component}-server-crt"), &server(component, [component, "localhost"]), ROOT)
    }

    /// A Secret with one kubeconfig for each of a process's controllers.
    fn add_controllers(&mut self, secret: &str, controllers: &[&str]) -> Result<(), String> {
        let file = |name: &&str| {
            let group = (*name == guest::BOOTSTRAPPER).then_some("system:masters");
            let (key, holder) = (format!("{name}.kubeconfig"), client(&format!("system:garboard:{name}"), group));
            self.inner_kubeconfig((secret, &key), &holder).map(|text| (key.clone(), text))
        };
        let files = controllers.iter().map(file).collect::<Result<Vec<_>, _>>()?;
        self.secrets.push(self.place.secret(secret, files));
        Ok(())
    }
}

/// A kubeconfig that carries its certificates.
pub fn kubeconfig(url: &str, trust: &str, user: &str, Pair { certificate, key }: &Pair) -> Result<String, String> {
    let identity =
        json!({ "client-certificate-data": STANDARD.encode(certificate), "client-key-data": STANDARD.encode(key) });
    let config = json!({
        "apiVersion": "v1", "kind": "Config", "current-context": user,
        "clusters": [{ "name": "cluster", "cluster": { "server": url, "certificate-authority-data": STANDARD.encode(trust) } }],
        "users": [{ "name": user, "user": identity }],
        "contexts": [{ "name": user, "context": { "cluster": "cluster", "user": user, "namespace": "default" } }],
    });
    yaml::write(&config).map_err(|error| error.to_string())
}

/// What a client outside the plane has to trust: the API server may answer it with one of the owner's certificates.
pub(crate) fn outer_trust(plane: &Plane<'_>, ring: &Keyring<'_>) -> String {
    plane.settings.named.iter().fold(ring.bundle(&[ROOT]), |trust, named| trust + &named.trust)
}

/// Every key, certificate and kubeconfig of a plane that is published at `host` and `port`.
pub(crate) fn issue<'a>(
    plane: &Plane<'a>,
    mint: &'a dyn Mint,
    (host, port): (&str, i32),
) -> Result<Keyring<'a>, String> {
    let Plane { settings, place, live, .. } = *plane;
    let mut ring = Keyring::new(mint, place, live, settings.life);
    for name in [ROOT, NODES, COMPONENTS, PEOPLE, TO_KUBELETS, FRONT_PROXY, TO_WEBHOOKS] {
        ring.add_authority(name)?;
    }
    let tokens = mint.keys(&ring.stored("sa-signing-key", "service-account.key"))?;
    let files = [("service-account.key", tokens.key), ("service-account.pub", tokens.certificate)];
    ring.secrets.push(place.secret("sa-signing-key", files));

    if settings.storage.is_some() {
        ring.add_authority(ETCD)?;
        let hosts = [
            "localhost".into(),
            "127.0.0.1".into(),
            "etcd-client".into(),
            format!("*.etcd-discovery.{}.svc", place.namespace),
        ];
        ring.add_leaf("etcd-server-tls", &Holder { is_client: true, ..server("etcd", hosts) }, ETCD)?;
    } else {
        ring.authorities.insert(ETCD, shared::authority(live));
    }
    if !ring.authority(ETCD).key.is_empty() {
        // In the shared etcd, this name is the user.
        ring.add_leaf("etcd-client-tls", &client(place.owner, None), ETCD)?;
    }

    let first_addresses =
        settings.config.service_networks().iter().filter_map(|net| net.hosts().find(|it| *it != net.network()));
    let mut hosts = Vec::from(OWN_NAMES.map(String::from));
    hosts.extend(first_addresses.map(|address| address.to_string()));
    hosts.extend(["127.0.0.1".into(), format!("kube-apiserver.{}.svc", place.namespace), host.into()]);
    hosts.extend(settings.cluster.spec.kube_api_server_dns_name.clone().filter(|name| !name.is_empty()));
    ring.add_leaf("kas-server-crt", &server("kubernetes", hosts), ROOT)?;
    ring.add_leaf("kas-kubelet-client-crt", &client("system:kube-apiserver", None), TO_KUBELETS)?;
    ring.add_leaf("kas-aggregator-crt", &client("system:openshift-aggregator", None), FRONT_PROXY)?;
    ring.add_leaf("kas-webhook-client-crt", &client("system:kube-apiserver", None), TO_WEBHOOKS)?;

    ring.add_component("kube-controller-manager", "system:kube-controller-manager")?;
    ring.add_component("kube-scheduler", "system:kube-scheduler")?;
    if settings.provider.is_some() {
        ring.add_component("cloud-controller-manager", "system:garboard:cloud")?;
    }
    ring.add_controllers("base-kubeconfigs", &guest::BASE_CONTROLLERS)?;
    ring.add_controllers("platform-kubeconfigs", &guest::PLATFORM_CONTROLLERS)?;
    add_people(plane, &mut ring, (host, port))?;
    Ok(ring)
}

fn add_people(plane: &Plane<'_>, ring: &mut Keyring<'_>, (host, port): (&str, i32)) -> Result<(), String> {
    let (cluster, place, trust) = (plane.settings.cluster, plane.place, outer_trust(plane, ring));
    let identity = |secret, user: &str, group| ring.identity((secret, KUBECONFIG), &client(user, Some(group)), PEOPLE);
    let admin = identity(ADMIN, "system:admin", "system:masters")?;
    let developer = identity(DEVELOPER, "developer", "system:authenticated:oauth")?;
    let joiner = identity(BOOTSTRAP, bootstrap_user("").trim_end_matches(':'), BOOTSTRAPPERS)?;
    let (url, infra_id) = (publishing::url(host, port), cluster.spec.infra_id.as_deref().unwrap_or_default());
    let mut files = vec![
        (ADMIN, url.clone(), "admin", &admin),
        (DEVELOPER, url.clone(), "developer", &developer),
        (BOOTSTRAP, url.clone(), "bootstrap", &joiner),
        ("service-network-admin-kubeconfig", publishing::url("kube-apiserver", API_PORT.into()), "admin", &admin),
        ("localhost-kubeconfig", publishing::url("localhost", API_PORT.into()), "admin", &admin),
    ];
    let custom_name = cluster.spec.kube_api_server_dns_name.as_deref().filter(|name| !name.is_empty());
    files.extend(custom_name.map(|name| (CUSTOM_ADMIN, publishing::url(name, port), "admin", &admin)));

    let (namespace, name) = claim::key(cluster);
    let owner = json!({ "apiVersion": Kind::CLUSTER.api_version, "kind": Kind::CLUSTER.name, "name": name, "uid": place.owner });
    for (secret, url, user, pair) in files {
        let file = [(KUBECONFIG, kubeconfig(&url, &trust, user, pair)?)];
        ring.secrets.push(place.secret(secret, file.clone()));
        if [ADMIN, DEVELOPER, CUSTOM_ADMIN].contains(&secret) {
            let mut copy = Place { namespace, ..place }.secret(&format!("{name}-{secret}"), file);
            copy.body["metadata"]["ownerReferences"] = json!([owner]);
            ring.secrets.push(copy);
        }
    }
    // An infraID such as `admin` would name one of the others.
    let for_cluster_api =
        place.secret(&format!("{infra_id}-kubeconfig"), [("value", kubeconfig(&url, &trust, "admin", &admin)?)]);
    if ring.secrets.iter().all(|secret| secret.id != for_cluster_api.id) {
        ring.secrets.push(for_cluster_api);
    }
    Ok(())
}
