//! What has been installed, and what a further `install` makes of that.

use std::collections::{BTreeMap, BTreeSet};

use garboard_api::names::is_dns_name;
use garboard_policy::enforcement::{Scope, is_namespace_name};
use garboard_policy::namespace::EXEMPT_NAMES;
use garboard_release::VERSION;
use semver::Version;

use crate::{Feature, Features};

const FORMAT: u32 = 1;

/// All that the manifests are made from. The cluster keeps it in a ConfigMap.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Installation {
    /// Of the Garboard that made it.
    pub version: String,
    /// What is installed.
    pub features: Features,
    /// Garboard's image.
    pub image: String,
    /// The Secret that pulls it, or nothing.
    pub pull_secret: String,
    /// Of each process.
    pub replicas: u32,
    /// The kinds that quotas may count beside the usual ones, each as `RESOURCE` or `RESOURCE.GROUP`.
    pub counted: BTreeSet<String>,
    /// Whether `base` has a credential for static pods.
    pub has_static_base: bool,
    /// Where policy is enforced.
    pub scope: Scope,
}

/// What `install` was given. Whatever it was not stays as it is.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Wishes {
    /// In place of those that are installed.
    pub features: Option<Features>,
    /// Needed at first, and for each new version.
    pub image: Option<String>,
    /// Empty for none.
    pub pull_secret: Option<String>,
    /// Of each process.
    pub replicas: Option<u32>,
    /// In place of those that are counted.
    pub counted: Option<Vec<String>>,
    /// Whether a static pod is to be written.
    pub static_base: bool,
    /// Whether to start from enforcing nowhere.
    pub audit: bool,
    /// Whether to enforce in every namespace that is not exempt.
    pub enforce_all: bool,
    /// Whether an older version may take the place of a newer one.
    pub may_go_back: bool,
    /// Further namespaces to enforce in.
    pub enforce: Vec<String>,
    /// Further namespaces to leave alone.
    pub exempt: Vec<String>,
}

impl Installation {
    /// From the ConfigMap's data. Errors here are a cause and a next step.
    pub fn read(data: &BTreeMap<String, String>) -> Result<Self, String> {
        let text = |key: &str| data.get(key).cloned().unwrap_or_default();
        let damaged = |key: &str| format!("its {key} is damaged; correct that, or delete it and give every flag again");
        let format: u32 = text("format").parse().map_err(|_| damaged("format"))?;
        if format > FORMAT {
            return Err(format!("it has format {format}, and this Garboard reads up to {FORMAT}; use a newer one"));
        }
        Ok(Self {
            version: text("version"),
            features: text("features").parse().map_err(|_| damaged("list of features"))?,
            image: text("image"),
            pull_secret: text("pullSecret"),
            replicas: text("replicas").parse().map_err(|_| damaged("number of replicas"))?,
            counted: text("counted").split(',').filter(|kind| is_dns_name(kind)).map(String::from).collect(),
            has_static_base: text("staticBase") == "true",
            scope: Scope::read(data),
        })
    }

    pub(crate) fn data(&self) -> BTreeMap<String, String> {
        let own = [
            ("format", FORMAT.to_string()),
            ("version", self.version.clone()),
            ("features", self.features.to_string()),
            ("image", self.image.clone()),
            ("pullSecret", self.pull_secret.clone()),
            ("replicas", self.replicas.to_string()),
            ("counted", Vec::from_iter(self.counted.iter().cloned()).join(",")),
            ("staticBase", self.has_static_base.to_string()),
        ];
        own.into_iter().map(|(key, value)| (key.into(), value)).chain(self.scope.data()).collect()
    }

    pub(crate) fn first(features: Features, image: String) -> Self {
        Self {
            version: VERSION.into(),
            features,
            image,
            pull_secret: String::new(),
            replicas: 2,
            counted: BTreeSet::new(),
            has_static_base: false,
            scope: Scope::default(),
        }
    }

    /// What `wishes` make of the `stored` installation, if there is one.
    pub fn wished(stored: Option<&Self>, wishes: &Wishes) -> Result<Self, String> {
        wishes.check_names()?;
        let version = stored.map_or(VERSION, |stored| &stored.version);
        if !wishes.may_go_back && Version::parse(version).ok() > Version::parse(VERSION).ok() {
            return Err(format!(
                "Garboard {version} is installed, and this is {VERSION}; use that, or go back with --force"
            ));
        }
        let image = wishes.image.clone().or(stored.filter(|_| version == VERSION).map(|stored| stored.image.clone()));
        let image = image.ok_or_else(|| {
            format!("name the image of Garboard {VERSION} with --image; `garboard image build --push NAME` makes it")
        })?;
        let before = stored.cloned().unwrap_or_else(|| Self::first(Features::default(), String::new()));
        let mut after = Self {
            version: VERSION.into(),
            features: wishes.features.clone().unwrap_or(before.features),
            image,
            pull_secret: wishes.pull_secret.clone().unwrap_or(before.pull_secret),
            replicas: wishes.replicas.unwrap_or(before.replicas),
            counted: wishes.counted.as_ref().map_or(before.counted, |kinds| named(kinds).cloned().collect()),
            has_static_base: wishes.static_base || before.has_static_base,
            scope: wishes.scope(before.scope),
        };
        if !after.features.has(Feature::Policy) {
            if wishes.static_base || wishes.enforce_all || !wishes.enforce.is_empty() {
                return Err("enforcement and static pods are the policy feature's; add that to --features".into());
            }
            // Should the feature come back, it begins with an audit again.
            (after.scope, after.has_static_base) = (Scope { exempt: after.scope.exempt, ..Scope::default() }, false);
        }
        Ok(after)
    }
}

fn named(words: &[String]) -> impl Iterator<Item = &String> {
    words.iter().filter(|word| !word.is_empty())
}

impl Wishes {
    fn check_names(&self) -> Result<(), String> {
        let first = |names: &[String], is_wrong: &dyn Fn(&str) -> bool| names.iter().find(|it| is_wrong(it)).cloned();
        if let Some(name) = first(&[&self.enforce[..], &self.exempt].concat(), &|name| !is_namespace_name(name)) {
            return Err(format!("no namespace can be named {name:?}; use lower-case letters, digits and -"));
        }
        if let Some(name) = first(&self.enforce, &|name| EXEMPT_NAMES.contains(&name)) {
            return Err(format!("{name} is always exempt, as on OpenShift; move its workloads to another namespace"));
        }
        if let Some(name) = first(&self.enforce, &|name| self.exempt.iter().any(|exempt| exempt == name)) {
            return Err(format!("{name} cannot be both enforced and exempt; name it once"));
        }
        if let Some(kind) = named(self.counted.as_deref().unwrap_or_default()).find(|kind| !is_dns_name(kind)) {
            return Err(format!("{kind:?} is no kind; write it as secrets, or as widgets.example.com"));
        }
        match &self.pull_secret {
            Some(name) if !name.is_empty() && !is_dns_name(name) => {
                Err(format!("no Secret can be named {name:?}; name one in garboard-system, and not a file"))
            }
            _ => Ok(()),
        }
    }

    fn scope(&self, before: Scope) -> Scope {
        let Scope { mut enforces_all, mut enforced, mut exempt } =
            if self.audit { Scope { exempt: before.exempt, ..Scope::default() } } else { before };
        enforces_all |= self.enforce_all;
        exempt.retain(|name| !self.enforce.contains(name));
        exempt.extend(self.exempt.iter().cloned());
        enforced.extend(self.enforce.iter().cloned());
        enforced.retain(|name| !enforces_all && !exempt.contains(name));
        Scope { enforces_all, enforced, exempt }
    }
}
