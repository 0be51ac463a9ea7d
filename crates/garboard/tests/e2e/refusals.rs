//! What `up` and `down` refuse, and that they leave nothing behind when they do.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use crate::harness::manifests::NO_CAPABILITIES;
use crate::harness::{BINARY, Cluster, Run, can_run, garboard};

#[test]
fn bad_input_is_named_and_creates_nothing() {
    let cluster = Cluster::place();
    let misspelt = "capabilities:\n  additionalEnabledCapabilities:\n  - Console\n  - MachineApi";
    cluster.write("misspelt.yaml", NO_CAPABILITIES.replace("capabilities: {baselineCapabilitySet: None}", misspelt));
    cluster.write("manifests/sub/broken.yaml", "apiVersion: v1\nkind: ConfigMap\nmetadata: {}");
    let cases: [(&[&str], &str); 7] = [
        (&["--install-config", "misspelt.yaml"], "misspelt.yaml:9: "),
        (&["--install-config", "misspelt.yaml"], "did you mean \"MachineAPI\""),
        (&["--install-config", "absent.yaml"], "cannot read absent.yaml"),
        (&["--manifests", "manifests"], "manifests/sub/broken.yaml:1: the object has no metadata.name"),
        (&["--release", "manifests"], "manifests is not a release"),
        (&["--release", "releases/mistyped"], "releases/mistyped is not a folder"),
        (&["--simulated-nodes", "99999"], "room for --simulated-nodes 10000"),
    ];
    for (flags, message) in cases {
        let ran = cluster.garboard(&[&["up"], flags].concat()).run().fails(2, message);
        assert!(!ran.err.contains("c3dvcmRmaXNo") && !cluster.dir.exists());
    }
    garboard(&["up", "--name", "../elsewhere"]).run().fails(2, "--dir");
    cluster.garboard(&["status"]).run().fails(2, "there is no cluster");
}

#[test]
fn a_folder_that_is_not_a_cluster_is_left_alone() {
    let cluster = Cluster::place();
    cluster.write(cluster.dir.join("etcd/thesis.txt"), "mine");
    for command in [&["up"][..], &["down"], &["down", "--delete"], &["status"]] {
        cluster.garboard(command).run().fails(2, "is not a Garboard cluster");
    }
    assert_eq!(garboard_host::files::names(&cluster.dir).unwrap(), ["etcd"]);
    assert!(cluster.dir.join("etcd/thesis.txt").exists());
}

#[test]
fn a_newer_format_is_refused_and_left_alone() {
    let cluster = Cluster::place();
    cluster.write(cluster.dir.join("garboard.lock"), "");
    cluster.write(cluster.dir.join("garboard.json"), r#"{"format": 99}"#);
    for command in [&["up"][..], &["down", "--delete"], &["status"]] {
        cluster.garboard(command).run().fails(2, "use a newer Garboard");
    }
    assert!(cluster.dir.join("garboard.json").exists());
}

#[test]
fn a_full_disk_is_named() {
    let unshare = ["unshare", "--map-root-user", "--mount"];
    if !can_run(&[&unshare[..], &["true"]].concat()) {
        return;
    }
    let cluster = Cluster::place();
    let script =
        r#"mount -t tmpfs -o size=8m small "$1" && "$0" up --dir "$1/cluster"; code=$?; ls -A "$1"; exit $code"#;
    let mut command = Command::new(unshare[0]);
    command.args(&unshare[1..]).args(["sh", "-c", script, BINARY]).arg(&cluster.scratch);
    assert_eq!(command.env("GARBOARD_PROGRAMS_FROM", "none").run().fails(1, "is full").out, "");
}

#[test]
fn missing_programs_are_named_offline() {
    let cluster = Cluster::place();
    let mut up = cluster.garboard(&["up"]);
    up.env("PATH", "").env_remove("GARBOARD_PROGRAMS").env("XDG_CACHE_HOME", &cluster.scratch);
    let error = up.run().fails(1, "GARBOARD_PROGRAMS").err;
    assert!(
        ["etcd", "kube-apiserver", "oc"].iter().all(|name| error.contains(name)) && !cluster.dir.exists(),
        "{error}"
    );
}

#[test]
fn a_program_that_cannot_start_is_quoted_without_waiting_for_the_timeout() {
    let cluster = Cluster::place();
    cluster.write(
        "programs/etcd",
        "#!/bin/sh\n[ \"$1\" = --version ] && exec echo 'etcd Version: 3.5.0'\necho 'out of inodes'; exit 1",
    );
    fs::set_permissions(cluster.scratch.join("programs/etcd"), fs::Permissions::from_mode(0o755)).unwrap();
    let programs =
        format!("{}/programs:{}", cluster.scratch.display(), std::env::var("GARBOARD_PROGRAMS").unwrap_or_default());
    let ran =
        cluster.garboard(&["up"]).env("GARBOARD_PROGRAMS", programs).run().fails(1, "the cluster cannot become ready");
    assert!(ran.err.contains("etcd is not ready; it last ended with exit status: 1: out of inodes"), "{}", ran.err);
}
