//! Every pool counts: each node has one pool, and none is forgotten while paused.

use garboard_machines::pools::Unowned;

use crate::examination::Examination;
use crate::field::Path;
use crate::state::{Fleet, Node};
use crate::{Rule, Severity, kinds, words};

pub fn check(examination: &mut Examination, fleet: &Fleet) {
    examination.has_any(Rule::PoolPaused, kinds::POOL);
    for pool in fleet.pools.iter().filter(|pool| pool.is_paused()) {
        let members = fleet.members(pool);
        let count = members.len().max(pool.count("machineCount"));
        let missed = match pool.config("spec") {
            _ if examination.inventory.is_updating() => "will be left behind by the update that is under way".into(),
            waiting if waiting != pool.config("status") => format!("will not get {waiting}, which is waiting"),
            _ => "will get no change of configuration or version".to_owned(),
        };
        let named = if members.is_empty() {
            String::new()
        } else {
            format!(" ({})", words::list(members.iter().map(|it| &it.object.name)))
        };
        let message = format!("it is paused, so its {}{named} {missed}", words::count(count, "node"));
        let patch = r#"--type merge -p '{"spec":{"paused":false}}'"#;
        let fix =
            format!("when its nodes may be drained, run `oc patch mcp {} {patch}`", words::word(&pool.object.name));
        let finding = examination.report(Rule::PoolPaused, pool.object, message, fix);
        finding.lower_to(Severity::Note, count == 0 && !fleet.nodes.is_empty()).mark(Path::of("spec.paused"), "");
    }

    for rule in [Rule::PoolConflict, Rule::NoPool] {
        let _ = examination.has_any(rule, kinds::NODE) && examination.has_any(rule, kinds::POOL);
    }
    // A dump of some pools says nothing of the nodes of the others.
    let has = |pool: &str| fleet.pools.iter().any(|it| *it.object.name == *pool);
    let is_complete = examination.inventory.is_complete(kinds::POOL);
    let has_all = |node: &Node| {
        is_complete || has(if node.object.may_hold("kubernetes.io/master") { "master" } else { "worker" })
    };
    for node in fleet.nodes.iter().filter(|_| !fleet.pools.is_empty()) {
        let (rule, unowned) = match &node.pool {
            Ok(_) | Err(Unowned::Windows) => continue,
            Err(contested @ Unowned::Contested(_)) => (Rule::PoolConflict, contested),
            Err(unselected) if has_all(node) => (Rule::NoPool, unselected),
            Err(_) => {
                examination.skip_object(Rule::NoPool, node.object, "the input has only some of the pools");
                continue;
            }
        };
        let said = unowned.to_string();
        let (cause, fix) = said.rsplit_once("; ").unwrap_or((&said, ""));
        examination.report(rule, node.object, format!("it is {cause}"), fix).mark(Path::of("metadata.labels"), "");
    }
}
