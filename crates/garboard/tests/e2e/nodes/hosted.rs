//! Hosted clusters whose pods and nodes really run.

mod availability;
mod cloud_controller;
mod elsewhere;
mod neighbours;

use super::*;
use crate::harness::manifests::{CAPABILITY, annotated, config_map};
use crate::harness::{Team, condition, until};

const LOCAL_CLOUD: &str =
    "{baseDomain: example.com, metadata: {name: host}, platform: {external: {platformName: garboard}}}";

struct Guest<'a> {
    host: &'a Cluster,
    name: &'a str,
    namespace: &'a str,
    /// Its control plane's namespace.
    plane: String,
}

impl<'a> Guest<'a> {
    #[track_caller]
    fn create(host: &'a Cluster, path: &'a str, flags: &str) -> Self {
        let (namespace, name) = path.split_once('/').unwrap();
        let mut guest = Self { host, name, namespace, plane: String::new() };
        guest.plane =
            guest.command("create", &format!("-o json --timeout 150s {flags}")).json()["controlPlaneNamespace"]
                .as_str()
                .unwrap()
                .into();
        host.write(guest.kubeconfig(), guest.command("kubeconfig", "").ok());
        guest
    }

    fn command(&self, verb: &str, flags: &str) -> Ran {
        let words = ["hosted", verb, self.name, "-n", self.namespace].into_iter().chain(flags.split_whitespace());
        self.host.garboard(&Vec::from_iter(words)).run()
    }

    fn kubeconfig(&self) -> String {
        format!("{}.kubeconfig", self.plane)
    }

    /// Runs a script as its administrator.
    fn sh(&self, script: &str) -> Ran {
        self.host.sh(&format!("export KUBECONFIG={}\n{script}", self.kubeconfig()))
    }

    fn object(&self) -> String {
        format!("hostedcluster {} -n {}", self.name, self.namespace)
    }

    fn pods(&self, component: &str) -> Vec<Value> {
        self.host.oc(&format!("get pods -n {} -l app={component} -o json", self.plane)).json()["items"]
            .as_array()
            .unwrap()
            .clone()
    }
}

impl Drop for Guest<'_> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("{}", self.host.oc("get hc,np,pods -A").out);
        }
    }
}

/// The process in a pod of one container.
fn process_of(host: &Cluster, pod: &Value) -> u32 {
    let folder = format!("/pods/{}/etc-hosts", pod["metadata"]["uid"].as_str().unwrap());
    let is_its = |pid: &u32| {
        std::fs::read_to_string(format!("/proc/{pid}/mountinfo")).is_ok_and(|mounts| mounts.contains(&folder))
    };
    host.containers(pod["spec"]["nodeName"].as_str().unwrap()).into_iter().find(is_its).unwrap()
}

fn host_with(flags: &[&str]) -> Cluster {
    let host = Cluster::place_on_own_host();
    host.write("install-config.yaml", LOCAL_CLOUD);
    host.garboard(&[&["up"], flags].concat()).run().ok();
    host
}

#[test]
fn a_guest_runs_pods_and_its_cloud_controller_knows_no_other_cluster() {
    if !can_have_nodes() {
        return;
    }
    let _turn = crate::nodes::heavy_turn();
    let host = &host_with(&["--install-config", "install-config.yaml"]);
    let guest = &Guest::create(host, "clusters/one", "--load-balancer");
    guest.command("create", "").fails(1, "exists");
    cloud_controller::it_calls_only_its_guest(guest, || drop(guest.command("join", "").ok()));
    a_developers_pod_runs_while_the_management_platform_is_down(guest);
    neighbours::a_guests_pods_are_out_of_reach(guest);
    cloud_controller::without_its_flags_it_fails_closed(guest);

    host.oc("scale nodepool one -n clusters --replicas=0").ok();
    eventually(|| guest.sh("oc get nodes -o name").ok(), String::is_empty);
    until(|| !host.dir.join("nodes/guest-118").exists());
}

fn a_developers_pod_runs_while_the_management_platform_is_down(guest: &Guest<'_>) {
    use garboard_host::process::{Signal, signal};
    let (host, platform) = (guest.host, guest.host.pids()["platform"]);
    host.await_object(&guest.object(), |it| condition(it, "DataPlaneConnectionAvailable")["status"] == "True");
    host.write("developer", guest.command("kubeconfig", "--developer").ok());
    signal(platform, Signal::STOP).unwrap();
    let developer = |script: &str| host.sh(&format!("export KUBECONFIG=developer\n{script}"));
    developer("oc new-project demo").ok();
    let serve = "id -u; nslookup -type=a kubernetes.default.svc.cluster.local; nc -w 9 172.31.0.1 443 -e true; exec httpd -f -p 8080 -h /etc";
    let run = |flags: &str| developer(&format!("oc run web --image={BUSYBOX} {flags} --command -- sh -ec '{serve}'"));
    eventually(|| run("--privileged"), |ran| !ran.err.contains("serviceaccount \"default\""))
        .fails(1, "security context constraint");
    run("").ok();
    let log = eventually(|| developer("oc logs web").out, |log| log.contains("172.31.0.1"));
    assert!(log.starts_with("1000"), "{log}");
    assert_eq!(
        developer("oc get pod web -o json").json()["metadata"]["annotations"]["openshift.io/scc"],
        "restricted-v2"
    );
    developer("oc expose pod web --type=LoadBalancer --port=80 --target-port=8080").ok();
    let fetch =
        "curl -sf --noproxy '*' -m 1 $(oc get service web -o jsonpath='{.status.loadBalancer.ingress[0].ip}')/hostname";
    eventually(|| developer(fetch), |ran| ran.out == "web\n");
    signal(platform, Signal::CONT).unwrap();
}

#[test]
fn guests_stay_apart_and_a_snapshot_brings_a_destroyed_one_back() {
    if !can_have_nodes() {
        return;
    }
    let _turn = crate::nodes::heavy_turn();
    let host = &host_with(&[]);
    let Some(team) = Team::new(host) else { return };
    let guest = Guest::create(host, "clusters/one", "--platform none");
    neighbours::they_stay_apart(&guest);

    guest.sh("oc create configmap kept --from-literal=key=value").ok();
    let save = "etcdctl snapshot save /var/lib/etcd/copy >&2; cat /var/lib/etcd/copy";
    host.sh(&format!("mkdir www; oc exec -n {} etcd-0 -- sh -ec '{save}' > www/snapshot", guest.plane)).ok();
    guest.command("destroy", "").ok();
    let address = format!("{}.1:8099", host.node_address(0).rsplit_once('.').unwrap().0);
    let _server = host.background(&format!("'{}' httpd -f -p {address} -h www", program("busybox").display()));
    let guest =
        Guest::create(host, "clusters/one", &format!("--platform none --restore-from http://{address}/snapshot"));
    assert_eq!(guest.sh("oc get configmap kept -o jsonpath={.data.key}").ok(), "value");
    guest.sh("oc new-project after").ok();
    it_is_updated_and_gets_new_certificates(&guest, &team);
}

fn it_is_updated_and_gets_new_certificates(guest: &Guest<'_>, team: &Team<'_>) {
    let hosted = |name: &str| {
        annotated(
            config_map(&format!("default/{name}"), "new"),
            "include.release.openshift.io/ibm-cloud-managed",
            "true",
        )
    };
    let objects = [
        ("50_a", hosted("wanted")),
        ("50_b", annotated(hosted("not-enabled"), CAPABILITY, "baremetal")),
        ("50_c", config_map("default/not-for-guests", "new")),
    ];
    let image = team.publish("4.21.1", &objects, &[]);
    guest.sh(&format!("oc adm upgrade --allow-explicit-upgrade --force --to-image {image}")).ok();
    guest.host.await_object(&guest.object(), |it| {
        condition(it, "ClusterVersionReleaseAccepted").to_string().contains("is hosted")
    });
    guest.sh("oc adm upgrade --clear").ok();

    let before = guest.pods("kube-apiserver");
    let annotations = json!({"hypershift.openshift.io/certificate-validity": "48h"});
    guest.host.patch(
        &guest.object(),
        json!({"metadata": {"annotations": annotations}, "spec": {"release": {"image": image}}}),
    );
    let head = |it: &Value| ["version", "state"].map(|field| it["status"]["version"]["history"][0][field].clone());
    guest.host.await_object(&guest.object(), |it| head(it) == ["4.21.1", "Completed"]);
    assert_ne!(guest.pods("kube-apiserver").last().unwrap()["metadata"]["uid"], before[0]["metadata"]["uid"]);
    let names = guest.sh("oc get configmaps -n default -o name").ok();
    assert!(names.contains("wanted") && !names.contains("not-"), "{names}");
}
