//! Real install-configs, which are kept outside the repository.

use std::path::PathBuf;

use super::tests::object;
use super::*;

/// For each file, what some of its objects must hold, as `kind or name/JSON pointer`.
fn expectations() -> Value {
    const PLATFORM: &str = "Infrastructure/status/platformStatus";
    const DOMAIN: &str = "DNS/spec/baseDomain";
    const CONTROL_PLANE: &str = "Infrastructure/status/controlPlaneTopology";
    const WORKERS: &str = "Infrastructure/status/infrastructureTopology";
    const NETWORK_TYPE: &str = "Network/status/networkType";
    const CAPABILITIES: &str = "ClusterVersion/spec/capabilities";
    let platform = |pointer: &str| format!("{PLATFORM}/{pointer}");
    json!({
        "aws-machinecidr": {
            DOMAIN: "hive-cluster.hive.example.com",
            PLATFORM: {"type": "AWS", "aws": {"region": "us-east-1"}},
            NETWORK_TYPE: "OpenShiftSDN",
            "Secret/kind": null,
        },
        "aws-minimal": {
            DOMAIN: "test-cluster.example.com",
            platform("aws/region"): "us-west-2",
            WORKERS: "HighlyAvailable",
            "Ingress/spec/loadBalancer/platform/aws/type": "Classic",
            "Secret/type": "kubernetes.io/dockerconfigjson",
        },
        "baremetal-as-stored-in-cluster": {
            DOMAIN: "cluster16.example.com",
            platform("baremetal/apiServerInternalIPs"): ["10.10.129.136"],
            platform("baremetal/machineNetworks"): ["10.10.129.0/24"],
            "user-ca-bundle/metadata/namespace": "openshift-config",
            "Proxy/spec/trustedCA/name": "",
            "Secret/kind": null,
        },
        "baremetal-dual-stack-mirrored": {
            DOMAIN: "hub.example.com",
            platform("baremetal/ingressIPs"): ["192.168.125.11", "fd01::11"],
            "Network/spec/serviceNetwork": ["172.30.0.0/16", "fd03::/112"],
            "Network/spec/clusterNetwork/1": {"cidr": "fd02::/48", "hostPrefix": 64},
            "ImageDigestMirrorSet/kind": null,
        },
        "baremetal-single-vips": {
            DOMAIN: "ostest.test.metalkube.org",
            platform("baremetal/apiServerInternalIPs"): ["192.168.111.5"],
            platform("baremetal/ingressIP"): "192.168.111.4",
            CONTROL_PLANE: "HighlyAvailable",
            WORKERS: "SingleReplica",
        },
        "external": {
            PLATFORM: {"type": "External", "external": {"cloudControllerManager": {"state": "None"}}},
            "Infrastructure/spec/platformSpec/external/platformName": "some-cloud-provider",
            WORKERS: "HighlyAvailable",
        },
        "none-s390x-sdn": {DOMAIN: "kvm1.user1.local", PLATFORM: {"type": "None"}, NETWORK_TYPE: "OpenShiftSDN"},
        "nutanix": {DOMAIN: "hive-cluster.hive.example.com", platform("type"): "Nutanix", NETWORK_TYPE: "OpenShiftSDN"},
        "openstack": {
            platform("openstack/apiServerInternalIP"): "10.0.0.5",
            platform("openstack/ingressIP"): "10.0.0.7",
            NETWORK_TYPE: "OVNKubernetes",
        },
        "sno-appliance": {
            DOMAIN: "appliance.example.com",
            CONTROL_PLANE: "SingleReplica",
            "Ingress/status/defaultPlacement": "ControlPlane",
        },
        "sno-capitalised-keys": {DOMAIN: "test-cluster.example.com", WORKERS: "SingleReplica", "Secret/kind": "Secret"},
        "sno-crc-capabilities": {
            DOMAIN: "crc.testing",
            "Network/spec/serviceNetwork": ["10.217.4.0/23"],
            format!("{CAPABILITIES}/baselineCapabilitySet"): "None",
            format!("{CAPABILITIES}/additionalEnabledCapabilities/8"): "Ingress",
        },
        "telco-sno": {
            CONTROL_PLANE: "SingleReplica",
            CAPABILITIES: {
                "baselineCapabilitySet": "None",
                "additionalEnabledCapabilities": ["NodeTuning", "ImageRegistry", "OperatorLifecycleManager"],
            },
        },
    })
}

#[test]
fn every_sample_gives_its_values() {
    let Some(corpus) = std::env::var_os("GARBOARD_CORPUS").map(PathBuf::from) else {
        return eprintln!("skipped: GARBOARD_CORPUS is not set");
    };
    for (name, expected) in expectations().as_object().unwrap() {
        let bytes = std::fs::read(corpus.join(format!("samples/install-configs/{name}.yaml"))).unwrap();
        let config = InstallConfig::read(&bytes).unwrap_or_else(|error| panic!("{name}: {error}"));
        for (place, value) in expected.as_object().unwrap() {
            let (wanted, pointer) = place.split_at(place.find('/').unwrap());
            assert_eq!(object(&config, wanted).pointer(pointer).unwrap_or(&Value::Null), value, "{name}: {place}");
        }
        let lines: Vec<_> = config.warnings().iter().filter_map(|warning| warning.line).collect();
        let placeholders: &[usize] = if name == "baremetal-dual-stack-mirrored" { &[42, 45] } else { &[] };
        assert_eq!(lines, placeholders, "{name}");
        assert!(!["password", "username", "auths"].iter().any(|key| config.stored.contains(key)), "{name}");
        assert_eq!(InstallConfig::read(config.stored.as_bytes()).unwrap().stored, config.stored, "{name}");
    }
}
