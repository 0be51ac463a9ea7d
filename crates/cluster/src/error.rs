//! A failed request, in words that a person can use.

use std::error::Error;
use std::fmt;

use kube::core::Status;
use tokio::time::error::Elapsed;

/// A request to the API server failed.
#[derive(Debug)]
pub enum ApiError {
    /// The server answered with a refusal.
    Refused(Box<Status>),
    /// There was no usable answer.
    Unanswered(String),
}

impl ApiError {
    /// The HTTP status of a refusal.
    pub fn code(&self) -> Option<u16> {
        match self {
            Self::Refused(status) => Some(status.code),
            Self::Unanswered(_) => None,
        }
    }

    /// Whether the object, its namespace or its kind does not exist.
    pub fn is_not_found(&self) -> bool {
        self.code() == Some(404)
    }

    /// Whether somebody else wrote first.
    pub fn is_conflict(&self) -> bool {
        self.code() == Some(409)
    }

    /// Whether a write was refused because its namespace does not exist.
    pub fn is_namespace_missing(&self) -> bool {
        let names_namespace = |status: &Status| status.details.as_ref().is_some_and(|about| about.kind == "namespaces");
        matches!(self, Self::Refused(status) if status.code == 404 && names_namespace(status))
    }
}

impl From<kube::Error> for ApiError {
    fn from(error: kube::Error) -> Self {
        match error {
            kube::Error::Api(status) => Self::Refused(status),
            other => Self::Unanswered(root_cause(&other)),
        }
    }
}

impl From<Elapsed> for ApiError {
    fn from(_: Elapsed) -> Self {
        Self::Unanswered("timed out".into())
    }
}

impl fmt::Display for ApiError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Refused(status) => f.write_str(status.message.trim()),
            Self::Unanswered(cause) => write!(f, "no answer from the API server: {cause}"),
        }
    }
}

impl Error for ApiError {}

fn root_cause(error: &(dyn Error + 'static)) -> String {
    std::iter::successors(Some(error), |&error| error.source()).last().unwrap_or(error).to_string()
}
