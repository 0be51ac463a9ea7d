//! One thing that is wrong, and where.

use std::fmt;

use garboard_api::yaml::{Edit, Spot};
use serde::Serialize;

use crate::Rule;
use crate::field::Path;
use crate::inventory::Place;

/// How much a finding matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    /// Worth knowing.
    Note,
    /// Likely to cause trouble.
    Warning,
    /// It does not work, or breaks a guarantee.
    Error,
}

impl Severity {
    /// Its name in reports.
    pub fn name(self) -> &'static str {
        match self {
            Self::Note => "note",
            Self::Warning => "warning",
            Self::Error => "error",
        }
    }
}

/// The object that a finding is about. All is empty for a file that cannot be read.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Subject {
    /// Without its group.
    pub kind: String,
    /// Empty if it has none, or names none.
    pub namespace: String,
    /// Its name.
    pub name: String,
}

impl fmt::Display for Subject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { kind, namespace, name } = self;
        if namespace.is_empty() { write!(f, "{kind} {name}") } else { write!(f, "{kind} {namespace}/{name}") }
    }
}

/// A rule's objection to an object.
#[derive(Clone, Debug, Serialize)]
pub struct Finding {
    /// Which rule.
    pub rule: Rule,
    /// How much it matters.
    pub severity: Severity,
    /// To what.
    pub object: Subject,
    /// Nothing for an object of a running cluster.
    pub file: Option<String>,
    /// Of the first field at fault. Nothing if the file holds other text, as a chart's template does.
    pub line: Option<usize>,
    /// What is wrong, and why.
    pub message: String,
    /// What to do.
    pub fix: String,
    /// Why it has been accepted, if it has.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    #[serde(skip)]
    pub(crate) place: Option<Place>,
    #[serde(skip)]
    pub(crate) marks: Vec<Mark>,
    /// What `--fix` does, by paths from the object.
    #[serde(skip)]
    pub(crate) edits: Vec<(Path, Edit)>,
}

/// A field to point at. Never one whose value may be secret.
#[derive(Clone, Debug)]
pub struct Mark {
    pub path: Path,
    pub label: String,
    /// Known once the file has been read again.
    pub spot: Option<Spot>,
}

impl Finding {
    /// Whether [`fix`](crate::fix) knows an edit that mends it.
    pub fn has_edits(&self) -> bool {
        !self.edits.is_empty()
    }

    pub(crate) fn of_file(rule: Rule, file: Option<&str>, line: Option<usize>, cause_and_step: &str) -> Self {
        let (message, fix) = cause_and_step.rsplit_once("; ").unwrap_or((cause_and_step, "correct it"));
        Self { file: file.map(String::from), line, ..Self::new(rule, Subject::default(), message.into(), fix.into()) }
    }

    pub(crate) fn new(rule: Rule, object: Subject, message: String, fix: String) -> Self {
        let (severity, marks, edits) = (rule.severity(), Vec::new(), Vec::new());
        Self { rule, severity, object, file: None, line: None, message, fix, reason: None, place: None, marks, edits }
    }

    /// The object and the message.
    pub(crate) fn headline(&self) -> String {
        if self.object.kind.is_empty() { self.message.clone() } else { format!("{}: {}", self.object, self.message) }
    }

    /// `FILE:LINE`, as far as it is known.
    pub(crate) fn location(&self) -> Option<String> {
        let file = self.file.as_ref()?;
        Some(self.line.map_or(file.clone(), |line| format!("{file}:{line}")))
    }

    pub(crate) fn mark(&mut self, path: Path, label: impl Into<String>) -> &mut Self {
        self.marks.push(Mark { path, label: label.into(), spot: None });
        self
    }

    pub(crate) fn lower_to(&mut self, severity: Severity, applies: bool) -> &mut Self {
        self.severity = if applies { self.severity.min(severity) } else { self.severity };
        self
    }
}
