//! A guest on a cluster that is not Garboard's own, with a worker that Garboard does not run.

use super::*;
use crate::harness::{BINARY, Background, Registry};

const MACHINE: &str = include_str!("../../fixtures/machine.sh");

#[test]
fn an_installed_cluster_hosts_a_guest_and_a_machine_joins_by_the_printed_steps() {
    if !can_have_nodes() {
        return;
    }
    let _turn = crate::nodes::heavy_turn();
    let host = &Cluster::place_on_own_host();
    host.garboard(&["up", "--stock"]).run().ok();
    let registry = Registry::start(host);
    let name = format!("{}/planes:1", registry.address);
    let release = host.client(BINARY).args(["hosted", "release", "--push", &name, "-ojson"]).run().json();
    let [image, own] = [&release["image"], &release["images"]["garboard"]].map(|it| it.as_str().unwrap());
    host.garboard(&["install", "--features=hosted", "--replicas=1", "--image", own]).run().ok();

    let address = format!("{}.1", host.node_address(0).rsplit_once('.').unwrap().0);
    let _mirror = mirror_for_pods(host, &registry, &address);
    let guest = &Guest::create(host, "clusters/one", &format!("--platform none --release {image}"));
    guest.sh("oc new-project demo").ok();
    a_machine_joins(guest, &address);

    let is_denied = |event: &Value| {
        event["user"]["username"].as_str().is_some_and(|it| it.starts_with("system:serviceaccount:garboard-system:"))
            && event["annotations"]["authorization.k8s.io/decision"] == "forbid"
    };
    assert_eq!(Vec::from_iter(host.audit().into_iter().filter(is_denied)), Vec::<Value>::new());
    guest.command("destroy", "").ok();
    assert!(host.get(&format!("namespace {}", guest.plane)).is_null());
}

/// Nodes pull through the host, but a pod cannot reach its loopback.
fn mirror_for_pods(host: &Cluster, registry: &Registry, address: &str) -> Background {
    let (pair, mirror) = (rcgen::generate_simple_self_signed([address.into()]).unwrap(), format!("{address}:5000"));
    host.write("ca-bundle.crt", pair.cert.pem());
    host.write("mirror.key", pair.signing_key.serialize_pem());
    let http = json!({"addr": mirror, "tls": {"certificate": "ca-bundle.crt", "key": "mirror.key"}});
    let storage = json!({"filesystem": {"rootdirectory": registry.storage()}});
    host.write("mirror.json", json!({"version": "0.1", "storage": storage, "http": http}).to_string());
    host.oc("create configmap user-ca-bundle -n openshift-config --from-file=ca-bundle.crt").ok();
    let spec = json!({"spec": {"imageDigestMirrors": [{"source": registry.address, "mirrors": [mirror]}]}});
    host.create(&object("config.openshift.io/v1", "ImageDigestMirrorSet", "pods", spec));
    host.background("docker-registry serve mirror.json > mirror.log 2>&1")
}

/// Every command and flag is taken from the steps as they are printed.
fn a_machine_joins(guest: &Guest<'_>, address: &str) {
    let (host, steps) = (guest.host, guest.command("join", "--steps").ok());
    let commands = Vec::from_iter(steps.lines().filter_map(|line| line.strip_prefix("   ")));
    let [take_bootstrap, take_callers, take_kubeconfig, list, approve] = commands[..] else { panic!("{steps}") };
    host.sh(&format!("garboard() {{ '{BINARY}' \"$@\"; }}\n{take_bootstrap}\n{take_callers}\n{take_kubeconfig}")).ok();
    let flags = steps.split_once("start it with ").unwrap().1.lines().next().unwrap().split(". ").next().unwrap();

    host.write("machine.sh", MACHINE);
    let (kubelet, plugins) = (program("kubelet"), program("cni-plugins"));
    let _machine = host.background(&format!(
        "setpriv --pdeathsig=KILL unshare --mount --uts --pid --fork --kill-child --mount-proc sh machine.sh '{}' '{}' --node-ip={address} {flags}",
        plugins.display(),
        kubelet.display(),
    ));
    for signer in ["kube-apiserver-client-kubelet", "kubelet-serving"] {
        let find = || Some(host.sh(list).ok().lines().find(|it| it.contains(signer))?.split(' ').next()?.to_owned());
        host.sh(&approve.replace("NAME", &eventually(find, Option::is_some).unwrap())).ok();
    }
    guest.sh("oc wait node/elsewhere --for=condition=Ready --timeout=80s").ok();
    guest.sh("oc create rolebinding developer -n demo --clusterrole=admin --user=developer").ok();
    let run = format!("oc run who -n demo --as=developer --restart=Never --image={BUSYBOX} --command -- id -u");
    eventually(|| guest.sh(&run), |ran| ran.code == Some(0));
    eventually(|| guest.sh("oc logs who -n demo"), |ran| ran.out.starts_with("1000"));
}
