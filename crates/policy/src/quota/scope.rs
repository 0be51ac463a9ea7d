//! Which objects of its namespaces a quota is about.

use garboard_api::selector::meets;
use k8s_openapi::api::core::v1::{ResourceQuotaSpec, ScopedResourceSelectorRequirement as Requirement};

/// What scopes can ask about an object.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Traits {
    Pod { has_deadline: bool, is_best_effort: bool, looks_across_namespaces: bool, priority_class: Option<String> },
    Claim { attributes_classes: Vec<String> },
    Other,
}

/// A quota's `scopes` and `scopeSelector`, all of which an object has to meet.
#[derive(Clone, Debug)]
pub(super) struct Scopes(Vec<Requirement>);

impl Scopes {
    pub(super) fn of(spec: &ResourceQuotaSpec) -> Self {
        let exists = |name: &String| Requirement { scope_name: name.clone(), operator: "Exists".into(), values: None };
        let selected = spec.scope_selector.iter().flat_map(|selector| selector.match_expressions.iter().flatten());
        Self(spec.scopes.iter().flatten().map(exists).chain(selected.cloned()).collect())
    }

    pub(super) fn names(&self, scope: &str) -> bool {
        self.0.iter().any(|requirement| requirement.scope_name == scope)
    }

    pub(super) fn include(&self, traits: &Traits) -> bool {
        self.0.iter().all(|requirement| is_met(requirement, traits))
    }
}

fn is_met(requirement: &Requirement, traits: &Traits) -> bool {
    let accepts = |value: Option<&str>| meets(value, &requirement.operator, requirement.values.as_deref());
    match (requirement.scope_name.as_str(), traits) {
        ("Terminating", Traits::Pod { has_deadline, .. }) => *has_deadline,
        ("NotTerminating", Traits::Pod { has_deadline, .. }) => !has_deadline,
        ("BestEffort", Traits::Pod { is_best_effort, .. }) => *is_best_effort,
        ("NotBestEffort", Traits::Pod { is_best_effort, .. }) => !is_best_effort,
        ("CrossNamespacePodAffinity", Traits::Pod { looks_across_namespaces, .. }) => *looks_across_namespaces,
        ("PriorityClass", Traits::Pod { priority_class, .. }) => accepts(priority_class.as_deref()),
        ("VolumeAttributesClass", Traits::Claim { attributes_classes: classes }) => {
            classes.iter().any(|class| accepts(Some(class))) || classes.is_empty() && accepts(None)
        }
        _ => false,
    }
}
