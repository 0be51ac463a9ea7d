//! `garboard install`: looks at the cluster, applies, waits for the pods, and only then widens enforcement.

pub mod remove;
mod settle;
mod static_pod;
mod survey;
pub mod target;

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;
use clap::Args;
use garboard_images::registry::Reference;
use garboard_install::preflight::{self, Preflight};
use garboard_install::{Feature, Features, Installation, Wishes, removal};
use garboard_policy::enforcement::Scope;
use serde_json::{Value, json};

use self::target::Target;
use super::starting::duration;
use crate::BadInput;
use crate::output::{self, Output};
use crate::place::AnyCluster;

#[derive(Args)]
pub struct Install {
    /// Garboard's image, of this version. `image build --push` makes it.
    #[arg(long, value_name = "IMAGE", value_parser = image)]
    image: Option<String>,
    /// All, or some of policy, projects, certificates, releases, machines and hosted [default: policy].
    #[arg(long, value_name = "A,B")]
    features: Option<Features>,
    /// How many pods each process has [default: 2].
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=100))]
    replicas: Option<u32>,
    /// The Secret in garboard-system that pulls the image.
    #[arg(long, value_name = "NAME")]
    pull_secret: Option<String>,
    /// Let cluster quotas count, and so read, these kinds too, such as secrets or widgets.example.com.
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    count: Option<Vec<String>>,
    /// Write base as a static pod into this folder, with its credential.
    #[arg(long, value_name = "DIR", conflicts_with_all = ["dry_run", "preflight"])]
    static_pod: Option<PathBuf>,
    /// Print the manifests that these flags give. No cluster is read.
    #[arg(long)]
    dry_run: bool,
    /// Say what stands in the way and which workloads would be refused, and change nothing.
    #[arg(long, conflicts_with = "dry_run")]
    preflight: bool,
    /// Go ahead despite the obstacles that say so.
    #[arg(long)]
    force: bool,
    /// How long to wait, such as 90s or 10m.
    #[arg(long, value_name = "TIME", default_value = "5m", value_parser = duration)]
    timeout: Duration,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    cluster: AnyCluster,
    #[command(flatten)]
    enforcement: Enforcement,
}

#[derive(Args)]
#[command(next_help_heading = "Enforcement (at first, every namespace is only audited)")]
struct Enforcement {
    /// Enforce in these namespaces too.
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    enforce: Vec<String>,
    /// Enforce in every namespace that is not exempt.
    #[arg(long)]
    enforce_all: bool,
    /// Neither enforce nor audit in these namespaces.
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    exempt: Vec<String>,
    /// Stop enforcing, except where --enforce now says.
    #[arg(long, conflicts_with = "enforce_all")]
    audit: bool,
}

/// As it was written, since nodes may know it by that name alone.
fn image(text: &str) -> Result<String, String> {
    text.parse::<Reference>().map(|_| text.into()).map_err(|error| error.to_string())
}

impl Install {
    fn wanted(&self, stored: Option<&Installation>) -> Result<Installation> {
        let (mut wishes, Enforcement { enforce, enforce_all, exempt, audit }) = (Wishes::default(), &self.enforcement);
        (wishes.image, wishes.pull_secret) = (self.image.clone(), self.pull_secret.clone());
        (wishes.features, wishes.replicas, wishes.counted) = (self.features.clone(), self.replicas, self.count.clone());
        (wishes.enforce, wishes.exempt) = (enforce.clone(), exempt.clone());
        (wishes.enforce_all, wishes.audit, wishes.static_base) = (*enforce_all, *audit, self.static_pod.is_some());
        wishes.may_go_back = self.force;
        Ok(Installation::wished(stored, &wishes).map_err(BadInput)?)
    }

    pub async fn run(self) -> Result<ExitCode> {
        if self.dry_run {
            return self.print_manifests().map(|()| ExitCode::SUCCESS);
        }
        let target = Target::connect(&self.cluster).await?;
        let stored = target.installation().await?;
        let wanted = self.wanted(stored.as_ref())?;
        let survey = survey::take(&target, &self.cluster, &wanted, stored.is_some()).await?;
        let preflight = preflight::judge(&wanted, stored.as_ref(), &survey, self.force);
        let goes_ahead = preflight.obstacles.is_empty() && !self.preflight;
        if goes_ahead {
            for namespace in survey.foreign.iter().filter(|id| id.is_namespace()) {
                let mark =
                    json!({ "metadata": { "name": namespace.name, "annotations": { removal::ADOPTED: "true" } } });
                target.merge(target::NAMESPACES, &mark, &mark).await?;
            }
            self.carry_out(&target, &wanted, stored.as_ref()).await?;
        }
        let mut report = json!(preflight);
        (report["installed"], report["features"]) = (goes_ahead.into(), json!(wanted.features));
        let Scope { enforces_all, enforced, exempt } = &wanted.scope;
        report["enforcement"] = json!({ "all": enforces_all, "namespaces": enforced, "exempt": exempt });
        self.output.print(&report, |_| self.describe(&wanted, &preflight, goes_ahead))?;
        Ok(if preflight.obstacles.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }

    fn print_manifests(&self) -> Result<()> {
        let wanted = self.wanted(None)?;
        preflight::caveats(&wanted).iter().for_each(output::warn);
        let objects =
            Vec::from_iter(wanted.tasks()?.iter().map(|task| task.manifest.body().clone()).map(without_status));
        self.output.print_objects(&objects)
    }

    async fn carry_out(&self, target: &Target, wanted: &Installation, stored: Option<&Installation>) -> Result<()> {
        let mut settling = settle::Settling::new(target, self.timeout);
        let before = stored.map(|stored| stored.scope.clone()).unwrap_or_default();
        // An APIService must not outlast the pods that serve it.
        if stored.is_some_and(|stored| stored.features.beyond(&wanted.features).next().is_some()) {
            remove::all_but(target, Some(wanted), false).await?;
        }
        if self.enforcement.audit && !wanted.scope.enforces_any() {
            settling.apply(&wanted.tasks()?).await?;
            remove::enforcement_if_base_is_down(target).await?;
        }
        // A webhook fails closed only once it has been seen to answer.
        let mut first = wanted.clone();
        if wanted.scope.enforces_any() && !before.enforces_any() {
            first.scope = Scope { exempt: wanted.scope.exempt.clone(), ..Scope::default() };
            settling.reach(&first).await?;
        }
        settling.reach(wanted).await?;
        remove::all_but(target, Some(wanted), false).await?;
        match &self.static_pod {
            Some(folder) => static_pod::write(&mut settling, wanted, folder).await,
            None => Ok(()),
        }
    }

    fn describe(&self, wanted: &Installation, preflight: &Preflight, is_installed: bool) -> String {
        let (version, features, scope) = (&wanted.version, &wanted.features, &wanted.scope);
        let mut text = match (is_installed, preflight.obstacles.is_empty()) {
            (true, _) => format!("Garboard {version} is installed, with {features}.\n"),
            (false, true) => format!("Garboard {version} can be installed, with {features}.\n"),
            (false, false) => "Nothing was changed.\n".into(),
        };
        let names = |names: &std::collections::BTreeSet<String>| Vec::from_iter(names.iter().cloned()).join(",");
        if is_installed && features.has(Feature::Policy) {
            text += &match (scope.enforces_all, scope.enforces_any()) {
                (true, _) => "Policy is enforced in every namespace that is not exempt.\n".into(),
                (_, true) => format!("Policy is enforced in {}, and audited elsewhere.\n", names(&scope.enforced)),
                _ => format!(
                    "Policy is only audited. To enforce it: garboard install{} --enforce NAMESPACE\n",
                    self.cluster.flags()
                ),
            };
        }
        let refused =
            preflight.refused.iter().map(|it| format!("{} {}/{}: {}", it.kind, it.namespace, it.name, it.fix));
        let exemption =
            (!preflight.need_exemption.is_empty()).then(|| format!("--exempt {}", names(&preflight.need_exemption)));
        text + &output::list("Workloads whose next pod no SCC would admit", &Vec::from_iter(refused))
            + &output::list("Of their namespaces, the cluster itself seems to need some", exemption.as_slice())
            + &output::list("Warnings", &preflight.warnings)
            + &output::list("Obstacles", &preflight.obstacles)
    }
}

/// The API server ignores it, and a GitOps tool would show it as a difference for ever.
fn without_status(mut object: Value) -> Value {
    object.as_object_mut().map(|fields| fields.remove("status"));
    object
}
