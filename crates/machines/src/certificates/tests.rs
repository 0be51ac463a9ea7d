//! Everything is tested through the docket, as the approver uses it.

mod clients;
mod docket;
mod policy;
mod requests;
mod serving;

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::ByteString;
use k8s_openapi::api::certificates::v1::CertificateSigningRequest;
use rcgen::{CertificateParams, DistinguishedName, DnType, KeyPair};
use serde_json::{Value, json};

use super::*;
use crate::local::{BOOTSTRAPPERS, bootstrap_user};

const APPROVED: &str = "approved";
const MCO: &str = "openshift-machine-config-operator";

/// So many seconds after noon.
fn at(seconds: i64) -> Timestamp {
    "2026-03-01T12:00:00Z".parse::<Timestamp>().unwrap() + SignedDuration::from_secs(seconds)
}

fn params(node: &str, hosts: &[&str]) -> CertificateParams {
    let mut params = CertificateParams::new(Vec::from_iter(hosts.iter().map(ToString::to_string))).unwrap();
    params.distinguished_name = DistinguishedName::new();
    params.distinguished_name.push(DnType::OrganizationName, "system:nodes");
    params.distinguished_name.push(DnType::CommonName, format!("system:node:{node}"));
    params
}

fn pem(params: &CertificateParams) -> String {
    params.serialize_request(&KeyPair::generate().unwrap()).unwrap().pem().unwrap()
}

/// A CertificateSigningRequest, as JSON.
#[derive(Clone)]
struct Asked(Value);

impl Asked {
    fn with(mut self, field: &str, value: Value) -> Self {
        self.0["spec"][field] = value;
        self
    }

    fn containing(self, pem: &str) -> Self {
        self.with("request", json!(ByteString(pem.into())))
    }

    fn by(self, user: &str, groups: &[&str]) -> Self {
        self.with("username", user.into()).with("groups", json!([groups, &["system:authenticated"]].concat()))
    }

    fn by_account(self, namespace: &str, name: &str) -> Self {
        let groups = ["system:serviceaccounts", &format!("system:serviceaccounts:{namespace}")];
        self.by(&format!("system:serviceaccount:{namespace}:{name}"), &groups)
    }

    fn created(mut self, seconds: i64) -> Self {
        self.0["metadata"]["creationTimestamp"] = json!(at(seconds));
        self
    }

    fn having(mut self, type_: &str, seconds: i64) -> Self {
        self.0["status"] = json!({"conditions": [{"type": type_, "status": "True", "lastUpdateTime": at(seconds)}]});
        self
    }

    fn read(&self, name: &str) -> Option<Csr> {
        let mut csr: CertificateSigningRequest = serde_json::from_value(self.0.clone()).unwrap();
        (csr.metadata.uid, csr.metadata.resource_version) = (Some(format!("uid-{name}")), Some("7".into()));
        Csr::read(csr)
    }
}

fn serving(node: &str, hosts: &[&str]) -> Asked {
    let spec = json!({"signerName": "kubernetes.io/kubelet-serving", "usages": ["digital signature", "server auth"]});
    let asked = Asked(json!({"spec": spec})).containing(&pem(&params(node, hosts))).created(1);
    asked.by(&format!("system:node:{node}"), &["system:nodes"])
}

fn client(node: &str) -> Asked {
    let asked = serving(node, &[]).with("signerName", "kubernetes.io/kube-apiserver-client-kubelet".into());
    asked.with("usages", json!(["digital signature", "client auth"])).by_account(MCO, "node-bootstrapper")
}

fn local_client(node: &str) -> Asked {
    client(node).by(&bootstrap_user(node), &[BOOTSTRAPPERS])
}

/// Each is `type=address`.
fn addresses(entries: &[&str]) -> Value {
    let entries = entries.iter().map(|entry| entry.split_once('=').unwrap());
    entries.map(|(type_, address)| json!({"type": type_, "address": address})).collect()
}

/// One that was made at noon.
fn machine(name: &str, node: Option<&str>, entries: &[&str]) -> Fact {
    let status = json!({"addresses": addresses(entries), "nodeRef": node.map(|name| json!({"name": name}))});
    Fact::Machine(MachineApi::OpenShift, ("machines".into(), name.into()), Some(Machine::read(at(0), &status)))
}

fn node(name: &str, ip: &str) -> Fact {
    let endpoints = json!({"kubeletEndpoint": {"Port": 10250}});
    let status = json!({"addresses": addresses(&[&format!("InternalIP={ip}")]), "daemonEndpoints": endpoints});
    let node = serde_json::from_value(json!({"metadata": {"name": name}, "status": status})).unwrap();
    Fact::Node(name.into(), Some(Node::read(node)))
}

fn local(name: &str, joining_since: Option<Timestamp>) -> Fact {
    let entry = json!({"addresses": ["192.0.2.1", "2001:db8::1"], "joiningSince": joining_since});
    Fact::LocalNodes([(name.into(), entry.to_string())].into())
}

fn settings(data: &[(&str, &str)]) -> Fact {
    Fact::Settings(Settings::read(&data.iter().map(|(key, value)| (key.to_string(), value.to_string())).collect()))
}

/// A docket, and what has come of it.
struct Court {
    docket: Docket,
    /// The reason and message, or `approved` and the ground.
    verdicts: BTreeMap<String, (&'static str, String)>,
    calls: Vec<Call>,
}

impl Court {
    fn new(facts: impl IntoIterator<Item = Fact>) -> Self {
        let mut court = Self { docket: Docket::default(), verdicts: BTreeMap::new(), calls: Vec::new() };
        court.learn(Fact::Machines(MachineApi::OpenShift, Availability::Ready(BTreeMap::new())));
        court.learn(Fact::Machines(MachineApi::ClusterApi, Availability::Absent));
        court.learn(Fact::RootAuthorities(Some("root".into())));
        facts.into_iter().for_each(|fact| court.learn(fact));
        court
    }

    fn settle(&mut self) {
        while let Some(step) = self.docket.step() {
            match step {
                Step::Approve(approval) => {
                    self.docket.written(&approval, Outcome::Written);
                    self.verdicts.insert(approval.name, (APPROVED, approval.ground));
                }
                Step::Explain { name, refusal, .. } => {
                    self.verdicts.insert(name, (refusal.reason(), refusal.to_string()));
                }
                Step::Call(call) => self.calls.push(call),
                Step::Close { .. } | Step::Pass => {}
            }
        }
    }

    fn learn(&mut self, fact: Fact) {
        self.docket.learn(fact);
        self.settle();
    }

    fn submit(&mut self, name: &str, asked: &Asked) -> &'static str {
        self.docket.set(name, asked.read(name));
        self.settle();
        self.verdict(name)
    }

    /// Judges a request, and deletes it.
    fn try_out(&mut self, asked: &Asked) -> &'static str {
        self.verdicts.remove("trial");
        let verdict = self.submit("trial", asked);
        self.docket.set("trial", None);
        verdict
    }

    fn verdict(&self, name: &str) -> &'static str {
        self.verdicts.get(name).map_or("none", |(verdict, _)| verdict)
    }

    fn message(&self, name: &str) -> &str {
        &self.verdicts[name].1
    }
}
