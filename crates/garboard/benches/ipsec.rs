//! One pass of the IPsec planner over 2,000 nodes in four pools, and how many writes a rollout asks of them.

use std::collections::BTreeSet;
use std::hint::black_box;
use std::time::Instant;

use anyhow::{Context, Result};
use garboard_api::machine_config::MachineConfigPool;
use garboard_machines::addressing;
use garboard_machines::ipsec::{Directive, Evidence, Mode, Node, Request, Snapshot, plan};
use serde_json::json;

use crate::common::median;

const POOLS: [&str; 4] = ["master", "infra", "worker", "workload"];
const CONFIG: &str = "rendered-worker-0123456789abcdef0123456789abcdef";
const RUNS: usize = 51;

pub fn run() -> Result<()> {
    println!("nodes  slowest_pass_p50_ms  directive_writes  node_writes  directive_kib");
    [500, 1000, 2000].into_iter().try_for_each(roll_out)
}

fn roll_out(count: u32) -> Result<()> {
    let pools = POOLS.into_iter().map(pool).collect::<Result<Vec<_>>>()?;
    let (request, configs) = (Request { mode: Mode::Full, ..Request::default() }, BTreeSet::from([CONFIG.into()]));
    let (mut nodes, mut directive) = (Vec::from_iter((0..count).map(node)), None::<Directive>);
    let (mut slowest, mut directive_writes, mut node_writes) = (0f64, 0, 0);
    loop {
        let snapshot = Snapshot {
            request: Some(&request),
            directive: directive.as_ref(),
            record: None,
            nodes: &Vec::from_iter(&nodes),
            pools: &pools,
            configs_with_host_part: &configs,
        };
        let times = [(); RUNS].map(|()| {
            let began = Instant::now();
            black_box(plan(black_box(&snapshot)));
            began.elapsed().as_secs_f64() * 1e3
        });
        slowest = slowest.max(median(times));
        let planned = plan(&snapshot);
        node_writes += planned.taints.len();
        let Some(next) = planned.directive else { break };
        for node in &mut nodes {
            let evidence = Evidence::of_member(&next.head, std::iter::empty());
            node_writes += usize::from(node.evidence.replace(evidence.clone()) != Some(evidence));
        }
        (directive, directive_writes) = (Some(next), directive_writes + 1);
    }
    let kib =
        directive.context("the planner made no directive")?.data().values().map(String::len).sum::<usize>() / 1024;
    println!("{count:5}  {slowest:19.2}  {directive_writes:16}  {node_writes:11}  {kib:13}");
    Ok(())
}

fn pool(name: &str) -> Result<MachineConfigPool> {
    let selector = json!({"matchLabels": {format!("node-role.kubernetes.io/{name}"): ""}});
    Ok(serde_json::from_value(json!({"metadata": {"name": name}, "spec": {"nodeSelector": selector}}))?)
}

fn node(slot: u32) -> Node {
    let (name, (address, pods)) = (format!("simulated-{slot}"), addressing::simulated(slot));
    let roles =
        ["worker", POOLS[slot as usize % POOLS.len()]].map(|role| (format!("node-role.kubernetes.io/{role}"), ""));
    let usual = [("hostname", &*name), ("os", "linux"), ("arch", "amd64")]
        .map(|(key, value)| (format!("kubernetes.io/{key}"), value));
    Node {
        labels: roles.into_iter().chain(usual).map(|(key, value)| (key, value.into())).collect(),
        uid: format!("{slot:036}"),
        name,
        address: Some(address),
        pods: Some(pods),
        is_ready: true,
        config: CONFIG.into(),
        ..Node::default()
    }
}
