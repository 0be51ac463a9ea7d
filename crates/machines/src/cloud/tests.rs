use serde_json::{Value, json};

use super::node::{self, Node, SHUTDOWN, UNINITIALIZED};
use super::pool::{self, Pool, Refusal};
use super::service::{self, Service, Slice};
use super::*;

fn ip(host: u8) -> Ipv4Addr {
    Ipv4Addr::new(10, 0, 0, host)
}

fn ids(names: &[&str]) -> BTreeSet<String> {
    names.iter().map(|name| format!("{ID_SCHEME}{name}")).collect()
}

fn merged(mut object: Value, patch: &Value) -> Value {
    json_patch::merge(&mut object, patch);
    object
}

fn object(name: &str, fields: Value) -> Value {
    merged(json!({"metadata": {"namespace": "n", "name": name, "uid": "u", "resourceVersion": "1"}}), &fields)
}

fn read_node(node: &Value) -> Option<Node> {
    Node::read(serde_json::from_value(node.clone()).unwrap())
}

fn read_service(service: &Value) -> Option<Service> {
    Service::read(serde_json::from_value(service.clone()).unwrap())
}

fn instance(state: State) -> Instance {
    let [id, name, region, zone, type_] = ["garboard://a", "a", "r", "z", "t"].map(String::from);
    Instance { id, name, region, zone, type_, addresses: vec![ip(1).into(), "fd00::1".parse().unwrap()], state }
}

fn ready(is_ready: bool) -> Value {
    json!({"status": {"conditions": [{"type": "Ready", "status": if is_ready { "True" } else { "Unknown" }}]}})
}

fn new_node(provided: &str) -> Value {
    let taints = [UNINITIALIZED, "mine"].map(|key| json!({"key": key, "effect": "NoSchedule"}));
    let annotations = json!({"alpha.kubernetes.io/provided-node-ip": provided});
    merged(object("a", json!({"metadata": {"annotations": annotations}, "spec": {"taints": taints}})), &ready(true))
}

/// The Node after each write, and the step that is left.
fn settle(mut node: Value, instances: &[Instance]) -> (Vec<Value>, Option<node::Step>) {
    let mut states = Vec::new();
    while states.len() < 5 {
        match read_node(&node).unwrap().next(instances) {
            Some(node::Step::Patch(patch) | node::Step::PatchStatus(patch)) => node = merged(node, &patch),
            left => return (states, left),
        }
        states.push(node.clone());
    }
    panic!("it never settles: {states:#?}");
}

fn taints(node: &Value) -> Vec<&str> {
    node["spec"]["taints"].as_array().unwrap().iter().map(|taint| taint["key"].as_str().unwrap()).collect()
}

#[test]
fn a_node_gets_its_identity_as_it_loses_its_taint_and_then_its_addresses() {
    let (states, None) = settle(new_node("10.0.0.1"), &[instance(State::Running)]) else { panic!() };
    let [first, second] = &states[..] else { panic!("{states:#?}") };
    assert_eq!((&first["spec"]["providerID"], taints(first)), (&json!("garboard://a"), vec!["mine"]));
    assert_eq!(Vec::from_iter(first["metadata"]["labels"].as_object().unwrap().values()), ["t", "r", "z"]);
    assert_eq!(first["status"]["addresses"], Value::Null);
    let addresses = json!([{"type": "InternalIP", "address": "10.0.0.1"}, {"type": "Hostname", "address": "a"}]);
    assert_eq!(second["status"]["addresses"], addresses);
}

#[test]
fn an_invalid_provided_address_keeps_the_taint() {
    for provided in ["", "nonsense", "10.0.0.2", "10.0.0.1,fd00::2"] {
        let outcome = settle(new_node(provided), &[instance(State::Running)]);
        assert!(matches!(&outcome, (states, Some(node::Step::Warn(_))) if states.is_empty()), "{outcome:?}");
    }
}

#[test]
fn only_a_node_that_is_not_ready_follows_its_instance_down() {
    let (running, stopped) = ([instance(State::Running)], [instance(State::Stopped)]);
    let up = settle(new_node("10.0.0.1,fd00::1"), &running).0.pop().unwrap();
    let silent = merged(up.clone(), &ready(false));
    assert_eq!(
        [settle(up.clone(), &[]), settle(up, &stopped), settle(silent.clone(), &running)],
        [const { (vec![], None) }; 3]
    );
    assert_eq!(settle(silent.clone(), &[]), (vec![], Some(node::Step::Delete)));
    let namesake = Instance { id: "garboard://other".into(), ..instance(State::Running) };
    assert_eq!(settle(silent.clone(), &[namesake]).1, Some(node::Step::Delete));

    let down = settle(silent, &stopped).0.pop().unwrap();
    assert_eq!(taints(&down), ["mine", SHUTDOWN]);
    assert_eq!(settle(down.clone(), &running), (vec![], None));
    assert_eq!(taints(&settle(merged(down, &ready(true)), &running).0[0]), ["mine"]);
}

#[test]
fn what_is_somebody_elses_is_not_even_read() {
    let simulated = json!({"metadata": {"labels": {crate::local::KIND_LABEL: "simulated"}}});
    for fields in [simulated, json!({"spec": {"providerID": "aws:///i-1"}})] {
        assert_eq!(read_node(&object("a", fields)), None);
    }
    for spec in [json!({"type": "NodePort"}), json!({"type": "LoadBalancer", "loadBalancerClass": "theirs"})] {
        assert_eq!(read_service(&object("web", json!({"spec": spec}))), None);
    }
}

/// Plays the controller against a pool of two addresses, and names its steps.
fn serve(service: &mut Value, pool: &mut Pool) -> String {
    let (range, mut steps) = ("10.0.0.128/30".parse().unwrap(), Vec::new());
    let mut seen = read_service(service);
    while let Some(current) = seen.as_mut().filter(|_| steps.len() < 9) {
        let balancer = pool.list(range).load_balancers.remove(&current.name);
        match current.next(balancer.as_ref(), &ids(&["a"])) {
            Some(service::Step::Patch(patch) | service::Step::PatchStatus(patch)) => {
                steps.extend(patch.as_object().unwrap().keys().cloned());
                json_patch::merge(service, &patch);
                seen = read_service(service);
            }
            Some(service::Step::Ensure(wish)) => match pool.ensure(&current.name, wish, range) {
                Ok(balancer) => steps.push(balancer.address.to_string()),
                Err(refusal) => current.take_refusal(&refusal.to_string(), balancer.as_ref()),
            },
            Some(service::Step::Release) => {
                pool.release(&current.name);
                steps.push("release".into());
            }
            Some(service::Step::Warn(cause)) => return format!("{} {cause}", steps.join(" ")),
            None => break,
        }
    }
    steps.join(" ")
}

#[test]
fn a_load_balancer_lives_within_its_finalizer_and_waits_for_a_free_address() {
    let fields = json!({"metadata": {"finalizers": ["mine"]}, "spec": {"type": "LoadBalancer"}});
    let ([a, b, c], pool) = (&mut ["a", "b", "c"].map(|name| object(name, fields.clone())), &mut Pool::default());
    assert_eq!([serve(a, pool), serve(a, pool)], ["metadata 10.0.0.129 status", ""]);
    assert_eq!(a["status"]["loadBalancer"]["ingress"], json!([{"ip": "10.0.0.129", "ipMode": "VIP"}]));
    serve(b, pool);
    assert!(serve(c, pool).starts_with("metadata All addresses of 10.0.0.128/30 are taken"));

    b["spec"]["loadBalancerIP"] = "10.0.0.129".into();
    assert_eq!(serve(b, pool), "", "it keeps the address that it has");
    a["metadata"]["deletionTimestamp"] = "2026-01-01T00:00:00Z".into();
    assert_eq!((serve(a, pool), &a["metadata"]["finalizers"]), ("release status metadata".into(), &json!(["mine"])));
    assert_eq!([serve(b, pool), serve(c, pool)], ["10.0.0.129 status", "10.0.0.130 status"]);

    c["metadata"]["annotations"] = json!({"service.beta.kubernetes.io/load-balancer-source-ranges": "10.0.0.0/8"});
    assert!(serve(c, pool).starts_with("release status The annotation"), "a restriction is never ignored");
    for (spec, cause) in
        [(json!({"loadBalancerIP": "x"}), "no IPv4 address"), (json!({"ipFamilies": ["IPv6"]}), "IPv4 only")]
    {
        assert!(serve(&mut object("d", merged(fields.clone(), &json!({"spec": spec}))), pool).contains(cause));
    }
}

#[test]
fn local_traffic_goes_only_to_nodes_with_a_ready_pod() {
    let node = |name: &str, label: &str| {
        let fields = json!({"metadata": {"labels": {label: ""}}, "spec": {"providerID": format!("{ID_SCHEME}{name}")}});
        read_node(&object(name, fields)).unwrap()
    };
    let nodes = [node("a", "x"), node("b", "x"), node("c", "node.kubernetes.io/exclude-from-external-load-balancers")];
    let slices = [("web", "a", true), ("web", "b", false), ("other", "b", true), ("web", "c", true)].map(|(of, on, is_ready)| {
        let endpoints = json!([{"addresses": [], "nodeName": on, "conditions": {"ready": is_ready}}]);
        let fields = json!({"metadata": {"labels": {"kubernetes.io/service-name": of}}, "addressType": "IPv4", "endpoints": endpoints});
        Slice::read(serde_json::from_value(object("s", fields)).unwrap()).unwrap()
    });
    let chosen = ["Cluster", "Local"].map(|policy| {
        let service = object("web", json!({"spec": {"type": "LoadBalancer", "externalTrafficPolicy": policy}}));
        read_service(&service).unwrap().instances(nodes.iter(), slices.iter())
    });
    assert_eq!(chosen, [ids(&["a", "b"]), ids(&["a"])]);
}

#[test]
fn an_address_keeps_its_place_in_a_network_that_moves_and_its_instance_while_that_works() {
    let (mut pool, range) = (Pool::default(), "10.0.0.128/25".parse().unwrap());
    let wish = |host| Wish { address: Some(ip(host)), instances: ids(&["a", "b"]) };
    assert_eq!(pool.ensure("web", wish(255), range), Err(Refusal::Outside(ip(255), range)));
    pool.ensure("web", wish(200), range).unwrap();
    assert_eq!(pool.list("10.9.9.128/25".parse().unwrap()).load_balancers["web"].address, Ipv4Addr::new(10, 9, 9, 200));

    let gateway = |able: &[(&str, u8)]| {
        let able = able.iter().map(|(name, host)| (format!("{ID_SCHEME}{name}"), ip(*host))).collect();
        pool::routes(&pool.list(range), &able, &[(ip(200), ip(2))].into()).remove(&ip(200))
    };
    assert_eq!(
        [gateway(&[("a", 1), ("b", 2)]), gateway(&[("a", 1)]), gateway(&[("c", 3)])],
        [Some(ip(2)), Some(ip(1)), None]
    );
}
