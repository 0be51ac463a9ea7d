//! SARIF 2.1.0, for code scanning.

use serde_json::{Value, json};

use crate::{Finding, RULES, Report, Rule, Skipped};

/// One run. A skipped rule is a notification, and an accepted finding a suppressed result.
pub fn sarif(report: &Report) -> String {
    let rule = |rule: &Rule| {
        json!({
            "id": rule.id(),
            "shortDescription": {"text": rule.summary()},
            "help": {"text": rule.explanation(), "markdown": rule.explanation()},
            "defaultConfiguration": {"level": rule.severity()},
        })
    };
    let notification = |Skipped { rule, reason, .. }: &Skipped| json!({"level": "note", "associatedRule": {"id": rule}, "message": {"text": format!("skipped: {reason}")}});
    let run = json!({
        "tool": {"driver": {"name": "garboard", "version": env!("CARGO_PKG_VERSION"), "rules": Vec::from_iter(RULES.iter().map(rule))}},
        "invocations": [{
            "executionSuccessful": !report.is_incomplete(),
            "toolExecutionNotifications": Vec::from_iter(report.skipped.iter().map(notification)),
        }],
        "results": Vec::from_iter(report.findings.iter().chain(&report.accepted).map(result)),
    });
    super::json(&json!({"$schema": "https://json.schemastore.org/sarif-2.1.0.json", "version": "2.1.0", "runs": [run]}))
}

fn result(finding: &Finding) -> Value {
    let mut location = json!({});
    if let Some(file) = &finding.file {
        location["physicalLocation"] =
            json!({"artifactLocation": {"uri": uri(file)}, "region": {"startLine": finding.line.unwrap_or(1)}});
    }
    if !finding.object.kind.is_empty() {
        location["logicalLocations"] =
            json!([{"name": finding.object.name, "fullyQualifiedName": finding.object.to_string()}]);
    }
    let mut result = json!({
        "ruleId": finding.rule,
        "level": finding.severity,
        "message": {"text": format!("{}\nFix: {}", finding.headline(), finding.fix)},
        "locations": [location],
    });
    if let Some(reason) = &finding.reason {
        result["suppressions"] = json!([{"kind": "external", "justification": reason}]);
    }
    result
}

fn uri(file: &str) -> String {
    let escaped = |byte: u8| match byte.is_ascii_alphanumeric() || b"/._-~".contains(&byte) {
        true => char::from(byte).to_string(),
        false => format!("%{byte:02X}"),
    };
    let path: String = file.trim_start_matches("./").bytes().map(escaped).collect();
    if path.starts_with('/') { format!("file://{path}") } else { path }
}
