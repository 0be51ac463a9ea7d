//! Merges the MachineConfigs of a pool into one.

use std::collections::BTreeMap;

use garboard_api::machine_config::{MachineConfig, MachineConfigPool, MachineConfigSpec};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::{Config, Invalid, System, ignition, merge};
use crate::selector::selects;

/// Says which pools a config is meant for.
pub const ROLE_LABEL: &str = "machineconfiguration.openshift.io/role";
/// With the value `true`, makes a config part of every pool, whatever that selects.
pub const ALL_POOLS_LABEL: &str = "machineconfiguration.garboard.internal/all-pools";
/// On a rendered config: the version of Garboard that made it.
pub const VERSION_ANNOTATION: &str = "machineconfiguration.openshift.io/generated-by-controller-version";

/// What etcd takes in one request.
const MOST_RENDERED_BYTES: usize = 1_572_864;

/// A pool's configuration.
#[derive(Clone, Debug, PartialEq)]
pub struct Rendered {
    /// Named for the pool and for its content alone. It has no owner yet.
    pub object: MachineConfig,
    /// The same, decoded.
    pub config: Config,
    /// The names of the configs that went into it, sorted.
    pub sources: Vec<String>,
    /// Keys that mean nothing, and so are probably misspelt.
    pub warnings: Vec<String>,
}

/// A pool has no configuration.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[expect(missing_docs, reason = "each message documents its variant")]
pub enum RenderError {
    #[error("no MachineConfig matches its machineConfigSelector; label one for it, or select the role worker too")]
    NoConfigs,
    #[error("MachineConfig {name}: {cause}")]
    Source { name: String, cause: Invalid },
    #[error("its MachineConfigs do not go together: {0}")]
    Merged(Invalid),
    #[error("it would have {0} bytes, and the limit is {MOST_RENDERED_BYTES}; gzip its files, or remove some")]
    TooLarge(usize),
}

/// Whether a config is the result of a merge, and so the input of none.
pub fn is_rendered(config: &MachineConfig) -> bool {
    let is_named_so = config.metadata.name.as_ref().is_some_and(|name| name.starts_with("rendered-"));
    is_named_so && config.metadata.annotations.as_ref().is_some_and(|it| it.contains_key(VERSION_ANNOTATION))
}

/// Merges those of `configs` that `pool` selects: the role `worker` by name, and then the others by name.
pub fn render<'a>(
    pool: &MachineConfigPool,
    configs: impl IntoIterator<Item = &'a MachineConfig>,
) -> Result<Rendered, RenderError> {
    let (mut chosen, mut has_own, none) = (BTreeMap::new(), false, BTreeMap::new());
    for config in configs.into_iter().filter(|config| !is_rendered(config)) {
        let labels = config.metadata.labels.as_ref().unwrap_or(&none);
        let has = |key: &str, value: &str| labels.get(key).is_some_and(|found| found == value);
        let is_own = pool.spec.machine_config_selector.as_ref().is_some_and(|selector| selects(selector, labels));
        if is_own || has(ALL_POOLS_LABEL, "true") {
            chosen.insert((!has(ROLE_LABEL, "worker"), config.metadata.name.clone().unwrap_or_default()), &config.spec);
        }
        has_own |= is_own;
    }
    // A mistyped selector would otherwise take every file off the pool's nodes.
    if !has_own {
        return Err(RenderError::NoConfigs);
    }

    let (mut merged, mut spec, mut warnings) = (json!({}), MachineConfigSpec::default(), Vec::new());
    for ((_, name), source) in &chosen {
        let blame = |cause| RenderError::Source { name: name.clone(), cause };
        let (ignition, unknown) = ignition::read(source).map_err(blame)?;
        let System { kernel_type, os_image_url, fips, .. } =
            Config::of_ignition(&ignition, source).map_err(blame)?.system;
        warnings.extend(unknown.iter().map(|warning| format!("MachineConfig {name}: {warning}")));
        merge::merge(&mut merged, ignition);
        spec.kernel_arguments.extend(source.kernel_arguments.clone());
        spec.extensions.extend(source.extensions.clone());
        spec.kernel_type = kernel_type.or(spec.kernel_type);
        spec.os_image_url = os_image_url.or(spec.os_image_url);
        spec.fips = Some(fips || spec.fips == Some(true));
    }
    spec.kernel_type.get_or_insert_with(|| "default".into());
    let files = merged.pointer_mut("/storage/files").and_then(Value::as_array_mut).into_iter().flatten();
    for file in files.filter_map(Value::as_object_mut) {
        file.entry("overwrite").or_insert(true.into());
    }
    let config = Config::of_ignition(&merged, &spec).map_err(RenderError::Merged)?;
    spec.config = merged.as_object().cloned();

    let content = json!(spec).to_string();
    if content.len() > MOST_RENDERED_BYTES {
        return Err(RenderError::TooLarge(content.len()));
    }
    let (pool, digest) =
        (pool.metadata.name.as_deref().unwrap_or_default(), hex::encode(&Sha256::digest(content)[..16]));
    let mut object = MachineConfig::new(&format!("rendered-{pool}-{digest}"), spec);
    object.metadata.annotations = Some([(VERSION_ANNOTATION.into(), env!("CARGO_PKG_VERSION").into())].into());
    let mut sources = Vec::from_iter(chosen.into_keys().map(|(_, name)| name));
    sources.sort();
    Ok(Rendered { object, config, sources, warnings })
}
