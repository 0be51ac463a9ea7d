//! Stopping, resuming, moving and deleting.

use std::fs;
use std::net::TcpListener;
use std::process::Stdio;

use garboard_host::pki::{Store, Subject};
use garboard_host::process::{Signal, signal};
use jiff::{SignedDuration, Timestamp};

use crate::harness::manifests::NO_CAPABILITIES;
use crate::harness::{Cluster, Run, condition, eventually, garboard, is_alive, until};

/// Replaces every certificate with one that ran out long ago.
fn expire_certificates(cluster: &Cluster) {
    let (store, long_ago) =
        (Store(cluster.dir.join("pki")), Timestamp::now() - SignedDuration::from_hours(24 * 365 * 11));
    let authority = store.ensure_authority("ca", long_ago).unwrap();
    for name in garboard_host::files::names(&store.0).unwrap() {
        if let Some(name) = name.strip_suffix(".crt").filter(|name| !name.ends_with("ca")) {
            store
                .ensure_leaf(name, &Subject { name: "expired".into(), ..Subject::default() }, &authority, long_ago)
                .unwrap();
        }
    }
}

#[test]
fn a_cluster_is_stopped_resumed_moved_and_deleted() {
    let cluster = Cluster::place();
    cluster.write("config.yaml", NO_CAPABILITIES);
    let first = cluster.garboard(&["up", "--install-config", "config.yaml"]).run();
    assert!(!format!("{first:?}").contains("c3dvcmRmaXNo"));
    first.ok();
    cluster.oc("create configmap kept --from-literal=key=value").ok();
    let (pids, id) = (cluster.pids(), cluster.get("clusterversion version")["metadata"]["uid"].clone());
    let port: u16 = cluster.status()["apiUrl"].as_str().unwrap().rsplit(':').next().unwrap().parse().unwrap();

    cluster.garboard(&["down"]).run().ok();
    assert!(!pids.into_values().any(is_alive));
    assert_eq!((cluster.garboard(&["status"]).run().code, &cluster.status()["ready"]), (Some(1), &false.into()));

    // What it was created from cannot change, but may be given again, however it has been saved since.
    cluster.write("other.yaml", NO_CAPABILITIES.replace("None", "v4.14"));
    cluster.garboard(&["up", "--install-config", "other.yaml"]).run().fails(2, "a different --install-config");
    cluster.garboard(&["up", "--kubernetes", "1.30"]).run().fails(2, "1.33");
    cluster.write("config.yaml", NO_CAPABILITIES.replace('\n', "\r\n"));

    let record = cluster.dir.join("garboard.json");
    let format_1 = fs::read_to_string(&record).unwrap().replace(r#""format": 2"#, r#""format": 1"#);
    assert!(format_1.contains(r#""format": 1"#));
    fs::write(&record, format_1).unwrap();

    let squatter = TcpListener::bind(("127.0.0.1", port)).unwrap();
    cluster.garboard(&["up"]).run().fails(1, &format!("port {port} cannot be used"));
    expire_certificates(&cluster);
    let [new_port] = garboard_host::ports::pick(19000..20000).unwrap();
    cluster.garboard(&["up", "--install-config", "config.yaml", "--api-port", &new_port.to_string()]).run().ok();
    drop(squatter);
    assert!(fs::read_to_string(&record).unwrap().contains(r#""format": 2"#));
    assert_eq!(cluster.get("configmap kept")["data"]["key"], "value");
    assert_eq!(cluster.get("clusterversion version")["metadata"]["uid"], id);
    assert_eq!(
        cluster.get("infrastructure cluster")["status"]["apiServerURL"],
        format!("https://127.0.0.1:{new_port}")
    );

    assert!(cluster.oc("extract secret/pull-secret -n openshift-config --to=-").ok().contains("c3dvcmRmaXNo"));
    assert!(!cluster.get("configmap cluster-config-v1 -n kube-system").to_string().contains("c3dvcmRmaXNo"));
    for name in ["supervisor", "platform", "kube-apiserver", "audit"] {
        assert!(!cluster.log(name).contains("c3dvcmRmaXNo"), "{name}");
    }

    ["notes.txt", "auth/mine"].iter().for_each(|name| fs::write(cluster.dir.join(name), "mine").unwrap());
    cluster.garboard(&["down", "--delete"]).run().fails(0, "auth, notes.txt");
    let left = |name: &str| garboard_host::files::names(&cluster.dir.join(name)).unwrap();
    assert_eq!((left(""), left("auth")), (vec!["auth".into(), "notes.txt".into()], vec!["mine".into()]));
}

#[test]
fn named_clusters_of_both_kubernetes_versions_run_side_by_side() {
    let state = Cluster::place();
    let command = |arguments: &[&str]| {
        let mut command = garboard(arguments);
        command.env("XDG_STATE_HOME", &state.scratch);
        command
    };
    let clusters = [("new", "1.34"), ("old", "1.33")].map(|(name, version)| {
        // The place's janitor stops the cluster through this link.
        let place = Cluster::place();
        std::os::unix::fs::symlink(state.scratch.join("garboard/clusters").join(name), &place.dir).unwrap();
        let mut up = command(&["up", "--name", name, "--kubernetes", version]);
        (place, up.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap())
    });
    let [new, old] = clusters.map(|(place, up)| {
        crate::harness::Ran::from(up.wait_with_output().unwrap()).ok();
        place
    });
    let listed = command(&["list", "-o", "json"]).run().json();
    let facts = |index: usize| {
        ["name", "kubernetes", "version", "ready"].map(|key| listed["clusters"][index][key].to_string()).join(" ")
    };
    assert_eq!([facts(0), facts(1)], [r#""new" "1.34" "4.21.0" true"#, r#""old" "1.33" "4.20.0" true"#]);
    command(&["up", "--name", "old", "--kubernetes", "1.34"]).run().fails(2, "created with Kubernetes 1.33");

    command(&["down", "--delete", "--name", "new"]).run().ok();
    assert!(!new.dir.exists());
    assert!(old.oc("version").ok().contains("Kubernetes Version: v1.33"));
}

#[test]
fn a_foreground_cluster_reports_a_silent_component_and_stops_with_its_command() {
    let cluster = Cluster::place();
    let mut up = cluster.garboard(&["up", "--foreground"]).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    eventually(|| cluster.status(), |status| status["ready"] == true);
    let pids = cluster.pids();

    for (name, status) in [(Signal::STOP, "False"), (Signal::CONT, "True")] {
        signal(pids["base"], name).unwrap();
        cluster.await_object("co garboard-base", |operator| condition(operator, "Available")["status"] == status);
        cluster.await_object("clusterversion version", |version| condition(version, "Failing")["status"] != status);
    }

    signal(up.id(), Signal::INT).unwrap();
    assert!(up.wait().unwrap().success());
    until(|| !pids.values().any(|pid| is_alive(*pid)));
}
