//! IPsec reaches every pool, whatever its name.

use garboard_api::operator::Network;
use garboard_machines::ipsec::{EXTENSION, Mode, Request};

use crate::examination::Examination;
use crate::field::{Path, condition, items, text, texts};
use crate::inventory::Inventory;
use crate::state::{Fleet, Node, Pool};
use crate::{Rule, Severity, kinds, words};

const RULE: Rule = Rule::PoolWithoutIpsec;

pub fn check(examination: &mut Examination, fleet: &Fleet) {
    let inventory = examination.inventory;
    if !examination.has_any(RULE, kinds::POOL) {
        return;
    }
    let network = inventory.of_cluster(kinds::NETWORK).last();
    let network = network.and_then(|it| {
        examination.typed::<Network>(it, "", &serde_json::json!({"metadata": {}, "spec": it.body()["spec"]}))
    });
    let is_anywhere = fleet.pools.iter().any(|pool| lists_host_part(inventory, pool, "spec"));
    match (network.and_then(|network| Request::of(&network)).map(|request| request.mode), is_anywhere) {
        (Some(Mode::Disabled), _) => return,
        (Some(_), false) => return examination.skip(RULE, "IPsec is on, and no pool lists a config for it yet"),
        (None, false) if inventory.is_unserved(kinds::NETWORK) => return,
        (None, false) => return examination.skip(RULE, inventory.why_missing(kinds::NETWORK)),
        (_, true) => {}
    }
    let operator = inventory.named(kinds::OPERATOR, "", "network").last().map(|operator| operator.body());
    let is_waiting = operator.as_ref().is_some_and(|operator| condition(operator, "Progressing", true).is_some());
    for pool in &fleet.pools {
        let members = fleet.members(pool);
        let lacking = Vec::from_iter(
            members.iter().filter(|node| !has_host_part(inventory, pool, node)).map(|it| &it.object.name),
        );
        let total = if members.is_empty() { pool.count("machineCount") } else { members.len() };
        let behind = match (members.is_empty(), is_in_every_config(inventory, pool)) {
            (false, _) => lacking.len(),
            (true, true) => 0,
            (true, false) if lists_host_part(inventory, pool, "spec") => {
                total.saturating_sub(pool.count("updatedMachineCount"))
            }
            (true, false) => total,
        };
        if behind == 0 {
            continue;
        }
        let is_listed = lists_host_part(inventory, pool, "spec");
        let (cause, fix) = match (is_listed, pool.is_paused(), pool.degradation()) {
            (false, ..) => (
                "it selects no MachineConfig with the ipsec extension",
                "give its role such a MachineConfig, or let its machineConfigSelector take in the role worker",
            ),
            (true, true, _) => ("it is paused", "unpause it, or switch IPsec off until it can be"),
            (true, false, Some(_)) => ("it is degraded", "mend what degrades it"),
            (true, false, None) if is_waiting => {
                ("it is still updating, and the network operator is waiting", "wait for it")
            }
            (true, false, None) => (
                "it is still updating, and nothing shows that the network operator waits for it",
                "let it finish, and expect those nodes to be cut off from the others' pods until then",
            ),
        };
        let named = if lacking.is_empty() { String::new() } else { format!(" ({})", words::list(&lacking)) };
        let message = format!(
            "IPsec is on, but {behind} of its {}{named} lack the host's part of it: {cause}",
            words::count(total, "node")
        );
        let is_under_way = is_listed && is_waiting && !pool.is_paused() && pool.degradation().is_none();
        let field = if pool.is_paused() && is_listed { "spec.paused" } else { "metadata.name" };
        examination
            .report(RULE, pool.object, message, fix)
            .lower_to(Severity::Note, is_under_way)
            .mark(Path::of(field), "");
    }
}

/// By its content if the input has it, and else by the names that OpenShift and Garboard give.
fn is_host_part(inventory: &Inventory, config: &str) -> Option<bool> {
    let found = inventory.named(kinds::MACHINE_CONFIG, "", config).last()?;
    Some(texts(&found.body()["spec"]["extensions"]).any(|extension| extension == EXTENSION))
}

fn lists_host_part(inventory: &Inventory, pool: &Pool, side: &str) -> bool {
    let mut sources = items(&pool.body[side]["configuration"]["source"]).iter().map(|source| text(&source["name"]));
    sources.any(|name| is_host_part(inventory, name).unwrap_or_else(|| name.contains(EXTENSION)))
        || is_host_part(inventory, pool.config(side)) == Some(true)
}

/// OCPBUGS-32347: a pool's status can name a config that some of its nodes have not reached.
fn is_in_every_config(inventory: &Inventory, pool: &Pool) -> bool {
    let is_between_two = !pool.config("spec").is_empty() && pool.config("spec") != pool.config("status");
    lists_host_part(inventory, pool, "status")
        && (is_between_two || pool.count("updatedMachineCount") >= pool.count("machineCount"))
}

fn has_host_part(inventory: &Inventory, pool: &Pool, node: &Node) -> bool {
    let current = node.exchange.current_config.as_str();
    let side = ["spec", "status"].into_iter().find(|side| !current.is_empty() && pool.config(side) == current);
    match (side, is_host_part(inventory, current)) {
        (_, Some(true)) => true,
        (Some(side), _) => lists_host_part(inventory, pool, side),
        (None, Some(false)) => false,
        (None, None) => is_in_every_config(inventory, pool),
    }
}
