//! The hosted cluster controller. It holds no object: a pass reads one cluster afresh, and asks [`garboard_hosted`]
//! what to write. Until there is a HostedCluster or a NodePool it watches nothing else.

mod mint;
mod pass;
mod pools;
mod releases;
mod site;
mod store;
mod watches;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use futures::stream::{self, FuturesUnordered};
use futures::{Stream, StreamExt};
use garboard_cluster::cache::Key;
use garboard_cluster::{Backoff, Management};
use garboard_hosted::NAMESPACE;
use tokio::sync::Notify;
use tokio::time::{Instant, sleep_until};

use self::pass::{Memory, Pass};
use self::site::Surveyor;
use self::store::Store;
use self::watches::Stir;

const RETRY: Backoff = Backoff::new(Duration::from_millis(50), Duration::from_secs(10));
/// One write stirs several watches, and a rollout many.
const GATHER: Duration = Duration::from_millis(40);
const IDLE: Duration = Duration::from_secs(3600);
const PASSES_AT_ONCE: usize = 4;

/// One cluster's place in the queue.
struct Entry {
    due: Instant,
    retry: Backoff,
    /// The namespace of its control plane, and its UID.
    known_as: [String; 2],
    /// With the pass, while one runs.
    memory: Option<Memory>,
}

impl Entry {
    fn hurry(&mut self) {
        self.due = self.due.min(Instant::now() + GATHER);
    }

    fn minds(&self, (own, _): &Key, (namespace, name): &Key) -> bool {
        let [plane, uid] = &self.known_as;
        let is_anothers = ["guest-", "tenant-"].iter().any(|start| name.starts_with(start)) && !name.ends_with(uid);
        // A pass that is under way may be making the namespace.
        let may_be_new = plane.is_empty() && self.memory.is_none();
        namespace == own || namespace == plane || may_be_new || (namespace == NAMESPACE && !is_anothers)
    }
}

/// Keeps every hosted cluster, for ever.
pub(crate) async fn run(management: &Management) {
    let mut wishes = watches::wishes(management);
    let Some(first) = wishes.next().await else { return };
    let surveyor = Surveyor::new();
    let stirs = stream::select(stream::iter([first]).chain(wishes), watches::objects(management));
    tokio::join!(surveyor.follow(management), schedule(management, &surveyor, stirs));
}

async fn schedule(management: &Management, surveyor: &Surveyor, mut stirs: impl Stream<Item = Stir> + Unpin) {
    let mut site_changes = surveyor.synced().await;
    let (store, news) = (&Store::new(management), Arc::new(Notify::new()));
    let (mut entries, mut running) = (BTreeMap::<Key, Entry>::new(), FuturesUnordered::new());
    loop {
        let now = Instant::now();
        while running.len() < PASSES_AT_ONCE {
            let waiting = entries.iter_mut().filter(|(_, entry)| entry.memory.is_some() && entry.due <= now);
            let Some((key, entry)) = waiting.min_by_key(|(_, entry)| entry.due) else { break };
            let (key, Some(mut memory)) = (key.clone(), entry.memory.take()) else { break };
            entry.due = now + IDLE;
            running.push(async move {
                let outcome = Pass { management, store, site: surveyor.site(), memory: &mut memory }.run(&key).await;
                (key, memory, outcome)
            });
        }
        let waiting = entries.values().filter(|entry| entry.memory.is_some() && running.len() < PASSES_AT_ONCE);
        let next = waiting.map(|entry| entry.due).min().unwrap_or(now + IDLE);
        tokio::select! {
            () = sleep_until(next) => {}
            _ = site_changes.next() => entries.values_mut().for_each(Entry::hurry),
            () = news.notified() => entries.values_mut().for_each(Entry::hurry),
            Some(stir) = stirs.next() => match stir {
                Stir::Cluster(key) => {
                    let memory = || Some(Memory::new(&news));
                    let entry = || Entry { due: now, retry: RETRY, known_as: Default::default(), memory: memory() };
                    entries.entry(key).or_insert_with(entry).hurry();
                }
                Stir::Object(object) => {
                    entries.iter_mut().filter(|(key, entry)| entry.minds(key, &object)).for_each(|(_, entry)| entry.hurry());
                }
                Stir::Anything => entries.values_mut().for_each(Entry::hurry),
            },
            Some((key, memory, outcome)) = running.next() => {
                let Some(entry) = entries.get_mut(&key) else { continue };
                let is_stirred = entry.due < Instant::now() + IDLE / 2;
                (entry.known_as, entry.memory) = (memory.known_as.clone(), Some(memory));
                match outcome {
                    Ok(None) if !is_stirred => drop(entries.remove(&key)),
                    Ok(pause) => (entry.retry, entry.due) = (RETRY, entry.due.min(Instant::now() + pause.unwrap_or(IDLE))),
                    // Its own writes stir the watches, which must not cut this short.
                    Err(()) => entry.due = Instant::now() + entry.retry.fail(),
                }
            }
        }
    }
}
