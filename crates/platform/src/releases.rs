//! The release engine's two loops. Both make the same [`Engine::pass`], through the same selection.

mod applier;
mod attempt;
mod engine;
mod ledger;
mod memo;
mod watches;

use std::sync::Arc;
use std::time::Duration;

use garboard_cluster::{Backoff, Client, Health, Reporter};
use garboard_release::{Reason, Selection, Sources};
use tokio::sync::watch;
use tokio::time::{Instant, sleep, sleep_until};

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

/// The cluster release that ClusterVersion names, and what the cluster selects of it.
#[derive(Clone)]
pub(crate) struct InForce {
    pub sources: Arc<Sources>,
    pub selection: Selection,
}

/// Applies the platform release and creates the install-config's objects: all that `base` and `platform` need in order
/// to start. `client` must be an administrator's. It tries until it succeeds, and tells `hindered` why it has not.
pub async fn bootstrap(client: Client, sources: Arc<Sources>, hindered: impl Fn(Vec<Hindrance>)) {
    let mut engine = Engine::new(client, sources);
    let began = Instant::now();
    loop {
        hindered(match engine.bootstrap_pass().await {
            Ok(problems) if problems.is_empty() => return,
            Ok(problems) => problems
                .into_iter()
                .map(|problem| Hindrance { is_final: problem.reason == Reason::Invalid, message: problem.message })
                .collect(),
            Err(error) => vec![Hindrance { is_final: error.is_final(), message: error.to_string() }],
        });
        sleep((began.elapsed() / 50).clamp(Duration::from_millis(20), Duration::from_secs(5))).await;
    }
}

/// Keeps every source applied, and ClusterVersion and `in_force` true, for ever.
pub(crate) async fn keep_applied(
    client: Client,
    sources: Arc<Sources>,
    reporter: &Reporter,
    in_force: &watch::Sender<Option<InForce>>,
) {
    let mut engine = Engine::new(client.clone(), sources);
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
        watches.cover(engine.watched());

        loop {
            tokio::select! {
                () = sleep_until(due) => break,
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
