//! Nutanix.

use garboard_release::MissingImage;

use super::Platform;
use crate::layout::{Layout, Site};
use crate::object::{Object, Volume};
use crate::{NAMESPACE, Provider, config};

pub(super) const PLATFORM: Platform = Platform {
    provider: Provider {
        platform: "Nutanix",
        name: "nutanix",
        image: "nutanix-cloud-controller-manager",
        program: "/bin/nutanix-cloud-controller-manager",
        flag: "nutanix",
        prefers_managed_config: false,
        transform: config::unchanged,
    },
    layout,
};

fn layout(site: &Site<'_>) -> Result<Layout, MissingImage> {
    let config = Volume::config_map("nutanix-config", config::CONFIG_MAP, &[(config::KEY, "nutanix_config.json")]);
    let container = site
        .named_controller("/etc/cloud/nutanix_config.json")?
        .command(["--controllers=*", "--v=3"])
        .env("NUTANIX_SECRET_NAMESPACE", NAMESPACE)
        .env("NUTANIX_SECRET_NAME", "nutanix-credentials")
        .env_of_field("POD_NAMESPACE", "metadata.namespace")
        .requests("200m", "128Mi")
        .mount(&config, "/etc/cloud");

    let (role, account) = (site.controller_name(), ("kube-system", "cloud-provider-nutanix"));
    let binding = format!("{role}:{role}");
    let objects = vec![
        Object::role(&role, &[("", &["secrets", "configmaps"], &["get", "list", "watch"])]),
        Object::binding(&binding, &role, account),
        Object::cluster_role(&role, &[("", &["nodes"], &["get", "list", "watch", "patch"])]),
        Object::cluster_binding(&binding, &role, account),
    ];
    Ok(Layout { objects, ..Layout::new(site.pod(container)) })
}
