//! The command line of each process.

use std::ffi::{OsStr, OsString};
use std::path::PathBuf;

use garboard_hosted::webhook_client;
use garboard_images::programs::{Program, Programs};
use garboard_node::machine;
use serde_json::json;

use crate::credentials::{
    API_TO_KUBELETS, API_TO_WEBHOOKS, CLUSTER_CA, ETCD_CA, FRONT_PROXY, FRONT_PROXY_CA, SERVICE_ACCOUNTS, serving,
};
use crate::networks::Networks;
use crate::{Folder, Process};

const AS_ON_OPENSHIFT: &str = "NodeRestriction,OwnerReferencesPermissionEnforcement";
const AUDIT_POLICY: &str = "audit-policy.yaml";
const ADMISSION: &str = "admission.json";
const EGRESS: &str = "egress.json";
/// The socket through which the API server reaches the nodes, beside the others of these files.
pub(crate) const TUNNEL: &str = "tunnel.sock";
/// A socket beside it, which only the folder's owner can reach. The API server connects once for each kind, and TLS
/// would add a tenth to its start. etcd wants a port even here.
pub(crate) const ETCD_SOCKET: &str = "etcd.sock:0";
const WEBHOOK_CREDENTIALS: &str = "webhooks.kubeconfig";

/// The ports on 127.0.0.1. All but the API server's are chosen anew at every start.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Ports {
    pub api: u16,
    pub others: [u16; 8],
}

impl Ports {
    /// Where the process serves, or answers probes.
    pub(crate) fn of(self, process: Process) -> u16 {
        let [etcd, controller_manager, scheduler, base, platform, ..] = self.others;
        match process {
            Process::Etcd => etcd,
            Process::KubeApiserver => self.api,
            Process::KubeControllerManager => controller_manager,
            Process::KubeScheduler => scheduler,
            Process::Base => base,
            Process::Platform => platform,
        }
    }

    /// A second port: etcd's for peers, and those on which Garboard's processes answer the API server.
    fn second(self, process: Process) -> u16 {
        let [.., etcd, base, platform] = self.others;
        match process {
            Process::Base => base,
            Process::Platform => platform,
            _ => etcd,
        }
    }
}

/// Everything that goes into the command lines.
pub(crate) struct Layout {
    pub folder: Folder,
    pub programs: Programs,
    pub ports: Ports,
    pub networks: Networks,
    pub certificate_seconds: Option<u64>,
    /// Whether the platform is the local cloud.
    pub has_cloud: bool,
    pub is_stock: bool,
    /// That of Routes.
    pub domain: String,
}

#[derive(Default)]
struct Arguments(Vec<OsString>);

impl Arguments {
    fn with(mut self, flag: &str, value: impl AsRef<OsStr>) -> Self {
        let mut argument = OsString::from(format!("--{flag}="));
        argument.push(value);
        self.0.push(argument);
        self
    }
}

fn local_url(port: u16) -> String {
    format!("https://127.0.0.1:{port}")
}

impl Layout {
    pub(crate) fn command(&self, process: Process) -> (PathBuf, Vec<OsString>) {
        let of = |program, arguments: Arguments| (self.programs.path(program).to_owned(), arguments.0);
        match process {
            Process::Etcd => of(Program::Etcd, self.etcd()),
            Process::KubeApiserver => of(Program::KubeApiserver, self.api_server()),
            Process::KubeControllerManager => of(Program::KubeControllerManager, self.controller_manager()),
            Process::KubeScheduler => of(Program::KubeScheduler, self.api_client(process)),
            Process::Base | Process::Platform => (garboard_host::process::own_binary(), self.garboard(process).0),
        }
    }

    /// Beside real nodes the control plane shares a small machine with their pods, so it is frugal too, unless the
    /// user has set `GOGC`.
    pub(crate) fn environment(&self, process: Process) -> Option<(&'static str, &'static str)> {
        let is_frugal =
            self.networks.addressing.is_some() && !process.is_garboard() && std::env::var_os("GOGC").is_none();
        is_frugal.then_some(machine::FRUGAL_GO)
    }

    /// The files that the command lines name, and their content.
    pub(crate) fn files(&self) -> [(PathBuf, String); 4] {
        let (pki, text) = (self.folder.pki(), |path: PathBuf| path.to_string_lossy().into_owned());
        let (certificate, key) = (text(pki.certificate(API_TO_WEBHOOKS)), text(pki.key(API_TO_WEBHOOKS)));
        let base = format!("127.0.0.1:{}", self.ports.second(Process::Base));
        let credentials = webhook_client::kubeconfig(&base, &certificate, &key);
        let admission = webhook_client::admission(&text(self.folder.run(WEBHOOK_CREDENTIALS)));
        // Relative, because a socket's path may have 107 bytes at most.
        let connection = json!({ "proxyProtocol": "HTTPConnect", "transport": { "uds": { "udsName": TUNNEL } } });
        let egress = json!({
            "apiVersion": "apiserver.k8s.io/v1beta1", "kind": "EgressSelectorConfiguration",
            "egressSelections": [{ "name": "cluster", "connection": connection }],
        });
        [
            (EGRESS, egress.to_string()),
            (AUDIT_POLICY, garboard_release::AUDIT_POLICY.into()),
            (ADMISSION, admission.to_string()),
            (WEBHOOK_CREDENTIALS, credentials.to_string()),
        ]
        .map(|(name, content)| (self.folder.run(name), content))
    }

    fn etcd(&self) -> Arguments {
        let (pki, name) = (self.folder.pki(), serving(Process::Etcd));
        let (clients, peers) = (local_url(self.ports.of(Process::Etcd)), local_url(self.ports.second(Process::Etcd)));
        let arguments = Arguments::default()
            .with("name", "garboard")
            .with("data-dir", self.folder.etcd())
            .with("logger", "zap")
            // History counts too, so one busy controller can fill the default 2 GiB, and etcd then stays read-only.
            .with("quota-backend-bytes", (8u64 << 30).to_string())
            .with("listen-client-urls", format!("{clients},unix://{ETCD_SOCKET}"))
            .with("advertise-client-urls", &clients)
            .with("listen-peer-urls", &peers)
            .with("initial-advertise-peer-urls", &peers)
            .with("initial-cluster", format!("garboard={peers}"))
            // A lone member cannot lose an election, but sits one out at every start.
            .with("heartbeat-interval", "20")
            .with("election-timeout", "100");
        ["", "peer-"].iter().fold(arguments, |arguments, side| {
            arguments
                .with(&format!("{side}cert-file"), pki.certificate(&name))
                .with(&format!("{side}key-file"), pki.key(&name))
                .with(&format!("{side}trusted-ca-file"), pki.certificate(ETCD_CA))
                .with(&format!("{side}client-cert-auth"), "true")
        })
    }

    fn kubernetes_server(&self, process: Process) -> Arguments {
        let (pki, name) = (self.folder.pki(), serving(process));
        Arguments::default()
            .with("bind-address", "127.0.0.1")
            .with("secure-port", self.ports.of(process).to_string())
            .with("tls-cert-file", pki.certificate(&name))
            .with("tls-private-key-file", pki.key(&name))
            .with("profiling", "false")
    }

    /// How the API server and the nodes reach each other.
    fn with_nodes(&self, arguments: Arguments) -> Arguments {
        let Some(addressing) = self.networks.addressing else {
            // An Endpoints object cannot hold a loopback address, and without nodes nothing would use it.
            return arguments.with("advertise-address", "127.0.0.1").with("endpoint-reconciler-type", "none");
        };
        let pki = self.folder.pki();
        arguments
            .with("advertise-address", addressing.hub().to_string())
            .with("egress-selector-config-file", self.folder.run(EGRESS))
            .with("kubelet-client-certificate", pki.certificate(API_TO_KUBELETS))
            .with("kubelet-client-key", pki.key(API_TO_KUBELETS))
    }

    fn api_server(&self) -> Arguments {
        let pki = self.folder.pki();
        let service_networks: Vec<String> = self.networks.services.iter().map(ToString::to_string).collect();
        self.with_nodes(self.kubernetes_server(Process::KubeApiserver))
            .with("kubelet-certificate-authority", pki.certificate(CLUSTER_CA))
            .with("kubelet-preferred-address-types", "InternalIP")
            .with("service-cluster-ip-range", service_networks.join(","))
            .with("etcd-servers", format!("unix://{ETCD_SOCKET}"))
            .with("client-ca-file", pki.certificate(CLUSTER_CA))
            .with("authorization-mode", "Node,RBAC")
            .with("enable-admission-plugins", if self.is_stock { "NodeRestriction" } else { AS_ON_OPENSHIFT })
            .with("allow-privileged", "true")
            .with("service-account-issuer", "https://kubernetes.default.svc")
            .with("service-account-key-file", pki.public_key(SERVICE_ACCOUNTS))
            .with("service-account-signing-key-file", pki.key(SERVICE_ACCOUNTS))
            .with("proxy-client-cert-file", pki.certificate(FRONT_PROXY))
            .with("proxy-client-key-file", pki.key(FRONT_PROXY))
            .with("requestheader-client-ca-file", pki.certificate(FRONT_PROXY_CA))
            .with("requestheader-allowed-names", FRONT_PROXY)
            .with("requestheader-username-headers", "X-Remote-User")
            .with("requestheader-group-headers", "X-Remote-Group")
            .with("requestheader-extra-headers-prefix", "X-Remote-Extra-")
            .with("audit-policy-file", self.folder.run(AUDIT_POLICY))
            .with("admission-control-config-file", self.folder.run(ADMISSION))
            .with("audit-log-path", self.folder.log(Process::AUDIT))
            .with("audit-log-maxsize", "25")
            .with("audit-log-maxbackup", "3")
            // Otherwise somebody's `oc get --watch` holds up `down`.
            .with("shutdown-watch-termination-grace-period", "1s")
    }

    fn api_client(&self, process: Process) -> Arguments {
        self.kubernetes_server(process)
            .with("kubeconfig", self.folder.credentials().path(process.name()))
            // The supervisor already sees to it that there is one.
            .with("leader-elect", "false")
            .with("kube-api-qps", "200")
            .with("kube-api-burst", "400")
    }

    fn controller_manager(&self) -> Arguments {
        let pki = self.folder.pki();
        self.api_client(Process::KubeControllerManager)
            .with("use-service-account-credentials", "true")
            .with("service-account-private-key-file", pki.key(SERVICE_ACCOUNTS))
            .with("root-ca-file", pki.certificate(CLUSTER_CA))
            .with("cluster-signing-cert-file", pki.certificate(CLUSTER_CA))
            .with("cluster-signing-key-file", pki.key(CLUSTER_CA))
            .with("cluster-signing-duration", format!("{}s", self.certificate_seconds.unwrap_or(365 * 24 * 3600)))
            // It creates this folder, by default under /usr.
            .with("flex-volume-plugin-dir", self.folder.run("volume-plugins"))
    }

    fn garboard(&self, process: Process) -> Arguments {
        Arguments(vec!["run".into(), process.name().into()])
            .with("dir", self.folder.path())
            .with("health-address", format!("127.0.0.1:{}", self.ports.of(process)))
            .with("serve-address", format!("127.0.0.1:{}", self.ports.second(process)))
            .with("holder", "supervised")
    }
}
