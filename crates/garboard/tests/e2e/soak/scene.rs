//! A cluster in which each of the five guarantees has something at stake.

use serde_json::json;

use super::api::Api;
use crate::harness::manifests::{CAPABILITY, NO_CAPABILITIES, annotated, config_map, crd, namespace, object};
use crate::harness::{Cluster, Run, Team, condition};
use crate::ipsec::stage::{Stage, pool};
use crate::{cloud, hosted, quota};

/// The label of the namespaces that share a quota, and its name.
pub const TEAM: &str = "soak";
pub const MEMBERS: [&str; 3] = ["soak-a", "soak-b", "soak-c"];
pub const MOST_PODS: usize = 40;
/// A namespace of the release's, under no quota.
pub const PLAIN: &str = "plain";
pub const PLANE: &str = "default-one";
/// The name of the objects whose capability is off.
pub const UNSELECTED: &str = "unselected";
pub const RELEASED: &str = "/api/v1/namespaces/plain/configmaps/released";
pub const CLOUD_CONTROLLER: &str =
    "/apis/apps/v1/namespaces/openshift-cloud-controller-manager/deployments/aws-cloud-controller-manager";
pub const GUESTS_SCHEDULER: &str = "/apis/apps/v1/namespaces/default-one/deployments/kube-scheduler";
pub const UP: [&str; 5] = ["up", "--nodes", "0", "--simulated-nodes", "4"];

pub fn released_image(entry: &str) -> String {
    format!("example.invalid/{entry}@sha256:{}", "a".repeat(64))
}

pub struct Scene {
    pub api: Api,
    pub cluster: Cluster,
}

impl Scene {
    pub fn new(faults: usize) -> Option<Self> {
        // The API server, which compacts etcd, is restarted too often to get round to that.
        let cluster = Cluster::place_on_own_disk(1200 + 2 * u32::try_from(faults).unwrap());
        let team = Team::new(&cluster)?;
        let unselected = |object| ("50_off", annotated(object, CAPABILITY, "MachineAPI"));
        let objects = [
            ("10_on", namespace(PLAIN)),
            ("50_on", config_map("plain/released", "released")),
            unselected(config_map(&format!("{PLAIN}/{UNSELECTED}"), "")),
            unselected(crd("machine.example.com", "Unselected")),
        ];
        cluster.write_release("1.0.0", &objects);
        let entry = "aws-cloud-controller-manager";
        let table = cloud::image_references("1.0.0", &[(entry.into(), released_image(entry))].into());
        cluster.write("release/release-manifests/image-references", table);
        cluster.write("config.yaml", NO_CAPABILITIES);
        cluster.garboard(&UP).args(["--install-config", "config.yaml", "--release", "release"]).run().ok();

        cluster.enable(&["CloudControllerManager"]);
        cloud::set_platform(&cluster, "AWS");
        quota::add_namespaces(&cluster, TEAM, &MEMBERS);
        cluster.create(&quota::quota(TEAM, TEAM, json!({"hard": {"pods": MOST_PODS}})));
        cluster.oc(&format!("create serviceaccount runner -n {PLAIN}")).ok();
        make_pools(&cluster);
        host_a_guest(&team);
        drop(team);
        Some(Self { api: Api::of(&cluster), cluster })
    }
}

fn make_pools(cluster: &Cluster) {
    cluster.create(&pool("infra", &["worker", "infra"]));
    Stage(cluster).on_nodes("label", 1..=1, "node-role.kubernetes.io/master=");
    Stage(cluster).on_nodes("label", 2..=2, "node-role.kubernetes.io/infra=");
}

fn host_a_guest(team: &Team<'_>) {
    let images = ["etcd", "hyperkube", "garboard", "coredns"].map(|entry| (entry, released_image(entry)));
    let release = team.publish("4.21.0", &[], &images.each_ref().map(|(entry, image)| (*entry, image.as_str())));
    let volume =
        json!({"capacity": {"storage": "8Gi"}, "accessModes": ["ReadWriteOnce"], "hostPath": {"path": "/nowhere"}});
    team.cluster.create(&object("v1", "PersistentVolume", "etcd", json!({"spec": volume})));
    team.cluster.oc(r#"create secret generic pull --from-literal=.dockerconfigjson={"auths":{}}"#).ok();
    team.cluster.create(&hosted::hosted_cluster(&release));
    team.cluster.await_object("hostedcluster one", |it| condition(it, "KubeAPIServerAvailable")["status"] == "True");
    team.cluster.await_object(&format!("deployment platform -n {PLANE}"), serde_json::Value::is_object);
}
