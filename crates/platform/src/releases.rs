//! The release engine's two loops. Both make the same [`Engine::pass`], through the same selection.

mod applier;
mod attempt;
mod engine;
mod ledger;
mod memo;
mod outside;
mod singletons;
mod updates;
mod watches;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use garboard_cluster::{Backoff, Client, Health, Reporter};
use garboard_release::apply::Context;
use garboard_release::graph::{self, Mode};
use garboard_release::{Ledger, Problem, Reason, Selection, Sources, Task};
use tokio::sync::watch;
use tokio::time::{Instant, sleep, sleep_until};

use self::applier::Applier;
use self::engine::Engine;
use self::watches::Watches;

/// Watches miss nothing; this is for the conditions that change with time alone.
const RESYNC: Duration = Duration::from_secs(180);

/// Why bootstrap has not finished.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Hindrance {
    /// The cause, in a line.
    pub message: String,
    /// Whether waiting will not help.
    pub is_final: bool,
}

impl Hindrance {
    fn of(problem: Problem) -> Self {
        Self { is_final: problem.reason == Reason::Invalid, message: problem.message }
    }
}

/// The cluster release that ClusterVersion names, and what the cluster selects of it.
#[derive(Clone)]
pub(crate) struct InForce {
    pub sources: Arc<Sources>,
    pub selection: Selection,
}

impl InForce {
    /// Returns whether that made a difference.
    fn replace(held: &mut Option<Self>, sources: &Arc<Sources>, selection: &Selection) -> bool {
        let former = held.replace(Self { sources: sources.clone(), selection: selection.clone() });
        former.is_none_or(|former| !Arc::ptr_eq(&former.sources, sources) || former.selection != *selection)
    }
}

/// Every source has had its pass, so the MachineConfigs that they bring exist.
#[derive(Clone, PartialEq, Eq)]
pub(crate) struct Applied {
    /// The cluster release's, unless an update has yet to apply all of it.
    pub version: Option<String>,
}

/// Where a cluster's releases are.
#[derive(Clone)]
pub struct Releases {
    /// What the cluster was created from.
    pub installed: Arc<Sources>,
    /// The folder for those that it has been updated to since, so that it can restart without their registry.
    /// Without one, updates are refused.
    pub store: Option<PathBuf>,
}

impl<S: Into<Arc<Sources>>> From<S> for Releases {
    fn from(installed: S) -> Self {
        Self { installed: installed.into(), store: None }
    }
}

/// Applies the platform release and creates the install-config's objects: all that `base` and `platform` need in order
/// to start. `client` must be an administrator's. It tries until it succeeds, and tells `hindered` why it has not.
pub async fn bootstrap(client: Client, releases: impl Into<Releases>, hindered: impl Fn(Vec<Hindrance>)) {
    let mut engine = Engine::new(client, releases.into());
    let began = Instant::now();
    loop {
        hindered(match engine.bootstrap_pass().await {
            Ok(problems) if problems.is_empty() => return,
            Ok(problems) => problems.into_iter().map(Hindrance::of).collect(),
            Err(error) => vec![Hindrance { is_final: error.is_final(), message: error.to_string() }],
        });
        sleep((began.elapsed() / 50).clamp(Duration::from_millis(20), Duration::from_secs(5))).await;
    }
}

/// Applies `tasks` level by level, once. It tries until it succeeds, and tells `hindered` why it has not.
pub async fn apply(client: Client, tasks: &[Task], hindered: impl Fn(Vec<Hindrance>)) {
    let (mut applier, mut ledger, began) = (Applier::new(client), Ledger::default(), Instant::now());
    let context = Context { mode: Mode::Initializing, owner: None, proxy: Default::default(), has_nodes: true };
    let stages = graph::stages(tasks, Mode::Updating);
    loop {
        applier.doubt(|_, memo| memo.problem.is_some());
        let problems = applier.run(&stages, Mode::Updating, &context, &mut ledger).await.problems;
        let faults = problems.into_iter().map(|(problem, _)| problem).filter(engine::is_fault);
        // Nobody grants a permission while this waits.
        let hindrance = |it: Problem| match it.reason {
            Reason::Forbidden => Hindrance { is_final: true, message: it.message },
            _ => Hindrance::of(it),
        };
        match Vec::from_iter(faults.map(hindrance)) {
            none if none.is_empty() => return,
            hindrances => hindered(hindrances),
        }
        sleep((began.elapsed() / 50).clamp(Duration::from_millis(50), Duration::from_secs(5))).await;
    }
}

/// Keeps every source applied, and ClusterVersion, `in_force` and `applied` true, for ever.
pub(crate) async fn keep_applied(
    client: Client,
    releases: Releases,
    reporter: &Reporter,
    in_force: &watch::Sender<Option<InForce>>,
    applied: &watch::Sender<Option<Applied>>,
) {
    let mut engine = Engine::new(client.clone(), releases);
    let mut watches = Watches::new(client);
    let mut retry = Backoff::new(Duration::from_millis(20), Duration::from_secs(5));
    let mut resync = Instant::now() + RESYNC;
    loop {
        let due = match engine.pass(reporter, in_force).await {
            Ok(()) => {
                retry.reset();
                engine.next_retry().map_or(resync, |retry| retry.min(resync))
            }
            Err(error) => {
                if error.is_final() || error.is_denial() {
                    reporter.report(Health::Unavailable(error.to_string()));
                }
                if !error.is_lost_race() {
                    tracing::warn!("{error}");
                }
                Instant::now() + retry.fail()
            }
        };
        applied.send_if_modified(|held| std::mem::replace(held, engine.applied().clone()) != *held);
        watches.cover(engine.watched());

        loop {
            tokio::select! {
                () = sleep_until(due) => break,
                () = engine.news() => break,
                changes = watches.changes() => {
                    // Every change has to be noted, so this must not stop at the first that matters.
                    if changes.iter().filter(|change| engine.note(change)).count() > 0 {
                        break;
                    }
                }
            }
        }
        if Instant::now() >= resync {
            engine.doubt_all();
            resync = Instant::now() + RESYNC;
        }
    }
}
