use super::*;

pub fn fixed(bytes: &[u8]) -> Result<fix::Fixed, String> {
    let plans = fix::plans(&report_with(&[("a", bytes)], &Options::default()));
    plans.values().next().expect("nothing to fix").carry_out(bytes)
}

fn fixed_text(text: &str) -> String {
    let after = String::from_utf8(fixed(text.as_bytes()).unwrap().bytes).unwrap();
    assert_eq!(found(&report(&after)), [""; 0], "{after}");
    after
}

const POD: &str = "apiVersion: v1\nkind: Pod\nmetadata: {name: a}\nspec:\n";

#[test]
fn only_what_is_refused_goes_and_with_it_what_depends_on_it() {
    let before = "  hostPID: true   # for ps
  containers:
    # The one.
    - name: a
      securityContext:
        privileged: true
        capabilities: {add: [NET_BIND_SERVICE, SYS_ADMIN]}

      volumeMounts:
        - name: host
          mountPath: /host
        - {name: scratch, mountPath: '/tmp', mountPropagation: Bidirectional}
  volumes:
    - name: host
      hostPath: {path: /}
    - name: scratch
      emptyDir: {}
  securityContext:
    runAsUser: 0
";
    let after = "  # for ps
  containers:
    # The one.
    - name: a
      securityContext:
        capabilities: {add: [NET_BIND_SERVICE]}

      volumeMounts:
        - {name: scratch, mountPath: '/tmp'}
  volumes:
    - name: scratch
      emptyDir: {}
";
    let around = |spec: &str| format!("# Top.\n{POD}{spec}---\n# Next.\n{POD}  containers:   [{{name: a}}]\n");
    assert_eq!(fixed_text(&around(before)), around(after));
    assert_eq!(fixed_text(&around(before).replace('\n', "\r\n")), around(after).replace('\n', "\r\n"));
}

#[test]
fn an_anchor_is_edited_only_if_all_its_users_need_that() {
    let containers =
        |context: &str, alias: &str| format!("{POD}  containers:\n  - name: a\n{context}  - name: b\n{alias}");
    let alias = "    securityContext: *c\n";
    assert_eq!(fixed_text(&containers("    securityContext: &c {runAsUser: 0}\n", alias)), containers("", ""));
    assert_eq!(
        fixed_text(&containers("    securityContext: &c {runAsUser: 0, runAsGroup: 0}\n", alias)),
        containers("    securityContext: &c {runAsGroup: 0}\n", alias)
    );
    let shared = format!("x: &c {{runAsUser: 0, runAsGroup: 0}}\n{}", containers("", alias));
    let left = fixed(shared.as_bytes()).unwrap();
    assert_eq!((left.bytes, left.objects, left.left), (shared.into_bytes(), 0, vec![1]));
}

#[test]
fn a_diff_stops_short_of_a_secret() {
    let secret = "apiVersion: v1\nkind: Secret\nmetadata: {name: s}\nstringData: {a: hunter2}\n";
    let text = format!("{POD}  containers: [{{}}]\n  hostPID: true\n---\nstringData: {{b: hunter2}}\n{secret}");
    let diff = fixed(text.as_bytes()).unwrap().diff("a").unwrap();
    assert_eq!(diff, "--- a\n+++ a\n@@ -5,3 +5,2 @@\n   containers: [{}]\n-  hostPID: true\n ---\n");
    let objects = [object("v1", "Secret", "s", json!({})), deployment("a", json!({"spec": {"hostPID": true}}))];
    assert_eq!(fixed(json!({"items": objects}).to_string().as_bytes()).unwrap().diff("a"), None);
}
