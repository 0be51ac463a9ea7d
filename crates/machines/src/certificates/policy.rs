//! The administrator's settings, and the policy for nodes that have no other evidence.

use std::collections::{BTreeMap, BTreeSet};

use ipnet::IpNet;

use super::content::Purpose;
use super::hosts::{Host, Name};
use super::request::Account;

/// The name of the ConfigMap, in Garboard's namespace.
pub const POLICY_CONFIG_MAP: &str = "certificate-policy";

const KEYS: &str =
    "nodeNames, networks, dnsSuffixes, certificates, bootstrapper, machineNamespaces and nodeClientCert.disabled";

/// What that ConfigMap says.
///
/// A fault voids the policy. The settings that restrict other evidence still hold, and one that is itself unreadable
/// allows nothing, so no mistake approves more than was meant.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Settings {
    pub(super) are_clients_disabled: bool,
    pub(super) bootstrapper: Option<Account>,
    machine_namespaces: Option<BTreeSet<String>>,
    pub(super) policy: Result<Policy, String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Policy {
    node_names: Vec<Name>,
    networks: Vec<IpNet>,
    dns_suffixes: Vec<Name>,
    certificates: Vec<Purpose>,
}

impl Default for Settings {
    fn default() -> Self {
        Self::read(&BTreeMap::new())
    }
}

impl Settings {
    /// Reads the ConfigMap's data.
    pub fn read(data: &BTreeMap<String, String>) -> Self {
        let mut reader = Reader { unread: data.clone(), faults: Vec::new() };
        let disabled = reader.one("nodeClientCert.disabled", "true or false", |text| text.parse().ok());
        let bootstrapper = reader.one("bootstrapper", "a service account, as namespace/name", |text| {
            let (namespace, name) = text.split_once('/')?;
            (plain(namespace).and(plain(name))).map(|_| Account::of_service(namespace, name))
        });
        let machine_namespaces = reader.list("machineNamespaces", "a namespace", |text| Some(plain(text)?.to_string()));
        let pattern = |text: &str| plain(&text.replace('*', "x")).map(|_| Name::new(text));
        let suffix = |text: &str| plain(text.strip_prefix('.').unwrap_or(text));
        let purpose = |text: &str| match text {
            "client" => Some(Purpose::Client),
            "serving" => Some(Purpose::Serving),
            _ => None,
        };
        let policy = Policy {
            node_names: reader.list("nodeNames", "a name, perhaps with *", pattern).unwrap_or_default(),
            networks: reader.list("networks", "a CIDR", |text| text.parse().ok()).unwrap_or_default(),
            dns_suffixes: reader.list("dnsSuffixes", "a domain", suffix).unwrap_or_default(),
            certificates: reader.list("certificates", "client or serving", purpose).unwrap_or(vec![Purpose::Serving]),
        };
        let Reader { unread, mut faults } = reader;
        faults.extend(unread.keys().map(|key| format!("{key} is not a key; those are {KEYS}")));
        let openshifts = || Some(Account::of_service("openshift-machine-config-operator", "node-bootstrapper"));
        Self {
            are_clients_disabled: disabled.is_some_and(|disabled| disabled.unwrap_or(true)),
            bootstrapper: bootstrapper.unwrap_or_else(openshifts),
            machine_namespaces: machine_namespaces.map(BTreeSet::from_iter),
            policy: faults.into_iter().next().map_or(Ok(policy), Err),
        }
    }

    /// What is wrong with them, if anything.
    pub fn fault(&self) -> Option<&str> {
        self.policy.as_ref().err().map(String::as_str)
    }

    pub(super) fn counts_machines_in(&self, namespace: &str) -> bool {
        self.machine_namespaces.as_ref().is_none_or(|namespaces| namespaces.contains(namespace))
    }
}

impl Policy {
    pub fn covers(&self, node: &Name, purpose: Purpose) -> bool {
        let labels: Vec<_> = node.as_str().split('.').collect();
        let matches = |pattern: &Name| {
            let patterns = pattern.as_str().split('.');
            patterns.clone().count() == labels.len() && patterns.zip(&labels).all(|(it, label)| glob(it, label))
        };
        self.certificates.contains(&purpose) && self.node_names.iter().any(matches)
    }

    pub fn allows(&self, node: &Name, host: &Host) -> bool {
        match host {
            Host::Ip(address) => self.networks.iter().any(|network| network.contains(address)),
            Host::Dns(name) => {
                let domain = name.as_str().strip_prefix(node.as_str()).and_then(|rest| rest.strip_prefix('.'));
                name == node || self.dns_suffixes.iter().any(|suffix| Some(suffix.as_str()) == domain)
            }
        }
    }
}

fn glob(pattern: &str, label: &str) -> bool {
    let mut parts = pattern.split('*');
    let Some(rest) = parts.next().and_then(|first| label.strip_prefix(first)) else { return false };
    let Some(last) = parts.next_back() else { return rest.is_empty() };
    parts.try_fold(rest, |rest, part| Some(rest.split_once(part)?.1)).is_some_and(|rest| rest.ends_with(last))
}

fn plain(text: &str) -> Option<Name> {
    Some(Name::new(text)).filter(Name::is_plain)
}

/// Each method gives nothing for a key that is absent.
struct Reader {
    unread: BTreeMap<String, String>,
    faults: Vec<String>,
}

impl Reader {
    fn one<T>(&mut self, key: &str, wanted: &str, parse: impl Fn(&str) -> Option<T>) -> Option<Option<T>> {
        let text = self.unread.remove(key)?;
        Some(self.parse(key, text.trim(), wanted, parse))
    }

    fn list<T>(&mut self, key: &str, wanted: &str, parse: impl Fn(&str) -> Option<T>) -> Option<Vec<T>> {
        let text = self.unread.remove(key)?;
        let items = text.split(|c: char| c == ',' || c.is_whitespace()).filter(|item| !item.is_empty());
        Some(items.filter_map(|item| self.parse(key, item, wanted, &parse)).collect())
    }

    fn parse<T>(&mut self, key: &str, text: &str, wanted: &str, parse: impl Fn(&str) -> Option<T>) -> Option<T> {
        let value = parse(text);
        self.faults.extend(value.is_none().then(|| format!("in {key}, \"{text:.100}\" is not {wanted}")));
        value
    }
}
