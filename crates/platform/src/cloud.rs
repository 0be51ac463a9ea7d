//! The cloud controller operator. It reads afresh whenever a watch stirs, and asks [`garboard_cloud`] what to write.

mod pass;
mod watches;

use std::time::Duration;

use garboard_cloud::CAPABILITY;
use garboard_cluster::{Backoff, Client};
use tokio::sync::watch::Receiver;
use tokio::time::{Instant, sleep};

use self::pass::Pass;
use self::watches::Watches;
use crate::releases::InForce;

const RETRY: Backoff = Backoff::new(Duration::from_millis(50), Duration::from_secs(5));
/// Watches miss nothing in the cluster; this is for the system's certificate authorities.
const RESYNC: Duration = Duration::from_secs(3600);
/// One write stirs several watches, and a rollout many.
const GATHER: Duration = Duration::from_millis(50);

/// After so many passes in a row have had to write, the rest wait, so that a fight with another controller stays cheap.
const PROMPT_REPAIRS: u32 = 50;
const FIGHT: Duration = Duration::from_secs(5);
/// This long without a write ends a row.
const PEACE: Duration = Duration::from_secs(20);

/// Keeps the platform's cloud controllers as the release in force has them, for ever.
pub(crate) async fn run(client: &Client, mut in_force: Receiver<Option<InForce>>) {
    let mut watches = Watches::new(client.clone());
    let (mut retry, mut failing_since) = (RETRY, None);
    let (mut repairs, mut last_repair) = (0, Instant::now());
    loop {
        let is_enabled = |held: &InForce| held.selection.capabilities().enabled.contains(CAPABILITY);
        let held = in_force.borrow_and_update().clone().filter(is_enabled);
        let mut pause = RESYNC;
        if let Some(held) = held {
            let mut pass = Pass::new(client, &held);
            match pass.run(&mut failing_since).await {
                Ok(()) => {
                    retry.reset();
                    watches.keep_only(&pass.read);
                }
                Err(_) => pause = retry.fail(),
            }
            watches.add(pass.read);
            if pass.has_written {
                repairs = if last_repair.elapsed() < PEACE { repairs + 1 } else { 1 };
                last_repair = Instant::now();
                if repairs > PROMPT_REPAIRS {
                    tracing::warn!("something else keeps changing the cloud controllers' objects");
                    sleep(FIGHT).await;
                }
            }
        }
        tokio::select! {
            Ok(()) = in_force.changed() => {}
            () = sleep(pause) => {}
            () = watches.stirred(GATHER) => {}
        }
    }
}
