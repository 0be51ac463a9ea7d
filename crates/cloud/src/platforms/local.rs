//! Garboard's own cloud, for local nodes. Its RBAC is in the platform release, and the supervisor keeps its Secret.

use garboard_release::MissingImage;
use serde_json::json;

use super::{EXTERNAL, Platform};
use crate::layout::{CONTROLLER, Layout, Site};
use crate::object::{Container, Pod, Volume};
use crate::{Provider, config};

pub(super) const PLATFORM: Platform = Platform {
    provider: Provider {
        platform: EXTERNAL,
        name: "garboard",
        image: "garboard",
        program: "/usr/bin/garboard",
        flag: "external",
        prefers_managed_config: false,
        transform: config::unchanged,
    },
    layout,
};

const ACCESS: &str = "/etc/garboard/cloud";

fn layout(site: &Site<'_>) -> Result<Layout, MissingImage> {
    let restricted = json!({
        "allowPrivilegeEscalation": false, "capabilities": { "drop": ["ALL"] }, "readOnlyRootFilesystem": true,
        "runAsNonRoot": true, "seccompProfile": { "type": "RuntimeDefault" },
    });
    let container = Container::new(CONTROLLER, site.release.image_for(site.provider.image)?)
        .command([site.provider.program, "run", "cloud"])
        .command([format!("--kubeconfig={ACCESS}/kubeconfig"), format!("--cloud-config={ACCESS}/cloud.json")])
        .requests("10m", "20Mi")
        .with("securityContext", restricted)
        .mount(&Volume::secret("access", "garboard-cloud-access", &[]), ACCESS);

    // The one replica has to leave a stopped node in order to report it, and must not be sent back there.
    let leaving = |key| json!({ "key": key, "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 3 });
    let tolerations = json!([
        { "key": "node.cloudprovider.kubernetes.io/uninitialized", "operator": "Exists", "effect": "NoSchedule" },
        leaving("node.kubernetes.io/not-ready"),
        leaving("node.kubernetes.io/unreachable"),
    ]);
    let pod = Pod::new(container)
        .with("serviceAccountName", site.controller_name().into())
        .with("priorityClassName", "system-cluster-critical".into())
        .with("hostNetwork", true.into())
        .with("nodeSelector", json!({ "node.garboard.internal/kind": "real" }))
        .with("tolerations", tolerations);
    Ok(Layout { replicas: 1, ..Layout::new(pod) })
}
