//! HTTPS servers with a certificate that they are given.

use std::io;
use std::sync::Arc;

use axum::Router;
use rustls::ServerConfig;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::WebPkiClientVerifier;
use rustls::server::danger::ClientCertVerifier;
use tokio::net::TcpListener;
use tokio::sync::watch;
use tokio::task::JoinSet;

use super::{ClientTrust, Listener};

/// Serves `router` under a certificate and key in PEM. Handlers get a [`Peer`](super::Peer) as `ConnectInfo`.
///
/// The handshake fails for a caller whom none of the authorities of `callers` vouches for.
pub async fn serve_mutual(
    socket: TcpListener,
    pair: (&str, &str),
    callers: &ClientTrust,
    router: Router,
) -> io::Result<()> {
    serve(socket, pair, callers.verifier.clone(), router).await
}

/// The same for any caller, whom `router` has to authenticate.
pub async fn serve_tls(socket: TcpListener, pair: (&str, &str), router: Router) -> io::Result<()> {
    serve(socket, pair, WebPkiClientVerifier::no_client_auth(), router).await
}

async fn serve(
    socket: TcpListener,
    (certificate, key): (&str, &str),
    callers: Arc<dyn ClientCertVerifier>,
    router: Router,
) -> io::Result<()> {
    let chain = vec![CertificateDer::from_pem_slice(certificate.as_bytes()).map_err(io::Error::other)?];
    let key = PrivateKeyDer::from_pem_slice(key.as_bytes()).map_err(io::Error::other)?;
    let provider = CryptoProvider::get_default().ok_or_else(|| io::Error::other("no TLS provider is installed"))?;
    let config = ServerConfig::builder_with_provider(provider.clone())
        .with_safe_default_protocol_versions()
        .and_then(|config| config.with_client_cert_verifier(callers).with_single_cert(chain, key))
        .map_err(io::Error::other)?;
    let listener = Listener { socket, config: watch::channel(Some(Arc::new(config))).1, handshakes: JoinSet::new() };
    listener.serve(router).await
}
