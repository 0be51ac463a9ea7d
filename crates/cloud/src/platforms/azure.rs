//! Microsoft Azure, and Azure Stack Hub. A manager on each node initialises it, in place of the controller.

use garboard_release::MissingImage;
use serde_json::json;

use super::Platform;
use crate::config::json::Members;
use crate::layout::{CONTROLLER, Layout, Site, cloud_conf, outage_tolerations, trusting};
use crate::object::{Container, Object, Pod, Volume};
use crate::{Facts, NAMESPACE, Provider, config};

pub(super) const PLATFORM: Platform = Platform {
    provider: Provider {
        platform: "Azure",
        name: "azure",
        image: "azure-cloud-controller-manager",
        program: "/bin/azure-cloud-controller-manager",
        flag: "azure",
        prefers_managed_config: true,
        transform,
    },
    layout,
};

const STACK_HUB: &str = "AzureStackCloud";
const NODE_MANAGER: &str = "cloud-node-manager";
const CREDENTIALS: &str = "/etc/azure/credentials";
const CONFIG: &str = "/etc/kubernetes-cloud-config/cloud.conf";

fn cloud_name<'a>(facts: &Facts<'a>) -> &'a str {
    let name = facts.platform_status().and_then(|status| status.azure.as_ref()?.cloud_name.as_deref());
    name.filter(|name| !name.is_empty()).unwrap_or("AzurePublicCloud")
}

fn transform(text: &str, facts: &Facts<'_>) -> Result<String, String> {
    let (mut config, cloud) = (Members::parse(text)?, cloud_name(facts));
    if config.text("cloud").is_some_and(|given| !given.eq_ignore_ascii_case(cloud)) {
        return Err(format!("\"cloud\" in the cloud config conflicts with Infrastructure's {cloud}; remove that key"));
    }
    config.set("cloud", cloud);
    if config.text("vmType").is_none() {
        config.set("vmType", "standard");
    }
    if cloud != STACK_HUB {
        config.set("clusterServiceLoadBalancerHealthProbeMode", "shared");
    }
    Ok(config.to_string())
}

fn layout(site: &Site<'_>) -> Result<Layout, MissingImage> {
    let is_stack_hub = cloud_name(&site.facts) == STACK_HUB;
    let pick = |public: &'static [&'static str], stack_hub| if is_stack_hub { stack_hub } else { public };
    let files = [(config::KEY, config::KEY), ("endpoints", "endpoints.conf")];
    let original = match is_stack_hub {
        true => Volume::config_map("config-accm", config::CONFIG_MAP, &files),
        false => cloud_conf("config-accm"),
    };
    let merged = Volume::scratch("merged-cloud-config");
    let credentials = Volume::secret("cloud-sa-volume", "azure-cloud-credentials", &[]);
    let configured = |container: Container| {
        let container = container.env("CLOUD_CONFIG", CONFIG).mount(&merged, "/etc/kubernetes-cloud-config");
        match is_stack_hub {
            true => container
                .env("AZURE_ENVIRONMENT_FILEPATH", "/etc/cloud-config-original/endpoints.conf")
                .mount(&original, "/etc/cloud-config-original"),
            false => container
                .mount(&Volume::token("bound-sa-token", "openshift"), "/var/run/secrets/openshift/serviceaccount"),
        }
    };

    let controller = configured(site.named_controller(CONFIG)?)
        .command(["--controllers=*,-cloud-node", "--bind-address=127.0.0.1"])
        .command(pick(&["--concurrent-service-syncs=10", "--v=3"], &["--v=6"]))
        .requests("200m", "50Mi")
        .mount(&credentials, CREDENTIALS);
    let manager =
        configured(trusting(Container::new(NODE_MANAGER, site.release.image_for("azure-cloud-node-manager")?)))
            .command(["/bin/azure-cloud-node-manager", "--wait-routes=false"])
            .command(pick(&["--enable-deprecated-beta-topology-labels"], &["--use-instance-metadata=false", "--v=6"]))
            .command(is_stack_hub.then(|| format!("--cloud-config={CONFIG}")))
            // Unlike the command, these are for the kubelet to expand.
            .with("args", json!(["--node-name=$(NODE_NAME)"]))
            .env_of_field("NODE_NAME", "spec.nodeName")
            .port(10263)
            .requests("50m", "50Mi");
    let injector = Container::new(
        "azure-inject-credentials",
        site.release.image_for("cluster-cloud-controller-manager-operator")?,
    )
    .command([
        "/azure-config-credentials-injector",
        "--cloud-config-file-path=/etc/cloud-config/cloud.conf",
        "--output-file-path=/etc/merged-cloud-config/cloud.conf",
        &format!("--creds-path={CREDENTIALS}"),
    ])
    .command(pick(&["--disable-identity-extension-auth", "--enable-azure-workload-identity=true"], &[]))
    .mount(&original, "/etc/cloud-config")
    .mount_writable(&merged, "/etc/merged-cloud-config")
    .mount(&credentials, CREDENTIALS);

    Ok(Layout {
        node_manager: Some(on_every_node(manager).after(injector.clone())),
        objects: access(),
        ..Layout::new(site.pod(controller).after(injector))
    })
}

fn on_every_node(manager: Container) -> Pod {
    let tolerations = [
        json!({ "operator": "Exists", "effect": "NoSchedule" }),
        json!({ "key": "node-role.kubernetes.io/infra", "operator": "Exists", "effect": "NoExecute" }),
    ];
    Pod::new(manager)
        .with("serviceAccountName", NODE_MANAGER.into())
        .with("priorityClassName", "system-node-critical".into())
        .with("hostNetwork", true.into())
        .with("nodeSelector", json!({ "kubernetes.io/os": "linux" }))
        .with("tolerations", tolerations.into_iter().chain(outage_tolerations()).collect())
}

fn access() -> Vec<Object> {
    let role = "azure-cloud-controller-manager";
    let roles = [
        Object::cluster_role(role, &[("discovery.k8s.io", &["endpointslices"], &["get", "list", "watch"])]),
        Object::cluster_binding(&format!("{CONTROLLER}:{role}"), role, (NAMESPACE, CONTROLLER)),
    ];
    let is_own_node = format!(
        "request.userInfo.username != 'system:serviceaccount:{NAMESPACE}:{NODE_MANAGER}' || \
         object.metadata.name in request.userInfo.?extra[?'authentication.kubernetes.io/node-name'].orValue([])"
    );
    let own_node = Object::policy(
        ["openshift-cloud-controller-manager-cloud-provider-azure-node-admission"; 2],
        "nodes",
        &["UPDATE"],
        (&is_own_node, "a cloud node manager may change only the node that it runs on"),
    );
    let idle_timeout = Object::annotation_policy(
        [
            "azure-load-balancer-tcp-idle-timeout-annotation-validation-policy",
            "azure-load-balancer-tcp-idle-timeout-validation-annotation-binding",
        ],
        "service.beta.kubernetes.io/azure-load-balancer-tcp-idle-timeout",
        "^0*([4-9]|[1-9][0-9]|100)$",
        "a whole number of minutes from 4 to 100",
    );
    [roles, own_node, idle_timeout].concat()
}
