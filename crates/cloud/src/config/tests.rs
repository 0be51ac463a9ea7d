use serde_json::json;

use super::*;
use crate::plan;
use crate::testing::{configured, data, release, snapshot, snapshot_with};

/// The result, which is the same however an editor has saved `text`.
#[track_caller]
fn transformed(snapshot: &Snapshot, text: &str) -> String {
    let result = |text: &str| {
        data(&configured(snapshot.clone(), json!({ "config": text })), CONFIG_MAP)[KEY].as_str().unwrap().to_owned()
    };
    for saved in [format!("\u{feff}{text}"), text.replace('\n', "\r\n"), text.trim_end().into()] {
        assert_eq!(result(&saved), result(text));
    }
    result(text)
}

fn fault(platform: &str, text: &str) -> String {
    let fault =
        plan(&configured(snapshot(platform), json!({ "config": text })), &release('a')).unwrap_err().to_string();
    assert!(fault.starts_with(r#"ConfigMap "openshift-config/mine""#) && !fault.contains("hunter2"), "{fault}");
    fault
}

/// OCPBUGS-59251.
#[test]
fn an_aws_cluster_without_a_config_gets_a_default() {
    let default = "[Global]\nClusterServiceLoadBalancerHealthProbeMode = Shared\n";
    assert_eq!(data(&snapshot("AWS"), CONFIG_MAP), json!({ KEY: default }));
}

#[test]
fn aws_keeps_repeated_keys_and_the_users_probe_mode() {
    let global = "[global]\nNodeIPFamilies=ipv6\nNodeIPFamilies=ipv4\nclusterserviceloadbalancerhealthprobemode = ServiceNodePort\n";
    let rest = "\n; private\n[ServiceOverride \"1\"]\nURL = \"https://a/#b\"\n";
    let mut aws = snapshot("AWS");
    assert_eq!(transformed(&aws, &format!("{global}{rest}")), format!("{global}{rest}"));
    aws.gates.insert("AWSServiceLBNetworkSecurityGroup".into());
    assert_eq!(
        transformed(&aws, &format!("{global}{rest}")),
        format!("{global}NLBSecurityGroupMode = Managed\n{rest}")
    );
}

#[test]
fn openstack_is_pointed_at_clouds_yaml_and_keeps_the_rest() {
    let text = "[Global]\nsecret-name = openstack-credentials\nsecret-namespace = \"kube-system\"\ncloud = mine\nregion = 007\n\
                [BlockStorage]\nbs-version = v3\n[LoadBalancer]\nuse-octavia = true\nmax-shared-lb = 5\n\
                [Networking]\npublic-network-name = a\npublic-network-name = b\n";
    let expected = "[Global]\nregion = 007\nuse-clouds = true\nclouds-file = /etc/openstack/secret/clouds.yaml\ncloud = openstack\n\
                    [LoadBalancer]\nmax-shared-lb = 5\nmanage-security-groups = true\n\
                    [Networking]\npublic-network-name = a\npublic-network-name = b\n";
    assert_eq!(transformed(&snapshot("OpenStack"), text), expected);
    assert!(transformed(&snapshot("OpenStack"), "").contains("[LoadBalancer]\nmax-shared-lb = 1\n"));
    assert!(fault("OpenStack", "[Global]\nsecret-name = hunter2").contains("secret-name would be ignored"));
}

#[test]
fn azure_keeps_spelling_and_repeats_and_refuses_another_cloud() {
    let text = "{\"Cloud\": \"azurepubliccloud\",\n\"x\": 1.10, \"x\": {\"big\": 123456789012345678901234567890}}\n";
    let expected = r#"{"x":1.10,"x":{"big": 123456789012345678901234567890},"cloud":"AzurePublicCloud","vmType":"standard","clusterServiceLoadBalancerHealthProbeMode":"shared"}"#;
    assert_eq!(transformed(&snapshot("Azure"), text), expected);
    let stack_hub = snapshot_with(json!({}), json!({ "type": "Azure", "azure": { "cloudName": "AzureStackCloud" } }));
    assert_eq!(transformed(&stack_hub, r#"{"vmType": "vmss"}"#), r#"{"vmType":"vmss","cloud":"AzureStackCloud"}"#);
    assert!(
        fault("Azure", r#"{"cloud": "AzureChinaCloud"}"#).contains("conflicts with Infrastructure's AzurePublicCloud")
    );
    for (text, line) in [("\"hunter2\"", 1), ("{\n\"a\": hunter2}", 2), ("{}\n\nhunter2", 3)] {
        assert!(fault("Azure", text).ends_with(&format!("at line {line}")));
    }
    assert!(fault("Azure", &format!("{{\"a\": {}", "[".repeat(500_000))).contains("is not a JSON object"));
}

#[test]
fn vsphere_yaml_keeps_every_scalar_as_spelt() {
    let text = "global: &g {password: 0123, user: 'yes', insecureFlag: yes, thumbprint: !!str 1e3}\n\
                future:\n  - a: 1.10\n    a: |\n      x: y\n      z\n  - <<: *g\n    none:\n";
    let global = |pad: &str| {
        ["password: 0123", "user: \"yes\"", "insecureFlag: yes", "thumbprint: !!str 1e3"]
            .map(|line| format!("{pad}{line}\n"))
            .concat()
    };
    let expected = format!(
        "global:\n{}future:\n  -\n    a: 1.10\n    a: \"x: y\\nz\\n\"\n  -\n    <<:\n{}    none: ~\n",
        global("  "),
        global("      ")
    );
    assert_eq!(transformed(&snapshot("VSphere"), text), expected);
    assert_eq!(transformed(&snapshot("VSphere"), ""), "global: {}\n");
    assert!(fault("VSphere", "a: 1\nb: hunter2: c").contains("line 2 of the cloud config"));
    assert!(fault("VSphere", "hunter2").contains("not one YAML mapping"));
    assert!(fault("VSphere", &format!("a: {}", "[".repeat(100_000))).contains("deep"));
}

#[test]
fn vsphere_ini_becomes_yaml_under_infrastructures_topology() {
    let text = "[Global]\nsecret-name = \"0123\"\ninsecure-flag = \"1\"\n[Workspace]\ndefault-datastore = no\n\
                [VirtualCenter \"a\"]\ndatacenters = \"old, older\"\nthumbprint = 12:34\n[VirtualCenter \"gone\"]\nport = 443\n";
    let read =
        |snapshot: &Snapshot| garboard_api::yaml::read(transformed(snapshot, text).as_bytes()).unwrap().remove(0).value;
    let silent = snapshot_with(json!({ "platformSpec": { "vsphere": {} } }), json!({ "type": "VSphere" }));
    let vcenters = json!({
        "a": { "server": "a", "datacenters": ["old", "older"], "thumbprint": "12:34" },
        "gone": { "server": "gone", "port": 443 },
    });
    assert_eq!(read(&silent)["vcenter"], vcenters);

    let domain = |server: &str, datacenter: &str| json!({ "server": server, "topology": { "datacenter": datacenter } });
    let spec = json!({
        "vcenters": [{ "server": "a", "port": 8443, "datacenters": ["one"] }],
        "failureDomains": [domain("a", "one"), domain("a", "two"), domain("b", "three")],
        "nodeNetworking": { "internal": { "network": "VM", "excludeNetworkSubnetCidr": ["10.1.0.0/16"] } },
    });
    let status = json!({ "type": "VSphere", "vsphere": { "apiServerInternalIPs": ["10.0.0.5"] } });
    let mut zonal = snapshot_with(json!({ "platformSpec": { "vsphere": spec } }), status);
    zonal.service_networks = vec!["fd02::/112".into(), "172.30.0.0/16".into()];
    let expected = json!({
        "global": { "secretName": "0123", "insecureFlag": true, "ipFamily": ["ipv6", "ipv4"] },
        "workspace": { "defaultDatastore": "no" },
        "vcenter": {
            "a": { "server": "a", "port": 8443, "datacenters": ["one", "two"], "thumbprint": "12:34" },
            "b": { "server": "b", "datacenters": ["three"] },
        },
        "labels": { "zone": "openshift-zone", "region": "openshift-region" },
        "nodes": {
            "internalVmNetworkName": "VM",
            "excludeInternalNetworkSubnetCidr": "10.1.0.0/16,10.0.0.5/32,fd69::2/128",
            "excludeExternalNetworkSubnetCidr": "10.0.0.5/32,fd69::2/128",
        },
    });
    assert_eq!(read(&zonal), expected);
    assert!(fault("VSphere", "[Global]\nport = hunter2").contains("[Global] port is not a whole number"));
}
