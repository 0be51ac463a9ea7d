//! Makes a plan's writes, and puts the answers into the mirrors.

use std::fmt::Debug;

use futures::StreamExt;
use garboard_api::config::ClusterOperator;
use garboard_api::machine_config::{MachineConfig, MachineConfigNode, MachineConfigPool};
use garboard_api::operator::MachineConfiguration;
use garboard_cluster::{ApiError, Client, Kind, Location, Objects};
use garboard_machines::pools::Write;
use k8s_openapi::api::core::v1::Node;
use kube::api::{Patch, PatchParams};
use kube::core::ApiResource;
use kube::{Api, Resource, ResourceExt};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::renders::Renders;
use super::world::World;
use super::{Outcome, ask};

const WRITES_AT_ONCE: usize = 8;

/// An object as a write has left it.
enum Answer {
    Config(Box<MachineConfig>),
    Pool(Box<MachineConfigPool>),
    Node(Box<Node>),
    NodeReport(Box<MachineConfigNode>),
    NoNodeReport(String),
    Operator(Box<ClusterOperator>),
    Settings(Box<MachineConfiguration>),
}

pub(super) async fn write(
    client: &Client,
    world: &mut World,
    renders: &mut Renders,
    mut writes: Vec<Write>,
) -> Outcome {
    for write in &mut writes {
        if let Write::Node { name, patch } = write {
            patch["metadata"]["resourceVersion"] = json!(world.nodes.version(name));
        }
    }
    let writer = &Writer { client, objects: Objects::new(client.clone()) };
    let requests = futures::stream::iter(&writes).map(async |write| (write, writer.send(write).await));
    let (mut answers, mut outcome) = (requests.buffer_unordered(WRITES_AT_ONCE), Outcome::Idle);
    while let Some((write, answer)) = answers.next().await {
        let is_advance = match (answer, write) {
            (Ok(answer), _) => take(world, answer),
            (Err(error), _) if error.is_conflict() || error.is_not_found() => false,
            (Err(error), Write::Render { pool, .. }) if is_final(&error) => {
                renders.refused(pool.clone(), format!("the API server refuses the result: {error}"));
                true
            }
            (Err(error), _) => {
                if outcome == Outcome::Idle {
                    tracing::warn!("the machine pools' controller cannot write: {error}");
                }
                // The node may have been targeted all the same, and then it counts against maxUnavailable.
                if matches!(write, Write::Node { .. }) && error.code().is_none_or(|code| code >= 500) {
                    world.nodes.list_again();
                }
                false
            }
        };
        outcome = outcome.max(if is_advance { Outcome::Advanced } else { Outcome::Failed });
    }
    outcome
}

/// etcd's refusal of a large object comes as an internal error.
fn is_final(error: &ApiError) -> bool {
    matches!(error.code(), Some(400 | 403 | 413 | 422)) || error.to_string().contains("too large")
}

/// Returns whether that made a difference.
fn take(world: &mut World, answer: Answer) -> bool {
    match answer {
        Answer::Config(config) => world.configs.written(*config),
        Answer::Pool(pool) => world.pools.written(*pool),
        Answer::Node(node) => world.nodes.written(*node),
        Answer::NodeReport(report) => world.node_reports.written(*report),
        Answer::NoNodeReport(name) => world.node_reports.deleted(&name),
        Answer::Operator(operator) => world.operator.written(*operator),
        Answer::Settings(settings) => world.settings.written(*settings),
    }
}

struct Writer<'a> {
    client: &'a Client,
    objects: Objects,
}

impl Writer<'_> {
    async fn send(&self, write: &Write) -> Result<Answer, ApiError> {
        Ok(match write {
            Write::Render { config, .. } => Answer::Config(self.put(&**config).await?),
            Write::Pool(pool) => {
                let stored = self.put(&**pool).await?;
                let target = stored.spec.configuration.as_ref().and_then(|it| it.name.as_deref());
                tracing::info!("pool {} moves to {}", stored.name_any(), target.unwrap_or_default());
                Answer::Pool(stored)
            }
            Write::PoolStatus(pool) => Answer::Pool(self.put_status(&**pool).await?),
            Write::Node { name, patch } => {
                let (api, parameters) = (Api::<Node>::all(self.client.clone()), PatchParams::default());
                Answer::Node(ask(api.patch(name, &parameters, &Patch::Merge(patch))).await?.into())
            }
            Write::NodeReport(report) => Answer::NodeReport(self.put(&**report).await?),
            Write::NodeReportStatus(report) => Answer::NodeReport(self.put_status(&**report).await?),
            Write::NodeReportDeletion(report) => {
                self.objects.delete(&locate(&**report), &json!(report.uid())).await?;
                Answer::NoNodeReport(report.name_any())
            }
            Write::Operator(operator) => Answer::Operator(self.put(&**operator).await?),
            Write::OperatorStatus(operator) => Answer::Operator(self.put_status(&**operator).await?),
            Write::SettingsStatus(settings) => Answer::Settings(self.put_status(&**settings).await?),
        })
    }

    async fn put<K: Written>(&self, object: &K) -> Result<Box<K>, ApiError> {
        typed(match object.meta().resource_version {
            Some(_) => self.objects.replace(&locate(object), &json!(object)).await?,
            None => self.objects.create_at_once(&locate(object), &json!(object)).await?,
        })
    }

    async fn put_status<K: Written>(&self, object: &K) -> Result<Box<K>, ApiError> {
        typed(self.objects.replace_status(&locate(object), &json!(object)).await?)
    }
}

trait Written: Resource<DynamicType = ()> + Serialize + DeserializeOwned + Debug {}
impl<K: Resource<DynamicType = ()> + Serialize + DeserializeOwned + Debug> Written for K {}

fn locate<K: Written>(object: &K) -> Location {
    Kind { resource: ApiResource::erase::<K>(&()), namespaced: false }.locate("", &object.name_any())
}

fn typed<K: Written>(object: Value) -> Result<Box<K>, ApiError> {
    serde_json::from_value(object).map_err(|_| ApiError::Unanswered(format!("it sent a malformed {}", K::kind(&()))))
}
