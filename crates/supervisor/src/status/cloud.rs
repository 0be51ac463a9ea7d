//! Why the cloud controller has not seen to a node.

use garboard_api::conditions;
use garboard_api::config::{ClusterOperator, Condition};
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
    let pods = Api::<Pod>::namespaced(client.clone(), NAMESPACE).list(&ListParams::default()).await?;
    Ok(Delay::of(&conditions, pods.items))
}

impl Delay {
    /// A Degraded operator may still have a pod that does the work: one from the last release, or one that has gone
    /// without a node for longer than a rollout may take.
    fn of(operator: &[Condition], pods: Vec<Pod>) -> Self {
        let degraded = conditions::find(operator, "Degraded").filter(|_| conditions::is_true(operator, "Degraded"));
        let is_final = degraded.is_some() && pods.is_empty();
        let containers = pods.into_iter().filter_map(|pod| pod.status?.container_statuses).flatten();
        let waiting = containers.filter_map(|container| container.state?.waiting?.message).next();
        let cause = match (waiting, degraded.and_then(|degraded| degraded.message.as_deref())) {
            (Some(message), _) => format!("its pod waits: {message}"),
            (None, Some(message)) => format!("cluster operator {OPERATOR} is degraded: {message}"),
            (None, None) => format!("see `oc get pods -n {NAMESPACE}` and `oc get events -n default`"),
        };
        Self { cause, is_final }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn waiting_is_in_vain_only_if_the_operator_is_degraded_and_has_no_pod() {
        let delay = |degraded: &str, pods: usize| {
            let time = "2026-01-01T00:00:00Z";
            let condition =
                json!({"type": "Degraded", "status": degraded, "message": "why", "lastTransitionTime": time});
            Delay::of(&[serde_json::from_value(condition).unwrap()], vec![Pod::default(); pods])
        };
        assert_eq!([delay("True", 0), delay("True", 1), delay("False", 0)].map(|it| it.is_final), [true, false, false]);
        assert!(delay("True", 0).cause.ends_with("is degraded: why"));
    }
}
