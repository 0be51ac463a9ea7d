//! VMware vSphere.

mod legacy;
mod topology;

use garboard_release::MissingImage;

use super::Platform;
use crate::config::ini::Ini;
use crate::config::yaml::Node;
use crate::layout::{CONTROLLER, Layout, Site, cloud_conf};
use crate::object::Object;
use crate::{Facts, NAMESPACE, Provider};

pub(super) const PLATFORM: Platform = Platform {
    provider: Provider {
        platform: "VSphere",
        name: "vsphere",
        image: "vsphere-cloud-controller-manager",
        program: "/bin/vsphere-cloud-controller-manager",
        flag: "vsphere",
        prefers_managed_config: false,
        transform,
    },
    layout,
};

fn transform(text: &str, facts: &Facts<'_>) -> Result<String, String> {
    let first = text.lines().map(str::trim).find(|line| !line.is_empty() && !line.starts_with('#'));
    let mut config = match first.is_some_and(|line| line.starts_with(['[', ';'])) {
        true => legacy::converted(&Ini::parse(text)?)?,
        false => Node::parse(text)?,
    };
    // The controller refuses an empty file.
    config.at("global");
    topology::describe(&mut config, facts);
    Ok(config.to_string())
}

fn layout(site: &Site<'_>) -> Result<Layout, MissingImage> {
    const CONFIG: &str = "/etc/kubernetes-cloud-config/cloud.conf";
    let is_mixed = site.facts.gates.contains("VSphereMixedNodeEnv");
    let container = site
        .named_controller(CONFIG)?
        .command(["--controllers=*", "--bind-address=127.0.0.1", "--v=3"])
        .command(site.gates_flag())
        .command(is_mixed.then_some("--node-labels=node.openshift.io/platform-type=vsphere"))
        .env("CLOUD_CONFIG", CONFIG)
        .env("VSPHERE_SECRET_NAMESPACE", NAMESPACE)
        .env("VSPHERE_SECRET_NAME", "vsphere-cloud-credentials")
        .env("ENABLE_ALPHA_DUAL_STACK", "true")
        .requests("200m", "128Mi")
        .mount(&cloud_conf("config-vccm"), "/etc/kubernetes-cloud-config");

    let role = site.controller_name();
    let mut objects = vec![
        Object::role(&role, &[("", &["secrets"], &["get", "list", "watch"])]),
        Object::cluster_role(&role, &[("", &["nodes"], &["update"]), ("", &["nodes/status"], &["patch"])]),
    ];
    for granted in [&role, CONTROLLER] {
        let (name, account) = (format!("{role}:{granted}"), ("kube-system", role.as_str()));
        objects.extend([Object::binding(&name, granted, account), Object::cluster_binding(&name, granted, account)]);
    }
    Ok(Layout { objects, ..Layout::new(site.pod(container)) })
}
