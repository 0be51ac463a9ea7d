//! A simulated node's heartbeat.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::api::coordination::v1::{Lease, LeaseSpec};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{MicroTime, ObjectMeta, OwnerReference};

pub(super) const NAMESPACE: &str = "kube-node-lease";

/// Half as often as a kubelet. The node controller waits 50 s.
const PERIOD_MS: u64 = 20_000;

/// The Lease of the Node with this name and UID, to replace the one at `version`.
pub(super) fn renewed(name: &str, uid: String, version: Option<String>, now: Timestamp) -> Lease {
    let owner =
        OwnerReference { api_version: "v1".into(), kind: "Node".into(), name: name.into(), uid, ..Default::default() };
    Lease {
        metadata: ObjectMeta {
            name: Some(name.into()),
            resource_version: version,
            owner_references: Some(vec![owner]),
            ..Default::default()
        },
        spec: Some(LeaseSpec {
            holder_identity: Some(name.into()),
            lease_duration_seconds: Some(40),
            renew_time: Some(MicroTime(now)),
            ..Default::default()
        }),
    }
}

/// How long until the node's turn. Each has its own moment in the period, so nodes that start together spread out.
pub(super) fn until_next(name: &str, now: Timestamp) -> Duration {
    let mut hasher = DefaultHasher::new();
    name.hash(&mut hasher);
    let since_turn = (hasher.finish() % PERIOD_MS + now.as_millisecond().unsigned_abs()) % PERIOD_MS;
    Duration::from_millis(PERIOD_MS - since_turn)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn heartbeats_are_spread_over_the_period_and_keep_to_it() {
        let (now, mut each_second) = (Timestamp::UNIX_EPOCH, [0; 21]);
        for name in (0..2000).map(|number| format!("simulated-{number}")) {
            let pause = until_next(&name, now);
            each_second[pause.as_secs() as usize] += 1;
            assert_eq!(until_next(&name, now + pause), Duration::from_secs(20));
        }
        assert!(each_second.iter().all(|count| *count < 150), "{each_second:?}");
    }
}
