//! etcd's JSON gateway, as its root user.

use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use garboard_hosted::shared::{PORT, prefix};
use reqwest::header::AUTHORIZATION;
use reqwest::{Certificate, Client, Identity};
use serde_json::{Value, json};

const PATIENCE: Duration = Duration::from_secs(60);
/// How etcd says that what was asked for is already so.
const ALREADY: [&str; 3] = ["already exists", "name not found", "has been compacted"];

/// The etcd on this pod's loopback.
pub struct Gateway {
    client: Client,
    password: String,
}

pub(super) struct Session<'a> {
    gateway: &'a Gateway,
    token: Option<String>,
}

impl Gateway {
    /// `authority` and `identity`, a certificate and its key, are in PEM.
    pub fn new(authority: &[u8], identity: &[u8], password: String) -> reqwest::Result<Self> {
        let client = Client::builder().no_proxy().timeout(PATIENCE).tls_certs_only([Certificate::from_pem(authority)?]);
        Ok(Self { client: client.identity(Identity::from_pem(identity)?).build()?, password })
    }

    /// Signs in. A new etcd is first made to ask that of everybody.
    pub(super) async fn session(&self) -> Result<Session<'_>, String> {
        let (anonymous, root) =
            (Session { gateway: self, token: None }, json!({ "name": "root", "password": self.password }));
        let answer = match anonymous.call("auth/authenticate", root.clone()).await {
            Err(cause) if cause.contains("authentication is not enabled") => {
                anonymous.call("auth/user/add", root.clone()).await?;
                anonymous.call("auth/role/add", json!({ "name": "root" })).await?;
                anonymous.call("auth/user/grant", json!({ "user": "root", "role": "root" })).await?;
                anonymous.call("auth/enable", json!({})).await?;
                anonymous.call("auth/authenticate", root).await?
            }
            other => other?,
        };
        Ok(Session { gateway: self, token: Some(answer["token"].as_str().ok_or("etcd gave no token")?.into()) })
    }
}

/// All keys under a tenant's prefix, which ends in a slash.
fn range(uid: &str) -> Value {
    let start = prefix(uid);
    json!({ "key": STANDARD.encode(&start), "range_end": STANDARD.encode(format!("{}0", start.trim_end_matches('/'))) })
}

impl Session<'_> {
    async fn call(&self, method: &str, body: Value) -> Result<Value, String> {
        let mut request =
            self.gateway.client.post(format!("https://127.0.0.1:{PORT}/v3/{method}")).body(body.to_string());
        if let Some(token) = &self.token {
            request = request.header(AUTHORIZATION, token);
        }
        let exchange = async {
            let response = request.send().await?;
            reqwest::Result::Ok((response.status(), response.text().await?))
        };
        match exchange.await.map_err(|error| format!("{method}: {error}"))? {
            (status, text) if status.is_success() => {
                serde_json::from_str(&text).map_err(|error| format!("{method}: {error}"))
            }
            (_, text) if ALREADY.iter().any(|sign| text.contains(sign)) => Ok(Value::Null),
            (status, text) => Err(format!("{method}: {status}: {}", text.trim())),
        }
    }

    /// The user has no password, and is known by its certificate's name.
    pub async fn grant(&self, uid: &str) -> Result<(), String> {
        let mut permission = range(uid);
        permission["permType"] = "READWRITE".into();
        self.call("auth/role/add", json!({ "name": uid })).await?;
        self.call("auth/role/grant", json!({ "name": uid, "perm": permission })).await?;
        self.call("auth/user/add", json!({ "name": uid, "options": { "no_password": true } })).await?;
        self.call("auth/user/grant", json!({ "user": uid, "role": uid })).await.map(drop)
    }

    /// The user goes first, so that nothing is written behind the purge.
    pub async fn purge(&self, uid: &str) -> Result<(), String> {
        self.call("auth/user/delete", json!({ "name": uid })).await?;
        let session = self.gateway.session().await?;
        session.call("kv/deleterange", range(uid)).await?;
        session.call("auth/role/delete", json!({ "role": uid })).await.map(drop)
    }

    /// Drops the history before `revision`, and gives the present one.
    pub async fn compact(&self, revision: Option<u64>) -> Result<u64, String> {
        if let Some(revision) = revision {
            self.call("kv/compaction", json!({ "revision": revision.to_string() })).await?;
        }
        let answer = self.call("kv/range", json!({ "key": STANDARD.encode("/") })).await?;
        answer["header"]["revision"]
            .as_str()
            .and_then(|it| it.parse().ok())
            .ok_or_else(|| "etcd gave no revision".into())
    }
}
