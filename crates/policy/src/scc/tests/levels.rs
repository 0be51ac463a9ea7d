use super::*;

fn level(cluster: &Cluster) -> Option<&'static str> {
    let accounts = ["default", "web"].map(|name| User::service_account("shop", name));
    let may_use = |user: &User, scc: &str| *user == accounts[1] && cluster.granted.iter().any(|name| name == scc);
    cluster.constraints.pod_security_level(&cluster.namespace, &accounts, &may_use).map(Level::name)
}

#[test]
fn a_namespace_gets_the_level_of_its_loosest_scc() {
    let cluster = Cluster::new();
    for scc in &cluster.constraints.ordered {
        let wanted = match scc.name.as_str() {
            "restricted-v2" | "restricted-v3" | "nonroot-v2" => "restricted",
            "anyuid" | "restricted" | "nonroot" => "baseline",
            _ => "privileged",
        };
        assert_eq!(level(&cluster.granting("restricted-v2").granting(&scc.name)), Some(wanted), "{}", scc.name);
    }
}

#[test]
fn each_loosening_of_restricted_v2_raises_the_level() {
    let restricted = default_constraints().into_iter().find(|scc| scc["metadata"]["name"] == "restricted-v2").unwrap();
    let restricted = merged(&restricted, json!({"metadata": {"name": "custom"}}));
    for (changes, wanted) in [
        (json!({"allowPrivilegeEscalation": null}), Some("baseline")),
        (json!({"allowedCapabilities": ["CHOWN"]}), Some("baseline")),
        (json!({"requiredDropCapabilities": ["KILL"]}), Some("baseline")),
        (json!({"runAsUser": {"type": "MustRunAs", "uid": 0}}), Some("baseline")),
        (json!({"runAsUser": {"uidRangeMin": 0, "uidRangeMax": 9}}), Some("baseline")),
        (json!({"seccompProfiles": null}), Some("baseline")),
        (json!({"volumes": null}), Some("baseline")),
        (json!({"allowHostDirVolumePlugin": true}), Some("privileged")),
        (json!({"allowHostIPC": true}), Some("privileged")),
        (json!({"allowPrivilegedContainer": true}), Some("privileged")),
        (json!({"allowedCapabilities": ["NET_ADMIN"]}), Some("privileged")),
        (json!({"allowedUnsafeSysctls": ["net.*"]}), Some("privileged")),
        (json!({"seLinuxContext": {"seLinuxOptions": {"role": "system_r"}}}), Some("privileged")),
        (json!({"seccompProfiles": ["unconfined"]}), Some("privileged")),
        (json!({"volumes": ["tape"]}), None),
    ] {
        let cluster = Cluster::with_sccs(&[merged(&restricted, changes.clone())]);
        assert_eq!(level(&cluster.granting("custom").granting("restricted-v2")), wanted, "{changes}");
    }
}

#[test]
fn there_is_no_level_without_a_usable_scc_or_a_uid_range() {
    assert_eq!(level(&Cluster::new()), None);
    assert_eq!(level(&Cluster { namespace: Namespace::default(), ..Cluster::new().granting("anyuid") }), None);
}
