//! HTTP clients, and small documents read through them: signatures and update graphs.

use std::io::Write;
use std::net::IpAddr;
use std::time::Duration;

use reqwest::{Certificate, Client, StatusCode, Url, header, redirect};

use crate::registry::Trust;

const MAX_REDIRECTS: usize = 10;
const CONNECT: Duration = Duration::from_secs(10);
const STALL: Duration = Duration::from_secs(30);
const WHOLE: Duration = Duration::from_secs(120);

/// A document could not be read. The message holds no URL, which may carry a password.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// There was no answer.
    #[error("the connection failed ({0}); check the address, and that the server is running and its CA trusted")]
    Unreachable(String),
    /// The server has no such document.
    #[error("the server answered 404 Not Found; check the address")]
    NotFound,
    /// It answered with another error.
    #[error("the server answered {0}; look at its own log")]
    Refused(StatusCode),
    /// The document is larger than was allowed.
    #[error("the answer is larger than {0} bytes; check the address")]
    TooLarge(usize),
}

/// One server, reached through the environment's proxy unless it is on loopback.
pub struct Server {
    client: Client,
    root: Url,
}

impl Server {
    /// The server of an http or https `url`, whose certificate the system's CAs or those of `trust` vouch for.
    pub async fn at(url: &str, trust: &Trust) -> Result<Self, Error> {
        let root = Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let root = root.ok_or_else(|| Error::Unreachable("it is not an http or https URL".into()))?;
        let (url, trust) = (url.to_owned(), trust.clone());
        let client = tokio::task::spawn_blocking(move || client(&url, CONNECT, STALL, &trust)).await;
        Ok(Self { root, client: client.map_err(|error| error.to_string()).flatten().map_err(Error::Unreachable)? })
    }

    /// The document at `path` below the root.
    pub async fn file(&self, path: &str, limit: usize) -> Result<Vec<u8>, Error> {
        let mut url = self.root.clone();
        url.set_path(&format!("{}/{path}", self.root.path().trim_end_matches('/')));
        self.get(url, "*/*", limit).await
    }

    /// The root's answer, in JSON, to a query.
    pub async fn ask(&self, query: &[(&str, &str)], limit: usize) -> Result<Vec<u8>, Error> {
        let mut url = self.root.clone();
        url.query_pairs_mut().extend_pairs(query);
        self.get(url, "application/json", limit).await
    }

    /// Writes the document at the root to `file`, however long that takes while it does not stall.
    pub async fn copy_to(&self, file: &mut impl Write) -> Result<(), Error> {
        let failed = |error: &dyn std::error::Error| Error::Unreachable(root_cause(error));
        let mut answer = self.client.get(self.root.clone()).send().await.map_err(|error| failed(&error))?;
        if !answer.status().is_success() {
            return Err(Error::Refused(answer.status()));
        }
        while let Some(piece) = answer.chunk().await.map_err(|error| failed(&error))? {
            file.write_all(&piece).map_err(|error| failed(&error))?;
        }
        Ok(())
    }

    async fn get(&self, url: Url, accept: &str, limit: usize) -> Result<Vec<u8>, Error> {
        let unreachable = |error: reqwest::Error| Error::Unreachable(root_cause(&error.without_url()));
        let request = self.client.get(url).header(header::ACCEPT, accept).timeout(WHOLE);
        let mut reply = request.send().await.map_err(unreachable)?;
        match reply.status() {
            StatusCode::OK => {}
            StatusCode::NOT_FOUND => return Err(Error::NotFound),
            other => return Err(Error::Refused(other)),
        }
        let mut bytes = Vec::new();
        while let Some(chunk) = reply.chunk().await.map_err(unreachable)? {
            if bytes.len() + chunk.len() > limit {
                return Err(Error::TooLarge(limit));
            }
            bytes.extend_from_slice(&chunk);
        }
        Ok(bytes)
    }
}

/// A client for the server of `url`. It reads the proxy variables and the system's CAs.
pub(crate) fn client(url: &str, connect: Duration, stall: Duration, trust: &Trust) -> Result<Client, String> {
    // reqwest would panic.
    if rustls::crypto::CryptoProvider::get_default().is_none() {
        return Err("cannot set up TLS: this program installed no rustls provider".to_owned());
    }
    let unusable = |error: reqwest::Error| format!("cannot set up TLS: {} (see SSL_CERT_FILE)", root_cause(&error));
    let authorities = Certificate::from_pem_bundle(trust.pem().as_bytes()).map_err(unusable)?;
    let builder = || {
        Client::builder()
            .user_agent(concat!("garboard/", env!("CARGO_PKG_VERSION")))
            .connect_timeout(connect)
            .read_timeout(stall)
            .redirect(redirect::Policy::custom(|attempt| match redirect_refusal(attempt.previous(), attempt.url()) {
                Some(refusal) => attempt.error(refusal),
                None => attempt.follow(),
            }))
    };
    // A proxy's loopback is not ours.
    let builder = || if is_loopback(url) { builder().no_proxy() } else { builder() };
    // Garboard's own image has no system CAs, which plain HTTP can do without.
    let plain = |error| if url.starts_with("http:") { builder().tls_certs_only([]).build() } else { Err(error) };
    builder().tls_certs_merge(authorities).build().or_else(plain).map_err(unusable)
}

fn redirect_refusal(previous: &[Url], next: &Url) -> Option<&'static str> {
    if previous.len() > MAX_REDIRECTS {
        Some("too many redirects")
    } else if next.scheme() != "https" && previous.iter().any(|url| url.scheme() == "https") {
        // A published checksum is only as trustworthy as the connection that brought it.
        Some("redirected from https to http")
    } else {
        None
    }
}

fn is_loopback(url: &str) -> bool {
    let url = Url::parse(url).ok();
    url.as_ref().and_then(Url::host_str).is_some_and(|host| {
        host == "localhost" || host.trim_matches(['[', ']']).parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
    })
}

pub(crate) fn without_credentials(url: &str) -> String {
    let Ok(mut url) = Url::parse(url) else { return "an invalid URL".to_owned() };
    // These fail only for URLs that cannot have credentials.
    let _ = (url.set_username(""), url.set_password(None));
    url.into()
}

/// The outer layers of an HTTP error say only that a request failed.
pub(crate) fn root_cause(mut error: &dyn std::error::Error) -> String {
    while let Some(source) = error.source() {
        error = source;
    }
    error.to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn redirects_are_few_and_never_drop_tls() {
        let [plain, secure] = ["http://127.0.0.1/", "https://127.0.0.1/"].map(|url| Url::parse(url).unwrap());
        assert_eq!(redirect_refusal(&[plain.clone(), secure.clone()], &secure), None);
        assert!(redirect_refusal(&[plain.clone(), secure], &plain).is_some());
        assert!(redirect_refusal(&vec![plain.clone(); MAX_REDIRECTS + 1], &plain).is_some());
    }
}
