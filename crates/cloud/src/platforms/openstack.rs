//! OpenStack.

use garboard_release::MissingImage;
use serde_json::json;

use super::Platform;
use crate::config::ini::Ini;
use crate::layout::{Layout, Site, cloud_conf, startup_tolerations};
use crate::object::Volume;
use crate::{Facts, Provider};

pub(super) const PLATFORM: Platform = Platform {
    provider: Provider {
        platform: "OpenStack",
        name: "openstack",
        image: "openstack-cloud-controller-manager",
        program: "/usr/bin/openstack-cloud-controller-manager",
        flag: "openstack",
        prefers_managed_config: false,
        transform,
    },
    layout,
};

/// Where the provider that was part of Kubernetes found its credentials, with the installer's values.
const LEGACY_KEYS: [(&str, &str); 3] =
    [("secret-name", "openstack-credentials"), ("secret-namespace", "kube-system"), ("kubeconfig-path", "")];

fn transform(text: &str, _: &Facts<'_>) -> Result<String, String> {
    let mut ini = Ini::parse(text)?;
    for (key, usual) in LEGACY_KEYS {
        if ini.get("Global", key).is_some_and(|value| value != usual) {
            return Err(format!(
                "[Global] {key} would be ignored; remove it, and put the credentials in Secret openstack-cloud-credentials"
            ));
        }
        ini.remove("Global", key);
    }
    ini.set("Global", "use-clouds", "true");
    ini.set("Global", "clouds-file", "/etc/openstack/secret/clouds.yaml");
    ini.set("Global", "cloud", "openstack");
    ini.remove_section("BlockStorage");
    ini.remove("LoadBalancer", "use-octavia");
    ini.set_default("LoadBalancer", "max-shared-lb", "1");
    ini.set_default("LoadBalancer", "manage-security-groups", "true");
    Ok(ini.to_string())
}

fn layout(site: &Site<'_>) -> Result<Layout, MissingImage> {
    const CONFIG: &str = "/etc/openstack/config/cloud.conf";
    let credentials = Volume::secret("secret-occm", "openstack-cloud-credentials", &[("clouds.yaml", "clouds.yaml")]);
    let container = site
        .named_controller(CONFIG)?
        .command(["--bind-address=127.0.0.1", "--v=1"])
        .command(site.gates_flag())
        .env("CLOUD_CONFIG", CONFIG)
        .requests("200m", "50Mi")
        .mount(&cloud_conf("cloud-config"), "/etc/openstack/config")
        .mount(&credentials, "/etc/openstack/secret");
    let tolerations = startup_tolerations().chain([json!({ "key": "CriticalAddonsOnly", "operator": "Exists" })]);
    Ok(Layout::new(site.pod(container).with("tolerations", tolerations.collect())))
}
