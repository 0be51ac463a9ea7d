//! Who is who in a local cluster: four authorities, and one identity for each component.

use std::path::Path;

use garboard_api::yaml;
use garboard_cluster::ClientTrust;
use garboard_host::files;
use garboard_host::pki::{Pair, Subject};
use garboard_machines::local;
use garboard_node::machine;
use ipnet::IpNet;
use jiff::Timestamp;

use crate::kubeconfig::Access;
use crate::{Error, Folder, Process, Record};

/// Vouches for the API server and its users.
pub(crate) const CLUSTER_CA: &str = "ca";
/// Kept apart, so that no user of the cluster can talk to etcd.
pub(crate) const ETCD_CA: &str = "etcd-ca";
/// Kept apart, so that no user of the cluster can pose as the API server to an aggregated one.
pub(crate) const FRONT_PROXY_CA: &str = "front-proxy-ca";

/// Kept apart, so that nobody but the API server can call base's webhooks.
const WEBHOOK_CA: &str = "webhook-ca";

pub(crate) const API_TO_WEBHOOKS: &str = "kube-apiserver-webhook-client";
pub(crate) const SERVICE_ACCOUNTS: &str = "service-accounts";
/// For etcdctl: the API server itself comes through a socket.
const API_TO_ETCD: &str = "kube-apiserver-etcd-client";
pub(crate) const API_TO_KUBELETS: &str = "kube-apiserver-kubelet-client";
pub(crate) const SUPERVISOR_TO_ETCD: &str = "supervisor-etcd-client";
pub(crate) const FRONT_PROXY: &str = "front-proxy-client";
/// The supervisor's own copy of the administrator's kubeconfig, which `oc` never edits.
pub(crate) const ADMIN: &str = "admin";

/// The name of a process's serving certificate.
pub(crate) fn serving(process: Process) -> String {
    format!("{}-serving", process.name())
}

fn client(name: &str, group: Option<&'static str>) -> Subject {
    Subject { name: name.into(), group, hosts: Vec::new(), is_client: true }
}

fn server(process: Process, service_networks: &[IpNet]) -> Subject {
    let mut hosts = vec!["localhost".to_owned(), "127.0.0.1".to_owned()];
    if process == Process::KubeApiserver {
        let names = ["", ".default", ".default.svc", ".default.svc.cluster.local"];
        hosts.extend(names.map(|domain| format!("kubernetes{domain}")));
        hosts.push(machine::API_HOST.into());
        let first_address = |network: &IpNet| network.hosts().find(|address| *address != network.network());
        hosts.extend(service_networks.iter().filter_map(first_address).map(|address| address.to_string()));
    }
    // etcd's HTTP gateway calls etcd with the serving certificate.
    Subject { name: process.name().into(), group: None, hosts, is_client: process == Process::Etcd }
}

/// The users of the API server, each with the name of its files.
fn users() -> Vec<(&'static str, Subject)> {
    let kubernetes = [Process::KubeControllerManager, Process::KubeScheduler].map(Process::name);
    let garboard =
        garboard_platform::CONTROLLERS.iter().chain(garboard_base::CONTROLLERS).chain(crate::nodes::CONTROLLERS);
    let mut users = vec![
        (ADMIN, client("system:admin", Some("system:masters"))),
        // The group that OpenShift gives to people, as against machines.
        ("developer", client("developer", Some("system:authenticated:oauth"))),
    ];
    users.extend(kubernetes.map(|name| (name, client(&format!("system:{name}"), None))));
    users.extend(garboard.map(|name| (*name, client(&format!("system:garboard:{name}"), None))));
    users
}

/// Makes or mends every key, certificate and kubeconfig. Returns all certificates, for telling when one has changed.
pub(crate) fn ensure(
    folder: &Folder,
    record: &Record,
    service_networks: &[IpNet],
    now: Timestamp,
) -> Result<String, Error> {
    let store = folder.pki();
    store.ensure_signing_key(SERVICE_ACCOUNTS)?;
    let cluster = store.ensure_authority(CLUSTER_CA, now)?;
    let etcd = store.ensure_authority(ETCD_CA, now)?;
    let front_proxy = store.ensure_authority(FRONT_PROXY_CA, now)?;
    let webhooks = store.ensure_authority(WEBHOOK_CA, now)?;
    let mut certificates =
        [&cluster, &etcd, &front_proxy, &webhooks].map(|authority| authority.certificate.as_str()).concat();

    let mut leaves = Vec::from(
        [(API_TO_ETCD, &etcd), (SUPERVISOR_TO_ETCD, &etcd), (FRONT_PROXY, &front_proxy), (API_TO_WEBHOOKS, &webhooks)]
            .map(|(name, authority)| (name.to_owned(), client(name, None), authority)),
    );
    leaves.push((API_TO_KUBELETS.into(), client("system:kube-apiserver", None), &cluster));
    for process in Process::ALL.into_iter().filter(|process| !process.is_garboard()) {
        let authority = if process == Process::Etcd { &etcd } else { &cluster };
        leaves.push((serving(process), server(process, service_networks), authority));
    }
    for (name, subject, authority) in leaves {
        certificates += &store.ensure_leaf(&name, &subject, authority, now)?.certificate;
    }

    let url = record.api_url();
    for (user, subject) in users() {
        let pair = store.ensure_leaf(user, &subject, &cluster, now)?;
        let access = Access { cluster: &record.name, url: &url, authority: &cluster.certificate, user, pair: &pair };
        match user {
            ADMIN => [folder.credentials().path(user), folder.kubeconfig()]
                .iter()
                .try_for_each(|path| mend(path, &access))?,
            "developer" => mend(&folder.developer_kubeconfig(), &access)?,
            _ => mend(&folder.credentials().path(user), &access)?,
        }
        certificates += &pair.certificate;
    }
    Ok(certificates)
}

/// Gives a node what it needs before its kubelet starts.
pub(crate) fn give_node_files(folder: &Folder, record: &Record, node: &str) -> Result<(), Error> {
    let authority = files::read(&folder.pki().certificate(CLUSTER_CA), 1 << 20)?;
    files::write(&folder.mailbox(node).join(machine::AUTHORITY), &authority)?;
    give(folder, record, &folder.mailbox(node).join(machine::PROXY_KUBECONFIG), &client("system:kube-proxy", None))
}

/// Gives a node the identity under which it alone may ask for its client certificate.
pub(crate) fn give_bootstrap_identity(folder: &Folder, record: &Record, node: &str) -> Result<(), Error> {
    let subject = client(&local::bootstrap_user(node), Some(local::BOOTSTRAPPERS));
    give(folder, record, &folder.mailbox(node).join(machine::BOOTSTRAP_KUBECONFIG), &subject)
}

/// Writes a kubeconfig for use on a node. Its key is kept nowhere else.
fn give(folder: &Folder, record: &Record, path: &Path, subject: &Subject) -> Result<(), Error> {
    let now = Timestamp::now();
    let authority = folder.pki().ensure_authority(CLUSTER_CA, now)?;
    let (url, pair) =
        (format!("https://{}:{}", machine::API_HOST, record.api_port), Pair::issue(subject, &authority, now)?);
    mend(
        path,
        &Access { cluster: &record.name, url: &url, authority: &authority.certificate, user: "node", pair: &pair },
    )
}

/// Who may call the webhooks of the cluster in `folder`.
pub fn webhook_callers(folder: &Folder) -> Result<ClientTrust, Error> {
    let path = folder.pki().certificate(WEBHOOK_CA);
    let trust = ClientTrust::new(&String::from_utf8_lossy(&files::read(&path, 1 << 20)?), vec![API_TO_WEBHOOKS.into()]);
    trust.ok_or(Error::Damaged { path, cause: "it holds no certificate".into() })
}

fn mend(path: &Path, access: &Access<'_>) -> Result<(), Error> {
    if let Some(config) = access.mend(&std::fs::read(path).unwrap_or_default()) {
        files::write(path, yaml::write(&config).map_err(Error::system("write a kubeconfig"))?.as_bytes())?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_admin_is_in_system_masters_and_no_two_share_a_name() {
        let users = users();
        let masters: Vec<_> =
            users.iter().filter(|(_, user)| user.group == Some("system:masters")).map(|(name, _)| *name).collect();
        assert_eq!(masters, [ADMIN]);
        assert_eq!(
            users.iter().map(|(_, user)| &user.name).collect::<std::collections::BTreeSet<_>>().len(),
            users.len()
        );
    }

    #[test]
    fn the_api_server_is_named_by_its_service_address_in_each_family() {
        let networks = ["172.30.0.0/16", "fd03::/112"].map(|network| network.parse().unwrap());
        assert!(server(Process::KubeApiserver, &networks).hosts.ends_with(&["172.30.0.1".into(), "fd03::1".into()]));
    }
}
