//! `garboard status` and `garboard list`.

use std::process::ExitCode;

use anyhow::Result;
use clap::Args;
use garboard_host::files;
use garboard_supervisor::{Error, Folder, Inspector, Routes, Status};
use serde::Serialize;

use crate::output::{self, Output};
use crate::place::{self, Which};

#[derive(Args)]
pub struct Show {
    #[command(flatten)]
    which: Which,
    #[command(flatten)]
    output: Output,
}

impl Show {
    pub async fn run(self) -> Result<ExitCode> {
        let status = Inspector::new(self.which.folder()?)?.status().await?;
        self.output.print(&status, describe)?;
        Ok(if status.ready { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }
}

fn state(status: &Status) -> &'static str {
    match (status.running, status.ready) {
        (false, _) => "stopped",
        (true, false) => "not ready",
        (true, true) => "ready",
    }
}

/// Where they are served, for people.
pub fn routes(status: &Status) -> Option<String> {
    let Routes { domain, http_port, https_port, .. } = status.routes.as_ref()?;
    let unresolved = if domain.ends_with(".localhost") { "" } else { ", once your DNS has that name at 127.0.0.1" };
    Some(format!("*.{domain}, on the ports {http_port} (HTTP) and {https_port} (HTTPS){unresolved}"))
}

fn describe(status: &Status) -> String {
    let nodes = format!("{} of {} ready", status.nodes.iter().filter(|node| node.ready).count(), status.nodes.len());
    let (routes, stored) = (routes(status), Some(status.only_stored.join(" ")).filter(|kinds| !kinds.is_empty()));
    let facts = [
        ("Folder", Some(&status.dir)),
        ("API server", Some(&status.api_url)),
        ("Kubernetes", Some(&status.kubernetes)),
        ("Version", status.version.as_ref()),
        ("Nodes", Some(&nodes)),
        ("Routes", routes.as_ref()),
        ("Only stored", stored.as_ref()),
    ];
    let facts = facts.into_iter().filter_map(|(label, value)| Some([label.into(), value?.clone()]));
    let mut text = output::table(["Cluster", &format!("{} ({})", status.name, state(status))], facts);
    if status.running {
        let rows = status
            .processes
            .iter()
            .map(|p| [p.name.clone(), p.pid.to_string(), p.ready.to_string(), p.restarts.to_string()]);
        text += &format!("\n{}", output::table(["PROCESS", "PID", "READY", "RESTARTS"], rows));
    }
    text + &output::list("Waiting for", &status.waiting_for) + &output::list("Warnings", &status.warnings)
}

#[derive(Args)]
pub struct List {
    #[command(flatten)]
    output: Output,
}

#[derive(Serialize)]
struct Listing {
    clusters: Vec<Status>,
}

impl List {
    pub async fn run(self) -> Result<()> {
        let root = place::clusters()?;
        let mut clusters = Vec::new();
        for name in if root.exists() { files::names(&root)? } else { Vec::new() } {
            match async { Inspector::new(Folder::at(&root.join(&name))?)?.status().await }.await {
                Ok(status) => clusters.push(status),
                Err(Error::NoCluster(_) | Error::Foreign(_)) => {}
                Err(error) => output::note(format_args!("warning: {error}")),
            }
        }
        self.output.print(&Listing { clusters }, |listing| {
            let row = |status: &Status| {
                let version = status.version.clone().unwrap_or_else(|| "-".into());
                [status.name.clone(), state(status).into(), version, status.kubernetes.clone(), status.api_url.clone()]
            };
            output::table(["NAME", "STATE", "VERSION", "KUBERNETES", "API SERVER"], listing.clusters.iter().map(row))
        })
    }
}
