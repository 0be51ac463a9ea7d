//! Who may reach what. A component says once whether it needs the management API, and all else follows here.

use ipnet::IpNet;
use serde_json::{Value, json};

use crate::component::selector;
use crate::object::{Kind, Object, Place};
use crate::publishing::{API_PORT, API_SERVER};
use crate::site::Site;
use crate::{NAMESPACE, Settings, claim, handoff, shared};

/// The label of the pods that may reach the management cluster's API.
pub const ACCESS_LABEL: &str = "hypershift.openshift.io/need-management-kas-access";
/// The flags of a controller manager or scheduler, one for each of its clients.
pub const KUBECONFIG_FLAGS: [&str; 3] = ["kubeconfig", "authentication-kubeconfig", "authorization-kubeconfig"];
const ACCOUNT: &str = "/var/run/secrets/kubernetes.io/serviceaccount";
/// A cloud tells whoever asks here the credentials of the management cluster's machine.
const METADATA: [&str; 2] = ["169.254.169.254/32", "fd00:ec2::254/128"];

/// An API group, a resource and verbs.
pub(crate) type Rule = (&'static str, &'static str, &'static [&'static str]);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Access {
    /// No token, and no way to the management cluster or any other plane.
    GuestOnly,
    /// A service account that may do this in the component's own namespace.
    Management(&'static [Rule]),
}

/// Whether a pod's label is one that `spec.labels` cannot set.
pub(crate) fn is_reserved(label: &str) -> bool {
    label.starts_with("hypershift.openshift.io/") || ["pod-template-hash", "controller-revision-hash"].contains(&label)
}

impl Access {
    pub fn apply(self, component: &str, template: &mut Value) {
        template["spec"]["automountServiceAccountToken"] = (self != Self::GuestOnly).into();
        if self != Self::GuestOnly {
            template["spec"]["serviceAccountName"] = component.into();
            template["metadata"]["labels"][ACCESS_LABEL] = "true".into();
        }
    }

    pub fn objects(self, place: Place<'_>, component: &str) -> Vec<Object> {
        let Self::Management(rules) = self else { return Vec::new() };
        let rules = rules
            .iter()
            .map(|(group, resource, verbs)| json!({ "apiGroups": [group], "resources": [resource], "verbs": verbs }));
        let binding = json!({
            "roleRef": { "apiGroup": "rbac.authorization.k8s.io", "kind": "Role", "name": component },
            "subjects": [{ "kind": "ServiceAccount", "namespace": place.namespace, "name": component }],
        });
        vec![
            place.object(Kind::ACCOUNT, component, json!({})),
            place.object(Kind::ROLE, component, json!({ "rules": Value::from_iter(rules) })),
            place.object(Kind::BINDING, component, binding),
        ]
    }
}

/// The file through which a component with a token reaches the management API. Nothing finds that by itself.
pub(crate) fn management_kubeconfig() -> (&'static str, String) {
    let cluster =
        json!({ "server": "https://kubernetes.default.svc", "certificate-authority": format!("{ACCOUNT}/ca.crt") });
    let config = json!({
        "apiVersion": "v1", "kind": "Config", "current-context": "management",
        "contexts": [{ "name": "management", "context": { "cluster": "management", "user": "management" } }],
        "clusters": [{ "name": "management", "cluster": cluster }],
        "users": [{ "name": "management", "user": { "tokenFile": format!("{ACCOUNT}/token") } }],
    });
    ("management.kubeconfig", config.to_string())
}

fn policy(place: Place<'_>, name: &str, pods: Value, (type_, field): (&str, &str), rules: Value) -> Object {
    place.object(Kind::POLICY, name, json!({ "spec": { "podSelector": pods, "policyTypes": [type_], field: rules } }))
}

const INGRESS: (&str, &str) = ("Ingress", "ingress");
const EGRESS: (&str, &str) = ("Egress", "egress");

fn pods_of(component: &str) -> Value {
    json!({ "matchLabels": selector(component) })
}

fn in_namespace(name: &str) -> Value {
    json!({ "matchLabels": { "kubernetes.io/metadata.name": name } })
}

fn tcp(port: u16) -> Value {
    json!({ "protocol": "TCP", "port": port })
}

/// A plane's NetworkPolicies, on every platform.
pub(crate) fn policies(place: Place<'_>, settings: &Settings<'_>, site: &Site) -> Vec<Object> {
    let guest_only = json!({ "matchExpressions": [{ "key": ACCESS_LABEL, "operator": "DoesNotExist" }] });
    // The ports are the DNS pods' own, which differ among distributions.
    let dns_ports = [53, 5353].map(|port| [tcp(port), json!({ "protocol": "UDP", "port": port })]).concat();
    let dns_pods = ["openshift-dns", "kube-system"].map(|name| json!({ "namespaceSelector": in_namespace(name) }));
    let egress = Vec::from([
        json!({ "to": [{ "podSelector": {} }] }),
        json!({ "to": dns_pods, "ports": dns_ports }),
        json!({ "to": elsewhere(site) }),
    ]);
    // A guest's administrator can have `platform` call any URL, as the guest's update service.
    let api_servers = site.api_servers.iter().map(|address| json!({ "to": [{ "ipBlock": { "cidr": address } }] }));
    let with_access = egress.iter().cloned().chain(api_servers).collect();
    let monitoring = json!({ "matchLabels": { "network.openshift.io/policy-group": "monitoring" } });
    let mut policies = vec![
        policy(place, "management-kas", guest_only, EGRESS, egress.into()),
        policy(place, "management-access", json!({ "matchLabels": { ACCESS_LABEL: "true" } }), EGRESS, with_access),
        policy(place, "same-namespace", json!({}), INGRESS, json!([{ "from": [{ "podSelector": {} }] }])),
        policy(place, "kas", pods_of(API_SERVER), INGRESS, json!([{ "ports": [tcp(API_PORT)] }])),
        policy(
            place,
            "openshift-monitoring",
            json!({}),
            INGRESS,
            json!([{ "from": [{ "namespaceSelector": monitoring }] }]),
        ),
    ];
    if settings.storage.is_none() {
        let etcd = json!({ "namespaceSelector": in_namespace(NAMESPACE), "podSelector": pods_of("etcd") });
        policies.push(policy(
            place,
            "shared-etcd",
            pods_of(API_SERVER),
            EGRESS,
            json!([{ "to": [etcd], "ports": [tcp(shared::PORT)] }]),
        ));
    }
    if let Some(local) = site.local.as_ref().filter(|_| settings.has_local_cloud()) {
        let api = json!([{ "to": [{ "ipBlock": { "cidr": format!("{}/32", local.hub) } }], "ports": [tcp(handoff::INSTANCE_API_PORT)] }]);
        policies.push(policy(place, "instance-api", pods_of("cloud-controller-manager"), EGRESS, api));
    }
    policies
}

/// Every address that is not the management cluster's: guests' nodes, clouds and registries.
fn elsewhere(site: &Site) -> Value {
    let mut barred = [&site.networks[..], &site.api_servers].concat();
    barred.extend(METADATA.iter().filter_map(|text| text.parse::<IpNet>().ok()));
    let barred = IpNet::aggregate(&barred);
    let block = |(cidr, is_ipv4): (&str, bool)| {
        let except = barred.iter().filter(|network| network.addr().is_ipv4() == is_ipv4);
        json!({ "ipBlock": { "cidr": cidr, "except": Vec::from_iter(except) } })
    };
    [("0.0.0.0/0", true), ("::/0", false)].into_iter().map(block).collect()
}

/// Only guests' API servers reach the shared etcd.
pub(crate) fn shared_policy(place: Place<'_>) -> Object {
    let servers = json!({ "namespaceSelector": { "matchLabels": { claim::PLANE_LABEL: "true" } }, "podSelector": pods_of(API_SERVER) });
    policy(place, "etcd", json!({}), INGRESS, json!([{ "from": [servers], "ports": [tcp(shared::PORT)] }]))
}
