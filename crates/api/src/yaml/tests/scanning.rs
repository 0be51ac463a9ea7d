use serde_json::{Value, json};

use crate::yaml::Step::{Index, Key};
use crate::yaml::{Cause, Edit, Error, Extent, Layout, Step, Text, edit, scan};

fn scanned(text: &str) -> (Vec<(Value, Extent)>, Result<(), Error>) {
    let mut found = Vec::new();
    let outcome = scan(&Text::decode(text.as_bytes()).unwrap(), |value, extent| found.push((value, extent)));
    (found, outcome)
}

fn kinds_and_lines(text: &str) -> Vec<String> {
    let (found, outcome) = scanned(text);
    outcome.unwrap();
    found.iter().map(|(value, extent)| format!("{} {}", value["kind"].as_str().unwrap_or("-"), extent.line)).collect()
}

#[test]
fn the_items_of_a_list_come_one_by_one_with_their_kind() {
    let yaml =
        "apiVersion: v1\nitems:\n- apiVersion: v1\n  kind: Node\n# a\n- metadata: {}\nkind: PodList\n---\n\nkind: A\n";
    assert_eq!(kinds_and_lines(yaml), ["Node 3", "Pod 6", "PodList 1", "A 10"]);
    let json = "{\"items\": [\n{\"kind\": \"Node\"},\n\n{}], \"kind\": \"PodList\"}\n{\"kind\": \"A\", \"items\": 1}";
    assert_eq!(kinds_and_lines(json), ["Node 2", "Pod 4", "PodList 1", "A 5"]);
}

#[test]
fn what_a_tool_printed_above_is_passed_over() {
    let chatter = [
        "WARNING: Kubernetes configuration file is group-readable. Location: /home/a/.kube/config",
        "W1229 12:00:00.000000   1 warnings.go:70] unknown field \"a\"",
        "walk.go:74: found symbolic link in path: /a",
        "warning: this: that",
        "[INFO] rendering",
        "$ oc get pod -o yaml",
    ];
    for line in chatter {
        for document in ["kind: A\n", "{\"kind\": \"A\"}"] {
            assert_eq!(kinds_and_lines(&format!("{line}\n\n{document}")), ["A 3"], "{line}");
        }
    }
    let helm = "NAME: a\nLAST DEPLOYED: today\nHOOKS:\nMANIFEST:\n---\nkind: A\n\nNOTES:\n1. Run: this: that\n";
    assert_eq!(kinds_and_lines(helm), ["A 6"]);
    assert_eq!(scanned("Resources:\n  a: 1\nOutputs: 2\n").0[0].0, json!({"Resources": {"a": 1}, "Outputs": 2}));
    assert_eq!(scanned("Oops: a: b\nkind: A\nb: [\n").1.unwrap_err().line, Some(3));
}

#[test]
fn what_precedes_a_fault_is_given() {
    let (found, outcome) = scanned("kind: A\n---\nkind: B\nc: d: e\n");
    assert_eq!((found.len(), outcome.unwrap_err().line), (1, Some(4)));
}

#[test]
fn an_object_has_limits_that_a_list_of_them_has_not() {
    let item = format!("{{\"apiVersion\": \"v1\", \"kind\": \"A\", \"a\": [{}0]}}", "{},".repeat(40_000));
    for prefix in ["", "---\n"] {
        let items = [&*item; 3].join(",");
        assert_eq!(kinds_and_lines(&format!("{prefix}{{\"items\": [{items}]}}")).len(), 4);
        assert_eq!(scanned(&format!("{prefix}{{\"a\": [{items}]}}")).1.unwrap_err().cause, Cause::ObjectTooLarge);
        let deep = format!("{prefix}{{\"items\": [{}{}]}}", "[".repeat(5000), "]".repeat(5000));
        assert_eq!(scanned(&deep).1.unwrap_err().cause, Cause::TooDeep);
    }
}

#[test]
fn a_spot_shows_its_field_and_nothing_beside_it() {
    let spot = |text: &str, path: &[Step]| {
        let spot = Layout::of(text, &scanned(text).0[0].1).spot(path).unwrap();
        (spot.line, spot.indent, spot.text)
    };
    let yaml =
        "items:\n- kind: A\n  apiVersion: v1\n  a:\n    b: 'é' # c\n    d:\n    # - e\n    - name: f\n      g: h\n";
    assert_eq!(spot(yaml, &[Key("a"), Key("b")]), (5, 4, "b: 'é'".into()));
    assert_eq!(spot(yaml, &[Key("a"), Key("missing")]), (4, 2, "a:".into()));
    assert_eq!(spot(yaml, &[Key("a"), Key("d"), Index(0)]), (8, 4, "- name: f".into()));
    let json = r#"{"secret":"s","a":{"b":0,"secret":"s"}}"#;
    assert_eq!(spot(json, &[Key("a"), Key("b")]).2, r#""b":0"#);
    assert_eq!(spot(json, &[Key("a")]).2, r#""a":"#);
}

#[test]
fn edits_keep_comments_and_layout() {
    let edited = |text: &str, path: &[Step], what: Edit| {
        let extent = &scanned(text).0[0].1;
        let mut whole = text.to_owned();
        whole.replace_range(extent.range.clone(), &edit(text, extent, &[(path.to_vec(), what)]));
        whole
    };
    let (ab, a0b) = ([Key("a"), Key("b")], [Key("a"), Index(0), Key("b")]);
    let removals: [(&str, &[Step], &str); 11] = [
        ("a:\n  b: 1\n\n  # c\n  c: 2\n", &ab, "a:\n\n  # c\n  c: 2\n"),
        ("a:\n  c: 2\n  b: # why\n    d: '#no' # #yes\nz: 1\n", &ab, "a:\n  c: 2\n  # why\n  # #yes\nz: 1\n"),
        ("a:\n  c: 2\n  b: |\n    # text\n\nz: 1", &ab, "a:\n  c: 2\n\nz: 1"),
        ("a:\n  b:\n  c: 2\n", &ab, "a:\n  c: 2\n"),
        ("a:\n  b: 1\n", &ab, "a:\n  {}\n"),
        ("a:\n- b: 1 # why\n  c: 2\n", &a0b, "a:\n# why\n- c: 2\n"),
        ("a:\n- b: 1\n  c: 2\n# next\n- d\n", &a0b[..2], "a:\n# next\n- d\n"),
        ("a: {b: [1], c: 2} # d\n", &ab, "a: {c: 2} # d\n"),
        ("{\n  \"a\": {\n    \"c\": 2,\n    \"b\": 1\n  }\n}\n", &ab, "{\n  \"a\": {\n    \"c\": 2\n  }\n}\n"),
        ("x: &x {b: 1}\na: *x\n", &ab, "x: &x {b: 1}\na: *x\n"),
        ("items:\n  - a:\n      b: 1\n      c: 2\n  - d\n", &ab, "items:\n  - a:\n      c: 2\n  - d\n"),
    ];
    for (text, path, expected) in removals {
        assert_eq!(edited(text, path, Edit::Remove), expected, "{text}");
    }
    let settings = [
        ("a:\n  b: yes # c\n", "a:\n  b: false # c\n"),
        ("a:\n  b:\nz: 1\n", "a:\n  b: false\nz: 1\n"),
        ("a:\n  c:\n  - 1 # d\n# z\nz: 1\n", "a:\n  c:\n  - 1 # d\n  b: false\n# z\nz: 1\n"),
        ("{\"a\": {\"c\": 1}}", "{\"a\": {\"b\": false, \"c\": 1}}"),
    ];
    for (text, expected) in settings {
        assert_eq!(edited(text, &ab, Edit::SetFalse), expected, "{text}");
    }
}

#[test]
fn an_edited_file_is_saved_as_it_was() {
    let saved = |original: &[u8]| Text::decode(original).unwrap().saved_like(original, "b\n");
    assert_eq!(saved(b"\xef\xbb\xbfa\r\n").unwrap(), b"\xef\xbb\xbfb\r\n");
    assert_eq!(saved(b"\xff\xfea\0\r\0\n\0").unwrap(), b"\xff\xfeb\0\r\0\n\0");
    assert_eq!([saved(b"a\r\nb\n"), saved(b"a # \xe9\n")], [None, None]);
}
