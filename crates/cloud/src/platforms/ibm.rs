//! IBM Cloud.

use garboard_release::MissingImage;
use serde_json::json;

use super::Platform;
use crate::layout::{Layout, Site};
use crate::object::{Container, Volume};
use crate::{Provider, config};

pub(super) const PLATFORM: Platform = Platform {
    provider: Provider {
        platform: "IBMCloud",
        name: "ibm",
        image: "ibm-cloud-controller-manager",
        program: "/bin/ibm-cloud-controller-manager",
        flag: "ibm",
        prefers_managed_config: false,
        transform: config::unchanged,
    },
    layout,
};

const CONFIG: &str = "/etc/ibm/cloud.conf";

fn layout(site: &Site<'_>) -> Result<Layout, MissingImage> {
    layout_with(site, Some("127.0.0.1"), |container| container.env("VPCCTL_PUBLIC_ENDPOINT", "false"))
}

/// What Power Virtual Server shares. Without an `address` the controller serves on all of the node's.
pub(super) fn layout_with(
    site: &Site<'_>,
    address: Option<&str>,
    finish: fn(Container) -> Container,
) -> Result<Layout, MissingImage> {
    let health = json!({ "host": address, "path": "/healthz", "port": 10258, "scheme": "HTTPS" });
    let container = site
        .controller(CONFIG)?
        .command(["--profiling=false", "--v=2"])
        .command(address.map(|address| format!("--bind-address={address}")))
        .env("VPCCTL_CLOUD_CONFIG", CONFIG)
        .with("livenessProbe", json!({ "httpGet": health, "initialDelaySeconds": 300, "timeoutSeconds": 160 }))
        .requests("75m", "60Mi")
        .mount(&Volume::config_map("cloud-conf", config::CONFIG_MAP, &[]), "/etc/ibm")
        .mount(&Volume::secret("ibm-cloud-credentials", "ibm-cloud-credentials", &[]), "/etc/vpc");
    Ok(Layout::new(site.pod(finish(container)).with("terminationGracePeriodSeconds", 90.into())))
}
