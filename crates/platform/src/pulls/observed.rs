//! What the cluster's objects say about pulls.

use std::collections::{BTreeMap, BTreeSet};

use garboard_api::config::ImageMirrors;
use garboard_cluster::cache::Key;
use garboard_images::registry::{Access, AuthFile, MirrorRule, Mirrors, PullKind, SourcePolicy, Trust};
use k8s_openapi::ByteString;
use serde_json::Value;

/// Where the pull secret and the CA bundles are.
pub const NAMESPACE: &str = "openshift-config";
pub(super) const PULL_SECRET: &str = "pull-secret";
pub(super) const PULL_SECRET_KEY: &str = ".dockerconfigjson";
const USER_BUNDLE: &str = "user-ca-bundle";
pub(super) const BUNDLE_KEY: &str = "ca-bundle.crt";

/// A mirror set's entries, or why it cannot be read.
pub(super) type MirrorSet = Result<Vec<ImageMirrors>, String>;

/// The parts of the API's objects that matter. It has no `Debug`, which would show the pull secret.
#[derive(Clone, Default)]
pub struct Observed {
    /// ImageDigestMirrorSets.
    pub digest_sets: BTreeMap<Key, MirrorSet>,
    /// ImageTagMirrorSets.
    pub tag_sets: BTreeMap<Key, MirrorSet>,
    /// At most one.
    pub pull_secret: BTreeMap<Key, Vec<u8>>,
    /// At most one: the name of the ConfigMap that Proxy trusts.
    pub trusted_name: BTreeMap<Key, String>,
    /// Each ConfigMap of the namespace, with its bundle or with nothing.
    pub bundles: BTreeMap<Key, String>,
}

impl Observed {
    /// Takes in an object that is in a file and not in a cluster. Other kinds are passed over.
    pub fn add(&mut self, object: &Value) {
        let [namespace, name] = ["namespace", "name"].map(|key| object["metadata"][key].as_str().unwrap_or_default());
        // Files may well repeat a name.
        let (key, set_key) = (
            (namespace.into(), name.into()),
            ((self.digest_sets.len() + self.tag_sets.len()).to_string(), name.into()),
        );
        let entries =
            |field: &str| serde_json::from_value(object["spec"][field].clone()).map_err(|error| error.to_string());
        match object["kind"].as_str().unwrap_or_default() {
            "ImageDigestMirrorSet" => drop(self.digest_sets.insert(set_key, entries("imageDigestMirrors"))),
            "ImageContentSourcePolicy" => drop(self.digest_sets.insert(set_key, entries("repositoryDigestMirrors"))),
            "ImageTagMirrorSet" => drop(self.tag_sets.insert(set_key, entries("imageTagMirrors"))),
            "Secret" if (namespace, name) == (NAMESPACE, PULL_SECRET) => {
                let content = serde_json::from_value::<ByteString>(object["data"][PULL_SECRET_KEY].clone());
                self.pull_secret.insert(key, content.unwrap_or_default().0);
            }
            "ConfigMap" if (namespace, name) == (NAMESPACE, USER_BUNDLE) => {
                self.bundles.insert(key, object["data"][BUNDLE_KEY].as_str().unwrap_or_default().into());
            }
            _ => {}
        }
    }

    /// All that is usable, with a warning for each thing that is not.
    pub fn access(&self) -> (Access, BTreeSet<String>) {
        let mut warnings = BTreeSet::new();
        let access = Access {
            mirrors: mirrors(self, &mut warnings),
            auth: auth(self, &mut warnings),
            trust: trust(self, &mut warnings),
            insecure: false,
        };
        (access, warnings)
    }
}

fn mirrors(observed: &Observed, warnings: &mut BTreeSet<String>) -> Mirrors {
    let mut rules = Vec::new();
    for (object, kind, sets) in [
        ("ImageDigestMirrorSet", PullKind::ByDigest, &observed.digest_sets),
        ("ImageTagMirrorSet", PullKind::ByTag, &observed.tag_sets),
    ] {
        for ((_, name), set) in sets {
            let mut warn = |part: &str, cause: &dyn std::fmt::Display| {
                warnings.insert(format!("{object} {name}: {part} is ignored until you correct it: {cause}"));
            };
            for entry in set.as_deref().inspect_err(|cause| warn("it", cause)).unwrap_or_default() {
                let policy = match entry.mirror_source_policy.as_deref() {
                    Some("NeverContactSource") => SourcePolicy::NeverContact,
                    _ => SourcePolicy::AllowContacting,
                };
                let rule = MirrorRule::new(kind, &entry.source, &entry.mirrors, policy);
                rules.extend(rule.inspect_err(|cause| warn("an entry", cause)));
            }
        }
    }
    Mirrors::new(&rules)
}

fn auth(observed: &Observed, warnings: &mut BTreeSet<String>) -> AuthFile {
    let (auth, problems) = observed.pull_secret.values().next().map(|bytes| AuthFile::parse(bytes)).unwrap_or_default();
    let warning = |problem| format!("Secret {NAMESPACE}/{PULL_SECRET}, key {PULL_SECRET_KEY}: {problem}");
    warnings.extend(problems.into_iter().map(warning));
    auth
}

fn trust(observed: &Observed, warnings: &mut BTreeSet<String>) -> Trust {
    let mut trust = Trust::default();
    let named = observed.trusted_name.values().next().map(String::as_str).filter(|name| !name.is_empty());
    for name in [USER_BUNDLE].into_iter().chain(named) {
        warnings.extend(match observed.bundles.get(&(NAMESPACE.to_owned(), name.to_owned())) {
            Some(bundle) => (!trust.add(bundle)).then(|| {
                format!("ConfigMap {NAMESPACE}/{name}: a certificate is missing or damaged; put PEM under {BUNDLE_KEY}")
            }),
            None => (named == Some(name))
                .then(|| format!("Proxy cluster: trustedCA names {name:?}; create that ConfigMap in {NAMESPACE}")),
        });
    }
    trust
}
