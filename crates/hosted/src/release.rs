//! Which release a control plane runs, and which images that gives it.
//!
//! A release is read once. Its files are then kept in the plane's namespace, so that no restart needs the registry.

use std::collections::BTreeMap;

use garboard_api::hypershift::HostedCluster;
use garboard_release::{Image, MissingImage, Release, digest_of};
use semver::Version;
use serde::{Deserialize, Serialize};

use crate::object::{Id, Kind, Live, Object, Place};
use crate::site::Site;
use crate::{Fault, Settings, annotation};

/// In `spec.release.image`, the release of no manifests whose images the supervisor has assembled.
pub const DEFAULT: &str = "default";

/// The entry of etcd's image, which also has etcdctl and a shell.
pub const ETCD: &str = "etcd";
/// That of the API server, controller manager and scheduler.
pub const KUBERNETES: &str = "hyperkube";
/// That of Garboard.
pub const GARBOARD: &str = "garboard";
/// That of the guest's DNS.
pub const DNS: &str = "coredns";

const RECORD: &str = "release";
const KEY: &str = "release.json";
const PART_BYTES: usize = 900 << 10;
const MOST_PARTS: usize = 32;

/// A release that has been read.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pinned {
    /// What the spec called it.
    pub requested: String,
    /// Its name with a digest, or `default:VERSION`.
    pub image: String,
    /// Its version.
    pub version: Version,
    /// The entries of its table that a control plane can use.
    pub images: BTreeMap<String, String>,
    /// In how many Secrets its files are.
    pub parts: usize,
}

/// The images of one control plane.
pub(crate) struct Images {
    pub etcd: Image,
    pub kubernetes: Image,
    pub garboard: Image,
    pub dns: Image,
    pub cloud: Option<Image>,
}

/// The release cannot be had, for this cause.
pub fn refusal(cause: impl Into<String>) -> Fault {
    Fault::new("ValidReleaseImage", "InvalidImage", cause)
}

impl Pinned {
    /// `release`, whose files take so many `bytes` when packed.
    pub fn new(requested: &str, release: &Release, bytes: usize) -> Result<Self, Fault> {
        if bytes > MOST_PARTS * PART_BYTES {
            return Err(refusal(format!(
                "its manifests take over {} MiB when compressed; leave some out",
                (MOST_PARTS * PART_BYTES) >> 20
            )));
        }
        let mut images = release.images().clone();
        images.retain(|name, _| {
            [ETCD, KUBERNETES, GARBOARD, DNS].contains(&name.as_str()) || name.ends_with("-cloud-controller-manager")
        });
        let (image, version) = (release.image().into(), release.version().clone());
        Ok(Self { requested: requested.into(), image, version, images, parts: bytes.div_ceil(PART_BYTES) })
    }

    /// The default release.
    pub fn of_site(site: &Site) -> Result<Self, Fault> {
        let cause = "the default release's images are not assembled yet; that takes a local cluster with a real node, \
                     and any other needs a release from `garboard hosted release`";
        let local = site.local.as_ref().ok_or_else(|| Fault::new("ValidReleaseInfo", "WaitingForImages", cause))?;
        Self::new(DEFAULT, &Release::of_images(local.version.clone(), local.images.clone()), 0)
    }

    /// The one that the plane in `place` has.
    pub fn recorded(place: Place<'_>, live: &Live) -> Option<Self> {
        live.json(&place.id(Kind::CONFIG_MAP, RECORD), KEY)
    }

    pub(crate) fn record(&self, place: Place<'_>) -> Object {
        place.config_map(RECORD, [(KEY, serde_json::json!(self).to_string())])
    }

    pub(crate) fn part_names(&self) -> impl Iterator<Item = String> {
        let digest = digest_of(&self.image).unwrap_or_default().trim_start_matches("sha256:");
        (0..self.parts).map(move |index| format!("release-{digest:.16}-{index}"))
    }

    /// The Secrets that hold its files.
    pub fn part_ids(&self, place: Place<'_>) -> Vec<Id> {
        self.part_names().map(|name| place.id(Kind::SECRET, &name)).collect()
    }

    /// Those Secrets, made of its `packed` files.
    pub fn split(&self, place: Place<'_>, packed: &[u8]) -> impl Iterator<Item = Object> {
        let parts = self.part_names().zip(packed.chunks(PART_BYTES)).enumerate();
        parts.map(move |(index, (name, bytes))| place.secret(&name, [(index.to_string(), bytes)]).aside())
    }

    /// A release that lists Garboard must list the whole control plane. Any other, such as OpenShift's own, runs on the
    /// platform release's images. A cloud's controller is always the release's.
    pub(crate) fn images(&self, settings: &Settings<'_>, site: &Site) -> Result<Images, Fault> {
        let missing =
            |error: MissingImage| Fault::new("ValidReleaseInfo", "ReleaseInfoMissingImage", error.to_string());
        let table = |pinned: &Self| Release::of_images(pinned.version.clone(), pinned.images.clone());
        let (own, is_whole) = (table(self), self.images.contains_key(GARBOARD));
        let platform = if is_whole { own.clone() } else { table(&Self::of_site(site)?) };
        let [etcd, kubernetes, garboard, dns] =
            [ETCD, KUBERNETES, GARBOARD, DNS].map(|name| platform.image_for(name).map_err(missing));
        let source = if settings.has_local_cloud() { &platform } else { &own };
        let cloud = settings.provider.map(|provider| source.image_for(provider.image)).transpose().map_err(missing)?;
        Ok(Images { etcd: etcd?, kubernetes: kubernetes?, garboard: garboard?, dns: dns?, cloud })
    }

    /// What the plane is to run if it may move to this release from its `current` one.
    pub fn admit(mut self, current: Option<&Self>, settings: &Settings<'_>, site: &Site) -> Result<Self, Fault> {
        self.images(settings, site)?;
        let Some(current) = current else { return Ok(self) };
        // A tag and a digest, or two mirrors, may name one release.
        if digest_of(&self.image).is_some_and(|digest| digest_of(&current.image) == Some(digest)) {
            self.image.clone_from(&current.image);
        }
        let (from, to, cluster) = (&current.version, &self.version, settings.cluster);
        let is_forced = annotation(cluster, "force-upgrade-to") == Some(&self.requested);
        match (to.major, to.minor).cmp(&(from.major, from.minor)) {
            std::cmp::Ordering::Less => {
                Err(refusal(format!("{to} is a minor version older than {from}; name a newer release")))
            }
            std::cmp::Ordering::Greater if !is_forced => hindrance(cluster, from, to).map_or(Ok(self), |cause| {
                Err(refusal(format!(
                    "{cause}; or set the annotation hypershift.openshift.io/force-upgrade-to to the image"
                )))
            }),
            _ => Ok(self),
        }
    }
}

fn hindrance(cluster: &HostedCluster, from: &Version, to: &Version) -> Option<String> {
    if to.major == from.major && to.minor > from.minor.saturating_add(1) {
        return Some(format!("{to} skips a minor version after {from}; update to the next first"));
    }
    if let Some(version) = cluster.status.as_ref().and_then(crate::status::unfinished) {
        return Some(format!("the move to {version} has not finished; wait for it"));
    }
    let mut conditions = cluster.status.iter().flat_map(|status| &status.conditions);
    match conditions.find(|condition| condition.type_ == "ClusterVersionUpgradeable") {
        Some(condition) if condition.status == "True" => None,
        Some(condition) if condition.status == "False" => {
            Some(format!("the guest cannot leave {from}: {}", condition.message))
        }
        _ => Some(format!("the guest has not said that it can leave {from}; wait for it")),
    }
}
