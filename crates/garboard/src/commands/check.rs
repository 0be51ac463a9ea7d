//! `garboard check`: gathers the input, has it judged, and prints or fixes.

mod archive;
mod fixing;
mod gather;
pub(super) mod live;
mod renderers;
mod sources;
mod walk;

use std::io::IsTerminal;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::{Args, ValueEnum};
use garboard_check::{Acceptances, Options, Report, Rule, Severity, render};

use self::gather::Gathering;
use self::renderers::Charts;
use self::sources::{Sources, Streams};
use crate::place::AnyCluster;
use crate::registries::{self, Registries};
use crate::{BadInput, output};

#[derive(Args)]
pub struct Check {
    /// Files, folders, charts, kustomizations, bundles, releases, must-gathers or archives; - for standard input.
    #[arg(value_name = "PATH", required_unless_present_any = ["live", "explain", "install_config"])]
    paths: Vec<PathBuf>,
    /// Read a running cluster too. Nothing is written to it.
    #[arg(long)]
    live: bool,
    /// The namespace of manifests that name none [default: the one that the input creates, or some project].
    #[arg(short, long, value_name = "NAME")]
    namespace: Option<String>,
    /// The install-config that says which capabilities are on.
    #[arg(long, value_name = "FILE")]
    install_config: Option<PathBuf>,
    /// Pass over files and folders of this name, or at this path. May be repeated.
    #[arg(long, value_name = "PATH")]
    exclude: Vec<PathBuf>,
    /// Accept the findings that this file lists, each with a reason.
    #[arg(long, value_name = "FILE")]
    accept: Option<PathBuf>,
    /// Edit plain manifests in place, so that their pods pass under restricted-v2.
    #[arg(long)]
    fix: bool,
    /// Print the edits of --fix as a diff, and make none.
    #[arg(long, conflicts_with = "format")]
    diff: bool,
    /// The least severity that gives exit status 1.
    #[arg(long, value_name = "SEVERITY", default_value = "warning")]
    fail_on: Threshold,
    /// The form of the report.
    #[arg(short = 'o', long = "output", value_name = "FORMAT", default_value = "text")]
    format: Format,
    /// Say why each rule was skipped, and list a cluster's workloads.
    #[arg(short, long)]
    verbose: bool,
    /// Say what a rule is about, and do nothing else.
    #[arg(long, value_name = "RULE")]
    explain: Option<String>,
    #[command(flatten)]
    charts: Charts,
    #[command(flatten, next_help_heading = "With --live")]
    cluster: AnyCluster,
    #[command(flatten)]
    registries: Registries,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Text,
    Json,
    Sarif,
    Junit,
}

#[derive(Clone, Copy, ValueEnum)]
enum Threshold {
    Error,
    Warning,
    Note,
}

impl Check {
    pub async fn run(self) -> Result<ExitCode> {
        if let Some(rule) = &self.explain {
            let rule = Rule::named(rule).map_err(BadInput)?;
            output::raw(format!("{} ({})\n\n{}\n", rule.id(), rule.severity().name(), rule.explanation()).as_bytes())?;
            return Ok(ExitCode::SUCCESS);
        }
        if self.cluster.is_named() && !self.live {
            return Err(BadInput("a cluster is named, and is read only with --live; add that".into()).into());
        }
        let options = self.options()?;
        let mut streams = Streams::default();
        let (mut report, mut sources) = self.examine(&options, &mut streams).await?;
        if self.diff {
            let has_edits = fixing::show(&report, &sources)?;
            return Ok(ExitCode::from(self.status(&report).max(has_edits.into())));
        }
        if self.fix && fixing::make(&report, &sources)? {
            (report, sources) = self.examine(&options, &mut streams).await?;
        }
        sources.read_again(&report.sources(), report.locate());
        output::raw(self.rendered(&report).as_bytes())?;
        Ok(ExitCode::from(self.status(&report)))
    }

    fn options(&self) -> Result<Options> {
        let read = |path: &PathBuf| -> Result<_> {
            Ok(Acceptances::read(&path.display().to_string(), &registries::read(path)?).map_err(BadInput)?)
        };
        Ok(Options {
            namespace: self.namespace.clone(),
            acceptances: self.accept.as_ref().map(read).transpose()?.unwrap_or_default(),
        })
    }

    async fn examine(&self, options: &Options, streams: &mut Streams) -> Result<(Report, Sources)> {
        let mut gathering = Gathering::new(self, streams);
        if let Some(path) = &self.install_config {
            let bytes = gathering.streams.whole(path).map_err(|problem| registries::bad_file(path, problem))?;
            gathering.inventory.read_install_config(&path.display().to_string(), &bytes);
        }
        if self.live {
            live::read(&self.cluster, &mut gathering.inventory).await?;
        }
        let (inventory, sources) = gathering.read_all().await?;
        if inventory.is_empty() {
            let advice = "name manifests in YAML or JSON, a chart, a kustomization, a release or a must-gather";
            return Err(BadInput(format!("the input has no Kubernetes objects; {advice}")).into());
        }
        Ok((garboard_check::check(inventory, options), sources))
    }

    fn threshold(&self) -> Severity {
        match self.fail_on {
            Threshold::Error => Severity::Error,
            Threshold::Warning => Severity::Warning,
            Threshold::Note => Severity::Note,
        }
    }

    fn status(&self, report: &Report) -> u8 {
        if report.is_incomplete() { 2 } else { (report.worst() >= Some(self.threshold())).into() }
    }

    fn rendered(&self, report: &Report) -> String {
        match self.format {
            Format::Json => render::json(report),
            Format::Sarif => render::sarif(report),
            Format::Junit => render::junit(report, self.threshold()),
            Format::Text => {
                let is_coloured =
                    std::io::stdout().is_terminal() && std::env::var_os("NO_COLOR").is_none_or(|it| it.is_empty());
                render::text(report, render::Look { is_coloured, is_verbose: self.verbose })
            }
        }
    }
}
