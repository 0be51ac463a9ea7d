//! The server behind the API: whom it believes, and how it comes and goes.

use std::fs;
use std::net::SocketAddr;

use serde_json::{Value, json};

use super::{API, Person, exclusive, shared};
use crate::harness::{Cluster, Run, condition, until};

const API_SERVICE: &str = "apiservice v1.project.openshift.io";

fn port(cluster: &Cluster) -> u16 {
    serde_json::from_value(cluster.get(API_SERVICE)["spec"]["service"]["port"].take()).unwrap()
}

/// The status with which the server's own port answers a list that claims to be an administrator's.
fn call_directly(cluster: &Cluster, certificate: Option<&str>) -> u16 {
    #[expect(deprecated, reason = "the same provider as the binary's")]
    drop(rustls::crypto::ring::default_provider().install_default());
    let (host, address) = ("projects.garboard-system.svc", SocketAddr::from(([127, 0, 0, 1], port(cluster))));
    let authority = cluster.oc("extract secret/projects-authority -n garboard-system --keys=ca.crt --to=-").ok();
    let authority = reqwest::Certificate::from_pem(authority.as_bytes()).unwrap();
    let mut client = reqwest::Client::builder().no_proxy().resolve(host, address).tls_certs_only([authority]);
    if let Some(name) = certificate {
        let pair = ["crt", "key"].map(|part| fs::read(cluster.dir.join(format!("pki/{name}.{part}"))).unwrap());
        client = client.identity(reqwest::Identity::from_pem(&pair.concat()).unwrap());
    }
    let request = client.build().unwrap().get(format!("https://{host}:{}{API}/projects", address.port()));
    let request = request.header("X-Remote-User", "system:admin").header("X-Remote-Group", "system:masters");
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    runtime.block_on(async { request.send().await }).unwrap().status().as_u16()
}

#[test]
fn only_the_front_proxy_is_believed_as_the_api_server_describes_it_now() {
    let cluster = shared();
    let callers = [None, Some("developer"), Some("admin"), Some("supervisor-etcd-client"), Some("front-proxy-client")];
    assert_eq!(callers.map(|caller| call_directly(&cluster, caller)), [401, 401, 401, 401, 200]);

    let trust = |authorities: &[&str], names: &[&str]| {
        let read = |name: &&str| fs::read_to_string(cluster.dir.join(format!("pki/{name}.crt"))).unwrap();
        let data = json!({
            "requestheader-client-ca-file": authorities.iter().map(read).collect::<String>(),
            "requestheader-allowed-names": json!(names).to_string(),
        });
        cluster.patch("configmap extension-apiserver-authentication -n kube-system", json!({"data": data}));
    };
    trust(&["front-proxy-ca", "etcd-ca"], &["front-proxy-client", "supervisor-etcd-client", "developer"]);
    until(|| call_directly(&cluster, Some("supervisor-etcd-client")) == 200);
    assert_eq!(
        call_directly(&cluster, Some("kube-apiserver-etcd-client")),
        401,
        "the right authority, but no such name"
    );
    assert_eq!(call_directly(&cluster, Some("developer")), 401, "the right name, but no such authority");
    trust(&["front-proxy-ca"], &["front-proxy-client"]);
    until(|| call_directly(&cluster, Some("supervisor-etcd-client")) == 401);
}

#[test]
fn projects_work_as_soon_as_a_cluster_has_resumed() {
    let cluster = exclusive();
    cluster.garboard(&["down"]).run().ok();
    cluster.garboard(&["up"]).run().ok();
    let kim = Person::named(&cluster, "kim");
    kim.oc("new-project resumed").ok();
    assert_eq!(kim.listed("--cache-dir=empty-cache"), "resumed");
}

#[test]
fn releases_are_kept_while_projects_cannot_be_served() {
    let cluster = exclusive();
    let (kept, aside) = (cluster.dir.join("pki/projects.kubeconfig"), cluster.scratch.join("aside"));
    // A folder in its place keeps the supervisor from mending it.
    fs::rename(&kept, &aside).unwrap();
    fs::create_dir(&kept).unwrap();
    crate::harness::kill(cluster.pids()["platform"]);
    let says_why = |operator: &Value| condition(operator, "Available")["message"].to_string().contains("Projects API");
    cluster.await_object("clusteroperator garboard-platform", says_why);
    cluster.oc("delete clusterrole self-provisioner").ok();
    cluster.await_object("clusterrole self-provisioner", Value::is_object);

    fs::remove_dir(&kept).unwrap();
    fs::rename(&aside, &kept).unwrap();
    until(|| cluster.status()["ready"] == true);
    cluster.oc("get project default").ok();
}
