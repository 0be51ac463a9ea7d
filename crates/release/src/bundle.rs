//! Manifests read from files, kept out of reach until a selection has judged them.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::Arc;

use garboard_api::yaml;
use serde_json::Value;

use crate::manifest::Manifest;
use crate::selection::{Exclusion, Selection};
use crate::{ObjectId, Source, digest};

/// A file's name within its folder, and its content.
#[derive(Clone, PartialEq, Eq)]
pub struct File {
    /// Relative to the folder that was read.
    pub name: String,
    /// As stored, in any encoding that the YAML reader takes.
    pub bytes: Vec<u8>,
}

impl File {
    /// Whether a file of this name holds manifests. Hidden files are editors' and archivers' litter.
    pub fn is_manifest(name: &str) -> bool {
        let name = name.rsplit('/').next().unwrap_or(name).to_ascii_lowercase();
        !name.starts_with('.') && [".yaml", ".yml", ".json"].iter().any(|ending| name.ends_with(ending))
    }

    /// JSON if the name says so, and otherwise YAML.
    pub(crate) fn of_objects(name: &str, objects: &[&Value]) -> Result<Self, LoadError> {
        let (write, between): (fn(&Value) -> _, _) = match name.to_ascii_lowercase().ends_with(".json") {
            true => (|object| Ok(format!("{object:#}\n")), ""),
            false => (|object| yaml::write(object), "---\n"),
        };
        let documents: Result<Vec<_>, _> = objects.iter().copied().map(write).collect();
        let documents = documents.map_err(|error| LoadError::new(name, None, error))?;
        Ok(Self { name: name.into(), bytes: documents.join(between).into() })
    }

    /// `wanted`, or if that is taken, the first of `STEM_2.ENDING` and so on that is not.
    pub(crate) fn free_name(wanted: &str, is_taken: impl Fn(&str) -> bool) -> String {
        let (stem, ending) = wanted.split_at(wanted.rfind('.').unwrap_or(wanted.len()));
        let mut names =
            [wanted.to_owned()].into_iter().chain((2_u64..).map(|number| format!("{stem}_{number}{ending}")));
        names.find(|name| !is_taken(name)).unwrap_or_default()
    }

    pub(crate) fn documents(&self) -> Result<Vec<yaml::Document>, LoadError> {
        yaml::read(&self.bytes).map_err(|error| LoadError::new(&self.name, error.line, &error))
    }
}

/// A fault in one of the files of a release or a folder of manifests.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub struct LoadError {
    /// The file at fault.
    pub file: String,
    /// Where in the file, if that is known.
    pub line: Option<usize>,
    /// The cause and the next step.
    pub message: String,
}

impl LoadError {
    pub(crate) fn new(file: &str, line: Option<usize>, message: impl fmt::Display) -> Self {
        Self { file: file.into(), line, message: message.to_string() }
    }
}

impl fmt::Display for LoadError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.line {
            Some(line) => write!(f, "{}:{line}: {}", self.file, self.message),
            None => write!(f, "{}: {}", self.file, self.message),
        }
    }
}

/// Manifests in load order.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Bundle {
    manifests: Vec<Arc<Manifest>>,
}

/// What a selection says of one manifest. An excluded one gives up its name and nothing more.
pub(crate) enum Verdict<'a> {
    Included(&'a Arc<Manifest>),
    Excluded { id: &'a ObjectId, file: &'a str, why: Exclusion },
}

impl Bundle {
    /// Reads the manifest files among `files`, in the order of their names.
    pub fn load(files: &[File]) -> Result<Self, LoadError> {
        let mut files: Vec<&File> = files.iter().filter(|file| File::is_manifest(&file.name)).collect();
        files.sort_by(|a, b| a.name.cmp(&b.name));
        let mut manifests = Vec::new();
        for file in files {
            let mut seen = BTreeSet::new();
            for document in file.documents()? {
                let fault = |message: String| LoadError::new(&file.name, Some(document.line), message);
                for body in list_items(document.value) {
                    let manifest = Manifest::new(&file.name, body).map_err(fault)?;
                    if !seen.insert(manifest.id().clone()) {
                        return Err(fault(format!("{} is in this file twice; remove one", manifest.id())));
                    }
                    manifests.push(Arc::new(manifest));
                }
            }
        }
        Ok(Self { manifests })
    }

    /// Objects that Garboard made itself, each with the file name to report.
    pub(crate) fn generated(objects: impl IntoIterator<Item = (String, Value)>) -> Result<Self, LoadError> {
        let manifest = |(file, body): (String, Value)| {
            Manifest::new(&file, body).map(Arc::new).map_err(|message| LoadError::new(&file, None, message))
        };
        Ok(Self { manifests: objects.into_iter().map(manifest).collect::<Result<_, _>>()? })
    }

    /// Whether it has manifests, and every one of them passes `test`.
    pub(crate) fn holds_only(&self, test: impl Fn(&Manifest) -> bool) -> bool {
        !self.manifests.is_empty() && self.manifests.iter().all(|manifest| test(manifest))
    }

    pub(crate) fn followed_by(mut self, other: Self) -> Self {
        self.manifests.extend(other.manifests);
        self
    }

    /// The same for the same objects in the same files, however the files were saved.
    pub(crate) fn digest(&self) -> String {
        let names: Value = self.manifests.iter().map(|manifest| manifest.file()).collect();
        digest::of(self.manifests.iter().map(|manifest| manifest.body()).chain([&names]))
    }

    pub(crate) fn judge<'a>(&'a self, selection: &'a Selection, source: Source) -> impl Iterator<Item = Verdict<'a>> {
        self.manifests.iter().map(move |manifest| match selection.judge(manifest, source) {
            Ok(()) => Verdict::Included(manifest),
            Err(why) => Verdict::Excluded { id: manifest.id(), file: manifest.file(), why },
        })
    }

    pub(crate) fn included<'a>(
        &'a self,
        selection: &'a Selection,
        source: Source,
    ) -> impl Iterator<Item = &'a Arc<Manifest>> {
        self.judge(selection, source).filter_map(|verdict| match verdict {
            Verdict::Included(manifest) => Some(manifest),
            Verdict::Excluded { .. } => None,
        })
    }

    /// The objects that only capabilities keep out of the cluster, with why.
    pub(crate) fn withheld<'a>(&'a self, selection: &'a Selection) -> BTreeMap<&'a ObjectId, Exclusion> {
        let withheld = self.judge(selection, Source::Cluster).filter_map(|verdict| match verdict {
            Verdict::Excluded { id, why: why @ Exclusion::Capabilities { .. }, .. } => Some((id, why)),
            _ => None,
        });
        let mut withheld: BTreeMap<_, _> = withheld.collect();
        self.included(selection, Source::Cluster).for_each(|manifest| drop(withheld.remove(manifest.id())));
        withheld
    }

    /// The manifests of one object, as data from which a selection is made.
    pub(crate) fn describing<'a>(&'a self, id: &'a ObjectId) -> impl Iterator<Item = &'a Manifest> {
        self.manifests.iter().map(Arc::as_ref).filter(move |manifest| manifest.id().is_named_by(id))
    }

    /// This bundle with each of `others` laid over the manifest of the same object, if it has one.
    pub(crate) fn overlaid<'a>(mut self, others: impl Iterator<Item = &'a Arc<Manifest>>) -> Self {
        for other in others {
            if let Some(manifest) = self.manifests.iter_mut().find(|manifest| manifest.id().is_named_by(other.id())) {
                *manifest = Arc::new(manifest.overlaid(other));
            }
        }
        self
    }
}

/// The objects in a document: itself, or the items of a list as `oc get -o yaml` writes one.
fn list_items(mut document: Value) -> Vec<Value> {
    let is_list = document["kind"].as_str().is_some_and(|kind| kind.ends_with("List"));
    match document.get_mut("items") {
        Some(Value::Array(items)) if is_list => std::mem::take(items),
        Some(Value::Null) if is_list => Vec::new(),
        _ => vec![document],
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::file;

    const MAP: &str = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a, namespace: demo}\n";

    fn error(text: &str) -> String {
        Bundle::load(&[file("m.yaml", text)]).unwrap_err().to_string()
    }

    #[test]
    fn files_load_in_name_order_and_litter_is_passed_over() {
        let list = "{kind: List, apiVersion: v1, items: [{apiVersion: v1, kind: Namespace, metadata: {name: demo}}]}";
        let files = [file("b.YML", MAP), file("a.yaml", list), file("._a.yaml", "\0\x05"), file("README.md", "{")];
        let ids: Vec<_> = Bundle::load(&files).unwrap().manifests.iter().map(|m| m.id().to_string()).collect();
        assert_eq!(ids, [r#"Namespace "demo""#, r#"ConfigMap "demo/a""#]);
    }

    #[test]
    fn an_object_twice_in_one_file_is_refused_with_its_line() {
        assert_eq!(
            error(&format!("{MAP}---\n{MAP}")),
            r#"m.yaml:5: ConfigMap "demo/a" is in this file twice; remove one"#
        );
    }

    #[test]
    fn documents_that_are_no_objects_are_refused() {
        assert!(error("- 1").contains("not a Kubernetes object"));
        assert!(error("apiVersion: v1\nkind: Pod").contains("has no metadata.name"));
        assert!(error("apiVersion: v1\nkind: Pod\nmetadata: {name: 7}").contains("metadata.name is not text"));
        assert!(error("apiVersion: v1\nkind: Pod\nmetadata: {name: ../x}").contains("no object can be named"));
        assert!(error("apiVersion: v1?x\nkind: Pod\nmetadata: {name: x}").contains("is malformed"));
        assert!(error("apiVersion: v1\nkind: Pod\nmetadata: {name: x, annotations: {a: true}}").contains("in quotes"));
    }

    #[test]
    fn the_digest_follows_content_and_not_layout() {
        let digest = |text: &str| Bundle::load(&[file("m.yaml", text)]).unwrap().digest();
        assert_eq!(digest(MAP), digest(&format!("# note\r\n{}", MAP.replace('\n', "\r\n"))));
        assert_ne!(digest(MAP), digest(&format!("{MAP}data: {{k: v}}")));
    }
}
