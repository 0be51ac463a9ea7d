//! Gives each namespace its ranges and its pod-security labels, both in one write.

mod labels;
mod pool;

use std::collections::{BTreeSet, HashMap};
use std::convert::Infallible;
use std::time::Duration;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use garboard_cluster::cache::Touched;
use garboard_cluster::{ApiError, Backoff, Client};
use garboard_policy::allocation::Assignment;
use garboard_policy::enforcement::Scope;
use garboard_policy::namespace::UID_RANGE;
use garboard_policy::pod_security;
use k8s_openapi::api::core::v1::Namespace;
use kube::Api;
use kube::api::{Patch, PatchParams};
use serde_json::{Value, json};
use tokio::sync::watch;
use tokio::time::{MissedTickBehavior, interval, sleep};

use self::labels::Labels;
use self::pool::Pool;
use crate::namespaces::{Entry, MANAGER, Namespaces, key};
use crate::scc::Admission;

pub(crate) const CONTROLLER: &str = "namespace-security";

const WRITES_AT_ONCE: usize = 16;

/// What the annotator has to say: nothing before it has begun, and then what is wrong, if anything.
pub(crate) type State = Option<Result<(), String>>;

/// Annotates namespaces for ever. Only the leader may.
pub(crate) async fn lead(
    client: &Client,
    namespaces: &Namespaces,
    (admission, scope): (&Admission, Option<watch::Receiver<Option<Scope>>>),
    state: &watch::Sender<State>,
) {
    let labels = Labels::new(admission, scope);
    let work = async {
        let mut retry = Backoff::new(Duration::from_millis(50), Duration::from_secs(5));
        loop {
            let Err(error) = Annotator::run(client, namespaces, &labels, state).await;
            tracing::warn!("cannot allocate ranges: {error}");
            state.send_replace(Some(Err(format!("Cannot allocate ranges: {error}"))));
            sleep(retry.fail()).await;
        }
    };
    tokio::join!(labels.follow(client), work);
}

struct Annotator<'a> {
    namespaces: &'a Namespaces,
    labels: &'a Labels<'a>,
    pool: Pool,
    /// The namespaces to look at.
    dirty: BTreeSet<String>,
    /// Those to look at again in a while, and why.
    failed: HashMap<String, String>,
    /// The version of each namespace that a write has been based on. There is nothing to add until the cache moves on.
    written: HashMap<String, String>,
}

impl<'a> Annotator<'a> {
    /// Ends if the pool cannot be read or written, after which nothing that is known of it can be relied on.
    async fn run(
        client: &Client,
        namespaces: &'a Namespaces,
        labels: &'a Labels<'a>,
        state: &watch::Sender<State>,
    ) -> Result<Infallible, ApiError> {
        let pool = Pool::load(client.clone()).await?;
        let (mut touches, mut label_touches) = (namespaces.subscribe(), labels.subscribe());
        // The cache may not yet show what the last leader wrote.
        tokio::join!(namespaces.refresh(), labels.synced());
        let mut this =
            Self { namespaces, labels, pool, dirty: BTreeSet::new(), failed: HashMap::new(), written: HashMap::new() };
        this.observe(Touched::Anything);

        let api = Api::<Namespace>::all(client.clone());
        let mut writes = FuturesUnordered::new();
        let mut retries = interval(Duration::from_secs(2));
        retries.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            this.pool.reserve().await?;
            while writes.len() < WRITES_AT_ONCE
                && let Some(name) = this.dirty.pop_first()
            {
                writes.extend(this.plan(&name).await?.map(|patch| write(&api, name, patch)));
                // A new leader looks at every namespace, and must admit pods meanwhile.
                tokio::task::coop::consume_budget().await;
            }
            let worst = this.failed.iter().min().map(|(name, why)| format!("Cannot annotate namespace {name}: {why}"));
            let current = Some(worst.map_or(Ok(()), Err));
            state.send_if_modified(|state| std::mem::replace(state, current.clone()) != current);

            tokio::select! {
                touched = touches.next() => this.observe(touched),
                touched = label_touches.next() => this.reconsider(touched),
                Some((name, outcome)) = writes.next() => this.note(name, outcome),
                _ = retries.tick(), if !this.failed.is_empty() => this.dirty.extend(this.failed.keys().cloned()),
            }
        }
    }

    fn all_names(&self) -> impl Iterator<Item = String> + use<> {
        self.namespaces.read().keys().map(|(_, name)| name.clone()).collect::<Vec<_>>().into_iter()
    }

    /// Takes in changes to namespaces.
    fn observe(&mut self, touched: Touched) {
        let names: BTreeSet<String> = match touched {
            Touched::Keys(keys) => keys.into_iter().map(|(_, name)| name).collect(),
            Touched::Anything => self.all_names().chain(self.pool.allocator.names().map(String::from)).collect(),
        };
        let namespaces = self.namespaces.read();
        for name in names {
            let entry = namespaces.get(&key(&name)).map(|entry| (entry.namespace.unpack(), entry.is_terminating));
            match entry.as_ref().map(|(namespace, is_terminating)| (namespace.annotation(UID_RANGE), *is_terminating)) {
                None | Some((None, true)) => self.pool.allocator.forget(&name),
                Some((range, _)) => self.pool.allocator.observe(&name, range),
            }
            self.dirty.insert(name);
        }
    }

    /// Takes in changes to what the labels are made from. An object outside any namespace bears on all.
    fn reconsider(&mut self, touched: Touched) {
        match touched {
            Touched::Keys(keys) if keys.iter().all(|(namespace, _)| !namespace.is_empty()) => {
                self.dirty.extend(keys.into_iter().map(|(namespace, _)| namespace));
            }
            _ => self.dirty.extend(self.all_names()),
        }
    }

    /// The patch that a namespace needs, if any.
    async fn plan(&mut self, name: &str) -> Result<Option<Value>, ApiError> {
        let entry = self.namespaces.read().get(&key(name)).filter(|entry| !entry.is_terminating).cloned();
        if entry.as_ref().is_some_and(|entry| self.written.get(name) == Some(&entry.version)) {
            return Ok(None);
        }
        self.written.remove(name);
        let Some(Entry { namespace, version, own_labels, .. }) = entry else {
            self.failed.remove(name);
            return Ok(None);
        };

        let (mut namespace, mut annotations) = (namespace.unpack(), Vec::new());
        if namespace.annotation(UID_RANGE).is_none() {
            let Assignment::Block(block) = self.pool.assign(name).await? else {
                self.failed.insert(name.into(), "uid range exceeded; delete namespaces that are not needed".into());
                return Ok(None);
            };
            annotations = block.annotations(&namespace);
            namespace.annotations.extend(annotations.iter().map(|(key, value)| (key.to_string(), value.clone())));
        }
        let changes = self.labels.changes(&namespace, &own_labels);
        annotations.extend(changes.annotation.map(|level| (pod_security::ANNOTATION, level.into())));
        if annotations.is_empty() && changes.labels.is_empty() {
            self.failed.remove(name);
            return Ok(None);
        }
        self.written.insert(name.into(), version.clone());
        let annotations = Value::from_iter(annotations);
        Ok(Some(
            json!({ "metadata": { "resourceVersion": version, "annotations": annotations, "labels": changes.labels } }),
        ))
    }

    fn note(&mut self, name: String, outcome: Result<(), ApiError>) {
        match outcome {
            // After a conflict or a deletion, as after a success, the watch brings the namespace up again.
            Err(error) if !error.is_conflict() && !error.is_not_found() => {
                self.written.remove(&name);
                if self.failed.insert(name.clone(), error.to_string()).is_none() {
                    tracing::warn!("cannot annotate namespace {name}: {error}");
                }
            }
            _ => drop(self.failed.remove(&name)),
        }
    }
}

async fn write(api: &Api<Namespace>, name: String, patch: Value) -> (String, Result<(), ApiError>) {
    let params = PatchParams { field_manager: Some(MANAGER.into()), ..Default::default() };
    let outcome = api.patch_metadata(&name, &params, &Patch::Merge(patch)).await;
    (name, outcome.map(drop).map_err(ApiError::from))
}
