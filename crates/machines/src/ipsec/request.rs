//! What the administrator asks for, in `networks.operator.openshift.io/cluster`.

use garboard_api::operator::Network;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

/// As on OpenShift. Each includes the one before.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Mode {
    /// Nothing.
    #[default]
    Disabled,
    /// Nodes have the host part.
    External,
    /// Pod traffic between nodes is encrypted.
    Full,
}

/// The IPsec settings of one Network object.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Request {
    /// The object's UID.
    pub source: String,
    /// The mode.
    pub mode: Mode,
    /// Whether ESP is wrapped in UDP even without a NAT.
    pub encapsulates: bool,
}

impl Request {
    /// Reads a Network. One on its way out asks for nothing.
    pub fn of(network: &Network) -> Option<Self> {
        let plugin = network.spec.default_network.as_ref().and_then(|it| it.ovn_kubernetes_config.as_ref());
        let config = plugin.and_then(|plugin| plugin.ipsec_config.as_ref());
        let mode = match config.map(|config| config.mode.as_deref()) {
            None | Some(Some("Disabled")) => Mode::Disabled,
            Some(Some("External")) => Mode::External,
            // Before there were modes, an empty section switched encryption on.
            Some(_) => Mode::Full,
        };
        let encapsulates = config.and_then(|it| it.full.as_ref()?.encapsulation.as_deref()) == Some("Always");
        let source = network.metadata.uid.clone().unwrap_or_default();
        network.metadata.deletion_timestamp.is_none().then_some(Self { source, mode, encapsulates })
    }

    /// The merge patch that has the Network at `resource_version` ask for this.
    pub fn patch(&self, resource_version: &str) -> Value {
        let full = self.encapsulates.then(|| json!({"encapsulation": "Always"}));
        json!({
            "metadata": {"resourceVersion": resource_version},
            "spec": {"defaultNetwork": {"ovnKubernetesConfig": {"ipsecConfig": {"mode": self.mode, "full": full}}}},
        })
    }
}
