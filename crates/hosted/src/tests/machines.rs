use std::collections::{BTreeMap, BTreeSet};

use garboard_api::conditions;

use super::*;
use crate::handoff::{self, Berth, Handoff};
use crate::pools::{self, Host};

pub(super) fn pool(fields: Value) -> NodePool {
    let mut spec = json!({
        "clusterName": "one", "release": {"image": "x"}, "platform": {"type": "External"},
        "management": {"upgradeType": "Replace"}, "replicas": 2,
    });
    spec.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    serde_json::from_value(json!({"metadata": {"name": "workers"}, "spec": spec})).unwrap()
}

fn ask(world: &mut World, fields: Value, version: &str) -> Handoff {
    world.pools = vec![(pool(fields), Some(Ok(version.parse().unwrap())))];
    world.settle();
    Handoff::read(world.live.get(&handoff::id(UID))).unwrap()
}

#[test]
fn a_pool_that_is_paused_or_skewed_keeps_its_machines() {
    let mut world = World::new(json!({}));
    for (fields, version, count) in [
        (json!({}), "4.18.0", 2),
        (json!({"replicas": 5, "pausedUntil": "true"}), "4.21.0", 2),
        (json!({"replicas": 5}), "4.22.0", 2),
        (json!({"replicas": 5}), "4.17.0", 2),
        (json!({"replicas": -1}), "4.21.0", 0),
    ] {
        assert_eq!(ask(&mut world, fields, version).pools["workers"].count, count, "{version}");
    }
    assert!(ask(&mut world, json!({"platform": {"type": "None"}}), "4.21.0").pools.is_empty());

    let host = Host { uid: UID, version: Some(&world.release.version), report: &Default::default(), live: &world.live };
    let status = pools::status(&pool(json!({})), &Some(Ok("4.22.0".parse().unwrap())), Some(host), NOW);
    assert_eq!(conditions::find(&status.conditions, "Ready").unwrap().reason.as_deref(), Some("UnsupportedSkew"));
    assert_eq!(status.version, None);
}

#[test]
fn berths_stay_where_they_are_and_yield_to_the_clusters_own_nodes() {
    let guests = BTreeMap::from([(UID.to_owned(), ask(&mut World::new(json!({})), json!({}), "4.21.0"))]);
    let slots = |present: &[(u32, &str)], own: &[u32], machines: &str| {
        let present =
            present.iter().map(|(slot, cluster)| (*slot, Berth { cluster: (*cluster).into(), pool: "workers".into() }));
        Vec::from_iter(
            handoff::assign(
                &present.collect(),
                &guests,
                &BTreeSet::from_iter(own.iter().copied()),
                machines.parse().unwrap(),
            )
            .into_keys(),
        )
    };
    assert_eq!(slots(&[], &[0], "10.9.0.0/24"), [116, 117]);
    assert_eq!(slots(&[(5, UID), (117, "gone")], &[0], "10.9.0.0/24"), [5, 116]);
    assert_eq!(slots(&[(5, UID), (6, UID), (7, UID)], &[7], "10.9.0.0/24"), [5, 6]);
    assert_eq!(slots(&[], &[], "10.132.9.0/24"), [0; 0]);
}
