//! Why a registry did not deliver.

use std::error::Error as StdError;
use std::io;

use oci_client::errors::{DigestError, OciDistributionError, OciErrorCode};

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
    /// Nothing answered in time, as when a firewall drops packets.
    #[error("the connection failed (timed out); check the registry's address, and the firewall and proxy on the way")]
    Silent,
    /// It is overloaded, or failing.
    #[error("it answered with status {0}; try again later, or look at the registry's own log")]
    Busy(u16),
    /// What it sent is not what was asked for.
    #[error("what it sent is corrupt ({0}); push or mirror the image again")]
    Corrupt(String),
    /// The answer cannot be used.
    #[error("{0}; look at the registry's own log")]
    BadAnswer(String),
    /// No request could be made.
    #[error("cannot set up TLS ({0}); install the system's CA certificates, or set SSL_CERT_FILE")]
    Setup(String),
}

impl Error {
    /// Whether the same request may well succeed in a moment.
    pub fn is_transient(&self) -> bool {
        matches!(self, Self::Unreachable(_) | Self::Busy(_))
    }

    pub(super) fn from_registry(error: OciDistributionError) -> Self {
        use OciDistributionError as Oci;
        use OciErrorCode as Code;
        match error {
            Oci::ServerError { code: 404, .. } => Self::NotFound,
            Oci::ServerError { code: 401 | 403, .. } | Oci::UnauthorizedError { .. } => Self::Denied,
            // From the token service. It holds that reply's body, and not its status.
            Oci::AuthenticationFailure(_) => Self::Denied,
            Oci::ServerError { code: code @ (408 | 429 | 500 | 502..=504), .. } => Self::Busy(code),
            Oci::DigestError(cause) => Self::from_cause(&cause),
            Oci::ServerError { code, .. } => Self::BadAnswer(format!("it answered with status {code}")),
            Oci::RegistryError { envelope, .. } => match envelope.errors.first().map(|error| &error.code) {
                Some(Code::BlobUnknown | Code::ManifestUnknown | Code::NameUnknown | Code::NotFound) => Self::NotFound,
                Some(Code::Denied | Code::Unauthorized) => Self::Denied,
                Some(Code::Toomanyrequests) => Self::Busy(429),
                Some(code) => Self::BadAnswer(format!("it refused the request as {code:?}")),
                None => Self::BadAnswer("it refused the request".into()),
            },
            other => Self::from_cause(&other),
        }
    }

    pub(super) fn from_cause(error: &(dyn StdError + 'static)) -> Self {
        let cause = root_cause(error);
        let transport = causes(error).find_map(|error| match error.downcast_ref() {
            Some(OciDistributionError::RequestError(error)) => Some(error),
            _ => error.downcast_ref::<reqwest::Error>(),
        });
        match (cause.downcast_ref(), transport) {
            (Some(rustls::Error::InvalidCertificate(fault)), _) => Self::Untrusted(fault.to_string()),
            (_, Some(error)) if error.is_connect() && error.is_timeout() => Self::Silent,
            (_, Some(_)) => Self::Unreachable(cause.to_string()),
            _ if matches!(cause.downcast_ref(), Some(DigestError::VerificationError { .. })) => {
                Self::Corrupt(cause.to_string())
            }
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_refused_login_is_a_denial() {
        let refusal = OciDistributionError::AuthenticationFailure("the body".into());
        assert!(matches!(Error::from_registry(refusal), Error::Denied));
    }
}
