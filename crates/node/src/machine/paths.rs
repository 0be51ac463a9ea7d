//! Where things are, as a node sees them.

/// In the mailbox: the [`Machine`](super::Machine).
pub const DESCRIPTION: &str = "machine.json";
/// In the mailbox: the cluster's certificate authority.
pub const AUTHORITY: &str = "ca.crt";
/// In the mailbox: the identity with which the kubelet asks for its own. The kubelet starts once it is there.
pub const BOOTSTRAP_KUBECONFIG: &str = "bootstrap.kubeconfig";
/// In the mailbox: kube-proxy's identity.
pub const PROXY_KUBECONFIG: &str = "kube-proxy.kubeconfig";
/// In the mailbox: where the node answers with its [`Report`](super::Report).
pub const SOCKET: &str = "node.sock";

/// The `PATH` with which a node is started.
pub const SEARCH_PATH: &str = "/opt/garboard/bin:/usr/sbin:/usr/bin:/sbin:/bin";
/// The folder in which the supervisor keeps the settings for pulling images.
pub const SHARED: &str = "/etc/garboard/shared";

pub(super) const MAILBOX: &str = "/run/garboard";
pub(super) const LOGS: &str = "/var/log/garboard";
pub(super) const IMAGES: &str = "/var/lib/garboard/images";
/// Has an empty file for each archive that has been imported.
pub(super) const IMPORTED: &str = "/var/lib/garboard/imported";
/// Those of the last boot.
pub(super) const ADDRESSES: &str = "/var/lib/garboard/addresses";
/// Exists while the cluster has NetworkPolicies.
pub(super) const HAS_POLICIES: &str = "/var/lib/garboard/has-policies";
/// containerd keeps a file here for each pod's network. They end with the boot, as the addresses do.
pub(super) const CNI_RESULTS: &str = "/var/lib/cni/results";
pub(super) const PROGRAMS: &str = "/opt/garboard/bin";
pub(super) const GARBOARD: &str = "/opt/garboard/bin/garboard";
pub(super) const RUNTIME: &str = "/opt/garboard/bin/runtime";
pub(super) const CNI_PLUGINS: &str = "/opt/cni/bin";

pub(super) const CONTAINERD_CONFIG: &str = "/etc/containerd/config.toml";
pub(super) const CONTAINERD_SOCKET: &str = "/run/containerd/containerd.sock";
pub(super) const BASE_SPEC: &str = "/etc/containerd/base-spec.json";
pub(super) const KUBELET_CONFIG: &str = "/etc/kubernetes/kubelet.conf";
/// The kubelet writes it at every boot, for the certificate that it has, so the API server's address may change.
pub(super) const KUBELET_KUBECONFIG: &str = "/run/kubelet.kubeconfig";
pub(super) const CLIENT_CERTIFICATE: &str = "/var/lib/kubelet/pki/kubelet-client-current.pem";
pub(super) const SERVING_CERTIFICATE: &str = "/var/lib/kubelet/pki/kubelet-server-current.pem";
pub(crate) const BOOT_ID: &str = "/proc/sys/kernel/random/boot_id";

/// Where the agent asks for restarts and reboots.
pub(super) const CONTROL: &str = "/run/services.sock";
/// Lists the files and links that every boot writes, which a MachineConfig therefore cannot.
pub(crate) const BOOT_FILES: &str = "/run/boot-files";
/// Nor can it write in these.
pub(crate) const OWN_FOLDERS: [&str; 3] = ["/var/lib/containerd", "/var/lib/garboard", "/var/lib/kubelet/pki"];
/// The one part of `/usr` that is the node's own.
pub(crate) const LOCAL_PROGRAMS: &str = "/usr/local/bin";
/// Where it really is, as on RHCOS.
pub(crate) const LOCAL_PROGRAMS_STORE: &str = "/var/usrlocal/bin";
