//! Asks kubelets for their present certificates. Nothing is sent but the handshake.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use garboard_machines::certificates::{Answer, Call, Dial};
use rustls::crypto::CryptoProvider;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, RootCertStore};
use tokio::net::TcpStream;
use tokio::sync::Semaphore;
use tokio_rustls::TlsConnector;

const TIMEOUT: Duration = Duration::from_secs(5);

/// Bounds the open connections. Repeats have their own share, so that dead kubelets do not keep new requests waiting.
pub(super) struct Dialer {
    first: Semaphore,
    repeated: Semaphore,
}

impl Dialer {
    pub fn new() -> Self {
        Self { first: Semaphore::new(128), repeated: Semaphore::new(32) }
    }

    pub async fn dial(&self, call: &Call) -> Answer {
        let _permit = if call.repeats == 0 { &self.first } else { &self.repeated }.acquire().await;
        let is_distrust = |error: &io::Error| {
            matches!(error.get_ref().and_then(|it| it.downcast_ref()), Some(rustls::Error::InvalidCertificate(_)))
        };
        match tokio::time::timeout(TIMEOUT, handshake(&call.dial)).await {
            Ok(Ok(Some(certificate))) => Answer::Trusted(certificate),
            Ok(Err(error)) if is_distrust(&error) => Answer::Untrusted,
            _ => Answer::Unreachable,
        }
    }
}

async fn handshake(dial: &Dial) -> io::Result<Option<Vec<u8>>> {
    let socket = TcpStream::connect(dial.address).await?;
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(CertificateDer::pem_slice_iter(dial.authorities.as_bytes()).flatten());
    let provider = CryptoProvider::get_default().ok_or(io::ErrorKind::Unsupported)?.clone();
    let config = ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions();
    let config = config.map_err(io::Error::other)?.with_root_certificates(roots).with_no_client_auth();
    let stream = TlsConnector::from(Arc::new(config)).connect(dial.address.ip().into(), socket).await?;
    Ok(stream.get_ref().1.peer_certificates().and_then(<[_]>::first).map(|certificate| certificate.to_vec()))
}
