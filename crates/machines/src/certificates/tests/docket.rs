//! Turns, failed writes and races.

use proptest::prelude::*;

use super::*;

fn steps(docket: &mut Docket) -> Vec<Step> {
    std::iter::from_fn(|| docket.step()).filter(|step| !matches!(step, Step::Pass)).collect()
}

fn approvals(docket: &mut Docket) -> Vec<Approval> {
    steps(docket).into_iter().filter_map(|step| if let Step::Approve(it) = step { Some(it) } else { None }).collect()
}

#[test]
fn a_flood_waits_behind_itself() {
    let mut docket = Court::new([local("a", None), machine("m", Some("b"), &["Hostname=b"])]).docket;
    for (name, csr) in ["a", "stranger"].map(|name| (name, serving(name, &[name]).read(name))) {
        (0..1000).for_each(|index| docket.set(&format!("{name}-{index}"), csr.clone()));
    }
    docket.set("good", serving("b", &["b"]).read("good"));
    assert!(matches!([(); 3].map(|()| docket.step()), [.., Some(Step::Approve(approval))] if approval.name == "good"));
    assert!(approvals(&mut docket).is_empty(), "a node has one write under way at most");
}

#[test]
fn a_verdict_is_told_once_and_only_news_of_its_node_has_it_judged_again() {
    let mut court = Court::new([node("b", "192.0.2.2")]);
    court.submit("pending", &serving("a", &["a"]));
    court.docket.learn(node("b", "192.0.2.3"));
    assert!(court.docket.step().is_none());
    court.docket.learn(settings(&[]));
    assert!(steps(&mut court.docket).is_empty());
    court.docket.set_all(BTreeMap::new());
    assert!(matches!(&steps(&mut court.docket)[..], [Step::Close { uid }] if uid == "uid-pending"));
}

#[test]
fn an_approval_is_for_the_version_that_was_judged_and_keeps_other_conditions() {
    let mut docket = Court::new([local("a", None)]).docket;
    docket.set("noted", serving("a", &["a"]).having("Noted", 1).read("noted"));
    let patch = approvals(&mut docket).remove(0).patch;
    assert_eq!(patch["metadata"], json!({"uid": "uid-noted", "resourceVersion": "7"}));
    assert_eq!([0, 1].map(|index| &patch["status"]["conditions"][index]["type"]), ["Noted", "Approved"]);
}

#[test]
fn a_failed_write_is_explained_and_holds_its_join_while_it_is_tried_again() {
    let mut court = Court::new([local("a", Some(at(0)))]);
    court.docket.set("first", local_client("a").read("first"));
    let approval = approvals(&mut court.docket).remove(0);
    let step = court.docket.written(&approval, Outcome::Failed("timed out".into()));
    assert!(matches!(step, Step::Explain { refusal, .. } if refusal.reason() == "ApprovalFailed"));
    assert_eq!(court.submit("second", &local_client("a")), "Replay");
    court.docket.retry(&approval);
    assert!(matches!(&approvals(&mut court.docket)[..], [Approval { name, failures: 1, .. }] if name == "first"));
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 64,
        rng_seed: prop::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    })]

    #[test]
    fn however_a_race_goes_one_request_wins(moves in prop::collection::vec((0..7u8, 0..4usize), 0..40)) {
        let requests = ["a", "a", "alias", "alias"].map(client);
        let unjoined = || machine("m", None, &["InternalDNS=a", "InternalDNS=alias"]);
        let mut docket = Court::new([]).docket;
        let (mut writing, mut written, mut submitted) = (Vec::<Approval>::new(), Vec::new(), Vec::new());
        let ending = [(0, 0), (1, 0), (2, 0), (3, 0), (2, 0), (3, 0)];
        for (action, index) in moves.into_iter().chain(ending) {
            let name = index.to_string();
            match action {
                0 if !submitted.contains(&index) => {
                    submitted.push(index);
                    docket.set(&name, requests[index].read(&name));
                }
                1 => docket.learn(unjoined()),
                2 => writing.extend(approvals(&mut docket)),
                // The write is made, whether or not it seems to be.
                3 | 4 => for approval in writing.drain(..) {
                    docket.written(&approval, if action == 3 { Outcome::Written } else { Outcome::Failed("lost".into()) });
                    docket.retry(&approval);
                    written.push(approval.name);
                },
                5 if written.contains(&name) => docket.set(&name, requests[index].clone().having("Approved", 2).read(&name)),
                _ => docket.learn(settings(&[])),
            }
        }
        written.dedup();
        prop_assert_eq!(written.len(), 1, "{:?}", written);
    }

    #[test]
    fn no_bytes_make_the_reader_panic(place in 0..200usize, byte in any::<u8>()) {
        let mut bytes = pem(&params("a", &["a", "192.0.2.1"])).into_bytes();
        bytes[40 + place] = byte;
        prop_assert!(serving("a", &["a"]).with("request", json!(ByteString(bytes))).read("any").is_some());
    }
}
