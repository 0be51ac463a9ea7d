use garboard_cloud::Provider;

use super::*;
use crate::isolation::ACCESS_LABEL;

#[test]
fn on_every_platform_only_what_declares_access_has_it_whatever_the_labels() {
    for platform in
        ["None", "Agent", "External", "AWS", "Azure", "GCP", "IBMCloud", "Nutanix", "OpenStack", "PowerVS", "VSphere"]
    {
        let labels = json!({ACCESS_LABEL: "true", "hypershift.openshift.io/control-plane-component": "kube-apiserver", "team": "a"});
        let mut world = World::new(json!({"platform": {"type": platform}, "labels": labels}));
        let provider = Provider::of_type(platform);
        world.release = release("4.21.0", &Vec::from_iter(provider.map(|it| it.image)));
        world.put_secret("one-cloud-config", &[("cloud.conf", "")]);
        world.settle();
        world.live.0.get_mut(&crate::handoff::id(UID)).unwrap()["data"]["cloud.json"] = "e30=".into();
        world.settle();

        assert_eq!(world.workloads().len(), 6 + usize::from(provider.is_some()), "{platform}");
        for (name, template) in world.workloads() {
            let (labels, pod, has_access) = (&template["metadata"]["labels"], &template["spec"], name == "platform");
            assert_eq!((labels.get(ACCESS_LABEL).is_some(), &labels["team"]), (has_access, &json!("a")), "{name}");
            assert_eq!(labels["hypershift.openshift.io/control-plane-component"], name);
            assert_eq!(pod["automountServiceAccountToken"], has_access, "{name}");
            assert_eq!(world.get(Kind::BINDING, name).is_object(), has_access, "{name}");
            assert!(world.release.images.values().any(|image| pod["containers"][0]["image"] == *image), "{name}");

            let words = pod["containers"][0]["command"].as_array().unwrap();
            let flag = |flag: &str| words.iter().find_map(|word| word.as_str()?.strip_prefix(flag));
            let files = ["--kubeconfig=", "--authentication-kubeconfig=", "--authorization-kubeconfig="].map(flag);
            assert_eq!(files, [files[0]; 3]);
            assert_eq!(files[0].is_some(), name.ends_with("-manager") || name == "kube-scheduler", "{name}");
        }
        let policy = &world.get(Kind::POLICY, "management-kas")["spec"];
        assert_eq!(
            policy["podSelector"]["matchExpressions"],
            json!([{"key": ACCESS_LABEL, "operator": "DoesNotExist"}])
        );
        let barred = json!(["10.9.0.2/32", "10.128.0.0/14", "169.254.169.254/32", "172.30.0.0/16"]);
        assert_eq!(policy["egress"][2]["to"][0]["ipBlock"]["except"], barred);
        let reporting = world.get(Kind::POLICY, "management-access")["spec"]["egress"].as_array().unwrap();
        assert_eq!(reporting[3..], [json!({"to": [{"ipBlock": {"cidr": "10.9.0.2/32"}}]})]);
    }
}

#[test]
fn no_pod_comes_before_the_policies() {
    let written = World::new(json!({})).write();
    assert!(
        written.iter().rposition(|id| id.kind == Kind::POLICY) < written.iter().position(|id| id.kind.is_workload())
    );
}

#[test]
fn a_tenant_is_known_by_its_uid_and_waits_for_its_grant() {
    let etcd =
        json!({"managementType": "Managed", "managed": {"shared": true, "storage": {"type": "PersistentVolume"}}});
    let mut world = World::new(json!({"etcd": etcd}));
    assert_eq!(world.settle(), ["etcd base platform"]);
    world.live.0.get_mut(&crate::shared::tenancy_id(UID)).unwrap()["metadata"]["annotations"][crate::shared::GRANTED] =
        "true".into();
    world.settle();
    let words = world.get(Kind::DEPLOYMENT, "kube-apiserver")["spec"]["template"]["spec"]["containers"][0]["command"]
        .to_string();
    assert!(
        words.contains(&format!("\"--etcd-prefix=/{UID}\"")) && words.contains("--etcd-compaction-interval=0"),
        "{words}"
    );
    assert!(world.live.text(&PLACE.id(Kind::SECRET, "etcd-client-tls"), "tls.crt").unwrap().contains(UID));
    assert!(world.get(Kind::SECRET, "etcd-signer").is_null() && world.get(Kind::STATEFUL_SET, "etcd").is_null());
}

#[test]
fn clients_trust_a_named_certificate_and_never_see_its_key() {
    let named = |name: &str| {
        let entry = json!({"names": [name], "servingCertificate": {"name": "mine"}});
        let mut world =
            World::new(json!({"configuration": {"apiServer": {"servingCerts": {"namedCertificates": [entry]}}}}));
        let both = "-----BEGIN CERTIFICATE-----\nmine\n-----END CERTIFICATE-----\n-----BEGIN PRIVATE KEY-----\nhush";
        world.put_secret("mine", &[("tls.crt", both), ("tls.key", both)]);
        world
    };
    let mut world = named("*.example.com");
    world.settle();
    let roots = world.live.text(&PLACE.id(Kind::CONFIG_MAP, "kcm-config"), "root-ca.crt").unwrap();
    assert!(roots.contains("\nmine\n") && !roots.contains("hush"), "{roots}");
    for name in ["kube-apiserver", "a,b:c"] {
        assert!(named(name).plan().err().unwrap().message.contains("no DNS name"), "{name}");
    }
}
