//! Keeps a Route for each path of each Ingress. Until there is an Ingress it watches nothing else.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Debug;
use std::time::Duration;

use futures::stream::{self, LocalBoxStream};
use futures::{FutureExt, StreamExt};
use garboard_api::route::Route;
use garboard_cluster::cache::{Change, changes};
use garboard_cluster::watch::Config;
use garboard_cluster::{ApiError, Backoff, Client, Kind, Objects};
use garboard_routes::ingress::{self, Named};
use k8s_openapi::api::core::v1::{Event, Secret, Service};
use k8s_openapi::api::networking::v1::{Ingress, IngressClass};
use kube::core::{ApiResource, PartialObjectMeta};
use kube::{Api, Resource};
use serde_json::{Value, json};

const RETRY: Backoff = Backoff::new(Duration::from_millis(100), Duration::from_secs(30));

fn kind<K: Resource<DynamicType = ()>>() -> Kind {
    Kind { resource: ApiResource::erase::<K>(&()), namespaced: K::kind(&()) != "IngressClass" }
}

/// The namespace of each change, or nothing if it may bear on all.
fn stirs<K: Resource<DynamicType = ()> + Clone + Debug + Send + 'static>(
    client: &Client,
) -> LocalBoxStream<'static, Option<String>> {
    let all = changes(Api::<PartialObjectMeta<K>>::all(client.clone()), Config::default(), |_| None::<()>);
    all.map(|change| {
        if let Change::One((namespace, _), _) = change { Some(namespace).filter(|it| !it.is_empty()) } else { None }
    })
    .boxed_local()
}

pub(crate) async fn run(client: &Client) {
    let mut ingresses = changes(Api::all(client.clone()), Config::default(), |_: PartialObjectMeta<Ingress>| Some(()));
    let mut known = BTreeMap::new();
    while known.is_empty() {
        ingresses.next().await.map(|change| change.apply(&mut known));
    }
    let others =
        [stirs::<Route>(client), stirs::<Service>(client), stirs::<Secret>(client), stirs::<IngressClass>(client)];
    let (mut others, objects) = (stream::select_all(others), Objects::new(client.clone()));
    let (mut stirred, mut retry) = (BTreeSet::from([None]), RETRY);
    loop {
        let due = |namespace: &&String| stirred.contains(&None) || stirred.contains(&Some((*namespace).clone()));
        let mut failed = BTreeSet::new();
        for namespace in BTreeSet::from_iter(known.keys().map(|(namespace, _)| namespace).filter(due)) {
            if let Err(error) = pass(&objects, namespace).await {
                if !error.is_conflict() {
                    tracing::warn!("cannot keep the Routes of the Ingresses in {namespace}: {error}");
                }
                failed.insert(Some(namespace.clone()));
            }
        }
        if failed.is_empty() {
            retry.reset();
        }
        stirred = failed;
        tokio::select! {
            Some(change) = ingresses.next() => {
                stirred.insert(if let Change::One((namespace, _), _) = &change { Some(namespace.clone()) } else { None });
                change.apply(&mut known);
            }
            Some(namespace) = others.next() => drop(stirred.insert(namespace)),
            () = tokio::time::sleep(retry.fail()), if !stirred.is_empty() => {}
        }
        stirred.extend(std::iter::from_fn(|| others.next().now_or_never().flatten()));
    }
}

async fn list<K: Resource<DynamicType = ()>>(objects: &Objects, namespace: &str) -> Result<Named, ApiError> {
    let named = |object: Value| (object["metadata"]["name"].as_str().unwrap_or_default().into(), object);
    Ok(objects.list(&kind::<K>().locate(namespace, ""), "").await?.into_iter().map(named).collect())
}

/// One Ingress's failure does not keep the others waiting.
async fn pass(objects: &Objects, namespace: &str) -> Result<(), ApiError> {
    let (ingresses, classes) = (list::<Ingress>(objects, namespace).await?, list::<IngressClass>(objects, "").await?);
    let (routes, services) = (list::<Route>(objects, namespace).await?, list::<Service>(objects, namespace).await?);
    let mut outcome = Ok(());
    for (name, object) in ingresses
        .iter()
        .filter(|(_, it)| ingress::is_managed(it, &classes) && it["metadata"]["deletionTimestamp"].is_null())
    {
        outcome = outcome.and(keep(objects, (namespace, name), object, &routes, &services).await);
    }
    outcome
}

async fn keep(
    objects: &Objects,
    (namespace, name): (&str, &str),
    object: &Value,
    routes: &Named,
    services: &Named,
) -> Result<(), ApiError> {
    let mut secrets = Named::new();
    for secret in ingress::secrets(object) {
        secrets.extend(
            objects.get(&kind::<Secret>().locate(namespace, secret)).await?.map(|found| (secret.into(), found)),
        );
    }
    let (mut wanted, mut faults) = ingress::routes(object, services, &secrets);
    let (at, own) = (
        |name: &str| kind::<Route>().locate(namespace, name),
        || routes.iter().filter(|(_, it)| ingress::owns(object, it)),
    );
    let mut writes = Vec::new();
    for (name, live) in own() {
        // A Route's age decides who has a host, so an old one is never moved to another.
        let Some(mut route) = wanted.get(name).filter(|it| it["spec"]["host"] == live["spec"]["host"]).cloned() else {
            objects.delete(&at(name), &live["metadata"]["uid"]).await?;
            continue;
        };
        wanted.remove(name);
        if (&route["spec"], &route["metadata"]["annotations"]) != (&live["spec"], &live["metadata"]["annotations"]) {
            route["metadata"]["resourceVersion"] = live["metadata"]["resourceVersion"].clone();
            writes.push(objects.replace(&at(name), &route).await.map(drop));
        }
    }
    for (name, route) in wanted {
        writes.push(objects.create(&at(&name), &route).await.map(drop));
    }
    let failures = Vec::from_iter(writes.into_iter().filter_map(Result::err));
    faults.extend(failures.iter().filter(|it| matches!(it.code(), Some(400 | 403 | 422))).map(ToString::to_string));
    let mut reported = object.clone();
    reported["status"]["loadBalancer"] = ingress::load_balancer(own().map(|(_, route)| route));
    if reported != *object {
        (reported["apiVersion"], reported["kind"]) = ("networking.k8s.io/v1".into(), "Ingress".into());
        objects.replace_status(&kind::<Ingress>().locate(namespace, name), &reported).await?;
    }
    if !faults.is_empty() {
        complain(objects, namespace, object, &faults).await?;
    }
    failures.into_iter().next().map_or(Ok(()), Err)
}

/// Once for each version of the Ingress.
async fn complain(objects: &Objects, namespace: &str, object: &Value, faults: &[String]) -> Result<(), ApiError> {
    let metadata = &object["metadata"];
    let name = format!("{}.{}", metadata["uid"].as_str().unwrap_or_default(), metadata["generation"]);
    let (at, now) = (kind::<Event>().locate(namespace, &name), jiff::Timestamp::now().strftime("%FT%TZ").to_string());
    let about = json!({ "apiVersion": "networking.k8s.io/v1", "kind": "Ingress", "namespace": namespace, "name": metadata["name"], "uid": metadata["uid"] });
    let event = json!({
        "metadata": { "name": name }, "involvedObject": about, "type": "Warning", "reason": "IncompleteIngressToRouteRules",
        "message": faults.join("; "), "firstTimestamp": now, "lastTimestamp": now,
    });
    if objects.get(&at).await?.is_none() {
        objects.create(&at, &event).await?;
    }
    Ok(())
}
