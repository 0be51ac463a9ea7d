//! `garboard node`.

use anyhow::{Result, bail};
use clap::Subcommand;
use garboard_supervisor::{Change, Inspector, Kind, NodeStatus, Session, Wishes, amend_roster};
use serde::Serialize;

use super::starting::{self, Goal, Starting};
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
    /// Shut real nodes down and keep them, until they are started again.
    Stop {
        /// Their names.
        #[arg(value_name = "NODE", required = true)]
        nodes: Vec<String>,
        #[command(flatten)]
        starting: Starting,
    },
    /// Boot stopped nodes, and wait until they are ready.
    Start {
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
                let Some(mut session) = begin(&starting, change, with_deps).await? else {
                    bail!("the cluster is stopped; start it with `garboard up{}`", starting.which.flag());
                };
                let added = session.added().to_vec();
                let mut status = starting.wait(&mut session, false, Goal::Joined(&added)).await?;
                status.warnings.iter().for_each(|warning| output::note(format_args!("warning: {warning}")));
                status.nodes.retain(|node| added.contains(&node.name));
                print(&output, status.nodes)
            }
            Self::Remove { nodes, starting } => {
                carry_out(&starting, Change::Remove(nodes.clone()), Goal::Gone(&nodes)).await?;
                output::note(format_args!("Removed {}.", nodes.join(", ")));
                Ok(())
            }
            Self::Stop { nodes, starting } => {
                carry_out(&starting, Change::Stop(nodes.clone()), Goal::Stopped(&nodes)).await?;
                output::note(format_args!("Stopped {}.", nodes.join(", ")));
                Ok(())
            }
            Self::Start { nodes, starting } => {
                match carry_out(&starting, Change::Start(nodes.clone()), Goal::Joined(&nodes)).await? {
                    true => output::note(format_args!("Started {}.", nodes.join(", "))),
                    false => {
                        output::note(format_args!("The cluster is stopped; {} will start with it.", nodes.join(", ")))
                    }
                }
                Ok(())
            }
            Self::List { which, output } => print(&output, Inspector::new(which.folder()?)?.status().await?.nodes),
        }
    }
}

/// Makes the change and waits for its `goal`, or notes it for a stopped cluster. Returns whether the cluster runs.
async fn carry_out(starting: &Starting, change: Change, goal: Goal<'_>) -> Result<bool> {
    match begin(starting, change.clone(), false).await? {
        Some(mut session) => starting.wait(&mut session, false, goal).await.map(|_| true),
        None => Ok(amend_roster(&starting.which.folder()?, &change).map(|()| false)?),
    }
}

/// Sets the change going, unless the cluster is stopped.
async fn begin(starting: &Starting, change: Change, with_deps: bool) -> Result<Option<Session>> {
    let folder = starting.which.folder()?;
    if !Inspector::new(folder.clone())?.status().await?.running {
        return Ok(None);
    }
    let mut session = starting::open(&folder, &Wishes::for_nodes(change), with_deps).await?;
    session.start(false).await?;
    if session.has_started() {
        output::note("Restarting the control plane, which a cluster's first real node requires.");
    }
    Ok(Some(session))
}

fn print(output: &Output, nodes: Vec<NodeStatus>) -> Result<()> {
    output.print(&Listing { nodes }, |listing| {
        let row = |node: &NodeStatus| {
            let address = node.address.map_or("-".into(), |address| address.to_string());
            let ready = if node.stopped { "stopped".into() } else { node.ready.to_string() };
            [node.name.clone(), format!("{:?}", node.kind).to_lowercase(), address, ready]
        };
        output::table(["NAME", "KIND", "ADDRESS", "READY"], listing.nodes.iter().map(row))
    })
}
