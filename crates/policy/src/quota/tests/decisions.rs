//! Admission and the recount, one step at a time.

use super::*;

fn counted(hard: Value, existing: &[Value]) -> Quota {
    let mut quota = quota(json!({"hard": hard}));
    let census = census(&quota, existing);
    recount(&mut quota, &census);
    quota
}

fn create(quota: &mut Quota, id: &str, object: &Value) -> Result<bool, String> {
    quota.admit(&Request::new(id.into(), pods(), object, &Value::Null)).map_err(|refusal| refusal.to_string())
}

fn with(mut object: Value, field: &str, value: impl Into<Value>) -> Value {
    object["metadata"][field] = value.into();
    object
}

#[test]
fn refusals_are_in_kubernetes_words() {
    let mut full = counted(json!({"pods": "2", "cpu": "1", "count/pods": "9"}), &[pod("p", "0.5")]);
    assert_eq!(create(&mut full, "1", &pod("q", "500m")), Ok(true));
    assert_eq!(
        create(&mut full, "2", &pod("r", "0.1")).unwrap_err(),
        "exceeded quota: q, requested: cpu=100m,pods=1, used: cpu=1,pods=2, limited: cpu=1,pods=2"
    );

    let (hard, mut vague) = (json!({"cpu": "1", "limits.cpu": "1"}), pod("p", "1"));
    vague["spec"]["initContainers"] = json!([{"name": "b"}]);
    assert_eq!(
        create(&mut counted(hard.clone(), &[]), "1", &vague).unwrap_err(),
        "failed quota: q: must specify cpu for: b; limits.cpu for: b,c"
    );
    vague["spec"]["resources"] = json!({"limits": {"cpu": "1"}});
    assert_eq!(
        create(&mut quota(json!({"hard": hard})), "1", &vague).unwrap_err(),
        "status unknown for quota: q, resources: cpu,limits.cpu"
    );
}

#[test]
fn nothing_is_admitted_by_a_count_of_other_namespaces_or_of_an_older_spec() {
    let mut quota = counted(json!({"pods": "2"}), &[]);
    assert!(create(&mut quota, "1", &with(pod("p", "1"), "namespace", "new")).unwrap_err().contains("unknown"));
    quota.generation += 1;
    assert!(create(&mut quota, "1", &pod("p", "1")).unwrap_err().contains("unknown"));
}

#[test]
fn dry_runs_repeats_and_rivals_for_a_name_hold_nothing_extra() {
    let mut quota = counted(json!({"pods": "1"}), &[]);
    let mut dry_run = Request::new("0".into(), pods(), &pod("other", "1"), &Value::Null);
    dry_run.is_dry_run = true;
    assert_eq!(quota.admit(&dry_run), Ok(false));
    assert_eq!(["1", "1"].map(|id| create(&mut quota, id, &pod("p", "1"))), [Ok(true), Ok(false)]);
    assert_eq!(create(&mut quota, "2", &with(pod("p", "1"), "uid", "rival")), Ok(true));
    assert!(quota.admit(&dry_run).is_err());

    let census = census(&quota, [&pod("p", "1")]);
    recount(&mut quota, &census);
    assert_eq!((quota.ledger.reservations.len(), quota.ledger.committed().amount("pods").to_string()), (1, "1".into()));
}

#[test]
fn an_update_asks_for_its_growth_and_is_settled_by_a_later_version_only() {
    let mut quota = counted(json!({"cpu": "3"}), &[pod("p", "2")]);
    let mut resize = |cpu| quota.admit(&Request::new(String::from(cpu), pods(), &pod("p", cpu), &pod("p", "2")));
    assert!(resize("4").unwrap_err().to_string().contains("requested: cpu=2, used: cpu=2"));
    assert_eq!([resize("1"), resize("3")], [Ok(false), Ok(true)]);
    for (seen, left) in
        [(with(pod("p", "3"), "resourceVersion", "0"), 1), (with(pod("p", "3"), "resourceVersion", "2"), 0)]
    {
        let census = census(&quota, [&seen]);
        recount(&mut quota, &census);
        assert_eq!(quota.ledger.reservations.len(), left);
    }
}

#[test]
fn a_reservation_outlasts_recounts_until_its_fate_is_known() {
    let mut quota = counted(json!({"pods": "4"}), &[]);
    for name in ["deleted", "expired", "returned", "pending"] {
        create(&mut quota, name, &pod(name, "1")).unwrap();
    }
    let census =
        Census { deleted: [("deleted".into(), NOW)].into(), expired: ["expired".into()].into(), ..census(&quota, []) };
    assert!(quota.ledger.give_back("returned"));
    recount(&mut quota, &census);
    assert_eq!(quota.ledger.reservations.iter().map(|it| &it.name).collect::<Vec<_>>(), ["pending"]);
}

#[test]
fn an_overdue_pod_stops_counting_when_its_time_comes() {
    let quota = quota(json!({"hard": {"pods": "1", "count/pods": "1"}}));
    let stuck = with(with(pod("p", "1"), "deletionTimestamp", NOW.to_string()), "deletionGracePeriodSeconds", 30);
    let at = |second| {
        let recount =
            quota.recount(["a".into()].into(), &census(&quota, [&stuck]), Timestamp::from_second(second).unwrap());
        (recount.ledger.used.to_string(), recount.holds_until.map(Timestamp::as_second))
    };
    assert_eq!([at(29), at(30)], [("count/pods=1,pods=1".into(), Some(30)), ("count/pods=1,pods=0".into(), None)]);
}

/// OCPBUGS-723, OCPBUGS-15568.
#[test]
fn a_kind_that_is_not_known_keeps_its_last_count_and_holds_up_no_other() {
    let mut quota = counted(json!({"pods": "9", "count/widgets.example.com": "9"}), &[pod("p", "1"), pod("q", "1")]);
    assert_eq!(quota.ledger.used.to_string(), "pods=2");

    let unsynced = Census::default();
    recount(&mut quota, &unsynced);
    assert_eq!(quota.ledger.used.to_string(), "pods=2");
    let over = |names: &[&str]| {
        quota.recount(names.iter().map(|name| name.to_string()).collect(), &unsynced, NOW).ledger.used.to_string()
    };
    assert_eq!([over(&["b"]), over(&["a", "new"])], ["pods=0", ""]);
}

#[test]
fn no_count_is_published_before_its_rules_are_in_force() {
    let mut quota = quota(json!({"hard": {"cpu": "1"}}));
    let mut census = census(&quota, []);
    census.rules_in_force.pop_last();
    recount(&mut quota, &census);
    assert_eq!(quota.ledger.used, Usage::default());
}
