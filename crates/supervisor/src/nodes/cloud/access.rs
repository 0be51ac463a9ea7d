//! Who may call the instance API, and how the controller's pod is told.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use futures::stream;
use garboard_cluster::Client;
use garboard_host::pki::{self, Pair, Subject};
use garboard_machines::cloud::Access;
use garboard_node::machine::API_HOST;
use garboard_pki::{Key, Term};
use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::core::v1::Secret;
use serde_json::{Value, json};

use super::PORT;
use crate::{Error, Folder, Record};

const NAMESPACE: &str = "openshift-cloud-controller-manager";
const AUTHORITY: &str = "cloud-ca";
const SECRET: &str = "garboard-cloud-access";
const GUEST_TERM: Term =
    Term { validity: SignedDuration::from_hours(365 * 24), margin: SignedDuration::from_hours(73 * 24) };
const SERVICE_ACCOUNT: &str = "/var/run/secrets/kubernetes.io/serviceaccount";

/// Under an authority of their own, so that no certificate which the cluster signs opens the instance API.
pub(crate) struct Keys {
    pub(super) authority: String,
    pub(super) server: Pair,
    cluster: Pair,
}

impl Keys {
    pub(crate) fn ensure(folder: &Folder, record: &Record, now: Timestamp) -> Result<Self, Error> {
        let store = folder.pki();
        let authority = store.ensure_authority(AUTHORITY, now)?;
        let server = Subject { name: "instance-api".into(), hosts: vec![API_HOST.into()], ..Subject::default() };
        let cluster = Subject { name: record.cluster_id.to_string(), is_client: true, ..Subject::default() };
        Ok(Self {
            server: store.ensure_leaf("instance-api-serving", &server, &authority, now)?,
            cluster: store.ensure_leaf("instance-api-client", &cluster, &authority, now)?,
            authority: authority.certificate,
        })
    }

    /// The way into the instance API for the guest `cluster`: the `former` one, for as long as that will do.
    pub(crate) fn for_guest(folder: &Folder, cluster: &str, former: Option<Access>) -> Result<Access, Error> {
        let (now, (certificate, key)) =
            (Timestamp::now(), former.map(|it| (it.certificate, it.key)).unwrap_or_default());
        let authority = folder.pki().ensure_authority(AUTHORITY, now)?;
        let key = Key::read_or_generate(&key).map_err(pki::Error::from)?;
        let subject = Subject { name: cluster.into(), is_client: true, ..Subject::default() };
        let certificate =
            authority.keep_certified(&subject, &key, &certificate, GUEST_TERM, now).map_err(pki::Error::from)?;
        Ok(Access {
            url: format!("https://{API_HOST}:{PORT}"),
            authority: authority.certificate,
            certificate,
            key: key.pem(),
        })
    }

    /// All of them, for telling when one has changed.
    pub(crate) fn certificates(&self) -> String {
        [&self.authority, &self.server.certificate, &self.cluster.certificate].map(String::as_str).concat()
    }

    /// Keeps the Secret that the controller's pod mounts, for ever.
    pub(super) async fn publish(&self, client: &Client, api_port: u16) {
        let access = Access {
            url: format!("https://{API_HOST}:{PORT}"),
            authority: self.authority.clone(),
            certificate: self.cluster.certificate.clone(),
            key: self.cluster.key.clone(),
        };
        let [access, kubeconfig] = [json!(access), kubeconfig(api_port)].map(|file| STANDARD.encode(file.to_string()));
        let fields = json!({ "data": { "cloud.json": access, "kubeconfig": kubeconfig } });
        garboard_cluster::keep_in::<Secret>(client, NAMESPACE, SECRET, stream::iter([fields])).await;
    }
}

/// The pod acts as its service account, and calls the API server as its node does, so it needs no kube-proxy or DNS.
fn kubeconfig(api_port: u16) -> Value {
    let cluster = json!({
        "server": format!("https://{API_HOST}:{api_port}"), "certificate-authority": format!("{SERVICE_ACCOUNT}/ca.crt"),
    });
    json!({
        "apiVersion": "v1", "kind": "Config", "current-context": "cloud",
        "contexts": [{ "name": "cloud", "context": { "cluster": "cloud", "user": "cloud" } }],
        "clusters": [{ "name": "cloud", "cluster": cluster }],
        "users": [{ "name": "cloud", "user": { "tokenFile": format!("{SERVICE_ACCOUNT}/token") } }],
    })
}
