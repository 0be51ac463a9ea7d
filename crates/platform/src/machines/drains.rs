//! Evicts nodes' pods, beside the passes.

use std::collections::{BTreeMap, BTreeSet};
use std::convert::Infallible;
use std::task::Poll;
use std::time::Duration;

use futures::StreamExt;
use futures::stream::LocalBoxStream;
use garboard_cluster::{ApiError, Backoff, Client};
use garboard_machines::pools::drain::{self, Progress, Stage};
use jiff::Timestamp;
use k8s_openapi::api::core::v1::Pod;
use kube::api::{ListParams, PostParams};
use kube::core::PartialObjectMeta;
use kube::{Api, ResourceExt};
use serde_json::{Value, json};
use tokio::time::sleep;

use super::ask;

/// Between two looks at a node's pods within an attempt.
const PACE: Backoff = Backoff::new(Duration::from_millis(50), Duration::from_secs(5));
const EVICTIONS_AT_ONCE: usize = 8;

pub(super) struct Drains {
    client: Client,
    running: BTreeMap<String, (Timestamp, LocalBoxStream<'static, Option<Progress>>)>,
    progress: BTreeMap<String, Progress>,
    has_news: bool,
}

impl Drains {
    pub(super) fn new(client: &Client) -> Self {
        Self { client: client.clone(), running: BTreeMap::new(), progress: BTreeMap::new(), has_news: false }
    }

    pub(super) fn progress(&self) -> &BTreeMap<String, Progress> {
        &self.progress
    }

    /// Runs just these drains from now on.
    pub(super) fn keep(&mut self, wanted: &BTreeMap<String, Timestamp>) {
        self.running.retain(|node, (began, _)| wanted.get(node) == Some(began));
        self.progress.retain(|node, _| self.running.contains_key(node));
        for (node, &began) in wanted {
            self.running.entry(node.clone()).or_insert_with(|| {
                let drain = Drain { client: self.client.clone(), node: node.clone(), began, pods: None, pace: PACE };
                let rounds = futures::stream::unfold(Some(drain), async |drain| {
                    let mut drain = drain?;
                    let progress = drain.round().await;
                    let is_over = progress == Some(Progress::Empty);
                    Some((progress, (!is_over).then_some(drain)))
                });
                (began, rounds.fuse().boxed_local())
            });
        }
    }

    /// Drives the drains until the progress of one has changed. Cancelling it loses nothing.
    pub(super) async fn changed(&mut self) {
        if !self.has_news {
            self.advance().await;
        }
        self.has_news = false;
    }

    /// Drives the drains, and leaves the news for [`Self::changed`].
    pub(super) async fn work(&mut self) -> Infallible {
        loop {
            self.advance().await;
            self.has_news = true;
        }
    }

    async fn advance(&mut self) {
        std::future::poll_fn(|context| {
            let mut poll = Poll::Pending;
            for (node, (_, rounds)) in &mut self.running {
                while let Poll::Ready(Some(progress)) = rounds.poll_next_unpin(context) {
                    if self.progress.get(node) != progress.as_ref() {
                        self.progress.remove(node);
                        self.progress.extend(progress.map(|progress| (node.clone(), progress)));
                        poll = Poll::Ready(());
                    }
                }
            }
            poll
        })
        .await;
    }
}

struct Drain {
    client: Client,
    node: String,
    began: Timestamp,
    /// The UIDs of those that this attempt found. A pod that tolerates the cordon may be replaced on the same node.
    pods: Option<BTreeSet<String>>,
    pace: Backoff,
}

impl Drain {
    /// Waits for its turn, and evicts once more. There is nothing to say while pods are only on their way out.
    async fn round(&mut self) -> Option<Progress> {
        sleep(self.pace.fail()).await;
        if let Stage::Rest(left) = drain::stage(Timestamp::now().duration_since(self.began)) {
            sleep(left.unsigned_abs()).await;
            (self.pods, self.pace) = (None, PACE);
        }
        let (api, on_node) =
            (Api::<PartialObjectMeta<Pod>>::all(self.client.clone()), format!("spec.nodeName={}", self.node));
        let mut pods = match ask(api.list(&ListParams::default().fields(&on_node))).await {
            Ok(list) => list.items,
            Err(error) => return Some(Progress::Held(format!("cannot list its pods: {error}"))),
        };
        pods.retain(|pod| drain::must_leave(&pod.metadata));
        let found = self.pods.get_or_insert_with(|| pods.iter().filter_map(ResourceExt::uid).collect());
        pods.retain(|pod| pod.uid().is_some_and(|uid| found.contains(&uid)));
        if pods.is_empty() {
            return Some(Progress::Empty);
        }
        let staying = pods.iter().filter(|pod| pod.metadata.deletion_timestamp.is_none());
        let evictions = futures::stream::iter(staying).map(|pod| self.evict(pod)).buffered(EVICTIONS_AT_ONCE);
        evictions.collect::<Vec<_>>().await.into_iter().flatten().next().map(Progress::Held)
    }

    /// Returns the refusal, if there is one.
    async fn evict(&self, pod: &PartialObjectMeta<Pod>) -> Option<String> {
        let (namespace, name) = (pod.namespace().unwrap_or_default(), pod.name_any());
        let eviction = json!({
            "apiVersion": "policy/v1",
            "kind": "Eviction",
            "metadata": { "namespace": namespace, "name": name },
            "deleteOptions": { "preconditions": { "uid": pod.uid() } },
        });
        let (api, parameters) = (Api::<Pod>::namespaced(self.client.clone(), &namespace), PostParams::default());
        let answer: Result<Value, ApiError> =
            ask(api.create_subresource("eviction", &name, &parameters, &eviction)).await;
        let error = answer.err().filter(|error| !error.is_not_found() && !error.is_conflict())?;
        Some(format!("pod {namespace}/{name} cannot be evicted: {}", error.to_string().trim_end_matches('.')))
    }
}
