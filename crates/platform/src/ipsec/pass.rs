//! One pass: read, plan, and write in the plan's order.

use std::collections::BTreeSet;

use futures::{StreamExt, TryStreamExt, stream};
use garboard_api::conditions::Editor;
use garboard_api::config::{ClusterOperator, ClusterOperatorStatus, OperandVersion};
use garboard_api::machine_config::MachineConfig;
use garboard_api::operator::Network;
use garboard_cluster::{ApiError, Client, Kind, Objects};
use garboard_machines::ipsec::{
    self, CONFIG_MAP, Directive, HOST_PART, NAMESPACE, OPERATOR, Record, Request, Snapshot, TAINT, Unreadable,
};
use jiff::Timestamp;
use k8s_openapi::api::core::v1::{ConfigMap, Node, Taint};
use kube::api::{DeleteParams, Patch, PatchParams, PostParams};
use kube::core::{ApiResource, ObjectMeta};
use kube::{Api, Resource, ResourceExt};
use serde::Serialize;
use serde_json::json;

use super::NETWORK;
use super::fleet::Fleet;

const TAINTS_AT_ONCE: usize = 8;
/// A Node that has just joined has many writers.
const TAINT_ATTEMPTS: usize = 5;

#[derive(PartialEq)]
pub(super) enum Outcome {
    /// IPsec is off and cleared away.
    AtRest,
    Active,
}

/// Without a fleet it writes only what leaves IPsec at rest.
pub(super) async fn run(client: &Client, fleet: Option<&Fleet>, version: &str) -> Result<Outcome, ApiError> {
    let (operators, networks) = (Api::<ClusterOperator>::all(client.clone()), Api::<Network>::all(client.clone()));
    let directives = Api::<ConfigMap>::namespaced(client.clone(), NAMESPACE);
    // First, so that a status which is written after some other leader's pass is refused.
    let Some(operator) = operators.get_opt(OPERATOR).await? else {
        create(client, &ClusterOperator::new(OPERATOR, Default::default())).await?;
        return Ok(Outcome::Active);
    };
    let (network, stored) = futures::try_join!(networks.get_opt(NETWORK), directives.get_opt(CONFIG_MAP))?;
    let record = operator.status.as_ref().and_then(Record::of).transpose();
    let directive = stored.as_ref().and_then(|stored| stored.data.as_ref()).map(Directive::read).transpose();
    let newer = match (&directive, &record) {
        (Err(why @ Unreadable::Newer(_)), _) => Some(format!("ConfigMap {NAMESPACE}/{CONFIG_MAP} {why}")),
        (_, Err(why @ Unreadable::Newer(_))) => Some(format!("The status of ClusterOperator {OPERATOR} {why}")),
        _ => None,
    };
    if let Some(message) = newer {
        report(&operators, operator, |status, now| refuse(status, &message, version, now)).await?;
        return Ok(Outcome::Active);
    }

    let (record, directive) = (record.ok().flatten(), directive.ok().flatten());
    let (request, no_configs) = (network.as_ref().and_then(Request::of), BTreeSet::new());
    let read = Snapshot {
        request: request.as_ref(),
        directive: directive.as_ref(),
        record: record.as_ref(),
        nodes: &[],
        pools: &[],
        configs_with_host_part: &no_configs,
    };
    let plan = match fleet {
        Some(fleet) => fleet.plan(read).await,
        None => ipsec::plan(&read),
    };
    let outcome = if plan.report.record.is_at_rest() { Outcome::AtRest } else { Outcome::Active };
    if fleet.is_none() && (outcome == Outcome::Active || plan.needs_fresh_list) {
        return Ok(Outcome::Active);
    }

    report(&operators, operator, |status, now| plan.report.describe(status, version, now)).await?;
    if let Some((request, network)) = plan.restored_request.zip(network) {
        let patch = Patch::Merge(request.patch(&network.resource_version().unwrap_or_default()));
        networks.patch(NETWORK, &PatchParams::default(), &patch).await?;
        tracing::warn!("Network {NETWORK} was made anew, so IPsec mode {:?} is put back into it", request.mode);
    }
    keep_host_part(client, plan.has_host_part).await?;
    let nodes = Api::<Node>::all(client.clone());
    let taints = plan.taints.iter().map(|(name, uid, is_due)| set_taint(&nodes, name, uid, *is_due));
    stream::iter(Vec::from_iter(taints)).buffer_unordered(TAINTS_AT_ONCE).try_collect::<()>().await?;
    if let Some(next) = plan.directive {
        write_directive(client, stored, &next).await?;
        if directive.is_none_or(|former| former.head.epoch != next.head.epoch) {
            tracing::info!("IPsec is in phase {:?}, at epoch {}", next.head.phase, next.head.epoch);
        }
    }
    Ok(outcome)
}

async fn report(
    operators: &Api<ClusterOperator>,
    mut operator: ClusterOperator,
    change: impl FnOnce(&mut ClusterOperatorStatus, Timestamp),
) -> Result<(), ApiError> {
    let before = operator.status.clone();
    change(operator.status.get_or_insert_default(), Timestamp::now());
    if operator.status != before {
        operators.replace_status(OPERATOR, &PostParams::default(), &operator).await?;
    }
    Ok(())
}

/// Nothing else is touched, so nodes stay as they are.
fn refuse(status: &mut ClusterOperatorStatus, message: &str, version: &str, now: Timestamp) {
    let mut conditions = Editor::new(&mut status.conditions, now);
    conditions.set("Available", true, "AsExpected", "The IPsec mode in effect is unknown");
    conditions.set("Degraded", true, "NewerFormat", message);
    status.versions = vec![OperandVersion { name: "operator".into(), version: version.into() }];
}

/// By a request that RBAC can hold to one name, which a POST is not.
async fn create<K: Resource<DynamicType = ()> + Serialize>(client: &Client, object: &K) -> Result<(), ApiError> {
    let namespace = object.namespace().unwrap_or_default();
    let kind = Kind { resource: ApiResource::erase::<K>(&()), namespaced: !namespace.is_empty() };
    let at = kind.locate(&namespace, &object.name_any());
    Objects::new(client.clone()).create_at_once(&at, &json!(object)).await.map(drop)
}

async fn keep_host_part(client: &Client, is_wanted: bool) -> Result<(), ApiError> {
    let (configs, wanted) = (Api::<MachineConfig>::all(client.clone()), ipsec::host_part());
    match (configs.get_opt(HOST_PART).await?, is_wanted) {
        (None, false) => {}
        (None, true) => create(client, &wanted).await?,
        (Some(live), false) if live.metadata.deletion_timestamp.is_some() => {}
        (Some(_), false) => drop(configs.delete(HOST_PART, &DeleteParams::default()).await?),
        (Some(live), true) => {
            let mut repaired = MachineConfig { spec: wanted.spec, ..live.clone() };
            repaired.labels_mut().extend(wanted.metadata.labels.unwrap_or_default());
            if repaired != live {
                configs.replace(HOST_PART, &PostParams::default(), &repaired).await?;
            }
        }
    }
    Ok(())
}

async fn set_taint(nodes: &Api<Node>, name: &str, uid: &str, is_due: bool) -> Result<(), ApiError> {
    let attempt = async || {
        let Some(node) = nodes.get_opt(name).await?.filter(|node| node.uid().as_deref() == Some(uid)) else {
            return Ok(());
        };
        let mut taints = node.spec.and_then(|spec| spec.taints).unwrap_or_default();
        if taints.iter().any(|taint| taint.key == TAINT) == is_due {
            return Ok(());
        }
        taints.retain(|taint| taint.key != TAINT);
        taints.extend(is_due.then(|| Taint { key: TAINT.into(), effect: "NoSchedule".into(), ..Taint::default() }));
        let patch =
            json!({"metadata": {"resourceVersion": node.metadata.resource_version}, "spec": {"taints": taints}});
        nodes.patch(name, &PatchParams::default(), &Patch::Merge(patch)).await.map(drop).map_err(ApiError::from)
    };
    for _ in 1..TAINT_ATTEMPTS {
        match attempt().await {
            Err(error) if error.is_conflict() => {}
            outcome => return outcome,
        }
    }
    attempt().await
}

/// Compare-and-swap on what the pass began with.
async fn write_directive(client: &Client, stored: Option<ConfigMap>, directive: &Directive) -> Result<(), ApiError> {
    let data = Some(directive.data());
    let Some(stored) = stored else {
        let metadata =
            ObjectMeta { name: Some(CONFIG_MAP.into()), namespace: Some(NAMESPACE.into()), ..Default::default() };
        return create(client, &ConfigMap { metadata, data, ..ConfigMap::default() }).await;
    };
    let directives = Api::<ConfigMap>::namespaced(client.clone(), NAMESPACE);
    Ok(directives.replace(CONFIG_MAP, &PostParams::default(), &ConfigMap { data, ..stored }).await.map(drop)?)
}
