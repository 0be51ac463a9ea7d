//! `garboard uninstall`.

use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use clap::Args;
use garboard_install::{LABEL, removal};
use serde::Serialize;
use serde_json::json;

use super::install::remove::{self, HOSTED_CLUSTERS};
use super::install::target::{CRD, NAMESPACES, Target, failed, meta};
use super::starting::duration;
use crate::output::{self, Output};
use crate::place::AnyCluster;

#[derive(Args)]
pub struct Uninstall {
    /// Delete the CRDs too, with every object of their kinds, Garboard's namespaces, and all namespaces' ID ranges.
    #[arg(long)]
    purge: bool,
    /// How long to wait for what has been deleted to go.
    #[arg(long, value_name = "TIME", default_value = "1m", value_parser = duration)]
    timeout: Duration,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    cluster: AnyCluster,
}

#[derive(Default, Serialize)]
struct Report {
    deleted: usize,
    /// What holds users' data.
    kept: Vec<String>,
    /// What has been deleted and is not gone yet.
    lingering: Vec<String>,
}

impl Uninstall {
    pub async fn run(self) -> Result<()> {
        let target = Target::connect(&self.cluster).await?;
        let (crds, namespaces) = (target.owned(CRD).await?, target.owned(NAMESPACES).await?);
        let mut report = Report::default();
        if crds.is_empty() && namespaces.is_empty() && !has_remains(&target).await? {
            return self.output.print(&report, |_| "Garboard is not installed on this cluster.\n".into());
        }
        let has_crd = |start: &str| crds.iter().any(|crd| meta(crd, "name").starts_with(start));
        if self.purge && has_crd("hostedclusters.") && !target.list(HOSTED_CLUSTERS, None, "").await?.is_empty() {
            bail!("the cluster hosts others; end them with `garboard hosted destroy`, or leave out --purge");
        }
        report.deleted = remove::all_but(&target, None, self.purge).await?;
        if self.purge && has_crd("clusterversions.") {
            self.disown_release(&target).await?;
        }
        let mut leaving = Vec::new();
        for (kind, object) in crds.iter().map(|it| (CRD, it)).chain(namespaces.iter().map(|it| (NAMESPACES, it))) {
            let name = meta(object, "name");
            if object["metadata"]["annotations"][removal::ADOPTED].is_string() {
                let (labels, annotations) = (json!({ LABEL: null }), json!({ removal::ADOPTED: null }));
                target
                    .merge(kind, object, &json!({ "metadata": { "labels": labels, "annotations": annotations } }))
                    .await?;
            } else if self.purge || (kind == NAMESPACES && !holds_users_data(&target, name).await?) {
                target.delete(kind, object).await?;
                leaving.push((kind, name));
            } else {
                report.kept.push(format!("{} {name}", kind.1));
            }
        }
        report.deleted += leaving.len();
        let began = Instant::now();
        for (kind, name) in leaving {
            report
                .lingering
                .extend((!self.goes(&target, kind, name, began).await?).then(|| format!("{} {name}", kind.1)));
        }
        self.output.print(&report, |report| {
            format!("Garboard is removed: {} objects were deleted.\n", report.deleted)
                + &output::list("Kept, until `uninstall --purge`", &report.kept)
                + &output::list("Still being deleted; is a node down?", &report.lingering)
        })
    }

    async fn goes(&self, target: &Target, kind: removal::Type, name: &str, began: Instant) -> Result<bool> {
        while target.get(kind, "", name).await?.is_some() {
            if began.elapsed() > self.timeout {
                return Ok(false);
            }
            tokio::time::sleep(Duration::from_millis(250)).await;
        }
        Ok(true)
    }

    /// ClusterVersion owns the cluster release's workloads, which would otherwise go with it.
    async fn disown_release(&self, target: &Target) -> Result<()> {
        let kind = ("config.openshift.io/v1", "ClusterVersion");
        let Some((served, version)) = target.kind(kind).await?.zip(target.get(kind, "", "version").await?) else {
            return Ok(());
        };
        target
            .objects
            .delete_alone(&served.locate("", "version"), &version["metadata"]["uid"])
            .await
            .map_err(failed)?;
        if !self.goes(target, kind, "version", Instant::now()).await? {
            bail!(
                "ClusterVersion still owns its release's objects; see that the controller manager runs, and run this again"
            );
        }
        Ok(())
    }
}

/// What is left if somebody has deleted the manifests.
async fn has_remains(target: &Target) -> Result<bool> {
    let mut has_any = !target.owned(removal::BINDINGS[0]).await?.is_empty();
    let is_of_up = target.get(("config.openshift.io/v1", "ClusterOperator"), "", "garboard-platform").await?.is_some();
    for (_, kind, name) in removal::HOOKS.into_iter().filter(|_| !is_of_up) {
        has_any |= target.get(kind, "", name).await?.is_some_and(|hook| removal::is_own_hook(&hook));
    }
    Ok(has_any)
}

async fn holds_users_data(target: &Target, namespace: &str) -> Result<bool> {
    for kind in removal::CONTENT {
        if target.list(kind, Some(namespace), "").await?.iter().any(removal::is_users) {
            return Ok(true);
        }
    }
    Ok(false)
}
