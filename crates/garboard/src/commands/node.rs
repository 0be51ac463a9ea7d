//! `garboard node`.

use anyhow::{Result, bail};
use clap::Subcommand;
use garboard_supervisor::{Change, Inspector, Kind, NodeStatus, Status, Wishes};
use serde::Serialize;

use super::starting::{self, Starting};
use crate::output::{self, Output};
use crate::place::Which;

#[derive(Subcommand)]
pub enum Node {
    /// Add nodes to a running cluster, and wait until they are ready.
    Add {
        /// How many.
        #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..))]
        count: u32,
        /// Nodes that run their pods in name only, and need no root.
        #[arg(long)]
        simulated: bool,
        /// Install the system packages that a cluster's first real node needs.
        #[arg(long)]
        with_deps: bool,
        #[command(flatten)]
        starting: Starting,
        #[command(flatten)]
        output: Output,
    },
    /// Shut nodes down and remove them, with their pods. Persistent volumes are kept.
    Remove {
        /// Their names.
        #[arg(value_name = "NODE", required = true)]
        nodes: Vec<String>,
        #[command(flatten)]
        starting: Starting,
    },
    /// List a cluster's nodes.
    List {
        #[command(flatten)]
        which: Which,
        #[command(flatten)]
        output: Output,
    },
}

#[derive(Serialize)]
struct Listing {
    nodes: Vec<NodeStatus>,
}

impl Node {
    pub async fn run(self) -> Result<()> {
        match self {
            Self::Add { count, simulated, with_deps, starting, output } => {
                let change = Change::Add(if simulated { Kind::Simulated } else { Kind::Real }, count);
                let are_ready = |status: &Status, added: &[String]| {
                    status.nodes.iter().filter(|node| node.ready && added.contains(&node.name)).count() == added.len()
                };
                let (mut status, added) = apply(&starting, change, with_deps, are_ready).await?;
                status.warnings.iter().for_each(|warning| output::note(format_args!("warning: {warning}")));
                status.nodes.retain(|node| added.contains(&node.name));
                print(&output, status.nodes)
            }
            Self::Remove { nodes, starting } => {
                let are_gone = |status: &Status, _: &[String]| nodes.iter().all(|node| status.has_removed(node));
                apply(&starting, Change::Remove(nodes.clone()), false, are_gone).await?;
                output::note(format_args!("Removed {}.", nodes.join(", ")));
                Ok(())
            }
            Self::List { which, output } => print(&output, Inspector::new(which.folder()?)?.status().await?.nodes),
        }
    }
}

/// Gives the status that `is_done` has accepted, and the names of the new nodes.
async fn apply(
    starting: &Starting,
    change: Change,
    with_deps: bool,
    is_done: impl Fn(&Status, &[String]) -> bool,
) -> Result<(Status, Vec<String>)> {
    let folder = starting.which.folder()?;
    if !Inspector::new(folder.clone())?.status().await?.running {
        bail!("the cluster is stopped; start it with `garboard up{}`", starting.which.flag());
    }
    let mut session = starting::open(&folder, &Wishes::for_nodes(change), with_deps).await?;
    session.start(false).await?;
    let added = session.added().to_vec();
    Ok((starting.wait(&mut session, false, |status| is_done(status, &added)).await?, added))
}

fn print(output: &Output, nodes: Vec<NodeStatus>) -> Result<()> {
    output.print(&Listing { nodes }, |listing| {
        let row = |node: &NodeStatus| {
            let address = node.address.map_or("-".into(), |address| address.to_string());
            [node.name.clone(), format!("{:?}", node.kind).to_lowercase(), address, node.ready.to_string()]
        };
        output::table(["NAME", "KIND", "ADDRESS", "READY"], listing.nodes.iter().map(row))
    })
}
