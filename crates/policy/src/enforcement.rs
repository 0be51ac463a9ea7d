//! In which namespaces an installed Garboard enforces its policy, and in which it only reports.

use std::collections::{BTreeMap, BTreeSet};

pub use garboard_api::names::is_dns_label as is_namespace_name;
use serde_json::{Value, json};

/// The ConfigMap, in Garboard's namespace, that holds a [`Scope`] among an installation's settings.
pub const CONFIG_MAP: &str = "installation";
/// The label of a ConfigMap that is created as a dry run, to learn whether the API server calls the webhooks.
pub const PROBE_LABEL: &str = "install.garboard.internal/probe";
/// What the webhooks answer to that.
pub const PROBE_ANSWER: &str = "the rules are in force";

const ENFORCE: &str = "enforce";
const EXEMPT: &str = "exempt";
const ALL: &str = "*";

/// Every namespace that is neither enforced nor exempt is audited. By default that is all of them.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Scope {
    /// Whether all but the exempt are enforced.
    pub enforces_all: bool,
    /// Otherwise, those that are.
    pub enforced: BTreeSet<String>,
    /// Those that are neither enforced nor audited.
    pub exempt: BTreeSet<String>,
}

impl Scope {
    /// Enforcement without exception.
    pub fn everywhere() -> Self {
        Self { enforces_all: true, ..Self::default() }
    }

    /// From a ConfigMap's data. A word that no namespace could have as its name is left out, since the API server
    /// would refuse the whole webhook configuration for it.
    pub fn read(data: &BTreeMap<String, String>) -> Self {
        let words = |key: &str| data.get(key).into_iter().flat_map(|text| text.split([',', ' ', '\t', '\r', '\n']));
        let names = |key| words(key).filter(|word| is_namespace_name(word)).map(String::from).collect();
        let enforces_all = words(ENFORCE).any(|word| word == ALL);
        let enforced = if enforces_all { BTreeSet::new() } else { names(ENFORCE) };
        Self { enforces_all, enforced, exempt: names(EXEMPT) }
    }

    /// What [`Self::read`] reads.
    pub fn data(&self) -> BTreeMap<String, String> {
        let list = |names: &BTreeSet<String>| Vec::from_iter(names.iter().cloned()).join(",");
        let enforced = if self.enforces_all { ALL.into() } else { list(&self.enforced) };
        [(ENFORCE.into(), enforced), (EXEMPT.into(), list(&self.exempt))].into()
    }

    /// Whether it enforces in a namespace, unless that is exempt by its name or its labels.
    pub fn enforces(&self, namespace: &str) -> bool {
        (self.enforces_all || self.enforced.contains(namespace)) && !self.exempt.contains(namespace)
    }

    /// Whether it enforces anywhere.
    pub fn enforces_any(&self) -> bool {
        self.enforces_all || !self.enforced.is_subset(&self.exempt)
    }

    /// The scope that enforces wherever this or `other` does, and otherwise is `other`.
    pub fn on_the_way_to(&self, other: &Self) -> Self {
        let enforces = |name: &&String| self.enforces(name) || other.enforces(name);
        if self.enforces_all || other.enforces_all {
            let exempt = self.exempt.union(&other.exempt).filter(|name| !enforces(name)).cloned().collect();
            return Self { exempt, ..Self::everywhere() };
        }
        let enforced = BTreeSet::from_iter(self.enforced.union(&other.enforced).filter(enforces).cloned());
        Self { enforces_all: false, exempt: &other.exempt - &enforced, enforced }
    }

    /// The terms of a namespace selector for where it enforces, if it does anywhere.
    pub fn enforcing(&self) -> Option<Vec<Value>> {
        let terms = term("In", &self.enforced).into_iter().chain(term("NotIn", &self.exempt));
        self.enforces_any().then(|| terms.collect())
    }

    /// The same for where it audits.
    pub fn auditing(&self) -> Option<Vec<Value>> {
        (!self.enforces_all).then(|| Vec::from_iter(term("NotIn", &(&self.enforced | &self.exempt))))
    }
}

fn term(operator: &str, names: &BTreeSet<String>) -> Option<Value> {
    (!names.is_empty()).then(|| json!({ "key": "kubernetes.io/metadata.name", "operator": operator, "values": names }))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn scope(enforce: &str, exempt: &str) -> Scope {
        Scope::read(&[(ENFORCE.into(), enforce.into()), (EXEMPT.into(), exempt.into())].into())
    }

    fn all() -> impl Iterator<Item = Scope> {
        ["", "a", "a,b", "*"].into_iter().flat_map(|enforce| ["", "a", "b c"].map(|exempt| scope(enforce, exempt)))
    }

    fn selects(terms: Option<Vec<Value>>, name: &str) -> bool {
        let holds =
            |term: &Value| term["values"].as_array().unwrap().contains(&name.into()) == (term["operator"] == "In");
        terms.is_some_and(|terms| terms.iter().all(holds))
    }

    #[test]
    fn each_namespace_is_enforced_audited_or_exempt() {
        for (scope, name) in all().flat_map(|scope| ["a", "b", "c", "d"].map(|name| (scope.clone(), name))) {
            let found =
                [selects(scope.enforcing(), name), selects(scope.auditing(), name), scope.exempt.contains(name)];
            assert_eq!(
                (found[0], found.iter().filter(|it| **it).count()),
                (scope.enforces(name), 1),
                "{scope:?} {name}"
            );
            assert_eq!(Scope::read(&scope.data()), scope);
        }
    }

    #[test]
    fn the_way_between_two_scopes_enforces_where_either_does() {
        for (from, to) in all().flat_map(|from| all().map(move |to| (from.clone(), to))) {
            for name in ["a", "b", "c", "d"] {
                assert_eq!(from.on_the_way_to(&to).enforces(name), from.enforces(name) || to.enforces(name));
            }
        }
    }

    #[test]
    fn what_cannot_be_a_namespace_is_left_out() {
        assert_eq!(scope("a,\r\nB, it's,-", ""), scope("a", ""));
    }
}
