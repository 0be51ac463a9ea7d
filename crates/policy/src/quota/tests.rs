//! What the tests of quotas share.

mod decisions;
mod directory;
mod interleavings;
mod usage;

use jiff::Timestamp;
use serde_json::{Value, from_value, json};

use super::*;

const NOW: Timestamp = Timestamp::UNIX_EPOCH;

fn pods() -> Kind {
    Kind::new("", "pods")
}

/// A quota that has not been counted yet.
fn quota(limits: Value) -> Quota {
    Quota::new("q".into(), 1, from_value(json!({"selector": {}, "quota": limits})).unwrap(), Ledger::default())
}

/// A pod in the namespace `a`, whose UID is its name.
fn pod(name: &str, cpu: &str) -> Value {
    json!({
        "metadata": {"namespace": "a", "name": name, "uid": name, "resourceVersion": "1"},
        "spec": {"containers": [{"name": "c", "resources": {"requests": {"cpu": cpu}}}]},
    })
}

/// A census with the quota's rules in force, and no kind listed but pods.
fn census<'a>(quota: &Quota, objects: impl IntoIterator<Item = &'a Value>) -> Census {
    let observe = |object: &Value| {
        let field = |name: &str| object["metadata"][name].as_str().unwrap().to_owned();
        let observed = Observed {
            uid: field("uid"),
            version: field("resourceVersion").parse().unwrap(),
            footprint: Footprint::of(&pods(), object).into(),
            overdue_at: overdue_at(&pods(), object),
        };
        ((field("namespace"), field("name")), observed)
    };
    let kinds = [(pods(), Collection::Ready(objects.into_iter().map(observe).collect()))].into();
    Census { rules_in_force: quota.rules(), kinds, ..Census::default() }
}

/// Recounts the namespaces `a` and `b`, and takes the result through its stored form.
fn recount(quota: &mut Quota, census: &Census) {
    let ledger = quota.recount(["a".into(), "b".into()].into(), census, NOW).ledger;
    quota.ledger = garboard_api::quota::ClusterResourceQuotaStatus::from(&ledger).into();
    assert_eq!(quota.ledger, ledger);
}
