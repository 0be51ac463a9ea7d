//! Finds the user's cloud config, and makes `cloud-conf` of it.

pub(crate) mod ini;
pub(crate) mod json;
pub(crate) mod yaml;

use std::collections::BTreeMap;

use garboard_api::config::Infrastructure;
use garboard_release::ObjectId;
use serde_json::Value;

use crate::object::Object;
use crate::{Facts, Fault, Provider, Snapshot};

pub(crate) const CONFIG_MAP: &str = "cloud-conf";
pub(crate) const KEY: &str = "cloud.conf";

/// A ConfigMap in `openshift-config`, unless the name is empty.
pub(crate) fn users_config_map(name: &str) -> Option<ObjectId> {
    (!name.is_empty()).then(|| ObjectId::new("", "ConfigMap", "openshift-config", name))
}

fn named(infrastructure: &Infrastructure) -> Option<ObjectId> {
    users_config_map(infrastructure.spec.cloud_config.as_ref()?.name.as_deref()?)
}

/// The ConfigMaps that may hold the config. The first that exists does.
pub(crate) fn sources(provider: &Provider, infrastructure: &Infrastructure) -> impl Iterator<Item = ObjectId> + use<> {
    let managed = || ObjectId::new("", "ConfigMap", "openshift-config-managed", "kube-cloud-config");
    provider.prefers_managed_config.then(managed).into_iter().chain(named(infrastructure))
}

pub(crate) fn source<'a>(provider: &Provider, snapshot: &'a Snapshot) -> Option<(&'a ObjectId, &'a Value)> {
    sources(provider, &snapshot.infrastructure).find_map(|id| snapshot.live.get_key_value(&id))
}

/// The source's keys, with the config transformed and under [`KEY`].
pub(crate) fn config_map(provider: &Provider, snapshot: &Snapshot) -> Result<Object, Fault> {
    let (source, infrastructure) = (source(provider, snapshot), &snapshot.infrastructure);
    let fault = |cause: String| {
        let id = source.map(|(id, _)| id.clone()).or_else(|| named(infrastructure));
        Fault::Config(id.unwrap_or_else(|| ObjectId::config("Infrastructure", "cluster")), cause)
    };
    let body = source.map_or(&Value::Null, |(_, body)| body);
    let mut data: BTreeMap<String, String> = serde_json::from_value(body["data"].clone()).unwrap_or_default();
    let key =
        infrastructure.spec.cloud_config.as_ref().and_then(|file| file.key.as_deref()).filter(|key| !key.is_empty());
    let missing = |key: &str| match source {
        Some(_) if body["binaryData"].get(key).is_some() => format!("key {key:?} is not UTF-8 text; save it as that"),
        Some(_) => format!("it has no key {key:?}; add it, or correct Infrastructure's spec.cloudConfig.key"),
        None => format!("no ConfigMap holds key {key:?}; create it, or correct Infrastructure's spec.cloudConfig"),
    };
    let text = match (data.remove(KEY), key) {
        (Some(text), _) => text,
        (None, Some(key)) => data.remove(key).ok_or_else(|| fault(missing(key)))?,
        (None, None) if body["binaryData"].get(KEY).is_some() => return Err(fault(missing(KEY))),
        (None, None) => String::new(),
    };
    // No controller reads past a byte-order mark.
    let text = (provider.transform)(text.trim_start_matches('\u{feff}'), &snapshot.facts()).map_err(fault)?;
    data.insert(KEY.into(), text);
    Ok(Object::config_map(CONFIG_MAP, &data, &body["binaryData"]))
}

/// The transform of a provider that takes the user's config as it is.
pub(crate) fn unchanged(text: &str, _: &Facts<'_>) -> Result<String, String> {
    Ok(text.into())
}

#[cfg(test)]
mod tests;
