//! Paths into JSON objects, and lenient ways to read what is there.

use std::collections::BTreeMap;
use std::fmt::Write;

use garboard_api::yaml::Step;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use serde::Deserialize;
use serde_json::Value;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Segment {
    Key(String),
    Index(usize),
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Path(pub Vec<Segment>);

impl Path {
    /// Of keys that are joined by dots.
    pub fn of(keys: &str) -> Self {
        Self::default().keys(keys)
    }

    pub fn keys(self, keys: &str) -> Self {
        keys.split('.').filter(|key| !key.is_empty()).fold(self, Self::key)
    }

    pub fn key(mut self, key: &str) -> Self {
        self.0.push(Segment::Key(key.into()));
        self
    }

    pub fn index(mut self, index: usize) -> Self {
        self.0.push(Segment::Index(index));
        self
    }

    pub fn join(&self, rest: &Self) -> Self {
        Self([&self.0[..], &rest.0[..]].concat())
    }

    pub fn steps(&self) -> Vec<Step<'_>> {
        let steps = self.0.iter().map(|segment| match segment {
            Segment::Key(key) => Step::Key(key),
            Segment::Index(index) => Step::Index(*index),
        });
        steps.collect()
    }

    pub fn get<'a>(&self, root: &'a Value) -> Option<&'a Value> {
        self.0.iter().try_fold(root, |value, segment| match segment {
            Segment::Key(key) => value.get(key),
            Segment::Index(index) => value.get(index),
        })
    }

    pub fn get_mut<'a>(&self, root: &'a mut Value) -> Option<&'a mut Value> {
        self.0.iter().try_fold(root, |value, segment| match segment {
            Segment::Key(key) => value.get_mut(key),
            Segment::Index(index) => value.get_mut(index),
        })
    }

    pub fn split_last(&self) -> Option<(Self, &Segment)> {
        self.0.split_last().map(|(last, parent)| (Self(parent.into()), last))
    }

    /// As Kubernetes writes it: `spec.containers[0].name`, `metadata.annotations[a.b/c]`.
    pub fn text(&self) -> String {
        let mut text = String::new();
        for segment in &self.0 {
            let _ = match segment {
                Segment::Index(index) => write!(text, "[{index}]"),
                Segment::Key(key) if key.contains('.') => write!(text, "[{key}]"),
                Segment::Key(key) => write!(text, "{}{key}", if text.is_empty() { "" } else { "." }),
            };
        }
        text
    }
}

/// Empty unless it is text.
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// Empty unless it is a list.
pub fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

pub fn texts(value: &Value) -> impl Iterator<Item = &str> {
    items(value).iter().filter_map(Value::as_str)
}

/// Labels or annotations. A value that somebody forgot to quote counts as its text.
pub fn text_map(value: &Value) -> BTreeMap<String, String> {
    let as_text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), String::from);
    value.as_object().into_iter().flatten().map(|(key, value)| (key.clone(), as_text(value))).collect()
}

pub fn labels(object: &Value) -> BTreeMap<String, String> {
    text_map(&object["metadata"]["labels"])
}

pub fn annotation<'a>(object: &'a Value, key: &str) -> Option<&'a str> {
    object["metadata"]["annotations"][key].as_str()
}

/// Nothing if it is absent or malformed.
pub fn selector(value: &Value) -> Option<LabelSelector> {
    LabelSelector::deserialize(value).ok()
}

/// The condition of that type, if it has that status.
pub fn condition<'a>(object: &'a Value, type_: &str, status: bool) -> Option<&'a Value> {
    // Unquoted, `True` reads as a boolean.
    let has_status = |it: &Value| it["status"] == if status { "True" } else { "False" } || it["status"] == status;
    items(&object["status"]["conditions"]).iter().find(|it| it["type"] == type_ && has_status(it))
}

/// The kind and name of the object that controls this one.
pub fn controller(object: &Value) -> Option<(&str, &str)> {
    let owner = items(&object["metadata"]["ownerReferences"]).iter().find(|owner| owner["controller"] == true)?;
    Some((text(&owner["kind"]), text(&owner["name"])))
}

/// Whether a pod has ended for good.
pub fn is_finished(pod: &Value) -> bool {
    matches!(text(&pod["status"]["phase"]), "Succeeded" | "Failed")
}

pub fn is_mirror(pod: &Value) -> bool {
    annotation(pod, "kubernetes.io/config.mirror").is_some()
}
