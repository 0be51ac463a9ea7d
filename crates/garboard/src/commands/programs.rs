//! `garboard programs`.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;
use clap::Args;
use garboard_images::programs::{Finder, KubernetesVersion, NodeProgram, Program};
use serde::Serialize;

use crate::output::{self, Output};
use crate::{place, progress};

#[derive(Args)]
pub struct Programs {
    /// The version of Kubernetes: 1.33 or 1.34 [default: the one at hand, else 1.34].
    #[arg(long, value_name = "VERSION")]
    kubernetes: Option<KubernetesVersion>,
    /// Also what real nodes need: the kubelet, kube-proxy, CoreDNS, containerd and more.
    #[arg(long)]
    nodes: bool,
    /// Install the distribution's packages that nodes need and this machine lacks. Needs root.
    #[arg(long, requires = "nodes")]
    with_deps: bool,
    /// Also Helm.
    #[arg(long)]
    helm: bool,
    #[command(flatten)]
    output: Output,
}

#[derive(Serialize)]
struct Found {
    #[serde(skip_serializing_if = "Option::is_none")]
    version: Option<String>,
    path: String,
}

impl Found {
    fn at(path: &Path) -> Self {
        Self { version: None, path: path.to_string_lossy().into_owned() }
    }
}

impl Programs {
    pub async fn run(self) -> Result<()> {
        place::with_finder(async |finder| self.report(finder).await).await
    }

    async fn report(&self, finder: &Finder) -> Result<()> {
        let progress = progress::Downloads::default();
        if self.nodes {
            finder.ensure_system_programs(self.with_deps, &progress).await?;
        }
        let programs = finder.ensure(self.kubernetes, &progress).await?;
        let found = |program| Found {
            version: Some(programs.version(program).to_string()),
            ..Found::at(programs.path(program))
        };
        let mut report = BTreeMap::from(Program::ALL.map(|program| (program.name(), found(program))));
        if self.nodes {
            let nodes = finder.ensure_for_nodes(programs.kubernetes(), self.with_deps, &progress).await?;
            report.extend(NodeProgram::ALL.map(|program| (program.name(), Found::at(nodes.path(program)))));
            report.insert("cni-plugins", Found::at(nodes.cni_plugins()));
        }
        if self.helm {
            report.insert("helm", Found::at(&finder.ensure_helm(&progress).await?));
        }
        self.output.print(&report, |report| {
            let rows = report.iter().map(|(name, found)| {
                [name.to_string(), found.version.clone().unwrap_or_else(|| "-".into()), found.path.clone()]
            });
            output::table(["PROGRAM", "VERSION", "PATH"], rows)
        })
    }
}
