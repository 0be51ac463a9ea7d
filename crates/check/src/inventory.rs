//! All that was given, reduced to what rules read.

mod read;
mod release;
mod trim;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use garboard_api::yaml::Extent;
use garboard_release::install_config::InstallConfig;
use serde_json::Value;

pub use self::release::GivenRelease;
use crate::field::{Path, items, text};
use crate::kinds::{self, Listed};
use crate::{Finding, Rule, Subject, template};

/// The most objects that are kept. Events and most custom resources of a cluster are not.
pub const MAX_OBJECTS: usize = 500_000;
/// The most that their kept fields may take.
const MAX_KEPT_BYTES: usize = 512 << 20;

/// Tells one file, or one stream, from the others.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct SourceId(usize);

/// What kind of text an object came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Origin {
    /// A manifest of a release.
    Release,
    /// A running cluster.
    Live,
    /// A file, as it is written.
    Written,
    /// What Helm or Kustomize made of the file that is named.
    Rendered,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Place {
    pub source: SourceId,
    pub extent: Extent,
    /// From the value at `extent` to the object, if that is nested in a list or a Template.
    pub within: Path,
}

pub struct Object {
    /// `Kind.group`.
    pub kind: Arc<str>,
    /// Not a `Box`: an empty one points nowhere, and with AVX-512 that makes glibc's `memcmp` very slow.
    pub namespace: Arc<str>,
    pub name: Box<str>,
    /// Whether it was read from a cluster, as opposed to being meant for one.
    pub is_stored: bool,
    pub origin: Origin,
    pub place: Place,
    /// As text, it takes a tenth of the memory of a `Value`.
    json: Box<str>,
}

impl Object {
    pub fn body(&self) -> Value {
        serde_json::from_str(&self.json).unwrap_or_default()
    }

    /// A quick way to pass over most objects without reading them.
    pub fn may_hold(&self, word: &str) -> bool {
        self.json.contains(word)
    }

    pub fn subject(&self) -> Subject {
        let kind = kinds::split(&self.kind).0.into();
        Subject { kind, namespace: self.namespace.to_string(), name: self.name.to_string() }
    }
}

/// The objects of one kind.
#[derive(Default)]
struct Shelf {
    /// Once settled, sorted by namespace and name. Of several with one name, the last is the one that would count.
    objects: Vec<Object>,
    /// Whether a cluster's objects of this kind were gathered, even if there were none.
    is_gathered: bool,
    /// Whether a running cluster listed them all.
    is_complete: bool,
}

/// Objects from files, releases and a running cluster.
#[derive(Default)]
pub struct Inventory {
    shelves: BTreeMap<Arc<str>, Shelf>,
    sources: Vec<String>,
    /// The kinds that a running cluster would not list, with why.
    unlisted: BTreeMap<&'static str, String>,
    unserved: BTreeSet<&'static str>,
    pub(crate) install_config: Option<InstallConfig>,
    pub(crate) releases: Vec<GivenRelease>,
    /// What is wrong with the input itself.
    pub(crate) faults: Vec<Finding>,
    pub(crate) objects_seen: usize,
    kept: (usize, usize),
}

impl Inventory {
    /// The namespace and name of each ConfigMap whose data rules read.
    pub const CONFIG_MAPS: [(&str, &str); 3] = kinds::READ_CONFIG_MAPS;

    /// Records that something could not be read. `problem` is a cause, a semicolon and a next step.
    pub fn unreadable(&mut self, name: &str, problem: &str) {
        self.faults.push(Finding::of_file(Rule::Unreadable, Some(name), None, problem));
    }

    /// Whether there is neither anything to check nor anything to report.
    pub fn is_empty(&self) -> bool {
        let has_list = self.shelves.values().any(|shelf| shelf.is_gathered);
        self.objects_seen == 0 && !has_list && self.faults.is_empty()
    }

    /// Whether a limit has been passed, so that it is no use to read on.
    pub fn is_full(&self) -> bool {
        self.kept.0 >= MAX_OBJECTS || self.kept.1 >= MAX_KEPT_BYTES
    }

    /// Takes one object of a running cluster.
    pub fn add_live(&mut self, kind: &str, object: Value) {
        let place = Place { source: SourceId(usize::MAX), extent: Extent::default(), within: Path::default() };
        let metadata = &object["metadata"];
        // A list of metadata has a name for it, and its data is fetched apart.
        if kind == kinds::CONFIG_MAP
            && object.get("kind").is_none_or(|kind| kind != "ConfigMap")
            && Self::CONFIG_MAPS.contains(&(text(&metadata["namespace"]), text(&metadata["name"])))
        {
            return;
        }
        self.objects_seen += 1;
        self.keep(kind, object, Origin::Live, place, true);
    }

    /// Notes that a running cluster has given all its objects of a kind.
    pub fn listed(&mut self, listed: &Listed, is_served: bool) {
        let shelf = self.shelf(listed.kind).1;
        (shelf.is_gathered, shelf.is_complete) = (true, true);
        self.unserved.extend((!is_served).then_some(listed.kind));
    }

    /// Notes that it has not, and why.
    pub fn not_listed(&mut self, listed: &Listed, why: String) {
        self.unlisted.insert(listed.kind, why);
    }

    /// Whether some quota limits the number of objects of that kind.
    pub fn counts(&self, listed: &Listed) -> bool {
        let names = [listed.resource.to_owned(), format!("count/{}", listed.resource)];
        let quotas = self.all(kinds::QUOTA).iter().chain(self.all(kinds::CLUSTER_QUOTA));
        quotas.into_iter().any(|quota| names.iter().any(|name| quota.may_hold(&format!("\"{name}\""))))
    }

    fn shelf(&mut self, kind: &str) -> (Arc<str>, &mut Shelf) {
        let key = self.shelves.get_key_value(kind).map_or_else(|| kind.into(), |(key, _)| Arc::clone(key));
        (Arc::clone(&key), self.shelves.entry(key).or_default())
    }

    fn keep(&mut self, kind: &str, mut body: Value, origin: Origin, place: Place, is_stored: bool) {
        if self.is_full() {
            return;
        }
        let metadata = &body["metadata"];
        let name = metadata.get("name").filter(|name| !name.is_null()).unwrap_or(&metadata["generateName"]);
        let (namespace, name): (Box<str>, Box<str>) = (name_text(&metadata["namespace"]), name_text(name));
        // Charts often give one to every object, and the API server ignores it.
        let namespace = if kinds::CLUSTER_SCOPED.contains(&kind) { Arc::from("") } else { Arc::from(namespace) };
        if !trim::trim(kind, (&namespace, &name), is_stored, &mut body) {
            return;
        }
        let json: Box<str> = serde_json::to_string(&body).unwrap_or_default().as_str().into();
        self.kept = (self.kept.0 + 1, self.kept.1 + json.len() + namespace.len() + name.len());
        let (kind, shelf) = self.shelf(kind);
        shelf.is_gathered |= is_stored;
        shelf.objects.push(Object { kind, namespace, name, is_stored, origin, place, json });
        if self.is_full() {
            let limits = format!("{MAX_OBJECTS} objects or {} MiB of their fields", MAX_KEPT_BYTES >> 20);
            let problem = format!("the input has more than {limits}, and the rest was not read; check it in parts");
            self.faults.push(Finding::of_file(Rule::Unreadable, None, None, &problem));
        }
    }

    /// Sorts the objects, and drops the second copy that a must-gather has of many.
    pub(crate) fn settle(&mut self) {
        // Not `of_cluster`, which gives one object of each name: every cluster's is called `version`.
        let stored = self.all(kinds::VERSION).iter().filter(|version| version.is_stored);
        let versions = stored.map(|version| version.body()["spec"]["clusterID"].take());
        let clusters = BTreeSet::from_iter(versions.filter_map(|id| id.as_str().map(String::from)));
        if clusters.len() > 1 {
            let problem = format!("the input mixes {} clusters; check each by itself", clusters.len());
            self.faults.push(Finding::of_file(Rule::DoubtfulInput, None, None, &problem));
        }
        for (kind, shelf) in &mut self.shelves {
            fn order(it: &Object) -> impl Ord {
                (
                    &it.namespace,
                    &it.name,
                    it.origin != Origin::Release,
                    !it.is_stored,
                    it.place.source,
                    it.place.extent.line,
                )
            }
            shelf.objects.sort_unstable_by(|first, second| order(first).cmp(&order(second)));
            // Two exports of one workload may each deserve a verdict.
            let may_differ = **kind != *kinds::POD && template::is_usual_kind(kind);
            shelf.objects.dedup_by(|later, earlier| {
                let is_same = later.namespace == earlier.namespace && later.name == earlier.name;
                is_same && later.is_stored && earlier.is_stored && (!may_differ || later.json == earlier.json)
            });
        }
    }

    pub(crate) fn file(&self, source: SourceId) -> Option<&str> {
        self.sources.get(source.0).map(String::as_str)
    }

    pub(crate) fn everything(&self) -> impl Iterator<Item = &Object> {
        self.shelves.values().flat_map(|shelf| &shelf.objects)
    }

    pub(crate) fn all(&self, kind: &str) -> &[Object] {
        self.shelves.get(kind).map_or(&[], |shelf| &shelf.objects)
    }

    /// Those that were read from a cluster.
    pub(crate) fn stored(&self, kind: &str) -> impl Iterator<Item = &Object> + use<'_> {
        self.all(kind).iter().filter(|object| object.is_stored)
    }

    /// Those that a cluster has or is about to get, each once. A release's are only what it could get.
    pub(crate) fn of_cluster(&self, kind: &str) -> impl Iterator<Item = &Object> + use<'_> {
        let namesakes = self.all(kind).chunk_by(|a, b| a.namespace == b.namespace && a.name == b.name);
        let chosen = namesakes.filter_map(|same| same.iter().find(|object| object.is_stored).or(same.last()));
        chosen.filter(|object| object.origin != Origin::Release)
    }

    pub(crate) fn within(&self, kind: &str, namespace: &str) -> &[Object] {
        let all = self.all(kind);
        let rest = &all[all.partition_point(|object| *object.namespace < *namespace)..];
        &rest[..rest.partition_point(|object| *object.namespace == *namespace)]
    }

    pub(crate) fn named(&self, kind: &str, namespace: &str, name: &str) -> &[Object] {
        let all = self.within(kind, namespace);
        let rest = &all[all.partition_point(|object| *object.name < *name)..];
        &rest[..rest.partition_point(|object| *object.name == *name)]
    }

    pub(crate) fn is_gathered(&self, kind: &str) -> bool {
        self.shelves.get(kind).is_some_and(|shelf| shelf.is_gathered)
    }

    pub(crate) fn is_complete(&self, kind: &str) -> bool {
        self.shelves.get(kind).is_some_and(|shelf| shelf.is_complete)
    }

    /// Whether there is more sign of a cluster than a field that an export has left in a manifest.
    pub(crate) fn has_cluster(&self) -> bool {
        let telling = [kinds::VERSION, kinds::NODE, kinds::CRD, kinds::CSR, kinds::POOL];
        telling.iter().any(|kind| self.is_gathered(kind))
            || self.stored(kinds::NAMESPACE).any(|it| it.may_hold(garboard_policy::namespace::UID_RANGE))
    }

    /// Whether a running cluster said that it has no such kind.
    pub(crate) fn is_unserved(&self, kind: &str) -> bool {
        self.unserved.contains(kind)
    }

    /// Whether a running cluster would not list it.
    pub(crate) fn is_refused(&self, kind: &str) -> bool {
        self.unlisted.contains_key(kind)
    }

    /// Why rules cannot have a cluster's objects of that kind.
    pub(crate) fn why_missing(&self, kind: &str) -> String {
        let name = kinds::split(kind).0;
        match self.unlisted.get(kind) {
            Some(why) => format!("the cluster did not list its {name} objects: {why}"),
            None => format!("the input has no {name} objects from a cluster"),
        }
    }

    /// The ClusterVersion, and its content.
    pub(crate) fn version(&self) -> Option<(&Object, Value)> {
        self.of_cluster(kinds::VERSION).last().map(|version| (version, version.body()))
    }

    /// Whether the control plane is on its way to another version.
    pub(crate) fn is_updating(&self) -> bool {
        let is_partial = |entry: &Value| text(&entry["state"]) == "Partial";
        self.version().is_some_and(|(_, version)| items(&version["status"]["history"]).first().is_some_and(is_partial))
    }
}

/// A name of digits alone reads as a number.
fn name_text(name: &Value) -> Box<str> {
    name.as_number().map_or_else(|| text(name).into(), |number| number.to_string().into())
}
