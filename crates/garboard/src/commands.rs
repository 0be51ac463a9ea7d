//! The commands, one module each.

mod check;
mod crds;
mod down;
mod env;
mod hosted;
mod image;
mod install;
mod logs;
mod machine;
mod manual;
mod node;
mod programs;
mod release;
mod run;
mod starting;
mod status;
mod uninstall;
mod up;

use std::process::ExitCode;

use anyhow::Result;
use clap::Subcommand;

#[derive(Subcommand)]
pub enum Command {
    /// Create or resume a local cluster, which outlives the shell.
    Up(up::Up),
    /// Stop a local cluster, keeping its data.
    Down(down::Down),
    /// Show whether a local cluster is ready, and if not, why.
    Status(status::Show),
    /// List the named local clusters.
    List(status::List),
    /// Print the log of one of a local cluster's processes.
    Logs(logs::Logs),
    /// Print KUBECONFIG and PATH for a shell: eval "$(garboard env)".
    Env(env::Env),
    /// Add, remove or list a local cluster's nodes.
    #[command(subcommand)]
    Node(node::Node),
    /// Find etcd, Kubernetes and oc, and download what is missing. `up` does this for you.
    Programs(programs::Programs),
    /// Work with container images.
    #[command(subcommand)]
    Image(image::Image),
    /// Print every CRD.
    Crds(crds::Crds),
    /// Make, read, sign and plan releases.
    #[command(subcommand)]
    Release(release::Release),
    /// Work with machine configuration, offline.
    #[command(subcommand)]
    Machine(machine::Machine),
    /// Create, reach and destroy hosted clusters, whose control planes are pods.
    #[command(subcommand)]
    Hosted(hosted::Hosted),
    /// Will these manifests run on OpenShift, and what is wrong with this cluster?
    Check(check::Check),
    /// Put Garboard on a cluster that you already have, or change or update it there.
    Install(install::Install),
    /// Take it off again.
    Uninstall(uninstall::Uninstall),
    /// Print a shell's completions.
    Completions(manual::Completions),
    /// Write the man pages into a folder.
    #[command(hide = true)]
    ManPages(manual::ManPages),
    /// Run one of Garboard's processes. `up` does this for you.
    #[command(subcommand)]
    Run(run::Run),
}

impl Command {
    pub async fn run(self) -> Result<ExitCode> {
        match self {
            Self::Up(command) => command.run().await?,
            Self::Down(command) => command.run().await?,
            Self::Status(command) => return command.run().await,
            Self::List(command) => command.run().await?,
            Self::Logs(command) => command.run().await?,
            Self::Env(command) => command.run()?,
            Self::Node(command) => command.run().await?,
            Self::Programs(command) => command.run().await?,
            Self::Image(command) => command.run().await?,
            Self::Crds(command) => command.run()?,
            Self::Release(command) => command.run().await?,
            Self::Machine(command) => command.run()?,
            Self::Hosted(command) => command.run().await?,
            Self::Check(command) => return command.run().await,
            Self::Install(command) => return command.run().await,
            Self::Uninstall(command) => command.run().await?,
            Self::Completions(command) => command.run()?,
            Self::ManPages(command) => command.run()?,
            Self::Run(command) => command.run().await?,
        }
        Ok(ExitCode::SUCCESS)
    }
}
