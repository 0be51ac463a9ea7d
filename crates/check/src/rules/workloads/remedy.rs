//! The change that makes a template pass, as paths into it.

use std::collections::BTreeSet;

use garboard_api::yaml::Edit;
use garboard_policy::scc::Edits;
use serde_json::Value;

use crate::field::{Path, Segment, items};
use crate::{Finding, fix, template, words};

pub struct Remedy {
    scc: String,
    /// What the SCC refuses.
    edits: Vec<(Path, Edit)>,
    /// What Kubernetes would refuse once that is gone.
    dependents: BTreeSet<Path>,
}

impl Remedy {
    /// Nothing if an edit is to a field that the template's author did not write.
    pub fn new(scc: &str, edits: &Edits, template: &Value) -> Option<Self> {
        let mut all = Vec::from_iter(edits.set_to_false.iter().map(|keys| (Path::of(keys), Edit::SetFalse)));
        let mut removed = BTreeSet::new();
        for field in &edits.remove {
            removed.extend(Some(resolve(field, template)).filter(|paths| !paths.is_empty())?);
        }
        let dependents = removed.iter().flat_map(|path| dependents(path, template)).collect::<BTreeSet<_>>();
        // A field of a mount that goes as a whole needs no edit of its own.
        let is_covered = |path: &Path| path.split_last().is_some_and(|(parent, _)| dependents.contains(&parent));
        let dependents = dependents.iter().filter(|path| !is_covered(path)).cloned().collect();
        all.extend(removed.into_iter().map(|path| (path, Edit::Remove)));
        Some(Self { scc: scc.into(), edits: all, dependents })
    }

    fn all(&self) -> impl Iterator<Item = (Path, Edit)> {
        self.edits.iter().cloned().chain(self.dependents.iter().map(|path| (path.clone(), Edit::Remove)))
    }

    pub fn applied_to(&self, template: &Value) -> Value {
        let mut edited = template.clone();
        fix::apply(&mut edited, self.all().collect());
        edited
    }

    /// What the SCC refuses, for a template that is at `place` in its object.
    pub fn objection(&self, place: &Path, template: &Value) -> String {
        let named = self.edits.iter().map(|(path, edit)| {
            let value = path.get(template).unwrap_or(&Value::Null);
            let is_a_name = matches!(path.0.last(), Some(Segment::Index(_)));
            let shown = match value {
                _ if *edit == Edit::SetFalse => " unless it is false".into(),
                Value::Bool(_) | Value::Number(_) => format!(" ({value})"),
                Value::String(text) => format!(" ({})", words::quoted(text)),
                Value::Object(fields) if is_a_name => fields
                    .keys()
                    .find(|key| !["name", "value"].contains(&key.as_str()))
                    .map(|source| format!(" ({source})"))
                    .unwrap_or_default(),
                _ => String::new(),
            };
            format!("{}{shown}", place.join(path).text())
        });
        format!("{} refuses {}", self.scc, words::whole_list(&named.collect::<Vec<_>>()))
    }

    pub fn description(&self, place: &Path) -> String {
        let paths = |wanted| Vec::from_iter(self.all().filter(|it| it.1 == wanted).map(|it| place.join(&it.0).text()));
        let mut steps = Vec::from_iter(paths(Edit::SetFalse).iter().map(|path| format!("set {path} to false")));
        steps.extend(
            Some(paths(Edit::Remove))
                .filter(|it| !it.is_empty())
                .map(|it| format!("remove {}", words::whole_list(&it))),
        );
        format!("to pass under {}, {}", self.scc, steps.join(", and "))
    }

    pub fn attach(&self, place: &Path, finding: &mut Finding) {
        for (path, edit) in &self.edits {
            let key = path.split_last().map(|(_, last)| Path(vec![last.clone()]).text()).unwrap_or_default();
            let label = if *edit == Edit::Remove {
                format!("{} refuses this", self.scc)
            } else {
                format!("needs {key}: false")
            };
            finding.mark(place.join(path), label);
        }
        finding.edits = self.all().map(|(path, edit)| (place.join(&path), edit)).collect();
    }
}

/// The places in `template` that a field of [`Edits`] names.
fn resolve(field: &str, template: &Value) -> Vec<Path> {
    let in_brackets =
        |start: &str| field.split_once(start).and_then(|(before, rest)| Some((before, rest.strip_suffix(']')?)));
    let paths = if let Some((_, key)) = in_brackets("metadata.annotations[") {
        vec![Path::of("metadata.annotations").key(key)]
    } else if let Some((context, name)) = in_brackets(".capabilities.add[") {
        let list = plain(context).keys("capabilities.add");
        let added = items(list.get(template).unwrap_or(&Value::Null)).iter().enumerate();
        let is_named = |value: &Value| value.as_str().is_some_and(|it| it.escape_debug().to_string() == name);
        added.filter(|(_, value)| is_named(value)).map(|(index, _)| list.clone().index(index)).collect()
    } else {
        vec![plain(field)]
    };
    paths.into_iter().filter(|path| path.get(template).is_some()).collect()
}

fn plain(field: &str) -> Path {
    field.split(['.', '[']).fold(Path::default(), |path, part| match part.strip_suffix(']').map(str::parse) {
        Some(Ok(index)) => path.index(index),
        _ => path.key(part),
    })
}

/// The mounts of a volume, and the propagation that only a privileged container may have.
fn dependents(removed: &Path, template: &Value) -> Vec<Path> {
    let is_volume = removed.split_last().is_some_and(|(list, _)| list == Path::of("spec.volumes"));
    let volume = removed.get(template).filter(|_| is_volume).map(|volume| &volume["name"]);
    let mut found = Vec::new();
    for (place, container) in template::containers(template) {
        let loses_privilege = *removed == place.clone().keys("securityContext.privileged");
        for list in ["volumeMounts", "volumeDevices"] {
            for (index, mount) in items(&container[list]).iter().enumerate() {
                let path = place.clone().key(list).index(index);
                if Some(&mount["name"]) == volume {
                    found.push(path);
                } else if loses_privilege && mount["mountPropagation"] == "Bidirectional" {
                    found.push(path.key("mountPropagation"));
                }
            }
        }
    }
    found
}
