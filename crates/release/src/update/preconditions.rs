//! The checks on a move from one version to another.

use std::fmt;

use garboard_api::conditions;
use garboard_api::config::{ClusterVersionSpec, ClusterVersionStatus, ConditionStatus};
use semver::Version;

use super::given;

/// A check that did not pass.
pub(super) struct Failure {
    check: &'static str,
    reason: String,
    message: String,
    /// Otherwise it only warns.
    pub blocks: bool,
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Precondition {:?} failed because of {:?}: {}", self.check, self.reason, self.message)
    }
}

/// A reason and a message.
type Finding = Option<(String, String)>;

pub(super) fn failures(to: &Version, spec: &ClusterVersionSpec, status: &ClusterVersionStatus) -> Vec<Failure> {
    // Only an update could mend a version that cannot be read, so that blocks nothing.
    let Ok(from) = &Version::parse(&status.desired.version) else { return Vec::new() };
    let leaves_minor = (to.major, to.minor) > (from.major, from.minor);
    let checks = [
        ("ClusterVersionRollback", rollback(from, to, status), true),
        ("ClusterVersionGiantHop", giant_hop(from, to), true),
        ("ClusterVersionUpgradeable", upgradeable(status), leaves_minor),
        ("ClusterVersionRecommendedUpdate", recommended(from, to, spec, status), false),
    ];
    let failure = |(check, finding, blocks): (_, Finding, _)| {
        finding.map(|(reason, message)| Failure { check, reason, message, blocks })
    };
    checks.into_iter().filter_map(failure).collect()
}

fn rollback(from: &Version, to: &Version, status: &ClusterVersionStatus) -> Finding {
    let previous = status.history.iter().find(|entry| entry.image != status.desired.image);
    let is_step_back = previous.is_some_and(|entry| entry.version == to.to_string())
        && (to.major, to.minor) == (from.major, from.minor);
    let message =
        format!("{to} is older than {from}; a cluster can only go back to its previous version, within one minor");
    (to.cmp_precedence(from).is_lt() && !is_step_back).then(|| ("LowDesiredVersion".into(), message))
}

fn giant_hop(from: &Version, to: &Version) -> Finding {
    let next = from.minor.saturating_add(1);
    match (from.major, to.major, to.minor) {
        (4, 5, 0) => None,
        (old, new, _) if new > old => Some((
            "MajorVersionUpdate".into(),
            format!("{to} has another major version than {from}, which takes --force"),
        )),
        (old, new, minor) if new == old && minor > next => {
            let message = format!("{to} skips a minor version after {from}; update to {old}.{next} first");
            Some(("MultipleMinorVersionsUpdate".into(), message))
        }
        _ => None,
    }
}

fn upgradeable(status: &ClusterVersionStatus) -> Finding {
    let condition =
        conditions::find(&status.conditions, "Upgradeable").filter(|it| it.status == ConditionStatus::False)?;
    Some((condition.reason.clone().unwrap_or_default(), condition.message.clone().unwrap_or_default()))
}

fn recommended(from: &Version, to: &Version, spec: &ClusterVersionSpec, status: &ClusterVersionStatus) -> Finding {
    let version = to.to_string();
    if status.available_updates.iter().flatten().any(|release| release.version == version) {
        return None;
    }
    let is_target = |update: &&garboard_api::Extra| update.get("release").is_some_and(|it| it["version"] == *version);
    let verdict = status.conditional_updates.iter().find(is_target).and_then(|update| update.get("conditions")?.get(0));
    let (reason, why) = match verdict {
        Some(verdict) => (verdict["reason"].as_str()?, verdict["message"].as_str()?),
        None if given(&spec.channel).is_none() => ("NoChannel", "no channel is set"),
        None => ("UnknownUpdate", "the update service has not offered it"),
    };
    Some((reason.into(), format!("the update from {from} to {to} is not known to be recommended: {why}")))
}
