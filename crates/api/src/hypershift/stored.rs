//! Fields of HostedCluster that are checked and stored, and that nothing acts on.

use schemars::transform::Transform;
use serde_json::{Value, json};

use crate::schema::{both, rule, untyped};

fn object(properties: Value) -> Value {
    json!({"type": "object", "properties": properties})
}

pub(super) fn monitoring() -> impl Transform {
    let set = json!({"type": "string", "enum": ["Telemetry", "SRE", "All"]});
    let forwarding = object(json!({"mode": {"type": "string", "enum": ["Forward", "None"]}, "metricsSet": set}));
    untyped("monitoring", object(json!({"metricsSet": set, "metricsForwarding": forwarding})))
}

/// A network of that family with room for two nodes.
fn subnet(family: u8, longest_prefix: u8) -> Value {
    let rule = format!(
        "isCIDR(self) && cidr(self).ip().family() == {family} && cidr(self).prefixLength() <= {longest_prefix} \
         && !self.startsWith('0.')"
    );
    let message = format!("must be a usable IPv{family} network with a prefix of at most {longest_prefix} bits");
    json!({"type": "string", "maxLength": 48, "x-kubernetes-validations": [{"rule": rule, "message": message}]})
}

pub(super) fn operator_configuration() -> impl Transform {
    let of = |subnet: Value| object(json!({"internalJoinSubnet": subnet, "internalTransitSwitchSubnet": subnet}));
    let ovn = object(json!({
        "v4InternalSubnet": subnet(4, 30), "v6InternalSubnet": subnet(6, 125),
        "ipv4": of(subnet(4, 30)), "ipv6": of(subnet(6, 125)),
    }));
    let network = object(json!({"disableMultiNetwork": {"type": "boolean"}, "ovnKubernetesConfig": ovn}));
    let field = |of: &str, name: &str| format!("{of}.?operatorConfiguration.?clusterNetworkOperator.?{name}");
    let [multiple, ovn, former_ovn] =
        [("self", "disableMultiNetwork"), ("self", "ovnKubernetesConfig"), ("oldSelf", "ovnKubernetesConfig")]
            .map(|(of, name)| field(of, name));
    let needs_other = rule(
        &format!("!{multiple}.orValue(false) || self.networking.networkType == 'Other'"),
        "disableMultiNetwork needs networkType to be Other",
    );
    let needs_ovn = rule(
        &format!("!{ovn}.hasValue() || self.networking.networkType == 'OVNKubernetes'"),
        "ovnKubernetesConfig needs networkType to be OVNKubernetes",
    );
    let stays = rule(&format!("{ovn}.hasValue() || !{former_ovn}.hasValue()"), "ovnKubernetesConfig cannot be removed");
    let described = untyped("operatorConfiguration", object(json!({"clusterNetworkOperator": network})));
    both(both(described, stays), both(needs_other, needs_ovn))
}
