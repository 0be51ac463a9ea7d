//! Lists what rules read of a running cluster. Every request is a GET.

use anyhow::{Result, anyhow};
use garboard_check::{Inventory, LISTED};
use garboard_cluster::{ApiError, Kind, Management, Objects};
use k8s_openapi::api::core::v1::ConfigMap;
use kube::api::ApiResource;

use crate::BadInput;
use crate::place::AnyCluster;

/// Returns whether everything could be listed.
pub async fn read(cluster: &AnyCluster, inventory: &mut Inventory) -> Result<bool> {
    let connection = Management::connect_to_context(&cluster.kubeconfigs()?, cluster.context.clone()).await;
    let objects = Objects::new(connection.map_err(BadInput::because)?.client());
    let (mut has_listed, mut refusal) = (false, None);
    for listed in LISTED {
        if listed.is_only_counted() && !inventory.counts(listed) {
            continue;
        }
        let resource = (listed.group(), listed.version, listed.resource);
        let take = |object| inventory.add_live(listed.kind, object);
        match objects.list_all(resource, listed.is_only_counted(), take).await {
            Ok(is_served) => {
                has_listed |= is_served;
                inventory.listed(listed, is_served);
            }
            Err(error) if !has_listed && error.code().is_none_or(|code| code == 401) => {
                return Err(unreachable(&error));
            }
            Err(error) => {
                inventory.not_listed(listed, error.to_string());
                refusal.get_or_insert(error);
            }
        }
    }
    if let Some(error) = refusal.as_ref().filter(|_| !has_listed) {
        return Err(unreachable(error));
    }
    let config_maps = Kind { resource: ApiResource::erase::<ConfigMap>(&()), namespaced: true };
    for (namespace, name) in Inventory::CONFIG_MAPS {
        if let Ok(Some(map)) = objects.get(&config_maps.locate(namespace, name)).await {
            inventory.add_live("ConfigMap", map);
        }
    }
    Ok(refusal.is_none())
}

fn unreachable(error: &ApiError) -> anyhow::Error {
    anyhow!(BadInput(format!("cannot read the cluster: {error}; check that it runs, and log in as a cluster reader")))
}
