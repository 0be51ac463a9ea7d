mod corpus;
mod failures;
mod fixes;
mod inputs;
mod traps;
mod updates;
mod workloads;

use serde_json::{Value, json};

use crate::render::Look;
use crate::*;

fn report_with(files: &[(&str, &[u8])], options: &Options) -> Report {
    let mut inventory = Inventory::default();
    let sources =
        Vec::from_iter(files.iter().map(|(name, bytes)| (inventory.read(name, Origin::Written, bytes), bytes)));
    let mut report = check(inventory, options);
    let mut locate = report.locate();
    sources.into_iter().for_each(|(source, bytes)| locate(source, bytes));
    drop(locate);
    report
}

fn report(text: &str) -> Report {
    report_with(&[("a.yaml", text.as_bytes())], &Options::default())
}

/// Of objects as a cluster would give them.
fn dump(objects: &[Value]) -> Report {
    let stored = |object: &Value| patched(object, json!({"metadata": {"uid": "1"}}));
    report(
        &json!({"apiVersion": "v1", "kind": "List", "items": Vec::from_iter(objects.iter().map(stored))}).to_string(),
    )
}

/// `path` is a name, or a namespace and a name.
fn object(api_version: &str, kind: &str, path: &str, rest: Value) -> Value {
    let (namespace, name) = path.split_once('/').map_or((None, path), |(namespace, name)| (Some(namespace), name));
    patched(&json!({"apiVersion": api_version, "kind": kind, "metadata": {"namespace": namespace, "name": name}}), rest)
}

fn patched(object: &Value, patch: Value) -> Value {
    match (object, patch) {
        (Value::Object(old), Value::Object(patch)) => {
            let mut new = old.clone();
            new.extend(patch.into_iter().map(|(key, value)| (key.clone(), patched(&object[key], value))));
            new.into()
        }
        (_, patch) => patch,
    }
}

fn namespace(name: &str, range: &str) -> Value {
    let annotations = json!({"openshift.io/sa.scc.uid-range": range, "openshift.io/sa.scc.mcs": "s0:c26,c0"});
    object("v1", "Namespace", name, json!({"metadata": {"annotations": annotations}}))
}

fn deployment(path: &str, template: Value) -> Value {
    let template = patched(&json!({"spec": {"containers": [{"name": "a", "image": "i"}]}}), template);
    object("apps/v1", "Deployment", path, json!({"spec": {"template": template}}))
}

fn conditions(all: &[(&str, &str, &str)]) -> Value {
    all.iter().map(|(type_, status, message)| json!({"type": type_, "status": status, "message": message})).collect()
}

/// Each finding as `severity rule name`.
fn found(report: &Report) -> Vec<String> {
    report.findings.iter().map(|it| format!("{} {} {}", it.severity.name(), it.rule.id(), it.object.name)).collect()
}

#[track_caller]
fn assert_says(finding: &Finding, parts: &[&str]) {
    let said = format!("{} | {}", finding.message, finding.fix);
    parts.iter().for_each(|part| assert!(said.contains(part), "{part:?} is not in {said:?}"));
}

#[track_caller]
fn assert_clean(report: &Report, rule: Rule) {
    assert_eq!(found(report), [""; 0]);
    assert!(!is_skipped(report, rule), "{:?}", report.skipped);
}

fn is_skipped(report: &Report, rule: Rule) -> bool {
    report.skipped.iter().any(|skipped| skipped.rule == rule)
}

fn every_form(report: &Report) -> [String; 4] {
    let look = Look { is_verbose: true, ..Look::default() };
    [render::text(report, look), render::json(report), render::sarif(report), render::junit(report, Severity::Warning)]
}

#[test]
fn the_manual_explains_every_rule_in_order() {
    let manual = include_str!("../../../docs/rules.md");
    let explained = manual.lines().filter_map(|line| line.strip_prefix("### `")?.strip_suffix('`'));
    assert_eq!(Vec::from_iter(explained), Vec::from_iter(RULES.iter().map(|rule| rule.id())));
    assert!(RULES.iter().all(|rule| rule.summary().ends_with('.')));
    assert!(Rule::named("scc-refuse").unwrap_err().contains("scc-refused"));
}

#[test]
fn a_rule_without_data_is_skipped_and_never_passed() {
    let report = report("apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\n");
    let passed = Vec::from_iter(RULES.iter().copied().filter(|rule| !is_skipped(&report, *rule)));
    assert_eq!(passed, [Rule::Unreadable, Rule::DoubtfulInput]);
    assert_eq!(render::junit(&report, Severity::Warning).matches("<skipped ").count(), RULES.len() - 2);
}
