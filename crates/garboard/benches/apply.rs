//! How long a release takes to apply, beside plainly creating the same objects.

use std::path::Path;
use std::time::Instant;

use anyhow::{Context, Result};
use futures::{StreamExt, TryStreamExt, stream};
use garboard_cluster::Objects;
use kube::core::GroupVersionKind;
use serde_json::{Value, json};

use crate::common::{garboard, median};

const ROUNDS: usize = 3;
/// As many as the engine works on at once.
const CHAINS: usize = 16;
/// Of 13 objects each. The smaller release is about as large as the corpus's payload.
const COMPONENTS: [usize; 2] = [40, 400];

/// The objects of a component, in order.
fn component(index: usize) -> Vec<Value> {
    let name = format!("component-{index}");
    let labels = json!({"app": "operator"});
    let pod =
        json!({"metadata": {"labels": labels}, "spec": {"containers": [{"name": "c", "image": "example.invalid/c"}]}});
    let rbac = "rbac.authorization.k8s.io/v1";
    let binding =
        json!({"roleRef": {"kind": "Role", "name": "o2"}, "subjects": [{"kind": "ServiceAccount", "name": "o1"}]});
    let objects = [
        ("v1", "Namespace", json!({})),
        ("v1", "ServiceAccount", json!({})),
        (rbac, "Role", json!({"rules": [{"apiGroups": [""], "resources": ["pods"], "verbs": ["get"]}]})),
        (rbac, "RoleBinding", binding),
        ("v1", "Service", json!({"spec": {"clusterIP": "None", "ports": [{"port": 443}]}})),
        (
            "apps/v1",
            "Deployment",
            json!({"spec": {"replicas": 0, "selector": {"matchLabels": labels}, "template": pod}}),
        ),
    ];
    let maps = std::iter::repeat_n(("v1", "ConfigMap", json!({"data": {"key": "x".repeat(2000)}})), 7);
    let object = |((version, kind, mut object), at): ((&str, &str, Value), usize)| {
        (object["apiVersion"], object["kind"]) = (version.into(), kind.into());
        object["metadata"] =
            if at == 0 { json!({"name": name}) } else { json!({"name": format!("o{at}"), "namespace": name}) };
        object["metadata"]["annotations"] = json!({"include.release.openshift.io/self-managed-high-availability": "true", "capability.openshift.io/name": "Build"});
        object
    };
    objects.into_iter().chain(maps).zip(0..).map(object).collect()
}

fn write_inputs(folder: &Path, components: usize) -> Result<()> {
    let write = |name: &str, content: Value| std::fs::write(folder.join(name), content.to_string());
    write("release-metadata", json!({"kind": "cincinnati-metadata-v0", "version": "1.0.0"}))?;
    write("image-references", json!({"metadata": {"name": "1.0.0"}}))?;
    let capabilities = json!({"baselineCapabilitySet": "None"});
    write(
        "config",
        json!({"baseDomain": "example.com", "metadata": {"name": "b"}, "platform": {"none": {}}, "capabilities": capabilities}),
    )?;
    Ok((0..components).try_for_each(|at| {
        write(&format!("0000_50_c{at}_all.json"), json!({"kind": "List", "items": component(at)}))
    })?)
}

async fn create_plainly(objects: &Objects, components: usize) -> Result<()> {
    let chain = async |index| {
        for object in component(index) {
            let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
            let gvk =
                text(&object["apiVersion"]).parse::<kube::core::GroupVersion>()?.with_kind(&text(&object["kind"]));
            let kind = objects.discover(&gvk).await?.context("no such kind")?;
            objects.create(&kind.locate(&text(&object["metadata"]["namespace"]), ""), &object).await?;
        }
        anyhow::Ok(())
    };
    stream::iter(0..components).map(chain).buffer_unordered(CHAINS).try_collect().await
}

/// The release is withheld by a capability, so that the cluster's own start is no part of the time.
async fn apply(objects: &Objects) -> Result<()> {
    let kind = objects.discover(&GroupVersionKind::gvk("config.openshift.io", "v1", "ClusterVersion")).await?;
    let at = kind.context("no ClusterVersion")?.locate("", "version");
    let mut version = objects.get(&at).await?.context("no ClusterVersion")?;
    version["spec"]["capabilities"]["additionalEnabledCapabilities"] = json!(["Build"]);
    let generation = objects.replace(&at, &version).await?["metadata"]["generation"].take();
    loop {
        let status = objects.get(&at).await?.context("no ClusterVersion")?["status"].take();
        if status["observedGeneration"] == generation && status["conditions"].to_string().contains("Cluster version is")
        {
            return Ok(());
        }
        tokio::time::sleep(std::time::Duration::from_millis(50)).await;
    }
}

/// Seconds, and the peak memory of `platform` in MiB.
async fn measure(components: usize, is_plain: bool) -> Result<[f64; 2]> {
    let folder = tempfile::tempdir()?;
    write_inputs(folder.path(), components)?;
    let root = folder.path().display();
    let (dir, inputs) =
        (format!("--dir={root}/cluster"), [format!("--release={root}"), format!("--install-config={root}/config")]);
    let measured = async {
        let status: Value =
            serde_json::from_slice(&garboard(&["up", "--nodes=0", "-ojson", &dir, &inputs[0], &inputs[1]])?)?;
        let objects = Objects::new(garboard_cluster::connect(&folder.path().join("cluster/auth/kubeconfig")).await?);
        let began = Instant::now();
        if is_plain {
            create_plainly(&objects, components).await?
        } else {
            apply(&objects).await?
        }
        let seconds = began.elapsed().as_secs_f64();
        let platform =
            status["processes"].as_array().into_iter().flatten().find(|process| process["name"] == "platform");
        let about = std::fs::read_to_string(format!("/proc/{}/status", platform.context("no platform")?["pid"]))?;
        let peak =
            about.lines().find_map(|line| line.strip_prefix("VmHWM:")?.trim().strip_suffix(" kB")?.parse::<f64>().ok());
        anyhow::Ok([seconds, peak.context("no peak")? / 1024.0])
    };
    let measured = measured.await;
    garboard(&["down", "--delete", &dir]).and(measured)
}

#[tokio::main(flavor = "current_thread")]
pub async fn run() -> Result<()> {
    println!("{ROUNDS} rounds: objects   plain s   release s   ratio   platform's peak MiB");
    for components in COMPONENTS {
        let mut rounds = Vec::new();
        for _ in 0..ROUNDS {
            rounds.push([measure(components, true).await?, measure(components, false).await?].concat());
        }
        let [plain, _, release, peak] = [0, 1, 2, 3].map(|column| median(rounds.iter().map(|round| round[column])));
        println!("{:17} {plain:9.2} {release:11.2} {:7.2} {peak:21.1}", components * 13, release / plain);
    }
    Ok(())
}
