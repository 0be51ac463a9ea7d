//! Amazon Web Services.

use garboard_release::MissingImage;

use super::Platform;
use crate::config::ini::Ini;
use crate::layout::{Layout, Site, cloud_conf};
use crate::object::Object;
use crate::{Facts, Provider};

pub(super) const PLATFORM: Platform = Platform {
    provider: Provider {
        platform: "AWS",
        name: "aws",
        image: "aws-cloud-controller-manager",
        program: "/bin/aws-cloud-controller-manager",
        flag: "aws",
        prefers_managed_config: true,
        transform,
    },
    layout,
};

fn transform(text: &str, facts: &Facts<'_>) -> Result<String, String> {
    let mut ini = Ini::parse(text)?;
    ini.set_default("Global", "ClusterServiceLoadBalancerHealthProbeMode", "Shared");
    if facts.gates.contains("AWSServiceLBNetworkSecurityGroup") {
        ini.set("Global", "NLBSecurityGroupMode", "Managed");
    }
    Ok(ini.to_string())
}

fn layout(site: &Site<'_>) -> Result<Layout, MissingImage> {
    const CONFIG: &str = "/etc/kubernetes-cloud-config/cloud.conf";
    let container = site
        .controller(CONFIG)?
        .command(["--secure-port=0", "--v=2"])
        .env("CLOUD_CONFIG", CONFIG)
        .requests("200m", "50Mi")
        .mount(&cloud_conf("config-accm"), "/etc/kubernetes-cloud-config");
    Ok(Layout { objects: fixed_balancer_type().into(), ..Layout::new(site.pod(container)) })
}

/// The controller would leave the balancer of the old type behind.
fn fixed_balancer_type() -> [Object; 2] {
    const KEY: &str = "service.beta.kubernetes.io/aws-load-balancer-type";
    let expression = format!("object.metadata.?annotations[?'{KEY}'] == oldObject.metadata.?annotations[?'{KEY}']");
    let message = format!("the annotation {KEY} cannot be added, changed or removed; create the Service again");
    let name = "openshift-cloud-controller-manager-cloud-provider-aws";
    Object::policy([name, name], "services", &["UPDATE"], (&expression, &message))
}
