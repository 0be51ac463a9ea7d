//! Which mirrors hold a repository's images, by the rules of OpenShift's mirror sets.

use std::collections::BTreeMap;

use super::name::below;
use super::{NameError, Registry, Repository, order};

/// How an image is named in a pull.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PullKind {
    /// As ImageDigestMirrorSet covers.
    ByDigest,
    /// As ImageTagMirrorSet covers.
    ByTag,
}

/// Whether the source may be tried after its mirrors.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SourcePolicy {
    /// It may.
    AllowContacting,
    /// It may not, for either kind of pull.
    NeverContact,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Scope {
    /// Every host that ends in this, which starts with a dot.
    Subdomains(String),
    /// A registry or a path in it, with the whole as text.
    Prefix(Registry, String),
}

impl Scope {
    fn parse(text: &str) -> Result<Self, NameError> {
        match text.strip_prefix("*.") {
            Some(domain) if domain.parse::<Registry>()?.host() == domain => Ok(Self::Subdomains(format!(".{domain}"))),
            _ => Ok(Self::Prefix(registry_of(text)?, text.to_owned())),
        }
    }

    /// The part of the repository's name that a mirror keeps, if it is in this scope.
    fn remainder(&self, repository: &Repository) -> Option<String> {
        match self {
            Self::Subdomains(domain) => {
                repository.registry().host().ends_with(domain).then(|| format!("/{}", repository.path()))
            }
            Self::Prefix(_, prefix) => below(&repository.to_string(), prefix).map(str::to_owned),
        }
    }

    /// Orders scopes that hold the same repository.
    fn specificity(&self) -> (bool, usize) {
        match self {
            Self::Subdomains(domain) => (false, domain.len()),
            Self::Prefix(_, prefix) => (true, prefix.len()),
        }
    }
}

/// The registry of `host[:port][/path]`, all of which is checked.
fn registry_of(prefix: &str) -> Result<Registry, NameError> {
    if prefix.contains('/') { Ok(prefix.parse::<Repository>()?.registry().clone()) } else { prefix.parse() }
}

/// One entry of a mirror set.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MirrorRule {
    kind: PullKind,
    source: String,
    scope: Scope,
    mirrors: Vec<String>,
    policy: SourcePolicy,
}

impl MirrorRule {
    /// `source` is a registry, a path in one, or `*.domain`. Each of `mirrors` takes its place, in that order.
    pub fn new(kind: PullKind, source: &str, mirrors: &[String], policy: SourcePolicy) -> Result<Self, NameError> {
        mirrors.iter().try_for_each(|mirror| registry_of(mirror).map(drop))?;
        Ok(Self { kind, source: source.to_owned(), scope: Scope::parse(source)?, mirrors: mirrors.to_vec(), policy })
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
struct Merged {
    by_digest: Vec<String>,
    by_tag: Vec<String>,
    forbids_source: bool,
}

/// All rules, merged by source.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Mirrors(BTreeMap<Scope, Merged>);

impl Mirrors {
    /// Merges `rules`, whose order does not matter. As in OpenShift, one with no mirror but its source has no effect.
    pub fn new<'a>(rules: impl IntoIterator<Item = &'a MirrorRule>) -> Self {
        let mut by_scope: BTreeMap<&Scope, Vec<&MirrorRule>> = BTreeMap::new();
        for rule in rules.into_iter().filter(|rule| rule.mirrors.iter().any(|mirror| *mirror != rule.source)) {
            by_scope.entry(&rule.scope).or_default().push(rule);
        }
        Self(by_scope.into_iter().map(|(scope, rules)| (scope.clone(), merge(&rules))).collect())
    }

    /// Only the most specific source counts, even if it has no mirrors for the kind of pull at hand.
    fn most_specific(&self, repository: &Repository) -> Option<(&Merged, String)> {
        let matches = self.0.iter().filter_map(|(scope, merged)| Some((scope, merged, scope.remainder(repository)?)));
        matches.max_by_key(|(scope, ..)| scope.specificity()).map(|(_, merged, remainder)| (merged, remainder))
    }

    /// Where to look before the source, in order.
    pub fn of(&self, repository: &Repository, kind: PullKind) -> Vec<Repository> {
        let Some((merged, remainder)) = self.most_specific(repository) else { return Vec::new() };
        let prefixes = if kind == PullKind::ByDigest { &merged.by_digest } else { &merged.by_tag };
        // A bare registry in place of a whole repository names nothing.
        let mirrors = prefixes.iter().filter_map(|prefix| format!("{prefix}{remainder}").parse().ok());
        mirrors.filter(|mirror| !merged.forbids_source || mirror != repository).collect()
    }

    /// Whether `repository` itself must never be contacted.
    pub fn forbids(&self, repository: &Repository) -> bool {
        self.most_specific(repository).is_some_and(|(merged, _)| merged.forbids_source)
    }

    /// Whether a source that names `registry` must never be contacted.
    pub fn forbids_part_of(&self, registry: &Registry) -> bool {
        self.forbidden().any(|scope| matches!(scope, Scope::Prefix(named, _) if named == registry))
    }

    /// Whether a wildcard source must never be contacted.
    pub fn forbids_a_wildcard(&self) -> bool {
        self.forbidden().any(|scope| matches!(scope, Scope::Subdomains(_)))
    }

    fn forbidden(&self) -> impl Iterator<Item = &Scope> {
        self.0.iter().filter(|(_, merged)| merged.forbids_source).map(|(scope, _)| scope)
    }

    /// The registries that are named outright, as a source or as a mirror. Some may come twice.
    pub fn registries(&self) -> impl Iterator<Item = Registry> {
        self.0.iter().flat_map(|(scope, merged)| {
            let source = if let Scope::Prefix(registry, _) = scope { Some(registry.clone()) } else { None };
            merged.by_digest.iter().chain(&merged.by_tag).filter_map(|mirror| registry_of(mirror).ok()).chain(source)
        })
    }
}

/// Merges the rules of one source.
fn merge(rules: &[&MirrorRule]) -> Merged {
    let of_kind = |kind| {
        let rules: Vec<_> = rules.iter().filter(|rule| rule.kind == kind).collect();
        // A source may be listed among its mirrors. The rules that leave it out want it last.
        let source = rules.iter().find(|rule| rule.mirrors.contains(&rule.source)).map(|rule| rule.source.as_str());
        let lists = rules.iter().map(|rule| {
            let last = source.filter(|_| !rule.mirrors.contains(&rule.source));
            rule.mirrors.iter().map(String::as_str).chain(last).collect()
        });
        let mut order = order::merge(&lists.collect::<Vec<_>>());
        order.pop_if(|last| Some(*last) == source);
        order.into_iter().map(str::to_owned).collect()
    };
    Merged {
        by_digest: of_kind(PullKind::ByDigest),
        by_tag: of_kind(PullKind::ByTag),
        forbids_source: rules.iter().any(|rule| rule.policy == SourcePolicy::NeverContact),
    }
}

#[cfg(test)]
mod tests;
