//! The pools' controller. It mirrors the cluster, asks [`garboard_machines::pools`] what to do, and writes.

mod drains;
mod events;
mod mirror;
mod renders;
mod world;
mod writer;

use std::time::Duration;

use garboard_cluster::{ApiError, Backoff, Client};
use garboard_machines::pools::{self, Plan, Snapshot};
use jiff::Timestamp;
use tokio::sync::watch::Receiver;
use tokio::time::{Instant, sleep, sleep_until, timeout, timeout_at};

use self::drains::Drains;
use self::events::Events;
use self::renders::Renders;
use self::world::World;
use crate::releases::Applied;

const RETRY: Backoff = Backoff::new(Duration::from_millis(20), Duration::from_secs(10));
const REQUEST_TIMEOUT: Duration = Duration::from_secs(70);
/// A cluster's own MachineConfigs belong in its first render, but a release engine that is stuck must not stop pools.
const RELEASES_PATIENCE: Duration = Duration::from_secs(30);
/// Changes come in bursts. A pass waits for so long a lull, but for no longer than `GATHER`.
const LULL: Duration = Duration::from_millis(10);
const GATHER: Duration = Duration::from_millis(200);
/// A pass looks at every node. Resting for each keeps the cost of many nodes' joining linear.
const REST_PER_NODE: Duration = Duration::from_micros(200);
const LONGEST_REST: Duration = Duration::from_secs(1);
const IDLE: Duration = Duration::from_secs(3600);

/// Keeps every pool's nodes on its configuration, for ever.
pub(crate) async fn run(client: &Client, mut applied: Receiver<Option<Applied>>) {
    drop(timeout(RELEASES_PATIENCE, applied.wait_for(Option::is_some)).await);
    let (mut world, mut drains, mut events) = (World::new(client), Drains::new(client), Events::new(client));
    let (mut renders, mut retry, mut release) = (Renders::default(), RETRY, None);
    loop {
        let latest = applied.borrow_and_update().clone().and_then(|applied| applied.version);
        if std::mem::replace(&mut release, latest) != release && release.is_some() {
            // The watch may not have shown all of the release's MachineConfigs yet.
            world.configs.list_again();
        }
        world.synced().await;
        let plan = decide(&world, &mut renders, &drains, release.as_deref());
        let rested = Instant::now() + REST_PER_NODE.mul_f64(world.nodes.held().len() as f64).min(LONGEST_REST);
        drains.keep(&plan.drains);
        let act = async {
            writer::write(client, &mut world, &mut renders, plan.writes).await.max(events.say(plan.notices).await)
        };
        let outcome = tokio::select! {
            outcome = act => outcome,
            never = drains.work() => match never {},
        };

        let pause = match outcome {
            Outcome::Failed => retry.fail(),
            Outcome::Advanced => Duration::ZERO,
            Outcome::Idle => {
                retry.reset();
                plan.expires.map_or(IDLE, |time| time.duration_since(Timestamp::now()).try_into().unwrap_or_default())
            }
        };
        tokio::select! {
            () = world.changed() => {}
            () = drains.changed() => {}
            Ok(()) = applied.changed() => {}
            () = sleep(pause.min(IDLE)) => {}
            () = sleep_until(renders.due().unwrap_or_else(|| Instant::now() + IDLE)) => {}
        }
        while timeout_at(rested, world.changed()).await.is_ok() && Instant::now() < rested {}
        let gather = async { while timeout(LULL, world.changed()).await.is_ok() {} };
        drop(timeout_at(Instant::now() + GATHER, gather).await);
    }
}

/// What has come of some writes. Of several, the greatest decides when the next pass is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Outcome {
    Idle,
    Failed,
    Advanced,
}

fn decide(world: &World, renders: &mut Renders, drains: &Drains, release: Option<&str>) -> Plan {
    let pools = Vec::from_iter(world.pools.held().values().cloned());
    pools::plan(&Snapshot {
        pools: &pools,
        configs: world.configs.held(),
        renders: renders.of(&pools, world.configs.held(), Instant::now()),
        nodes: world.nodes.held(),
        node_reports: world.node_reports.held(),
        drains: drains.progress(),
        operator: world.operator.held().values().next(),
        settings: world.settings.held().values().next(),
        release,
        now: Timestamp::now(),
    })
}

async fn ask<T>(request: impl Future<Output = kube::Result<T>>) -> Result<T, ApiError> {
    Ok(timeout(REQUEST_TIMEOUT, request).await??)
}
