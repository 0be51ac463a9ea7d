//! Client certificates.
//!
//! The handshake proves only that the caller holds the key. Whether the certificate is trusted is decided for each
//! request, so that a change of trust also reaches the connections that are already open.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use rustls::client::danger::HandshakeSignatureValid;
use rustls::crypto::{CryptoProvider, WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, UnixTime};
use rustls::server::WebPkiClientVerifier;
use rustls::server::danger::{ClientCertVerified, ClientCertVerifier};
use rustls::{DigitallySignedStruct, DistinguishedName, Error, RootCertStore, SignatureScheme};
use tokio::net::TcpStream;
use tokio_rustls::server::TlsStream;

/// The certificates that a caller presented, if any. They count for nothing until a [`ClientTrust`] admits them.
#[derive(Clone, Debug)]
pub struct Peer {
    chain: Arc<[CertificateDer<'static>]>,
    /// Which trust last admitted them, and in which second. Verifying a chain costs more than judging a pod.
    admitted: Arc<Mutex<Option<(u64, u64)>>>,
}

impl Peer {
    pub(super) fn of(stream: &TlsStream<TcpStream>) -> Self {
        Self { chain: stream.get_ref().1.peer_certificates().unwrap_or_default().into(), admitted: Arc::default() }
    }
}

/// The client certificates that are trusted.
#[derive(Debug)]
pub struct ClientTrust {
    pub(super) verifier: Arc<dyn ClientCertVerifier>,
    names: Vec<String>,
    serial: u64,
}

impl ClientTrust {
    /// Those from the `authorities`, in PEM, with one of the common `names`, or with any if none is given.
    /// Nothing if there is no usable authority.
    pub fn new(authorities: &str, names: Vec<String>) -> Option<Self> {
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(CertificateDer::pem_slice_iter(authorities.as_bytes()).flatten());
        let verifier =
            WebPkiClientVerifier::builder_with_provider(roots.into(), CryptoProvider::get_default()?.clone());
        static SERIALS: AtomicU64 = AtomicU64::new(0);
        Some(Self { verifier: verifier.build().ok()?, names, serial: SERIALS.fetch_add(1, Ordering::Relaxed) })
    }

    /// Whether the caller's is one of them, now.
    pub fn admits(&self, peer: &Peer) -> bool {
        let now = UnixTime::now();
        let stamp = Some((self.serial, now.as_secs()));
        let mut admitted = peer.admitted.lock().unwrap_or_else(PoisonError::into_inner);
        if *admitted != stamp && self.verifies(&peer.chain, now) {
            *admitted = stamp;
        }
        *admitted == stamp
    }

    /// The common name of the caller's, if that is admitted.
    pub fn identify(&self, peer: &Peer) -> Option<String> {
        common_name(peer.chain.first().filter(|_| self.admits(peer))?)
    }

    fn verifies(&self, chain: &[CertificateDer<'_>], now: UnixTime) -> bool {
        chain.split_first().is_some_and(|(own, intermediates)| {
            self.verifier.verify_client_cert(own, intermediates, now).is_ok()
                && (self.names.is_empty() || common_name(own).is_some_and(|name| self.names.contains(&name)))
        })
    }
}

/// Of several, Kubernetes takes the last.
fn common_name(certificate: &[u8]) -> Option<String> {
    let (_, certificate) = x509_parser::parse_x509_certificate(certificate).ok()?;
    Some(certificate.subject().iter_common_name().last()?.as_str().ok()?.into())
}

/// Lets in a caller without a certificate, and one who holds the key of the certificate that it presents.
#[derive(Debug)]
pub(super) struct KeyHolders(pub WebPkiSupportedAlgorithms);

impl ClientCertVerifier for KeyHolders {
    fn client_auth_mandatory(&self) -> bool {
        false
    }

    fn root_hint_subjects(&self) -> &[DistinguishedName] {
        &[]
    }

    fn verify_client_cert(
        &self,
        _: &CertificateDer<'_>,
        _: &[CertificateDer<'_>],
        _: UnixTime,
    ) -> Result<ClientCertVerified, Error> {
        Ok(ClientCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls12_signature(message, certificate, signature, &self.0)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls13_signature(message, certificate, signature, &self.0)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.0.supported_schemes()
    }
}
