//! The approval of kubelets' certificates. The scenes change what the whole cluster trusts, so they run in turn.

mod kubelet;
mod stage;

use rcgen::KeyPair;
use reqwest::Method;
use serde_json::{Value, json};

use self::stage::{CRDS, CSRS, Request, Stage};
use crate::harness::{eventually, until};

const BOOTSTRAPPER: &[&str] = &["system:serviceaccount:openshift-machine-config-operator:node-bootstrapper"];
const RECORD: &str = "garboard-system/local-nodes";
const POLICY: &str = "garboard-system/certificate-policy";

#[test]
fn certificates_are_approved_on_evidence_and_the_rest_is_explained() {
    let stage = Stage::new();
    local_nodes_are_judged_by_the_record_alone(&stage);
    renewal_works_while_the_machine_group_lacks_machines(&stage);
    machine_apis_are_followed_as_they_come_and_go(&stage);
    a_policy_approves_only_while_it_is_sound(&stage);
    a_restart_repeats_nothing(&stage);
    a_flood_delays_nobody_and_causes_no_list(&stage);
}

fn local_client(node: &str) -> Request {
    Request::client(node, &[&format!("system:garboard:node-bootstrapper:{node}"), "system:garboard:node-bootstrappers"])
}

fn local_nodes_are_judged_by_the_record_alone(stage: &Stage) {
    stage.node("local", 0);
    stage.submit("join", &local_client("local"));
    stage.pending("join", "NoEvidence");
    let since = &stage.get(&format!("{CSRS}/join"))["metadata"]["creationTimestamp"];
    let entry = json!({"addresses": ["127.0.0.2", "fd00::2"], "joiningSince": since});
    stage.config_map(RECORD, json!({"local": entry.to_string()}));
    stage.approved("join", "the local node local");
    assert_eq!(stage.approval("join")["reason"], "NodeCSRApprove");

    stage.submit("join-again", &local_client("local"));
    stage.submit("join-by-another", &Request { who: local_client("other").who, ..local_client("local") });
    stage.submit("self-reported", &Request::serving("local", &["local", "127.0.0.1"]));
    stage.submit("recorded", &Request::serving("local", &["local", "127.0.0.2", "fd00:0::2"]));
    stage.submit("client-renewal", &Request::client("local", &["system:node:local", "system:nodes"]));
    stage.approved("recorded", "the local node local");
    stage.approved("client-renewal", "Auto approving self kubelet");
    stage.pending("join-again", "Replay");
    stage.pending("join-by-another", "WrongRequester");
    stage.pending("self-reported", "ForeignAddress: 127.0.0.1");
    assert!(stage.cluster.oc("describe csr self-reported").ok().contains("ForeignAddress"));
}

/// OCPBUGS-33882.
fn renewal_works_while_the_machine_group_lacks_machines(stage: &Stage) {
    stage.serve("machine.openshift.io", "v1", "ControlPlaneMachineSet");
    let (hosts, key) = (["sno", "127.0.0.1", "fd00::7"], KeyPair::generate().unwrap());
    stage.submit("by-hand", &Request::with_key("sno", &hosts, &key));
    stage.cluster.oc("adm certificate approve by-hand").ok();
    let port = kubelet::serve(&stage.certificate("by-hand"), &key);
    let (_silent, silent_port) = kubelet::silent();
    stage.node("silent", silent_port);
    stage.submit("unanswered", &Request::serving("silent", &["127.0.0.1"]));
    stage.submit("renewal", &Request::serving("sno", &hosts));
    stage.node("sno", port);
    stage.approved("renewal", "present certificate");

    stage.node("impostor", port);
    stage.submit("borrowed", &Request::serving("impostor", &hosts));
    stage.submit("widened", &Request::serving("sno", &["sno", "127.0.0.1", "fd00::7", "fd00::8"]));
    stage.pending("borrowed", "other names or addresses");
    stage.pending("widened", "other names or addresses");

    let trust = |name: &str| {
        let bundle = std::fs::read_to_string(stage.cluster.dir.join(format!("pki/{name}.crt"))).unwrap();
        stage.config_map("openshift-config-managed/csr-controller-ca", json!({"ca-bundle.crt": bundle}));
    };
    trust("etcd-ca");
    stage.pending("widened", "not from the cluster's signer");
    stage.submit("distrusted", &Request::serving("sno", &hosts));
    stage.pending("distrusted", "not from the cluster's signer");
    trust("ca");
    stage.approved("distrusted", "present certificate");
    stage.pending("unanswered", "does not answer");
    stage.pending("widened", "other names or addresses");
    stage.cluster.oc("delete csr unanswered borrowed").ok();
}

fn machine_apis_are_followed_as_they_come_and_go(stage: &Stage) {
    let addresses = json!([
        {"type": "InternalDNS", "address": "Worker-1.example.com."},
        {"type": "InternalIP", "address": "FD00:0:0::0A"},
    ]);
    let node = "worker-1.example.com";
    let (serving, linked) =
        (Request::serving(node, &[node, "fd00::a"]), json!({"addresses": addresses, "nodeRef": {"name": node}}));
    stage.submit("early", &serving);
    let machines = stage.serve("machine.openshift.io", "v1beta1", "Machine");
    stage.machine(&machines, "worker", json!({"addresses": addresses}));
    let racers = ["racer-1", "racer-2"];
    racers.iter().for_each(|name| stage.submit(name, &Request::client(node, BOOTSTRAPPER)));
    let loser = eventually(|| racers.into_iter().find(|name| !stage.events(name).is_empty()), Option::is_some).unwrap();
    stage.pending(loser, "Replay");
    stage.approved(racers[usize::from(loser == racers[0])], "Machine default/worker");
    stage.send(Method::PATCH, &format!("{machines}/worker"), json!({"status": linked}));
    stage.approved("early", "Machine default/worker");

    let crd = format!("{CRDS}/machines.machine.openshift.io");
    stage.send(Method::DELETE, &crd, Value::Null);
    until(|| stage.get(&crd).is_null());
    stage.pending(loser, "No Machine is known");
    stage.submit("between", &serving);
    stage.pending("between", "No Machine is known for worker-1.example.com, it is not");
    stage.machine(&stage.serve("cluster.x-k8s.io", "v1beta2", "Machine"), "adopted", linked);
    stage.approved("between", "Machine default/adopted");
    stage.pending(loser, "AlreadyJoined");
}

fn a_policy_approves_only_while_it_is_sound(stage: &Stage) {
    let policy = |networks| json!({"nodeNames": "edge-*", "networks": networks, "dnsSuffixes": "lab.example"});
    stage.config_map(POLICY, policy("127.0.0.0/8, 127.0.0.0/33"));
    stage.submit("edge", &Request::serving("edge-1", &["edge-1.lab.example", "127.0.1.1"]));
    stage.submit("edge-taken", &Request::serving("edge-2", &["127.0.0.2"]));
    stage.pending("edge", "\"127.0.0.0/33\" is not a CIDR");
    stage.pending("widened", "is void");
    eventually(|| stage.events("certificate-policy").concat(), |events| events.starts_with("InvalidPolicy"));
    stage.config_map(POLICY, policy("127.0.0.0/8"));
    stage.approved("edge", "certificate-policy");
    stage.pending("edge-taken", "127.0.0.2 belongs to node local");
    stage.pending("widened", "no policy covers it");
}

fn a_restart_repeats_nothing(stage: &Stage) {
    let writes = || stage.audited(&["create", "patch"]).len();
    let before = writes();
    stage.cluster.restart("platform");
    // Events are written in turn, so by the second of these all that was judged at the start has had its own.
    for name in ["after-restart", "long-after-restart"] {
        stage.submit(name, &local_client("local"));
        stage.pending(name, "Replay");
    }
    assert_eq!(eventually(writes, |writes| *writes >= before + 2), before + 2);
}

fn a_flood_delays_nobody_and_causes_no_list(stage: &Stage) {
    let (reads, flood) = (stage.audited(&["get", "list"]).len(), Request::serving("stranger", &["stranger"]));
    (0..250).for_each(|index| stage.submit(&format!("flood-{index}"), &flood));
    stage.submit("amid-the-flood", &Request::serving("local", &["local"]));
    (250..300).for_each(|index| stage.submit(&format!("flood-{index}"), &flood));
    stage.approved("amid-the-flood", "the local node local");
    assert!(stage.events("flood-299").is_empty(), "the approval goes before the flood's Events");
    stage.pending("flood-0", "NoEvidence");
    assert_eq!(stage.audited(&["get", "list"]).len(), reads);
}
