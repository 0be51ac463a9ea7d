//! For people: the cluster's state, each finding with its source, and what was and was not checked.

use std::collections::BTreeMap;

use annotate_snippets::{AnnotationKind, Group, Level, Origin, Renderer, Snippet};

use crate::words::{self, inert};
use crate::{Finding, Report, Severity, State, Verdict, Workload};

/// A field further right than this is on a line of minified JSON.
const MAX_INDENT: usize = 60;
const MAX_SHOWN_CHARACTERS: usize = 200;

/// How the text is to look.
#[derive(Clone, Copy, Debug, Default)]
pub struct Look {
    /// With colours.
    pub is_coloured: bool,
    /// With the reason for each skipped rule, and the verdict on each workload of a cluster.
    pub is_verbose: bool,
}

/// The report, with everything from the input made inert.
pub fn text(report: &Report, look: Look) -> String {
    let renderer = if look.is_coloured { Renderer::styled() } else { Renderer::plain() };
    let mut sections = Vec::from_iter(report.cluster.iter().map(state));
    sections.extend(report.findings.iter().map(|it| finding(&renderer, it)));
    sections.push(workloads(report.workloads.iter().filter(|workload| look.is_verbose || !workload.is_stored)));
    let accepted =
        |it: &Finding| format!("{}: {}: {}", it.rule.id(), it.object, it.reason.as_deref().unwrap_or_default());
    sections.push(list("Accepted", report.accepted.iter().map(accepted)));
    sections.push(skipped(report, look));
    sections.push(summary(report));
    sections.retain(|section| !section.is_empty());
    sections.join("\n\n") + "\n"
}

fn list(heading: &str, items: impl Iterator<Item = String>) -> String {
    let items: String = items.map(|item| format!("\n  {}", inert(&item))).collect();
    if items.is_empty() { items } else { format!("{heading}:{items}") }
}

fn state(state: &State) -> String {
    let State { operators, pools, nodes, .. } = state;
    let groups = [
        ("Operators unavailable", &operators.unavailable),
        ("Operators degraded", &operators.degraded),
        ("Operators updating", &operators.updating),
        ("Pools degraded", &pools.degraded),
        ("Pools paused", &pools.paused),
        ("Pools updating", &pools.updating),
        ("Nodes degraded", &nodes.degraded),
        ("Nodes unavailable", &nodes.unavailable),
        ("Nodes updating", &nodes.updating),
    ];
    let verb = if state.control_plane_updating { "is updating to" } else { "is at" };
    let mut lines = Vec::from_iter(state.version.iter().map(|version| format!("The cluster {verb} {version}.")));
    let filled = groups.into_iter().filter(|(_, names)| !names.is_empty());
    lines.extend(filled.map(|(heading, names)| format!("{heading}: {}", words::list(names))));
    Vec::from_iter(lines.iter().map(|line| inert(line))).join("\n")
}

fn finding(renderer: &Renderer, finding: &Finding) -> String {
    let level = match finding.severity {
        Severity::Error => Level::ERROR,
        Severity::Warning => Level::WARNING,
        Severity::Note => Level::NOTE,
    };
    let group = Group::with_title(level.primary_title(inert(&finding.headline())).id(finding.rule.id()));
    let file = finding.file.as_deref().map(inert);
    let group = match (snippet(finding), file) {
        (Some(snippet), Some(file)) if finding.line.is_some() => group.element(snippet.path(file)),
        (Some(snippet), Some(file)) => group.element(snippet.path(format!("{file}, as rendered"))),
        (None, Some(file)) => group.element(match finding.line {
            Some(line) => Origin::path(file).line(line),
            None => Origin::path(file),
        }),
        (_, None) => group,
    };
    renderer.render(&[group.element(Level::HELP.with_name("fix").message(inert(&finding.fix)))])
}

/// Made of the marked fields alone, since their neighbours may be secret.
fn snippet(finding: &Finding) -> Option<Snippet<'static, annotate_snippets::Annotation<'static>>> {
    let mut by_line = BTreeMap::<usize, Vec<_>>::new();
    for (spot, label) in finding.marks.iter().filter_map(|mark| Some((mark.spot.as_ref()?, &mark.label))) {
        by_line.entry(spot.line).or_default().push((spot, label));
    }
    let first = *by_line.keys().next()?;
    let (mut source, mut annotations, mut next_line) = (String::new(), Vec::new(), first);
    for (line, spots) in by_line {
        source += &"...\n".repeat(line - next_line);
        for (index, (spot, label)) in spots.into_iter().enumerate() {
            source += &if index == 0 { " ".repeat(spot.indent % MAX_INDENT) } else { " ... ".into() };
            let start = source.len();
            source += &inert(&spot.text.chars().take(MAX_SHOWN_CHARACTERS).collect::<String>());
            annotations.push(
                AnnotationKind::Primary.span(start..source.len()).label(Some(inert(label)).filter(|it| !it.is_empty())),
            );
        }
        source.push('\n');
        next_line = line + 1;
    }
    Some(Snippet::source(source).line_start(first).annotations(annotations))
}

fn workloads<'a>(workloads: impl Iterator<Item = &'a Workload>) -> String {
    let row = |workload: &Workload| {
        let part = workload.deployment.as_ref().map(|name| format!(" ({name})")).unwrap_or_default();
        let scc = match workload.verdict {
            Verdict::Admitted => workload.scc.as_deref().unwrap_or_default(),
            Verdict::Exempt => "none needed",
            Verdict::Refused => "REFUSED",
            Verdict::Unknown => "unknown",
        };
        [scc, &workload.service_account, &format!("{}{part}", workload.object)].map(inert)
    };
    let rows = Vec::from_iter(
        [["SCC", "SERVICE ACCOUNT", "WORKLOAD"].map(String::from)].into_iter().chain(workloads.map(row)),
    );
    let [first, second] =
        [0, 1].map(|column| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0).min(64));
    let lines = rows.iter().map(|[scc, account, workload]| format!("{scc:first$}  {account:second$}  {workload}"));
    if rows.len() == 1 { String::new() } else { Vec::from_iter(lines).join("\n") }
}

/// Rules that had nothing to go on are only named, since for a manifest that is most of them.
fn skipped(report: &Report, look: Look) -> String {
    let is_told = |skipped: &&crate::Skipped| look.is_verbose || skipped.is_partial || report.cluster.is_some();
    let (told, named): (Vec<_>, Vec<_>) = report.skipped.iter().partition(is_told);
    let named = Vec::from_iter(named.iter().map(|skipped| skipped.rule.id()));
    let lines = told.iter().map(|skipped| format!("{}: {}", skipped.rule.id(), skipped.reason));
    let heading =
        if named.is_empty() { "Skipped, for lack of data" } else { "Skipped, for lack of data (-v says which)" };
    list(heading, lines.chain(named.chunks(5).map(|chunk| chunk.join(", "))))
}

fn summary(report: &Report) -> String {
    let count = |severity: Severity| {
        let found = report.findings.iter().filter(|finding| finding.severity == severity).count();
        (found > 0).then(|| words::count(found, severity.name()))
    };
    let counts = Vec::from_iter([Severity::Error, Severity::Warning, Severity::Note].into_iter().filter_map(count));
    let found = if counts.is_empty() { "No findings".into() } else { words::whole_list(&counts) };
    let advice = match report.findings.first() {
        Some(first) => format!(" `garboard check --explain {}` says more.", first.rule.id()),
        None => String::new(),
    };
    format!("{found} in {}.{advice}", words::count(report.objects, "object"))
}
