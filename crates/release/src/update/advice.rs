//! The update service's advice, as ClusterVersion reports it.

use std::fmt;

use garboard_api::conditions::{self, Editor};
use garboard_api::config::{ClusterVersionSpec, ClusterVersionStatus, ConditionStatus};
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::graph::recommendation;
use super::{Advice, Unadvised, given};

const RETRIEVED: &str = "RetrievedUpdates";
/// For so long, advice outlives the service that gave it (OCPBUGS-44018).
const GRACE: SignedDuration = SignedDuration::from_hours(24);

/// What a cluster asks its update service.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Query {
    /// The service's URL.
    pub upstream: String,
    /// The channel that the cluster follows.
    pub channel: String,
    /// The cluster's ID.
    pub id: String,
    /// Its version.
    pub version: String,
}

impl Query {
    /// None unless the cluster names both a channel and a service. There is no default service.
    pub fn of(spec: &ClusterVersionSpec, status: &ClusterVersionStatus) -> Option<Self> {
        let (upstream, channel) = (given(&spec.upstream)?.into(), given(&spec.channel)?.into());
        Some(Self { upstream, channel, id: spec.cluster_id.clone(), version: status.desired.version.clone() })
    }
}

impl fmt::Display for Query {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the updates from {} in channel {:?} of {:?}", self.version, self.channel, self.upstream)
    }
}

/// Brings the advice in `status` up to date. `answer` is the service's latest to the cluster's [`Query`], if it has given one.
pub fn advise(
    spec: &ClusterVersionSpec,
    status: &mut ClusterVersionStatus,
    answer: Option<&Result<Advice, Unadvised>>,
    now: Timestamp,
) {
    let query = Query::of(spec, status).map(|query| query.to_string());
    // The condition names the question that the stored advice answers, so the two are always written together.
    let said = conditions::find(&status.conditions, RETRIEVED)
        .filter(|said| query.as_ref().zip(said.message.as_ref()).is_some_and(|(query, said)| said.contains(query)));
    let is_fresh = said.is_some_and(|said| {
        said.status == ConditionStatus::True || now.duration_since(said.last_transition_time.0) < GRACE
    });
    let (state, reason, message, keeps) = match (&query, answer) {
        (None, _) if given(&spec.channel).is_none() => {
            (false.into(), "NoChannel", "No update channel is set".into(), false)
        }
        (None, _) => {
            (false.into(), "NoUpstream", "No update service is set; put its URL in spec.upstream".into(), false)
        }
        (Some(_), None) if said.is_some() => return,
        (Some(query), None) => (ConditionStatus::Unknown, "Retrieving", format!("Retrieving {query}"), false),
        (Some(query), Some(Ok(_))) => (true.into(), "", format!("Retrieved {query}"), true),
        (Some(query), Some(Err(cause))) => {
            let reason = match cause {
                Unadvised::RemoteFailed(_) => "RemoteFailed",
                Unadvised::ResponseFailed(_) => "ResponseFailed",
                Unadvised::ResponseInvalid(_) => "ResponseInvalid",
                Unadvised::VersionNotFound => "VersionNotFound",
            };
            let keeps = is_fresh && *cause != Unadvised::VersionNotFound;
            (false.into(), reason, format!("Cannot retrieve {query}: {cause}"), keeps)
        }
    };
    Editor::new(&mut status.conditions, now).set(RETRIEVED, state, reason, &message);
    match answer {
        _ if !keeps => (status.available_updates, status.conditional_updates) = (None, Vec::new()),
        Some(Ok(advice)) => adopt(status, advice, now),
        _ => {}
    }
}

fn adopt(status: &mut ClusterVersionStatus, advice: &Advice, now: Timestamp) {
    let mut available = advice.plain.clone();
    let former = std::mem::take(&mut status.conditional_updates);
    for (release, risks) in &advice.conditional {
        let (state, reason, message) = recommendation(risks);
        if state == ConditionStatus::True {
            available.push(release.clone());
        }
        let same = former.iter().find(|old| old.get("release").is_some_and(|old| old["version"] == *release.version));
        let unchanged = same.and_then(|old| old.get("conditions")?.get(0)).filter(|old| old["status"] == json!(state));
        let since = unchanged.map_or_else(|| json!(conditions::time(now)), |old| old["lastTransitionTime"].clone());
        let condition = json!({"type": "Recommended", "status": state, "reason": reason, "message": message, "lastTransitionTime": since});
        if let Value::Object(entry) = json!({"release": release, "risks": risks, "conditions": [condition]}) {
            status.conditional_updates.push(entry);
        }
    }
    status.available_updates = Some(available).filter(|updates| !updates.is_empty());

    // Releases are promoted to channels after they are built, so the graph knows better than the image.
    if !advice.current.channels.is_empty() {
        status.desired.channels.clone_from(&advice.current.channels);
    }
    status.desired.url = status.desired.url.take().or_else(|| advice.current.url.clone());
}
