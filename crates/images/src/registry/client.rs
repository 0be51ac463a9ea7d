//! Reads manifests and blobs from registries.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};
use oci_client::Reference;
use oci_client::client::{Certificate, CertificateEncoding, ClientConfig, ClientProtocol};
use oci_client::errors::OciDistributionError;
use oci_client::secrets::RegistryAuth;
use tokio::sync::Mutex;

use super::error::root_cause;
use super::manifest::{self, MEDIA_TYPES};
use super::{Credentials, Digest, Error, Manifest, Registry, Repository, Trust, Version};

/// Spent twice on a host that is silent: once asking how to log in, and once on the request.
const CONNECT: Duration = Duration::from_secs(5);
const STALL: Duration = Duration::from_secs(30);
const MOST_SESSIONS: usize = 32;

/// A blob on its way.
pub struct Blob {
    /// Its size, if the registry told it.
    pub length: Option<u64>,
    /// Its content, which ends in an error if the digest is wrong.
    pub chunks: BoxStream<'static, Result<Bytes, Error>>,
}

#[derive(Clone, Copy, Debug, Hash, PartialEq, Eq)]
enum Transport {
    /// Through the proxy that the environment names, if any.
    Https,
    LoopbackHttps,
    LoopbackHttp,
}

/// How to reach `registry`, and how else.
fn transports(registry: &Registry) -> (Transport, Option<Transport>) {
    if registry.is_loopback() {
        (Transport::LoopbackHttps, Some(Transport::LoopbackHttp))
    } else {
        (Transport::Https, None)
    }
}

/// Reads from any registry, with basic or bearer authentication. Only one on loopback may speak plain HTTP.
pub struct Client {
    trust: Arc<Trust>,
    /// `oci-client` keeps the first credentials that it is given for a registry, so each identity needs its own.
    sessions: Mutex<HashMap<(Transport, Option<Credentials>), oci_client::Client>>,
}

impl Client {
    /// A client that accepts the system's CAs and those of `trust`. It costs nothing until it is used.
    pub fn new(trust: Trust) -> Self {
        Self { trust: Arc::new(trust), sessions: Mutex::default() }
    }

    /// A manifest or an index, byte for byte.
    pub async fn manifest(
        &self,
        repository: &Repository,
        version: &Version,
        credentials: Option<&Credentials>,
    ) -> Result<Manifest, Error> {
        let (image, auth) = (&reference(repository, version), &auth(credentials));
        let pull =
            |session: oci_client::Client| async move { session.pull_manifest_raw(image, auth, &MEDIA_TYPES).await };
        let (bytes, digest) = self.ask(repository, credentials, pull).await?;
        let unknown = || Error::BadAnswer("it sent neither an OCI manifest nor one of Docker's schema 2".into());
        let media_type = manifest::media_type(&bytes).ok_or_else(unknown)?;
        // The registry may have named the same bytes by another algorithm.
        let digest = match version {
            Version::Digest(asked) => asked.clone(),
            Version::Tag(_) => digest.parse().map_err(|error| Error::from_cause(&error))?,
        };
        Ok(Manifest { bytes, digest, media_type })
    }

    /// Starts to read a blob.
    pub async fn blob(
        &self,
        repository: &Repository,
        digest: &Digest,
        credentials: Option<&Credentials>,
    ) -> Result<Blob, Error> {
        let (image, auth) = (&reference(repository, &Version::Digest(digest.clone())), &auth(credentials));
        let pull = |session: oci_client::Client| async move {
            session.store_auth_if_needed(image.resolve_registry(), auth).await;
            session.pull_blob_stream(image, digest.to_string().as_str()).await
        };
        let blob = self.ask(repository, credentials, pull).await?;
        Ok(Blob { length: blob.content_length, chunks: blob.stream.map_err(|error| Error::from_cause(&error)).boxed() })
    }

    async fn ask<T, F: Future<Output = Result<T, OciDistributionError>>>(
        &self,
        repository: &Repository,
        credentials: Option<&Credentials>,
        request: impl Fn(oci_client::Client) -> F,
    ) -> Result<T, Error> {
        let attempt =
            async |transport| request(self.session(transport, credentials).await?).await.map_err(Error::from_registry);
        let (first, fallback) = transports(repository.registry());
        // A bad certificate is no reason to fall back: the answer to plain HTTP would only hide the cause.
        match (attempt(first).await, fallback) {
            (Err(Error::Unreachable(_)), Some(fallback)) => attempt(fallback).await,
            (outcome, _) => outcome,
        }
    }

    async fn session(
        &self,
        transport: Transport,
        credentials: Option<&Credentials>,
    ) -> Result<oci_client::Client, Error> {
        let key = (transport, credentials.cloned());
        let mut sessions = self.sessions.lock().await;
        if let Some(session) = sessions.get(&key) {
            return Ok(session.clone());
        }
        let trust = Arc::clone(&self.trust);
        let opened = tokio::task::spawn_blocking(move || open(transport, &trust)).await;
        let session = opened.map_err(|error| Error::Setup(error.to_string()))??;
        if sessions.len() >= MOST_SESSIONS {
            sessions.clear();
        }
        sessions.insert(key, session.clone());
        Ok(session)
    }
}

/// Reads the system's CAs from disk.
fn open(transport: Transport, trust: &Trust) -> Result<oci_client::Client, Error> {
    // In either of these cases `oci-client` would panic.
    if rustls::crypto::CryptoProvider::get_default().is_none() {
        return Err(Error::Setup("this program installed no rustls provider".into()));
    }
    reqwest::Client::builder().build().map_err(|error| Error::Setup(root_cause(&error).to_string()))?;

    let certificate = |der: &Vec<u8>| Certificate { encoding: CertificateEncoding::Der, data: der.clone() };
    let mut config = ClientConfig {
        protocol: if transport == Transport::LoopbackHttp { ClientProtocol::Http } else { ClientProtocol::Https },
        extra_root_certificates: trust.0.iter().map(certificate).collect(),
        connect_timeout: Some(CONNECT),
        read_timeout: Some(STALL),
        user_agent: concat!("garboard/", env!("CARGO_PKG_VERSION")),
        ..ClientConfig::default()
    };
    if transport != Transport::Https {
        // A proxy's loopback is not ours. Naming a proxy that applies to nothing is the only way to have none.
        config.http_proxy = Some("http://unused.invalid".into());
        config.no_proxy = Some("*,0.0.0.0/0,::/0".into());
    }
    config.try_into().map_err(|error: OciDistributionError| Error::Setup(root_cause(&error).to_string()))
}

fn reference(repository: &Repository, version: &Version) -> Reference {
    let (registry, path) = (repository.registry().api_address().to_owned(), repository.path().to_owned());
    match version {
        Version::Tag(tag) => Reference::with_tag(registry, path, tag.clone()),
        Version::Digest(digest) => Reference::with_digest(registry, path, digest.to_string()),
    }
}

fn auth(credentials: Option<&Credentials>) -> RegistryAuth {
    credentials.map_or(RegistryAuth::Anonymous, |it| RegistryAuth::Basic(it.username.clone(), it.password.clone()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn plain_http_is_for_loopback_alone() {
        let fallback = |registry: &str| transports(&registry.parse().unwrap()).1;
        assert_eq!(["localhost:5000", "mirror.test:80"].map(fallback), [Some(Transport::LoopbackHttp), None]);
    }
}
