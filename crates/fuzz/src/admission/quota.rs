//! The request against a cluster quota: reserved, stored, and counted.

use garboard_api::quota::ClusterResourceQuotaStatus;
use garboard_policy::quota::{Census, Collection, Footprint, Kind, Ledger, Observed, Quota, Request, overdue_at};
use jiff::Timestamp;
use serde_json::{Value, from_value, json};

pub(super) fn check(asked: &Value) {
    let (object, resource) = (&asked["object"], &asked["resource"]);
    let group = resource["group"].as_str().unwrap_or_default();
    let kind = Kind::new(group, resource["resource"].as_str().unwrap_or("pods"));
    let request = Request::new("request".into(), kind.clone(), object, &asked["oldObject"]);

    let Some(Ok(spec)) = asked.get("quota").map(|quota| from_value(json!({"selector": {}, "quota": quota}))) else {
        return;
    };
    let mut quota = Quota::new("q".into(), 1, spec, Ledger::default());
    let mut census = Census { rules_in_force: quota.rules(), ..Census::default() };
    census.kinds.insert(kind.clone(), Collection::Ready([].into()));
    recount(&mut quota, &census);

    let before = quota.ledger.clone();
    match quota.admit(&request) {
        Ok(changed) => assert_eq!(changed, quota.ledger != before),
        Err(refusal) => assert_eq!(quota.ledger, before, "{refusal}"),
    }
    recount(&mut quota, &census);

    let field = |name: &str| object["metadata"][name].as_str().unwrap_or_default().to_owned();
    let (footprint, overdue_at) = (Footprint::of(&kind, object).into(), overdue_at(&kind, object));
    let observed = Observed { uid: field("uid"), version: 2, footprint, overdue_at };
    census.kinds.insert(kind, Collection::Ready([((field("namespace"), field("name")), observed)].into()));
    recount(&mut quota, &census);
    assert!(asked["oldObject"].is_object() || quota.ledger.reservations.is_empty(), "a created object stays reserved");
}

fn recount(quota: &mut Quota, census: &Census) {
    let ledger = quota.recount(["a".into()].into(), census, Timestamp::UNIX_EPOCH).ledger;
    quota.ledger = ClusterResourceQuotaStatus::from(&ledger).into();
    assert_eq!(quota.ledger, ledger, "the status does not read back");
}
