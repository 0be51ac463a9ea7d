//! One pass: read, plan, write, report.

use std::collections::BTreeSet;
use std::time::Duration;

use garboard_api::config::{ClusterOperator, Network};
use garboard_cloud::apply::{self, Step};
use garboard_cloud::object::{Kind, LABEL, Object};
use garboard_cloud::status::{self, ENOUGH_NODES, Outcome};
use garboard_cloud::{Fault, Live, OPERATOR, Provider, Snapshot};
use garboard_cluster::{ApiError, Client, Location, Objects};
use garboard_release::ObjectId;
use jiff::Timestamp;
use kube::api::{Patch, PatchParams};
use kube::core::DynamicObject;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::time::Instant;

use super::watches::{Scope, resource};
use crate::releases::InForce;

const CONFIG: &str = "config.openshift.io";
const CLUSTER_OPERATOR: Kind = Kind::global(CONFIG, "ClusterOperator", "clusteroperators");
const INFRASTRUCTURE: Kind = Kind::global(CONFIG, "Infrastructure", "infrastructures");
const NETWORK: Kind = Kind::global(CONFIG, "Network", "networks");
const PROXY: Kind = Kind::global(CONFIG, "Proxy", "proxies");
const NODE: Kind = Kind::global("", "Node", "nodes");

/// A request that is never answered must not hold the operator for ever.
const TIMEOUT: Duration = Duration::from_secs(70);
/// Deleting and creating again takes three steps; the rest is for races with other writers.
const MOST_STEPS: usize = 8;

/// A pass could not be finished. Another may be.
#[derive(Debug, thiserror::Error)]
pub(super) enum Error {
    #[error(transparent)]
    Api(#[from] ApiError),
    #[error("cannot write {0}: {1}")]
    Write(Box<ObjectId>, ApiError),
    #[error("{0} {1}")]
    Object(Box<ObjectId>, &'static str),
}

/// What a pass has left in the cluster.
#[derive(Default)]
struct Applied {
    planned: Vec<Object>,
    live: Live,
    nodes: u32,
}

pub(super) struct Pass<'a> {
    client: &'a Client,
    objects: Objects,
    in_force: &'a InForce,
    /// What the result depends on.
    pub read: BTreeSet<Scope>,
    /// Whether any object but the ClusterOperator was written.
    pub has_written: bool,
}

impl<'a> Pass<'a> {
    pub(super) fn new(client: &'a Client, in_force: &'a InForce) -> Self {
        Self { client, objects: Objects::new(client.clone()), in_force, read: BTreeSet::new(), has_written: false }
    }

    /// `failing_since` is when the passes began to fail, if the last one did.
    pub(super) async fn run(&mut self, failing_since: &mut Option<Instant>) -> Result<(), Error> {
        let (id, has_failed) = (CLUSTER_OPERATOR.id(OPERATOR), failing_since.is_some());
        let at = locate(CLUSTER_OPERATOR, &id);
        let mut operator: ClusterOperator = match self.get(CLUSTER_OPERATOR, &id).await? {
            Some(operator) => typed(&id, operator)?,
            None => typed(&id, self.objects.create_at_once(&at, &status::operator()).await?)?,
        };
        let before = operator.status.take().unwrap_or_default();

        let synced = tokio::time::timeout(TIMEOUT, self.sync(status::has_deployed(&before))).await;
        let synced = synced.unwrap_or_else(|late| Err(Error::Api(late.into())));
        *failing_since = synced.is_err().then(|| failing_since.unwrap_or_else(Instant::now));
        let outcome = match &synced {
            Ok(Ok(Applied { planned, live, nodes })) => Outcome::Applied { planned, live, nodes: *nodes },
            Ok(Err(fault)) => Outcome::Refused(fault.clone()),
            Err(error) => {
                if !has_failed {
                    tracing::warn!("cannot keep the cloud controllers: {error}");
                }
                Outcome::Failed {
                    cause: error.to_string(),
                    lasted: failing_since.map_or(Duration::ZERO, |it| it.elapsed()),
                }
            }
        };
        let version = self.in_force.sources.release().version().to_string();
        let after = status::reported(before.clone(), &outcome, &version, Timestamp::now());
        if after != before {
            operator.status = Some(after);
            self.objects.replace_status(&at, &json!(operator)).await?;
        }
        synced.map(drop)
    }

    async fn sync(&mut self, has_deployed: bool) -> Result<Result<Applied, Fault>, Error> {
        let mut snapshot = Snapshot { infrastructure: self.singleton(INFRASTRUCTURE).await?, ..Snapshot::default() };
        if !snapshot.names_platform() {
            return Err(Error::Object(INFRASTRUCTURE.id("cluster").into(), "names no platform in its status"));
        }
        if Provider::of(&snapshot.infrastructure).is_none() && !has_deployed {
            return Ok(Ok(Applied::default()));
        }
        self.complete(&mut snapshot).await?;
        let planned = match garboard_cloud::plan(&snapshot, self.in_force.sources.release()) {
            Ok(planned) => planned,
            Err(fault) => return Ok(Err(fault)),
        };
        let mut live = snapshot.live;
        for wanted in &planned {
            let stored = self.converge(wanted, live.remove(wanted.id())).await?;
            live.insert(wanted.id().clone(), stored);
        }
        for (kind, id, object) in apply::stale(&planned, &live) {
            self.delete(kind, id, object).await?;
        }
        let nodes = self.count_nodes(status::node_selector(&planned)).await?;
        Ok(Ok(Applied { planned, live, nodes }))
    }

    /// Reads all but Infrastructure.
    async fn complete(&mut self, snapshot: &mut Snapshot) -> Result<(), Error> {
        snapshot.proxy = self.singleton(PROXY).await?;
        snapshot.service_networks = self.singleton::<Network>(NETWORK).await?.spec.service_network;
        snapshot.gates = self.in_force.selection.gates().enabled.clone();
        snapshot.system_roots = crate::system_roots();
        for id in snapshot.sources() {
            let source = self.get(Kind::CONFIG_MAP, &id).await?;
            snapshot.live.extend(source.map(|source| (id, source)));
        }
        for kind in Kind::WRITTEN.into_iter().chain([Kind::SECRET]) {
            let labels = (!kind.namespaced).then(|| LABEL.into());
            let scope = Scope { kind, namespace: kind.id("").namespace, name: None, labels };
            let list =
                scope.api::<DynamicObject>(self.client).list(&scope.selectors()).await.map_err(ApiError::from)?;
            let entry = |object: DynamicObject| Some((kind.id(object.metadata.name.as_ref()?), json!(object)));
            snapshot.live.extend(list.into_iter().filter_map(entry));
            self.read.insert(scope);
        }
        Ok(())
    }

    /// Makes one object as `wanted`, and returns it.
    async fn converge(&mut self, wanted: &Object, mut live: Option<Value>) -> Result<Value, Error> {
        let (kind, id) = (wanted.kind(), wanted.id());
        let (at, unwritten) = (locate(kind, id), |error| Error::Write(id.clone().into(), error));
        for _ in 0..MOST_STEPS {
            let (verb, written) = match apply::next(wanted, live.as_ref()) {
                Step::Rest => return Ok(live.unwrap_or_default()),
                Step::Wait => return Err(Error::Object(id.clone().into(), "is being deleted; see its finalizers")),
                Step::Delete => {
                    self.delete(kind, id, &live.take().unwrap_or_default()).await?;
                    continue;
                }
                Step::Create => ("created", self.objects.create(&at, wanted.body()).await),
                Step::Update(object) => ("updated", self.objects.replace(&at, &object).await),
            };
            live = match written {
                Ok(stored) => {
                    tracing::info!("{verb} {id}");
                    self.has_written = true;
                    Some(self.acknowledge(wanted, stored).await.map_err(unwritten)?)
                }
                Err(error) if error.is_conflict() || (error.is_not_found() && live.is_some()) => {
                    self.objects.get(&at).await?
                }
                Err(error) => return Err(unwritten(error)),
            };
        }
        Err(Error::Object(id.clone().into(), "is changed by something else as fast as it is put back; stop that"))
    }

    async fn acknowledge(&self, wanted: &Object, stored: Value) -> Result<Value, ApiError> {
        let Some(receipt) = apply::receipt(wanted, &stored) else { return Ok(stored) };
        let api = one(wanted.kind(), wanted.id()).api::<DynamicObject>(self.client);
        Ok(json!(api.patch(&wanted.id().name, &PatchParams::default(), &Patch::Merge(receipt)).await?))
    }

    async fn delete(&mut self, kind: Kind, id: &ObjectId, live: &Value) -> Result<(), Error> {
        let deleted = self.objects.delete(&locate(kind, id), &live["metadata"]["uid"]).await;
        deleted.map_err(|error| Error::Write(id.clone().into(), error))?;
        tracing::info!("deleted {id}");
        self.has_written = true;
        Ok(())
    }

    /// Nodes are watched only while there are few: more change nothing, and fewer show in the workloads' status.
    async fn count_nodes(&mut self, labels: Option<String>) -> Result<u32, ApiError> {
        let scope = Scope { kind: NODE, namespace: String::new(), name: None, labels };
        let nodes = scope.api::<DynamicObject>(self.client).list(&scope.selectors().limit(ENOUGH_NODES)).await?;
        let count = nodes.items.len().try_into().unwrap_or(ENOUGH_NODES);
        self.read.extend((count < ENOUGH_NODES).then_some(scope));
        Ok(count)
    }

    /// The release engine puts a missing one back, so acting on its absence would only restart the pods twice.
    async fn singleton<K: DeserializeOwned>(&mut self, kind: Kind) -> Result<K, Error> {
        let id = kind.id("cluster");
        typed(&id, self.get(kind, &id).await?.ok_or_else(|| Error::Object(id.clone().into(), "does not exist"))?)
    }

    async fn get(&mut self, kind: Kind, id: &ObjectId) -> Result<Option<Value>, ApiError> {
        self.read.insert(one(kind, id));
        self.objects.get(&locate(kind, id)).await
    }
}

fn one(kind: Kind, id: &ObjectId) -> Scope {
    Scope { kind, namespace: id.namespace.clone(), name: Some(id.name.clone()), labels: None }
}

fn locate(kind: Kind, id: &ObjectId) -> Location {
    garboard_cluster::Kind { resource: resource(kind), namespaced: kind.namespaced }.locate(&id.namespace, &id.name)
}

fn typed<K: DeserializeOwned>(id: &ObjectId, object: Value) -> Result<K, Error> {
    serde_json::from_value(object).map_err(|_| Error::Object(id.clone().into(), "does not fit its schema; correct it"))
}
