//! As much of a kubelet as a renewal needs: a TLS handshake, on loopback.

use std::net::TcpListener;
use std::sync::Arc;

use rcgen::KeyPair;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ServerConfig, ServerConnection};

/// A free port, which takes connections and says nothing.
pub fn silent() -> (TcpListener, u16) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    (listener, port)
}

/// Shows the certificate from now on, and gives the port.
pub fn serve(certificate: &[u8], key: &KeyPair) -> u16 {
    let config = ServerConfig::builder_with_provider(CryptoProvider::get_default().unwrap().clone());
    let config = config.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
    let key = PrivateKeyDer::from_pem_slice(key.serialize_pem().as_bytes()).unwrap();
    let config = config.with_single_cert(vec![CertificateDer::from_pem_slice(certificate).unwrap()], key).unwrap();
    let (config, (listener, port)) = (Arc::new(config), silent());
    std::thread::spawn(move || {
        for mut socket in listener.incoming().flatten() {
            drop(ServerConnection::new(config.clone()).unwrap().complete_io(&mut socket));
        }
    });
    port
}
