//! Findings that somebody has decided to live with, and why.

use garboard_api::yaml::{self, Step};
use serde::Deserialize;

use crate::inventory::Object;
use crate::{Finding, Rule, Severity, field};

const ANNOTATION: &str = "check.garboard.internal/accept-";
const FORMAT: u64 = 1;

/// The reason that an object's own annotation gives.
pub fn by_annotation(rule: Rule, object: &Object) -> Option<String> {
    let body = object.may_hold(ANNOTATION).then(|| object.body()).filter(|_| rule != Rule::Unreadable)?;
    let reason = field::annotation(&body, &format!("{ANNOTATION}{}", rule.id()))?.trim();
    (!reason.is_empty()).then(|| reason.into())
}

/// The content of a file of acceptances.
#[derive(Debug, Default)]
pub struct Acceptances {
    file: String,
    entries: Vec<(Rule, Entry, usize)>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct Entry {
    rule: String,
    kind: Option<String>,
    namespace: Option<String>,
    name: Option<String>,
    reason: Option<String>,
}

impl Acceptances {
    /// The error has the file, the line, the cause and a next step.
    pub fn read(file: &str, bytes: &[u8]) -> Result<Self, String> {
        let at = |line: usize, problem: &dyn ToString| format!("{file}:{line}: {}", problem.to_string());
        let documents = yaml::read(bytes).map_err(|error| at(error.line.unwrap_or(1), &error))?;
        let mut entries = Vec::new();
        for document in documents {
            let (version, list) = (&document.value["version"], &document.value["accept"]);
            if version.as_u64().is_some_and(|version| version > FORMAT) {
                return Err(at(document.line, &format!("version {version} is newer than this Garboard; update it")));
            }
            if *version != FORMAT || !(list.is_array() || list.is_null()) {
                return Err(at(
                    document.line,
                    &"this is no list of acceptances; write `version: 1` and a list `accept`",
                ));
            }
            for (index, entry) in field::items(list).iter().enumerate() {
                let line = document.line_of(&[Step::Key("accept"), Step::Index(index)]);
                let entry =
                    Entry::deserialize(entry).map_err(|error| at(line, &format!("{error}; correct the entry")))?;
                let rule = Rule::named(&entry.rule).map_err(|error| at(line, &error))?;
                if rule == Rule::Unreadable {
                    return Err(at(line, &"unreadable input cannot be accepted; leave the file out with --exclude"));
                }
                if entry.reason.as_deref().is_none_or(|reason| reason.trim().is_empty()) {
                    return Err(at(line, &"this entry has no reason; say why the finding is accepted"));
                }
                entries.push((rule, entry, line));
            }
        }
        Ok(Self { file: file.into(), entries })
    }

    /// Gives findings their reasons, and adds a note for each entry that accepts nothing.
    pub(crate) fn apply(&self, findings: &mut Vec<Finding>) {
        for (rule, entry, line) in &self.entries {
            let fits = |wanted: &Option<String>, found: &str| wanted.as_deref().is_none_or(|wanted| wanted == found);
            let is_named = |it: &&mut Finding| {
                let object = &it.object;
                let is_of_kind = entry.kind.as_deref().is_none_or(|kind| kind.eq_ignore_ascii_case(&object.kind));
                it.rule == *rule
                    && is_of_kind
                    && fits(&entry.namespace, &object.namespace)
                    && fits(&entry.name, &object.name)
            };
            let accepted = findings.iter_mut().filter(is_named).map(|it| it.reason.clone_from(&entry.reason)).count();
            if accepted == 0 {
                let problem = format!("this entry accepts no finding of {}; remove it if the fault is gone", rule.id());
                let note = Finding::of_file(Rule::DoubtfulInput, Some(&self.file), Some(*line), &problem);
                findings.push(Finding { severity: Severity::Note, ..note });
            }
        }
    }
}
