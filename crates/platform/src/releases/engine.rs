//! One pass over a cluster: read its wishes, apply what they select, report.

use std::collections::HashSet;
use std::sync::Arc;

use garboard_api::config::{ClusterVersion, ClusterVersionStatus, FeatureGate};
use garboard_cluster::{ApiError, Client, Health, Reporter};
use garboard_release::apply::{self, Context, Owner};
use garboard_release::capability::UnknownName;
use garboard_release::graph::{self, Mode};
use garboard_release::status::{self, Progress};
use garboard_release::{Ledger, LedgerError, Live, NAMESPACE, Problem, Release, Source, Sources, Task, Work};
use jiff::Timestamp;
use tokio::sync::watch;
use tokio::time::Instant;

use super::applier::{Applier, Tally};
use super::ledger::{LEDGER, LedgerStore};
use super::singletons::Singletons;
use super::updates::Updates;
use super::watches::{Change, Target};
use super::{Applied, InForce, Releases};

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
    sources: Arc<Sources>,
    /// Why `sources` lacks the cluster release, if it does.
    stranded: Option<String>,
    work: Work,
    context: Context,
}

pub(super) struct Engine {
    singletons: Singletons,
    updates: Updates,
    applier: Applier,
    ledger: Ledger,
    store: LedgerStore,
    /// The work and context under which the applier's memos were made.
    basis: Option<(String, Context)>,
    targets: HashSet<Target>,
    applied: Option<Applied>,
}

impl Engine {
    pub(super) fn new(client: Client, releases: Releases) -> Self {
        Self {
            singletons: Singletons(client.clone()),
            updates: Updates::new(client.clone(), releases),
            applier: Applier::new(client.clone()),
            ledger: Ledger::default(),
            store: LedgerStore::new(client),
            basis: None,
            targets: HashSet::new(),
            applied: None,
        }
    }

    /// Applies the foundation alone, and returns what keeps it from being applied.
    pub(super) async fn bootstrap_pass(&mut self) -> Result<Vec<Problem>, Error> {
        // Nothing is watched during bootstrap, so nothing else would say that a problem has passed.
        self.applier.doubt(|_, memo| memo.problem.is_some());
        let start = self.start().await?;
        self.applier.is_cluster_new = !self.store.exists() && start.version.is_none();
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
        let inputs = Singletons::kinds().map(|resource| Target { resource, namespace: None });
        self.targets = tasks.chain(inputs).chain(Updates::watched()).chain([LedgerStore::target()]).collect();
        outcome
    }

    async fn apply_all(
        &mut self,
        start: &Start,
        reporter: &Reporter,
        in_force: &watch::Sender<Option<InForce>>,
    ) -> Result<(), Error> {
        let Start { sources, work, context, .. } = start;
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

        if let Some(cause) = &start.stranded {
            reporter.report(Health::Degraded(format!("The cluster release cannot be had: {cause}")));
            self.applied = Some(Applied { version: None });
            return self.answer(start, version.clone(), status::stranded(version, cause, Timestamp::now())).await;
        }

        // Capabilities are stored before any object is created under them, so that a crash cannot forget one.
        let announced = status::announced(version, sources.release(), work, context.mode, Timestamp::now());
        let version = self.singletons.write_status(version.clone(), announced).await?;
        self.singletons.write_gates(features, status::feature_gates(features, sources.release(), work)).await?;
        self.ledger.begin(sources.release(), work);
        in_force.send_if_modified(|held| InForce::replace(held, sources, &work.selection));
        reporter.report(health);

        let tallies = [foundation, self.apply_extra(start).await, self.apply_cluster_release(start).await];
        let readiness = self.updates.readiness(self.applier.leaving(&work.cluster)).await?;
        let (status, now) = (version.status.clone().unwrap_or_default(), Timestamp::now());
        let mut progress = Progress {
            mode: context.mode,
            total: work.tasks().count(),
            done: tallies.iter().map(|tally| tally.done).sum(),
            problems: tallies.into_iter().flat_map(|tally| tally.problems).collect(),
        };
        let is_whole = context.mode != Mode::Updating || progress.is_complete();
        self.applied = Some(Applied { version: is_whole.then(|| sources.release().version().to_string()) });
        // The pools come last, since the release may bring MachineConfigs.
        let pools = readiness.awaited_pools(&status, now).filter(|_| is_whole);
        for awaited in readiness.awaited_cloud(&status, now).into_iter().chain(pools) {
            progress.total += 1;
            progress.problems.push(awaited);
        }
        if context.mode == Mode::Reconciling || progress.is_complete() {
            self.ledger.complete(work);
        }
        self.store.save(&self.ledger).await?;
        let mut status = status::reported(status, &progress, now);
        readiness.report(&version.spec, &mut status, now);
        self.answer(start, version, status).await
    }

    /// Writes `status` with the answers to the spec's wishes for advice and for an update.
    ///
    /// This comes last in a pass, so that the ledger knows what the old release had before a new one is accepted.
    async fn answer(
        &mut self,
        start: &Start,
        version: ClusterVersion,
        mut status: ClusterVersionStatus,
    ) -> Result<(), Error> {
        let now = Timestamp::now();
        self.updates.advise(&version.spec, &mut status, now);
        let Some((sources, acceptance)) = self.updates.consider(&version.spec, &mut status, &start.work, now) else {
            return Ok(self.singletons.write_status(version, status).await.map(drop)?);
        };
        let latest = ClusterVersion { status: Some(status), ..version.clone() };
        let live = Live { version: Some(&latest), features: start.features.as_ref() };
        let work = sources.work(sources.selection(live, &self.ledger)?);
        let status = status::accepted(&latest, sources.release(), &work, &acceptance, now);
        self.singletons.write_status(version, status.clone()).await?;
        tracing::info!("accepted the update to {}", status.desired.image);
        self.updates.prune(&status).await;
        Ok(())
    }

    async fn start(&mut self) -> Result<Start, Error> {
        self.store.load_once(&mut self.ledger).await?;
        let (version, features, proxy) = self.singletons.read().await?;
        let status = version.as_ref().and_then(|version| version.status.clone()).unwrap_or_default();
        let image = Some(&*status.desired.image).filter(|image| !image.is_empty()).unwrap_or(self.ledger.release());
        let (sources, stranded) = match self.updates.in_force(image).await {
            Ok(sources) => (sources, None),
            Err(cause) => {
                let installed = self.updates.installed();
                let version = status.desired.version.parse().unwrap_or_else(|_| installed.release().version().clone());
                (Arc::new(installed.moved_to(Release::empty(version))), Some(cause))
            }
        };
        let live = Live { version: version.as_ref(), features: features.as_ref() };
        let work = sources.work(sources.selection(live, &self.ledger)?);
        let context = Context {
            mode: Mode::of(&status, &self.ledger, sources.release(), &work),
            owner: version.as_ref().and_then(|version| version.metadata.uid.clone()).map(|uid| Owner { uid }),
            proxy: proxy.and_then(|proxy| proxy.status).unwrap_or_default().into(),
            has_nodes: self.singletons.has_nodes().await?,
        };
        match self.basis.replace((work.fingerprint.clone(), context.clone())) {
            Some((fingerprint, former)) if fingerprint == work.fingerprint => {
                if former != context {
                    self.applier.doubt_tasks(work.tasks().filter(|task| apply::minds_context(task)));
                }
            }
            _ => self.doubt_all(),
        }
        Ok(Start { version, features, sources, stranded, work, context })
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

    /// Takes in what a watch saw. Returns whether a pass is needed.
    pub(super) fn note(&mut self, change: &Change) -> bool {
        let (group, kind) = match change {
            Change::Object { id, .. } => id.group_kind(),
            Change::Listed { group, kind, .. } => (group.as_str(), kind.as_str()),
        };
        let is_input = group == "config.openshift.io" && Singletons::kinds().iter().any(|input| input.kind == kind);
        let bears_on_updates = match change {
            Change::Object { id, .. } => self.updates.note(id),
            Change::Listed { .. } => Updates::watched().iter().any(|target| target.resource.kind == kind),
        };
        self.applier.note(change) | self.store.note(change) | is_input | bears_on_updates
    }

    /// Returns when something has come from outside the cluster that calls for a pass.
    pub(super) async fn news(&self) {
        self.updates.news().await;
    }

    pub(super) fn applied(&self) -> &Option<Applied> {
        &self.applied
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

fn faults(foundation: &Tally) -> impl Iterator<Item = &Problem> {
    foundation.problems.iter().map(|(problem, _)| problem).filter(|problem| is_fault(problem))
}

/// Whether it is the foundation's own problem. Its operators' health is for them to report, once they run on it.
pub(super) fn is_fault(problem: &Problem) -> bool {
    !problem.id.is_cluster_operator() || problem.is_worth_retrying()
}
