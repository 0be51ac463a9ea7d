//! Serving certificates, by the record, by Machines and by renewal.

use super::*;

const HOSTS: &[&str] = &["a", "192.0.2.1"];

fn linked() -> Fact {
    let listed = ["Hostname=a", "ExternalDNS=a.example.com", "InternalIP=192.0.2.1", "ExternalIP=2001:DB8:0::01"];
    machine("m", Some("a"), &[&listed[..], &["InternalIP=::ffff:192.0.2.2", "InternalIP=nonsense"]].concat())
}

fn certificate(node: &str, hosts: &[&str]) -> Answer {
    Answer::Trusted(params(node, hosts).self_signed(&KeyPair::generate().unwrap()).unwrap().der().to_vec())
}

impl Court {
    fn answer(&mut self, answer: Answer) -> Call {
        let call = self.calls.pop().unwrap();
        self.docket.answered(&call, answer);
        self.settle();
        call
    }
}

#[test]
fn a_machine_vouches_for_any_part_of_its_addresses_however_they_are_written() {
    let mut court = Court::new([linked(), machine("other", Some("b"), &["Hostname=b", "InternalIP=192.0.2.9"])]);
    for hosts in [&["A.example.com.", "2001:db8::1"][..], &["192.0.2.2"], &["::ffff:192.0.2.1"]] {
        assert_eq!(court.try_out(&serving("a", hosts)), APPROVED, "{hosts:?}");
    }
    for host in ["b", "192.0.2.9", "2001:db8::2", "nonsense"] {
        assert_eq!(court.try_out(&serving("a", &["a", host])), "ForeignAddress", "{host}");
    }
}

#[test]
fn only_the_node_itself_may_ask() {
    let mut court = Court::new([linked()]);
    let asked = serving("a", HOSTS);
    assert_eq!(court.try_out(&asked.clone().by("system:node:b", &["system:nodes"])), "WrongRequester");
    assert_eq!(court.try_out(&asked.clone().by("system:node:a", &["system:masters"])), "WrongRequester");
    assert_eq!(court.try_out(&asked.with("groups", json!(["system:nodes"]))), "WrongRequester");
}

#[test]
fn a_machine_counts_once_it_is_linked_and_while_its_api_is_ready() {
    let mut court = Court::new([machine("m", None, &["InternalDNS=a", "InternalIP=192.0.2.1"])]);
    assert_eq!(court.submit("early", &serving("a", HOSTS)), "NoEvidence");
    court.learn(linked());
    assert_eq!(court.verdict("early"), APPROVED);
    court.learn(Fact::Machines(MachineApi::OpenShift, Availability::Unsynced));
    assert_eq!(court.submit("late", &serving("a", HOSTS)), "NoEvidence");
    assert!(court.message("late").contains("machine.openshift.io could not be listed"));
    court.learn(local("a", None));
    assert_eq!(court.verdict("late"), APPROVED, "an unsynced API blocks no other evidence");
}

#[test]
fn the_stored_version_of_an_established_crd_is_read() {
    let read = |established: &str, served: [bool; 2]| {
        let versions =
            json!([{"name": "v1", "served": served[0]}, {"name": "v2", "served": served[1], "storage": true}]);
        let conditions = [json!({"type": "Established", "status": established})];
        MachineApi::version_to_read(&json!({"spec": {"versions": versions}, "status": {"conditions": conditions}}))
    };
    assert_eq!([read("True", [true; 2]).unwrap(), read("True", [true, false]).unwrap()], ["v2", "v1"]);
    assert_eq!([read("False", [true; 2]), read("True", [false; 2])], [None, None]);
}

#[test]
fn for_a_local_node_the_record_is_the_only_evidence() {
    let policy = settings(&[("nodeNames", "*"), ("networks", "0.0.0.0/0")]);
    let mut court = Court::new([local("a", None), linked(), node("a", "192.0.2.2"), policy]);
    assert_eq!(court.try_out(&serving("a", &["a", "192.0.2.1", "2001:db8::1"])), APPROVED);
    assert_eq!(court.try_out(&serving("a", &["192.0.2.2"])), "ForeignAddress");
    assert_eq!(court.try_out(&serving("a", &["a.example.com"])), "ForeignAddress");
    court.learn(Fact::LocalNodes([("a".into(), "{".into())].into()));
    assert_eq!(court.try_out(&serving("a", &["a"])), "InvalidRecord");
    assert!(court.calls.is_empty());
}

#[test]
fn a_renewal_is_for_exactly_what_the_kubelet_has() {
    let renew = |answer| {
        let mut court = Court::new([node("a", "192.0.2.1")]);
        assert_eq!(court.submit("renewal", &serving("a", HOSTS)), "none");
        assert_eq!(court.answer(answer).dial.address.to_string(), "192.0.2.1:10250");
        court.verdict("renewal")
    };
    assert_eq!(renew(certificate("a", &["192.0.2.1", "A"])), APPROVED);
    let others = [certificate("b", HOSTS), certificate("a", &HOSTS[1..]), certificate("a", &["a", "b", "192.0.2.1"])];
    for answer in others.into_iter().chain([Answer::Untrusted, Answer::Unreachable, Answer::Trusted(vec![0])]) {
        assert_eq!(renew(answer), "NoEvidence");
    }
}

#[test]
fn no_kubelet_is_dialled_in_vain_or_at_a_link_local_address() {
    let mut court = Court::new([linked(), node("a", "192.0.2.1"), node("b", "169.254.0.9"), node("c", "192.0.2.3")]);
    let verdicts =
        [serving("a", HOSTS), serving("b", &["169.254.0.9"]), serving("c", &["c"])].map(|it| court.try_out(&it));
    assert_eq!((verdicts, court.calls.len()), ([APPROVED, "NoEvidence", "NoEvidence"], 0));
}

#[test]
fn an_answer_holds_for_earlier_requests_under_the_same_authorities_until_it_expires() {
    let mut court = Court::new([node("a", "192.0.2.1")]);
    court.submit("first", &serving("a", HOSTS));
    court.learn(Fact::SignerAuthorities(Some("signer".into())));
    assert_eq!(&*court.answer(certificate("a", HOSTS)).dial.authorities, "root");
    let call = court.answer(Answer::Unreachable);
    assert_eq!((&*call.dial.authorities, court.verdict("first")), ("signer", "NoEvidence"));

    court.docket.expire(&call);
    court.settle();
    assert_eq!((court.submit("second", &serving("a", HOSTS)), court.calls.len()), ("none", 1));
    assert_eq!(court.answer(certificate("a", HOSTS)).repeats, 1);
    assert_eq!([court.verdict("first"), court.verdict("second")], [APPROVED, "none"]);
    court.answer(certificate("a", HOSTS));
    assert_eq!(court.verdict("second"), APPROVED);
}

/// Bug 2028019.
#[test]
fn hundreds_of_nodes_without_machines_renew_together() {
    let nodes: Vec<_> = (1..=200).map(|index| (format!("n{index}"), format!("192.0.2.{index}"))).collect();
    let mut court = Court::new(nodes.iter().map(|(name, ip)| node(name, ip)));
    nodes.iter().for_each(|(name, ip)| assert_eq!(court.submit(name, &serving(name, &[ip])), "none"));
    for (name, ip) in nodes.iter().rev() {
        court.answer(certificate(name, &[ip]));
        assert_eq!(court.verdict(name), APPROVED);
    }
}
