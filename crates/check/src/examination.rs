//! What rules read, and where they put what they find.

use std::collections::{BTreeMap, BTreeSet};

use garboard_policy::namespace::{EXEMPT_NAMES, Namespace};
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::field::{self, Path};
use crate::inventory::{Inventory, Object};
use crate::{Finding, Origin, Rule, Skipped, accept, kinds, words};

/// Where a manifest that names no namespace is taken to go, when nothing says better.
pub const SOME_PROJECT: &str = "my-project";

pub struct Examination<'a> {
    pub inventory: &'a Inventory,
    /// That of manifests which name none.
    pub namespace: String,
    pub findings: Vec<Finding>,
    /// For each rule and reason, the objects that it could not judge. None if it could judge none.
    skipped: BTreeMap<(Rule, String), BTreeSet<String>>,
}

/// The one namespace whose service accounts the manifests grant something to.
fn granted_namespace(inventory: &Inventory) -> Option<String> {
    let bindings = Vec::from_iter(
        kinds::RBAC.iter().flat_map(|kind| inventory.all(kind)).filter(|it| !it.is_stored).map(Object::body),
    );
    let subjects = bindings.iter().flat_map(|binding| field::items(&binding["subjects"]));
    let is_unplaced = |subject: &&Value| {
        let (namespace, name) = (field::text(&subject["namespace"]), field::text(&subject["name"]));
        let is_elsewhere = !inventory.named(kinds::SERVICE_ACCOUNT, namespace, name).is_empty();
        let is_the_platforms = namespace.starts_with("openshift-") || EXEMPT_NAMES.contains(&namespace);
        subject["kind"] == "ServiceAccount" && !is_elsewhere && !is_the_platforms
    };
    let mut named = BTreeSet::from_iter(subjects.filter(is_unplaced).filter_map(|it| it["namespace"].as_str()));
    let is_only = named.len() == 1 && inventory.all(kinds::NAMESPACE).is_empty();
    named.pop_first().filter(|_| is_only).map(String::from)
}

impl<'a> Examination<'a> {
    pub fn new(inventory: &'a Inventory, namespace: Option<&str>) -> Self {
        let created = inventory.of_cluster(kinds::NAMESPACE).filter(|namespace| !namespace.is_stored);
        let only = match Vec::from_iter(created).as_slice() {
            [only] => Some(&*only.name),
            _ => None,
        };
        let namespace = namespace.or(only).map(String::from).or_else(|| granted_namespace(inventory));
        let namespace = namespace.unwrap_or_else(|| SOME_PROJECT.into());
        Self { inventory, namespace, findings: inventory.faults.clone(), skipped: BTreeMap::new() }
    }

    pub fn report(&mut self, rule: Rule, object: &Object, message: String, fix: impl Into<String>) -> &mut Finding {
        let place = (object.origin != Origin::Live).then(|| object.place.clone());
        let (file, line) = self.file_and_line(object);
        let finding = Finding::new(rule, object.subject(), message, fix.into());
        self.findings.push_mut(Finding { file, line, place, reason: accept::by_annotation(rule, object), ..finding })
    }

    pub fn file_and_line(&self, object: &Object) -> (Option<String>, Option<usize>) {
        let is_as_written = matches!(object.origin, Origin::Written | Origin::Release);
        (self.inventory.file(object.place.source).map(String::from), is_as_written.then_some(object.place.extent.line))
    }

    pub fn skip(&mut self, rule: Rule, reason: impl Into<String>) {
        self.skipped.entry((rule, reason.into())).or_default();
    }

    /// Notes that a rule could not judge one object.
    pub fn skip_object(&mut self, rule: Rule, object: &Object, reason: impl Into<String>) {
        self.skipped.entry((rule, reason.into())).or_default().insert(object.subject().to_string());
    }

    /// Whether a cluster's objects of all these kinds were gathered. If not, the rule is skipped.
    pub fn has(&mut self, rule: Rule, kinds: &[&str]) -> bool {
        let missing = kinds.iter().find(|kind| !self.inventory.is_gathered(kind));
        missing.inspect(|kind| self.skip(rule, self.inventory.why_missing(kind))).is_none()
    }

    /// The same, where manifests of that kind will do.
    pub fn has_any(&mut self, rule: Rule, kind: &str) -> bool {
        self.inventory.of_cluster(kind).next().is_some() || self.has(rule, &[kind])
    }

    pub fn skipped(&self) -> Vec<Skipped> {
        let entry = |((rule, reason), objects): (&(Rule, String), &BTreeSet<String>)| Skipped {
            rule: *rule,
            reason: if objects.is_empty() { reason.clone() } else { format!("for {}: {reason}", words::list(objects)) },
            is_partial: !objects.is_empty(),
        };
        self.skipped.iter().map(entry).collect()
    }

    /// `body` as a `T`. If it is none, that is reported.
    pub fn typed<T: DeserializeOwned>(&mut self, object: &Object, at: &str, body: &Value) -> Option<T> {
        let error = match serde_path_to_error::deserialize(body) {
            Ok(typed) => return Some(typed),
            Err(error) => error,
        };
        // The start of serde's message quotes the value.
        let cause = error.inner().to_string();
        let cause = match cause.rsplit_once(", expected ") {
            Some((_, wanted)) => format!("it must be {wanted}"),
            None if cause.starts_with("missing field") => cause,
            None => "its value is not valid".into(),
        };
        let path = error.path().iter().fold(Path::of(at), |path, segment| match segment {
            serde_path_to_error::Segment::Seq { index } => path.index(*index),
            serde_path_to_error::Segment::Map { key } => path.key(key),
            _ => path,
        });
        let message = format!(
            "{} cannot be read, and is left out: {cause}",
            Some(path.text()).filter(|it| !it.is_empty()).unwrap_or("it".into())
        );
        if !self.findings.iter().any(|it| it.rule == Rule::Unreadable && it.place.as_ref() == Some(&object.place)) {
            self.report(Rule::Unreadable, object, message, "correct the field").mark(path, cause);
        }
        None
    }

    /// The namespace that an object is in, or would go to.
    pub fn namespace_of<'b>(&'b self, object: &'b Object) -> &'b str {
        let is_open = object.namespace.is_empty() || *object.kind == *kinds::BUNDLE && !object.is_stored;
        if is_open { &self.namespace } else { &object.namespace }
    }

    /// The namespaced object that would count under that name.
    pub fn find(&self, kind: &str, namespace: &str, name: &str) -> Option<&'a Object> {
        let unplaced = self.inventory.named(kind, "", name).last().filter(|_| namespace == self.namespace);
        unplaced.or(self.inventory.named(kind, namespace, name).last())
    }

    /// A namespace as policy would see it once all of the input is applied.
    pub fn namespace_named(&self, name: &str) -> Namespace {
        let mut namespace = Namespace { name: name.into(), ..Namespace::default() };
        for body in self.inventory.named(kinds::NAMESPACE, "", name).iter().map(Object::body) {
            namespace.labels.extend(field::labels(&body));
            namespace.annotations.extend(field::text_map(&body["metadata"]["annotations"]));
        }
        namespace.labels.insert("kubernetes.io/metadata.name".into(), name.into());
        namespace
    }

    /// Whether the API server would give the pods of a template their service account's token.
    pub fn mounts_token(&self, namespace: &str, template: &Value) -> bool {
        const KEY: &str = "automountServiceAccountToken";
        let account = || self.find(kinds::SERVICE_ACCOUNT, namespace, crate::template::service_account(template));
        template["spec"][KEY].as_bool().or_else(|| account()?.body()[KEY].as_bool()).unwrap_or(true)
    }
}
