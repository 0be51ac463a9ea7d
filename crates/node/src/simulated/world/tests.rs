use serde_json::json;

use super::*;

fn key(name: &str) -> Key {
    (String::new(), name.into())
}

/// One healthy node, with room for five addresses.
fn world() -> World {
    let (mut world, wanted) = (World::new("v1".into()), node::tests::wanted("10.128.0.0/29"));
    world.see_nodes(Change::All([(key("a"), node::tests::created(&wanted, |_| ()))].into()), Instant::now());
    world.list(vec![wanted]);
    world
}

fn bind(world: &mut World, name: &str, edit: impl FnOnce(&mut Value)) -> Option<PodStep> {
    let mut pod = pod::tests::pod();
    edit(&mut pod);
    world.see_pods(Change::One(key(name), Some(pod::tests::seen(&pod))));
    world.pod_step(&key(name), Instant::now())
}

#[track_caller]
fn address(step: Option<PodStep>) -> Value {
    let Some(PodStep::Report(patch)) = step else { panic!("{step:?}") };
    patch["status"]["podIP"].clone()
}

#[test]
fn running_pods_never_share_an_address() {
    let world = &mut world();
    bind(world, "ended", |pod| pod["status"] = json!({ "phase": "Succeeded", "podIP": "10.128.0.2" }));
    bind(world, "old", |pod| pod["status"]["podIP"] = json!("10.128.0.4"));
    for (name, last) in [("p", 3), ("q", 5), ("q", 5), ("r", 6), ("p", 3), ("s", 2)] {
        assert_eq!(address(bind(world, name, |_| ())), format!("10.128.0.{last}"));
    }
    assert_eq!(bind(world, "t", |_| ()), Some(PodStep::AwaitAddress));
    assert_eq!(address(bind(world, "host", |pod| pod["spec"]["hostNetwork"] = json!(true))), "10.0.0.2");
    let moved = bind(world, "moved", |pod| pod["status"]["podIP"] = json!("10.129.0.2"));
    assert!(matches!(moved, Some(PodStep::Remove { .. })));
}

#[test]
fn a_departed_nodes_pods_go_until_its_name_is_somebody_elses() {
    let (world, now) = (&mut world(), Instant::now());
    assert_eq!(bind(world, "elsewhere", |pod| pod["spec"]["nodeName"] = json!("b")), None);
    bind(world, "p", |_| ());
    world.list(Vec::new());
    assert_eq!(world.pod_step(&key("p"), now), None);
    assert_eq!(world.see_nodes(Change::All(BTreeMap::new()), now).pods, [key("p")]);
    assert_eq!(world.lease_step("a", now), Some(LeaseStep::Delete));
    assert!(matches!(world.pod_step(&key("p"), now), Some(PodStep::Remove { .. })));
    assert_eq!(world.pod_step(&key("p"), now + MOURNING), None);

    let wanted = node::tests::wanted("10.128.0.0/29");
    let real = node::tests::created(&wanted, |node| node["metadata"]["labels"] = json!({}));
    world.see_nodes(Change::One(key("a"), Some(real)), now);
    for listed in [vec![], vec![wanted]] {
        world.list(listed);
        assert_eq!((world.pod_step(&key("p"), now), world.lease_step("a", now)), (None, None));
    }
}
