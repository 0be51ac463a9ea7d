//! Google Cloud.

use garboard_release::MissingImage;

use super::Platform;
use crate::layout::{Layout, Site, cloud_conf};
use crate::object::{Object, Rule, Volume};
use crate::{Provider, config};

pub(super) const PLATFORM: Platform = Platform {
    provider: Provider {
        platform: "GCP",
        name: "gcp",
        image: "gcp-cloud-controller-manager",
        program: "/bin/gcp-cloud-controller-manager",
        flag: "gce",
        prefers_managed_config: false,
        transform: config::unchanged,
    },
    layout,
};

fn layout(site: &Site<'_>) -> Result<Layout, MissingImage> {
    const CONFIG: &str = "/etc/kubernetes-cloud-config/cloud.conf";
    let container = site
        .named_controller(CONFIG)?
        .command(["--controllers=*,-nodeipam", "--concurrent-service-syncs=10", "--bind-address=127.0.0.1", "--v=3"])
        .env("CLOUD_CONFIG", CONFIG)
        .env("GOOGLE_APPLICATION_CREDENTIALS", "/etc/cloud-sa/service_account.json")
        .requests("200m", "128Mi")
        .mount(&cloud_conf("config-gccm"), "/etc/kubernetes-cloud-config")
        .mount(&Volume::secret("cloud-sa-volume", "gcp-ccm-cloud-credentials", &[]), "/etc/cloud-sa");

    let role = site.controller_name();
    let rules: &[Rule<'_>] =
        &[("", &["events"], &["create", "patch", "update"]), ("", &["services/status"], &["patch", "update"])];
    let roles = [
        Object::cluster_role(&role, rules),
        Object::cluster_binding(&format!("{role}:cloud-provider"), &role, ("kube-system", "cloud-provider")),
    ];
    let tier = Object::annotation_policy(
        ["network-tier-annotation-validation-policy", "network-tier-annotation-binding"],
        "cloud.google.com/network-tier",
        "^(Standard|Premium)$",
        "Standard or Premium",
    );
    Ok(Layout { objects: [roles, tier].concat(), ..Layout::new(site.pod(container)) })
}
