//! What `garboard up` with no flags gives.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use serde_json::json;

use crate::harness::{Cluster, Held, Run, Shared, condition, eventually, garboard};

static CLUSTER: Shared<Cluster> = Shared::new(|| Cluster::up(&["--kubernetes", "1.34"]));

fn cluster() -> Held<Cluster> {
    CLUSTER.beside_others()
}

#[test]
fn oc_reports_the_cluster_available_from_the_shell_that_env_sets_up() {
    let script = format!("{}oc get clusterversion,co", cluster().garboard(&["env"]).run().ok());
    let table = Command::new("sh").args(["-c", &script]).env("KUBECACHEDIR", &cluster().scratch).run().ok();
    let row = |name: &str| {
        table.lines().find(|line| line.contains(name)).unwrap().split_whitespace().skip(1).take(4).collect::<Vec<_>>()
    };
    assert_eq!(row("/version")[..3], ["4.21.0", "True", "False"], "{table}");
    for operator in ["/garboard-base", "/garboard-platform"] {
        assert_eq!(row(operator), [env!("CARGO_PKG_VERSION"), "True", "False", "False"], "{table}");
    }
    assert!(cluster().oc("version").ok().contains("Server Version: 4.21.0"));
    assert!(cluster().oc("adm upgrade").ok().contains("Cluster version is 4.21.0"));
    assert_eq!(condition(&cluster().get("clusterversion version"), "Failing")["status"], "False");
}

#[test]
fn status_names_every_process_and_each_has_a_log() {
    let pids = cluster().pids();
    let names =
        ["base", "etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler", "platform", "supervisor"];
    assert_eq!(Vec::from_iter(pids.keys()), names);
    for name in names {
        assert_eq!(cluster().garboard(&["logs", name, "--tail", "1"]).run().ok().lines().count(), 1, "{name}");
    }
    cluster().garboard(&["up"]).run().ok();
    assert_eq!(cluster().pids(), pids, "another `up` leaves a running cluster alone");
}

#[test]
fn the_controller_manager_does_its_work() {
    cluster().oc("create namespace worked-on").ok();
    cluster().await_object("serviceaccount default -n worked-on", |account| account.is_object());
    cluster().oc("delete namespace worked-on --timeout=80s").ok();
}

#[test]
fn crds_prints_what_is_served_and_unknown_fields_are_kept() {
    let printed =
        cluster().client("oc").args(["get", "-o", "name", "-f", "-"]).run_with(&garboard(&["crds"]).run().ok()).ok();
    let lines = |text: &str| text.lines().map(String::from).collect::<BTreeSet<_>>();
    assert_eq!(lines(&printed), lines(&cluster().oc("get crd -o name").ok()));
    let stored = cluster().patch("ingress.config cluster", json!({"spec": {"fromTheFuture": {"a": 1}}}));
    assert_eq!(stored["spec"]["fromTheFuture"]["a"], 1);
}

/// The addresses on which a process listens, as `/proc/net/tcp` writes them.
fn listening(pid: u32) -> Vec<String> {
    let links =
        fs::read_dir(format!("/proc/{pid}/fd")).unwrap().filter_map(|entry| fs::read_link(entry.ok()?.path()).ok());
    let sockets: BTreeSet<_> = links.map(|link| link.display().to_string()).collect();
    let tables =
        ["tcp", "tcp6"].map(|name| fs::read_to_string(format!("/proc/net/{name}")).unwrap_or_default()).concat();
    let rows = tables.lines().map(|line| line.split_whitespace().collect::<Vec<_>>());
    rows.filter(|row| row[3] == "0A" && sockets.contains(&format!("socket:[{}]", row[9])))
        .map(|row| row[1].into())
        .collect()
}

#[test]
fn everything_listens_on_loopback_only() {
    let addresses: BTreeSet<String> = cluster().pids().into_values().flat_map(listening).collect();
    assert!(addresses.len() >= 7 && addresses.iter().all(|address| address.starts_with("0100007F:")), "{addresses:?}");
}

#[tokio::test]
async fn etcd_admits_its_own_clients_and_not_even_the_admin() {
    let authority = fs::read(cluster().dir.join("pki/etcd-ca.crt")).unwrap();
    let command_line = fs::read_to_string(format!("/proc/{}/cmdline", cluster().pids()["etcd"])).unwrap();
    let url = command_line.split('\0').find_map(|flag| flag.strip_prefix("--advertise-client-urls=")).unwrap();
    for (who, is_admitted) in [(None, false), (Some("admin"), false), (Some("kube-apiserver-etcd-client"), true)] {
        assert_eq!(
            cluster().https_client(&authority, who).get(format!("{url}/health")).send().await.is_ok(),
            is_admitted,
            "{who:?}"
        );
    }
}

#[test]
fn keys_are_private() {
    let mode = |path: &Path| fs::metadata(path).unwrap().permissions().mode() & 0o777;
    let files: Vec<_> =
        ["auth", "pki"].iter().flat_map(|name| fs::read_dir(cluster().dir.join(name)).unwrap()).collect();
    assert!(files.len() > 20);
    files.into_iter().for_each(|file| assert_eq!(mode(&file.unwrap().path()), 0o600));
    assert_eq!(mode(&cluster().dir), 0o700);
}

#[test]
fn each_component_has_its_own_identity_and_only_the_applier_may_do_everything() {
    assert_eq!(cluster().oc_as_developer("whoami").ok().trim(), "developer");
    cluster().oc_as_developer("get secrets -A").fails(1, "Forbidden");
    let is_almighty =
        |user: &str| cluster().oc(&format!("auth can-i create secrets --as=system:garboard:{user}")).code == Some(0);
    assert_eq!(["base", "platform", "release-applier"].map(is_almighty), [false, false, true]);

    let users = |keep: fn(&serde_json::Value) -> bool| -> BTreeSet<String> {
        cluster()
            .audit()
            .into_iter()
            .filter(keep)
            .map(|event| event["user"]["username"].as_str().unwrap().into())
            .collect()
    };
    let expected = ["garboard:base", "garboard:platform", "garboard:release-applier", "kube-controller-manager"];
    eventually(|| users(|_| true), |users| expected.iter().all(|name| users.contains(&format!("system:{name}"))));
    let masters = users(|event| event["user"]["groups"].as_array().unwrap().contains(&json!("system:masters")));
    assert_eq!(Vec::from_iter(masters), ["system:admin", "system:apiserver"]);
}
