//! Runs the rules, and holds what they say.

use std::collections::BTreeSet;

use garboard_api::yaml::{Layout, Text};
use serde::Serialize;

use crate::examination::Examination;
use crate::field::Path;
use crate::{Acceptances, Finding, Inventory, Rule, Severity, SourceId, State, Subject, rules};

/// What the user has said, beside the input.
#[derive(Debug, Default)]
pub struct Options {
    /// Where manifests that name no namespace go.
    pub namespace: Option<String>,
    /// The findings to live with.
    pub acceptances: Acceptances,
}

/// The answer of `garboard check`. It serialises to that command's JSON.
#[derive(Debug, Serialize)]
pub struct Report {
    /// Causes before their effects.
    pub findings: Vec<Finding>,
    /// The findings that have a reason to stay.
    pub accepted: Vec<Finding>,
    /// What could not be checked.
    pub skipped: Vec<Skipped>,
    /// Every pod template.
    pub workloads: Vec<Workload>,
    /// The state of the cluster, if the input has one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cluster: Option<State>,
    /// How many objects were read.
    pub objects: usize,
}

/// A rule that lacked its data.
#[derive(Debug, Serialize)]
pub struct Skipped {
    /// Which.
    pub rule: Rule,
    /// What it lacked.
    pub reason: String,
    /// Whether it did judge other objects than those that the reason names.
    #[serde(rename = "partial")]
    pub is_partial: bool,
}

/// What SCC admission would make of one pod template.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Workload {
    /// The object that has it.
    pub object: Subject,
    /// The name of the Deployment, in an operator's bundle.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deployment: Option<String>,
    /// As in a finding.
    pub file: Option<String>,
    /// Where the object starts.
    pub line: Option<usize>,
    /// Its service account.
    pub service_account: String,
    /// The outcome.
    pub verdict: Verdict,
    /// The SCC that admits it.
    pub scc: Option<String>,
    /// What the API server would say.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub refusal: Option<String>,
    #[serde(skip)]
    pub(crate) is_stored: bool,
}

/// Whether a template's pods would be created.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    /// Under an SCC.
    Admitted,
    /// Without one: SCCs apply neither to some namespaces nor to Windows.
    Exempt,
    /// No.
    Refused,
    /// That depends on something which the input lacks.
    Unknown,
}

/// Applies every rule. Findings point at their objects until the report is given their [files](Report::locate).
pub fn check(mut inventory: Inventory, options: &Options) -> Report {
    inventory.settle();
    let mut examination = Examination::new(&inventory, options.namespace.as_deref());
    let (workloads, cluster) = rules::apply(&mut examination);
    let skipped = examination.skipped();
    let mut findings = examination.findings;
    options.acceptances.apply(&mut findings);
    // A rule has put its own findings in order, or else they go as the files do.
    findings.sort_by_key(|it| {
        (it.rule, it.place.as_ref().filter(|_| it.rule < Rule::DrainBlocked).map(|at| (at.source, at.extent.line)))
    });
    let (accepted, findings) = findings.into_iter().partition(|finding| finding.reason.is_some());
    Report { findings, accepted, skipped, workloads, cluster, objects: inventory.objects_seen }
}

impl Report {
    /// The sources that have findings.
    pub fn sources(&self) -> BTreeSet<SourceId> {
        self.findings.iter().chain(&self.accepted).filter_map(|it| Some(it.place.as_ref()?.source)).collect()
    }

    /// Returns a function that takes each of those sources again, and moves its findings to the fields at fault.
    pub fn locate(&mut self) -> impl FnMut(SourceId, &[u8]) {
        let source_of = |finding: &Finding| finding.place.as_ref().map(|place| place.source);
        let mut by_source = Vec::from_iter(self.findings.iter_mut().chain(&mut self.accepted));
        let start_of = |finding: &Finding| finding.place.as_ref().map(|place| place.extent.range.start);
        by_source.sort_by_key(|finding| (source_of(finding), start_of(finding)));
        move |source, bytes| {
            let Ok(text) = Text::decode(bytes) else { return };
            let first = by_source.partition_point(|finding| source_of(finding) < Some(source));
            let end = by_source.partition_point(|finding| source_of(finding) <= Some(source));
            // The objects of an array or a Template share one extent, which is parsed once.
            for neighbours in by_source[first..end].chunk_by_mut(|a, b| start_of(a) == start_of(b)) {
                let Some(extent) = neighbours[0].place.as_ref().map(|place| place.extent.clone()) else { continue };
                let layout = Layout::of(text.as_str(), &extent);
                neighbours.iter_mut().for_each(|finding| locate(finding, &layout));
            }
        }
    }

    /// The severity of the worst finding that has not been accepted.
    pub fn worst(&self) -> Option<Severity> {
        self.findings.iter().map(|finding| finding.severity).max()
    }

    /// Whether some of the input could not be read.
    pub fn is_incomplete(&self) -> bool {
        self.findings.iter().any(|finding| finding.rule == Rule::Unreadable)
    }
}

fn locate(finding: &mut Finding, layout: &Layout) {
    if finding.marks.is_empty() {
        finding.mark(Path::of("metadata.name"), "");
    }
    let Some(place) = &finding.place else { return };
    for mark in &mut finding.marks {
        mark.spot = layout.spot(&place.within.join(&mark.path).steps());
    }
    let first = finding.marks.iter().filter_map(|mark| Some(mark.spot.as_ref()?.line)).min();
    finding.line = finding.line.map(|line| first.unwrap_or(line));
}
