//! Reads and writes a hosted cluster's objects in the management cluster.

use futures::future::try_join_all;
use garboard_cloud::apply::{self, Step};
use garboard_cluster::{ApiError, Location, Management, Objects};
use garboard_hosted::object::{ASIDE, Id, Kind, Live, Object};
use k8s_openapi::api::core::v1::Secret;
use kube::Api;
use kube::api::ListParams;
use kube::core::{ApiResource, GroupVersionKind};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

/// A pass could not be finished. Another may be.
#[derive(Debug, thiserror::Error)]
pub(super) enum Error {
    #[error(transparent)]
    Read(#[from] ApiError),
    #[error("cannot write {0}: {1}")]
    Write(Box<Id>, ApiError),
    #[error("{0} {1}")]
    Object(Box<Id>, &'static str),
}

impl Error {
    /// What was planned from an older state is never forced through: it might replace a key that is in use.
    pub fn is_lost_race(&self) -> bool {
        matches!(self, Self::Write(_, error) if error.is_conflict())
    }
}

pub(super) fn resource(kind: Kind) -> ApiResource {
    let (group, version) = kind.api_version.rsplit_once('/').unwrap_or(("", kind.api_version));
    ApiResource::from_gvk_with_plural(&GroupVersionKind::gvk(group, version, kind.name), kind.plural)
}

fn locate(Id { kind, namespace, name }: &Id) -> Location {
    garboard_cluster::Kind { resource: resource(*kind), namespaced: *kind != Kind::NAMESPACE }.locate(namespace, name)
}

fn unwritten(id: &Id) -> impl Fn(ApiError) -> Error {
    |error| Error::Write(id.clone().into(), error)
}

pub(super) fn typed<K: DeserializeOwned>(id: &Id, object: Value) -> Result<K, Error> {
    serde_json::from_value(object).map_err(|_| Error::Object(id.clone().into(), "does not fit its schema; correct it"))
}

pub(super) struct Store {
    management: Management,
    objects: Objects,
}

impl Store {
    pub fn new(management: &Management) -> Self {
        Self { management: management.clone(), objects: Objects::new(management.client()) }
    }

    pub async fn get(&self, id: &Id) -> Result<Option<Value>, ApiError> {
        self.objects.get(&locate(id)).await
    }

    pub async fn list(&self, kind: Kind, namespace: &str, labels: &str) -> Result<Vec<(Id, Value)>, ApiError> {
        let objects = self.objects.list(&locate(&Id::new(kind, namespace, "")), labels).await?;
        let id = |object: &Value| Id::new(kind, namespace, object["metadata"]["name"].as_str().unwrap_or_default());
        Ok(objects.into_iter().map(|object| (id(&object), without_history(object))).collect())
    }

    /// All of `namespaces`, and the `single` objects. Of a release's files only the metadata is read.
    pub async fn read(&self, namespaces: &[&str], single: Vec<Id>) -> Result<Live, ApiError> {
        let whole = &format!("!{ASIDE}");
        let lists = namespaces.iter().flat_map(|namespace| Kind::WRITTEN.map(|kind| self.list(kind, namespace, whole)));
        let single =
            single.into_iter().map(async |id| Ok::<_, ApiError>(self.get(&id).await?.map(|object| (id, object))));
        let aside =
            namespaces.iter().filter(|name| **name != garboard_hosted::NAMESPACE).map(|name| self.release_parts(name));
        let (lists, single, aside) =
            futures::try_join!(try_join_all(lists), try_join_all(single), try_join_all(aside))?;
        Ok(Live(lists.into_iter().chain(aside).flatten().chain(single.into_iter().flatten()).collect()))
    }

    async fn release_parts(&self, namespace: &str) -> Result<Vec<(Id, Value)>, ApiError> {
        let secrets = Api::<Secret>::namespaced(self.management.client(), namespace);
        let parts = secrets.list_metadata(&ListParams::default().labels(ASIDE)).await?.into_iter();
        Ok(parts
            .filter_map(|part| Some((Id::new(Kind::SECRET, namespace, part.metadata.name.as_ref()?), json!(part))))
            .collect())
    }

    /// Brings `live` a step nearer to `wanted`. Those of one kind that follow each other go side by side.
    /// Returns whether anything was written.
    pub async fn converge(&self, wanted: &[Object], live: &mut Live) -> Result<bool, Error> {
        let mut has_written = false;
        for alike in wanted.chunk_by(|first, next| first.id.kind == next.id.kind) {
            let written = try_join_all(alike.iter().map(|object| self.step(object, live.0.get(&object.id)))).await?;
            for (object, stored) in alike.iter().zip(written).filter_map(|(object, stored)| Some((object, stored?))) {
                has_written = true;
                live.0.insert(object.id.clone(), without_history(stored));
            }
        }
        Ok(has_written)
    }

    /// Gives the object if it was written.
    async fn step(&self, wanted: &Object, live: Option<&Value>) -> Result<Option<Value>, Error> {
        let (id, at) = (&wanted.id, locate(&wanted.id));
        let (verb, stored) = match apply::next_for(wanted.body(), live) {
            Step::Rest => return Ok(None),
            Step::Wait => return Err(Error::Object(id.clone().into(), "is being deleted; see its finalizers")),
            // Somebody has made it immutable, perhaps to protect a key.
            Step::Delete
                if live.is_some_and(|live| live.get("data").is_some_and(|data| *data == wanted.body()["data"])) =>
            {
                return Ok(None);
            }
            Step::Delete => {
                self.delete(id, live.unwrap_or(&Value::Null)).await?;
                ("replaced", self.objects.create(&at, wanted.body()).await)
            }
            Step::Create => ("created", self.objects.create(&at, wanted.body()).await),
            Step::Update(object) => ("updated", self.objects.replace(&at, &object).await),
        };
        let stored = stored.map_err(unwritten(id))?;
        if id.kind.is_workload() || live.is_some() {
            tracing::info!("{verb} {id}");
        }
        match apply::receipt_for(wanted.body(), &stored) {
            Some(receipt) => self.merge(id, &receipt).await.map(Some),
            None => Ok(Some(stored)),
        }
    }

    pub async fn merge(&self, id: &Id, patch: &Value) -> Result<Value, Error> {
        self.objects.merge(&locate(id), patch).await.map_err(unwritten(id))
    }

    /// `object` is the whole of it, as it was read but for its status.
    pub async fn replace_status(&self, id: &Id, object: &Value) -> Result<(), Error> {
        self.objects.replace_status(&locate(id), object).await.map(drop).map_err(unwritten(id))
    }

    /// Unless it is on its way out.
    pub async fn delete(&self, id: &Id, live: &Value) -> Result<(), Error> {
        if live["metadata"]["deletionTimestamp"].is_null() {
            self.objects.delete(&locate(id), &live["metadata"]["uid"]).await.map_err(unwritten(id))?;
            tracing::info!("deleted {id}");
        }
        Ok(())
    }
}

/// It is most of an object's size, and an update that leaves it out keeps it.
fn without_history(mut object: Value) -> Value {
    object.get_mut("metadata").and_then(Value::as_object_mut).map(|metadata| metadata.remove("managedFields"));
    object
}
