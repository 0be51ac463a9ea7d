//! A controller's work queue: so many keys at once, each key by one worker, and failures tried again.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::{Debug, Display};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use garboard_cluster::{ApiError, Backoff};
use tokio::sync::Notify;
use tokio::time::{Instant, sleep_until, timeout};

const RETRY: Backoff = Backoff::new(Duration::from_millis(100), Duration::from_secs(5));
/// A little more than the API server allows itself.
const TIMEOUT: Duration = Duration::from_secs(70);

/// Locks state that no holder leaves half changed.
pub(crate) fn lock<T>(state: &Mutex<T>) -> MutexGuard<'_, T> {
    state.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A write that another write has overtaken needs no retry, because the watch brings its key up again.
pub(crate) fn unless_overtaken<T>(outcome: kube::Result<T>) -> Result<(), ApiError> {
    match outcome.map_err(ApiError::from) {
        Err(error) if !error.is_conflict() && !error.is_not_found() => Err(error),
        _ => Ok(()),
    }
}

/// When a key wants looking at again, even if nothing changes.
pub(crate) type Again = Option<Duration>;

pub(crate) struct Queue<K> {
    schedule: Mutex<Schedule<K>>,
    added: Notify,
}

impl<K: Ord + Clone + Debug> Queue<K> {
    pub(crate) fn new() -> Self {
        Self { schedule: Mutex::new(Schedule::new()), added: Notify::new() }
    }

    pub(crate) fn add(&self, key: K) {
        lock(&self.schedule).add(key, Instant::now());
        self.added.notify_one();
    }

    /// Gives each key to `work`, for ever. `purpose` completes "cannot …" in the log.
    pub(crate) async fn serve<F, E>(&self, purpose: &str, at_once: usize, work: impl Fn(K) -> F)
    where
        F: Future<Output = Result<Again, E>>,
        E: Display,
    {
        let mut running = FuturesUnordered::new();
        let mut last_warning = String::new();
        loop {
            // Most keys need no request, and a long run of those must not hold up the thread.
            tokio::task::coop::consume_budget().await;
            while running.len() < at_once {
                let Some(key) = lock(&self.schedule).start(Instant::now()) else { break };
                let attempt = timeout(TIMEOUT, work(key.clone()));
                running.push(async move {
                    let outcome = attempt.await.map_err(|_| "timed out".to_owned());
                    (key, outcome.and_then(|outcome| outcome.map_err(|error| error.to_string())))
                });
            }
            let due = lock(&self.schedule).next_due().filter(|_| running.len() < at_once);
            tokio::select! {
                () = self.added.notified() => {}
                () = sleep_until(due.unwrap_or_else(Instant::now)), if due.is_some() => {}
                Some((key, outcome)) = running.next() => match outcome {
                    Ok(again) => lock(&self.schedule).succeed(key, again, Instant::now()),
                    Err(error) => {
                        // An outage fails every key in the same words.
                        if lock(&self.schedule).fail(key.clone(), Instant::now()) && error != last_warning {
                            tracing::warn!("cannot {purpose} {key:?}: {error}");
                            last_warning = error;
                        }
                    }
                },
            }
        }
    }
}

struct Schedule<K> {
    due: BTreeMap<K, Instant>,
    /// The same, by time.
    order: BTreeSet<(Instant, K)>,
    /// The keys being worked on, and whether each has been added again since.
    running: BTreeMap<K, bool>,
    failing: BTreeMap<K, Backoff>,
}

impl<K: Ord + Clone> Schedule<K> {
    fn new() -> Self {
        Self { due: BTreeMap::new(), order: BTreeSet::new(), running: BTreeMap::new(), failing: BTreeMap::new() }
    }

    fn add(&mut self, key: K, at: Instant) {
        if let Some(is_added_again) = self.running.get_mut(&key) {
            *is_added_again = true;
        } else if self.due.get(&key).is_none_or(|due| at < *due) {
            if let Some(later) = self.due.insert(key.clone(), at) {
                self.order.remove(&(later, key.clone()));
            }
            self.order.insert((at, key));
        }
    }

    fn next_due(&self) -> Option<Instant> {
        self.order.first().map(|(at, _)| *at)
    }

    fn start(&mut self, now: Instant) -> Option<K> {
        self.next_due().filter(|at| *at <= now)?;
        let (_, key) = self.order.pop_first()?;
        self.due.remove(&key);
        self.running.insert(key.clone(), false);
        Some(key)
    }

    fn succeed(&mut self, key: K, again: Again, now: Instant) {
        self.failing.remove(&key);
        self.finish(key, again, now);
    }

    /// Returns whether this is the key's first failure in a row.
    fn fail(&mut self, key: K, now: Instant) -> bool {
        let is_first = !self.failing.contains_key(&key);
        let pause = self.failing.entry(key.clone()).or_insert(RETRY).fail();
        self.finish(key, Some(pause), now);
        is_first
    }

    fn finish(&mut self, key: K, again: Again, now: Instant) {
        let pause = if self.running.remove(&key) == Some(true) { Some(Duration::ZERO) } else { again };
        if let Some(pause) = pause {
            self.add(key, now + pause);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_added_while_it_runs_waits_and_then_runs_once_more() {
        let (mut schedule, now) = (Schedule::new(), Instant::now());
        schedule.add("a", now);
        assert_eq!(schedule.start(now), Some("a"));
        (0..2).for_each(|_| schedule.add("a", now));
        assert_eq!(schedule.start(now), None);
        schedule.succeed("a", None, now);
        assert_eq!(schedule.start(now), Some("a"));
        schedule.succeed("a", None, now);
        assert_eq!(schedule.next_due(), None);
    }

    #[test]
    fn failures_wait_ever_longer_unless_something_changes() {
        let (mut schedule, now) = (Schedule::new(), Instant::now());
        for (is_first, pause) in [(true, 100), (false, 200)] {
            schedule.add("a", now);
            assert_eq!((schedule.start(now), schedule.next_due()), (Some("a"), None));
            assert_eq!(schedule.fail("a", now), is_first);
            assert_eq!((schedule.start(now), schedule.next_due()), (None, Some(now + Duration::from_millis(pause))));
        }
    }
}
