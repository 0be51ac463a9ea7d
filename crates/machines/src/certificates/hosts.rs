//! Names and addresses in the form in which they are compared, and collections that are searched by them.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::net::IpAddr;

/// A DNS name or a node's name, in lower case and without a trailing dot.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Name(String);

impl Name {
    pub fn new(text: &str) -> Self {
        Self(text.strip_suffix('.').unwrap_or(text).to_ascii_lowercase())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Whether it is made of labels of letters, digits and hyphens. So it is no wildcard.
    pub fn is_plain(&self) -> bool {
        let is_label = |label: &str| !label.is_empty() && label.chars().all(|c| c.is_ascii_alphanumeric() || c == '-');
        self.0.len() <= 253 && self.0.split('.').all(is_label)
    }

    pub fn host(&self) -> Host {
        Host::Dns(self.clone())
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// What a certificate may be valid for.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Host {
    Dns(Name),
    Ip(IpAddr),
}

impl Host {
    /// An IPv4-mapped address is the IPv4 address.
    pub fn ip(address: IpAddr) -> Self {
        Self::Ip(address.to_canonical())
    }

    /// An entry of a Node's or a Machine's `status.addresses`.
    pub fn of_address(type_: &str, address: &str) -> Option<Self> {
        match type_ {
            "InternalIP" | "ExternalIP" => address.parse().ok().map(Self::ip),
            "InternalDNS" | "ExternalDNS" | "Hostname" => Some(Name::new(address).host()),
            _ => None,
        }
    }
}

impl fmt::Display for Host {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Dns(name) => name.fmt(f),
            Self::Ip(address) => address.fmt(f),
        }
    }
}

pub(super) type Hosts = BTreeSet<Host>;

/// Something that can be found by names and addresses.
pub(super) trait Addressed: PartialEq {
    fn known_as(&self) -> Hosts;
}

/// A map that is also searched by name or address.
#[derive(Debug)]
pub(super) struct Directory<K, T> {
    entries: BTreeMap<K, T>,
    index: BTreeMap<Host, BTreeSet<K>>,
}

impl<K, T> Default for Directory<K, T> {
    fn default() -> Self {
        Self { entries: BTreeMap::new(), index: BTreeMap::new() }
    }
}

impl<K: Clone + Ord, T: Addressed> Directory<K, T> {
    pub fn get(&self, key: &K) -> Option<&T> {
        self.entries.get(key)
    }

    pub fn find(&self, host: &Host) -> impl Iterator<Item = (&K, &T)> + use<'_, K, T> {
        self.index.get(host).into_iter().flatten().filter_map(|key| self.entries.get_key_value(key))
    }

    /// Sets or removes an entry. Returns the names and addresses under which something has changed.
    pub fn set(&mut self, key: K, entry: Option<T>) -> Hosts {
        if self.entries.get(&key) == entry.as_ref() {
            return Hosts::new();
        }
        let mut touched = self.entries.remove(&key).map(|old| old.known_as()).unwrap_or_default();
        for host in &touched {
            if self.index.get_mut(host).is_some_and(|keys| keys.remove(&key) && keys.is_empty()) {
                self.index.remove(host);
            }
        }
        if let Some(entry) = entry {
            for host in entry.known_as() {
                self.index.entry(host.clone()).or_default().insert(key.clone());
                touched.insert(host);
            }
            self.entries.insert(key, entry);
        }
        touched
    }
}

impl<K: Clone + Ord, T: Addressed> FromIterator<(K, T)> for Directory<K, T> {
    fn from_iter<I: IntoIterator<Item = (K, T)>>(entries: I) -> Self {
        let mut directory = Self::default();
        entries.into_iter().for_each(|(key, entry)| drop(directory.set(key, Some(entry))));
        directory
    }
}
