//! From NetworkPolicies to one node's nftables rules. Only addresses and ports get into those, and no name.

#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::net::Ipv4Addr;

use garboard_api::selector::matches;
use ipnet::Ipv4Net;
use k8s_openapi::api::core::v1 as core;
use k8s_openapi::api::networking::v1::{NetworkPolicyPeer, NetworkPolicyPort, NetworkPolicySpec};
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use serde_json::Value;

const TABLE: &str = "ip network_policy";

/// A namespace and a name.
type Key = (String, String);
type Labels = BTreeMap<String, String>;

/// What is read of a pod that has a network of its own and has not ended.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Pod {
    uid: String,
    node: String,
    address: Option<Ipv4Addr>,
    labels: Labels,
    /// By protocol and name.
    ports: BTreeMap<(String, String), i32>,
}

impl Pod {
    /// Nothing for any other.
    pub fn read(core::Pod { metadata, spec, status }: core::Pod) -> Option<Self> {
        let (spec, status) = (spec?, status.unwrap_or_default());
        let has_ended = matches!(status.phase.as_deref(), Some("Succeeded" | "Failed"));
        let containers = spec.containers.into_iter().chain(spec.init_containers.into_iter().flatten());
        let named = |port: core::ContainerPort| {
            Some(((port.protocol.unwrap_or_else(|| "TCP".into()), port.name?), port.container_port))
        };
        let pod = Self {
            uid: metadata.uid?,
            node: spec.node_name?,
            address: status.pod_ip.and_then(|address| address.parse().ok()),
            labels: metadata.labels.unwrap_or_default(),
            ports: containers.flat_map(|container| container.ports.unwrap_or_default()).filter_map(named).collect(),
        };
        (!has_ended && spec.host_network != Some(true)).then_some(pod)
    }
}

/// All that rules are made from.
#[derive(Clone, Debug, Default)]
pub struct World {
    /// Every policy.
    pub policies: BTreeMap<Key, NetworkPolicySpec>,
    /// Every pod.
    pub pods: BTreeMap<Key, Pod>,
    /// Every namespace's labels, under an empty namespace and its name.
    pub namespaces: BTreeMap<Key, Labels>,
}

impl World {
    /// Has the router and the API server count as pods of the namespaces by which OpenShift's policies name them.
    pub fn with_platform(mut self, addressing: &crate::addressing::Addressing) -> Self {
        let router = ("ingresscontroller.operator.openshift.io/deployment-ingresscontroller".into(), "default".into());
        let members = [
            ("openshift-ingress", addressing.router(), [router].into()),
            ("openshift-host-network", addressing.hub(), Labels::new()),
        ];
        for (namespace, address, labels) in members {
            self.pods
                .insert((namespace.into(), String::new()), Pod { address: Some(address), labels, ..Pod::default() });
        }
        self
    }
}

/// The node that the rules are for.
#[derive(Clone, Copy, Debug)]
pub struct Node<'a> {
    /// Its name.
    pub name: &'a str,
    /// Its pods' subnet.
    pub pods: Ipv4Net,
    /// Its pods' addresses with their UIDs. It knows them before the pods start, and the API only after.
    pub attached: &'a [(String, Ipv4Addr)],
}

/// The UID and address of the pod in one of the results that the container runtime keeps of CNI's work.
pub fn attachment(result: &[u8]) -> Option<(String, Ipv4Addr)> {
    let result: Value = serde_json::from_slice(result).ok()?;
    let uid = result["cniArgs"].as_array()?.iter().find(|pair| pair[0] == "K8S_POD_UID")?[1].as_str()?;
    let mut addresses =
        result["result"]["ips"].as_array()?.iter().filter_map(|it| it["address"].as_str()?.parse::<Ipv4Net>().ok());
    Some((uid.into(), addresses.find(|it| !it.addr().is_loopback())?.addr()))
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Direction {
    Ingress,
    Egress,
}

impl Direction {
    /// The fields that hold the address of the selected pod, and that of its peer.
    fn fields(self) -> [&'static str; 2] {
        if self == Self::Ingress { ["ip daddr", "ip saddr"] } else { ["ip saddr", "ip daddr"] }
    }

    /// The policy's rules, if it isolates in this direction. An empty list of peers or ports means any.
    fn rules(self, policy: &NetworkPolicySpec) -> Option<Vec<(&[NetworkPolicyPeer], &[NetworkPolicyPort])>> {
        fn or_any<T>(list: &Option<Vec<T>>) -> &[T] {
            list.as_deref().unwrap_or_default()
        }
        let (name, rules) = match self {
            Self::Ingress => {
                ("Ingress", or_any(&policy.ingress).iter().map(|it| (or_any(&it.from), or_any(&it.ports))).collect())
            }
            Self::Egress => {
                ("Egress", or_any(&policy.egress).iter().map(|it| (or_any(&it.to), or_any(&it.ports))).collect())
            }
        };
        or_any(&policy.policy_types).iter().any(|it| it == name).then_some(rules)
    }
}

/// A pod with one of its addresses.
struct Member<'a> {
    namespace: &'a str,
    pod: &'a Pod,
    address: Ipv4Addr,
}

/// A condition on a field. Nothing if it cannot be met.
fn among<T: ToString + Ord>(field: &str, values: impl IntoIterator<Item = T>) -> Option<String> {
    let values = Vec::from_iter(BTreeSet::from_iter(values).iter().map(T::to_string));
    (!values.is_empty()).then(|| format!("{field} {{ {} }}", values.join(", ")))
}

struct Compiler<'a> {
    world: &'a World,
    node: Node<'a>,
    members: Vec<Member<'a>>,
}

impl<'a> Compiler<'a> {
    fn new(world: &'a World, node: Node<'a>) -> Self {
        let member = |((namespace, _), pod): (&'a Key, &'a Pod)| {
            let attached = node.attached.iter().filter(|(uid, _)| *uid == pod.uid).map(|(_, address)| *address);
            // The API may still show an address that the node has since given to another pod.
            let addresses = if pod.node == node.name { attached.collect() } else { Vec::from_iter(pod.address) };
            addresses.into_iter().map(move |address| Member { namespace, pod, address })
        };
        Self { world, node, members: world.pods.iter().flat_map(member).collect() }
    }

    fn chain(&self, direction: Direction) -> Vec<String> {
        let ([own, _], mut lines) = (direction.fields(), Vec::new());
        let local = || self.members.iter().filter(|member| member.pod.node == self.node.name);
        let (mut isolated, mut isolates_any) = (Vec::new(), false);
        for ((namespace, _), policy) in &self.world.policies {
            let Some(rules) = direction.rules(policy) else { continue };
            let selects =
                |pod: &Pod| policy.pod_selector.as_ref().is_none_or(|selector| matches(selector, &pod.labels));
            isolates_any = true;
            let subjects =
                Vec::from_iter(local().filter(|member| member.namespace == namespace && selects(member.pod)));
            let Some(is_subject) = among(own, subjects.iter().map(|member| member.address)) else { continue };
            for (peers, ports) in rules {
                let services = self.services(ports, |member| {
                    direction == Direction::Egress || subjects.iter().any(|it| it.address == member.address)
                });
                for peer in self.peers(direction, namespace, peers) {
                    lines.extend(services.iter().map(|service| format!("{is_subject} {peer} {service} accept")));
                }
            }
            isolated.extend(subjects.iter().map(|member| member.address));
        }
        // Nothing keeps a pod from itself.
        let itself = among("ip saddr . ip daddr", isolated.iter().map(|address| format!("{address} . {address}")));
        lines.extend(itself.map(|is_itself| format!("{is_itself} accept")));
        lines.extend(among(own, isolated).map(|is_isolated| format!("{is_isolated} drop")));
        if isolates_any {
            // A pod that has only just got its address may be one of those.
            let known = among(&format!("{own} !="), local().map(|member| member.address)).unwrap_or_default();
            lines.push(format!("{own} {} {known} drop", self.node.pods));
        }
        lines
    }

    /// Conditions, one of which a peer has to meet.
    fn peers(&self, direction: Direction, namespace: &str, peers: &[NetworkPolicyPeer]) -> Vec<String> {
        let [_, field] = direction.fields();
        let network = |text: &String| text.parse::<Ipv4Net>().ok().map(|network| network.trunc());
        let condition = |peer: &NetworkPolicyPeer| {
            if let Some(block) = &peer.ip_block {
                let except = Ipv4Net::aggregate(&block.except.iter().flatten().filter_map(network).collect());
                return Some(format!(
                    "{field} {} {}",
                    network(&block.cidr)?,
                    among(&format!("{field} !="), except).unwrap_or_default()
                ));
            }
            let is_in_scope = |member: &&Member<'_>| match &peer.namespace_selector {
                Some(selector) => self
                    .world
                    .namespaces
                    .get(&(String::new(), member.namespace.into()))
                    .is_some_and(|it| matches(selector, it)),
                None => member.namespace == namespace,
            };
            let is_selected =
                |member: &&Member<'_>| peer.pod_selector.as_ref().is_none_or(|it| matches(it, &member.pod.labels));
            among(field, self.members.iter().filter(is_selected).filter(is_in_scope).map(|member| member.address))
        };
        if peers.is_empty() { vec![String::new()] } else { peers.iter().filter_map(condition).collect() }
    }

    /// Conditions, one of which a destination has to meet. A port's name is looked up in each pod that `may_serve`.
    fn services(&self, ports: &[NetworkPolicyPort], may_serve: impl Fn(&&Member<'_>) -> bool) -> Vec<String> {
        let condition = |port: &NetworkPolicyPort| {
            let protocol = port.protocol.as_deref().unwrap_or("TCP");
            let layer = ["tcp", "udp", "sctp"].into_iter().find(|known| known.eq_ignore_ascii_case(protocol))?;
            match (&port.port, port.end_port) {
                (None, _) => Some(format!("meta l4proto {layer}")),
                (Some(IntOrString::Int(first)), Some(last)) if last > *first => {
                    Some(format!("{layer} dport {first}-{last}"))
                }
                (Some(IntOrString::Int(number)), _) => Some(format!("{layer} dport {number}")),
                (Some(IntOrString::String(name)), _) => {
                    let number = |member: &Member<'_>| member.pod.ports.get(&(protocol.into(), name.clone())).copied();
                    let pairs = self
                        .members
                        .iter()
                        .filter(&may_serve)
                        .filter_map(|it| Some(format!("{} . {}", it.address, number(it)?)));
                    among(&format!("ip daddr . {layer} dport"), pairs)
                }
            }
        };
        if ports.is_empty() { vec![String::new()] } else { ports.iter().filter_map(condition).collect() }
    }
}

/// What a node sends itself, such as probes, passes no hook here. A verdict ends only its own hook, so a packet between
/// two local pods has to pass both.
fn table(ingress: &[String], egress: &[String]) -> String {
    let chain = |name: &str, lines: &[String]| {
        format!("chain {name} {{\nct state established,related accept\n{}\n}}\n", lines.join("\n"))
    };
    let hook = |name: &str, hook: &str, offset: u8, rule: &str| {
        format!("chain {name} {{\ntype filter hook {hook} priority filter + {offset}\n{rule}\n}}\n")
    };
    let chains = [
        chain("to_pods", ingress),
        chain("from_pods", egress),
        hook("leaving", "forward", 1, "jump from_pods"),
        hook("arriving", "forward", 2, "jump to_pods"),
        hook("to_node", "input", 1, "iifname != \"lo\" jump from_pods"),
    ];
    format!("{}table {TABLE} {{\n{}}}\n", no_rules(), chains.concat())
}

/// The script that replaces the node's rules, at one stroke.
pub fn rules(world: &World, node: Node<'_>) -> String {
    let compiler = Compiler::new(world, node);
    let [ingress, egress] = [Direction::Ingress, Direction::Egress].map(|direction| compiler.chain(direction));
    if ingress.is_empty() && egress.is_empty() { no_rules() } else { table(&ingress, &egress) }
}

/// The script for a node that has had policies and has yet to read them again.
pub fn closed_rules(pods: Ipv4Net) -> String {
    table(&[format!("ip daddr {pods} drop")], &[format!("ip saddr {pods} drop")])
}

/// The script that removes them. Adding the table first makes its absence no error.
pub fn no_rules() -> String {
    format!("add table {TABLE}\ndelete table {TABLE}\n")
}
