//! Clients, each made from a file that names its cluster and its identity.

use std::path::{Path, PathBuf};
use std::time::Duration;

use http::header::{HeaderValue, USER_AGENT};
use kube::config::{KubeConfigOptions, Kubeconfig};
use kube::{Client, Config};
use serde_json::json;

/// kube sends no keepalives, so nothing else ends the wait for a server whose machine has died. A quiet watch lasts
/// less than 295 s.
const LONGEST_SILENCE: Duration = Duration::from_secs(300);

/// A kubeconfig cannot be used.
#[derive(Debug, thiserror::Error)]
#[error("cannot use {}: {cause}", path.display())]
pub struct ConnectError {
    path: PathBuf,
    cause: String,
}

/// A client for the current context of the kubeconfig at `path`, and of no other.
pub async fn connect(path: &Path) -> Result<Client, ConnectError> {
    connect_to_context(&[path.into()], None).await
}

/// The same, for several files merged as `kubectl` does, and for the `context` of that name if one is given.
pub(crate) async fn connect_to_context(paths: &[PathBuf], context: Option<String>) -> Result<Client, ConnectError> {
    let path = PathBuf::from(std::env::join_paths(paths).unwrap_or_default());
    let fault = |cause: &dyn std::fmt::Display| ConnectError { path: path.clone(), cause: cause.to_string() };
    let kubeconfig = paths.iter().try_fold(Kubeconfig::default(), |all, path| all.merge(Kubeconfig::read_from(path)?));
    connect_by(kubeconfig.map_err(|error| fault(&error))?, context, &path).await
}

async fn connect_by(kubeconfig: Kubeconfig, context: Option<String>, origin: &Path) -> Result<Client, ConnectError> {
    let fault = |cause: &dyn std::fmt::Display| ConnectError { path: origin.into(), cause: cause.to_string() };
    let names_proxy = kubeconfig.clusters.iter().filter_map(|it| it.cluster.as_ref()).any(|it| it.proxy_url.is_some());
    let options = KubeConfigOptions { context, ..KubeConfigOptions::default() };
    let config = Config::from_custom_kubeconfig(kubeconfig, &options).await;
    let mut config = config.map_err(|error| fault(&error))?;
    let is_local =
        |host: &str| matches!(host, "127.0.0.1" | "localhost" | "[::1]") || host.ends_with(".garboard.internal");
    if !names_proxy || config.cluster_url.host().is_some_and(is_local) {
        // HTTPS_PROXY is picked up whatever the address, and no proxy can reach a local cluster or its guests.
        config.proxy_url = None;
    }
    config.connect_timeout = Some(Duration::from_secs(5));
    config.read_timeout = Some(LONGEST_SILENCE);
    config.reset_reader_on_write = true;
    // Callers retry, and report meanwhile what they are waiting for.
    config.default_retry = false;
    config.headers.push((USER_AGENT, HeaderValue::from_static(concat!("garboard/", env!("CARGO_PKG_VERSION")))));
    Client::try_from(config).map_err(|error| fault(&error))
}

/// A folder with one kubeconfig for each controller, so that each acts under its own identity.
#[derive(Clone, Debug)]
pub struct Credentials(pub PathBuf);

impl Credentials {
    /// The kubeconfig of one controller.
    pub fn path(&self, controller: &str) -> PathBuf {
        self.0.join(format!("{controller}.kubeconfig"))
    }

    /// A client for one controller.
    pub async fn client(&self, controller: &str) -> Result<Client, ConnectError> {
        connect(&self.path(controller)).await
    }
}

/// A pod's own identity, and the API server that it is for. Nothing is taken from the pod's surroundings unasked.
#[derive(Clone, Debug)]
pub struct ServiceAccount {
    /// A folder with `token` and `ca.crt`.
    pub folder: PathBuf,
    /// The API server's name or address.
    pub host: String,
    /// Its port.
    pub port: u16,
}

impl ServiceAccount {
    /// The API server's.
    pub fn url(&self) -> String {
        let Self { host, port, .. } = self;
        if host.contains(':') { format!("https://[{host}]:{port}") } else { format!("https://{host}:{port}") }
    }

    /// A client that acts as one controller, or else as the account itself. It takes up a renewed token.
    pub async fn client(&self, controller: Option<&str>) -> Result<Client, ConnectError> {
        let [token, authority] = ["token", "ca.crt"].map(|name| self.folder.join(name).display().to_string());
        let user = json!({ "tokenFile": token, "as": controller.map(|name| format!("system:garboard:{name}")) });
        let kubeconfig = serde_json::from_value(json!({
            "current-context": "own",
            "contexts": [{ "name": "own", "context": { "cluster": "own", "user": "own" } }],
            "clusters": [{ "name": "own", "cluster": { "server": self.url(), "certificate-authority": authority } }],
            "users": [{ "name": "own", "user": user }],
        }));
        let fault = |error: serde_json::Error| ConnectError { path: self.folder.clone(), cause: error.to_string() };
        connect_by(kubeconfig.map_err(fault)?, None, &self.folder).await
    }
}
