use std::collections::BTreeMap;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};

use crate::endpoints::{self, Services, Slice};
use crate::world::{Seen, World};
use crate::*;

fn route(path: &str, second: u32, mut spec: Value) -> Value {
    let (namespace, name) = path.split_once('/').unwrap();
    if spec["to"].is_null() {
        spec["to"] = json!({"kind": "Service", "name": "web"});
    }
    let metadata =
        json!({"namespace": namespace, "name": name, "creationTimestamp": format!("2026-01-01T00:00:{second:02}Z")});
    json!({"apiVersion": "route.openshift.io/v1", "kind": "Route", "metadata": metadata, "spec": spec})
}

fn read(route: Value) -> Result<Entry, Rejection> {
    Entry::read(&serde_json::from_value(route).unwrap(), "apps.test")
}

fn settings() -> haproxy::Settings {
    haproxy::Settings {
        address: [10, 0, 0, 3].into(),
        host_ports: [80, 443],
        identity: "i".into(),
        service_authority: "a".into(),
    }
}

fn files(entry: &Entry) -> haproxy::Files {
    haproxy::files(&settings(), &[entry], endpoints::stand_in)
}

#[test]
fn a_host_is_generated_once_and_a_chosen_one_needs_the_right() {
    let (plain, chosen) = (route("a/w.1", 0, json!({})), route("a/w", 0, json!({"host": "x.test"})));
    let made = admission::with_host(&plain, &Value::Null, "a", "apps.test");
    assert_eq!(made["spec"]["host"], "w-1-a.apps.test");
    assert_eq!(admission::with_host(&plain, &made, "a", "other.test")["spec"]["host"], "w-1-a.apps.test");
    let keyed = route("a/w", 0, json!({"tls": {"key": "secret"}}));
    let verbs = |new, old| admission::need(new, old).map(|need| need.verbs.join(" "));
    let found = [
        (&plain, &Value::Null),
        (&plain, &made),
        (&chosen, &Value::Null),
        (&keyed, &Value::Null),
        (&chosen, &made),
        (&keyed, &made),
    ];
    let wanted = [None, None, Some("create"), Some("create"), Some("update"), Some("update create")];
    assert_eq!(found.map(|(new, old)| verbs(new, old)), wanted.map(|it| it.map(String::from)));
}

#[test]
fn the_oldest_route_gives_its_namespace_the_host() {
    let entry = |(path, second, at): (&str, u32, &str)| {
        read(route(path, second, json!({"host": "x.test", "path": at}))).unwrap()
    };
    let all = [("b/thief", 2, "/other"), ("a/twin", 3, ""), ("a/first", 1, "/"), ("a/api", 4, "/api")].map(entry);
    let (served, rejected) = claims::settle(&all);
    assert_eq!(Vec::from_iter(served.iter().map(|entry| entry.key.1.as_str())), ["first", "api"]);
    assert_eq!(
        Vec::from_iter(rejected.values().map(|it| it.message.as_str())),
        [
            "route first already exposes x.test and is older",
            "a route in another namespace holds x.test and is older than thief"
        ]
    );
}

#[test]
fn a_route_claims_no_host_until_haproxy_has_taken_it() {
    let seen = |path: &str, second: u32, doubt: Option<&str>| {
        let mut entry = read(route(path, second, json!({"host": "x.test"}))).unwrap();
        entry.doubt = doubt.map(String::from);
        (entry.key.clone(), Seen { version: "1".into(), host: "x.test".into(), entry: Ok(entry), ingress: Vec::new() })
    };
    let routes = BTreeMap::from([
        seen("a/refused", 1, Some("bad")),
        seen("b/unvetted", 2, Some("new")),
        seen("c/plain", 3, None),
        seen("d/late", 4, Some("good")),
    ]);
    let mut vetted = BTreeMap::from([
        ("bad".to_owned(), Some(Rejection::invalid("no"))),
        ("good".to_owned(), None),
        ("unused".to_owned(), None),
    ]);
    let (_, verdicts) = world::plan(&World { routes, ..World::default() }, &settings(), &mut vetted);
    let reasons = verdicts.iter().map(|(key, (_, verdict))| (key.1.as_str(), verdict.as_ref().map(|it| it.reason)));
    assert_eq!(
        Vec::from_iter(reasons),
        [("refused", Some("ExtendedValidationFailed")), ("plain", None), ("late", Some("HostAlreadyClaimed"))]
    );
    assert_eq!(Vec::from_iter(vetted.into_keys()), ["bad", "good"]);
}

#[test]
fn a_services_weight_is_shared_among_its_ready_pods() {
    let slice = |service: &str, addresses: &[&str]| {
        let ready = addresses.iter().map(|it| json!({"addresses": [it]}));
        let all = Value::from_iter(ready.chain([json!({"addresses": ["10.0.9.9"], "conditions": {"ready": false}})]));
        let labels = json!({"kubernetes.io/service-name": service});
        let ports = json!([{"name": "http", "port": 8080}, {"name": "metrics", "port": 9090}]);
        let slice = json!({"metadata": {"labels": labels}, "addressType": "IPv4", "ports": ports, "endpoints": all});
        (
            ("a".to_owned(), service.to_owned()),
            Slice::read(serde_json::from_value(slice).unwrap(), |it| !it.is_loopback()).unwrap(),
        )
    };
    let slices = BTreeMap::from([
        slice("one", &["10.0.0.1", "127.0.0.1"]),
        slice("two", &["10.0.0.2", "10.0.0.3"]),
        slice("off", &["10.0.0.4"]),
    ]);
    let to = |name: &str, weight: u32| json!({"kind": "Service", "name": name, "weight": weight});
    let spec = json!({"to": to("one", 10), "alternateBackends": [to("two", 10), to("off", 0)], "port": {"targetPort": "http"}});
    let entry = read(route("a/w", 0, spec)).unwrap();
    let servers =
        Vec::from_iter(Services::new(&slices).servers(&entry).iter().map(|it| format!("{} {}", it.address, it.weight)));
    assert_eq!(servers, ["10.0.0.1:8080 256", "10.0.0.2:8080 128", "10.0.0.3:8080 128"]);
}

#[test]
fn what_cannot_be_served_is_rejected_without_its_key() {
    let reason = |spec| read(route("a/w", 0, spec)).err().map(|it| format!("{}: {}", it.reason, it.message)).unwrap();
    assert!(reason(json!({"wildcardPolicy": "Subdomain"})).starts_with("RouteNotAdmitted"));
    assert!(reason(json!({"path": "/a".repeat(769)})).ends_with("at most 1536 bytes"));
    assert!(reason(json!({"subdomain": "x".repeat(64)})).starts_with("InvalidHost"));
    assert!(reason(json!({"path": "/a", "tls": {"termination": "passthrough"}})).contains("does not support paths"));
    assert!(
        reason(json!({"tls": {"termination": "edge", "key": "hunter2"}}))
            .ends_with("key: it is not PEM, or is damaged or encrypted")
    );
    let header = |value: &str| json!({"httpHeaders": {"actions": {"request": [{"name": "A", "action": {"type": "Set", "set": {"value": value}}}]}}});
    assert!(reason(header("%[env(HOME)]")).contains("a % that is not allowed"));
    assert!(read(route("a/w", 0, header("100%% %{+Q}[req.hdr(host),lower]"))).is_ok());
}

#[test]
fn a_pods_certificate_has_to_name_its_service_and_not_the_routes_host() {
    let files = files(&read(route("a/w", 0, json!({"tls": {"termination": "reencrypt"}}))).unwrap());
    let section = |start: &str| files[haproxy::CONFIG].split("\n\n").find(|it| it.starts_with(start)).unwrap();
    assert!(section("defaults http ").contains("\n.if version_atleast(3.3)\n  default-server no-sni-auto\n.endif"));
    assert!(files[haproxy::CONFIG].ends_with(" verifyhost web.a.svc\n"));
}

#[test]
fn no_version_of_haproxy_offers_http_2() {
    let files = files(&read(route("a/w", 0, json!({"tls": {"termination": "edge"}}))).unwrap());
    let bind = files[haproxy::CONFIG].lines().find(|line| line.contains(" crt-list ")).unwrap();
    assert!(bind.contains(" alpn http/1.1 "), "{bind}");
}

#[test]
fn an_ingress_becomes_a_route_for_each_path_that_can_be_one() {
    let path = |at: &str, kind: &str, service: &str| json!({"path": at, "pathType": kind, "backend": {"service": {"name": service, "port": {"number": 80}}}});
    let paths = [path("/", "Prefix", "web"), path("/a", "Exact", "web"), path("/b", "Prefix", "gone")];
    let ingress = json!({"metadata": {"name": "i", "uid": "1"}, "spec": {"tls": [{}], "rules": [{"host": "x.test", "http": {"paths": paths}}]}});
    let services = [("web".into(), json!({"spec": {"ports": [{"name": "http", "port": 80}]}}))].into();
    let (routes, faults) = ingress::routes(&ingress, &services, &BTreeMap::new());
    let only = Vec::from_iter(routes.values());
    assert_eq!((only.len(), faults.len(), ingress::owns(&ingress, only[0])), (1, 2, true));
    assert_eq!(
        (&only[0]["spec"]["port"]["targetPort"], &only[0]["spec"]["tls"]["termination"]),
        (&json!("http"), &json!("edge"))
    );
    assert!(!ingress::is_managed(&json!({"spec": {"ingressClassName": "nginx"}}), &BTreeMap::new()));
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), cases: 200, failure_persistence: None, ..Config::default() })]

    #[test]
    fn no_text_of_a_route_reaches_haproxy(before in "[/'\"\n\r #\\\\%{}$a1]{0,4}", field in 0..14_usize) {
        let text = format!("{before}EVIL #");
        let mut route = route("a/w", 0, json!({"tls": {"termination": "reencrypt"}}));
        let header = json!([{"name": "A", "action": {"type": "Set", "set": {"value": text}}}]);
        let own = ["timeout", "timeout-tunnel", "balance", "ip_allowlist", "hsts_header", "rewrite-target", "set-forwarded-headers"];
        match field {
            0 => route["spec"]["path"] = format!("/{text}").into(),
            1 => route["spec"]["host"] = text.into(),
            2 => route["spec"]["to"]["name"] = text.into(),
            3 => route["spec"]["httpHeaders"] = json!({"actions": {"request": header}}),
            4 => route["metadata"]["name"] = text.into(),
            5 => route["spec"]["tls"]["destinationCACertificate"] = format!("{text}-----BEGIN CERTIFICATE-----AAAA-----END {text}").into(),
            6 => route["metadata"]["annotations"] = json!({"router.openshift.io/cookie_name": text}),
            _ => route["metadata"]["annotations"] = json!({format!("haproxy.router.openshift.io/{}", own[field - 7]): text}),
        }
        for content in read(route).iter().flat_map(|entry| files(entry).into_values()) {
            prop_assert!(content.match_indices("EVIL").all(|(at, _)| content[at..].starts_with("EVIL\\x20\\x23")), "{content}");
        }
    }
}
