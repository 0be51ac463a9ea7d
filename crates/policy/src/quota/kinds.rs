//! Which kind of object each of a quota's limits is about, and which requests can raise its use.

use std::fmt;

use super::scope::Scopes;

pub(super) const PODS: &str = "pods";
pub(super) const SERVICES: &str = "services";
pub(super) const CLAIMS: &str = "persistentvolumeclaims";
/// Between a storage class and the name of a limit on its claims.
pub(super) const OF_CLASS: &str = ".storageclass.storage.k8s.io/";
/// The kinds whose count also goes by their bare name, however they are doing.
pub(super) const COUNTED_BY_NAME: [&str; 6] =
    ["configmaps", CLAIMS, "replicationcontrollers", "resourcequotas", "secrets", SERVICES];
/// Never stored, or too short-lived to be worth a write each.
const NEVER_COUNTED: [&str; 4] =
    ["bindings", "events", "events.events.k8s.io", "localsubjectaccessreviews.authorization.k8s.io"];

/// A resource with its group, if it has one: `pods`, `deployments.apps`.
#[derive(Clone, Debug, Hash, PartialEq, Eq, PartialOrd, Ord)]
pub struct Kind(pub(super) String);

impl Kind {
    /// The core group is the empty one.
    pub fn new(group: &str, resource: &str) -> Self {
        Self(if group.is_empty() { resource.into() } else { format!("{resource}.{group}") })
    }

    /// Its group and its resource.
    pub fn parts(&self) -> (&str, &str) {
        self.0.split_once('.').map_or(("", &self.0), |(resource, group)| (group, resource))
    }

    /// Whether the use of an object depends on more than its being there.
    pub fn needs_whole_objects(&self) -> bool {
        [PODS, SERVICES, CLAIMS].contains(&self.0.as_str())
    }

    /// The kind that a limit of this name is about, if any.
    pub(super) fn limited_by(name: &str) -> Option<Self> {
        let requested = name.strip_prefix("requests.");
        let is_compute = |name| matches!(name, "cpu" | "memory" | "ephemeral-storage");
        let kind = match name {
            _ if COUNTED_BY_NAME.contains(&name) => name,
            PODS => PODS,
            "services.nodeports" | "services.loadbalancers" => SERVICES,
            "requests.storage" => CLAIMS,
            _ if matches!(name.split_once(OF_CLASS), Some((_, CLAIMS | "requests.storage"))) => CLAIMS,
            _ if is_compute(requested.or(name.strip_prefix("limits.")).unwrap_or(name)) => PODS,
            _ if requested.unwrap_or(name).starts_with("hugepages-") || requested.is_some_and(is_extended) => PODS,
            _ => name.strip_prefix("count/").filter(|kind| is_well_formed(kind) && !NEVER_COUNTED.contains(kind))?,
        };
        Some(Self(kind.into()))
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// Whether a container's resource is a third party's, such as a GPU.
pub(super) fn is_extended(name: &str) -> bool {
    name.contains('/') && !name.contains("kubernetes.io/")
}

/// The name goes into URLs and into the webhook's rules, where a `*` or a `/` would spoil them for every quota.
fn is_well_formed(kind: &str) -> bool {
    let is_plain = |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'-';
    kind.len() <= 253 && kind.split('.').all(|label| !label.is_empty() && label.bytes().all(is_plain))
}

/// A request that can raise use.
#[derive(Clone, Copy, Debug, Hash, PartialEq, Eq, PartialOrd, Ord)]
pub enum Action {
    /// Creating an object.
    Create,
    /// Updating one.
    Update,
    /// Updating a pod through its `resize` subresource.
    Resize,
}

/// Requests that admission has to see.
#[derive(Clone, Debug, Hash, PartialEq, Eq, PartialOrd, Ord)]
pub struct Rule {
    /// To what.
    pub kind: Kind,
    /// Doing what.
    pub action: Action,
}

/// The rules that one limit needs.
pub(super) fn rules(limit: &str, scopes: &Scopes) -> Vec<Rule> {
    let Some(kind) = Kind::limited_by(limit) else { return Vec::new() };
    let is_count = limit == kind.0 || limit.starts_with("count/");
    let (can_update, can_resize) = match kind.0.as_str() {
        // A running pod can be given a deadline.
        PODS => (scopes.names("Terminating"), !is_count),
        CLAIMS => (!is_count || scopes.names("VolumeAttributesClass"), false),
        _ => (!is_count, false),
    };
    let actions = [(Action::Create, true), (Action::Update, can_update), (Action::Resize, can_resize)];
    actions.into_iter().filter(|(_, can)| *can).map(|(action, _)| Rule { kind: kind.clone(), action }).collect()
}
