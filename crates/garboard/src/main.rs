//! OpenShift's platform layer as one binary on unmodified Kubernetes.

mod commands;
mod output;
mod place;
mod progress;
mod registries;
mod sudo;

use std::process::ExitCode;

use clap::Parser;

use crate::commands::Command;

/// OpenShift's platform layer on unmodified Kubernetes, driven by the real oc.
#[derive(Parser)]
#[command(
    version,
    after_help = "Exit status: 0 fine; 1 findings, or the operation failed; 2 bad usage or unreadable input."
)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

/// The command was wrong, or its input unreadable.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct BadInput(String);

impl BadInput {
    fn because(cause: impl ToString) -> Self {
        Self(cause.to_string())
    }
}

fn main() -> ExitCode {
    #[expect(deprecated, reason = "ring has no post-quantum key exchange, but the alternative needs a large C build")]
    drop(rustls::crypto::ring::default_provider().install_default());
    let command = Cli::parse().command;
    // One thread: the work is waiting, and the supervisor's children are tied to the thread that starts them.
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let outcome = runtime.map_err(anyhow::Error::from).and_then(|runtime| {
        let outcome = runtime.block_on(command.run());
        runtime.shutdown_background();
        outcome
    });
    outcome.unwrap_or_else(|error| {
        if error.is::<output::Closed>() {
            return ExitCode::SUCCESS;
        }
        match error.downcast_ref() {
            Some(garboard_supervisor::Error::NeedsRoot(_)) => {
                output::note(format_args!("error: {error}. {}", sudo::advice()))
            }
            _ => output::note(format_args!("error: {error}")),
        }
        ExitCode::from(if is_bad_input(&error) { 2 } else { 1 })
    })
}

fn is_bad_input(error: &anyhow::Error) -> bool {
    use garboard_images::programs::Error as Programs;
    use garboard_node::cloud::Error as Cloud;
    error.is::<BadInput>()
        || error.is::<garboard_node::agent::Error>()
        || matches!(error.downcast_ref(), Some(Cloud::Connect(_) | Cloud::Config(_)))
        || error.downcast_ref().is_some_and(garboard_supervisor::Error::is_bad_input)
        || error.downcast_ref().is_some_and(garboard_images::release::Error::is_bad_input)
        || error.downcast_ref().is_some_and(garboard_images::oci::Error::is_bad_input)
        || matches!(error.downcast_ref(), Some(Programs::UnsupportedKubernetes { .. } | Programs::Setting { .. }))
}
