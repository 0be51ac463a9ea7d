//! The cloud controller operator. Nodes are absent or simulated, so no controller is ever started.

mod payload;

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::harness::manifests::{NO_CAPABILITIES, object};
use crate::harness::{Cluster, Run, Team, condition, eventually};

const NAMESPACE: &str = "openshift-cloud-controller-manager";
const OPERATOR: &str = "co cloud-controller-manager";
const USER: &str = "system:garboard:cloud-operator";
const INJECTOR: &str = "cluster-cloud-controller-manager-operator";

/// Each type, and the prefix of its Deployment and its image's entry.
const CLOUDS: [(&str, &str); 8] = [
    ("AWS", "aws"),
    ("Azure", "azure"),
    ("GCP", "gcp"),
    ("IBMCloud", "ibm"),
    ("Nutanix", "nutanix"),
    ("PowerVS", "powervs"),
    ("VSphere", "vsphere"),
    ("OpenStack", "openstack"),
];

/// A release's images by entry.
type Table = BTreeMap<String, String>;

/// Every cloud's images, with digests that repeat `digit`.
fn table(digit: char) -> Table {
    let entries = CLOUDS.iter().map(|(_, name)| format!("{name}-cloud-controller-manager"));
    let entries = entries.chain([INJECTOR, "azure-cloud-node-manager"].map(String::from));
    entries.map(|it| (it.clone(), format!("example.invalid/{it}@sha256:{}", digit.to_string().repeat(64)))).collect()
}

/// The file `image-references` of a release.
pub fn image_references(version: &str, table: &Table) -> String {
    let tag = |(name, image)| json!({"name": name, "from": {"kind": "DockerImage", "name": image}});
    let tags = Value::from_iter(table.iter().map(tag));
    json!({"kind": "ImageStream", "apiVersion": "image.openshift.io/v1", "metadata": {"name": version}, "spec": {"tags": tags}}).to_string()
}

/// Bug 2025884. Makes the cluster each of the eight platforms in turn, and waits until its workloads run the images of
/// `table` and no others. It ends on OpenStack. `then` is called with each platform's type.
fn assert_every_cloud_runs(cluster: &Cluster, table: &Table, then: impl Fn(&str)) {
    for (platform, name) in CLOUDS {
        set_platform(cluster, platform);
        let controller = format!("{name}-cloud-controller-manager");
        let entries = match name {
            "azure" => vec![INJECTOR, &controller, INJECTOR, "azure-cloud-node-manager"],
            _ => vec![&*controller],
        };
        let expected = Vec::from_iter(entries.iter().map(|entry| table[*entry].clone()));
        eventually(|| images(cluster, "deployments,daemonsets", "/spec/template/spec"), |images| *images == expected);
        then(platform);
    }
}

pub fn set_platform(cluster: &Cluster, platform: &str) {
    let status = json!({"platform": platform, "platformStatus": {"type": platform}});
    cluster.patch("infrastructure cluster --subresource=status", json!({"status": status}));
}

fn ours(what: &str) -> String {
    format!("{what} -n {NAMESPACE}")
}

fn list(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

/// Of all init containers and containers. `pod` points at the pod's spec in each object.
fn images(cluster: &Cluster, kinds: &str, pod: &str) -> Vec<String> {
    let objects = cluster.get(&ours(kinds));
    let pods = list(&objects["items"]).map(|object| object.pointer(pod).unwrap());
    let containers = pods.flat_map(|pod| list(&pod["initContainers"]).chain(list(&pod["containers"])));
    containers.map(|container| container["image"].as_str().unwrap().into()).collect()
}

#[track_caller]
fn await_condition(cluster: &Cluster, type_: &str, status: &str, message: &str) -> Value {
    cluster.await_object(OPERATOR, |operator| {
        let condition = condition(operator, type_);
        condition["status"] == status && condition["message"].as_str().unwrap_or_default().contains(message)
    })
}

fn await_rollout(cluster: &Cluster, platform: &str) {
    // The last object of a plan, and so a sign that the status is about this platform.
    let service = format!("\"{}-cloud-controller-manager\"", platform.to_lowercase());
    cluster.await_object(OPERATOR, |operator| {
        operator["status"]["relatedObjects"].to_string().contains(&service)
            && condition(operator, "Progressing")["status"] == "False"
            && condition(operator, "Available")["message"] == "The cloud controller manager is rolled out"
    });
}

/// The operator's requests.
fn requests(cluster: &Cluster) -> impl Iterator<Item = Value> + use<> {
    cluster.audit().into_iter().filter(|event| event["user"]["username"] == USER)
}

#[test]
fn the_operator_keeps_each_platforms_controllers_as_the_release_has_them() {
    let (cluster, table) = (&Cluster::place(), table('a'));
    cluster.write("config.yaml", NO_CAPABILITIES);
    cluster.write_release("1.0.0", &[]);
    cluster.write("release/release-manifests/image-references", image_references("1.0.0", &table));
    let flags = ["up", "--install-config", "config.yaml", "--release", "release", "--simulated-nodes", "2"];
    cluster.garboard(&flags).run().ok();

    nothing_happens_before_the_capability_is_enabled(cluster);
    assert_every_cloud_runs(cluster, &table, |platform| {
        // Azure has both kinds of workload, and the rest of the test is on OpenStack.
        if matches!(platform, "Azure" | "OpenStack") {
            await_rollout(cluster, platform);
        }
        services_are_held_to_the_clouds_rules(cluster, platform);
    });
    let team = Team::new(cluster).map(|team| Team { flags: "--offline".into(), ..team });
    team.iter().for_each(an_update_moves_every_container);
    edits_are_put_back(cluster);
    pods_roll_when_their_configuration_changes(cluster);
    a_missing_key_degrades_and_leaves_the_pods(cluster);
    a_settled_cluster_gets_no_writes(cluster);
    the_operator_cannot_reach_beyond_its_work(cluster);
    team.iter().for_each(a_release_without_the_image_degrades_and_leaves_the_pods);

    set_platform(cluster, "None");
    await_condition(cluster, "Degraded", "False", "");
    assert_eq!(cluster.oc("get deploy,pdb,clusterrole -A -l cloud.garboard.internal/operand -o name").ok(), "");
}

fn nothing_happens_before_the_capability_is_enabled(cluster: &Cluster) {
    assert_eq!(requests(cluster).count(), 0);
    assert!(!cluster.log("audit").contains("cloud-controller-manager"));
    cluster.enable(&["CloudControllerManager"]);
    let operator = await_condition(cluster, "Available", "True", "no cloud controller manager to deploy");
    assert_eq!(operator["status"]["versions"], json!([{"name": "operator", "version": "1.0.0"}]));
    let is_needed =
        |event: Value| matches!(event["objectRef"]["resource"].as_str(), Some("clusteroperators" | "infrastructures"));
    assert!(requests(cluster).all(is_needed));
}

fn services_are_held_to_the_clouds_rules(cluster: &Cluster, platform: &str) {
    let annotate = |annotation: &str| cluster.oc(&format!("annotate service kubernetes --dry-run=server {annotation}"));
    let (good, bad) = match platform {
        "AWS" => ("mine=1", "service.beta.kubernetes.io/aws-load-balancer-type=nlb"),
        "Azure" => (
            "service.beta.kubernetes.io/azure-load-balancer-tcp-idle-timeout=100",
            "service.beta.kubernetes.io/azure-load-balancer-tcp-idle-timeout=3",
        ),
        "GCP" => ("cloud.google.com/network-tier=Premium", "cloud.google.com/network-tier=premium"),
        _ => return,
    };
    eventually(|| annotate(bad), |ran| ran.err.contains("denied request: the annotation"));
    annotate(good).ok();
    if platform == "Azure" {
        let node = cluster.oc("get nodes -o jsonpath={.items[0].metadata.name}").ok();
        let label = format!("label node {node} a=b --dry-run=server");
        cluster.oc(&label).ok();
        let manager = format!("--as=system:serviceaccount:{NAMESPACE}:cloud-node-manager");
        eventually(
            || cluster.oc(&format!("{label} {manager}")),
            |ran| ran.err.contains("only the node that it runs on"),
        );
    }
}

fn edits_are_put_back(cluster: &Cluster) {
    let (deployment, config) = (ours("deployment openstack-cloud-controller-manager"), ours("cm cloud-conf"));
    let (spec, data) = (cluster.get(&deployment)["spec"].clone(), cluster.get(&config)["data"].clone());
    let edits = [
        json!({"op": "replace", "path": "/spec/template/spec/containers/0/image", "value": "example.invalid/a:latest"}),
        json!({"op": "add", "path": "/spec/template/spec/containers/0/args", "value": ["--v=9"]}),
        json!({"op": "add", "path": "/spec/template/spec/containers/-", "value": {"name": "b", "image": "example.invalid/b"}}),
    ];
    for edit in edits {
        cluster.oc(&format!("patch {deployment} --type=json -p [{edit}]")).ok();
        cluster.await_object(&deployment, |deployment| deployment["spec"] == spec);
    }
    cluster.patch(&config, json!({"data": {"cloud.conf": "edited"}, "immutable": true}));
    cluster.await_object(&config, |config| config["data"] == data);
    cluster.oc(&format!("delete --wait=false {deployment}")).ok();
    cluster.await_object(&deployment, |deployment| deployment["spec"] == spec);
    cluster.oc(&format!("delete --wait=false {OPERATOR}")).ok();
    await_condition(cluster, "Available", "True", "rolled out");
}

fn pods_roll_when_their_configuration_changes(cluster: &Cluster) {
    let pods = || Vec::from_iter(list(&cluster.get(&ours("pods"))["items"]).cloned());
    let hash = |pod: &Value| pod["metadata"]["annotations"]["operator.openshift.io/config-hash"].clone();
    let rolls = |change: &dyn Fn()| {
        let before = hash(&cluster.get(&ours("deployment openstack-cloud-controller-manager"))["spec"]["template"]);
        change();
        eventually(pods, |pods| pods.len() == 2 && pods.iter().all(|pod| hash(pod) != before));
    };
    let config_map =
        |name: &str, data: Value| object("v1", "ConfigMap", &format!("openshift-config/{name}"), json!({"data": data}));
    let certificate = rcgen::generate_simple_self_signed(["proxy".into()]).unwrap().cert.pem();
    cluster.create(&config_map("mine", json!({"config": "[Global]\nregion = one"})));
    cluster.create(&config_map("ca", json!({"ca-bundle.crt": certificate})));

    rolls(&|| {
        drop(
            cluster
                .patch("infrastructure cluster", json!({"spec": {"cloudConfig": {"name": "mine", "key": "config"}}})),
        )
    });
    rolls(&|| {
        drop(cluster.patch("cm mine -n openshift-config", json!({"data": {"config": "[Global]\nregion = two"}})))
    });
    rolls(&|| {
        drop(cluster.oc(&ours("create secret generic openstack-cloud-credentials --from-literal=clouds.yaml=a")).ok())
    });
    rolls(&|| drop(cluster.patch("proxy cluster", json!({"spec": {"trustedCA": {"name": "ca"}}}))));
    let text = |name: &str, key: &str| cluster.get(&ours(name))["data"][key].as_str().unwrap().to_owned();
    assert!(text("cm cloud-conf", "cloud.conf").starts_with("[Global]\nregion = two\nuse-clouds = true\n"));
    assert!(text("cm ccm-trusted-ca", "ca-bundle.crt").starts_with(&certificate));

    cluster.patch("proxy cluster --subresource=status", json!({"status": {"httpsProxy": "http://proxy.invalid"}}));
    let variable = json!({"name": "HTTPS_PROXY", "value": "http://proxy.invalid"});
    let has_proxy = |pod: &Value| list(&pod["spec"]["containers"][0]["env"]).any(|it| *it == variable);
    eventually(pods, |pods| {
        pods.len() == 2 && pods.iter().all(|pod| has_proxy(pod) && condition(pod, "Ready")["status"] == "True")
    });
}

fn a_missing_key_degrades_and_leaves_the_pods(cluster: &Cluster) {
    let name_key = |key: &str| cluster.patch("infrastructure cluster", json!({"spec": {"cloudConfig": {"key": key}}}));
    let before = cluster.get(&ours("cm cloud-conf"));
    name_key("absent");
    await_condition(cluster, "Degraded", "True", r#""openshift-config/mine": it has no key "absent""#);
    assert_eq!(cluster.get(&ours("cm cloud-conf")), before);
    name_key("config");
    await_condition(cluster, "Degraded", "False", "");
    await_condition(cluster, "Progressing", "False", "");
}

fn a_settled_cluster_gets_no_writes(cluster: &Cluster) {
    let writes =
        || requests(cluster).filter(|it| !matches!(it["verb"].as_str(), Some("get" | "list" | "watch"))).count();
    let watches = || requests(cluster).filter(|it| it["verb"] == "watch" && it["stage"] == "ResponseStarted").count();
    let (written, watched) = (writes(), watches());
    cluster.restart("platform");
    // Watches start when the first pass has ended.
    eventually(watches, |now| *now > watched);
    assert_eq!(writes(), written);
}

fn the_operator_cannot_reach_beyond_its_work(cluster: &Cluster) {
    let as_operator = |command: &str| cluster.oc(&format!("{command} --as={USER}"));
    as_operator("get secrets -n openshift-config").fails(1, "Forbidden");
    as_operator("create clusterrolebinding more --clusterrole=cluster-admin --user=a --dry-run=server")
        .fails(1, "forbidden");
    let patch = json!({"spec": {"template": {"spec": {"hostPID": true}}}});
    as_operator(&ours(&format!("patch deployment openstack-cloud-controller-manager --dry-run=server -p {patch}")))
        .fails(1, "garboard-cloud-guard");
    let may_act_as = |account: &str| {
        let controller = format!("system:serviceaccount:{NAMESPACE}:cloud-controller-manager");
        cluster.oc(&format!("auth can-i create sa/{account} --subresource=token -n kube-system --as={controller}")).code
    };
    assert_eq!(["node-controller", "clusterrole-aggregation-controller"].map(may_act_as), [Some(0), Some(1)]);
}

fn update(team: &Team, version: &str, table: &Table) {
    let images = Vec::from_iter(table.iter().map(|(entry, image)| (entry.as_str(), image.as_str())));
    team.cluster.upgrade_to(&team.publish(version, &[], &images), " --force");
    team.cluster.await_version(version);
}

fn an_update_moves_every_container(team: &Team) {
    let (cluster, table) = (team.cluster, table('b'));
    update(team, "1.0.1", &table);
    // The update has waited for the rollout.
    assert_eq!(images(cluster, "pods", "/spec"), [table["openstack-cloud-controller-manager"].as_str(); 2]);
    assert_eq!(cluster.get(OPERATOR)["status"]["versions"][0]["version"], "1.0.1");
    assert_every_cloud_runs(cluster, &table, |_| assert_images_are_put_back(cluster));
}

fn assert_images_are_put_back(cluster: &Cluster) {
    let workloads = || images(cluster, "deployments,daemonsets", "/spec/template/spec");
    let (before, stray) = (workloads(), "example.invalid/stray:latest");
    let edited = cluster.oc(&ours(&format!("set image deployments,daemonsets --all *={stray} -o yaml"))).ok();
    assert_eq!(edited.matches(&format!("image: {stray}")).count(), before.len());
    eventually(workloads, |images| *images == before);
}

fn a_release_without_the_image_degrades_and_leaves_the_pods(team: &Team) {
    let (cluster, mut table) = (team.cluster, table('c'));
    let before = cluster.get(&ours("deployment openstack-cloud-controller-manager"));
    table.remove("openstack-cloud-controller-manager");
    update(team, "1.0.2", &table);
    await_condition(cluster, "Degraded", "True", r#"1.0.2 lists no image named "openstack-cloud-controller-manager""#);
    let after = cluster.get(&ours("deployment openstack-cloud-controller-manager"));
    assert_eq!((&after["metadata"]["uid"], &after["spec"]), (&before["metadata"]["uid"], &before["spec"]));
    cluster.garboard(&["up"]).run().ok();
}
