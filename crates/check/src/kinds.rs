//! The kinds that rules read, each named as `Kind.group`.

/// A kind as a cluster serves it.
#[derive(Clone, Copy, Debug)]
pub struct Listed {
    /// `Kind.group`, or the bare kind of the core group.
    pub kind: &'static str,
    /// Its API version, without the group.
    pub version: &'static str,
    /// Its plural.
    pub resource: &'static str,
}

impl Listed {
    /// The API group.
    pub fn group(&self) -> &'static str {
        split(self.kind).1
    }

    /// Whether only the names of its objects are wanted, and only if a quota counts them.
    pub fn is_only_counted(&self) -> bool {
        [CONFIG_MAP, SECRET].contains(&self.kind)
    }
}

/// The kind's own name, and its group.
pub fn split(kind: &str) -> (&str, &str) {
    kind.split_once('.').unwrap_or((kind, ""))
}

macro_rules! kinds {
    ($($name:ident = $kind:literal, $version:literal, $resource:literal;)+) => {
        $(pub const $name: &str = $kind;)+
        /// What to list of a running cluster. Quotas come before what they count.
        pub const LISTED: &[Listed] = &[$(Listed { kind: $name, version: $version, resource: $resource }),+];
    };
}

kinds! {
    NAMESPACE = "Namespace", "v1", "namespaces";
    NODE = "Node", "v1", "nodes";
    QUOTA = "ResourceQuota", "v1", "resourcequotas";
    CLUSTER_QUOTA = "ClusterResourceQuota.quota.openshift.io", "v1", "clusterresourcequotas";
    POD = "Pod", "v1", "pods";
    SERVICE = "Service", "v1", "services";
    CLAIM = "PersistentVolumeClaim", "v1", "persistentvolumeclaims";
    CONFIG_MAP = "ConfigMap", "v1", "configmaps";
    SECRET = "Secret", "v1", "secrets";
    SERVICE_ACCOUNT = "ServiceAccount", "v1", "serviceaccounts";
    REPLICATION_CONTROLLER = "ReplicationController", "v1", "replicationcontrollers";
    DEPLOYMENT = "Deployment.apps", "v1", "deployments";
    REPLICA_SET = "ReplicaSet.apps", "v1", "replicasets";
    STATEFUL_SET = "StatefulSet.apps", "v1", "statefulsets";
    DAEMON_SET = "DaemonSet.apps", "v1", "daemonsets";
    JOB = "Job.batch", "v1", "jobs";
    CRON_JOB = "CronJob.batch", "v1", "cronjobs";
    DEPLOYMENT_CONFIG = "DeploymentConfig.apps.openshift.io", "v1", "deploymentconfigs";
    BUDGET = "PodDisruptionBudget.policy", "v1", "poddisruptionbudgets";
    SCC = "SecurityContextConstraints.security.openshift.io", "v1", "securitycontextconstraints";
    ROLE = "Role.rbac.authorization.k8s.io", "v1", "roles";
    CLUSTER_ROLE = "ClusterRole.rbac.authorization.k8s.io", "v1", "clusterroles";
    BINDING = "RoleBinding.rbac.authorization.k8s.io", "v1", "rolebindings";
    CLUSTER_BINDING = "ClusterRoleBinding.rbac.authorization.k8s.io", "v1", "clusterrolebindings";
    CRD = "CustomResourceDefinition.apiextensions.k8s.io", "v1", "customresourcedefinitions";
    CSR = "CertificateSigningRequest.certificates.k8s.io", "v1", "certificatesigningrequests";
    MUTATING = "MutatingWebhookConfiguration.admissionregistration.k8s.io", "v1", "mutatingwebhookconfigurations";
    VALIDATING = "ValidatingWebhookConfiguration.admissionregistration.k8s.io", "v1", "validatingwebhookconfigurations";
    VERSION = "ClusterVersion.config.openshift.io", "v1", "clusterversions";
    OPERATOR = "ClusterOperator.config.openshift.io", "v1", "clusteroperators";
    FEATURE_GATE = "FeatureGate.config.openshift.io", "v1", "featuregates";
    NETWORK = "Network.operator.openshift.io", "v1", "networks";
    POOL = "MachineConfigPool.machineconfiguration.openshift.io", "v1", "machineconfigpools";
    MACHINE_CONFIG = "MachineConfig.machineconfiguration.openshift.io", "v1", "machineconfigs";
    MACHINE = "Machine.machine.openshift.io", "v1beta1", "machines";
    CLUSTER_API_MACHINE = "Machine.cluster.x-k8s.io", "v1beta1", "machines";
    CONTROL_PLANE = "HostedControlPlane.hypershift.openshift.io", "v1beta1", "hostedcontrolplanes";
}

pub const BUNDLE: &str = "ClusterServiceVersion.operators.coreos.com";
pub const ROUTE: &str = "Route.route.openshift.io";
pub const NETWORK_POLICY: &str = "NetworkPolicy.networking.k8s.io";
pub const POD_TEMPLATE: &str = "PodTemplate";
pub const TEMPLATE: &str = "Template.template.openshift.io";
pub const CLUSTER_SCOPED: [&str; 9] =
    [NAMESPACE, SCC, CLUSTER_ROLE, CLUSTER_BINDING, CRD, MUTATING, VALIDATING, VERSION, CLUSTER_QUOTA];
pub const RBAC: [&str; 4] = [ROLE, CLUSTER_ROLE, BINDING, CLUSTER_BINDING];

/// The ConfigMaps whose data rules read, by namespace and name. None holds a secret.
pub const CLOUD_IMAGES: (&str, &str) =
    ("openshift-cloud-controller-manager-operator", "cloud-controller-manager-images");
pub const CERTIFICATE_POLICY: (&str, &str) =
    (garboard_release::NAMESPACE, garboard_machines::certificates::POLICY_CONFIG_MAP);
pub const LOCAL_NODES: (&str, &str) = (garboard_release::NAMESPACE, garboard_machines::local::CONFIG_MAP);
pub const READ_CONFIG_MAPS: [(&str, &str); 3] = [CLOUD_IMAGES, CERTIFICATE_POLICY, LOCAL_NODES];

/// What charts ask for to learn that they are on OpenShift: each API version, with its kinds.
pub const SERVED_BY_OPENSHIFT: &[(&str, &[&str])] = &[
    ("apps.openshift.io/v1", &["DeploymentConfig"]),
    ("authorization.openshift.io/v1", &["RoleBindingRestriction"]),
    ("build.openshift.io/v1", &["Build", "BuildConfig"]),
    ("config.openshift.io/v1", &["ClusterOperator", "ClusterVersion", "Infrastructure", "Ingress", "Network", "Proxy"]),
    ("console.openshift.io/v1", &["ConsoleLink", "ConsolePlugin"]),
    ("image.openshift.io/v1", &["ImageStream"]),
    ("k8s.cni.cncf.io/v1", &["NetworkAttachmentDefinition"]),
    ("machine.openshift.io/v1beta1", &["Machine", "MachineSet"]),
    ("machineconfiguration.openshift.io/v1", &["MachineConfig", "MachineConfigPool"]),
    ("monitoring.coreos.com/v1", &["PodMonitor", "PrometheusRule", "ServiceMonitor"]),
    ("oauth.openshift.io/v1", &["OAuthClient"]),
    ("operator.openshift.io/v1", &["IngressController", "Network"]),
    ("operators.coreos.com/v1alpha1", &["ClusterServiceVersion", "Subscription"]),
    ("project.openshift.io/v1", &["Project"]),
    ("quota.openshift.io/v1", &["ClusterResourceQuota"]),
    ("route.openshift.io/v1", &["Route"]),
    ("security.openshift.io/v1", &["SecurityContextConstraints"]),
    ("template.openshift.io/v1", &["Template"]),
    ("user.openshift.io/v1", &["Group", "User"]),
];

/// API versions that Kubernetes has dropped, and that old manifests still name.
pub const REMOVED: [&str; 11] = [
    "apiextensions.k8s.io/v1beta1",
    "apiregistration.k8s.io/v1beta1",
    "apps/v1beta1",
    "apps/v1beta2",
    "autoscaling/v2beta1",
    "autoscaling/v2beta2",
    "batch/v1beta1",
    "extensions/v1beta1",
    "policy/v1beta1",
    "rbac.authorization.k8s.io/v1beta1",
    "scheduling.k8s.io/v1beta1",
];

/// `Kind.group`. OpenShift's older names for the RBAC kinds and for namespaces mean the same objects.
pub fn name(api_version: &str, kind: &str) -> String {
    match (api_version.split_once('/').map_or("", |(group, _)| group), kind) {
        ("", "DeploymentConfig") => DEPLOYMENT_CONFIG.into(),
        ("", "SecurityContextConstraints") => SCC.into(),
        ("", "Route") => ROUTE.into(),
        ("", "Template") => TEMPLATE.into(),
        ("", _) => kind.into(),
        ("project.openshift.io", "Project") => NAMESPACE.into(),
        ("authorization.openshift.io", "Role" | "ClusterRole" | "RoleBinding" | "ClusterRoleBinding") => {
            format!("{kind}.rbac.authorization.k8s.io")
        }
        (group, _) => format!("{kind}.{group}"),
    }
}
