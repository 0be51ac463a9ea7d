//! The releases that a cluster has had, newest first.

use garboard_api::conditions::time;
use garboard_api::config::{UpdateHistory, UpdateState};
use jiff::Timestamp;

use crate::Release;

const LIMIT: usize = 100;

/// Puts `release` at the head, unless it is there.
pub(super) fn begin(history: &mut Vec<UpdateHistory>, release: &Release, now: Timestamp) {
    begin_named(history, &release.version().to_string(), release.image(), now);
}

/// Puts the release of that version and image at the head, unless it is there.
pub fn begin_named(history: &mut Vec<UpdateHistory>, version: &str, image: &str, now: Timestamp) {
    match history.first_mut() {
        Some(newest) if newest.image == image => return,
        Some(superseded) => drop(superseded.completion_time.get_or_insert(time(now))),
        None => {}
    }
    let entry = UpdateHistory {
        state: UpdateState::Partial,
        started_time: time(now),
        completion_time: None,
        version: version.into(),
        image: image.into(),
        verified: false,
        accepted_risks: None,
    };
    history.insert(0, entry);
    if history.len() > LIMIT {
        // The oldest goes, but for the installation itself and the latest that was completed.
        let completed = history.iter().position(|entry| entry.state == UpdateState::Completed);
        let oldest = history.len() - 2;
        history.remove(if completed == Some(oldest) { oldest - 1 } else { oldest });
    }
}

/// Marks the release at the head as applied.
pub fn complete(history: &mut [UpdateHistory], now: Timestamp) {
    if let Some(newest) = history.first_mut().filter(|entry| entry.state != UpdateState::Completed) {
        newest.state = UpdateState::Completed;
        newest.completion_time = Some(time(now));
    }
}

pub(super) fn latest_completed(history: &[UpdateHistory]) -> Option<&str> {
    history.iter().find(|entry| entry.state == UpdateState::Completed).map(|entry| entry.version.as_str())
}
