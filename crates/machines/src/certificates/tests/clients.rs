//! First client certificates.

use super::*;

fn unjoined() -> Fact {
    machine("m", None, &["InternalDNS=a", "InternalDNS=alias", "Hostname=host"])
}

#[test]
fn a_request_lies_strictly_within_the_window_of_its_join() {
    for (mut court, asked) in
        [(Court::new([unjoined()]), client("a")), (Court::new([local("a", Some(at(0)))]), local_client("a"))]
    {
        let verdicts = [-10, -9, 7199, 7200].map(|seconds| court.try_out(&asked.clone().created(seconds)));
        assert_eq!(verdicts, ["OutsideJoinWindow", APPROVED, APPROVED, "OutsideJoinWindow"]);
    }
}

#[test]
fn a_machine_vouches_for_the_bootstrapper_with_exactly_its_groups() {
    let (mut court, user) = (Court::new([unjoined()]), format!("system:serviceaccount:{MCO}:node-bootstrapper"));
    let own = format!("system:serviceaccounts:{MCO}");
    for groups in [&["system:serviceaccounts"][..], &["system:serviceaccounts", &own, "system:masters"]] {
        assert_eq!(court.try_out(&client("a").by(&user, groups)), "WrongRequester");
    }
    assert_eq!(court.try_out(&client("a").by_account(MCO, "default")), "WrongRequester");
    assert_eq!(court.try_out(&local_client("a")), "NoEvidence");
    assert_eq!(court.try_out(&client("host")), "NoEvidence", "only InternalDNS names a node");
}

#[test]
fn a_node_or_a_machine_that_has_joined_gets_no_other() {
    assert_eq!(Court::new([unjoined(), node("a", "192.0.2.1")]).try_out(&client("a")), "AlreadyJoined");
    let mut court = Court::new([machine("former", Some("b"), &["InternalDNS=a"])]);
    assert_eq!(court.submit("join", &client("a")), "AlreadyJoined");
    court.learn(unjoined());
    assert_eq!(court.message("join"), "Machine machines/m", "the replacement has the same name");
}

/// OCPBUGS-45306 and OCPBUGS-36871.
#[test]
fn case_and_a_trailing_dot_do_not_matter_to_either_signer() {
    let (node, listed) = ("worker-1.example.com", ["InternalDNS=Worker-1.example.com."]);
    assert_eq!(Court::new([machine("m", None, &listed)]).try_out(&client(node)), APPROVED);
    assert_eq!(Court::new([machine("m", Some(node), &listed)]).try_out(&serving(node, &[node])), APPROVED);
}

#[test]
fn a_local_node_joins_as_itself_while_the_record_says_so_though_its_node_exists() {
    let mut court = Court::new([unjoined(), settings(&[("nodeNames", "*"), ("certificates", "client")])]);
    court.learn(local("a", None));
    assert_eq!(court.try_out(&client("a")), "WrongRequester", "neither the Machine nor the policy counts");
    assert_eq!(court.try_out(&client("A.")), "WrongRequester");
    court.learn(node("a", "192.0.2.1"));
    assert_eq!(court.submit("join", &local_client("a")), "AlreadyJoined");
    court.learn(local("a", Some(at(0))));
    assert_eq!(court.verdict("join"), APPROVED);
    assert_eq!(court.try_out(&client("a").by(&bootstrap_user("b"), &[BOOTSTRAPPERS])), "WrongRequester");
    assert_eq!(court.try_out(&client("a").by(&bootstrap_user("a"), &[BOOTSTRAPPERS, "more"])), "WrongRequester");
}

#[test]
fn a_machine_joins_once_under_whichever_name() {
    let mut court = Court::new([unjoined()]);
    assert_eq!(court.submit("first", &client("a")), APPROVED);
    assert_eq!([court.try_out(&client("a")), court.submit("second", &client("alias"))], ["Replay"; 2]);
    court.docket.set("first", None);
    court.settle();
    assert_eq!(court.verdict("second"), APPROVED, "deleting the approved request is the way out");
}

#[test]
fn of_requests_that_have_waited_the_latest_is_approved() {
    let mut court = Court::new([]);
    court.submit("restarted", &client("a").created(900));
    court.submit("abandoned", &client("a").created(1));
    court.learn(unjoined());
    assert_eq!([court.verdict("abandoned"), court.verdict("restarted")], ["Replay", APPROVED]);
}

#[test]
fn a_kubelet_that_lost_its_certificate_gets_another_once_the_first_has_gone_unused() {
    let mut court = Court::new([unjoined()]);
    court.submit("before-the-restart", &client("a").created(1).having("Approved", 100));
    assert_eq!([399, 400].map(|seconds| court.try_out(&client("a").created(seconds))), ["Replay", APPROVED]);
}

#[test]
fn a_new_local_join_has_one_new_certificate_and_revives_no_replay() {
    let mut court = Court::new([local("a", Some(at(0)))]);
    court.submit("first", &local_client("a").created(1).having("Approved", 1));
    assert_eq!(court.submit("replay", &local_client("a").created(2)), "Replay");
    court.learn(local("a", Some(at(4) + SignedDuration::from_millis(200))));
    assert_eq!(court.verdict("replay"), "Replay");
    assert_eq!(court.submit("second", &local_client("a").created(4)), APPROVED);
    assert_eq!(court.submit("third", &local_client("a").created(5)), "Replay");
}
