//! Reads and writes manifests and blobs.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};
use oci_client::client::{Certificate, CertificateEncoding, ClientConfig, ClientProtocol};
use oci_client::errors::OciDistributionError;
use oci_client::secrets::RegistryAuth;
use oci_client::{Reference, RegistryOperation};
use reqwest::header::HeaderValue;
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
    /// The same.
    Http,
    LoopbackHttps,
    LoopbackHttp,
}

/// How to reach `registry`, and how else.
fn transports(registry: &Registry, is_insecure: bool) -> (Transport, Option<Transport>) {
    if registry.is_loopback() {
        (Transport::LoopbackHttps, Some(Transport::LoopbackHttp))
    } else {
        (Transport::Https, is_insecure.then_some(Transport::Http))
    }
}

/// Talks to any registry, with basic or bearer authentication. Only one on loopback may speak plain HTTP.
pub struct Client {
    trust: Arc<Trust>,
    is_insecure: bool,
    /// `oci-client` keeps the first credentials that it is given for a registry, so each identity needs its own.
    sessions: Mutex<HashMap<(Transport, Option<Credentials>), oci_client::Client>>,
}

impl Client {
    /// A client that accepts the system's CAs and those of `trust`. It costs nothing until it is used.
    pub fn new(trust: Trust) -> Self {
        Self { trust: Arc::new(trust), is_insecure: false, sessions: Mutex::default() }
    }

    /// The same, but if `is_insecure` it accepts any certificate, and plain HTTP from any registry.
    pub fn insecure(self, is_insecure: bool) -> Self {
        Self { is_insecure, sessions: Mutex::default(), ..self }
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
        let (bytes, digest) = self.read(repository, image, credentials, pull).await?;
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
        let blob = self.read(repository, image, credentials, pull).await?;
        Ok(Blob { length: blob.content_length, chunks: blob.stream.map_err(|error| Error::from_cause(&error)).boxed() })
    }

    /// Stores `blobs`, unless the repository has them, and then their manifest under `version`.
    pub(crate) async fn push(
        &self,
        (repository, version): (&Repository, &Version),
        blobs: &[(String, Bytes)],
        (media_type, manifest): (&'static str, &Bytes),
        credentials: Option<&Credentials>,
    ) -> Result<(), Error> {
        let (image, auth) = (&reference(repository, version), &auth(credentials));
        let push = |session: oci_client::Client| async move {
            session.auth(image, auth, RegistryOperation::Push).await?;
            for (digest, bytes) in blobs {
                // Some registries deny that they have a repository which does not exist yet.
                if !session.blob_exists(image, digest).await.unwrap_or(false) {
                    session.push_blob(image, bytes.clone(), digest).await?;
                }
            }
            session.push_manifest_raw(image, manifest.clone(), HeaderValue::from_static(media_type)).await
        };
        self.ask(repository, credentials, push).await.map(drop)
    }

    /// Answers a challenge with a new token, once. `oci-client` would go on offering a refused one until it expired,
    /// and hides why it could get none.
    async fn read<T, F: Future<Output = Result<T, OciDistributionError>>>(
        &self,
        repository: &Repository,
        image: &Reference,
        credentials: Option<&Credentials>,
        request: impl Fn(oci_client::Client) -> F,
    ) -> Result<T, Error> {
        let (request, auth) = (&request, &auth(credentials));
        let renewing = |session: oci_client::Client| async move {
            let outcome = request(session.clone()).await;
            let is_challenged = matches!(outcome, Err(OciDistributionError::UnauthorizedError { .. }));
            if !is_challenged {
                return outcome;
            }
            match session.auth(image, auth, RegistryOperation::Pull).await {
                Ok(Some(_)) => request(session).await,
                Ok(None) => outcome,
                Err(error) => Err(error),
            }
        };
        self.ask(repository, credentials, renewing).await
    }

    async fn ask<T, F: Future<Output = Result<T, OciDistributionError>>>(
        &self,
        repository: &Repository,
        credentials: Option<&Credentials>,
        request: impl Fn(oci_client::Client) -> F,
    ) -> Result<T, Error> {
        let attempt =
            async |transport| request(self.session(transport, credentials).await?).await.map_err(Error::from_registry);
        let (first, fallback) = transports(repository.registry(), self.is_insecure);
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
        let (trust, is_insecure) = (Arc::clone(&self.trust), self.is_insecure);
        let opened = tokio::task::spawn_blocking(move || open(transport, &trust, is_insecure)).await;
        let session = opened.map_err(|error| Error::Setup(error.to_string()))??;
        if sessions.len() >= MOST_SESSIONS {
            sessions.clear();
        }
        sessions.insert(key, session.clone());
        Ok(session)
    }
}

/// Reads the system's CAs from disk.
fn open(transport: Transport, trust: &Trust, is_insecure: bool) -> Result<oci_client::Client, Error> {
    // In either of these cases `oci-client` would panic.
    if rustls::crypto::CryptoProvider::get_default().is_none() {
        return Err(Error::Setup("this program installed no rustls provider".into()));
    }
    reqwest::Client::builder().build().map_err(|error| Error::Setup(root_cause(&error).to_string()))?;

    let certificate = |der: &Vec<u8>| Certificate { encoding: CertificateEncoding::Der, data: der.clone() };
    let mut config = ClientConfig {
        protocol: if matches!(transport, Transport::Http | Transport::LoopbackHttp) {
            ClientProtocol::Http
        } else {
            ClientProtocol::Https
        },
        accept_invalid_certificates: is_insecure,
        // Every registry takes a blob in one piece, and not every one in several.
        use_monolithic_push: true,
        extra_root_certificates: trust.0.iter().map(certificate).collect(),
        connect_timeout: Some(CONNECT),
        read_timeout: Some(STALL),
        user_agent: concat!("garboard/", env!("CARGO_PKG_VERSION")),
        ..ClientConfig::default()
    };
    if matches!(transport, Transport::LoopbackHttps | Transport::LoopbackHttp) {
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
    use std::sync::atomic::{AtomicUsize, Ordering};

    use axum::Router;
    use axum::http::{HeaderMap, StatusCode, Uri};
    use axum::response::IntoResponse;

    use super::*;

    /// In a registry that numbers its tokens from 0, and accepts only the one with the number `accepted`.
    async fn repository_accepting(accepted: usize) -> Repository {
        #[expect(deprecated, reason = "the same provider as the binary's")]
        drop(rustls::crypto::ring::default_provider().install_default());
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let (address, issued) = (listener.local_addr().unwrap(), Arc::new(AtomicUsize::new(0)));
        let answer = move |uri: Uri, headers: HeaderMap| {
            let given = headers.get("authorization").and_then(|value| value.to_str().ok());
            std::future::ready(if uri.path() == "/token" {
                format!(r#"{{"token": "{}"}}"#, issued.fetch_add(1, Ordering::Relaxed)).into_response()
            } else if given == Some(format!("Bearer {accepted}").as_str()) {
                r#"{"config": {}}"#.into_response()
            } else {
                let challenge = format!(r#"Bearer realm="http://{address}/token""#);
                (StatusCode::UNAUTHORIZED, [("www-authenticate", challenge)]).into_response()
            })
        };
        let router = Router::new().fallback(answer);
        tokio::spawn(async { axum::serve(listener, router).await });
        format!("{address}/app").parse().unwrap()
    }

    #[tokio::test]
    async fn a_refused_token_is_replaced_once() {
        let (client, tag) = (Client::new(Trust::default()), "1".parse::<Version>().unwrap());
        client.manifest(&repository_accepting(1).await, &tag, None).await.unwrap();
        let outcome = client.manifest(&repository_accepting(2).await, &tag, None).await;
        assert!(matches!(outcome, Err(Error::Denied)), "{outcome:?}");
    }

    #[test]
    fn plain_http_is_for_loopback_alone() {
        let fallback = |registry: &str| transports(&registry.parse().unwrap(), false).1;
        assert_eq!(["localhost:5000", "mirror.test:80"].map(fallback), [Some(Transport::LoopbackHttp), None]);
    }
}
