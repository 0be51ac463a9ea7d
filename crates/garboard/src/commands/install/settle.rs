//! Applies an installation, and waits until it is in force.

use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use garboard_cluster::ApiError;
use garboard_install::workloads::PROCESS_LABEL;
use garboard_install::{Feature, Installation, removal, rollout};
use garboard_platform::Hindrance;
use garboard_policy::enforcement::{PROBE_ANSWER, PROBE_LABEL};
use garboard_release::{NAMESPACE, Task};
use k8s_openapi::api::core::v1::ConfigMap;
use kube::Api;
use kube::api::{ObjectMeta, PostParams};
use tokio::sync::watch;

use super::target::Target;
use crate::output;

const PAUSE: Duration = Duration::from_millis(250);
/// What is awaited is said once it has lasted this long.
const NOTEWORTHY: Duration = Duration::from_secs(5);

pub struct Settling<'a> {
    pub target: &'a Target,
    began: Instant,
    timeout: Duration,
}

impl<'a> Settling<'a> {
    pub fn new(target: &'a Target, timeout: Duration) -> Self {
        Self { target, began: Instant::now(), timeout }
    }

    /// Asks until nothing is awaited.
    pub async fn until(&mut self, mut awaited: impl AsyncFnMut() -> Result<Option<String>>) -> Result<()> {
        let (mut said, mut said_at) = (String::new(), Instant::now());
        while let Some(cause) = awaited().await? {
            if self.began.elapsed() > self.timeout {
                bail!("gave up waiting: {cause}. Mend that and run this again, or undo it with `garboard uninstall`");
            }
            if cause != said && said_at.elapsed() > NOTEWORTHY {
                output::note(format_args!("Waiting: {cause}"));
                (said, said_at) = (cause, Instant::now());
            }
            tokio::time::sleep(PAUSE).await;
        }
        Ok(())
    }

    pub async fn reach(&mut self, installation: &Installation) -> Result<()> {
        let (target, tasks) = (self.target, installation.tasks()?);
        self.apply(&tasks).await?;
        for task in
            tasks.iter().filter(|task| task.manifest.id().group == "apps" && task.manifest.id().namespace == NAMESPACE)
        {
            self.until(async || rolling_out(target, task).await).await?;
        }
        if installation.features.has(Feature::Policy) {
            for webhook in ["mutating", "validating"] {
                self.until(async || Ok(not_in_force(target, installation, webhook).await)).await?;
            }
        }
        if installation.features.has(Feature::Projects) {
            self.until(async || unavailable_projects(target).await).await?;
        }
        Ok(())
    }

    pub async fn apply(&mut self, tasks: &[Task]) -> Result<()> {
        let latest = watch::Sender::new(Vec::<Hindrance>::new());
        let (client, hindered) = (self.target.client.clone(), |all| drop(latest.send_replace(all)));
        let hindrance = async || match latest.borrow().iter().max_by_key(|it| it.is_final) {
            Some(Hindrance { is_final: true, message }) => bail!("{message}. `garboard uninstall` undoes the rest"),
            other => Ok(Some(other.map_or("the manifests are being applied".into(), |it| it.message.clone()))),
        };
        tokio::select! {
            () = garboard_platform::apply(client, tasks, hindered) => Ok(()),
            gave_up = self.until(hindrance) => gave_up,
        }
    }
}

async fn rolling_out(target: &Target, task: &Task) -> Result<Option<String>> {
    let id = task.manifest.id();
    let Some(workload) = target.get(("apps/v1", &id.kind), NAMESPACE, &id.name).await? else {
        bail!("somebody has deleted {id}")
    };
    let pods = target.list(("v1", "Pod"), Some(NAMESPACE), &format!("{PROCESS_LABEL}={}", id.name)).await?;
    Ok(rollout::awaited(&workload, &pods))
}

/// An audit that cannot reach its webhook reports nothing, and would pass for a clean one.
async fn not_in_force(target: &Target, installation: &Installation, webhook: &str) -> Option<String> {
    let labels = Some([(PROBE_LABEL.into(), webhook.into())].into());
    let metadata = ObjectMeta { name: Some("probe".into()), labels, ..ObjectMeta::default() };
    let probe = ConfigMap { metadata, data: Some(installation.scope.data()), ..ConfigMap::default() };
    let dry_run = PostParams { dry_run: true, ..PostParams::default() };
    match Api::namespaced(target.client.clone(), NAMESPACE).create(&dry_run, &probe).await.map_err(ApiError::from) {
        Ok(_) => Some("base has not put its webhooks in force yet".into()),
        Err(error) if error.to_string().contains(PROBE_ANSWER) => None,
        Err(error) => {
            Some(format!("the API server does not reach base; is its port open to the control plane? {error}"))
        }
    }
}

async fn unavailable_projects(target: &Target) -> Result<Option<String>> {
    let [.., (_, kind, name)] = removal::HOOKS;
    let service = target.get(kind, "", name).await?.unwrap_or_default();
    let condition = &service["status"]["conditions"][0];
    let cause = condition["message"].as_str().unwrap_or("it is not registered yet");
    Ok((condition["status"] != "True").then(|| format!("the Projects API is not available: {cause}")))
}
