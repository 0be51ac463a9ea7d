//! Everything that a cluster is made from, and the tasks that one selection makes of it.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::fmt::Display;
use std::sync::Arc;

use garboard_api::config::{ClusterVersion, FeatureGate};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::bundle::{Bundle, LoadError, Verdict};
use crate::capability::UnknownName;
use crate::selection::Request;
use crate::supplant::Supplanter;
use crate::{Ledger, Manifest, ObjectId, Profile, Release, Selection, digest, platform};

const INSTALL_CONFIG: &str = "install-config";

/// Where a manifest comes from, which decides how it is kept.
#[derive(Clone, Copy, Debug, Hash, PartialEq, Eq)]
pub enum Source {
    /// The platform release: kept as written.
    Platform,
    /// The install-config: created whenever missing, and then the owner's to edit.
    Config,
    /// `--manifests`: created once.
    Extra,
    /// The cluster release: kept as written, and owned by ClusterVersion.
    Cluster,
}

impl Source {
    /// In the order in which they are applied.
    pub const ALL: [Self; 4] = [Self::Platform, Self::Config, Self::Extra, Self::Cluster];
}

/// One object to bring about.
#[derive(Clone, Debug, PartialEq)]
pub struct Task {
    /// Where it comes from.
    pub source: Source,
    /// What it should be.
    pub manifest: Arc<Manifest>,
}

/// The two objects of a running cluster from which its selection is made. Either may be missing.
#[derive(Clone, Copy, Debug, Default)]
pub struct Live<'a> {
    /// ClusterVersion `version`.
    pub version: Option<&'a ClusterVersion>,
    /// FeatureGate `cluster`.
    pub features: Option<&'a FeatureGate>,
}

/// Everything that a cluster is made from.
#[derive(Debug)]
pub struct Sources {
    platform: Bundle,
    config: Bundle,
    extra: Bundle,
    release: Release,
    first_version: ClusterVersion,
    first_features: FeatureGate,
    profile: Profile,
    /// If not, `platform` only supplants.
    applies_platform: bool,
}

impl Sources {
    /// `config` holds the objects made from the install-config. An `extra` manifest of one of them is laid over it, as
    /// when one edits the output of `openshift-install create manifests`.
    pub fn new(release: Release, config: Vec<Value>, extra: Bundle) -> Result<Self, LoadError> {
        let config = Bundle::generated(config.into_iter().map(|body| (INSTALL_CONFIG.into(), body)))?;
        let config = config.followed_by(platform::defaults()?);
        let (.., selection) = first_selection(&config, &release)?;
        let config = config.overlaid(extra.included(&selection, Source::Extra));
        let (first_version, first_features, _) = first_selection(&config, &release)?;
        Ok(Self {
            platform: platform::bundle()?,
            config,
            extra,
            release,
            first_version,
            first_features,
            profile: Profile::default(),
            applies_platform: true,
        })
    }

    /// For a cluster in which somebody else keeps the `installed` objects, which stand for the platform release.
    pub fn beside(installed: Vec<(String, Value)>, release: Release, config: Vec<Value>) -> Result<Self, LoadError> {
        let config = Bundle::generated(config.into_iter().map(|body| (INSTALL_CONFIG.into(), body)))?;
        let (first_version, first_features, _) = first_selection(&config, &release)?;
        Ok(Self {
            platform: Bundle::generated(installed)?,
            config,
            extra: Bundle::default(),
            release,
            first_version,
            first_features,
            profile: Profile::default(),
            applies_platform: false,
        })
    }

    /// Adds to the platform release what real local nodes need: DNS and a storage class.
    pub fn with_local_nodes(self, nodes: &platform::LocalNodes) -> Result<Self, LoadError> {
        Ok(Self { platform: self.platform.followed_by(platform::node_bundle(nodes)?), ..self })
    }

    /// The same cluster with another cluster release.
    pub fn moved_to(&self, release: Release) -> Self {
        let Self { platform, config, extra, first_version, first_features, .. } = self;
        let (first_version, first_features) = (first_version.clone(), first_features.clone());
        Self {
            platform: platform.clone(),
            config: config.clone(),
            extra: extra.clone(),
            release,
            first_version,
            first_features,
            profile: self.profile,
            applies_platform: self.applies_platform,
        }
    }

    /// The same, with images from a release's table.
    pub fn with_node_workloads(self, workloads: &platform::NodeWorkloads) -> Result<Self, LoadError> {
        Ok(Self { platform: self.platform.followed_by(workloads.bundle()?), ..self })
    }

    /// Adds to the platform release the identities of the local cloud.
    pub fn with_local_cloud(self) -> Result<Self, LoadError> {
        Ok(Self { platform: self.platform.followed_by(platform::local_cloud_bundle()?), ..self })
    }

    /// The same as a hosted cluster, whose nodes reach the API server as `workloads` says.
    pub fn as_guest(self, workloads: &platform::NodeWorkloads) -> Result<Self, LoadError> {
        let platform = self.platform.followed_by(workloads.guest_bundle()?);
        Ok(Self { platform, profile: Profile::IbmCloudManaged, ..self })
    }

    /// Whether it is a hosted cluster, whose release is set from outside.
    pub fn is_guest(&self) -> bool {
        self.profile == Profile::IbmCloudManaged
    }

    /// The kind of cluster.
    pub fn profile(&self) -> Profile {
        self.profile
    }

    /// The cluster release.
    pub fn release(&self) -> &Release {
        &self.release
    }

    /// What the cluster selects: by its live objects, or by those that it is about to get.
    pub fn selection(&self, live: Live<'_>, ledger: &Ledger) -> Result<Selection, UnknownName> {
        let version = live.version.unwrap_or(&self.first_version);
        let mut request = Request::of_cluster(version, live.features.unwrap_or(&self.first_features));
        request.profile = self.profile;
        request.once_enabled.extend(ledger.capabilities().iter().cloned());
        let selection = Selection::new(request, &self.release)?;
        if ledger.is_for(&self.release) {
            return Ok(selection);
        }
        Ok(selection.keeping(&self.release, |id| ledger.includes(id)))
    }

    /// The tasks that `selection` makes of the sources.
    pub fn work(&self, selection: Selection) -> Work {
        let tasks = |bundle: &Bundle, source: Source| one_per_object(bundle.included(&selection, source), source);
        let platform = if self.applies_platform { tasks(&self.platform, Source::Platform) } else { Vec::new() };
        let config = tasks(&self.config, Source::Config);
        let extra = one_per_object(self.judge_extra(&selection).into_iter().flatten(), Source::Extra);
        let cluster = cluster_tasks(&self.release, &self.platform, &selection);
        let fingerprint = digest::short(&json!([self.release.image(), selection.fingerprint()]));
        Work { selection, fingerprint, platform, config, extra, cluster }
    }

    /// A line for each `--manifests` object that a new cluster does not get, with why.
    pub fn extra_left_out(&self) -> Result<Vec<String>, UnknownName> {
        let selection = self.selection(Live::default(), &Ledger::default())?;
        Ok(self.judge_extra(&selection).into_iter().filter_map(Result::err).collect())
    }

    /// Each `--manifests` object that is to be created, or why it is not. Those laid over the configuration are neither.
    fn judge_extra<'a>(&'a self, selection: &'a Selection) -> Vec<Result<&'a Arc<Manifest>, String>> {
        let supplanter = Supplanter::new(&self.platform, selection);
        // A copy of a release's object needs that object's capability, even if it has lost the annotation.
        let withheld = self.release.bundle.withheld(selection);
        let left_out =
            |id: &ObjectId, file: &str, why: &dyn Display| Err(format!("{id} ({file}) is not created: {why}"));
        let verdicts = self.extra.judge(selection, Source::Extra).filter_map(|verdict| match verdict {
            Verdict::Excluded { id, file, why } => Some(left_out(id, file, &why)),
            Verdict::Included(manifest) if self.config.describing(manifest.id()).next().is_some() => None,
            Verdict::Included(manifest) => {
                Some(match (supplanter.reason(manifest.id()), withheld.get(manifest.id())) {
                    (Some(why), _) => left_out(manifest.id(), manifest.file(), &why),
                    (_, Some(why)) => left_out(manifest.id(), manifest.file(), why),
                    (None, None) => Ok(manifest),
                })
            }
        });
        verdicts.collect()
    }
}

/// The tasks of a cluster, by source, each in load order.
#[derive(Debug)]
pub struct Work {
    /// What made them.
    pub selection: Selection,
    /// Changes when the release or the selection does, which starts an update.
    pub fingerprint: String,
    /// From the platform release.
    pub platform: Vec<Task>,
    /// From the install-config.
    pub config: Vec<Task>,
    /// From `--manifests`.
    pub extra: Vec<Task>,
    /// From the cluster release, without the supplanted.
    pub cluster: Vec<Task>,
}

impl Work {
    /// Every task.
    pub fn tasks(&self) -> impl Iterator<Item = &Task> {
        [&self.platform, &self.config, &self.extra, &self.cluster].into_iter().flatten()
    }
}

/// What `selection` takes of `release`, without the supplanted.
pub(crate) fn cluster_tasks(release: &Release, platform: &Bundle, selection: &Selection) -> Vec<Task> {
    let supplanter = Supplanter::new(platform, selection);
    let mut tasks = one_per_object(release.bundle.included(selection, Source::Cluster), Source::Cluster);
    tasks.retain(|task| supplanter.reason(task.manifest.id()).is_none());
    tasks
}

/// Two files may hold one object. Applied in turn they would undo each other for ever, so the later is laid over the
/// earlier, in the earlier's place.
fn one_per_object<'a>(manifests: impl Iterator<Item = &'a Arc<Manifest>>, source: Source) -> Vec<Task> {
    let mut tasks: Vec<Task> = Vec::new();
    let mut places = HashMap::new();
    for manifest in manifests {
        match places.entry(manifest.id()) {
            Entry::Vacant(place) => {
                place.insert(tasks.len());
                tasks.push(Task { source, manifest: manifest.clone() });
            }
            Entry::Occupied(place) => {
                let earlier = &mut tasks[*place.get()].manifest;
                *earlier =
                    if earlier.deletion().is_some() { manifest.clone() } else { earlier.overlaid(manifest).into() };
            }
        }
    }
    tasks
}

fn first_selection(config: &Bundle, release: &Release) -> Result<(ClusterVersion, FeatureGate, Selection), LoadError> {
    let (version, version_file) = typed(config, &ObjectId::config("ClusterVersion", "version"))?;
    let (features, features_file): (FeatureGate, _) = typed(config, &ObjectId::config("FeatureGate", "cluster"))?;
    let request = Request::of_cluster(&version, &features);
    let file =
        if crate::capability::parse_feature_set(&request.feature_set).is_ok() { version_file } else { features_file };
    let selection = Selection::new(request, release).map_err(|error| LoadError::new(&file, None, error))?;
    Ok((version, features, selection))
}

fn typed<T: DeserializeOwned>(config: &Bundle, id: &ObjectId) -> Result<(T, String), LoadError> {
    let manifest = config.describing(id).next();
    let manifest = manifest.ok_or_else(|| LoadError::new(INSTALL_CONFIG, None, format!("it gives no {id}")))?;
    let object = serde_path_to_error::deserialize(manifest.body());
    let fault = |error| LoadError::new(manifest.file(), None, format!("{id}: {error}; correct the field"));
    Ok((object.map_err(fault)?, manifest.file().into()))
}

#[cfg(test)]
mod tests;
