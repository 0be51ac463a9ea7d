//! The pass over Nodes.

use std::time::Duration;

use garboard_machines::cloud::node::{Node, Step};
use k8s_openapi::api::core::v1 as core;
use kube::Api;
use kube::api::{DeleteParams, PatchParams, Preconditions};

use super::{Controller, Error, RESYNC, against};
use crate::events::reference;
use crate::queue::unless_overtaken;

/// How often to ask after the instance of a Node that is not Ready.
const VIGIL: Duration = Duration::from_secs(2);

impl Controller {
    /// Gives the pause until the next pass.
    pub(super) async fn tend_nodes(&self) -> Result<Duration, Error> {
        let nodes = Vec::from_iter(self.cache.read().nodes.values().cloned());
        let instances = self.cloud.instances().await?;
        let mut outcome = Ok(());
        for node in &nodes {
            if let Some(step) = node.next(&instances) {
                outcome = outcome.and(self.take_step(node, step).await);
            }
        }
        outcome.map(|()| if nodes.iter().all(|node| node.is_ready) { RESYNC } else { VIGIL })
    }

    async fn take_step(&self, Node { name, uid, version, .. }: &Node, step: Step) -> Result<(), Error> {
        let (api, params) = (Api::<core::Node>::all(self.client.clone()), PatchParams::default());
        let written = match step {
            Step::Patch(patch) => {
                tracing::info!("changing Node {name}: {patch}");
                api.patch(name, &params, &against(version, patch)).await.map(drop)
            }
            Step::PatchStatus(patch) => api.patch_status(name, &params, &against(version, patch)).await.map(drop),
            Step::Delete => {
                tracing::info!("deleting Node {name}, whose instance is gone");
                let unchanged = Preconditions { uid: Some(uid.clone()), resource_version: Some(version.clone()) };
                api.delete(name, &DeleteParams::default().preconditions(unchanged)).await.map(drop)
            }
            Step::Warn(cause) => {
                return Ok(self.events.warn(reference("Node", None, name, uid), "SyncNodeFailed", cause).await?);
            }
        };
        Ok(unless_overtaken(written)?)
    }
}
