//! The requests about machine configuration that real and simulated nodes share.

use garboard_api::machine_config::MachineConfig;
use garboard_cluster::{ApiError, Client};
use garboard_machines::agent;
use garboard_machines::config::Config;
use garboard_machines::protocol::Exchange;
use k8s_openapi::api::core::v1::Node;
use kube::Api;
use kube::api::{Patch, PatchParams};
use kube::core::PartialObjectMeta;
use serde_json::json;

use crate::queue::unless_overtaken;

/// A rendered config, or why a node cannot use it.
pub(crate) async fn fetch(client: &Client, name: &str) -> Result<Result<(MachineConfig, Config), String>, ApiError> {
    // Anybody who may annotate the Node chooses the name, and it becomes part of a URL.
    let is_name = name.chars().all(|c| c.is_ascii_alphanumeric() || "-.".contains(c)) && !name.starts_with('.');
    let found = if is_name { Api::<MachineConfig>::all(client.clone()).get_opt(name).await? } else { None };
    let missing = || format!("the MachineConfig {name:?} does not exist; see `oc get mcp` for the pool's own");
    Ok(found.ok_or_else(missing).and_then(|object| match Config::of(&object.spec) {
        Ok(config) => Ok((object, config)),
        Err(cause) => Err(format!("MachineConfig {name}: {cause}")),
    }))
}

/// Writes the agent's annotations, unless the Node has changed since `version`.
pub(crate) async fn say(client: &Client, node: &str, version: &str, say: &Exchange) -> Result<(), ApiError> {
    let patch = json!({ "metadata": { "resourceVersion": version, "annotations": agent::annotations(say) } });
    let nodes = Api::<PartialObjectMeta<Node>>::all(client.clone());
    unless_overtaken(nodes.patch(node, &PatchParams::default(), &Patch::Merge(patch)).await)
}
