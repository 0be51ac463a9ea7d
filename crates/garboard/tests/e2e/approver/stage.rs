//! A cluster without nodes, on which the test plays the kubelets, the supervisor and the Machine controllers.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use rcgen::{CertificateParams, DistinguishedName, DnType, KeyPair};
use reqwest::Method;
use serde_json::{Value, json};
use tokio::runtime::{Builder, Runtime};

use crate::harness::{Cluster, condition, eventually, manifests};

pub const CSRS: &str = "/apis/certificates.k8s.io/v1/certificatesigningrequests";
pub const CRDS: &str = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";

pub struct Stage {
    pub cluster: Cluster,
    url: String,
    http: reqwest::Client,
    runtime: Runtime,
}

/// A request, with who makes it: a user, and then groups.
#[derive(Clone)]
pub struct Request {
    pub spec: Value,
    pub who: Vec<String>,
}

impl Request {
    pub fn serving(node: &str, hosts: &[&str]) -> Self {
        Self::with_key(node, hosts, &KeyPair::generate().unwrap())
    }

    pub fn with_key(node: &str, hosts: &[&str], key: &KeyPair) -> Self {
        let mut params = CertificateParams::new(Vec::from_iter(hosts.iter().map(ToString::to_string))).unwrap();
        params.distinguished_name = DistinguishedName::new();
        params.distinguished_name.push(DnType::OrganizationName, "system:nodes");
        params.distinguished_name.push(DnType::CommonName, format!("system:node:{node}"));
        let request = STANDARD.encode(params.serialize_request(key).unwrap().pem().unwrap());
        let usages = ["digital signature", "server auth"];
        let spec = json!({"request": request, "signerName": "kubernetes.io/kubelet-serving", "usages": usages});
        Self { spec, who: vec![format!("system:node:{node}"), "system:nodes".into()] }
    }

    pub fn client(node: &str, who: &[&str]) -> Self {
        let mut spec = Self::serving(node, &[]).spec;
        spec["signerName"] = "kubernetes.io/kube-apiserver-client-kubelet".into();
        spec["usages"][1] = "client auth".into();
        Self { spec, who: who.iter().map(ToString::to_string).collect() }
    }
}

impl Stage {
    pub fn new() -> Self {
        let cluster = Cluster::up(&[]);
        let http = cluster.https_client(&std::fs::read(cluster.dir.join("pki/ca.crt")).unwrap(), Some("admin"));
        let url = cluster.oc("whoami --show-server").ok().trim().into();
        Self { cluster, url, http, runtime: Builder::new_current_thread().enable_all().build().unwrap() }
    }

    fn send_as(&self, who: &[String], method: Method, path: &str, body: &Value) -> Result<Value, String> {
        let kind = if method == Method::PATCH { "application/merge-patch+json" } else { "application/json" };
        let mut request = self.http.request(method, format!("{}{path}", self.url)).header("content-type", kind);
        for (index, name) in who.iter().enumerate() {
            request = request.header(if index == 0 { "impersonate-user" } else { "impersonate-group" }, name);
        }
        let body = if body.is_null() { String::new() } else { body.to_string() };
        self.runtime.block_on(async {
            let reply = request.body(body).send().await.unwrap();
            let (status, text) = (reply.status(), reply.text().await.unwrap());
            if status.is_success() { Ok(serde_json::from_str(&text).unwrap()) } else { Err(text) }
        })
    }

    #[track_caller]
    pub fn send(&self, method: Method, path: &str, body: Value) -> Value {
        self.send_as(&[], method, path, &body).unwrap()
    }

    pub fn get(&self, path: &str) -> Value {
        self.send_as(&[], Method::GET, path, &Value::Null).unwrap_or_default()
    }

    #[track_caller]
    pub fn submit(&self, name: &str, request: &Request) {
        let csr = json!({"metadata": {"name": name}, "spec": request.spec});
        self.send_as(&request.who, Method::POST, CSRS, &csr).unwrap();
    }

    pub fn approval(&self, name: &str) -> Value {
        condition(&self.get(&format!("{CSRS}/{name}")), "Approved")
    }

    /// Waits for the approval, which has to name this evidence.
    #[track_caller]
    pub fn approved(&self, name: &str, ground: &str) {
        let approval = eventually(|| self.approval(name), Value::is_object);
        assert!(approval["message"].as_str().unwrap().contains(ground), "{name}: {approval}");
    }

    /// The approver's Events about an object, each as `reason: message`.
    pub fn events(&self, name: &str) -> Vec<String> {
        let list =
            self.get(&format!("/api/v1/events?fieldSelector=source=garboard-approver,involvedObject.name={name}"));
        let line = |event: &Value| ["reason", "message"].map(|key| event[key].as_str().unwrap()).join(": ");
        list["items"].as_array().unwrap().iter().map(line).collect()
    }

    /// Waits until the latest Event says this. The request has to be Pending then.
    #[track_caller]
    pub fn pending(&self, name: &str, words: &str) {
        let is_judged = |(events, approval): &(Vec<String>, Value)| {
            approval.is_object() || events.last().is_some_and(|event| event.contains(words))
        };
        assert_eq!(eventually(|| (self.events(name), self.approval(name)), is_judged).1, Value::Null, "{name}");
    }

    /// Creates or replaces the ConfigMap at `namespace/name`.
    pub fn config_map(&self, path: &str, data: Value) {
        let (namespace, name) = path.split_once('/').unwrap();
        let all = format!("/api/v1/namespaces/{namespace}/configmaps");
        let map = json!({"metadata": {"name": name}, "data": data});
        let replaced = self.send_as(&[], Method::PUT, &format!("{all}/{name}"), &map);
        replaced.or_else(|_| self.send_as(&[], Method::POST, &all, &map)).unwrap();
    }

    /// Serves a kind whose objects live in namespaces, and returns the path of those in `default`.
    pub fn serve(&self, group: &str, version: &str, kind: &str) -> String {
        let mut crd = manifests::crd(group, kind);
        (crd["spec"]["scope"], crd["spec"]["versions"][0]["name"]) = ("Namespaced".into(), version.into());
        self.send(Method::POST, CRDS, crd);
        let path = format!("/apis/{group}/{version}/namespaces/default/{}s", kind.to_lowercase());
        eventually(|| self.get(&path), Value::is_object);
        path
    }

    pub fn machine(&self, machines: &str, name: &str, status: Value) {
        let api_version = &self.get(machines)["apiVersion"];
        let machine =
            json!({"apiVersion": api_version, "kind": "Machine", "metadata": {"name": name}, "status": status});
        self.send(Method::POST, machines, machine);
    }

    /// A Node that says its kubelet is at this port of 127.0.0.1.
    pub fn node(&self, name: &str, port: u16) {
        let addresses = [json!({"type": "InternalIP", "address": "127.0.0.1"})];
        let status = json!({"addresses": addresses, "daemonEndpoints": {"kubeletEndpoint": {"Port": port}}});
        self.send(Method::POST, "/api/v1/nodes", json!({"metadata": {"name": name}, "status": status}));
    }

    /// The approver's audited requests with one of these verbs.
    pub fn audited(&self, verbs: &[&str]) -> Vec<Value> {
        let is_wanted = |event: &Value| {
            event["user"]["username"] == "system:garboard:approver" && verbs.iter().any(|verb| event["verb"] == *verb)
        };
        self.cluster.audit().into_iter().filter(is_wanted).collect()
    }

    /// The certificate that the controller manager issues, in PEM.
    pub fn certificate(&self, name: &str) -> Vec<u8> {
        let issued =
            eventually(|| self.get(&format!("{CSRS}/{name}"))["status"]["certificate"].take(), Value::is_string);
        STANDARD.decode(issued.as_str().unwrap()).unwrap()
    }
}
