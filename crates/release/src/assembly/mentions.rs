//! Finds what a finished manifest should not say: above all, an image that the release does not list.

use std::collections::BTreeSet;

use garboard_api::yaml::{self, Document, Step};
use semver::Version;
use serde_json::Value;

use super::rewrite::{is_bare, is_in_reference};
use crate::{Bundle, File, LoadError, Profile, Records};

const CONTAINERS: [&str; 3] = ["containers", "initContainers", "ephemeralContainers"];
/// A taint is written like an image: `example.com/key:NoSchedule`.
const TAINT_EFFECTS: [&str; 3] = ["NoSchedule", "PreferNoSchedule", "NoExecute"];
/// Each costs another parse of its document.
const MOST_IN_A_FILE: usize = 20;

#[derive(Default)]
pub(super) struct Remarks {
    pub unlisted: Vec<LoadError>,
    /// What is doubtful in a file of the base.
    pub if_inherited: Vec<LoadError>,
    /// What is, in any other.
    pub if_fresh: Vec<LoadError>,
}

pub(super) struct Examiner<'a> {
    pub records: &'a Records,
    pub base: Option<&'a Records>,
    /// Placeholders that were left as they were.
    pub unmet: &'a BTreeSet<String>,
}

impl Examiner<'_> {
    /// Fails if a cluster could not load the file.
    pub fn examine(&self, file: &File) -> Result<Remarks, LoadError> {
        let bundle = Bundle::load(std::slice::from_ref(file))?;
        let remark = |line, message: String| LoadError::new(&file.name, line, message);
        let mut remarks = Remarks::default();
        let annotations = Profile::ALL.map(Profile::annotation);
        if bundle.holds_only(|manifest| annotations.iter().all(|key| manifest.annotation(key).is_none())) {
            let message = format!("no cluster would apply it; add the annotation {}: \"true\"", annotations[0]);
            remarks.if_fresh.push(remark(None, message));
        }
        // Most of a real payload is these, and they need not be parsed again.
        if bundle.holds_only(|manifest| is_passed_over(manifest.body())) {
            return Ok(remarks);
        }

        for document in file.documents()? {
            visit(&document.value, &mut Vec::new(), &mut |path, text| {
                for image in self.images_in(text, path) {
                    let (list, message) = match self.moved_away_from(image) {
                        _ if self.records.images.values().all(|entry| entry.image != image) => {
                            (&mut remarks.unlisted, unlisted(image))
                        }
                        Some(name) => (&mut remarks.if_inherited, ambiguous(name)),
                        None => continue,
                    };
                    if list.len() < MOST_IN_A_FILE {
                        list.push(remark(Some(line_of(file, &document, path, image)), message));
                    }
                }
            });
            let (old, new) = (self.base.map(|base| &base.version), &self.records.version);
            let mut versions = document.value["status"]["versions"].as_array().into_iter().flatten();
            let is_awaited =
                |old: &&Version| versions.any(|it| it["name"] == "operator" && it["version"] == old.to_string());
            if let Some(old) = old.filter(|old| *old != new).filter(is_awaited) {
                let message = format!("it waits for version {old}, not {new}; give its component again");
                remarks.if_inherited.push(remark(Some(document.line), message));
            }
        }
        Ok(remarks)
    }

    /// An entry that the base had at `image`, and the release has elsewhere.
    fn moved_away_from(&self, image: &str) -> Option<&String> {
        let old = self.base?.images.iter().filter(|(_, entry)| entry.image == image);
        old.map(|(name, _)| name).find(|name| self.records.images.get(*name).is_some_and(|entry| entry.image != image))
    }

    fn images_in<'a>(&self, text: &'a str, path: &[Step]) -> Vec<&'a str> {
        let is_whole = match path {
            // A blank is left for a controller to fill in.
            [.., Step::Key(list), Step::Index(_), Step::Key("image")] if CONTAINERS.contains(list) => {
                !text.trim().is_empty()
            }
            [.., Step::Key("image")] => {
                text.contains(':') && !text.contains("://") && text.chars().all(is_in_reference)
            }
            _ => false,
        };
        // Operators get their operands' images as variables, as flags, and inside files in ConfigMaps.
        let words = text
            .split(|letter| !is_in_reference(letter))
            .map(|word| word.trim_start_matches("docker://").trim_start_matches("oci://"));
        let is_image = |word: &&str| is_surely_an_image(word) || (!is_bare(word) && self.unmet.contains(*word));
        if is_whole { vec![text] } else { words.filter(is_image).collect() }
    }
}

fn unlisted(image: &str) -> String {
    format!(
        "the release does not list the image {image:?}; add NAME=IMAGE to the command, and if that is another \
         spelling, list this one under NAME in the component's image-references"
    )
}

fn ambiguous(name: &str) -> String {
    format!(
        "it keeps the image that {name:?} shared with another entry; if it meant {name:?}, give its component again"
    )
}

/// Calls `found` with each text in `value`.
fn visit<'a>(value: &'a Value, path: &mut Vec<Step<'a>>, found: &mut impl FnMut(&[Step], &str)) {
    let children: Vec<_> = match value {
        Value::Object(_) if is_passed_over(value) => return,
        Value::Object(fields) => fields.iter().map(|(key, child)| (Step::Key(key), child)).collect(),
        Value::Array(items) => items.iter().enumerate().map(|(index, child)| (Step::Index(index), child)).collect(),
        Value::String(text) => return found(path, text),
        _ => return,
    };
    for (step, child) in children {
        if !matches!((path.last(), step), (Some(Step::Key("metadata")), Step::Key("annotations" | "labels"))) {
            path.push(step);
            visit(child, path, found);
            path.pop();
        }
    }
}

/// A schema's examples are no mentions, and nothing runs what is to be deleted.
fn is_passed_over(object: &Value) -> bool {
    object["kind"] == "CustomResourceDefinition"
        || !object["metadata"]["annotations"]["release.openshift.io/delete"].is_null()
}

/// A registry, a path, and a tag or a digest. Nothing less can be told from a URL or a label's key.
fn is_surely_an_image(word: &str) -> bool {
    let Some((registry, rest)) = word.split_once('/') else { return false };
    let Some((path, version)) = rest.split_once(['@', ':']) else { return false };
    let starts_well = |text: &str| text.starts_with(|letter: char| letter.is_ascii_alphanumeric());
    let is_registry = (registry.contains(['.', ':']) || registry == "localhost") && !registry.ends_with(':');
    is_registry
        && [registry, path, version].into_iter().all(starts_well)
        && !path.contains(|letter: char| letter.is_ascii_uppercase())
        && !version.contains('/')
        && !TAINT_EFFECTS.contains(&version)
}

/// The line with the image itself, which in a block of text is below that of its key.
fn line_of(file: &File, document: &Document, path: &[Step], image: &str) -> usize {
    let first = document.line_of(path);
    let text = yaml::text(&file.bytes).unwrap_or_default();
    first + text.lines().skip(first - 1).position(|line| line.contains(image)).unwrap_or(0)
}
