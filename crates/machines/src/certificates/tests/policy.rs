//! The administrator's settings.

use super::*;

const POLICY: &[(&str, &str)] = &[
    ("nodeNames", "edge-*-x*,\n db.lab"),
    ("networks", "192.0.2.0/25 2001:db8::/64"),
    ("dnsSuffixes", ".Example.com"),
];

fn policy_with(more: &[(&str, &str)]) -> Fact {
    settings(&[POLICY, more].concat())
}

#[test]
fn a_policy_covers_the_names_that_match_label_by_label() {
    let mut court = Court::new([policy_with(&[])]);
    for name in ["edge-1-x", "edge-1-2-x3", "db.lab"] {
        assert_eq!(court.try_out(&serving(name, &[name])), APPROVED, "{name}");
    }
    for name in ["edge-x", "my-edge-1-x", "edge-1-x.svc", "db.labs", "db"] {
        assert_eq!(court.try_out(&serving(name, &[name])), "NoEvidence", "{name}");
    }
}

#[test]
fn a_policy_allows_the_nodes_own_name_and_the_networks() {
    let mut court = Court::new([policy_with(&[])]);
    let mut ask = |host| court.try_out(&serving("db.lab", &[host]));
    assert_eq!(["db.lab.example.com", "192.0.2.127", "::ffff:192.0.2.1", "2001:db8::5"].map(&mut ask), [APPROVED; 4]);
    let foreign = ["b.example.com", "db.lab.b.example.com", "db.labexample.com", "192.0.2.128", "2001:db8:1::5"];
    assert_eq!(foreign.map(ask), ["ForeignAddress"; 5]);
}

#[test]
fn a_policy_waits_for_machines_that_might_overrule_it() {
    let mut court = Court::new([policy_with(&[]), Fact::Machines(MachineApi::OpenShift, Availability::Unsynced)]);
    assert_eq!(court.submit("early", &serving("db.lab", &["db.lab"])), "NoEvidence");
    court.learn(Fact::Machines(MachineApi::OpenShift, Availability::Absent));
    assert_eq!(court.verdict("early"), APPROVED);
}

#[test]
fn a_policy_gives_away_nothing_that_another_has() {
    let others = [local("l", None), node("n", "192.0.2.2"), machine("m", None, &["InternalIP=192.0.2.3"])];
    let mut court = Court::new(others.into_iter().chain([policy_with(&[])]));
    for ip in ["192.0.2.1", "192.0.2.2", "192.0.2.3"] {
        assert_eq!(court.submit(ip, &serving("db.lab", &[ip])), "ForeignAddress");
    }
    court.learn(Fact::Node("n".into(), None));
    assert_eq!(court.verdict("192.0.2.2"), APPROVED);
}

#[test]
fn a_policy_admits_clients_only_when_it_says_so_and_never_overrules_a_machine() {
    let mut court = Court::new([policy_with(&[]), machine("m", None, &["InternalDNS=db.lab"])]);
    assert_eq!(court.submit("join", &client("edge-1-x")), "NoEvidence");
    court.learn(policy_with(&[("certificates", "client, serving")]));
    assert_eq!([court.verdict("join"), court.try_out(&client("edge-1-x"))], [APPROVED, "Replay"]);
    assert_eq!(court.try_out(&client("db.lab").created(9000)), "OutsideJoinWindow");
    assert_eq!(court.try_out(&serving("db.lab", &["db.lab"])), "NoEvidence");
}

#[test]
fn a_fault_voids_the_policy_and_leaves_other_evidence() {
    let faults = [("networks", "192.0.2.0"), ("nodeNames", "db.lab a_b"), ("certificates", "both"), ("nodenames", "*")];
    for fault in faults {
        let mut court = Court::new([policy_with(&[fault]), machine("m", None, &["InternalDNS=a"])]);
        assert_eq!(court.try_out(&serving("db.lab", &["db.lab"])), "NoEvidence");
        assert!(court.message("trial").contains(fault.0), "{}", court.message("trial"));
        assert_eq!(court.try_out(&client("a")), APPROVED);
    }
}

#[test]
fn restrictions_hold_beside_a_fault_and_allow_nothing_if_unreadable() {
    let verdict = |setting, asked: Asked| {
        Court::new([settings(&[setting, ("typo", "")]), machine("m", None, &["InternalDNS=a"])]).try_out(&asked)
    };
    let off = "ClientCertificatesDisabled";
    assert_eq!(
        ["true", "yes", "false"].map(|it| verdict(("nodeClientCert.disabled", it), client("a"))),
        [off, off, APPROVED]
    );
    assert_eq!(verdict(("bootstrapper", "nodes/joiner"), client("a").by_account("nodes", "joiner")), APPROVED);
    assert_eq!(
        ["nodes/joiner", "joiner"].map(|it| verdict(("bootstrapper", it), client("a"))),
        ["WrongRequester", off]
    );
    let verdicts = ["other machines", "other", "?"].map(|it| verdict(("machineNamespaces", it), client("a")));
    assert_eq!(verdicts, [APPROVED, "NoEvidence", "NoEvidence"]);
}
