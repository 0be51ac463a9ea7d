//! Why a registry did not deliver.

use std::error::Error as StdError;
use std::io;

use oci_client::errors::{OciDistributionError, OciErrorCode};

/// Why a registry did not deliver. It holds no URL and no body of a reply, either of which may carry a token.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The registry answered that it has no such thing.
    #[error("it is not there; check the name, or copy the image there")]
    NotFound,
    /// The registry wants credentials, or other ones.
    #[error("access is denied; check the name, and the pull secret's entry for this registry")]
    Denied,
    /// Its certificate was not accepted.
    #[error("its certificate is not accepted ({0}); check its names and dates, and that its CA is a trusted one")]
    Untrusted(String),
    /// There was no answer, or only part of one.
    #[error("the connection failed ({0}); check the registry's address, and that it is running")]
    Unreachable(String),
    /// The answer cannot be used.
    #[error("{0}; look at the registry's own log")]
    BadAnswer(String),
    /// No request could be made.
    #[error("cannot set up TLS ({0}); install the system's CA certificates, or set SSL_CERT_FILE")]
    Setup(String),
}

impl Error {
    pub(super) fn from_registry(error: OciDistributionError) -> Self {
        use OciDistributionError as Oci;
        use OciErrorCode as Code;
        match error {
            Oci::ServerError { code: 404, .. } => Self::NotFound,
            Oci::ServerError { code: 403, .. } | Oci::UnauthorizedError { .. } => Self::Denied,
            Oci::ServerError { code, .. } => Self::BadAnswer(format!("it answered with status {code}")),
            Oci::RegistryError { envelope, .. } => match envelope.errors.first().map(|error| &error.code) {
                Some(Code::BlobUnknown | Code::ManifestUnknown | Code::NameUnknown | Code::NotFound) => Self::NotFound,
                Some(Code::Denied | Code::Unauthorized) => Self::Denied,
                Some(code) => Self::BadAnswer(format!("it refused the request as {code:?}")),
                None => Self::BadAnswer("it refused the request".into()),
            },
            other => Self::from_cause(&other),
        }
    }

    pub(super) fn from_cause(error: &(dyn StdError + 'static)) -> Self {
        let cause = root_cause(error);
        let is_transport = |error: &(dyn StdError + 'static)| {
            error.is::<reqwest::Error>() || matches!(error.downcast_ref(), Some(OciDistributionError::RequestError(_)))
        };
        match cause.downcast_ref() {
            Some(rustls::Error::InvalidCertificate(fault)) => Self::Untrusted(fault.to_string()),
            _ if causes(error).any(is_transport) => Self::Unreachable(cause.to_string()),
            _ => Self::BadAnswer(cause.to_string()),
        }
    }
}

fn causes<'a>(error: &'a (dyn StdError + 'static)) -> impl Iterator<Item = &'a (dyn StdError + 'static)> {
    // An `io::Error` leaves the error that it wraps out of the chain.
    std::iter::successors(Some(error), |&error| match error.downcast_ref::<io::Error>() {
        Some(wrapper) => wrapper.get_ref().map(|inner| inner as &dyn StdError),
        None => error.source(),
    })
}

pub(super) fn root_cause<'a>(error: &'a (dyn StdError + 'static)) -> &'a (dyn StdError + 'static) {
    causes(error).last().unwrap_or(error)
}
