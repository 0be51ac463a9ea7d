//! Objects that a process owns outright, such as its webhook configurations.

use std::time::Duration;

use futures::{Stream, StreamExt};
use kube::core::{ApiResource, DynamicObject};
use kube::{Api, Client, Resource};
use serde_json::{Value, json};

use crate::{ApiError, Backoff, Kind, Objects, watch};

const RETRY: Backoff = Backoff::new(Duration::from_millis(50), Duration::from_secs(3));

/// Keeps the top-level fields of one cluster-scoped object as `wanted` last gave them, for ever.
///
/// `wanted` has to spell out the API server's defaults, or the object is written once more at every start. `kept` is
/// called with the wanted fields and the live object whenever the two have been found or made the same.
pub async fn keep<K: Resource<DynamicType = ()>>(
    client: &Client,
    name: &str,
    wanted: impl Stream<Item = Value> + Unpin,
    kept: impl Fn(&Value, &Value),
) {
    keep_at(client, ApiResource::erase::<K>(&()), ("", name), wanted, kept).await;
}

/// As [`keep`], for an object in a namespace.
pub async fn keep_in<K: Resource<DynamicType = ()>>(
    client: &Client,
    namespace: &str,
    name: &str,
    wanted: impl Stream<Item = Value> + Unpin,
) {
    keep_at(client, ApiResource::erase::<K>(&()), (namespace, name), wanted, |_, _| {}).await;
}

async fn keep_at(
    client: &Client,
    resource: ApiResource,
    (namespace, name): (&str, &str),
    mut wanted: impl Stream<Item = Value> + Unpin,
    kept: impl Fn(&Value, &Value),
) {
    let api: Api<DynamicObject> = match namespace {
        "" => Api::all_with(client.clone(), &resource),
        _ => Api::namespaced_with(client.clone(), namespace, &resource),
    };
    let mut events = watch::follow_one(api, name);
    let (objects, kind) = (Objects::new(client.clone()), Kind { resource, namespaced: !namespace.is_empty() });
    let Some(mut fields) = wanted.next().await else { return };
    let mut retry = RETRY;
    loop {
        let pause = match ensure(&objects, &kind, (namespace, name), &fields).await {
            Ok(live) => {
                kept(&fields, &live);
                retry.reset();
                Duration::from_secs(3600)
            }
            Err(error) => {
                tracing::warn!("cannot write {} {name}: {error}", kind.resource.kind);
                retry.fail()
            }
        };
        tokio::select! {
            Some(next) = wanted.next() => fields = next,
            _ = events.next() => {}
            () = tokio::time::sleep(pause) => {}
        }
    }
}

async fn ensure(
    objects: &Objects,
    kind: &Kind,
    (namespace, name): (&str, &str),
    fields: &Value,
) -> Result<Value, ApiError> {
    let (at, ApiResource { api_version, kind, .. }) = (kind.locate(namespace, name), &kind.resource);
    let live = objects.get(&at).await?;
    let blank = || json!({ "apiVersion": api_version, "kind": kind, "metadata": { "name": name } });
    let mut object = live.clone().unwrap_or_else(blank);
    if let (Some(object), Some(fields)) = (object.as_object_mut(), fields.as_object()) {
        object.extend(fields.clone());
        // The API server stores no empty list.
        object.retain(|_, value| !value.is_null() && *value != json!([]));
    }
    match live {
        Some(live) if live == object => Ok(live),
        Some(_) => objects.replace(&at, &object).await,
        None => objects.create(&at, &object).await,
    }
}
