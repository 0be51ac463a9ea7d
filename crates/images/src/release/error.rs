//! Why a release image cannot be had. Each message names the cause and the next step.

use std::io;
use std::path::{Path, PathBuf};

use crate::registry::{self, Reference, Repository};

/// A release cannot be read or written.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "each message documents its variant")]
pub enum Error {
    #[error("cannot pull {part}{image}: {}", list(attempts))]
    Unavailable { image: String, part: String, attempts: Vec<(Repository, registry::Error)> },
    #[error(
        "cannot pull {image}: a mirror set forbids its source, and has no mirror for it; name it by digest, or add an \
         ImageTagMirrorSet"
    )]
    Forbidden { image: String },
    #[error("cannot push {image}: {}", list(attempts))]
    Unpushed { image: String, attempts: Vec<(Repository, registry::Error)> },
    #[error("{image} is refused: {fault}")]
    Refused { image: String, fault: Fault },
    #[error("cannot write {}: {cause}; check that the folder can be written, and its disk has room", path.display())]
    Write { path: PathBuf, cause: io::Error },
}

/// What is wrong with an image that arrived intact.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[expect(missing_docs, reason = "each message documents its variant")]
pub enum Fault {
    #[error("it is not a release, having no release-manifests/{0}; name an image that `release new` made")]
    NotARelease(&'static str),
    #[error("it has format {0:?}, and this Garboard reads {known}; use a newer Garboard", known = super::FORMAT)]
    NewerFormat(String),
    #[error("it exists only for {0}; use one for this machine or for linux/amd64")]
    Platform(String),
    #[error("{0} leaves its folder; build the image again with plain files")]
    Escapes(String),
    #[error("it has {0}, which is the limit; build a smaller image")]
    TooLarge(String),
    #[error("{0}; build the image again")]
    Malformed(String),
}

impl Error {
    /// Whether the image is misnamed or unacceptable, as against out of reach or damaged on the way.
    pub fn is_bad_input(&self) -> bool {
        match self {
            Self::Unavailable { attempts, part, .. } => {
                part.is_empty() && attempts.iter().all(|(_, error)| matches!(error, registry::Error::NotFound))
            }
            Self::Forbidden { .. } | Self::Refused { .. } => true,
            Self::Unpushed { .. } | Self::Write { .. } => false,
        }
    }

    pub(super) fn refusing(image: &Reference) -> impl Fn(Fault) -> Self {
        move |fault| Self::Refused { image: image.to_string(), fault }
    }

    pub(super) fn writing(path: &Path) -> impl Fn(io::Error) -> Self {
        move |cause| Self::Write { path: path.into(), cause }
    }
}

impl Fault {
    pub(super) fn over(what: &str, limit: u64) -> Self {
        Self::TooLarge(format!("{what} of more than {} MiB", limit >> 20))
    }
}

fn list(attempts: &[(Repository, registry::Error)]) -> String {
    Vec::from_iter(attempts.iter().map(|(place, error)| format!("at {place}, {error}"))).join(". Then ")
}
