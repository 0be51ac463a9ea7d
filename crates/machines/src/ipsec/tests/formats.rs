//! What is stored, and what is read of other people's objects.

use std::collections::BTreeMap;

use garboard_api::config::ClusterOperatorStatus;
use jiff::Timestamp;
use serde_json::Value;

use super::*;

fn data(head: &str, members: &str) -> BTreeMap<String, String> {
    [("head".into(), head.into()), ("members".into(), members.into())].into()
}

#[test]
fn the_first_format_is_read_and_a_later_one_refused() {
    let head = r#"{"version": 1, "epoch": 2, "phase": "SendEncrypted", "previous": "AcceptBoth",
        "request": {"source": "u", "mode": "Full", "encapsulates": true}}"#;
    let members = "a 1 10.0.0.1 10.128.0.0/23\nb 2 127.128.0.1 240.0.0.0/24 s\n";
    let directive = Directive::read(&data(head, members)).unwrap();
    assert_eq!(
        (&directive.data()["members"][..], Directive::read(&directive.data())),
        (members, Ok(directive.clone()))
    );
    assert!(matches!(directive.wanted("a", Some("1")), Wanted::On(mesh) if mesh.encapsulates && mesh.later.is_empty()));
    assert_eq!(directive.wanted("a", None), Wanted::Closed);

    assert_eq!(Directive::read(&data(r#"{"version": 2}"#, "?")), Err(Unreadable::Newer(2)));
    for damaged in [data("[]", ""), data("", ""), data(head, "a 1 10.0.0.1"), BTreeMap::new()] {
        assert!(matches!(Directive::read(&damaged), Err(Unreadable::Damaged(_))), "{damaged:?}");
    }

    let evidence = Evidence::read(r#"{"version": 1, "epoch": 2, "phase": "SendEncrypted"}"#).unwrap();
    assert_eq!(evidence, Evidence::of_member(&directive.head, std::iter::empty()));
    assert_eq!(Evidence::read(r#"{"version": 2, "epoch": 2}"#), None);
    let long = Evidence { problem: Some("é".repeat(9000)), ..evidence };
    assert_eq!(Evidence::read(&long.text()).unwrap().problem, Some("é".repeat(500)));
}

#[test]
fn the_status_holds_the_record_and_is_written_once() {
    let (report, mut status) = (Cluster::at_full(&[("worker", 1)]).settle(), ClusterOperatorStatus::default());
    report.describe(&mut status, "4.21.0", Timestamp::UNIX_EPOCH);
    assert_eq!(Record::of(&status), Some(Ok(report.record.clone())));
    let mut again = status.clone();
    report.describe(&mut again, "4.21.0", Timestamp::MAX);
    assert_eq!(again, status);
}

#[test]
fn modes_are_read_as_on_openshift() {
    let network = |config: Value| {
        let spec = json!({"defaultNetwork": {"ovnKubernetesConfig": {"ipsecConfig": config}}});
        json!({"metadata": {"uid": "u"}, "spec": spec})
    };
    let read = |network: Value| Request::of(&serde_json::from_value(network).unwrap()).unwrap();
    let configs = [json!(null), json!({"mode": "Disabled"}), json!({"mode": "External"}), json!({})];
    assert_eq!(configs.map(|it| read(network(it)).mode), [Mode::Disabled, Mode::Disabled, Mode::External, Mode::Full]);

    let always = read(network(json!({"mode": "Full", "full": {"encapsulation": "Always"}})));
    let mut remade = network(json!({"mode": "Disabled"}));
    json_patch::merge(&mut remade, &always.patch("7"));
    assert_eq!((always.encapsulates, read(remade)), (true, always));
}
