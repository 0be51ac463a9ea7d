//! The spec and status of Infrastructure `cluster`. Nulls and empty lists stand for fields to leave out.

use serde_json::{Value, json};

use super::platform::{Kind, Platform};
use super::{ClusterIdentity, Settings};

pub(super) fn content(settings: &Settings, identity: &ClusterIdentity) -> Value {
    let Settings { platform, pools, .. } = settings;
    let name = settings.domain.infrastructure_name(identity.cluster_id);
    let with_type = |mut sections: Value| {
        sections["type"] = platform.kind.api_name().into();
        sections
    };
    json!({
        "spec": {"cloudConfig": {"name": ""}, "platformSpec": with_type(platform_spec(settings))},
        "status": {
            "apiServerURL": identity.api_url,
            // Nothing serves the installer's api-int name.
            "apiServerInternalURI": identity.api_url,
            "controlPlaneTopology": pools.control_plane_topology(),
            "infrastructureTopology": pools.infrastructure_topology(),
            "cpuPartitioning": pools.cpu_partitioning(),
            "etcdDiscoveryDomain": "",
            "infrastructureName": name,
            "platform": platform.kind.api_name(),
            "platformStatus": with_type(platform_status(settings, &name)),
        },
    })
}

fn platform_spec(Settings { platform, networks, .. }: &Settings) -> Value {
    let addresses = json!({
        "apiServerInternalIPs": platform.api_vips,
        "ingressIPs": platform.ingress_vips,
        "machineNetworks": networks.machine,
    });
    match platform.kind {
        Kind::Aws => json!({"aws": {}}),
        Kind::BareMetal => json!({"baremetal": addresses}),
        Kind::External => {
            json!({"external": {"platformName": platform.section.platform_name.as_deref().unwrap_or("Unknown")}})
        }
        Kind::OpenStack | Kind::PowerVc => json!({"openstack": addresses}),
        Kind::VSphere => json!({"vsphere": addresses}),
        _ => json!({}),
    }
}

fn platform_status(Settings { platform, networks, .. }: &Settings, infrastructure_name: &str) -> Value {
    let section = &platform.section;
    let with_machine_networks = || {
        let mut status = virtual_addresses(platform);
        status["machineNetworks"] = json!(networks.machine);
        status
    };
    match platform.kind {
        Kind::AlibabaCloud => json!({"alibabaCloud": section.region.as_ref().map(|region| json!({"region": region}))}),
        Kind::Aws => json!({"aws": {"region": section.region}}),
        Kind::Azure => {
            let group = section.resource_group_name.clone().unwrap_or_else(|| format!("{infrastructure_name}-rg"));
            json!({"azure": {
                "armEndpoint": section.arm_endpoint,
                "cloudName": section.cloud_name.as_deref().unwrap_or("AzurePublicCloud"),
                "networkResourceGroupName": section.network_resource_group_name.as_ref().unwrap_or(&group),
                "resourceGroupName": group,
            }})
        }
        Kind::BareMetal => json!({"baremetal": with_machine_networks()}),
        Kind::External => {
            let state = section.cloud_controller_manager.as_deref().unwrap_or("None");
            json!({"external": {"cloudControllerManager": {"state": state}}})
        }
        Kind::Gcp => json!({"gcp": {"projectID": section.project_id, "region": section.region}}),
        Kind::IbmCloud => json!({"ibmcloud": {
            "location": section.region,
            "providerType": "VPC",
            "resourceGroupName": section.resource_group_name.as_deref().unwrap_or(infrastructure_name),
        }}),
        Kind::Nutanix => json!({"nutanix": virtual_addresses(platform)}),
        Kind::OpenStack | Kind::PowerVc => json!({"openstack": with_machine_networks()}),
        Kind::Ovirt => json!({"ovirt": virtual_addresses(platform)}),
        Kind::PowerVs => json!({"powervs": {"region": section.region, "zone": section.zone}}),
        // Operators take a missing section to mean that the user provides the load balancers.
        Kind::VSphere => json!({"vsphere": (!platform.api_vips.is_empty()).then(with_machine_networks)}),
        Kind::Libvirt | Kind::None => json!({}),
    }
}

fn virtual_addresses(platform: &Platform) -> Value {
    json!({
        "apiServerInternalIP": platform.api_vips.first(),
        "apiServerInternalIPs": platform.api_vips,
        "ingressIP": platform.ingress_vips.first(),
        "ingressIPs": platform.ingress_vips,
        "loadBalancer": {"type": platform.section.load_balancer.manager.as_deref().unwrap_or("OpenShiftManagedDefault")},
    })
}
