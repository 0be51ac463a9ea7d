//! What must come true again, unaided.

use std::error::Error;

use serde_json::{Value, json};

use super::load::TEAMS_PODS;
use super::scene::{CLOUD_CONTROLLER, GUESTS_SCHEDULER, PLAIN, RELEASED, Scene, TEAM, released_image};
use super::witness::counted_pod;
use crate::harness::manifests::namespace;
use crate::harness::{Run, eventually};
use crate::quota::plain_pod;

type Awaited = Result<(), Box<dyn Error>>;

fn expect(holds: bool, lack: impl std::fmt::Display) -> Awaited {
    if holds { Ok(()) } else { Err(lack.to_string().into()) }
}

#[track_caller]
fn reach(mut look: impl FnMut() -> Awaited) {
    let paced = || look().map_err(|lack| lack.to_string()).inspect_err(|_| std::thread::sleep(super::load::PACE));
    drop(eventually(paced, Result::is_ok));
}

fn quota(scene: &Scene) -> Result<Value, Box<dyn Error>> {
    Ok(scene.api.get(&format!("/apis/quota.openshift.io/v1/clusterresourcequotas/{TEAM}"))?["status"].take())
}

fn await_count(scene: &Scene) {
    reach(|| {
        let (status, pods) = (quota(scene)?, scene.api.list(TEAMS_PODS)?.into_iter().filter_map(counted_pod).count());
        expect(
            status["total"]["used"]["pods"].as_str() == Some(&pods.to_string()),
            format_args!("{pods} pods, but {status}"),
        )
    });
}

/// With no help from `platform`, a new namespace gets its range and takes a pod, and a pod's deletion is counted.
pub fn await_base_alone(scene @ Scene { api, .. }: &Scene, name: &str) {
    api.create("/api/v1/namespaces", &namespace(name)).unwrap();
    drop(api.create(&format!("/api/v1/namespaces/{name}/serviceaccounts"), &json!({"metadata": {"name": "runner"}})));
    let (pods, pod) = (format!("/api/v1/namespaces/{name}/pods?dryRun=All"), plain_pod(&format!("{name}/repair")));
    reach(|| Ok(api.create(&pods, &pod).map(drop)?));
    if let Some(metadata) = api.list(TEAMS_PODS).unwrap().first().map(|pod| &pod["metadata"]) {
        let [home, pod] = ["namespace", "name"].map(|key| metadata[key].as_str().unwrap());
        drop(api.delete(&format!("/api/v1/namespaces/{home}/pods/{pod}")));
    }
    await_count(scene);
}

/// Each controller has done its errand, and the cluster calls itself ready.
pub fn await_settled(scene @ Scene { api, cluster }: &Scene, namespaces: &[String]) {
    for path in namespaces {
        reach(|| {
            let annotations = &api.get(path)?["metadata"]["annotations"];
            expect(annotations["openshift.io/sa.scc.uid-range"].is_string(), format_args!("{path} has no range"))?;
            Ok(api.get(&format!("{path}/configmaps/openshift-service-ca.crt")).map(drop)?)
        });
    }
    let pods = format!("/api/v1/namespaces/{PLAIN}/pods?dryRun=All");
    reach(|| Ok(api.create(&pods, &plain_pod(&format!("{PLAIN}/probe"))).map(drop)?));
    reach(|| expect(api.get(RELEASED)?["data"]["key"] == "released", "the release's ConfigMap is not put back"));
    reach(|| {
        let image = &api.get(CLOUD_CONTROLLER)?["spec"]["template"]["spec"]["containers"][0]["image"];
        expect(
            *image == released_image("aws-cloud-controller-manager"),
            format_args!("the cloud controller has {image}"),
        )
    });
    reach(|| {
        let pod = &api.get(GUESTS_SCHEDULER)?["spec"]["template"]["spec"];
        expect(pod["automountServiceAccountToken"] == false, "the guest's scheduler has a token")
    });
    reach(|| Ok(api.get(&format!("/apis/project.openshift.io/v1/projects/{PLAIN}")).map(drop)?));
    await_count(scene);
    let crd = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/unselecteds.machine.example.com";
    reach(|| expect(api.get(crd).is_err_and(|error| error.is_not_found()), "a CRD whose capability is off exists"));
    reach(|| {
        let status = cluster.status();
        expect(status["ready"] == true, &status["waitingFor"])
    });
}

/// Once the load has ended, nothing is left over, and `check` finds no error.
pub fn await_rest(scene: &Scene) {
    reach(|| quota(scene).and_then(|status| expect(status["reservations"].is_null(), &status)));
    reach(|| {
        let ran = scene.cluster.garboard(&["check", "--live"]).run();
        expect(ran.code == Some(0), ran.out)
    });
}
