//! The copy of the install-config that operators read from `cluster-config-v1`: with defaults, without credentials.

use garboard_api::yaml;
use serde_json::{Value, json};

use super::objects::without_blanks;
use super::{Settings, secrets};

/// `config` supplies the keys that Garboard does not read. Nothing if it is too large to write.
pub(super) fn text(mut config: Value, settings: &Settings) -> Option<String> {
    let Settings { domain, pools, features, networks, .. } = settings;
    let mirrors = settings
        .mirrors
        .iter()
        .map(|entry| json!({"source": entry.source, "mirrors": entry.mirrors, "sourcePolicy": entry.source_policy}));
    let proxy = Some(settings.proxy.fields()).filter(|_| settings.proxy != Default::default());
    // In a merge patch, null removes a key: here, the deprecated ones.
    let patch = json!({
        "additionalTrustBundle": settings.trust_bundle,
        "additionalTrustBundlePolicy": if settings.always_trust_bundle { "Always" } else { "Proxyonly" },
        "apiVersion": "v1",
        "baseDomain": domain.base,
        "capabilities": features.capabilities,
        "controlPlane": {"name": "master", "replicas": pools.control_plane},
        "featureSet": features.feature_set,
        "imageContentSources": null,
        "imageDigestSources": Vec::from_iter(mirrors),
        "kind": null,
        "metadata": {"name": domain.name},
        "networking": {
            "clusterNetwork": networks.cluster,
            "clusterNetworks": null,
            "machineCIDR": null,
            "machineNetwork": Vec::from_iter(networks.machine.iter().map(|cidr| json!({"cidr": cidr}))),
            "networkType": networks.network_type,
            "serviceCIDR": null,
            "serviceNetwork": networks.service,
            "type": null,
        },
        "proxy": proxy,
    });
    json_patch::merge(&mut config, &patch);

    let compute = pools.compute.iter().enumerate().map(|(index, replicas)| {
        let mut pool = json!({"name": "worker", "replicas": replicas});
        if let Some(written) = config["compute"].get(index) {
            json_patch::merge(&mut pool, written);
        }
        pool
    });
    config["compute"] = compute.collect();

    secrets::remove_credentials(&mut config);
    yaml::write(&without_blanks(config)).ok()
}
