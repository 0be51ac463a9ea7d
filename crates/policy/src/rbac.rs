//! RBAC, evaluated for one verb on one resource.
//!
//! A pod needs an answer for every SCC, and a list of projects one for every namespace. That is too many to ask the
//! API server for, and narrowing each role to the one question keeps all of a cluster's RBAC small.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::api::rbac::v1::{PolicyRule, RoleRef, Subject};

/// Somebody who asks.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct User {
    /// The user name.
    pub name: String,
    /// The groups.
    pub groups: Vec<String>,
}

impl User {
    /// A service account as SCC admission sees it: in its two groups, and not in `system:authenticated`.
    pub fn service_account(namespace: &str, name: &str) -> Self {
        let groups = vec!["system:serviceaccounts".into(), format!("system:serviceaccounts:{namespace}")];
        Self { name: service_account_name(namespace, name), groups }
    }
}

fn service_account_name(namespace: &str, name: &str) -> String {
    format!("system:serviceaccount:{namespace}:{name}")
}

/// The one thing that is asked about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Action {
    /// Such as `get`.
    pub verb: &'static str,
    /// The API group.
    pub group: &'static str,
    /// The resource, in the plural.
    pub resource: &'static str,
}

impl Action {
    /// Running a pod under an SCC.
    pub const USE_SCC: Self =
        Self { verb: "use", group: "security.openshift.io", resource: "securitycontextconstraints" };
    /// Seeing a project.
    pub const GET_NAMESPACE: Self = Self { verb: "get", group: "", resource: "namespaces" };

    /// The objects on which `rules` allow the action, if there are any.
    pub fn allowed_by(self, rules: &[PolicyRule]) -> Option<Names> {
        let has = |list: &[String], wanted: &str| list.iter().any(|item| item == "*" || item == wanted);
        let applies = |rule: &&PolicyRule| {
            has(&rule.verbs, self.verb)
                && has(rule.api_groups.as_deref().unwrap_or_default(), self.group)
                && has(rule.resources.as_deref().unwrap_or_default(), self.resource)
        };
        let names = rules.iter().filter(applies).map(|rule| match rule.resource_names.as_deref() {
            None | Some([]) => Names::All,
            Some(names) => Names::Only(names.iter().cloned().collect()),
        });
        names.reduce(|all, names| all.and(&names))
    }
}

/// The objects on which an action is allowed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Names {
    /// Every one.
    All,
    /// These.
    Only(BTreeSet<String>),
}

impl Names {
    /// Whether the object of that name is among them.
    pub fn contains(&self, name: &str) -> bool {
        match self {
            Self::All => true,
            Self::Only(names) => names.contains(name),
        }
    }

    /// These and the `other` ones.
    pub fn and(self, other: &Self) -> Self {
        match (self, other) {
            (Self::Only(mut names), Self::Only(others)) => {
                names.extend(others.iter().cloned());
                Self::Only(names)
            }
            _ => Self::All,
        }
    }
}

/// A RoleBinding or ClusterRoleBinding.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Binding {
    role: Key,
    users: Vec<String>,
    groups: Vec<String>,
}

impl Binding {
    /// `namespace` is empty for a ClusterRoleBinding.
    pub fn new(namespace: &str, role: RoleRef, subjects: Vec<Subject>) -> Self {
        let role = (if role.kind == "Role" { namespace.into() } else { String::new() }, role.name);
        let mut binding = Self { role, users: Vec::new(), groups: Vec::new() };
        for subject in subjects {
            match subject.kind.as_str() {
                "User" => binding.users.push(subject.name),
                "Group" => binding.groups.push(subject.name),
                "ServiceAccount" => {
                    let home = subject.namespace.as_deref().filter(|name| !name.is_empty()).unwrap_or(namespace);
                    binding.users.push(service_account_name(home, &subject.name));
                }
                _ => {}
            }
        }
        binding
    }

    /// The role that it grants.
    pub fn role(&self) -> &Key {
        &self.role
    }

    /// Whether it names the user or one of the user's groups.
    pub fn includes(&self, user: &User) -> bool {
        self.users.contains(&user.name) || self.groups.iter().any(|group| user.groups.contains(group))
    }
}

/// Namespace and name. The namespace of a cluster-scoped object is empty.
pub type Key = (String, String);

/// A cluster's RBAC, narrowed to one [`Action`].
#[derive(Clone, Debug, Default)]
pub struct Rbac {
    /// The Roles and ClusterRoles that allow it.
    pub roles: BTreeMap<Key, Names>,
    /// Every binding, since any role may come to allow it.
    pub bindings: BTreeMap<Key, Binding>,
}

impl Rbac {
    /// The objects on which `user` may take the action in `namespace`, or cluster-wide if that is empty.
    pub fn allowed(&self, user: &User, namespace: &str) -> Names {
        // The API server lets this group do anything, without asking RBAC.
        if user.groups.iter().any(|group| group == "system:masters") {
            return Names::All;
        }
        let cluster_wide = self.bindings.iter().take_while(|((scope, _), _)| scope.is_empty());
        let onwards = self.bindings.range((namespace.to_owned(), String::new())..);
        let local = onwards.take_while(|((scope, _), _)| !scope.is_empty() && scope == namespace);
        let bindings = cluster_wide.chain(local).filter(|(_, binding)| binding.includes(user));
        bindings.filter_map(|(_, binding)| self.roles.get(&binding.role)).fold(Names::Only(BTreeSet::new()), Names::and)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, from_value, json};

    use super::*;

    fn role(verb: &str, resource: &str, names: &[&str]) -> Option<Names> {
        let rule = json!({"verbs": [verb], "apiGroups": ["*"], "resources": [resource], "resourceNames": names});
        Action::USE_SCC.allowed_by(&[from_value(rule).unwrap()])
    }

    fn binding(namespace: &str, kind: &str, role: &str, subject: Value) -> (Key, Binding) {
        let role_ref = RoleRef { kind: kind.into(), name: role.into(), ..Default::default() };
        (
            (namespace.into(), format!("{kind}-{role}")),
            Binding::new(namespace, role_ref, vec![from_value(subject).unwrap()]),
        )
    }

    #[test]
    fn a_role_is_narrowed_to_the_action() {
        assert_eq!(role("*", "*", &[]), Some(Names::All));
        assert_eq!(role("use", "securitycontextconstraints", &["a"]), Some(Names::Only(["a".into()].into())));
        assert_eq!([role("get", "*", &[]), role("use", "pods", &[])], [None, None]);
    }

    /// The subject without a namespace is OCPBUGS-160.
    #[test]
    fn bindings_count_in_their_own_namespace_and_cluster_bindings_everywhere() {
        let only = |name: &str| Names::Only([name.into()].into());
        let rbac = Rbac {
            roles: [(("".into(), "r".into()), only("cluster")), (("a".into(), "r".into()), only("local"))].into(),
            bindings: [
                binding("a", "Role", "r", json!({"kind": "ServiceAccount", "name": "sa"})),
                binding("", "ClusterRole", "r", json!({"kind": "Group", "name": "system:serviceaccounts:b"})),
            ]
            .into(),
        };
        let allowed = |home: &str, namespace: &str| rbac.allowed(&User::service_account(home, "sa"), namespace);
        assert_eq!([allowed("a", "a"), allowed("b", "a")], [only("local"), only("cluster")]);
        assert_eq!(allowed("a", "b"), Names::Only(BTreeSet::new()));
        assert_eq!(rbac.allowed(&User { name: "x".into(), groups: vec!["system:masters".into()] }, "a"), Names::All);
    }
}
