//! Registries on loopback. Each repository holds the same image, tagged `1`, unless it is named `absent` or `corrupt`.

use std::net::SocketAddr;
use std::sync::{Arc, Mutex};

use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::routing::any;
use garboard_pki::{Authority, Key, Subject};
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use sha2::{Digest, Sha256};
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::TlsAcceptor;

/// Spaced as no serializer would.
pub const MANIFEST: &str = "{ \"schemaVersion\":2,\n\t\"config\" : {}, \"layers\":[] }\n";
pub const LAYER: &str = "a layer";

pub fn digest(content: &str) -> String {
    format!("sha256:{:x}", Sha256::digest(content))
}

fn provider() -> Arc<CryptoProvider> {
    #[expect(deprecated, reason = "the same provider as the binary's")]
    drop(rustls::crypto::ring::default_provider().install_default());
    CryptoProvider::get_default().unwrap().clone()
}

pub fn http() -> reqwest::Client {
    provider();
    let builder = reqwest::Client::builder().no_proxy().tls_certs_only([]);
    builder.redirect(reqwest::redirect::Policy::none()).build().unwrap()
}

/// With the credentials that it wants, in base64.
#[derive(Clone, Copy)]
pub enum Login {
    Open,
    Basic(&'static str),
    Bearer(&'static str),
}

pub struct Mock {
    pub address: String,
    login: Login,
    asked: Mutex<Vec<String>>,
}

impl Mock {
    pub async fn start(login: Login) -> Arc<Self> {
        provider();
        Self::serve(TcpListener::bind("127.0.0.1:0").await.unwrap(), login)
    }

    pub async fn start_tls(authority: &Authority) -> Arc<Self> {
        let key = Key::read_or_generate("").unwrap();
        let subject = Subject { name: "registry".into(), hosts: vec!["127.0.0.1".into()], ..Subject::default() };
        let certificate = authority.certify(&subject, &key, "", jiff::Timestamp::now()).unwrap();
        let config =
            rustls::ServerConfig::builder_with_provider(provider()).with_safe_default_protocol_versions().unwrap();
        let config = config.with_no_client_auth().with_single_cert(
            vec![CertificateDer::from_pem_slice(certificate.as_bytes()).unwrap()],
            PrivateKeyDer::from_pem_slice(key.pem().as_bytes()).unwrap(),
        );
        Self::serve(Tls(TcpListener::bind("127.0.0.1:0").await.unwrap(), Arc::new(config.unwrap()).into()), Login::Open)
    }

    fn serve(listener: impl axum::serve::Listener<Addr = SocketAddr>, login: Login) -> Arc<Self> {
        let mock =
            Arc::new(Self { address: listener.local_addr().unwrap().to_string(), login, asked: Mutex::default() });
        tokio::spawn(axum::serve(listener, any(answer).with_state(mock.clone()).into_make_service()).into_future());
        mock
    }

    pub fn at(&self, path: &str) -> String {
        format!("{}/{path}", self.address)
    }

    /// The repositories that were asked for since the last call.
    pub fn asked(&self) -> Vec<String> {
        std::mem::take(&mut self.asked.lock().unwrap())
    }
}

async fn answer(State(mock): State<Arc<Mock>>, request: Request) -> Response {
    let parts: Vec<_> = request.uri().path().trim_start_matches("/v2/").rsplitn(3, '/').collect();
    mock.asked.lock().unwrap().extend(parts.get(2).map(|repository| repository.to_string()));
    let shows = |wanted: &str| request.headers().get("authorization").is_some_and(|given| given == wanted);
    let challenge = |text: &str| (StatusCode::UNAUTHORIZED, [("www-authenticate", text)]).into_response();
    match mock.login {
        Login::Basic(wanted) if !shows(&format!("Basic {wanted}")) => return challenge(r#"Basic realm="mock""#),
        Login::Bearer(wanted) if request.uri().path() == "/token" && shows(&format!("Basic {wanted}")) => {
            return r#"{"token": "granted"}"#.into_response();
        }
        Login::Bearer(_) if !shows("Bearer granted") => {
            return challenge(&format!(r#"Bearer realm="http://{}/token",service="mock""#, mock.address));
        }
        _ => {}
    }
    match parts[..] {
        [_, _, repository] if repository.contains("absent") => StatusCode::NOT_FOUND.into_response(),
        [_, _, repository] if repository.contains("corrupt") => r#"{"config": {}}"#.into_response(),
        [name, "manifests", _] if name == "1" || name == digest(MANIFEST) => MANIFEST.into_response(),
        [name, "blobs", _] if name == digest(LAYER) => LAYER.into_response(),
        _ => StatusCode::NOT_FOUND.into_response(),
    }
}

struct Tls(TcpListener, TlsAcceptor);

impl axum::serve::Listener for Tls {
    type Io = tokio_rustls::server::TlsStream<TcpStream>;
    type Addr = SocketAddr;

    async fn accept(&mut self) -> (Self::Io, SocketAddr) {
        loop {
            let (stream, peer) = self.0.accept().await.unwrap();
            if let Ok(stream) = self.1.accept(stream).await {
                return (stream, peer);
            }
        }
    }

    fn local_addr(&self) -> std::io::Result<SocketAddr> {
        self.0.local_addr()
    }
}
