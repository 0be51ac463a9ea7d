//! Updates that do not begin.

use super::*;

/// Waits for the refusal of `image`, and checks that it has changed nothing.
#[track_caller]
fn assert_refused(cluster: &Cluster, image: &str, reason: &str, cause: &str) {
    let version = cluster.await_object("clusterversion version", |version| {
        let message = condition(version, "ReleaseAccepted")["message"].to_string();
        message.contains(image) && message.contains(cause)
    });
    let accepted = condition(&version, "ReleaseAccepted");
    assert_eq!([&accepted["status"], &accepted["reason"]], ["False", reason]);
    assert_eq!(version["status"]["history"].as_array().unwrap().len(), 1);
}

pub fn each_refusal_has_its_reason(team: &Team) {
    let cluster = team.cluster;
    let publish = |version| team.publish(version, &objects(version), &[]);
    let [older, patch, far] = ["0.9.0", "1.0.9", "1.2.0"].map(publish);
    let digest = |image: &str| image.split_once("sha256:").unwrap().1.to_owned();

    cluster.upgrade_to(&patch, "");
    assert_refused(cluster, &patch, "RetrievePayload", "it is unsigned");
    team.make_key("stranger", "ed25519 sign never");
    team.sign(&patch, "stranger");
    assert_refused(cluster, &patch, "RetrievePayload", "by another key");
    let (from, to) = (digest(&older), digest(&patch));
    team.sh(&format!("garboard release sign {older} --key team.key | sed s/{from}/{to}/ | oc apply -f -")).ok();
    assert_refused(cluster, &patch, "RetrievePayload", "the signature is for another digest");

    for (image, cause) in [(&older, "LowDesiredVersion"), (&far, "MultipleMinorVersionsUpdate")] {
        team.sign(image, "team");
        cluster.upgrade_to(image, "");
        assert_refused(cluster, image, "PreconditionChecks", cause);
    }
    cluster.patch("clusterversion version", json!({"spec": {"desiredUpdate": {"version": "1.0.5", "force": true}}}));
    assert_refused(cluster, &far, "VerifyPayloadVersion", "it is version 1.2.0");

    let unreachable = format!("127.0.0.1:1/release@sha256:{to}");
    cluster.upgrade_to(&unreachable, " --force");
    assert_refused(cluster, &unreachable, "RetrievePayload", "the connection failed");

    team.registry.corrupt_layer_of("release:1.0.9");
    team.sign(&patch, "team");
    cluster.upgrade_to(&patch, "");
    assert_refused(cluster, &patch, "RetrievePayload", "digest");
    assert!(!condition(&cluster.get("clusterversion version"), "ReleaseAccepted").to_string().contains("verified"));

    // Bug 1822752, with a registry that takes the connection and says nothing.
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    cluster.upgrade_to(&format!("{}/release@sha256:{to}", silent.local_addr().unwrap()), "");
    let _connection = silent.accept().unwrap();
    cluster.oc("delete cm component -n demo --wait=false").ok();
    assert_eq!(component(cluster), "1.0.0");
    assert_eq!(condition(&cluster.get("clusterversion version"), "ReleaseAccepted")["status"], "Unknown");

    cluster.oc("adm upgrade --clear").ok();
    cluster.await_condition("ReleaseAccepted", "PayloadLoaded");
}
