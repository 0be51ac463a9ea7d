//! The same cluster, as the IPsec planner sees it.

use std::collections::BTreeSet;

use anyhow::{Result, bail};
use garboard_machines::ipsec::{self, Directive, Evidence, Mode, Node, Plan, Record, Request, Snapshot};
use serde_json::from_value;

use super::Cluster;

pub struct Encrypted<'a> {
    cluster: &'a Cluster,
    nodes: Vec<Node>,
    configs: BTreeSet<String>,
    directive: Option<Directive>,
    record: Option<Record>,
}

impl<'a> Encrypted<'a> {
    /// With every node through the last phase.
    pub fn of(cluster: &'a Cluster) -> Result<Self> {
        let mut nodes = Vec::new();
        for (number, object) in cluster.objects.values().enumerate() {
            let (high, low) = (number / 256, number % 256);
            let (address, pods) =
                (format!("10.0.{high}.{low}").parse()?, format!("10.{}.{low}.0/24", 128 + high).parse()?);
            nodes.push(Node { address: Some(address), pods: Some(pods), ..Node::of(from_value(object.clone())?) });
        }
        let configs = nodes.iter().map(|node| node.config.clone()).collect();
        let mut this = Self { cluster, nodes, configs, directive: None, record: None };
        for _ in 0..10 {
            let Plan { report, directive, .. } = this.plan();
            this.record = Some(report.record);
            let Some(directive) = directive else { break };
            let evidence = Evidence::of_member(&directive.head, std::iter::empty());
            this.nodes.iter_mut().for_each(|node| node.evidence = Some(evidence.clone()));
            this.directive = Some(directive);
        }
        match &this.directive {
            Some(directive) if directive.head.phase == ipsec::wanted::Phase::RefuseClear => Ok(this),
            _ => bail!("IPsec has not come on: {:?}", this.plan().report),
        }
    }

    pub fn plan(&self) -> Plan {
        ipsec::plan(&Snapshot {
            request: Some(&Request { mode: Mode::Full, ..Request::default() }),
            directive: self.directive.as_ref(),
            record: self.record.as_ref(),
            nodes: &Vec::from_iter(&self.nodes),
            pools: &self.cluster.pools,
            configs_with_host_part: &self.configs,
        })
    }
}
