//! Watches of projects.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use serde_json::Value;

use super::{API, Person, exclusive, shared};
use crate::harness::eventually;

fn summary(line: &str) -> String {
    let event: Value = serde_json::from_str(line).unwrap();
    format!("{} {}", event["type"].as_str().unwrap(), event["object"]["metadata"]["name"].as_str().unwrap_or_default())
}

#[test]
fn a_watch_follows_access_and_shows_nothing_else() {
    let cluster = shared();
    let [owner, guest] = ["fay", "gus"].map(|name| Person::named(&cluster, name));
    guest.oc("new-project own").ok();
    let mut watch = guest.command("get projects --watch --output-watch-events --no-headers --request-timeout=90s");
    let mut watch = watch.stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(watch.stdout.take().unwrap()).lines();
    // Allocation modifies a new namespace, at a time of its own.
    let mut await_row = |wanted: &str| loop {
        let row = lines.next().unwrap().unwrap().split_whitespace().collect::<Vec<_>>().join(" ");
        if row == wanted {
            return;
        }
        assert!(row.starts_with("MODIFIED own") || row.starts_with("MODIFIED lent"), "{row}, not {wanted}");
    };
    await_row("ADDED own Active");
    owner.oc("new-project unseen").ok();
    owner.oc("new-project lent").ok();
    owner.oc("adm policy add-role-to-user view gus").ok();
    await_row("ADDED lent Active");
    owner.oc("annotate project lent --overwrite openshift.io/display-name=Lent").ok();
    await_row("MODIFIED lent Lent Active");
    owner.oc("adm policy remove-role-from-user view gus").ok();
    await_row("DELETED lent Lent Active");
    watch.kill().unwrap();
    watch.wait().unwrap();
}

#[test]
fn a_watch_tells_what_happened_since_the_list_and_times_out() {
    let cluster = shared();
    let [owner, guest] = ["hal", "ida"].map(|name| Person::named(&cluster, name));
    for name in ["kept", "taken", "given"] {
        owner.oc(&format!("new-project {name}")).ok();
    }
    for name in ["kept", "taken"] {
        owner.oc(&format!("adm policy add-role-to-user view ida -n {name}")).ok();
    }
    let version = guest.oc(&format!("get --raw {API}/projects")).json()["metadata"]["resourceVersion"].take();
    owner.oc("adm policy remove-role-from-user view ida -n taken").ok();
    owner.oc("adm policy add-role-to-user view ida -n given").ok();
    let events = |query: &str| -> Vec<String> {
        let events = guest.oc(&format!("get --raw {API}/projects?watch=1&timeoutSeconds=1&{query}")).ok();
        events.lines().map(summary).filter(|event| !event.starts_with("MODIFIED")).collect()
    };
    assert_eq!(events(&format!("resourceVersion={}", version.as_str().unwrap())), ["DELETED taken", "ADDED given"]);
    assert_eq!(events("sendInitialEvents=true"), ["ADDED given", "ADDED kept", "BOOKMARK "]);
    assert_eq!(events("sendInitialEvents=false"), [""; 0]);
}

#[test]
fn a_watch_ends_when_its_caller_goes() {
    let cluster = exclusive();
    let jan = Person::named(&cluster, "jan");
    jan.oc("new-project left").ok();
    // The API server logs a watch when it starts and again when it ends.
    let stages = || -> Vec<Value> {
        let is_ours = |event: &Value| {
            event["user"]["username"] == "system:garboard:projects"
                && event["verb"] == "watch"
                && event["objectRef"]["name"] == "left"
        };
        cluster.audit().into_iter().filter(is_ours).map(|event| event["stage"].clone()).collect()
    };
    let mut watch = jan.command("get project left --watch").stdout(Stdio::null()).spawn().unwrap();
    eventually(stages, |stages| stages == &["ResponseStarted"]);
    watch.kill().unwrap();
    watch.wait().unwrap();
    eventually(stages, |stages| stages == &["ResponseStarted", "ResponseComplete"]);
}
