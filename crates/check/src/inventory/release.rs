//! Takes the manifests of a release that the cluster would get.

use std::collections::{BTreeMap, BTreeSet};

use garboard_api::config::ClusterVersion;
use garboard_release::install_config::InstallConfig;
use garboard_release::selection::Request;
use garboard_release::{File, LoadError, ObjectId, Payload, Plan, Profile, Release, Selection, digest_of};
use serde_json::Value;

use super::{Inventory, Origin, SourceId};
use crate::field::text;
use crate::{Finding, Rule, kinds};

/// What rules read of a release, beside its manifests.
pub struct GivenRelease {
    pub version: String,
    /// Of its images.
    pub digests: BTreeSet<String>,
    pub sources: Vec<SourceId>,
}

impl Inventory {
    /// Takes a release whose files are in `folder`. Read all else first, since that decides what is selected.
    ///
    /// Returns each file that was read.
    pub fn read_release<'a>(&mut self, folder: &str, payload: &'a Payload) -> Vec<(SourceId, &'a File)> {
        let (release, plan) = match self.plan(payload) {
            Ok(planned) => planned,
            Err(LoadError { file, line, message }) => {
                let file = format!("{folder}/{file}");
                self.faults.push(Finding::of_file(Rule::Unreadable, Some(&file), line, &message));
                return Vec::new();
            }
        };
        let mut selected = BTreeMap::<&str, BTreeSet<&ObjectId>>::new();
        for included in plan.included.iter().filter(|included| included.action != "delete") {
            selected.entry(&included.file).or_default().insert(&included.id);
        }
        let mut read = Vec::new();
        for (file, ids) in payload.files.iter().filter_map(|file| Some((file, selected.get(&*file.name)?))) {
            let is_selected = |kind: &str, object: &Value| {
                let ((kind, group), metadata) = (kinds::split(kind), &object["metadata"]);
                ids.contains(&ObjectId::new(group, kind, text(&metadata["namespace"]), text(&metadata["name"])))
            };
            let name = format!("{folder}/{}", file.name);
            read.push((self.read_some(&name, Origin::Release, &file.bytes, &is_selected), file));
        }
        self.objects_seen += usize::from(read.is_empty());
        self.releases.push(GivenRelease {
            version: plan.version.clone(),
            digests: release.images().values().filter_map(|image| digest_of(image)).map(String::from).collect(),
            sources: read.iter().map(|(source, _)| *source).collect(),
        });
        read
    }

    fn plan(&self, payload: &Payload) -> Result<(Release, Plan), LoadError> {
        let release = Release::load(payload, Profile::default())?;
        let unknown =
            |error: &dyn ToString| LoadError { file: Payload::MARKER.into(), line: None, message: error.to_string() };
        let selection = Selection::new(self.request(), &release).map_err(|error| unknown(&error))?;
        let plan = Plan::new(&release, &selection)?;
        Ok((release, plan))
    }

    /// What the install-config asks for, or else the cluster, or else a cluster with defaults.
    pub(crate) fn request(&self) -> Request {
        let of_cluster = || {
            let version: ClusterVersion = serde_json::from_value(self.version()?.1).ok()?;
            let gate =
                self.of_cluster(kinds::FEATURE_GATE).last().and_then(|it| serde_json::from_value(it.body()).ok());
            Some(Request::of_cluster(&version, &gate.unwrap_or_default()))
        };
        let given = self.install_config.as_ref().map(Request::of_install_config).or_else(of_cluster);
        given.unwrap_or_else(|| Request::of_install_config(&InstallConfig::minimal("")))
    }
}
