//! What real nodes need, with a package manager that is a shell script.

use std::fs;

use super::machine::{Machine, write_executable};
use super::mirror::Mirror;
use crate::programs::needs::{CNI_PLUGINS, Need};
use crate::programs::{Error, NodeProgram, NodePrograms};

const LISTS: &str = "noninteractive update";

impl Machine {
    /// Has everything from the distribution, in the folders that Debian uses.
    async fn for_nodes() -> (Self, Mirror) {
        let mut machine = Self::new();
        machine.finder.settings.sbin = vec![machine.path("sbin")];
        machine.finder.settings.cni = vec![machine.path("other-cni"), machine.path("cni")];
        for program in Need::ALL.into_iter().filter_map(Need::program) {
            machine.put_script(&format!("sbin/{program}"), "");
        }
        machine.put_system("sbin/containerd", "containerd github.com/containerd/containerd 1.6.20~ds1 1.6.20~ds1-1");
        machine.put_system("sbin/nft", "nftables v1.0.1 (Fearless Fosdick #3)");
        machine.put_script("sbin/charon-systemd", "");
        machine.put_script("sbin/haproxy", "");
        machine.put_script("other-cni/loopback", "");
        CNI_PLUGINS.iter().for_each(|plugin| machine.put_script(&format!("cni/{plugin}"), ""));
        let mirror = Mirror::serve(&mut machine).await;
        (machine, mirror)
    }

    fn put_script(&self, file: &str, body: &str) {
        write_executable(&self.path(file), &format!("#!/bin/sh\ncd '{}'\n{body}\n", self.path("").display()));
    }

    fn put_system(&self, file: &str, version_line: &str) {
        self.put_script(file, &format!("echo >> runs; echo '{version_line}'"));
    }

    fn put_apt(&self, installed: &str, body: &str) {
        self.put_script("path/dpkg-query", &format!("echo '{installed} installed'"));
        self.put_script("path/apt-get", &format!("echo \"$DEBIAN_FRONTEND $*\" >> apt.log\n{body}"));
    }

    fn apt_log(&self) -> Vec<String> {
        fs::read_to_string(self.path("apt.log")).unwrap_or_default().lines().map(String::from).collect()
    }

    /// Moves a file to where the package manager's script can get it back.
    fn take_away(&self, file: &str) {
        fs::rename(self.path(file), self.path(file.rsplit('/').next().unwrap())).unwrap();
    }

    async fn ensure_for_nodes(&self, with_deps: bool) -> Result<NodePrograms, Error> {
        self.finder.ensure_for_nodes("1.34.1".parse().unwrap(), with_deps, &self.progress).await
    }
}

#[tokio::test]
async fn node_programs_are_downloaded_only_for_nodes_and_a_warm_start_runs_nothing() {
    let (machine, mirror) = Machine::for_nodes().await;
    machine.ensure(None).await.unwrap();
    assert_eq!(["kubernetes-node", "coredns", "helm"].map(|package| mirror.requests(package)), [0; 3]);

    let programs = machine.ensure_for_nodes(false).await.unwrap();
    assert_eq!(programs.path(NodeProgram::KubeProxy), machine.path("cache/programs/kube-proxy-1.34.3/kube-proxy"));
    assert_eq!(programs.path(NodeProgram::Coredns), machine.path("cache/programs/coredns-1.8.4/coredns"));
    assert_eq!(programs.path(NodeProgram::Shim), machine.path("sbin/containerd-shim-runc-v2"));
    assert_eq!(programs.cni_plugins(), machine.path("cni"));

    assert_eq!(machine.ensure_for_nodes(true).await.unwrap(), programs);
    assert_eq!((machine.runs(), mirror.requests("kubernetes-node")), (2, 1));
    assert_eq!(serde_json::from_value::<NodePrograms>(serde_json::json!(programs)).unwrap(), programs);
}

#[tokio::test]
async fn the_makers_supply_node_programs_and_helm() {
    let (mut machine, _mirror) = Machine::for_nodes().await;
    machine.finder.settings.sources.conda_forge = None;
    machine.ensure_for_nodes(false).await.unwrap();
    let helm = machine.finder.ensure_helm(&machine.progress).await.unwrap();
    assert_eq!(helm, machine.path("cache/programs/helm-3.19.0/helm"));
    assert_eq!(machine.cached(), ["coredns-1.12.1", "helm-3.19.0", "kube-proxy-1.34.3", "kubelet-1.34.3"]);
}

#[tokio::test]
async fn missing_system_programs_are_named_with_the_command_before_any_download() {
    let (machine, mirror) = Machine::for_nodes().await;
    machine.take_away("sbin/runc");
    machine.take_away("cni/portmap");
    let message = machine.ensure_for_nodes(true).await.unwrap_err().to_string();
    assert!(message.contains("None of apt-get"), "{message}");

    machine.put_apt("bash", "");
    let message = machine.ensure_for_nodes(false).await.unwrap_err().to_string();
    let command = "sudo apt-get update && sudo apt-get install -y --no-install-recommends --no-remove \
                   containernetworking-plugins runc";
    for expected in [": runc, the CNI plugins", "--with-deps", command] {
        assert!(message.contains(expected), "{message}");
    }
    assert_eq!((mirror.requests(""), machine.apt_log()), (0, vec![]));
}

#[tokio::test]
async fn with_deps_installs_only_what_is_missing_even_if_a_repository_is_down() {
    let (machine, _mirror) = Machine::for_nodes().await;
    machine.take_away("sbin/busybox");
    machine.put_apt("containerd.io", "[ $1 != update ] && /bin/mv busybox path/");
    let programs = machine.ensure_for_nodes(true).await.unwrap();
    assert_eq!(programs.path(NodeProgram::Busybox), machine.path("path/busybox"));
    let install =
        "noninteractive -o DPkg::Lock::Timeout=120 install -y --no-install-recommends --no-remove busybox-static";
    assert_eq!(machine.apt_log(), [LISTS, install]);
}

#[tokio::test]
async fn an_old_containerd_from_docker_is_left_alone() {
    let (machine, _mirror) = Machine::for_nodes().await;
    machine.put_system("sbin/containerd", "containerd containerd.io 1.5.11 3df54a852345");
    machine.take_away("sbin/busybox");
    machine.put_apt("containerd.io", "");
    let message = machine.ensure_for_nodes(true).await.unwrap_err().to_string();
    assert!(message.contains("package containerd.io should supply containerd 1.6.0 or later"), "{message}");
    assert!(machine.progress.notes().contains("sbin/containerd: it is version 1.5.11"));
    assert!(machine.apt_log().is_empty());

    machine.put_system("named/containerd", "containerd github.com/containerd/containerd/v2 v2.1.4 75cb2b71");
    machine.put_script("named/busybox", "");
    let programs = machine.ensure_for_nodes(false).await.unwrap();
    assert_eq!(programs.path(NodeProgram::Containerd), machine.path("named/containerd"));
}

#[tokio::test]
async fn an_installation_that_fails_or_does_not_help_says_so() {
    let (machine, _mirror) = Machine::for_nodes().await;
    machine.take_away("sbin/nft");
    machine.put_apt("bash", "echo 'E: are you root?' >&2; exit 100");
    let message = machine.ensure_for_nodes(true).await.unwrap_err().to_string();
    assert!(message.contains("E: are you root?") && message.ends_with("--no-remove nftables"), "{message}");

    machine.put_apt("bash", "");
    let message = machine.ensure_for_nodes(true).await.unwrap_err().to_string();
    assert!(message.contains("nft 1.0.1 or later") && message.contains("did not supply"), "{message}");
}

#[tokio::test]
async fn strongswan_is_installed_with_its_service_off_and_nodes_can_do_without() {
    let (machine, _mirror) = Machine::for_nodes().await;
    machine.take_away("sbin/charon-systemd");
    machine.put_script("path/systemctl", "echo $1 >> apt.log");
    machine.put_apt("bash", "");
    machine.ensure_for_nodes(false).await.unwrap();
    machine.put_apt("libreswan", "");
    machine.ensure_for_nodes(true).await.unwrap();
    assert!(machine.apt_log().is_empty() && machine.progress.notes().contains("libreswan alone"));

    machine.put_apt("bash", "exit 100");
    machine.ensure_for_nodes(true).await.unwrap();
    let mut log = machine.apt_log();
    assert!(log.remove(2).contains(" charon-systemd "));
    assert_eq!(log, ["mask", LISTS, "unmask", "disable", "stop"]);
    assert!(machine.progress.notes().contains("carrying on without strongSwan"));
}

#[tokio::test]
async fn haproxy_is_installed_and_nodes_can_do_without() {
    let (machine, _mirror) = Machine::for_nodes().await;
    machine.take_away("sbin/haproxy");
    machine.put_apt("bash", "exit 100");
    machine.ensure_for_nodes(true).await.unwrap();
    assert!(machine.apt_log()[1].ends_with(" haproxy"));
    assert!(machine.progress.notes().contains("carrying on without HAProxy"));
}
