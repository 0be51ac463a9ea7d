//! The release that `spec.desiredUpdate` asks for.

use garboard_api::config::{ClusterVersionSpec, ClusterVersionStatus, Update};

use super::given;
use crate::digest_of;

/// A release that is asked for, and that the cluster has not accepted.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Target {
    /// Its pull spec.
    pub image: String,
    /// The version that it has to be, if one was named.
    pub version: Option<String>,
    /// Whether signatures and preconditions are waived.
    pub force: bool,
}

impl Target {
    /// What a cluster wants to move to, if anything.
    pub fn of(spec: &ClusterVersionSpec, status: &ClusterVersionStatus) -> Option<Self> {
        let update = spec.desired_update.as_ref()?;
        let image = resolve(update, status).ok()?;
        let is_met =
            status.desired.image.strip_prefix(image).is_some_and(|rest| rest.is_empty() || rest.starts_with('@'));
        let (version, force) = (given(&update.version).map(String::from), update.force == Some(true));
        (!is_met).then(|| Self { image: image.into(), version, force })
    }

    /// The digest that signatures have to name, or why no signature can be good.
    pub fn digest(&self) -> Result<&str, String> {
        digest_of(&self.image).ok_or_else(|| "only a digest can be signed; name the image as NAME@sha256:…".into())
    }

    /// What the cluster calls the release once it has been read as `digest`. A tag stays in the name, so that the request
    /// is known to be met, whatever the tag comes to mean.
    pub fn pinned(&self, digest: &str) -> String {
        if self.image.contains('@') { self.image.clone() } else { format!("{}@{digest}", self.image) }
    }
}

/// Why `desiredUpdate` names no release.
pub(crate) fn fault(spec: &ClusterVersionSpec, status: &ClusterVersionStatus) -> Option<String> {
    resolve(spec.desired_update.as_ref()?, status).err()
}

fn resolve<'a>(update: &'a Update, status: &'a ClusterVersionStatus) -> Result<&'a str, String> {
    match (given(&update.image), given(&update.version)) {
        _ if given(&update.architecture).is_some() => {
            Err("spec.desiredUpdate.architecture is not supported; name a multi-architecture release's image".into())
        }
        (Some(image), _) => Ok(image),
        (None, None) => Err("spec.desiredUpdate needs a version or an image".into()),
        (None, Some(version)) => {
            let mut known = [&status.desired].into_iter().chain(status.available_updates.iter().flatten());
            let image = known.find(|release| release.version == version).map(|release| release.image.as_str());
            image.ok_or_else(|| format!("spec.desiredUpdate.version {version:?} is not an available update"))
        }
    }
}
