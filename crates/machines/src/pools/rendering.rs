//! From a pool's merged configuration to a stored MachineConfig that is the pool's target.

use std::collections::BTreeMap;

use garboard_api::machine_config::{MachineConfig, MachineConfigPool, MachineConfigSpec, PoolConfiguration};
use k8s_openapi::api::core::v1::ObjectReference;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ObjectMeta, OwnerReference};
use serde_json::json;
use sha2::{Digest, Sha256};

use super::{Write, name_of, rollout};
use crate::config::{Config, Rendered, VERSION_ANNOTATION, is_rendered, render};

/// On a rendered config: the last cluster release under which it was a pool's target.
pub const RELEASE_ANNOTATION: &str = "machineconfiguration.openshift.io/release-image-version";

const API_VERSION: &str = "machineconfiguration.openshift.io/v1";

/// What decisions read of a MachineConfig.
#[derive(Clone, Debug, PartialEq)]
pub enum Stored {
    /// An input, whole.
    Source(Box<MachineConfig>),
    /// A rendered one. These pile up, so their files are not kept.
    Rendered(Box<ObjectMeta>, Box<Outline>),
}

/// Enough of a config's content to tell whether it has been edited, and what may follow it.
#[derive(Clone, Debug, PartialEq)]
pub struct Outline {
    digest: [u8; 32],
    /// Without its files, units and keys. Absent if it is invalid.
    config: Option<Config>,
}

impl Outline {
    fn of(spec: &MachineConfigSpec, mut config: Option<Config>) -> Self {
        if let Some(config) = &mut config {
            (config.files, config.units, config.ssh_keys, config.password_hash) = Default::default();
        }
        let mut content = json!(spec);
        content.sort_all_objects();
        Self { digest: Sha256::digest(content.to_string()).into(), config }
    }
}

impl From<MachineConfig> for Stored {
    fn from(mut object: MachineConfig) -> Self {
        object.metadata.managed_fields = None;
        if !is_rendered(&object) {
            return Self::Source(object.into());
        }
        Self::Rendered(object.metadata.into(), Outline::of(&object.spec, Config::of(&object.spec).ok()).into())
    }
}

impl Stored {
    /// The config, if it is an input.
    pub fn source(&self) -> Option<&MachineConfig> {
        match self {
            Self::Source(config) => Some(config),
            Self::Rendered(..) => None,
        }
    }

    fn parts(&self) -> (&ObjectMeta, Option<&Outline>) {
        match self {
            Self::Source(config) => (&config.metadata, None),
            Self::Rendered(metadata, outline) => (metadata, Some(outline)),
        }
    }
}

/// The merge of a pool's configs. It is costly, and good until they or the pool's selector change.
#[derive(Clone, Debug)]
pub struct Render {
    object: MachineConfig,
    outline: Outline,
    sources: Vec<ObjectReference>,
    pub(super) warnings: Vec<String>,
}

impl Render {
    /// Merges the configs that `pool` selects, or says why they cannot be.
    pub fn of(pool: &MachineConfigPool, configs: &BTreeMap<String, Stored>) -> Result<Self, String> {
        let rendered = render(pool, configs.values().filter_map(Stored::source)).map_err(|error| error.to_string())?;
        let Rendered { object, config, sources, warnings } = rendered;
        let reference = |name| ObjectReference {
            api_version: Some(API_VERSION.into()),
            kind: Some("MachineConfig".into()),
            name: Some(name),
            ..ObjectReference::default()
        };
        let (outline, sources) =
            (Outline::of(&object.spec, Some(config)), sources.into_iter().map(reference).collect());
        Ok(Self { object, outline, sources, warnings })
    }

    /// The next write towards making this the target of `pool`, if it is not yet; or why it cannot be.
    pub(super) fn next(
        &self,
        pool: &MachineConfigPool,
        configs: &BTreeMap<String, Stored>,
        release: Option<&str>,
        former_release: Option<&str>,
    ) -> Result<Option<Write>, String> {
        let name = self.object.metadata.name.as_deref().unwrap_or_default();
        let previous = rollout::target(pool).or(rollout::reached(pool)).filter(|previous| *previous != name);
        let previous = previous.and_then(|previous| configs.get(previous)?.parts().1?.config.as_ref());
        // No node can have taken a first boot's sections, so there is always a way back to a config without any.
        let config = self.outline.config.as_ref().filter(|it| it.forbidden_change(&Config::default()).is_some());
        if let Some(cause) = previous.and_then(|previous| config?.forbidden_change(previous)) {
            return Err(cause);
        }

        let stored = configs.get(name).map(Stored::parts);
        let mut metadata = stored.map_or(&self.object.metadata, |(metadata, _)| metadata).clone();
        metadata.owner_references = Some(vec![OwnerReference {
            api_version: API_VERSION.into(),
            kind: "MachineConfigPool".into(),
            name: name_of(pool).into(),
            uid: pool.metadata.uid.clone().unwrap_or_default(),
            controller: Some(true),
            block_owner_deletion: None,
        }]);
        let annotations = metadata.annotations.get_or_insert_default();
        annotations.insert(VERSION_ANNOTATION.into(), env!("CARGO_PKG_VERSION").into());
        let release = release.or(former_release.filter(|_| !annotations.contains_key(RELEASE_ANNOTATION)));
        annotations.extend(release.map(|release| (RELEASE_ANNOTATION.into(), release.into())));
        let digest = |outline: &Outline| outline.digest;
        if stored.is_none_or(|(held, outline)| *held != metadata || outline.map(digest) != Some(self.outline.digest)) {
            let config = MachineConfig { metadata, spec: self.object.spec.clone() };
            return Ok(Some(Write::Render { pool: name_of(pool).into(), config: config.into() }));
        }

        let is_target = pool.spec.configuration.as_ref().is_some_and(|it| it.source == self.sources);
        if is_target && rollout::target(pool) == Some(name) {
            return Ok(None);
        }
        let mut pool = pool.clone();
        let (name, source) = (Some(name.into()), self.sources.clone());
        pool.spec.configuration = Some(PoolConfiguration { name, source, ..PoolConfiguration::default() });
        Ok(Some(Write::Pool(pool.into())))
    }
}
