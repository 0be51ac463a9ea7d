//! An install-config, into its objects and its nodes' addresses.

use garboard_api::config::{ClusterVersion, Dns, FeatureGate, ImageDigestMirrorSet, Infrastructure, Ingress, Proxy};
use garboard_api::yaml;
use garboard_machines::addressing::{Addressing, choose_network};
use garboard_release::install_config::{ClusterIdentity, InstallConfig, MAX_BYTES};
use serde_json::{Value, from_value};

pub(crate) fn run(input: &[u8]) {
    let config = match InstallConfig::read(input) {
        Ok(config) => config,
        Err(error) => return assert!(!error.to_string().contains("bug in Garboard"), "{error}"),
    };
    let identity = ClusterIdentity { cluster_id: Default::default(), api_url: "https://192.0.2.1:6443".into() };
    for object in config.objects(&identity) {
        if let Some(stored) = object["data"]["install-config"].as_str() {
            check_stored(stored);
        }
        check_type(object).expect("an object fits its type");
    }
    check_addresses(&config);
}

/// Operators read this copy. It lacks the credentials, so it need not equal the original.
fn check_stored(stored: &str) {
    assert!(stored.len() <= MAX_BYTES);
    let documents = yaml::read(stored.as_bytes()).expect("the stored copy is YAML");
    assert!(matches!(&documents[..], [only] if only.value["pullSecret"].is_null()));
    InstallConfig::read(stored.as_bytes()).expect("the stored copy is an install-config");
}

fn check_type(object: Value) -> serde_json::Result<()> {
    match object["kind"].as_str().unwrap_or_default() {
        "ClusterVersion" => from_value::<ClusterVersion>(object).map(drop),
        "DNS" => from_value::<Dns>(object).map(drop),
        "FeatureGate" => from_value::<FeatureGate>(object).map(drop),
        "ImageDigestMirrorSet" => from_value::<ImageDigestMirrorSet>(object).map(drop),
        "Infrastructure" => from_value::<Infrastructure>(object).map(drop),
        "Ingress" => from_value::<Ingress>(object).map(drop),
        "Proxy" => from_value::<Proxy>(object).map(drop),
        _ => Ok(()),
    }
}

fn check_addresses(config: &InstallConfig) {
    let ((pods, host_prefix), services) = (config.ipv4_pod_network(), config.ipv4_service_network());
    let Some(machines) = choose_network(None, &[pods, services], 0) else { return };
    let addressing = Addressing { machines, pods, host_prefix, services, ipv6_nodes: config.has_ipv6_machines() };
    assert!(pods.contains(&addressing.pods_of(addressing.slots() - 1)), "{addressing:?}");
    assert!(services.contains(&addressing.dns()), "{addressing:?}");
}
