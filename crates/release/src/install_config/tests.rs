use base64::prelude::{BASE64_STANDARD, Engine};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::schema::{ROOT, Shape};
use super::*;

/// Three lines, so that what a test adds starts on line 4. A later key replaces one of these.
const BASE: &str = "baseDomain: example.com\nmetadata: {name: demo}\nplatform: {none: {}}\n";

const CERTIFICATE: &str = "additionalTrustBundle: |\n  -----BEGIN CERTIFICATE-----\n  x\n  -----END CERTIFICATE-----\n";

pub(super) fn identity() -> ClusterIdentity {
    let cluster_id = Uuid::from_u128(0x6f1c2a3b_0000_4000_8000_000403020100);
    ClusterIdentity { cluster_id, api_url: "https://192.0.2.1:6443".to_owned() }
}

/// The object of this kind or name, or null.
pub(super) fn object(config: &InstallConfig, wanted: &str) -> Value {
    let mut objects = config.objects(&identity()).into_iter();
    objects.find(|object| object["kind"] == wanted || object["metadata"]["name"] == wanted).unwrap_or_default()
}

fn read(added: &str) -> InstallConfig {
    InstallConfig::read(format!("{BASE}{added}").as_bytes()).unwrap_or_else(|error| panic!("{added}: {error}"))
}

#[track_caller]
fn assert_refused(added: &str, line: usize, expected: &str) {
    let error = InstallConfig::read(format!("{BASE}{added}").as_bytes()).expect_err(added);
    assert!(error.to_string().contains(expected), "{added}: {error}");
    assert_eq!(error.line, Some(line), "{added}: {error}");
}

#[test]
fn the_local_cloud_implies_its_controller_and_requires_the_capability() {
    let with = |rest: &str| format!("platform: {{external: {{platformName: garboard}}}}\n{rest}");
    let config = read(&with(""));
    let status = &object(&config, "Infrastructure")["status"]["platformStatus"];
    assert_eq!(status["external"]["cloudControllerManager"]["state"], "External");
    assert!(config.has_local_cloud() && !read("platform: {external: {platformName: oci}}").has_local_cloud());

    read(&with("capabilities: {baselineCapabilitySet: None, additionalEnabledCapabilities: [CloudControllerManager]}"));
    assert_refused(&with("capabilities: {baselineCapabilitySet: v4.15}"), 5, "requires CloudControllerManager");
    assert_refused("platform: {external: {platformName: garboard, cloudControllerManager: None}}", 4, "always has one");
}

#[test]
fn the_ipsec_mode_reaches_the_network_operators_settings() {
    let with = |mode: &str| format!("networking: {{ovnKubernetesConfig: {{ipsecConfig: {{mode: {mode}}}}}}}");
    let release = crate::testing::release("1.0.0", &[]);
    let sources = crate::Sources::new(release, read(&with("Full")).objects(&identity()), Default::default()).unwrap();
    let work = sources.work(sources.selection(Default::default(), &Default::default()).unwrap());
    let settings = work.config.iter().filter_map(|task| task.manifest.body()["spec"].get("defaultNetwork"));
    assert_eq!(Vec::from_iter(settings), [&json!({"ovnKubernetesConfig": {"ipsecConfig": {"mode": "Full"}}})]);
    assert_refused(&with("Ful"), 4, r#"mean "Full"?"#);
}

#[test]
fn three_keys_give_the_installers_defaults() {
    let config = read("");
    let kinds: Vec<_> = config.objects(&identity()).iter().map(|object| object["kind"].clone()).collect();
    assert_eq!(
        kinds,
        ["ClusterVersion", "FeatureGate", "Infrastructure", "Network", "Ingress", "DNS", "Proxy", "ConfigMap"]
    );
    assert_eq!(object(&config, "version")["spec"], json!({"clusterID": "6f1c2a3b-0000-4000-8000-000403020100"}));
    assert_eq!(object(&config, "FeatureGate")["spec"], json!({}));
    assert_eq!(object(&config, "DNS")["spec"], json!({"baseDomain": "demo.example.com"}));
    assert_eq!(object(&config, "Ingress")["spec"], json!({"domain": "apps.demo.example.com"}));
    assert_eq!(object(&config, "Proxy")["spec"], json!({"trustedCA": {"name": ""}}));
    let network = json!({
        "clusterNetwork": [{"cidr": "10.128.0.0/14", "hostPrefix": 23}],
        "networkType": "OVNKubernetes",
        "serviceNetwork": ["172.30.0.0/16"],
    });
    assert_eq!(object(&config, "Network")["status"], network);
    let infrastructure = json!({
        "apiServerInternalURI": "https://192.0.2.1:6443",
        "apiServerURL": "https://192.0.2.1:6443",
        "controlPlaneTopology": "HighlyAvailable",
        "cpuPartitioning": "None",
        "etcdDiscoveryDomain": "",
        "infrastructureName": "demo-bcdfg",
        "infrastructureTopology": "HighlyAvailable",
        "platform": "None",
        "platformStatus": {"type": "None"},
    });
    assert_eq!(object(&config, "Infrastructure")["status"], infrastructure);
}

#[test]
fn the_minimal_config_is_one_node_with_a_usable_name() {
    let written = "baseDomain: garboard.localhost\ncontrolPlane: {replicas: 1}\ncompute: [{replicas: 0}]";
    assert_eq!(InstallConfig::minimal("demo"), read(written));
    for (name, label) in [("My_Cluster.2", "my-cluster-2"), ("", "cluster"), ("日本", "cluster")] {
        let domain = &object(&InstallConfig::minimal(name), "DNS")["spec"]["baseDomain"];
        assert_eq!(*domain, format!("{label}.garboard.localhost"));
    }
}

#[test]
fn equality_goes_by_meaning() {
    let plain = read("pullSecret: '{\"auths\":{\"a\":{\"auth\":\"x\"}}}'\nsshKey: k\ncontrolPlane: {replicas: 3}");
    let other = "PULLSECRET:\n  auths: {a: {auth: x}}\nsshkey: |\n  k\ncontrolplane: {Replicas: '3'}\nproxy:\n\
                 featureSet: ''\ncapabilities: {}\nbaseDomain: example.com.\nnetworking: {serviceCIDR: 172.30.0.0/16}\nx: 1";
    assert_eq!(plain, read(other));
    assert_eq!(plain.objects(&identity()), read(other).objects(&identity()));
    assert_ne!(plain, read("pullSecret: '{\"auths\":{\"a\":{\"auth\":\"y\"}}}'\nsshKey: k"));
    assert_ne!(read("fips: true"), read(""));
}

#[test]
fn topologies_follow_the_replica_counts() {
    let (single, many) = ("SingleReplica", "HighlyAvailable");
    for (masters, rest, control_plane, infrastructure, placement) in [
        (1, "compute: [{replicas: 0}]", single, single, "ControlPlane"),
        (1, "", single, many, "ControlPlane"),
        (2, "compute: [{replicas: 0}]", "DualReplica", many, "Workers"),
        (2, "arbiter: {replicas: 1}", "HighlyAvailableArbiter", many, "Workers"),
        (3, "compute: [{replicas: 1}, {name: edge}]", many, single, "Workers"),
    ] {
        let config = read(&format!("controlPlane: {{replicas: {masters}}}\n{rest}"));
        let status = &object(&config, "Infrastructure")["status"];
        assert_eq!(
            [&status["controlPlaneTopology"], &status["infrastructureTopology"]],
            [control_plane, infrastructure]
        );
        assert_eq!(object(&config, "Ingress")["status"]["defaultPlacement"], placement);
    }
}

#[test]
fn each_platform_has_its_status() {
    let vips = json!({
        "apiServerInternalIP": "10.0.0.5", "apiServerInternalIPs": ["10.0.0.5"],
        "ingressIP": "10.0.0.7", "ingressIPs": ["10.0.0.7"],
        "loadBalancer": {"type": "OpenShiftManagedDefault"},
    });
    let mut with_networks = vips.clone();
    with_networks["machineNetworks"] = json!(["10.0.0.0/16"]);
    let azure = json!({
        "cloudName": "AzurePublicCloud", "resourceGroupName": "demo-bcdfg-rg", "networkResourceGroupName": "demo-bcdfg-rg",
    });
    let ibm = json!({"location": "r", "providerType": "VPC", "resourceGroupName": "demo-bcdfg"});
    let external = json!({"cloudControllerManager": {"state": "External"}});
    for (written, expected) in [
        ("none:", json!({"type": "None"})),
        ("libvirt: {URI: x}", json!({"type": "Libvirt"})),
        ("alibabacloud: {region: r}", json!({"type": "AlibabaCloud", "alibabaCloud": {"region": "r"}})),
        ("AWS: {Region: r}", json!({"type": "AWS", "aws": {"region": "r"}})),
        ("azure: {region: r, baseDomainResourceGroupName: g}", json!({"type": "Azure", "azure": azure})),
        ("gcp: {region: r, projectID: p}", json!({"type": "GCP", "gcp": {"region": "r", "projectID": "p"}})),
        ("ibmcloud: {region: r}", json!({"type": "IBMCloud", "ibmcloud": ibm})),
        ("powervs: {region: r, zone: z}", json!({"type": "PowerVS", "powervs": {"region": "r", "zone": "z"}})),
        ("external: {cloudControllerManager: External}", json!({"type": "External", "external": external})),
        ("nutanix: {apiVIP: 10.0.0.5, ingressVIPs: [10.0.0.7]}", json!({"type": "Nutanix", "nutanix": vips})),
        ("ovirt: {api_vip: 10.0.0.5, ingress_vips: [10.0.0.7]}", json!({"type": "oVirt", "ovirt": vips})),
        ("openstack: {cloud: c}", json!({"type": "OpenStack", "openstack": with_networks})),
        ("powervc: {}", json!({"type": "OpenStack", "openstack": with_networks})),
        ("vsphere: {}", json!({"type": "VSphere"})),
        ("vsphere: {apiVIP: 10.0.0.5, ingressVIP: 10.0.0.7}", json!({"type": "VSphere", "vsphere": with_networks})),
    ] {
        let config = read(&format!("platform:\n  {written}"));
        assert_eq!(object(&config, "Infrastructure")["status"]["platformStatus"], expected);
        assert_eq!(config.warnings(), []);
    }
    assert_refused("platform:\n  aws: {}\n  none: {}", 6, "aws is also given");
    assert_refused("platform: none", 4, "such as `none:`");
    assert_refused("platform: {}", 4, "platform: missing");
    assert_refused("platform:\n  aws: {region: <region>}", 5, "not a region");
    assert_refused("platform:\n  baremetal:\n    apiVIP: 10.0.0", 6, "not an IP address");
    assert_refused("platform:\n  baremetal:\n    apiVIPs:\n    - 10.0.0.1\n    - 10.0.0.2", 8, "one address for each");
    assert_refused("platform:\n  vsphere:\n    apiVIP: 10.0.0.1\n    apiVIPs: [10.0.0.2]", 6, "is not in apiVIPs");
}

#[test]
fn capabilities_and_gates_are_passed_on() {
    let config = read(
        "capabilities: {baselineCapabilitySet: None, additionalEnabledCapabilities: [Storage, Build]}\n\
         featureset: CustomNoUpgrade\nfeatureGates: [B=true, C=False, A=true]",
    );
    let capabilities = json!({"baselineCapabilitySet": "None", "additionalEnabledCapabilities": ["Storage", "Build"]});
    assert_eq!(object(&config, "version")["spec"]["capabilities"], capabilities);
    let gates = json!({"featureSet": "CustomNoUpgrade", "customNoUpgrade": {"enabled": ["A", "B"], "disabled": ["C"]}});
    assert_eq!(object(&config, "FeatureGate")["spec"], gates);
    assert_eq!(object(&read("featureSet: Default"), "FeatureGate")["spec"], json!({}));
}

#[test]
fn combinations_that_the_api_refuses_are_refused() {
    let listing = |name: &str| format!("capabilities:\n  additionalEnabledCapabilities:\n  - {name}\n");
    read(&listing("marketplace"));
    assert_refused(&(listing("marketplace") + "  baselineCapabilitySet: None"), 6, "requires OperatorLifecycleManager");
    assert_refused(&listing("CompatibilityRequirements"), 6, "only in preview");
    assert_refused(
        &(listing("ClusterAPI") + "featureSet: DevPreviewNoUpgrade"),
        6,
        "requires CompatibilityRequirements",
    );
    assert_refused("featureGates: [A=true]", 4, "add `featureSet: CustomNoUpgrade`");
    assert_refused("featureSet: CustomNoUpgrade\nfeatureGates:\n- A", 6, "write Name=true");
    assert_refused("featureSet: CustomNoUpgrade\nfeatureGates:\n- A=true\n- A=false", 7, "both enabled and disabled");
}

#[test]
fn a_slip_that_would_change_the_cluster_gets_its_line_and_the_fix() {
    for (added, line, expected) in [
        ("Capabilities:\n  additionalEnabledCapabilities:\n  - Build\n  - MachineApi", 7, r#"mean "MachineAPI"?"#),
        ("capabilities:\n  baselineCapabilitySet: none", 5, r#"mean "None"?"#),
        ("capabilities:\n  baselineCapabilitySet: 4.14", 5, r#"mean "v4.14"?"#),
        ("featureSet: TechPreview", 4, r#"mean "TechPreviewNoUpgrade"?"#),
        ("platform:\n  vshpere: {}", 5, r#"mean "vsphere"?"#),
        ("platform:\n  nnoe: {}", 5, r#"mean "none"?"#),
        ("platform:\n  kubevirt: {}", 5, "unknown platform"),
        ("platform:\n  aws:\n    regoin: r", 6, r#"mean "region"?"#),
        ("networking:\n  networkType: OVNkubernetes", 5, r#"mean "OVNKubernetes"?"#),
        ("capabilites: {}", 4, r#"mean "capabilities"?"#),
        ("capabilities:\n  additionalEnabledCapabilites: []", 5, r#"mean "additionalEnabledCapabilities"?"#),
        ("capabilities:\n  baseline: None", 5, r#"mean "baselineCapabilitySet"?"#),
        ("capabilities:\nbaselineCapabilitySet: None", 5, "belongs under capabilities"),
        ("networking:\n  featureSet: OKD", 5, "belongs at the top level"),
        ("featureSet: OKD\nfeatureset: OKD", 5, "given twice"),
        ("controlPlane:\n  replicas: -1", 5, "controlPlane.replicas: expected a count"),
        ("controlPlane:\n  replicas: 0", 5, "use 1 or more"),
        ("compute:\n  name: worker", 4, "compute: expected a list"),
        ("metadata:\n  name: 4.20", 5, "put it in quotes"),
        ("metadata:\n  name: My_Cluster", 5, "not a DNS name"),
        ("metadata: {}", 4, "metadata.name: missing"),
    ] {
        assert_refused(added, line, expected);
    }
}

#[test]
fn other_unknown_keys_are_warnings() {
    let config = read("sshKye: k\nfips: false\nnotes: x\npublish: External");
    let warnings: Vec<_> = config.warnings().iter().map(|warning| (warning.line, warning.message.as_str())).collect();
    let expected = [
        (Some(4), r#"sshKye: unknown key, ignored; did you mean "sshKey"?"#),
        (Some(6), "notes: unknown key, ignored; check its spelling and indentation"),
    ];
    assert_eq!(warnings, expected);
    let many = read(&(0..100).map(|number| format!("x{number}: 1\n")).collect::<String>());
    assert_eq!(many.warnings()[MAX_WARNINGS].message, "and 80 more warnings");
}

#[test]
fn deprecated_and_dual_stack_networks_are_read() {
    let old = "networking: {type: Calico, machineCIDR: 10.1.0.0/16, serviceCIDR: 10.2.0.0/16,\n  \
               clusterNetworks: [{cidr: 10.4.0.0/14, hostSubnetLength: 8}]}";
    let new = "networking: {networkType: Calico, machineNetwork: [{cidr: 10.1.0.0/16}], serviceNetwork: [10.2.0.0/16],\n  \
               clusterNetwork: [{cidr: 10.4.0.0/14, hostPrefix: 24}]}";
    assert_eq!(read(old), read(new));
    let both = read("networking:\n  serviceCIDR: 10.2.0.0/16\n  serviceNetwork: ['fd02::/112', 10.3.0.0/16]");
    assert_eq!(both.service_network().to_string(), "10.3.0.0/16");
    assert_eq!(both.service_networks()[0].to_string(), "fd02::/112");
    assert_eq!(both.warnings()[0].line, Some(5));
    assert_eq!(read("networking: {serviceNetwork: ['fd02::/112']}").service_network().to_string(), "fd02::/112");
}

#[test]
fn unusable_networks_are_refused() {
    for (networking, expected) in [
        ("serviceNetwork: [172.30.0.0]", "serviceNetwork[0]: not a CIDR"),
        ("serviceNetwork: [172.030.0.0/16]", "not a CIDR"),
        ("serviceNetwork: [172.30.0.1/16]", "write 172.30.0.0/16"),
        ("serviceNetwork: [172.0.0.0/11]", "choose /12 to /29"),
        ("serviceNetwork: [172.30.0.0/30]", "choose /12 to /29"),
        ("serviceNetwork: ['fd02::/64']", "choose /108 to /125"),
        ("serviceNetwork: [127.0.0.0/16]", "reserved"),
        ("serviceNetwork: [172.30.0.0/16, 172.31.0.0/16]", "serviceNetwork[1]: kube-apiserver takes one"),
        ("serviceCIDR: 10.129.0.0/16", "overlaps 10.128.0.0/14, the default clusterNetwork"),
        ("machineNetwork: [{cidr: 10.1.0.0/24}, {cidr: 10.1.0.0/16}]", "networking.machineNetwork[0].cidr;"),
        ("clusterNetwork: [{cidr: 10.128.0.0/24, hostPrefix: 23}]", "use 24 to 32"),
        ("clusterNetwork: [{hostPrefix: 23}]", "clusterNetwork[0].cidr: not a CIDR"),
    ] {
        assert_refused(&format!("networking:\n  {networking}"), 5, expected);
    }
}

#[test]
fn the_proxy_is_bypassed_for_the_cluster_itself() {
    let proxy = "proxy: {httpsProxy: 'http://u:p@proxy:3128', noProxy: 'b.test, a.test,'}\n";
    let config = read(&format!("{proxy}{CERTIFICATE}platform: {{aws: {{region: eu-west-1}}}}"));
    let no_proxy = ".cluster.local,.eu-west-1.compute.internal,.svc,10.0.0.0/16,10.128.0.0/14,127.0.0.1,\
                    169.254.169.254,172.30.0.0/16,192.0.2.1,a.test,api-int.demo.example.com,b.test,localhost";
    assert_eq!(object(&config, "Proxy")["status"], json!({"httpsProxy": "http://u:p@proxy:3128", "noProxy": no_proxy}));
    assert_eq!(object(&config, "Proxy")["spec"]["noProxy"], "b.test,a.test");
    assert_eq!(
        object(&read("proxy: {httpProxy: 'http://[fd00::1]', noProxy: '*'}"), "Proxy")["status"]["noProxy"],
        "*"
    );

    let trusted =
        |added: &str| object(&read(&format!("{CERTIFICATE}{added}")), "Proxy")["spec"]["trustedCA"]["name"].clone();
    assert_eq!(
        ["", proxy, "additionalTrustBundlePolicy: Always"].map(trusted),
        ["", "user-ca-bundle", "user-ca-bundle"]
    );
    let bundle = "-----BEGIN CERTIFICATE-----\nx\n-----END CERTIFICATE-----\n";
    assert_eq!(object(&config, "user-ca-bundle")["data"]["ca-bundle.crt"], bundle);
    assert_refused(&CERTIFICATE.replace('|', ">"), 4, "write `|` after the key");
}

#[test]
fn a_bad_mirror_costs_only_itself() {
    let config = read(
        "imageDigestSources:\n- source: a.test/x\n  sourcePolicy: NeverContactSource\n  mirrors:\n  - <host>/x\n  \
         - m.test:5000/x_y\n  - m.test:5000/x_y\n- {source: 'b.test/x:tag', mirrors: [m.test]}\n\
         imageContentSources:\n- {source: '*.c.test', mirrors: [m.test]}\n- {source: d.test, mirrors: [m.test/X]}",
    );
    let expected = json!([
        {"source": "a.test/x", "mirrors": ["m.test:5000/x_y"], "mirrorSourcePolicy": "NeverContactSource"},
        {"source": "*.c.test", "mirrors": ["m.test"]},
    ]);
    assert_eq!(object(&config, "ImageDigestMirrorSet")["spec"]["imageDigestMirrors"], expected);
    assert_eq!(config.warnings().iter().filter_map(|warning| warning.line).collect::<Vec<_>>(), [8, 11, 14]);
}

#[test]
fn credentials_reach_only_the_objects_that_need_them() {
    let secret = r#"{"auths":{"r.test":{"auth":"hunter2"}}}"#;
    let config = read(&format!(
        "pullSecret: '{secret}'\nproxy: {{httpProxy: 'http://u:a@hunter2@proxy:3128'}}\nnotes: hunter2\n\
         controlPlane: {{fencing: {{credentials: [{{hostName: h, username: hunter2, password: hunter2}}]}}}}\n\
         imageDigestSources: [{{source: a.test, mirrors: ['u:hunter2@m.test']}}]\n\
         platform:\n  vsphere:\n    Password: hunter2\n    vcenters: [{{server: kept.test, user: hunter2, pasword: hunter2}}]\n    \
         clusterOSImage: https://u:hunter2@images.test/os"
    ));
    let encoded = object(&config, "pull-secret")["data"][".dockerconfigjson"].clone();
    assert_eq!(BASE64_STANDARD.decode(encoded.as_str().unwrap()).unwrap(), secret.as_bytes());
    let public: Vec<_> = config.objects(&identity()).into_iter().filter(|object| object["kind"] != "Proxy").collect();
    let shown = format!("{config:?} {:?} {public:?}", config.warnings());
    assert!(!shown.contains("hunter2"), "{shown}");
    assert!(
        ["kept.test", "http://proxy:3128", "https://images.test/os"].iter().all(|kept| config.stored.contains(kept))
    );
}

#[test]
fn a_bundles_comments_cost_it_no_certificate() {
    let above = CERTIFICATE.replace("|\n", "|\n  # https://user:swordfish@ca.test\n");
    let stored = read(&format!("{above}  # ca@ca.test\n")).stored;
    assert!(stored.contains("# https://ca.test\n  -----BEGIN CERTIFICATE-----\n  x\n"), "{stored}");
}

#[test]
fn no_error_shows_a_secret() {
    for added in [
        r#"pullSecret: '{"auths":{"r":{"auth":"hunter2"}'"#,
        r#"pullSecret: '{"auths":{"r":"hunter2"}}'"#,
        r#"pullSecret: '{"hunter2":{}}'"#,
        r#"pullSecret: [hunter2]"#,
        r#"pullSecret:'{"auths":{"hunter2": {}}}'"#,
        r#"featureSet: '{"auths":"hunter2"}'"#,
        "proxy: http://u:hunter2@proxy",
        "proxy: {httpProxy: 'u:hunter2@proxy'}",
        "proxy: {httpProxy:http://u:hunter2@proxy}",
        "additionalTrustBundle: '-----BEGIN PRIVATE KEY----- hunter2'",
    ] {
        let error = InstallConfig::read(format!("{BASE}{added}").as_bytes()).expect_err(added);
        assert_eq!(error.line, Some(4), "{error}");
        assert!(!format!("{error:?}").contains("hunter2"), "{error}");
    }
}

#[test]
fn another_kind_of_file_is_called_that() {
    for (text, reason) in [
        ("# nothing\n", "it is empty"),
        ("apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: a}", "its kind is Deployment"),
        ("replicaCount: 1", "it has none of the usual keys"),
        ("some words", "it has none of the usual keys"),
    ] {
        let message = InstallConfig::read(text.as_bytes()).unwrap_err().to_string();
        assert!(message.starts_with(&format!("this is not an install-config: {reason};")), "{message}");
    }
    assert_refused("---\nfips: true", 5, "a second document");
    assert_refused("sshKey: {{ key }}", 4, "unrendered template");
    assert_eq!(InstallConfig::read(&vec![b'#'; MAX_BYTES + 1]), Err(too_large()));
}

#[test]
fn neither_aliases_nor_indentation_make_a_file_huge() {
    let copies = format!("{BASE}kind: [&a {}{}]", "a".repeat(10_000), ", *a".repeat(300));
    assert_eq!(InstallConfig::read(copies.as_bytes()), Err(too_large()));
    let lines = format!("&a \"{}\"{}", "a\\n".repeat(2000), ", *a".repeat(99));
    let deep = format!("{BASE}sshKey: {}{lines}{}", "[".repeat(90), "]".repeat(90));
    assert_eq!(InstallConfig::read(deep.as_bytes()), Err(too_large()));
}

/// The path of every key in the schema, and of every key that any platform has under each platform.
fn all_paths() -> Vec<Vec<&'static str>> {
    fn walk(shape: &Shape, path: Vec<&'static str>, paths: &mut Vec<Vec<&'static str>>) {
        let below = |step| [&path[..], &[step]].concat();
        match shape {
            Shape::List(item) => walk(item, below("-"), paths),
            _ => shape.keys().iter().for_each(|(key, inner)| walk(inner, below(key), paths)),
        }
        paths.push(path);
    }
    let mut paths = Vec::new();
    walk(&Shape::Mapping(ROOT), Vec::new(), &mut paths);
    let platform_paths: Vec<_> =
        paths.iter().filter(|path| path.len() == 3 && path[0] == "platform").cloned().collect();
    for platform in ["aws", "baremetal", "ovirt"] {
        paths.extend(platform_paths.iter().map(|path| vec!["platform", platform, path[2]]));
    }
    paths
}

#[test]
fn any_value_in_any_field_is_read_or_explained() {
    let values =
        json!([null, "", "x", "10.9.0.0/16", "10.0.0.9", 1, -1, 4294967295_u32, 0.5, true, [], [null], ["x"], {}]);
    for path in all_paths().iter().filter(|path| !path.is_empty()) {
        for value in values.as_array().unwrap() {
            let nest = |inner, key: &&str| if *key == "-" { json!([inner]) } else { json!({*key: inner}) };
            let added = yaml::write(&path.iter().rev().fold(value.clone(), nest)).unwrap();
            match InstallConfig::read(format!("{BASE}{added}").as_bytes()) {
                Ok(config) => assert_eq!(InstallConfig::read(config.stored.as_bytes()), Ok(config), "{added}"),
                Err(error) => assert!(error.line.is_some() && !error.message.contains("bug"), "{added}: {error}"),
            }
        }
    }
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::with_cases(100) })]

    #[test]
    fn any_name_gives_a_minimal_config_that_reads_back(name in ".{0,20}|[a1_.-]{60,140}") {
        let config = InstallConfig::minimal(&name);
        let status = &object(&config, "Infrastructure")["status"];
        prop_assert!(status["infrastructureName"].as_str().is_some_and(|name| name.len() <= 27 && dns::is_label(name)));
        prop_assert_eq!(InstallConfig::read(config.stored.as_bytes()), Ok(config));
    }
}
