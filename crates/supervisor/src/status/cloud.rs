//! Why the cloud controller has not seen to a node.

use garboard_api::conditions;
use garboard_api::config::ClusterOperator;
use garboard_cluster::Client;
use garboard_machines::cloud::node::{SHUTDOWN, UNINITIALIZED};
use k8s_openapi::api::core::v1::{Node, Pod};
use kube::Api;
use kube::api::ListParams;

const NAMESPACE: &str = "openshift-cloud-controller-manager";
const OPERATOR: &str = "cloud-controller-manager";

/// What keeps the controller from its work, as far as that can be seen.
#[derive(Default)]
pub(super) struct Delay {
    pub cause: String,
    /// Whether waiting will not help.
    pub is_final: bool,
}

/// The taint of `node` that only the controller removes.
pub(super) fn taint(node: &Node) -> Option<&'static str> {
    let taints = node.spec.as_ref()?.taints.as_ref()?;
    [UNINITIALIZED, SHUTDOWN].into_iter().find(|key| taints.iter().any(|taint| taint.key == *key))
}

pub(super) async fn delay(client: &Client) -> kube::Result<Delay> {
    let operator = Api::<ClusterOperator>::all(client.clone()).get_opt(OPERATOR).await?;
    let conditions = operator.and_then(|operator| operator.status).map(|status| status.conditions).unwrap_or_default();
    if let Some(degraded) =
        conditions::find(&conditions, "Degraded").filter(|_| conditions::is_true(&conditions, "Degraded"))
    {
        let cause =
            format!("cluster operator {OPERATOR} is degraded: {}", degraded.message.as_deref().unwrap_or_default());
        return Ok(Delay { cause, is_final: true });
    }
    let pods = Api::<Pod>::namespaced(client.clone(), NAMESPACE).list(&ListParams::default()).await?;
    let containers = pods.into_iter().filter_map(|pod| pod.status?.container_statuses).flatten();
    let cause = match containers.filter_map(|container| container.state?.waiting?.message).next() {
        Some(message) => format!("its pod waits: {message}"),
        None => format!("see `oc get pods -n {NAMESPACE}` and `oc get events -n default`"),
    };
    Ok(Delay { cause, is_final: false })
}
