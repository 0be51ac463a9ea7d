//! A node's IPsec key, its certificate and the signer's bundle.
//!
//! They are kept on the node's disk, so that its tunnels come back while the signer is away.

use std::path::PathBuf;
use std::time::Duration;

use garboard_cluster::{ApiError, Backoff, Client};
use garboard_host::files;
use garboard_machines::tunnel::Credentials;
use garboard_machines::tunnel::signing::{AUTHORITY, BUNDLE, NAMESPACE, SIGNER, USAGE};
use garboard_pki::{Key, certificates, is_valid};
use jiff::Timestamp;
use k8s_openapi::ByteString;
use k8s_openapi::api::certificates::v1::{CertificateSigningRequest, CertificateSigningRequestSpec};
use k8s_openapi::api::core::v1::ConfigMap;
use kube::api::{ObjectMeta, PostParams};
use kube::{Api, ResourceExt};
use tokio::time::{Instant, sleep, timeout};

const KEY: &str = "tls.key";
const CERTIFICATE: &str = "tls.crt";
const LABEL: &str = "k8s.ovn.org/ipsec-csr";
const LONGEST_LABEL: usize = 63;

/// Between looks at the bundle.
const CALM: Duration = Duration::from_secs(30);
/// The same while a peer may be failing for want of a newer bundle, or the certificate is due.
const BRISK: Duration = Duration::from_secs(2);
const PATIENCE: Duration = Duration::from_secs(5);
const BETWEEN_REQUESTS: Backoff = Backoff::new(Duration::from_secs(2), Duration::from_secs(300));

pub(super) struct Keeper {
    client: Client,
    node: String,
    folder: PathBuf,
    /// The request that has yet to be answered.
    pending: Option<String>,
    last_look: Option<Instant>,
    /// When another request may be made, and what became of the last.
    hindrance: Option<(Instant, String)>,
    backoff: Backoff,
}

impl Keeper {
    pub fn new(client: Client, node: &str, folder: PathBuf) -> Self {
        let (node, backoff) = (node.into(), BETWEEN_REQUESTS);
        Self { client, node, folder, pending: None, last_look: None, hindrance: None, backoff }
    }

    /// Valid credentials. It waits for the signer only if there are none.
    pub async fn credentials(&mut self) -> Result<Credentials, String> {
        let deadline = Instant::now() + 2 * PATIENCE;
        loop {
            if let Some(credentials) = self.stored() {
                return Ok(credentials);
            }
            if let Some(name) = self.pending.as_ref().filter(|_| Instant::now() > deadline) {
                return Err(format!(
                    "the request {name} for its certificate is unanswered; see `garboard logs platform`"
                ));
            }
            self.step().await?;
            sleep(Duration::from_millis(100)).await;
        }
    }

    /// Follows the bundle and renews the certificate, if it is time to look. A failure only postpones that.
    pub async fn refresh(&mut self, lacks_tunnels: bool) {
        let is_fresh = |key: Key| key.needs_no_other(&self.read(CERTIFICATE), &self.read(BUNDLE), Timestamp::now());
        let is_settled = self.pending.is_none() && Key::read_or_generate(&self.read(KEY)).is_ok_and(is_fresh);
        let pause = if is_settled && !lacks_tunnels { CALM } else { BRISK };
        if self.last_look.is_none_or(|last| last.elapsed() >= pause) {
            if let Err(error) = self.step().await {
                tracing::warn!("cannot keep the IPsec certificate current: {error}");
            }
            self.last_look = Some(Instant::now());
        }
    }

    fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.folder.join(name)).unwrap_or_default()
    }

    fn write(&self, name: &str, text: &str) -> Result<(), String> {
        if self.read(name) == text {
            return Ok(());
        }
        files::write_durably(&self.folder.join(name), text.as_bytes()).map_err(|error| error.to_string())
    }

    fn stored(&self) -> Option<Credentials> {
        let (key, certificate) = (self.read(KEY), self.read(CERTIFICATE));
        let authorities = Vec::from_iter(certificates(&self.read(BUNDLE)).map(|it| format!("{it}\n")));
        let is_trusted = authorities.iter().any(|authority| is_valid(&certificate, authority, Timestamp::now()));
        (is_trusted && !key.is_empty()).then_some(Credentials { key, certificate, authorities })
    }

    async fn step(&mut self) -> Result<(), String> {
        let key = Key::read_or_generate(&self.read(KEY)).map_err(|error| error.to_string())?;
        if key.pem() != self.read(KEY) {
            self.pending = None;
            self.write(CERTIFICATE, "")?;
            self.write(KEY, &key.pem())?;
        }
        // The signer publishes before it signs, so a bundle that is read after the certificate vouches for it.
        let issued = self.collect().await?;
        let map = ask(Api::<ConfigMap>::namespaced(self.client.clone(), NAMESPACE).get_opt(AUTHORITY)).await?;
        let bundle = map.and_then(|map| map.data?.remove(BUNDLE)).unwrap_or_default();
        // An empty one has been deleted, and a request brings it back.
        if !bundle.is_empty() {
            self.write(BUNDLE, &bundle)?;
        }
        if let Some(certificate) = issued {
            self.write(CERTIFICATE, &certificate)?;
            self.pending = None;
            tracing::info!("has a new IPsec certificate");
        }
        if key.needs_no_other(&self.read(CERTIFICATE), &bundle, Timestamp::now()) {
            (self.pending, self.hindrance, self.backoff) = (None, None, BETWEEN_REQUESTS);
            return Ok(());
        }
        match &self.hindrance {
            _ if self.pending.is_some() => Ok(()),
            Some((until, cause)) if Instant::now() < *until => Err(cause.clone()),
            _ => self.request(&key).await,
        }
    }

    /// The certificate, if the pending request has been granted.
    async fn collect(&mut self) -> Result<Option<String>, String> {
        let Some(name) = self.pending.clone() else { return Ok(None) };
        let request = ask(Api::<CertificateSigningRequest>::all(self.client.clone()).get_opt(&name)).await?;
        let cause = match request.map(|request| request.status.unwrap_or_default()) {
            None => "it has been deleted".into(),
            Some(status) => {
                let mut conditions = status.conditions.into_iter().flatten();
                match conditions.find(|condition| ["Denied", "Failed"].contains(&&*condition.type_)) {
                    Some(refusal) => refusal.message.unwrap_or(refusal.type_),
                    None => return Ok(status.certificate.map(|it| String::from_utf8_lossy(&it.0).into_owned())),
                }
            }
        };
        self.pending = None;
        if let Some((_, outcome)) = &mut self.hindrance {
            *outcome = format!("the request {name} for its certificate has failed, and will be made again: {cause}");
        }
        Ok(None)
    }

    async fn request(&mut self, key: &Key) -> Result<(), String> {
        let metadata = ObjectMeta {
            generate_name: Some(format!("ipsec-csr-{:.200}-", self.node)),
            labels: (self.node.len() <= LONGEST_LABEL).then(|| [(LABEL.into(), self.node.clone())].into()),
            ..ObjectMeta::default()
        };
        let spec = CertificateSigningRequestSpec {
            request: ByteString(key.request(&self.node).map_err(|error| error.to_string())?.into()),
            signer_name: SIGNER.into(),
            usages: Some(vec![USAGE.into()]),
            ..Default::default()
        };
        let (requests, request) =
            (Api::all(self.client.clone()), CertificateSigningRequest { metadata, spec, status: None });
        self.pending = Some(ask(requests.create(&PostParams::default(), &request)).await?.name_any());
        let otherwise = "the certificate that it was given is not valid; check the node's clock";
        self.hindrance = Some((Instant::now() + self.backoff.fail(), otherwise.into()));
        Ok(())
    }
}

async fn ask<T>(request: impl Future<Output = kube::Result<T>>) -> Result<T, String> {
    let answer = timeout(PATIENCE, request).await.map_err(ApiError::from);
    answer.and_then(|answer| Ok(answer?)).map_err(|error| format!("cannot ask about its certificate: {error}"))
}
