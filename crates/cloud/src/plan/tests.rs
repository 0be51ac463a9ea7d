use super::*;
use crate::object::{Container, Pod};
use crate::testing::*;

fn pod(workload: &Object) -> &Value {
    &workload.body()["spec"]["template"]["spec"]
}

fn containers(workload: &Object) -> impl Iterator<Item = &Value> {
    ["initContainers", "containers"].into_iter().filter_map(|list| pod(workload)[list].as_array()).flatten()
}

fn has_flag(workload: &Object, flag: &str) -> bool {
    pod(workload)["containers"][0]["command"].as_array().unwrap().contains(&flag.into())
}

fn hash(snapshot: &Snapshot) -> Value {
    deployment(snapshot).body()["spec"]["template"]["metadata"]["annotations"]["operator.openshift.io/config-hash"]
        .clone()
}

fn pem(body: &str) -> String {
    format!("-----BEGIN CERTIFICATE-----\n{body}\n-----END CERTIFICATE-----\n")
}

/// Bug 2025884.
#[test]
fn every_container_on_every_platform_runs_the_tables_image_and_follows_it() {
    let stack_hub = snapshot_with(json!({}), json!({ "type": "Azure", "azure": { "cloudName": "AzureStackCloud" } }));
    let clusters =
        CLOUDS.map(|(platform, name, _)| (snapshot(platform), name)).into_iter().chain([(stack_hub, "azure")]);
    for (snapshot, name) in clusters {
        let (controller, injector) =
            (format!("{name}-cloud-controller-manager"), "cluster-cloud-controller-manager-operator");
        let entries = match name {
            "azure" => vec![injector, &controller, injector, "azure-cloud-node-manager"],
            _ => vec![&*controller],
        };
        for digit in ['a', 'b'] {
            let objects = plan(&snapshot, &release(digit)).unwrap();
            let images = Vec::from_iter(objects.iter().flat_map(containers).map(|it| it["image"].as_str().unwrap()));
            assert_eq!(images, Vec::from_iter(entries.iter().map(|entry| reference(entry, digit))));
        }
        for entry in entries {
            let mut table = release('a').images().clone();
            let fault = |table| plan(&snapshot, &Release::of_images(semver::Version::new(1, 0, 0), table)).unwrap_err();
            table.insert(entry.into(), "example.com/controller:latest".into());
            assert!(matches!(fault(table.clone()), Fault::Image(MissingImage::Unpinned { name, .. }) if name == entry));
            table.remove(entry);
            assert!(matches!(fault(table), Fault::Image(MissingImage::Unlisted { name, .. }) if name == entry));
        }
    }
}

#[test]
fn no_field_lets_another_image_in() {
    let (image, stray) =
        (release('a').image_for("aws-cloud-controller-manager").unwrap(), json!([{ "image": "stray" }]));
    let pod = Pod::new(Container::new("c", image).with("image", "stray".into()));
    let pod = ["containers", "initContainers", "volumes"].iter().fold(pod, |pod, field| pod.with(field, stray.clone()));
    let workload = Workload { name: "w", labels: json!({}), config_hash: String::new() }.deployment(pod, 1);
    assert!(!workload.body().to_string().contains("stray"));
}

#[test]
fn names_flags_and_labels_are_openshifts() {
    for (platform, name, flag) in CLOUDS {
        let workload = deployment(&snapshot(platform));
        assert_eq!(workload.id().path(), format!("openshift-cloud-controller-manager/{name}-cloud-controller-manager"));
        assert!(has_flag(&workload, &format!("--cloud-provider={flag}")), "{platform}");
        let labels = &workload.body()["spec"]["selector"]["matchLabels"];
        assert_eq!(labels["infrastructure.openshift.io/cloud-controller-manager"], platform);
        assert_eq!(pod(&workload)["hostNetwork"], true);
        assert!(pod(&workload)["tolerations"].to_string().contains("node.cloudprovider.kubernetes.io/uninitialized"));
    }
    for platform in ["None", "BareMetal", "External", "KubeVirt"] {
        assert_eq!(planned(&snapshot(platform)), []);
    }
}

/// OCPBUGS-13680.
#[test]
fn load_balancers_are_named_after_the_infrastructure() {
    assert!(has_flag(&deployment(&snapshot("OpenStack")), "--cluster-name=demo-x1"));
    let mut nameless = snapshot("OpenStack");
    nameless.infrastructure.status.as_mut().unwrap().infrastructure_name = None;
    assert!(plan(&nameless, &release('a')).unwrap_err().to_string().contains("infrastructureName is empty"));
}

#[test]
fn a_single_replica_has_no_budget() {
    let mut snapshot = snapshot("IBMCloud");
    let shape = |snapshot: &Snapshot| {
        let budget = planned(snapshot).into_iter().find(|object| object.kind().name == "PodDisruptionBudget");
        json!([deployment(snapshot).body()["spec"]["replicas"], budget.map(|budget| budget.id().name.clone())])
    };
    assert_eq!(shape(&snapshot), json!([2, "ibmcloud-cloud-controller-manager"]));
    snapshot.infrastructure.status.as_mut().unwrap().control_plane_topology = Some("SingleReplica".into());
    assert_eq!(shape(&snapshot), json!([1, null]));
}

#[test]
fn only_gates_that_a_controller_knows_are_passed_on() {
    let mut snapshot = snapshot("VSphere");
    snapshot.gates = ["CloudControllerManagerWebhook", "Other", "VSphereMixedNodeEnv"].map(String::from).into();
    assert!(has_flag(&deployment(&snapshot), "--feature-gates=CloudControllerManagerWebhook=true"));
    assert!(has_flag(&deployment(&snapshot), "--node-labels=node.openshift.io/platform-type=vsphere"));
}

#[test]
fn both_workloads_get_the_proxy_and_the_kubelet_expands_nothing_in_it() {
    let mut snapshot = snapshot("Azure");
    let status = json!({ "httpProxy": "http://u:a$$b$(NODE_NAME)@p", "httpsProxy": "", "noProxy": ".svc" });
    snapshot.proxy.status = serde_json::from_value(status).unwrap();
    let variables = [
        json!({ "name": "HTTP_PROXY", "value": "http://u:a$$$$b$$(NODE_NAME)@p" }),
        json!({ "name": "NO_PROXY", "value": ".svc" }),
    ];
    let has_proxy =
        |it: &&Object| pod(it)["containers"][0]["env"].as_array().is_some_and(|env| env.ends_with(&variables));
    assert_eq!(planned(&snapshot).iter().filter(has_proxy).count(), 2);
}

#[test]
fn the_hash_follows_what_is_mounted_and_nothing_else() {
    let mut snapshot = snapshot("GCP");
    let mut hashes = vec![hash(&snapshot)];
    snapshot.live.insert(Kind::SECRET.id("other"), json!({ "data": { "k": "1" } }));
    snapshot.live.insert(Kind::CONFIG_MAP.id("cloud-conf"), json!({ "data": { "cloud.conf": "edited" } }));
    assert_eq!(hash(&snapshot), hashes[0]);
    for content in ["1", "2"] {
        snapshot.live.insert(Kind::SECRET.id("gcp-ccm-cloud-credentials"), json!({ "data": { "k": content } }));
        hashes.push(hash(&snapshot));
    }
    snapshot.system_roots = pem("AA");
    hashes.push(hash(&snapshot));
    hashes.push(hash(&configured(snapshot, json!({ "config": "new" }))));
    assert_eq!(BTreeSet::from_iter(hashes.iter().map(Value::to_string)).len(), 5);
}

#[test]
fn the_managed_config_wins_on_aws_and_azure_alone_and_other_keys_come_along() {
    for (platform, text, wins) in [("AWS", "[won]", true), ("Azure", r#"{"won":1}"#, true), ("GCP", "won", false)] {
        let mut snapshot = configured(snapshot(platform), json!({ "config": "", "endpoints": "e" }));
        let managed = json!({ "cloud.conf": text, "endpoints": "e" });
        add_config_map(&mut snapshot, "openshift-config-managed", "kube-cloud-config", managed);
        let data = data(&snapshot, "cloud-conf");
        assert_eq!(data["cloud.conf"].as_str().unwrap().contains("won"), wins, "{platform}");
        assert_eq!(Vec::from_iter(data.as_object().unwrap().keys()), ["cloud.conf", "endpoints"]);
    }
}

#[test]
fn a_named_key_or_config_map_that_is_missing_is_a_fault() {
    let mut snapshot = configured(snapshot("GCP"), json!({ "other": "" }));
    let fault = |snapshot: &Snapshot| plan(snapshot, &release('a')).unwrap_err().to_string();
    assert!(fault(&snapshot).starts_with(r#"ConfigMap "openshift-config/mine": it has no key "config""#));
    snapshot.live.clear();
    assert!(fault(&snapshot).starts_with(r#"ConfigMap "openshift-config/mine": no ConfigMap holds key "config""#));
}

#[test]
fn the_trust_bundle_has_each_certificate_once_and_nothing_else() {
    let key = "-----BEGIN PRIVATE KEY-----\nKK\n-----END PRIVATE KEY-----\n";
    let mut snapshot =
        configured(snapshot("GCP"), json!({ "config": "", "ca-bundle.pem": pem("CC") + key + &pem("PP") }));
    snapshot.system_roots = format!("# A root\n{}", pem("SS"));
    snapshot.proxy.spec.trusted_ca = serde_json::from_value(json!({ "name": "ca" })).unwrap();
    let fault = |snapshot: &Snapshot| plan(snapshot, &release('a')).unwrap_err().to_string();
    assert!(fault(&snapshot).starts_with(r#"ConfigMap "openshift-config/ca": it does not exist"#));
    for bad in ["none".into(), format!("-----BEGIN CERTIFICATE-----\nX\n{key}{}", pem("PP"))] {
        add_config_map(&mut snapshot, "openshift-config", "ca", json!({ "ca-bundle.crt": bad }));
        assert!(fault(&snapshot).contains("holds no certificates, or one that is cut short"));
    }
    let saved_on_windows = format!("\u{feff}{}", (pem("PP") + &pem("QQ")).trim_end().replace('\n', "\r\n"));
    add_config_map(&mut snapshot, "openshift-config", "ca", json!({ "ca-bundle.crt": saved_on_windows }));
    assert_eq!(data(&snapshot, "ccm-trusted-ca")["ca-bundle.crt"], ["CC", "PP", "QQ", "SS"].map(pem).concat());
}
