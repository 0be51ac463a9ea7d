//! JUnit's XML, for test dashboards.

use crate::{Finding, RULES, Report, Severity, words};

/// A case for each finding and each skip, and one for each rule that passed. Findings below `fail_on` do not fail.
pub fn junit(report: &Report, fail_on: Severity) -> String {
    let (mut cases, mut failures, mut skips) = (Vec::new(), 0, 0);
    for rule in RULES {
        let before = cases.len();
        let mut case = |name: &str, content: String| {
            cases.push(format!(
                "    <testcase classname=\"{}\" name=\"{}\">{content}</testcase>\n",
                rule.id(),
                escaped(name)
            ));
        };
        for finding in report.findings.iter().chain(&report.accepted).filter(|finding| finding.rule == *rule) {
            let content = match &finding.reason {
                Some(reason) => {
                    skips += 1;
                    format!("<skipped message=\"accepted: {}\"/>", escaped(reason))
                }
                None if finding.severity >= fail_on => {
                    failures += 1;
                    let (severity, message) = (finding.severity.name(), escaped(&finding.message));
                    format!("<failure type=\"{severity}\" message=\"{message}\">{}</failure>", details(finding))
                }
                None => format!("<system-out>{}</system-out>", details(finding)),
            };
            let object = Some(finding.object.to_string()).filter(|_| !finding.object.kind.is_empty());
            case(&Vec::from_iter(object.into_iter().chain(finding.location())).join(" at "), content);
        }
        for skipped in report.skipped.iter().filter(|skipped| skipped.rule == *rule) {
            skips += 1;
            case(&skipped.reason, format!("<skipped message=\"{}\"/>", escaped(&skipped.reason)));
        }
        if cases.len() == before {
            cases.push(format!("    <testcase classname=\"{0}\" name=\"{0}\"/>\n", rule.id()));
        }
    }
    let counts = format!("tests=\"{}\" failures=\"{failures}\" errors=\"0\" skipped=\"{skips}\"", cases.len());
    format!(
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites {counts}>\n  <testsuite name=\"garboard check\" {counts}>\n{}  </testsuite>\n</testsuites>\n",
        cases.concat()
    )
}

fn details(finding: &Finding) -> String {
    format!("{}\nFix: {}", escaped(&finding.headline()), escaped(&finding.fix))
}

fn escaped(text: &str) -> String {
    words::inert(text).replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}
