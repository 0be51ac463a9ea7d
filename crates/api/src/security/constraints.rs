use k8s_openapi::api::core::v1::SELinuxOptions;
use kube::{CustomResource, core::Rule};
use schemars::{JsonSchema, transform::Transform};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::Extra;
use crate::schema::{at_least, both, default, each, items, length, nullable, one_of, rule};

// Rules that compare two lists fit the API server's CEL budget only if both are bounded.
fn capabilities() -> impl Transform {
    both(nullable(), both(items(0, 128), each(length(0, 64))))
}

fn sysctls() -> impl Transform {
    both(nullable(), both(items(0, 64), each(length(0, 253))))
}

/// A rule that holds trivially unless both fields are set.
fn between(first: &str, second: &str, cel: &str, message: &str) -> Rule {
    Rule::new(format!("!has(self.{first}) || !has(self.{second}) || {cel}")).message(message)
}

fn not_dropped(field: &str) -> Rule {
    let cel = format!("!self.{field}.exists(c, c in self.requiredDropCapabilities)");
    between(field, "requiredDropCapabilities", &cel, &format!("a capability in {field} is also required to be dropped"))
}

objects! {
    /// The fields of a [`SecurityContextConstraints`], which in JSON are at the top level.
    #[derive(Default, CustomResource)]
    #[kube(group = "security.openshift.io", version = "v1", kind = "SecurityContextConstraints", no_spec)]
    #[kube(plural = "securitycontextconstraints", shortname = "scc", derive = "Default", derive = "PartialEq")]
    #[kube(doc = "What a pod may ask for, and what it gets when it does not ask.")]
    #[kube(validation = not_dropped("allowedCapabilities"), validation = not_dropped("defaultAddCapabilities"))]
    #[kube(validation = between("allowedCapabilities", "requiredDropCapabilities",
        "size(self.requiredDropCapabilities) == 0 || !('*' in self.allowedCapabilities)",
        "requiredDropCapabilities must be empty when allowedCapabilities has *"))]
    #[kube(validation = between("allowPrivilegeEscalation", "defaultAllowPrivilegeEscalation",
        "self.allowPrivilegeEscalation || !self.defaultAllowPrivilegeEscalation",
        "defaultAllowPrivilegeEscalation cannot be true when allowPrivilegeEscalation is false"))]
    #[kube(validation = between("allowedUnsafeSysctls", "forbiddenSysctls",
        "!self.allowedUnsafeSysctls.exists(a, self.forbiddenSysctls.exists(f, a == f \
         || a.endsWith('*') && f.startsWith(a.substring(0, size(a) - 1)) \
         || f.endsWith('*') && a.startsWith(f.substring(0, size(f) - 1))))",
        "allowedUnsafeSysctls and forbiddenSysctls overlap"))]
    #[kube(printcolumn(name = "Priv", type_ = "string", json_path = ".allowPrivilegedContainer"))]
    #[kube(printcolumn(name = "Caps", type_ = "string", json_path = ".allowedCapabilities"))]
    #[kube(printcolumn(name = "SELinux", type_ = "string", json_path = ".seLinuxContext.type"))]
    #[kube(printcolumn(name = "RunAsUser", type_ = "string", json_path = ".runAsUser.type"))]
    #[kube(printcolumn(name = "FSGroup", type_ = "string", json_path = ".fsGroup.type"))]
    #[kube(printcolumn(name = "SupGroup", type_ = "string", json_path = ".supplementalGroups.type"))]
    #[kube(printcolumn(name = "Priority", type_ = "string", json_path = ".priority"))]
    #[kube(printcolumn(name = "ReadOnlyRootFS", type_ = "string", json_path = ".readOnlyRootFilesystem"))]
    #[kube(printcolumn(name = "Volumes", type_ = "string", json_path = ".volumes"))]
    pub struct SecurityContextConstraintsSpec {
        /// Higher is tried first. Absent counts as 0.
        #[schema(nullable(), at_least(0))]
        pub priority: Option<i32>,
        /// Users who may use this, beside those that RBAC allows.
        #[schema(nullable())]
        pub users: Vec<String>,
        /// Groups that may use this, beside those that RBAC allows.
        #[schema(nullable())]
        pub groups: Vec<String>,

        /// Allows privileged containers.
        #[schema(default(false))]
        pub allow_privileged_container: bool,
        /// Allows a process to gain privileges. Absent counts as true.
        #[schema(default(true))]
        pub allow_privilege_escalation: Option<bool>,
        /// What a container gets that does not say whether it may gain privileges.
        #[schema(nullable())]
        pub default_allow_privilege_escalation: Option<bool>,
        /// Capabilities that a container may add; `*` for any.
        #[schema(capabilities())]
        pub allowed_capabilities: Vec<String>,
        /// Capabilities that a container gets unless it drops them.
        #[schema(capabilities())]
        pub default_add_capabilities: Vec<String>,
        /// Capabilities that every container loses.
        #[schema(capabilities())]
        pub required_drop_capabilities: Vec<String>,

        /// Allows the host's network.
        #[schema(default(false))]
        pub allow_host_network: bool,
        /// Allows host ports.
        #[schema(default(false))]
        pub allow_host_ports: bool,
        /// Allows the host's process namespace.
        #[serde(rename = "allowHostPID")]
        #[schema(default(false))]
        pub allow_host_pid: bool,
        /// Allows the host's IPC namespace.
        #[serde(rename = "allowHostIPC")]
        #[schema(default(false))]
        pub allow_host_ipc: bool,
        /// Whether a pod needs its own user namespace.
        #[schema(default("AllowHostLevel"))]
        pub user_namespace_level: Option<UserNamespaceLevel>,

        /// Allows hostPath volumes, whatever `volumes` says.
        #[schema(default(false))]
        pub allow_host_dir_volume_plugin: bool,
        /// The volume types allowed. Absent or null means all, and an empty list means none.
        #[schema(nullable(), rule("!('none' in self) || size(self) == 1", "none cannot be listed with other types"))]
        pub volumes: Option<Vec<String>>,
        /// The FlexVolume drivers allowed; empty for all.
        #[schema(nullable())]
        pub allowed_flex_volumes: Vec<AllowedFlexVolume>,
        /// Requires a read-only root filesystem.
        #[schema(default(false))]
        pub read_only_root_filesystem: bool,

        /// The UIDs allowed. Without it no pod can be admitted under this SCC.
        #[schema(nullable())]
        pub run_as_user: Option<RunAsUser>,
        /// The SELinux labels allowed. Without it no pod can be admitted under this SCC.
        #[schema(nullable())]
        pub se_linux_context: Option<SeLinuxContext>,
        /// The groups that may own volumes. Absent counts as RunAsAny.
        #[schema(default(json!({"type": "RunAsAny"})))]
        pub fs_group: Option<Groups>,
        /// The supplemental groups allowed. Absent counts as RunAsAny.
        #[schema(default(json!({"type": "RunAsAny"})))]
        pub supplemental_groups: Option<Groups>,

        /// The seccomp profiles allowed; `*` for any. The first other entry is the default.
        #[schema(nullable())]
        pub seccomp_profiles: Vec<String>,
        /// Unsafe sysctls that are allowed. A closing `*` matches any ending.
        #[schema(sysctls())]
        pub allowed_unsafe_sysctls: Vec<String>,
        /// Sysctls that are refused, even safe ones. A closing `*` matches any ending.
        #[schema(sysctls())]
        pub forbidden_sysctls: Vec<String>,

        /// Every other field.
        #[serde(flatten, deserialize_with = "crate::object::top_level_extra")]
        pub extra: Extra,
    }

    /// A FlexVolume driver that pods may use.
    #[derive(Default)]
    pub struct AllowedFlexVolume {
        /// The driver's name.
        pub driver: String,
        ..
    }

    /// The UIDs that containers may run as.
    pub struct RunAsUser {
        /// The strategy.
        #[serde(rename = "type")]
        pub type_: RunAsUserStrategy,
        /// The UID, for MustRunAs.
        #[schema(at_least(0))]
        pub uid: Option<i64>,
        /// The lowest UID, for MustRunAsRange.
        #[schema(at_least(0))]
        pub uid_range_min: Option<i64>,
        /// The highest UID, for MustRunAsRange.
        #[schema(at_least(0))]
        pub uid_range_max: Option<i64>,
        ..
    }

    /// The SELinux labels that containers may have.
    pub struct SeLinuxContext {
        /// The strategy.
        #[serde(rename = "type")]
        pub type_: SeLinuxStrategy,
        /// The label, for MustRunAs. The namespace gives the level if this does not.
        pub se_linux_options: Option<SELinuxOptions>,
        ..
    }

    /// The groups that a pod may have.
    #[derive(Default)]
    pub struct Groups {
        /// The strategy.
        #[serde(rename = "type", default, deserialize_with = "crate::object::null_as_default")]
        #[schema(one_of(&["", "MustRunAs", "RunAsAny"]))]
        pub type_: GroupStrategy,
        /// The groups, for MustRunAs. The namespace gives them if this is empty.
        pub ranges: Vec<IdRange>,
        ..
    }

    /// A range of IDs, both ends included.
    #[derive(Default)]
    #[schema(rule("self.min <= self.max", "min cannot be above max"))]
    pub struct IdRange {
        /// The first.
        #[serde(default)]
        #[schema(at_least(0))]
        pub min: i64,
        /// The last.
        #[serde(default)]
        #[schema(at_least(0))]
        pub max: i64,
        ..
    }
}

/// How a container's UID is chosen and checked.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum RunAsUserStrategy {
    /// One UID.
    MustRunAs,
    /// A UID in the SCC's range, or else the namespace's.
    MustRunAsRange,
    /// Any UID but 0.
    MustRunAsNonRoot,
    /// Any UID.
    RunAsAny,
}

/// How a pod's SELinux label is chosen and checked.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum SeLinuxStrategy {
    /// One label.
    MustRunAs,
    /// Any label.
    RunAsAny,
}

/// How a pod's groups are chosen and checked.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum GroupStrategy {
    /// Groups in the SCC's ranges, or else the namespace's.
    MustRunAs,
    /// Any groups. An empty strategy reads as this.
    #[default]
    #[serde(alias = "")]
    RunAsAny,
}

/// Whether a pod may share the host's user namespace.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum UserNamespaceLevel {
    /// It may.
    #[default]
    AllowHostLevel,
    /// It must set `hostUsers: false`.
    RequirePodLevel,
}
