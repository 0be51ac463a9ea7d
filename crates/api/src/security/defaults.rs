//! The SCCs that every cluster starts with, and the RBAC that grants them.

use serde_json::{Value, json};

const RBAC_GROUP: &str = "rbac.authorization.k8s.io";
const OPEN_TO_EVERYONE: [&str; 2] = ["restricted-v2", "restricted-v3"];
const VOLUMES: [&str; 9] = [
    "configMap",
    "csi",
    "downwardAPI",
    "emptyDir",
    "ephemeral",
    "image",
    "persistentVolumeClaim",
    "projected",
    "secret",
];

/// One way in which an SCC differs from `restricted`.
#[derive(Clone, Copy)]
enum Change {
    /// No escalation, no capability but NET_BIND_SERVICE, and the runtime's seccomp profile.
    Hardened,
    /// The pod needs its own user namespace, in which its IDs start here.
    UserNamespace(u32),
    NonRoot,
    AnyUser,
    AnySeLinux,
    HostNetwork,
    HostProcesses,
    /// hostPath volumes, and these others.
    HostPath(&'static [&'static str]),
    NamespaceGroups,
    ContainerEngine,
    Privileged,
    Priority(u32),
    Users(&'static [&'static str]),
    Groups(&'static [&'static str]),
}

use Change::*;

const TABLE: [(&str, &[Change], &str); 13] = [
    (
        "anyuid",
        &[AnyUser, Priority(10), Groups(&["system:cluster-admins"])],
        "Like restricted, but with any user and group, root included. It is tried before the others.",
    ),
    (
        "hostaccess",
        &[HostNetwork, HostProcesses, HostPath(&[])],
        "Opens the node's files, network, processes and IPC to a pod with the namespace's UIDs. Grant with care.",
    ),
    (
        "hostmount-anyuid",
        &[AnyUser, HostPath(&["nfs"]), Users(&["system:serviceaccount:openshift-infra:pv-recycler-controller"])],
        "Mounts the node's files or NFS as any user, root included. Grant with care.",
    ),
    (
        "hostmount-anyuid-v2",
        &[AnyUser, AnySeLinux, HostPath(&["nfs"])],
        "Like hostmount-anyuid, and with any SELinux label. Grant with care.",
    ),
    (
        "hostnetwork",
        &[HostNetwork, NamespaceGroups],
        "Like restricted, but with the node's network and ports, and only the namespace's groups.",
    ),
    (
        "hostnetwork-v2",
        &[HostNetwork, NamespaceGroups, Hardened],
        "Like restricted-v2, but with the node's network and ports, and only the namespace's groups.",
    ),
    (
        "nested-container",
        &[UserNamespace(0), ContainerEngine],
        "For a container engine inside a pod, which may be root in a user namespace of its own.",
    ),
    ("nonroot", &[NonRoot], "Like restricted, but with any group, and any UID but 0 that the pod or its image names."),
    (
        "nonroot-v2",
        &[NonRoot, Hardened],
        "Like restricted-v2, but with any group, and any UID but 0 that the pod or its image names.",
    ),
    (
        "privileged",
        &[
            AnyUser,
            AnySeLinux,
            HostNetwork,
            HostProcesses,
            Privileged,
            Users(&["system:admin", "system:serviceaccount:openshift-infra:build-controller"]),
            Groups(&["system:cluster-admins", "system:nodes", "system:masters"]),
        ],
        "Allows everything. Whoever may use it is root on every node.",
    ),
    ("restricted", &[], "Keeps a pod away from the node, and gives it the namespace's UID and SELinux level."),
    (
        "restricted-v2",
        &[Hardened],
        "Like restricted, and also drops all capabilities, forbids escalation and applies seccomp. Open to everyone.",
    ),
    (
        "restricted-v3",
        &[UserNamespace(1000), Hardened],
        "Like restricted-v2, but in a user namespace of the pod's own, with IDs from 1000 to 65534. Open to everyone.",
    ),
];

/// The 13 default SCCs, as complete objects.
pub fn default_constraints() -> Vec<Value> {
    TABLE.iter().map(|(name, changes, description)| constraint(name, changes, description)).collect()
}

/// A ClusterRole for using each default SCC, and the bindings that open two of them to everyone.
pub fn default_constraint_roles() -> Vec<Value> {
    TABLE.iter().map(|(name, ..)| role(name)).chain(OPEN_TO_EVERYONE.map(binding)).collect()
}

fn constraint(name: &str, changes: &[Change], description: &str) -> Value {
    let mut scc = json!({
        "apiVersion": "security.openshift.io/v1",
        "kind": "SecurityContextConstraints",
        "metadata": {"name": name, "annotations": {"kubernetes.io/description": description}},
        "allowHostDirVolumePlugin": false,
        "allowHostIPC": false,
        "allowHostNetwork": false,
        "allowHostPID": false,
        "allowHostPorts": false,
        "allowPrivilegeEscalation": true,
        "allowPrivilegedContainer": false,
        "allowedCapabilities": null,
        "defaultAddCapabilities": null,
        "fsGroup": {"type": "MustRunAs"},
        "groups": [],
        "priority": null,
        "readOnlyRootFilesystem": false,
        "requiredDropCapabilities": ["KILL", "MKNOD", "SETUID", "SETGID"],
        "runAsUser": {"type": "MustRunAsRange"},
        "seLinuxContext": {"type": "MustRunAs"},
        "supplementalGroups": {"type": "RunAsAny"},
        "userNamespaceLevel": "AllowHostLevel",
        "users": [],
        "volumes": VOLUMES,
    });
    // Administrators have long edited the older SCCs, so an update must leave those alone.
    if !changes.iter().any(|change| matches!(change, Hardened | UserNamespace(_))) {
        scc["metadata"]["annotations"]["release.openshift.io/create-only"] = json!("true");
    }
    for change in changes {
        if let (Some(scc), Value::Object(fields)) = (scc.as_object_mut(), change.fields()) {
            scc.extend(fields);
        }
    }
    scc
}

impl Change {
    fn fields(self) -> Value {
        let any = json!({"type": "RunAsAny"});
        match self {
            Hardened => json!({
                "allowPrivilegeEscalation": false,
                "allowedCapabilities": ["NET_BIND_SERVICE"],
                "requiredDropCapabilities": ["ALL"],
                "seccompProfiles": ["runtime/default"],
            }),
            UserNamespace(first) => {
                let groups = json!({"type": "MustRunAs", "ranges": [{"min": first, "max": 65534}]});
                json!({
                    "userNamespaceLevel": "RequirePodLevel",
                    "runAsUser": {"type": "MustRunAsRange", "uidRangeMin": first, "uidRangeMax": 65534},
                    "fsGroup": groups,
                    "supplementalGroups": groups,
                })
            }
            NonRoot => json!({"runAsUser": {"type": "MustRunAsNonRoot"}, "fsGroup": any}),
            AnyUser => json!({"runAsUser": any, "fsGroup": any, "requiredDropCapabilities": ["MKNOD"]}),
            AnySeLinux => json!({"seLinuxContext": any}),
            HostNetwork => json!({"allowHostNetwork": true, "allowHostPorts": true}),
            HostProcesses => json!({"allowHostPID": true, "allowHostIPC": true}),
            HostPath(others) => {
                let mut volumes = [&VOLUMES[..], &["hostPath"], others].concat();
                volumes.sort_unstable();
                json!({"allowHostDirVolumePlugin": true, "volumes": volumes})
            }
            NamespaceGroups => json!({"supplementalGroups": {"type": "MustRunAs"}}),
            ContainerEngine => json!({
                "allowedCapabilities": ["SETUID", "SETGID"],
                "requiredDropCapabilities": null,
                "seLinuxContext": {"type": "MustRunAs", "seLinuxOptions": {"type": "container_engine_t"}},
                "seccompProfiles": ["*"],
            }),
            Privileged => json!({
                "allowHostDirVolumePlugin": true,
                "allowPrivilegedContainer": true,
                "allowedCapabilities": ["*"],
                "allowedUnsafeSysctls": ["*"],
                "requiredDropCapabilities": null,
                "seccompProfiles": ["*"],
                "volumes": ["*"],
            }),
            Priority(priority) => json!({"priority": priority}),
            Users(users) => json!({"users": users}),
            Groups(groups) => json!({"groups": groups}),
        }
    }
}

fn role_name(scc: &str) -> String {
    format!("system:openshift:scc:{scc}")
}

fn role(scc: &str) -> Value {
    json!({
        "apiVersion": format!("{RBAC_GROUP}/v1"),
        "kind": "ClusterRole",
        "metadata": {"name": role_name(scc), "annotations": {"rbac.authorization.kubernetes.io/autoupdate": "true"}},
        "rules": [{
            "apiGroups": ["security.openshift.io"],
            "resources": ["securitycontextconstraints"],
            "resourceNames": [scc],
            "verbs": ["use"],
        }],
    })
}

fn binding(scc: &str) -> Value {
    json!({
        "apiVersion": format!("{RBAC_GROUP}/v1"),
        "kind": "ClusterRoleBinding",
        "metadata": {"name": role_name(scc)},
        "roleRef": {"apiGroup": RBAC_GROUP, "kind": "ClusterRole", "name": role_name(scc)},
        "subjects": [{"apiGroup": RBAC_GROUP, "kind": "Group", "name": "system:authenticated"}],
    })
}

#[cfg(test)]
mod tests {
    use k8s_openapi::api::rbac::v1::{ClusterRole, ClusterRoleBinding};

    use super::*;
    use crate::security::SecurityContextConstraints;

    #[test]
    fn default_sccs_have_only_fields_and_nulls_that_the_crd_declares() {
        let crd = serde_json::to_value(crate::schema::crd::<SecurityContextConstraints>()).unwrap();
        let declared = &crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"];
        for scc in default_constraints() {
            let typed: SecurityContextConstraints = serde_json::from_value(scc.clone()).unwrap();
            assert!(typed.spec.extra.is_empty(), "{:?}", typed.spec.extra);
            for (field, _) in scc.as_object().unwrap().iter().filter(|(_, value)| value.is_null()) {
                assert_eq!(declared[field]["nullable"], true, "{field}");
            }
        }
    }

    #[test]
    fn updates_restore_only_the_newer_sccs() {
        let mut sccs = default_constraints();
        sccs.retain(|scc| scc["metadata"]["annotations"]["release.openshift.io/create-only"] != "true");
        let names: Vec<_> = sccs.iter().map(|scc| &scc["metadata"]["name"]).collect();
        assert_eq!(names, ["hostnetwork-v2", "nested-container", "nonroot-v2", "restricted-v2", "restricted-v3"]);
    }

    #[test]
    fn every_scc_has_a_role_and_two_are_bound() {
        let objects = default_constraint_roles();
        let (roles, bindings) = objects.split_at(13);
        for (role, scc) in roles.iter().zip(default_constraints()) {
            serde_json::from_value::<ClusterRole>(role.clone()).unwrap();
            assert_eq!(role["rules"][0]["resourceNames"], json!([scc["metadata"]["name"]]));
        }
        let bound =
            |binding: &Value| serde_json::from_value::<ClusterRoleBinding>(binding.clone()).unwrap().role_ref.name;
        let bound: Vec<_> = bindings.iter().map(bound).collect();
        assert_eq!(bound, ["system:openshift:scc:restricted-v2", "system:openshift:scc:restricted-v3"]);
    }
}
