//! What the shared folder should hold.

use std::collections::BTreeMap;
use std::net::SocketAddr;

use garboard_images::registry::{Access, Registry};
use garboard_node::machine::SHARED;

use super::route::guards;

pub(super) const TRUST_FILE: &str = "trust/extra.crt";
/// containerd's folder for every registry that has none of its own. No registry can have this name.
const ANY_REGISTRY: &str = "_default";

pub(super) struct Layout {
    /// The kubelet's `config.json`.
    pub auth: String,
    /// Empty if there are no extra CAs.
    pub trust: String,
    /// Each `hosts.toml`, by the name of its folder.
    pub hosts: BTreeMap<String, String>,
}

impl Layout {
    pub fn new(settings: &Access, endpoint: SocketAddr) -> Self {
        // Wildcards and the host's loopback need `_default`. The rest is also spelt out, for a containerd without it.
        let named = settings.mirrors.registries().chain(settings.auth.registries()).map(Some);
        let folder = |registry: Option<Registry>| {
            let name = registry.as_ref().map_or(ANY_REGISTRY, Registry::as_str).to_owned();
            (name, hosts_toml(endpoint, guards(settings, registry.as_ref()), !settings.trust.is_empty()))
        };
        Self {
            auth: settings.auth.reveal(),
            trust: settings.trust.pem(),
            hosts: named.chain([None]).map(folder).collect(),
        }
    }
}

/// It takes no text, so nothing from the API can become TOML.
fn hosts_toml(endpoint: SocketAddr, is_guarded: bool, has_trust: bool) -> String {
    const READ_ONLY: &str = r#"capabilities = ["pull", "resolve"]"#;
    // containerd refuses a file of CAs that holds none.
    let ca = if has_trust { format!("ca = \"{SHARED}/{TRUST_FILE}\"\n") } else { String::new() };
    if is_guarded {
        // The CAs are for where the endpoint redirects to. containerd 1.6 ignores a file without a `host` table.
        format!("server = \"http://{endpoint}\"\n{READ_ONLY}\n{ca}[host]\n")
    } else {
        format!("{ca}[host.\"http://{endpoint}\"]\n{READ_ONLY}\n")
    }
}
