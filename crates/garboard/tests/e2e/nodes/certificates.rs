//! OCPBUGS-33882, second half: serving certificates with the Machine API's group present and its Machine kind absent.

use std::collections::BTreeSet;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use super::*;
use crate::harness::manifests::crd;
use crate::harness::{condition, corpus};

#[test]
fn a_kubelet_goes_on_rotating_its_certificates_and_logs_go_on_working() {
    let Some(corpus) = corpus().filter(|_| can_have_nodes()) else { return };
    let config = std::fs::read_to_string(corpus.join("samples/install-configs/telco-sno.yaml")).unwrap();
    let config = config
        .replace("  machineNetwork:\n", "  machineNetwork:\n  - cidr: fd00:1::/64\n")
        .replace("  serviceNetwork:\n", "  serviceNetwork:\n  - fd00:2::/112\n");
    let cluster = &Cluster::place_on_own_host();
    cluster.write("config.yaml", config);
    // The signer dates them five minutes back, so the kubelet renews these at once, or nearly.
    let said = cluster.garboard(&["up", "--install-config", "config.yaml", "--certificate-lifetime", "1m"]).run().ok();
    assert!(said.contains("asks for IPv6"), "{said}");
    cluster.create(&crd("machine.openshift.io", "ControlPlaneMachineSet"));
    cluster.start_pod(&sleeper(
        "default/talker",
        json!({}),
        json!({"command": ["sh", "-c", "echo hello; sleep 9999"]}),
    ));

    let requests = || cluster.get("csr")["items"].as_array().unwrap().clone();
    let issued = || -> BTreeSet<String> {
        let is_serving = |request: &Value| request["spec"]["signerName"] == "kubernetes.io/kubelet-serving";
        requests()
            .into_iter()
            .filter(is_serving)
            .filter_map(|it| Some(it["status"]["certificate"].as_str()?.into()))
            .collect()
    };
    for _ in 0..3 {
        let before = issued().len();
        let look = || (issued().len(), cluster.oc("logs talker").ok());
        assert_eq!(eventually(look, |(count, _)| *count > before).1, "hello\n");
    }
    // A renewal may be under way, so only those that are there now have to be through.
    for request in requests() {
        let name = format!("csr {}", request["metadata"]["name"].as_str().unwrap());
        cluster.await_object(&name, |request| condition(request, "Approved")["status"] == "True");
    }

    let pem = STANDARD.decode(issued().first().unwrap()).unwrap();
    let pem = x509_parser::pem::parse_x509_pem(&pem).unwrap().1;
    let names = pem.parse_x509().unwrap().subject_alternative_name().unwrap().unwrap().value.general_names.clone();
    let is_ipv6 =
        |name: &_| matches!(name, x509_parser::extensions::GeneralName::IPAddress(bytes) if bytes.len() == 16);
    assert!(names.iter().any(is_ipv6), "{names:?}");
}
