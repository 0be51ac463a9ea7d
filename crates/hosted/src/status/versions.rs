//! The releases that a hosted cluster has had: its control plane, and the guest as a whole.

use garboard_api::config::{self, UpdateState};
use garboard_api::hypershift::{HostedClusterStatus, HostedVersion};
use garboard_release::status::history;
use jiff::Timestamp;
use serde_json::json;

use crate::release::Pinned;

const CONTROL_PLANE: &str = "controlPlaneVersion";

/// Puts `release` at the head of both histories, and completes the control plane's and the whole's as they are `done`.
pub(super) fn record(
    status: &mut HostedClusterStatus,
    release: &Pinned,
    done: [bool; 2],
    generation: Option<i64>,
    now: Timestamp,
) {
    let advance = |mut version: HostedVersion, is_done: bool| {
        let (name, image) = (release.version.to_string(), release.image.clone());
        history::begin_named(&mut version.history, &name, &image, now);
        if is_done {
            history::complete(&mut version.history, now);
        }
        let desired = config::Release { version: name, image, ..config::Release::default() };
        HostedVersion { desired, observed_generation: generation, ..version }
    };
    let plane = status.extra.get(CONTROL_PLANE).and_then(|stored| serde_json::from_value(stored.clone()).ok());
    status.extra.insert(CONTROL_PLANE.into(), json!(advance(plane.unwrap_or_default(), done[0])));
    status.version = Some(advance(status.version.take().unwrap_or_default(), done[1]));
}

/// The version that is being worked towards.
pub(crate) fn unfinished(status: &HostedClusterStatus) -> Option<String> {
    let newest = status.version.as_ref()?.history.first()?;
    (newest.state != UpdateState::Completed).then(|| newest.version.clone())
}
