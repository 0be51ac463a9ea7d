use super::*;

const CLEAN: &str = "\
apiVersion: v1
kind: Pod
metadata:
  name: web
spec:
  containers:
  - name: a
    securityContext:
      runAsUser: 0
";

fn verdicts(bytes: &[u8]) -> Vec<(String, String, Option<usize>)> {
    let findings = report_with(&[("a", bytes)], &Options::default()).findings;
    findings.into_iter().map(|finding| (finding.message, finding.fix, finding.line)).collect()
}

#[test]
fn files_as_people_have_them_read_like_clean_ones() {
    let [(message, fix, line)] = &verdicts(CLEAN.as_bytes())[..] else { panic!() };
    assert_eq!(*line, Some(9));
    let crlf = CLEAN.replace('\n', "\r\n");
    let json = serde_json::to_string(&garboard_api::yaml::read(CLEAN.as_bytes()).unwrap()[0].value).unwrap();
    let anchored = CLEAN.replace("spec:\n", "x: &x {runAsUser: 0}\nspec:\n").replace("runAsUser: 0\n", "<<: *x\n");
    let variants: [(Vec<u8>, usize); 8] = [
        (crlf.clone().into(), 9),
        (format!("\u{feff}{CLEAN}").into(), 9),
        (format!("\u{feff}{crlf}").encode_utf16().flat_map(u16::to_le_bytes).collect(), 9),
        (format!("---\n# nothing\n---\n{CLEAN}---\n...\n").into(), 12),
        (format!("{CLEAN}      privileged:\n    ports: null\n  volumes: ~\nstatus:\n").into(), 9),
        (format!("WARNING: config is group-readable. Location: /a\n{CLEAN}").into(), 10),
        (json.into(), 1),
        (anchored.into(), 9),
    ];
    for (bytes, line) in variants {
        assert_eq!(
            verdicts(&bytes),
            [(message.clone(), fix.clone(), Some(line))],
            "{}",
            String::from_utf8_lossy(&bytes)
        );
    }
}

#[test]
fn a_broken_file_has_its_line_and_hides_nothing() {
    let broken = [
        ("a: 1\nb: [\n", 2, "invalid YAML"),
        ("{{- if .Values.on }}\nkind: Pod\n", 1, "unrendered template"),
        ("kind: Pod\nspec:\n  runAsUser: {{ .Values.uid }}\n", 3, "unrendered template"),
        ("\napiVersion: v1\nkind: Pod\nmetadata:\n  name: a-{{ .Release.Name }}\n", 2, "unrendered template"),
        ("kind: Pod\nmetadata: {name: a}\nspec: {}\n", 1, "no apiVersion"),
        (
            "apiVersion: rbac.authorization.k8s.io/v1\nkind: RoleBinding\nmetadata: {name: a}\nsubjects: b\n",
            4,
            "subjects cannot be read",
        ),
    ];
    for (text, line, cause) in broken {
        let report = report_with(&[("broken", text.as_bytes()), ("good", CLEAN.as_bytes())], &Options::default());
        let [fault, other] = &report.findings[..] else { panic!("{text}: {:?}", found(&report)) };
        assert_eq!(
            (fault.file.as_deref(), fault.line, other.rule),
            (Some("broken"), Some(line), Rule::SccRefused),
            "{text}"
        );
        assert_says(fault, &[cause]);
        assert!(report.is_incomplete());
    }
}

#[test]
fn no_form_of_the_report_shows_a_secret_or_drives_the_terminal() {
    let name = "web\u{1b}[2J\u{9b}\u{202e}<&\"";
    let container = json!({"name": name, "env": [{"name": "a", "value": "hunter2"}], "securityContext": {"capabilities": {"add": [name]}}});
    let objects = [
        object("v1", "Secret", "s", json!({"stringData": {"a": "hunter2"}})),
        deployment(name, json!({"spec": {"serviceAccountName": name, "containers": [container]}})),
        object("security.openshift.io/v1", "SecurityContextConstraints", "c", json!({"priority": "hunter2"})),
    ];
    let broken = b"kind: Secret\ndata: {a: hunter2\nb: ]";
    for text in [json!({"kind": "List", "items": objects}).to_string(), garboard_api::yaml::write(&objects).unwrap()] {
        let report = report_with(&[(name, text.as_bytes()), ("b", broken)], &Options::default());
        assert_eq!(report.findings.len(), 3);
        let forms = every_form(&report);
        for form in &forms {
            assert!(!form.contains("hunter2") && !form.contains(['\u{1b}', '\u{9b}', '\u{202e}']), "{form}");
        }
        assert_eq!(serde_json::from_str::<Value>(&forms[1]).unwrap()["findings"][2]["object"]["name"], name);
        assert!(forms[3].contains("&lt;&amp;&quot;"));
    }
}

#[test]
fn people_get_the_source_with_the_field_marked() {
    let text = render::text(&report(CLEAN), Look::default());
    let snippet = " --> a.yaml:9:7\n  |\n9 |       runAsUser: 0\n  |       ^^^^^^^^^^^^ restricted-v2 refuses this\n";
    assert!(text.starts_with("error[scc-refused]: Pod web: ") && text.contains(snippet), "{text}");
    let sarif: Value = serde_json::from_str(&render::sarif(&report(CLEAN))).unwrap();
    let place = json!({"artifactLocation": {"uri": "a.yaml"}, "region": {"startLine": 9}});
    assert_eq!(sarif["runs"][0]["results"][0]["locations"][0]["physicalLocation"], place);
}

#[test]
fn an_object_that_a_must_gather_has_twice_is_judged_once() {
    let new = object("v1", "Namespace", "new", json!({}));
    assert_eq!(found(&dump(&[new.clone(), new])), ["error namespace-range-missing new"]);
}

#[test]
fn what_looks_like_a_workload_never_passes_unseen() {
    let sound = deployment("web", json!({}));
    let misplaced =
        object("apps/v1", "Deployment", "web", json!({"spec": {"template": {}, "spec": {"containers": []}}}));
    assert_says(&report(&misplaced.to_string()).findings[0], &["not in its pod template"]);
    let old = patched(&sound, json!({"apiVersion": "extensions/v1beta1"}));
    assert_says(&report(&old.to_string()).findings[0], &["no longer serves extensions/v1beta1"]);
    assert!(report("ApiVersion: v1\nKind: Pod\nmetadata: {name: a}").is_incomplete());
    assert_eq!(report(&format!("make: Entering directory /x\nkustomize build .\n{sound}")).workloads.len(), 1);
    let admitted =
        object("v1", "Pod", "a/p", json!({"metadata": {"annotations": {"openshift.io/scc": "anyuid"}}, "spec": {}}));
    assert!(is_skipped(&dump(&[admitted]), Rule::SccRefused));
}

#[test]
fn a_field_left_by_an_export_makes_no_cluster() {
    let exported = object("v1", "Namespace", "a", json!({"status": {"phase": "Active"}}));
    assert!(report(&json!([exported, deployment("a/web", json!({}))]).to_string()).findings.is_empty());
}

#[test]
fn a_misspelt_workload_does_not_pass_unseen() {
    for (api_version, kind, meant) in [("v1", "POD", "Pod"), ("v1", "Pod ", "Pod"), ("batch/v1", "Cronjob", "CronJob")]
    {
        let report = report(&object(api_version, kind, "a", json!({})).to_string());
        assert_says(&report.findings[0], &["no such kind", &format!("`kind: {meant}`")]);
    }
}

#[test]
fn dumps_of_two_clusters_are_doubted_and_two_copies_of_one_are_not() {
    let version = |id: &str| {
        let content = json!({"spec": {"clusterID": id}});
        object("config.openshift.io/v1", "ClusterVersion", "version", content)
    };
    let is_doubted = |ids: [&str; 2]| {
        let report = dump(&ids.map(version));
        report.findings.iter().any(|it| it.rule == Rule::DoubtfulInput && it.message.contains("mixes 2 clusters"))
    };
    assert!(is_doubted(["a", "b"]));
    assert!(!is_doubted(["a", "a"]));
}
