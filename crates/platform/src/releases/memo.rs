//! How an object was left, and so when it needs another look.

use std::time::Duration;

use garboard_cluster::Backoff;
use garboard_release::{Manifest, Problem, Reason};
use tokio::time::Instant;

use super::attempt::Attempt;

const RETRY: Backoff = Backoff::new(Duration::from_millis(50), Duration::from_secs(60));
const STALLED: Duration = Duration::from_secs(3);

/// So many repairs in a row are made at once. Later ones wait, so that a fight with another controller stays cheap.
const PROMPT_REPAIRS: u32 = 20;
/// After so many, the fight is reported.
const HOPELESS_REPAIRS: u32 = PROMPT_REPAIRS + 5;
const FIGHT: Backoff = Backoff::new(Duration::from_millis(200), Duration::from_secs(15));
/// This long without a repair ends a row.
const PEACE: Duration = Duration::from_secs(20);

/// A row of repairs of one object.
#[derive(Clone, Copy)]
struct Repairs {
    count: u32,
    last: Instant,
    pauses: Backoff,
    not_before: Instant,
}

impl Repairs {
    fn and_another(row: Option<Self>, now: Instant) -> Self {
        let mut row = row.unwrap_or(Self { count: 0, last: now, pauses: FIGHT, not_before: now });
        (row.count, row.last) = (row.count.saturating_add(1), now);
        if row.count > PROMPT_REPAIRS {
            row.not_before = now + row.pauses.fail();
        }
        row
    }
}

pub(super) struct Memo {
    pub version: Option<String>,
    pub problem: Option<Problem>,
    pub is_leaving: bool,
    /// Since when it has had a problem of this reason.
    pub since: Instant,
    retry: Backoff,
    due: Option<Instant>,
    repairs: Option<Repairs>,
}

impl Memo {
    /// The memo after an attempt that ended at `now`.
    pub(super) fn after(old: Option<&Self>, manifest: &Manifest, attempt: Attempt, now: Instant) -> Self {
        let Attempt { version, problem, has_written, is_leaving, .. } = attempt;
        let row = old.and_then(|old| old.repairs).filter(|row| now - row.last < PEACE);
        let repairs = if has_written { Some(Repairs::and_another(row, now)) } else { row };
        let is_contested = repairs.is_some_and(|row| row.count >= HOPELESS_REPAIRS);
        let problem = problem.or_else(|| is_contested.then(|| Problem::contested(manifest)));

        let reason = |problem: &Option<Problem>| problem.as_ref().map(|problem| problem.reason);
        let same = old.filter(|old| reason(&old.problem) == reason(&problem));
        let (since, mut retry) = same.map_or((now, RETRY), |old| (old.since, old.retry));
        let due = problem.as_ref().is_some_and(Problem::is_worth_retrying).then(|| now + retry.fail());
        Self { version, problem, is_leaving, since, retry, due, repairs }
    }

    /// When to look at the object again although nothing more is heard of it.
    pub(super) fn due(&self) -> Option<Instant> {
        self.due.map(|due| self.repairs.map_or(due, |row| due.max(row.not_before)))
    }

    /// Notes that the memo may no longer hold.
    pub(super) fn doubt(&mut self, now: Instant) {
        (self.due, self.retry) = (Some(now), RETRY);
    }

    pub(super) fn is_stalled(&self, now: Instant) -> bool {
        self.problem.as_ref().is_some_and(|problem| problem.reason == Reason::Pending) && now - self.since > STALLED
    }
}
