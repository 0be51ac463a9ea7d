use super::*;

const IN_ORDER: [&str; 4] = ["etcd", "kube-apiserver", "kube-controller-manager kube-scheduler base", "platform"];

#[test]
fn an_update_goes_in_dependency_order_and_then_nothing_is_written() {
    let mut world = World::settled(json!({"controllerAvailabilityPolicy": "HighlyAvailable"}));
    assert_eq!(world.write(), []);
    let charter = |world: &World| world.get(Kind::CONFIG_MAP, "platform-config").clone();
    let before = charter(&world);
    world.release = release("4.21.1", &[]);
    world.write();
    assert_eq!(charter(&world), before, "a restart must not bring the release forward");
    world.release = release("4.21.2", &[]);
    assert_eq!(world.settle(), IN_ORDER);
    world.annotate("restart-date", "now");
    assert_eq!(world.settle(), IN_ORDER);
    assert_eq!(world.write(), []);
}

#[test]
fn a_correction_reaches_base_and_platform_before_the_guest_has_run() {
    let mut world = World::new(json!({"nodeSelector": {"mistyped": "true"}}));
    world.write();
    world.cluster.spec.node_selector.clear();
    world.write();
    assert!(world.workloads().iter().all(|(_, template)| template["spec"]["nodeSelector"].is_null()));
}

#[test]
fn etcd_is_not_rolled_while_a_member_is_down_and_holds_up_nobody() {
    let mut world = World::settled(json!({"controllerAvailabilityPolicy": "HighlyAvailable"}));
    world.live.0.get_mut(&PLACE.id(Kind::STATEFUL_SET, "etcd")).unwrap()["status"]["availableReplicas"] = 2.into();
    world.annotate("certificate-validity", "1h");
    assert_eq!(world.settle(), IN_ORDER[1..]);
    world.release = release("4.21.1", &[]);
    assert_eq!(world.settle(), [""; 0]);
}

#[test]
fn a_change_rolls_just_what_mounts_it() {
    let mut world = World::settled(json!({}));
    world.put_secret("pull", &[(".dockerconfigjson", r#"{"auths":{"example.com":{}}}"#)]);
    assert_eq!(world.settle(), ["platform"]);
    world.cluster.spec.kube_api_server_dns_name = Some("api.example.com".into());
    assert_eq!(world.settle(), ["kube-apiserver"]);
    let custom = Id::new(Kind::SECRET, "clusters", "one-custom-admin-kubeconfig");
    assert!(world.live.text(&custom, "kubeconfig").unwrap().contains("https://api.example.com:30001"));
    world.cluster.spec.kube_api_server_dns_name = None;
    world.settle();
    assert!(world.live.get(&custom).is_null());
}

#[test]
fn resources_may_be_edited_by_hand_and_nothing_else() {
    let mut world = World::settled(json!({}));
    let edit = |world: &mut World| {
        let deployment = world.live.0.get_mut(&PLACE.id(Kind::DEPLOYMENT, "base")).unwrap();
        let container = &mut deployment["spec"]["template"]["spec"]["containers"][0];
        let fields = [("resources", json!({"limits": {"memory": "1Gi"}})), ("image", json!("example.com/other"))];
        fields.map(|(field, value)| std::mem::replace(&mut container[field], value))
    };
    let [_, image] = edit(&mut world);
    world.settle();
    assert_eq!(edit(&mut world), [json!({"limits": {"memory": "1Gi"}}), image]);
}

#[test]
fn a_move_between_releases_is_judged() {
    let mut world = World::settled(json!({}));
    let verdict = |world: &World, next: Pinned| {
        next.admit(Some(&world.release), &world.settings().unwrap(), &world.site).map_err(|it| it.message)
    };
    assert!(verdict(&world, release("4.21.5", &[])).is_ok());
    assert!(verdict(&world, release("4.20.9", &[])).unwrap_err().contains("older"));
    assert!(verdict(&world, release("4.22.0", &[])).unwrap_err().contains("has not said"));
    world.cluster.status = Some(world.status());
    assert!(verdict(&world, release("4.22.0", &[])).unwrap_err().contains("not finished"));
    assert!(verdict(&world, release("4.23.0", &[])).unwrap_err().contains("skips"));
    let mut partial = release("4.21.5", &[]);
    partial.images.remove("etcd");
    assert!(verdict(&world, partial).unwrap_err().contains("no image named \"etcd\""));
    let renamed =
        Pinned { image: world.release.image.replace("example.com", "mirror.example"), ..world.release.clone() };
    assert_eq!(verdict(&world, renamed).unwrap().image, world.release.image);
    world.annotate("force-upgrade-to", "example.com/release:4.22.0");
    assert!(verdict(&world, release("4.22.0", &[])).is_ok());
}

#[test]
fn deletion_goes_stage_by_stage() {
    let mut world = World::settled(json!({"pausedUntil": "true"}));
    let (mut subjects, mut namespace) = (Vec::new(), Some(PLACE.namespace));
    let mut pools = vec![super::machines::pool(json!({}))];
    while let Some(stage) = crate::teardown::next(&world.cluster, &pools, namespace, &world.live) {
        stage.delete.iter().for_each(|id| drop(world.live.0.remove(id)));
        subjects.push(stage.delete[0].kind.name);
        (pools, namespace) = (Vec::new(), namespace.filter(|_| stage.delete[0].kind != Kind::NAMESPACE));
    }
    assert_eq!(
        subjects,
        ["NodePool", "Secret", "HostedControlPlane", "Deployment", "StatefulSet", "Namespace", "Secret"]
    );
    world.annotate("skip-delete-hosted-controlplane-namespace", "true");
    assert_eq!(crate::teardown::next(&world.cluster, &[], Some(PLACE.namespace), &world.live), None);
}
