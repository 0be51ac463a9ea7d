//! All that it takes to reach an image.

use super::{AuthFile, Mirrors, PullKind, Reference, Repository, Trust};

/// Where to look for images, as whom, and whom to believe.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Access {
    /// Tried before an image's own repository.
    pub mirrors: Mirrors,
    /// Logins, for mirrors too.
    pub auth: AuthFile,
    /// Authorities beside the system's.
    pub trust: Trust,
    /// Whether any certificate will do, and plain HTTP too.
    pub insecure: bool,
}

impl Access {
    /// Where `image` may be pulled from, in order.
    pub fn places(&self, image: &Reference) -> Vec<Repository> {
        let kind = if image.digest().is_some() { PullKind::ByDigest } else { PullKind::ByTag };
        let mut places = self.mirrors.of(&image.repository, kind);
        if !self.mirrors.forbids(&image.repository) && !places.contains(&image.repository) {
            places.push(image.repository.clone());
        }
        places
    }
}
