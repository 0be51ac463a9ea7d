//! An HTTPS server for the API server to call, which needs nobody else for its certificate.
//!
//! The replicas of a process share one authority, kept in a Secret. Each signs a certificate for itself in memory and
//! renews it as it ages, so renewal takes no agreement and does not change what the API server has to trust.

mod clients;
mod mutual;

use std::error::Error;
use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::ConnectInfo;
use futures::{Stream, StreamExt};
use garboard_pki::{Authority, Key, Subject};
use http::Request;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::TokioIo;
use hyper_util::service::TowerToHyperService;
use jiff::Timestamp;
use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Secret;
use kube::api::{ObjectMeta, PostParams};
use kube::{Api, Client};
use rustls::ServerConfig;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use sha2::{Digest, Sha256};
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::sync::watch::{Receiver, Sender};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsAcceptor;
use tokio_rustls::server::TlsStream;

use self::clients::KeyHolders;
pub use self::clients::{ClientTrust, Peer};
pub use self::mutual::{serve_mutual, serve_tls};
use crate::{ApiError, Backoff, RunError, watch};

const RENEWAL_CHECK: Duration = Duration::from_secs(3600);
const HANDSHAKE: Duration = Duration::from_secs(10);
/// Each takes a descriptor, and strangers decide how many there are.
const MOST_HANDSHAKES: usize = 512;
/// The API server names each of a caller's groups in a header of its own, and hyper takes 100 unless told otherwise.
const MOST_HEADERS: usize = 2000;
const RETRY: Backoff = Backoff::new(Duration::from_millis(50), Duration::from_secs(2));

/// One replica's HTTPS server.
pub struct Server {
    secrets: Api<Secret>,
    secret: &'static str,
    subject: Subject,
    asks_for_certificates: bool,
    authority: Sender<Option<String>>,
    password: Sender<String>,
    config: Sender<Option<Arc<ServerConfig>>>,
    is_listening: Sender<bool>,
}

impl Server {
    /// A server that is known by `hosts`, and whose authority is in the Secret of that name.
    pub fn new(client: Client, namespace: &str, secret: &'static str, hosts: Vec<String>) -> Self {
        Self {
            secrets: Api::namespaced(client, namespace),
            secret,
            subject: Subject { name: secret.into(), hosts, ..Subject::default() },
            asks_for_certificates: false,
            authority: Sender::default(),
            password: Sender::default(),
            config: Sender::default(),
            is_listening: Sender::default(),
        }
    }

    /// Has it ask callers for a certificate. Handlers get a [`Peer`] as `ConnectInfo`, for a [`ClientTrust`] to judge.
    pub fn asking_for_certificates(self) -> Self {
        Self { asks_for_certificates: true, ..self }
    }

    /// What the API server has to trust, in PEM: now, and whenever that changes.
    pub fn authority(&self) -> impl Stream<Item = String> + Unpin + use<> {
        watch::values(self.authority.subscribe())
    }

    /// A secret that all replicas share, for callers without a certificate. It changes only with the authority.
    pub fn password(&self) -> Receiver<String> {
        self.password.subscribe()
    }

    /// Returns once it takes connections.
    pub async fn listening(&self) {
        drop(self.is_listening.subscribe().wait_for(|is_listening| *is_listening).await);
    }

    /// Serves `router` once it is `prepared`. Until then the port stays closed, so that other replicas get the calls.
    pub async fn serve(
        &self,
        address: SocketAddr,
        router: Router,
        prepared: impl Future<Output = ()>,
    ) -> Result<(), RunError> {
        let serve = async {
            let mut config = self.config.subscribe();
            prepared.await;
            drop(config.wait_for(Option::is_some).await);
            let listener = Listener { socket: bind(address)?, config, handshakes: JoinSet::new() };
            self.is_listening.send_replace(true);
            listener.serve(router).await
        };
        tokio::select! {
            served = serve => served.map_err(|error| RunError::Serve(address, error)),
            () = self.keep_certified() => Ok(()),
        }
    }

    async fn keep_certified(&self) {
        let mut events = watch::follow_one(self.secrets.clone(), self.secret);
        let mut retry = RETRY;
        loop {
            let pause = match self.certify().await {
                Ok(()) => {
                    retry.reset();
                    RENEWAL_CHECK
                }
                Err(error) => {
                    tracing::warn!("cannot certify with Secret {}: {error}", self.secret);
                    retry.fail()
                }
            };
            drop(timeout(pause, events.next()).await);
        }
    }

    async fn certify(&self) -> Result<(), Box<dyn Error>> {
        let ((authority, password), key) = (self.ensure_authority().await?, Key::read_or_generate("")?);
        let certificate = authority.certify(&self.subject, &key, "", Timestamp::now())?;
        let chain = vec![CertificateDer::from_pem_slice(certificate.as_bytes())?];
        let key = PrivateKeyDer::from_pem_slice(key.pem().as_bytes())?;
        let provider = CryptoProvider::get_default().ok_or("no TLS provider is installed")?.clone();
        let key_holders = KeyHolders(provider.signature_verification_algorithms);
        let config = ServerConfig::builder_with_provider(provider).with_safe_default_protocol_versions()?;
        let config = if self.asks_for_certificates {
            config.with_client_cert_verifier(Arc::new(key_holders))
        } else {
            config.with_no_client_auth()
        };
        let config = config.with_single_cert(chain, key)?;
        self.password.send_replace(password);
        self.config.send_replace(Some(config.into()));
        let certificate = Some(authority.certificate);
        self.authority.send_if_modified(|current| std::mem::replace(current, certificate.clone()) != certificate);
        Ok(())
    }

    async fn ensure_authority(&self) -> Result<(Authority, String), Box<dyn Error>> {
        let stored = self.secrets.get_opt(self.secret).await.map_err(ApiError::from)?;
        let text = |name: &str| {
            let bytes = stored.as_ref().and_then(|secret| secret.data.as_ref()?.get(name));
            bytes.map(|bytes| String::from_utf8_lossy(&bytes.0).into_owned()).unwrap_or_default()
        };
        let key = Key::read_or_generate(&text("ca.key"))?;
        let key_pem = key.pem();
        let password = hex::encode(&Sha256::digest(&key_pem)[..16]);
        let authority = Authority::new(self.secret, key, &text("ca.crt"), Timestamp::now())?;
        if authority.certificate != text("ca.crt") {
            let data = [("ca.key", key_pem), ("ca.crt", authority.certificate.clone())];
            let data = Some(data.map(|(name, pem)| (name.into(), ByteString(pem.into()))).into());
            // Of two replicas that race, the loser tries again and takes the winner's.
            let written = match stored {
                Some(secret) => {
                    self.secrets.replace(self.secret, &PostParams::default(), &Secret { data, ..secret }).await
                }
                None => {
                    let metadata = ObjectMeta { name: Some(self.secret.into()), ..Default::default() };
                    self.secrets.create(&PostParams::default(), &Secret { metadata, data, ..Default::default() }).await
                }
            };
            written.map_err(ApiError::from)?;
        }
        Ok((authority, password))
    }
}

/// The kernel spreads connections over the replicas that share a port, and lets only processes of one user share it.
fn bind(address: SocketAddr) -> io::Result<TcpListener> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_reuseaddr(true)?;
    socket.set_reuseport(true)?;
    socket.bind(address)?;
    socket.listen(1024)
}

/// Shakes hands with many callers at once, so that a slow one holds up nobody.
struct Listener {
    socket: TcpListener,
    config: Receiver<Option<Arc<ServerConfig>>>,
    handshakes: JoinSet<Option<TlsStream<TcpStream>>>,
}

impl Listener {
    /// Serves for ever. `axum::serve` cannot be told to take more headers.
    async fn serve(mut self, router: Router) -> io::Result<()> {
        // Builds the routes now, and not for each request.
        let router: Router = router.with_state(());
        loop {
            let stream = self.accept().await;
            let (peer, routes) = (Peer::of(&stream), TowerToHyperService::new(router.clone()));
            let service = service_fn(move |mut request: Request<Incoming>| {
                request.extensions_mut().insert(ConnectInfo(peer.clone()));
                routes.call(request)
            });
            tokio::spawn(
                http1::Builder::new().max_headers(MOST_HEADERS).serve_connection(TokioIo::new(stream), service),
            );
        }
    }

    async fn accept(&mut self) -> TlsStream<TcpStream> {
        loop {
            tokio::select! {
                Some(shaken) = self.handshakes.join_next() => {
                    if let Ok(Some(connection)) = shaken {
                        return connection;
                    }
                }
                accepted = self.socket.accept(), if self.handshakes.len() < MOST_HANDSHAKES => {
                    let config = self.config.borrow().clone();
                    let (Ok((stream, _)), Some(config)) = (accepted, config) else {
                        // Out of descriptors, most likely.
                        sleep(Duration::from_millis(100)).await;
                        continue;
                    };
                    self.handshakes.spawn(async move {
                        stream.set_nodelay(true).ok()?;
                        timeout(HANDSHAKE, TlsAcceptor::from(config).accept(stream)).await.ok()?.ok()
                    });
                }
            }
        }
    }
}
