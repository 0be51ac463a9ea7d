//! One pass over a cluster: read its wishes, apply what they select, report.

use std::collections::HashSet;
use std::fmt::Debug;
use std::sync::Arc;

use garboard_api::config::{ClusterVersion, ClusterVersionStatus, FeatureGate, Proxy};
use garboard_cluster::{ApiError, Client, Health, Reporter};
use garboard_release::apply::{self, Context, Owner};
use garboard_release::capability::UnknownName;
use garboard_release::graph::{self, Mode};
use garboard_release::status::{self, Progress};
use garboard_release::{Ledger, LedgerError, Live, NAMESPACE, Problem, Source, Sources, Task, Work};
use jiff::Timestamp;
use k8s_openapi::api::core::v1::Node;
use kube::api::{ListParams, PostParams};
use kube::core::ApiResource;
use kube::{Api, Resource};
use serde::de::DeserializeOwned;
use tokio::sync::watch;
use tokio::time::Instant;

use super::InForce;
use super::applier::{Applier, Tally};
use super::ledger::{LEDGER, LedgerStore};
use super::watches::{Change, Target};

/// A pass could not be finished.
#[derive(Debug, thiserror::Error)]
pub(super) enum Error {
    #[error("cannot apply the releases: {0}")]
    Api(#[from] ApiError),
    #[error("cannot read ConfigMap {NAMESPACE}/{LEDGER}: {0}")]
    Ledger(#[from] LedgerError),
    #[error("cannot tell what ClusterVersion and FeatureGate select: {0}")]
    Selection(#[from] UnknownName),
}

impl Error {
    /// Whether it lasts until somebody acts.
    pub(super) fn is_final(&self) -> bool {
        !matches!(self, Self::Api(_))
    }

    /// Whether the applier has lost its permissions.
    pub(super) fn is_denial(&self) -> bool {
        matches!(self, Self::Api(error) if matches!(error.code(), Some(401 | 403)))
    }

    pub(super) fn is_lost_race(&self) -> bool {
        matches!(self, Self::Api(error) if error.is_conflict())
    }
}

/// What a pass starts from.
struct Start {
    version: Option<ClusterVersion>,
    features: Option<FeatureGate>,
    work: Work,
    context: Context,
}

pub(super) struct Engine {
    client: Client,
    sources: Arc<Sources>,
    applier: Applier,
    ledger: Ledger,
    store: LedgerStore,
    /// The work and context under which the applier's memos were made.
    basis: Option<(String, Context)>,
    targets: HashSet<Target>,
}

/// The kinds that [`Engine::start`] reads.
fn inputs() -> [ApiResource; 3] {
    [
        ApiResource::erase::<ClusterVersion>(&()),
        ApiResource::erase::<FeatureGate>(&()),
        ApiResource::erase::<Proxy>(&()),
    ]
}

impl Engine {
    pub(super) fn new(client: Client, sources: Arc<Sources>) -> Self {
        let (applier, store) = (Applier::new(client.clone()), LedgerStore::new(client.clone()));
        Self { client, sources, applier, ledger: Ledger::default(), store, basis: None, targets: HashSet::new() }
    }

    /// Applies the foundation alone, and returns what keeps it from being applied.
    pub(super) async fn bootstrap_pass(&mut self) -> Result<Vec<Problem>, Error> {
        // Nothing is watched during bootstrap, so nothing else would say that a problem has passed.
        self.applier.doubt(|_, memo| memo.problem.is_some());
        let start = self.start().await?;
        let faults: Vec<Problem> = faults(&self.apply_foundation(&start).await).cloned().collect();
        if faults.is_empty() {
            self.store.save(&self.ledger).await?;
        }
        Ok(faults)
    }

    /// Applies everything and reports on it.
    pub(super) async fn pass(
        &mut self,
        reporter: &Reporter,
        in_force: &watch::Sender<Option<InForce>>,
    ) -> Result<(), Error> {
        let start = self.start().await?;
        let outcome = self.apply_all(&start, reporter, in_force).await;
        self.applier.end_pass();
        let is_kept = |task: &&Task| task.source != Source::Extra || !self.ledger.was_created(task.manifest.id());
        let tasks = start.work.tasks().filter(is_kept).filter_map(|task| self.applier.target(task));
        let inputs = inputs().map(|resource| Target { resource, namespace: None });
        self.targets = tasks.chain(inputs).chain([LedgerStore::target()]).collect();
        outcome
    }

    async fn apply_all(
        &mut self,
        start: &Start,
        reporter: &Reporter,
        in_force: &watch::Sender<Option<InForce>>,
    ) -> Result<(), Error> {
        let Start { work, context, .. } = start;
        let foundation = self.apply_foundation(start).await;
        let health = match faults(&foundation).next() {
            Some(fault) => Health::Degraded(fault.message.clone()),
            None => Health::Working("The platform release is applied".into()),
        };
        // If either was missing it has just been created, and its watch starts the next pass.
        let (Some(version), Some(features)) = (&start.version, &start.features) else {
            reporter.report(health);
            return Ok(());
        };

        // Capabilities are stored before any object is created under them, so that a crash cannot forget one.
        let sources = self.sources.clone();
        let announced = status::announced(version, sources.release(), work, context.mode, Timestamp::now());
        let version = self.write_status(version.clone(), announced).await?;
        self.write_gates(features, work).await?;
        self.ledger.begin(sources.release(), work);
        in_force.send_if_modified(|held| {
            let is_same = |held: &InForce| Arc::ptr_eq(&held.sources, &sources) && held.selection == work.selection;
            !held
                .replace(InForce { sources: sources.clone(), selection: work.selection.clone() })
                .as_ref()
                .is_some_and(is_same)
        });
        reporter.report(health);

        let tallies = [foundation, self.apply_extra(start).await, self.apply_cluster_release(start).await];
        let progress = Progress {
            mode: context.mode,
            total: work.tasks().count(),
            done: tallies.iter().map(|tally| tally.done).sum(),
            problems: tallies.into_iter().flat_map(|tally| tally.problems).collect(),
        };
        if context.mode == Mode::Reconciling || progress.is_complete() {
            self.ledger.complete(work);
        }
        self.store.save(&self.ledger).await?;
        let reported = status::reported(version.status.clone().unwrap_or_default(), &progress, Timestamp::now());
        self.write_status(version, reported).await?;
        Ok(())
    }

    async fn start(&mut self) -> Result<Start, Error> {
        self.store.load_once(&mut self.ledger).await?;
        let (version, features, proxy) = futures::try_join!(
            self.read::<ClusterVersion>("version"),
            self.read::<FeatureGate>("cluster"),
            self.read::<Proxy>("cluster"),
        )?;
        let live = Live { version: version.as_ref(), features: features.as_ref() };
        let work = self.sources.work(self.sources.selection(live, &self.ledger)?);
        let status = version.as_ref().and_then(|version| version.status.clone()).unwrap_or_default();
        let context = Context {
            mode: Mode::of(&status, &self.ledger, self.sources.release(), &work),
            owner: version.as_ref().and_then(|version| version.metadata.uid.clone()).map(|uid| Owner { uid }),
            proxy: proxy.and_then(|proxy| proxy.status).unwrap_or_default().into(),
            has_nodes: self.has_nodes().await?,
        };
        match self.basis.replace((work.fingerprint.clone(), context.clone())) {
            Some((fingerprint, former)) if fingerprint == work.fingerprint => {
                if former != context {
                    self.applier.doubt_tasks(work.tasks().filter(|task| apply::minds_context(task)));
                }
            }
            _ => self.doubt_all(),
        }
        Ok(Start { version, features, work, context })
    }

    /// The platform release and the install-config's objects. Nothing in them waits for an update's levels.
    async fn apply_foundation(&mut self, Start { work, context, .. }: &Start) -> Tally {
        let mut stages = graph::stages(&work.platform, Mode::Initializing);
        stages.extend(graph::unordered(&work.config));
        self.applier.run(&stages, Mode::Reconciling, context, &mut self.ledger).await
    }

    /// In path order, and before the cluster release, so that they win over its create-only objects.
    async fn apply_extra(&mut self, Start { work, context, .. }: &Start) -> Tally {
        let pending: Vec<&Task> =
            work.extra.iter().filter(|task| !self.ledger.was_created(task.manifest.id())).collect();
        let created = work.extra.len() - pending.len();
        let tally = self.applier.run(&[vec![pending]], Mode::Reconciling, context, &mut self.ledger).await;
        Tally { done: tally.done + created, ..tally }
    }

    async fn apply_cluster_release(&mut self, Start { work, context, .. }: &Start) -> Tally {
        let extra = work.extra.iter().map(|task| task.manifest.id());
        let pending: HashSet<_> = extra.filter(|id| !self.ledger.was_created(id)).collect();
        let tasks = || work.cluster.iter().filter(|task| !pending.contains(task.manifest.id()));
        if context.mode == Mode::Updating {
            // Operators of later levels show up at once, so that people can see what is to come.
            let operators = graph::unordered(tasks().filter(|task| task.manifest.id().is_cluster_operator()));
            self.applier.run(&operators, Mode::Reconciling, context, &mut self.ledger).await;
        }
        self.applier.run(&graph::stages(tasks(), context.mode), context.mode, context, &mut self.ledger).await
    }

    /// A singleton, unless it is missing or on its way out.
    async fn read<K>(&self, name: &str) -> Result<Option<K>, ApiError>
    where
        K: Resource<DynamicType = ()> + Clone + DeserializeOwned + Debug,
    {
        match Api::<K>::all(self.client.clone()).get(name).await.map_err(ApiError::from) {
            Err(error) if error.is_not_found() => Ok(None),
            object => Ok(Some(object?).filter(|object| object.meta().deletion_timestamp.is_none())),
        }
    }

    async fn has_nodes(&self) -> Result<bool, ApiError> {
        let nodes = Api::<Node>::all(self.client.clone()).list_metadata(&ListParams::default().limit(1)).await?;
        Ok(!nodes.items.is_empty())
    }

    async fn write_status(
        &self,
        mut version: ClusterVersion,
        status: ClusterVersionStatus,
    ) -> Result<ClusterVersion, ApiError> {
        if version.status.as_ref() == Some(&status) {
            return Ok(version);
        }
        version.status = Some(status);
        Ok(Api::all(self.client.clone()).replace_status("version", &PostParams::default(), &version).await?)
    }

    async fn write_gates(&self, features: &FeatureGate, work: &Work) -> Result<(), ApiError> {
        let status = Some(status::feature_gates(features, self.sources.release(), work));
        if features.status != status {
            let features = FeatureGate { status, ..features.clone() };
            Api::<FeatureGate>::all(self.client.clone())
                .replace_status("cluster", &PostParams::default(), &features)
                .await?;
        }
        Ok(())
    }

    /// Takes in what a watch saw. Returns whether a pass is needed.
    pub(super) fn note(&mut self, change: &Change) -> bool {
        let (group, kind) = match change {
            Change::Object { id, .. } => id.group_kind(),
            Change::Listed { group, kind, .. } => (group.as_str(), kind.as_str()),
        };
        let is_input = group == "config.openshift.io" && inputs().iter().any(|input| input.kind == kind);
        self.applier.note(change) | self.store.note(change) | is_input
    }

    pub(super) fn doubt_all(&mut self) {
        self.applier.doubt(|_, _| true);
    }

    pub(super) fn next_retry(&self) -> Option<Instant> {
        self.applier.next_due()
    }

    pub(super) fn watched(&self) -> &HashSet<Target> {
        &self.targets
    }
}

/// The foundation's own problems. Its operators' health is for them to report, once they run on it.
fn faults(foundation: &Tally) -> impl Iterator<Item = &Problem> {
    let problems = foundation.problems.iter().map(|(problem, _)| problem);
    problems.filter(|problem| !problem.id.is_cluster_operator() || problem.is_worth_retrying())
}
