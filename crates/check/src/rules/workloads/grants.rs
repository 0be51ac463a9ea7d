//! The SCCs, and who may use them: those of the input, over OpenShift's defaults.

use std::collections::{BTreeMap, BTreeSet};

use garboard_api::security::{SecurityContextConstraints, default_constraint_roles, default_constraints};
use garboard_policy::rbac::{Action, Binding, Names, Rbac, User};
use garboard_policy::scc::Constraints;
use k8s_openapi::api::rbac::v1::{PolicyRule, RoleRef, Subject};
use serde::Deserialize;
use serde_json::Value;

use crate::examination::Examination;
use crate::field::{items, text};
use crate::template::Maker;
use crate::{Rule, SourceId, kinds};

/// A running cluster that has SCCs has said all that there is to say of a kind.
fn has_defaults(examination: &Examination, kind: &str) -> bool {
    !examination.inventory.is_complete(kind) || examination.inventory.is_unserved(kinds::SCC)
}

pub fn constraints(examination: &mut Examination) -> Constraints {
    let defaults = if has_defaults(examination, kinds::SCC) { default_constraints() } else { Vec::new() };
    let mut sccs = Vec::from_iter(defaults.into_iter().filter_map(|scc| serde_json::from_value(scc).ok()));
    for object in examination.inventory.all(kinds::SCC) {
        sccs.extend(examination.typed::<SecurityContextConstraints>(object, "", &object.body()));
    }
    Constraints::new(BTreeMap::from_iter(sccs.into_iter().map(|scc| (scc.metadata.name.clone(), scc))).into_values())
}

pub struct Grants {
    rbac: Rbac,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Written {
    #[serde(default)]
    rules: Vec<PolicyRule>,
    role_ref: Option<RoleRef>,
    #[serde(default)]
    subjects: Vec<Subject>,
    /// As OpenShift's older bindings name them.
    #[serde(default)]
    user_names: Vec<String>,
    #[serde(default)]
    group_names: Vec<String>,
}

impl Grants {
    pub fn new(examination: &mut Examination, left_out: &[SourceId]) -> Self {
        let mut grants = Self { rbac: Rbac::default() };
        if has_defaults(examination, kinds::CLUSTER_BINDING) {
            grants.rbac.roles.insert((String::new(), "cluster-admin".into()), Names::All);
            for default in default_constraint_roles() {
                Written::deserialize(&default)
                    .into_iter()
                    .for_each(|it| grants.add("", text(&default["metadata"]["name"]), it));
            }
        }
        let inventory = examination.inventory;
        for kind in kinds::RBAC {
            if inventory.is_refused(kind) {
                examination
                    .skip(Rule::SccRefused, format!("grants may be missed, since {}", inventory.why_missing(kind)));
            }
            for object in inventory.all(kind).iter().filter(|it| !left_out.contains(&it.place.source)) {
                let Some(written) = examination.typed(object, "", &object.body()) else { continue };
                let namespace =
                    if kinds::CLUSTER_SCOPED.contains(&kind) { "" } else { examination.namespace_of(object) };
                grants.add(namespace, &object.name, written);
            }
        }
        // Most bindings are about other things, and each would be searched for every template.
        let Rbac { roles, bindings } = &mut grants.rbac;
        bindings.retain(|_, binding| roles.contains_key(binding.role()));
        grants
    }

    fn add(&mut self, namespace: &str, name: &str, mut written: Written) {
        for (kind, names) in [("User", &written.user_names), ("Group", &written.group_names)] {
            let subject = |name: &String| Subject { kind: kind.into(), name: name.clone(), ..Subject::default() };
            written.subjects.extend(names.iter().map(subject));
        }
        // Those leave out the kind of a ClusterRole.
        written
            .role_ref
            .iter_mut()
            .filter(|role| role.kind.is_empty())
            .for_each(|role| role.kind = "ClusterRole".into());
        let key = (namespace.to_owned(), name.to_owned());
        match (written.role_ref, Action::USE_SCC.allowed_by(&written.rules)) {
            (Some(role), _) => drop(self.rbac.bindings.insert(key, Binding::new(namespace, role, written.subjects))),
            (None, Some(names)) => drop(self.rbac.roles.insert(key, names)),
            (None, None) => drop(self.rbac.roles.remove(&key)),
        }
    }

    /// The SCCs that `user` may use, with those that OLM would grant for a bundle.
    pub fn usable(&self, user: &User, namespace: &str, maker: &Maker) -> Names {
        let install = &maker.body["spec"]["install"]["spec"];
        let permissions = items(&install["permissions"]).iter().chain(items(&install["clusterPermissions"]));
        let is_own = |entry: &&Value| User::service_account(namespace, text(&entry["serviceAccountName"])) == *user;
        let rules = permissions.filter(is_own).flat_map(|entry| items(&entry["rules"]));
        let rules = Vec::from_iter(rules.filter_map(|rule| PolicyRule::deserialize(rule).ok()));
        self.rbac
            .allowed(user, namespace)
            .and(&Action::USE_SCC.allowed_by(&rules).unwrap_or(Names::Only(BTreeSet::new())))
    }
}
