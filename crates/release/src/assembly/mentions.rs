//! Finds what a finished manifest should not say: above all, an image that the release does not list.

use garboard_api::yaml::{self, Document, Step};
use serde_json::Value;

use super::rewrite::is_in_reference;
use crate::{Bundle, File, LoadError, Profile, Records};

const CONTAINERS: [&str; 3] = ["containers", "initContainers", "ephemeralContainers"];
/// A taint is written like an image: `example.com/key:NoSchedule`.
const TAINT_EFFECTS: [&str; 3] = ["NoSchedule", "PreferNoSchedule", "NoExecute"];
/// Each costs another parse of its document.
const MOST_IN_A_FILE: usize = 20;

#[derive(Default)]
pub(super) struct Remarks {
    pub unlisted: Vec<LoadError>,
    /// ClusterOperators that wait for the base's version.
    pub stale: Vec<LoadError>,
    pub profileless: Option<LoadError>,
}

/// Fails if a cluster could not load the file.
pub(super) fn examine(file: &File, records: &Records, base: Option<&Records>) -> Result<Remarks, LoadError> {
    let bundle = Bundle::load(std::slice::from_ref(file))?;
    let remark = |line, message: String| LoadError::new(&file.name, line, message);
    let mut remarks = Remarks::default();
    let annotations = Profile::ALL.map(Profile::annotation);
    if bundle.holds_only(|manifest| annotations.iter().all(|key| manifest.annotation(key).is_none())) {
        let message = format!("no cluster would apply it; add the annotation {}: \"true\"", annotations[0]);
        remarks.profileless = Some(remark(None, message));
    }
    // A schema's examples are no mentions, and nothing runs what is to be deleted.
    if bundle.holds_only(|manifest| manifest.id().is_crd() || manifest.deletion().is_some()) {
        return Ok(remarks);
    }

    for document in file.documents()? {
        visit(&document.value, &mut Vec::new(), &mut |path, image| {
            if remarks.unlisted.len() < MOST_IN_A_FILE && records.images.values().all(|entry| entry.image != image) {
                let message = format!(
                    "the release does not list the image {image:?}; add NAME=IMAGE to the command, and if that is \
                     another spelling, list this one under NAME in the component's image-references"
                );
                remarks.unlisted.push(remark(Some(line_of(file, &document, path, image)), message));
            }
        });
        let old = base.map(|base| &base.version).filter(|old| **old != records.version).map(ToString::to_string);
        let mut versions = document.value["status"]["versions"].as_array().into_iter().flatten();
        if let Some(old) = old.filter(|old| versions.any(|it| it["name"] == "operator" && it["version"] == *old)) {
            let message = format!("it waits for version {old}, not {}; give its component again", records.version);
            remarks.stale.push(remark(Some(document.line), message));
        }
    }
    Ok(remarks)
}

/// Calls `found` with each image that `value` names.
fn visit<'a>(value: &'a Value, path: &mut Vec<Step<'a>>, found: &mut impl FnMut(&[Step], &str)) {
    let children: Vec<_> = match value {
        Value::Object(_) if is_passed_over(value) => return,
        Value::Object(fields) => fields.iter().map(|(key, child)| (Step::Key(key), child)).collect(),
        Value::Array(items) => items.iter().enumerate().map(|(index, child)| (Step::Index(index), child)).collect(),
        Value::String(text) => return images_in(text, path).into_iter().for_each(|image| found(path, image)),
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

fn is_passed_over(object: &Value) -> bool {
    object["kind"] == "CustomResourceDefinition"
        || !object["metadata"]["annotations"]["release.openshift.io/delete"].is_null()
}

fn images_in<'a>(text: &'a str, path: &[Step]) -> Vec<&'a str> {
    match path {
        [.., Step::Key(list), Step::Index(_), Step::Key("image")] if CONTAINERS.contains(list) => {
            // A blank is left for a controller to fill in.
            Vec::from_iter(Some(text).filter(|text| !text.trim().is_empty()))
        }
        // Operators get their operands' images as variables, as flags, and inside files in ConfigMaps.
        _ => text.split(|letter| !is_in_reference(letter)).filter(|word| is_surely_an_image(word)).collect(),
    }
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
