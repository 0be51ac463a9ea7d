//! What developers and their images expect.

use super::world::world;
use super::*;

#[test]
fn a_developer_installs_a_chart_and_works_with_its_pod() {
    let Some(world) = world() else { return };
    let cluster = &world.cluster;
    cluster.install_chart("shop");
    let uid = format!("{}\n", cluster.uid_range("shop").split('/').next().unwrap());
    let developer = |script: &str| cluster.sh(&format!("export KUBECONFIG=shop.kubeconfig; {script}"));
    assert_eq!(developer("oc logs deploy/web").ok(), uid);
    assert_eq!(developer("oc exec deploy/web -- id -u").ok(), uid);
    assert_eq!(developer("echo 'id -un' | oc rsh deploy/web").ok(), uid);

    let pod = developer("oc get pods -o jsonpath={.items[0].metadata.name}").ok();
    cluster.write("note", "copied");
    developer(&format!("oc cp note {pod}:/data/note; oc cp {pod}:/data/starts starts")).ok();
    assert_eq!(std::fs::read_to_string(cluster.scratch.join("starts")).unwrap(), uid);

    let _forward = cluster.background("KUBECONFIG=shop.kubeconfig oc port-forward service/web 18080:80");
    let fetch = |address: &str| {
        eventually(|| cluster.sh(&format!("curl -sf --noproxy '*' {address}/note")), |ran| ran.out == "copied")
    };
    fetch("127.0.0.1:18080");
    let node_port = cluster.get("service web -n shop")["spec"]["ports"][0]["nodePort"].clone();
    fetch(&format!("{}:{node_port}", cluster.node_address(1)));

    cluster.start_pod(&sleeper("shop/client", json!({"nodeName": "node-2"}), json!({})));
    let address = cluster.get(&format!("pod {pod} -n shop"))["status"]["podIP"].as_str().unwrap().to_owned();
    for target in ["web", "web.shop.svc.cluster.local", &format!("{address}:8080")] {
        assert_eq!(developer(&format!("oc exec client -- wget -qO- http://{target}/note")).ok(), "copied");
    }
    // A pod reaches itself through its own Service.
    assert_eq!(developer("oc exec deploy/web -- wget -qO- http://web/note").ok(), "copied");
}

#[test]
fn a_container_sees_what_it_would_under_cri_o() {
    let Some(world) = world() else { return };
    let cluster = world.with_namespace("crio");
    cluster.start_pod(&sleeper("crio/random", json!({}), json!({"workingDir": "/tmp"})));
    let uid = cluster.uid_range("crio").split('/').next().unwrap().to_owned();
    let seen = cluster.exec("crio/random", "id; echo $HOME; httpd -p 80 2>&1").out;
    assert_eq!(
        seen,
        format!("uid={uid}({uid}) gid=0(root) groups=0(root),{uid}\n/tmp\nhttpd: bind: Permission denied\n")
    );

    // No SCC applies here.
    cluster.start_pod(&sleeper("default/root", json!({}), json!({"securityContext": {"runAsUser": 0}})));
    assert_eq!(cluster.exec("default/root", "grep CapEff /proc/1/status").ok(), "CapEff:\t00000000000005fb\n");
}

#[test]
fn a_privileged_pod_has_the_nodes_files_and_not_the_hosts() {
    let Some(world) = world() else { return };
    let cluster = &world.cluster;
    let spec =
        json!({"nodeName": "node-2", "hostNetwork": true, "volumes": [{"name": "host", "hostPath": {"path": "/"}}]});
    let container = json!({"securityContext": {"privileged": true, "runAsUser": 0}, "volumeMounts": [{"name": "host", "mountPath": "/host"}]});
    cluster.start_pod(&sleeper("default/debug", spec, container));
    assert_eq!(
        cluster.exec("default/debug", "chroot /host cat /etc/hostname; echo mine > /host/etc/left-by-a-pod").ok(),
        "node-2\n"
    );
    assert!(cluster.dir.join("nodes/node-2/etc/left-by-a-pod").exists());
    assert!(!std::path::Path::new("/etc/left-by-a-pod").exists());
    let mounts = cluster.exec("default/debug", "grep ' /host/usr ' /proc/mounts").ok();
    assert!(mounts.contains(" ro,"), "{mounts}");
}

#[test]
fn status_says_whether_limits_are_enforced_and_they_are_if_it_says_so() {
    let Some(world) = world() else { return };
    let cluster = world.with_namespace("limits");
    let status = cluster.status();
    cluster.start_pod(&sleeper("limits/small", json!({}), json!({"resources": {"limits": {"memory": "64Mi"}}})));
    let is_limited = cluster.exec("limits/small", "cat /sys/fs/cgroup/memory.max").out == "67108864\n";
    assert_eq!(status["limitsEnforced"], is_limited);
    assert_eq!(status["warnings"].to_string().contains("resource limits are not enforced"), !is_limited);
}
