use k8s_openapi::ByteString;
use k8s_openapi::api::certificates::v1::{CertificateSigningRequest, CertificateSigningRequestSpec as Spec};
use rcgen::{BasicConstraints, CertificateParams, DistinguishedName, DnType, IsCa, KeyPair, PublicKeyData};
use serde_json::{Value, json};

use super::signing::{Refusal, SIGNER, USAGE, is_open, judge};
use super::*;
use crate::addressing::Addressing;
use crate::ipsec::wanted::Phase;

fn member(number: u8) -> Member {
    let pods = format!("10.128.{number}.0/24").parse().unwrap();
    Member { name: format!("n{number}"), address: [10, 0, 0, number].into(), pods }
}

/// That of `n3`, among five.
fn mesh() -> Mesh {
    let (earlier, later) = ([1, 2].map(member).into(), [4, 5].map(member).into());
    Mesh { phase: Phase::AcceptBoth, own: member(3), earlier, later, encapsulates: false }
}

fn association(number: u8, changes: Value) -> Value {
    let mut association = json!({
        "uniqueid": format!("{number}"), "state": "ESTABLISHED", "remote-host": member(number).address,
        "child-sas": { "pods-1": { "state": "DELETED" }, "pods-2": { "state": "INSTALLED" } },
    });
    json_patch::merge(&mut association, &changes);
    json!({ member(number).name: association })
}

#[test]
fn a_node_calls_earlier_peers_and_after_a_restart_former_ones_too() {
    assert_eq!(survey(&mesh(), &[], &[]).to_begin, ["n1", "n2"]);
    assert_eq!(survey(&mesh(), &[member(5), member(9)], &[]).to_begin, ["n1", "n2", "n5"]);
}

#[test]
fn only_an_installed_child_stands_and_nobody_is_called_twice() {
    let seen = |changes: Value| {
        let survey = survey(&mesh(), &[], &[association(1, changes), association(2, json!({}))]);
        (survey.standing.contains("n1"), survey.to_begin == ["n1"], survey.to_end == ["1"])
    };
    assert_eq!(seen(json!({})), (true, false, false));
    assert_eq!(seen(json!({ "child-sas": { "pods-2": { "state": "REKEYING" } } })), (true, false, false));
    assert_eq!(seen(json!({ "child-sas": { "pods-2": null } })), (false, true, false));
    assert_eq!(seen(json!({ "child-sas": null, "tasks-active": ["CHILD_CREATE"] })), (false, false, false));
    assert_eq!(seen(json!({ "child-sas": null, "state": "CONNECTING", "initiator": "yes" })), (false, false, false));
    assert_eq!(seen(json!({ "remote-host": "10.9.9.9" })), (false, true, true));
    assert_eq!(survey(&mesh(), &[], &[association(9, json!({}))]).to_end, ["9"]);
    let caller = json!({ "(unnamed)": { "uniqueid": "7", "state": "CONNECTING" } });
    assert_eq!(survey(&mesh(), &[], &[caller]).to_end, [""; 0]);
}

#[test]
fn a_connection_binds_the_peers_name_to_its_networks() {
    let credentials = Credentials { key: "key".into(), certificate: "own".into(), authorities: vec!["ca".into()] };
    let [kernel, userland] =
        [Engine::Kernel, Engine::Userland].map(|engine| connection(&mesh(), &member(1), &credentials, engine));
    assert_eq!(kernel["n1"]["remote"], json!({ "auth": "pubkey", "id": "fqdn:n1", "cacerts": ["ca"] }));
    assert_eq!(kernel["n1"]["children"][CHILD]["remote_ts"], json!(["10.128.1.0/24", "10.0.0.1/32"]));
    assert_eq!([&kernel, &userland].map(|it| it["n1"]["encap"].clone()), [false, true]);
    assert_eq!([&kernel, &userland].map(|it| it["n1"]["children"][CHILD].get("mark_out").is_some()), [true, false]);
}

#[test]
fn clear_traffic_is_refused_only_in_the_last_phase_and_then_from_nodes_to_come_too() {
    let [machines, pods, services] = ["10.0.0.0/24", "10.128.0.0/14", "172.30.0.0/16"].map(|it| it.parse().unwrap());
    let addressing = Addressing { machines, pods, host_prefix: 23, services, ipv6_nodes: false };
    let covers = |has_cloud, last: u8| {
        let address = std::net::Ipv4Addr::new(10, 0, 0, last);
        Scope::local(&addressing, 0, has_cloud).cluster.iter().any(|network| network.contains(&address))
    };
    assert_eq!([1, 2, 10, 249].map(|last| covers(false, last)), [false, false, true, true]);
    assert_eq!([127, 128].map(|last| covers(true, last)), [true, false]);

    let (members, everybody) = (Scope::of_members(&member(3), peers(&mesh())), Scope::local(&addressing, 0, false));
    let has = |phase, engine| {
        let rules = firewall(phase, &members, &everybody, engine);
        ["chain mark_own", "chain sending", "chain receiving", "10.128.0.0/14"].map(|part| rules.contains(part))
    };
    assert_eq!(has(Phase::AcceptBoth, Engine::Kernel), [false; 4]);
    assert_eq!(has(Phase::SendEncrypted, Engine::Userland), [false; 4]);
    assert_eq!(has(Phase::SendEncrypted, Engine::Kernel), [true, true, false, false]);
    assert_eq!(has(Phase::RefuseClear, Engine::Userland), [false, true, true, true]);
    assert_eq!(has(Phase::RefuseClear, Engine::Kernel), [true; 4]);
}

#[test]
fn a_record_is_read_back_unless_it_is_newer() {
    let record = Record::of(&mesh());
    assert_eq!(Record::read(record.text().as_bytes()), Ok(record));
    assert_eq!(Record::read(br#"{"version": 2, "peers": 7}"#), Err(UnreadableRecord::Newer(2)));
    assert!(matches!(Record::read(b"{"), Err(UnreadableRecord::Damaged(_))));
}

#[test]
fn messages_have_the_daemons_encoding() {
    let body = b"\x01\x01a\x04\x01l\x05\x00\x011\x06\x03\x01y\x00\x03yes\x02";
    assert_eq!(
        vici::request("go", &json!({ "a": { "l": [1], "y": true } })),
        Some([b"\x00\x02go", &body[..]].concat())
    );
    let event = [b"\x07\x01e", &body[..]].concat();
    assert_eq!(vici::reply(&event), Some(vici::Reply::Event(json!({ "a": { "l": ["1"], "y": "yes" } }))));
    assert!((4..event.len()).all(|length| vici::reply(&event[..length]).is_none()));
    assert_eq!(vici::request("go", &json!({ "n".repeat(256): 1 })), None);
}

fn request(key: &KeyPair, name: &str, alternatives: &[&str], change: impl FnOnce(&mut CertificateParams)) -> Spec {
    let mut params = CertificateParams::new(Vec::from_iter(alternatives.iter().map(|it| it.to_string()))).unwrap();
    params.distinguished_name = DistinguishedName::new();
    params.distinguished_name.push(DnType::CommonName, name);
    change(&mut params);
    Spec {
        request: ByteString(params.serialize_request(key).unwrap().pem().unwrap().into()),
        signer_name: SIGNER.into(),
        usages: Some(vec![USAGE.into()]),
        username: Some("system:node:n1".into()),
        groups: Some(vec!["system:nodes".into()]),
        ..Spec::default()
    }
}

#[test]
fn a_node_gets_a_certificate_for_its_own_name_and_no_other() {
    let key = KeyPair::generate().unwrap();
    let own = request(&key, "n1", &["n1"], |_| {});
    let grant = judge(&Spec { expiration_seconds: Some(600), ..own.clone() }, true).unwrap();
    assert_eq!((&*grant.node, grant.life.unwrap().as_secs()), ("n1", 600));
    assert_eq!(grant.public_key, key.subject_public_key_info());

    let refusal = |spec: Spec| judge(&spec, true).unwrap_err();
    for (name, alternatives) in [("n2", &["n1"][..]), ("n1", &["n1", "n2"]), ("n1", &["10.0.0.1"]), ("n1", &["*"])] {
        assert_eq!(refusal(request(&key, name, alternatives, |_| {})), Refusal::ForeignName("n1".into()));
    }
    assert_eq!(judge(&own, false), Err(Refusal::NoSuchNode("n1".into())));
    assert_eq!(refusal(Spec { groups: None, ..own.clone() }).reason(), "CSRInvalidUser");
    for user in ["n1", "system:node:", "system:node:../n1"] {
        assert_eq!(refusal(Spec { username: Some(user.into()), ..own.clone() }), Refusal::NotANode(user.into()));
    }
    assert_eq!(refusal(Spec { request: ByteString(b"text".into()), ..own.clone() }).reason(), "CSRDecodeFailure");
    assert_eq!(refusal(Spec { usages: Some(vec![USAGE.into(), "server auth".into()]), ..own }), Refusal::Usage);
    let as_authority = |params: &mut CertificateParams| params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    assert_eq!(refusal(request(&key, "n1", &["n1"], as_authority)), Refusal::Usage);
}

#[test]
fn a_request_is_this_signers_alone_until_it_is_answered() {
    let spec = request(&KeyPair::generate().unwrap(), "n1", &["n1"], |_| {});
    let with = |status: Value| -> CertificateSigningRequest {
        let metadata = json!({ "uid": "u", "resourceVersion": "1", "creationTimestamp": "2026-01-01T00:00:00Z" });
        serde_json::from_value(json!({ "metadata": metadata, "spec": spec, "status": status })).unwrap()
    };
    let having = |type_: &str| with(json!({ "conditions": [{ "type": type_, "status": "True" }] }));
    assert_eq!(["Approved", "Denied", "Failed"].map(|type_| is_open(&having(type_))), [true, false, false]);
    assert!(!is_open(&with(json!({ "certificate": "eA==" }))));
    assert_eq!(crate::certificates::Csr::read(with(json!({}))), None);
}

#[test]
fn a_local_scope_holds_no_member_that_claims_the_hubs_address() {
    let [machines, pods, services] = ["10.208.7.0/24", "10.128.0.0/14", "172.30.0.0/16"].map(|it| it.parse().unwrap());
    let addressing = crate::addressing::Addressing { machines, pods, host_prefix: 23, services, ipv6_nodes: false };
    let holds = |address, pods| Scope::local(&addressing, 0, false).holds(&Member { name: "n".into(), address, pods });
    assert!(holds(addressing.node(1), addressing.pods_of(1)));
    assert!(!holds(addressing.hub(), addressing.pods_of(1)) && !holds(addressing.node(1), machines));
}
