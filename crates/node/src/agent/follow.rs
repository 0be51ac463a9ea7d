//! Watches the agent's own Node, gathers the facts, and takes the step that follows from them.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::path::Path;
use std::time::{Duration, Instant};

use futures::{FutureExt, StreamExt};
use garboard_api::machine_config::MachineConfig;
use garboard_api::operator::MachineConfiguration;
use garboard_cluster::{ApiError, Backoff, Client, cache, watch};
use garboard_machines::agent::{self, Action, Changes, Facts, Failure, Needs, Step};
use garboard_machines::config::Config;
use garboard_machines::protocol::{Exchange, State};
use k8s_openapi::api::core::v1::Node;
use kube::{Api, ResourceExt};

use super::disk::Disk;
use super::host::Host;
use crate::configs;
use crate::events::{Events, reference};
use crate::machine::paths::BOOT_ID;

/// How often the disk is looked at.
const TICK: Duration = Duration::from_secs(2);
const RETRY: Backoff = Backoff::new(TICK, Duration::from_secs(60));
const REQUEST_PATIENCE: Duration = Duration::from_secs(30);
const REBOOT_PATIENCE: Duration = Duration::from_secs(30 * 60);
const NOT_IN_EFFECT: &str = "ConfigNotInEffect";

#[derive(PartialEq)]
struct Seen {
    uid: String,
    version: String,
    boot_id: String,
    said: Exchange,
}

fn see(node: Node) -> Option<Seen> {
    let (uid, version, said) = (node.uid()?, node.resource_version()?, Exchange::of(node.annotations()));
    let boot_id = node.status.and_then(|status| status.node_info).map(|info| info.boot_id).unwrap_or_default();
    Some(Seen { uid, version, boot_id, said })
}

/// `kernel_root` has the `/proc` that the kubelet sees.
pub(super) async fn follow(client: Client, name: &str, disk: Disk, host: impl Host, kernel_root: &Path) -> Infallible {
    let own = watch::Config::default().fields(&format!("metadata.name={name}"));
    let (mut changes, mut nodes) = (cache::changes(Api::all(client.clone()), own, see), BTreeMap::new());
    let mut agent = Agent {
        events: Events::new(client.clone(), "garboard-node-agent"),
        client,
        name,
        disk,
        host,
        boot_id: std::fs::read_to_string(kernel_root.join(BOOT_ID.trim_start_matches('/')))
            .unwrap_or_default()
            .trim()
            .into(),
        desired: None,
        failure: None,
        retry: RETRY,
    };
    let mut last_warning = String::new();
    loop {
        while let Some(change) = changes.next().now_or_never().flatten() {
            change.apply(&mut nodes);
        }
        let outcome = match nodes.values().next() {
            Some(seen) => agent.pass(seen).await,
            None => Ok(TICK),
        };
        let warning = outcome.as_ref().err().map(ToString::to_string).unwrap_or_default();
        if !warning.is_empty() && warning != last_warning {
            tracing::warn!("cannot go on with the configuration: {warning}");
        }
        last_warning = warning;
        if let Ok(Some(change)) = tokio::time::timeout(outcome.unwrap_or(TICK), changes.next()).await {
            change.apply(&mut nodes);
        }
    }
}

/// A connection that has silently died would otherwise hold the agent for minutes.
async fn in_time<T>(request: impl Future<Output = Result<T, ApiError>>) -> Result<T, ApiError> {
    tokio::time::timeout(REQUEST_PATIENCE, request).await?
}

struct Agent<'a, H> {
    client: Client,
    events: Events,
    name: &'a str,
    disk: Disk,
    host: H,
    boot_id: String,
    /// Kept only until it is written.
    desired: Option<(MachineConfig, Config)>,
    /// The desired config and the reason of the last failure, and when to try again.
    failure: Option<(String, String, Instant)>,
    retry: Backoff,
}

impl<H: Host> Agent<'_, H> {
    /// Takes one step, and says how long to wait for a change before the next.
    async fn pass(&mut self, seen: &Seen) -> Result<Duration, ApiError> {
        let (facts, changes) = in_time(self.gather(seen)).await?;
        let outcome = match agent::next(&seen.said, &facts) {
            Step::Rest => return Ok(TICK),
            Step::Say(say) => return self.say(seen, &say, &facts).await.map(|()| TICK),
            Step::Write => self.write(seen, changes, facts.needs.unwrap_or_default()).await,
            Step::Act(actions) => self.act(seen, &actions).await,
            Step::Reboot => self.reboot().await,
        };
        let failed = |reason| (seen.said.desired_config.clone(), reason, Instant::now() + self.retry.fail());
        self.failure = outcome.err().map(failed);
        if self.failure.is_none() {
            self.retry.reset();
        }
        Ok(Duration::ZERO)
    }

    async fn gather(&mut self, Seen { said, boot_id, .. }: &Seen) -> Result<(Facts, Changes), ApiError> {
        let (now, name) = (Instant::now(), &said.desired_config);
        let (drift, is_forced) = (self.disk.drift(), self.disk.is_forced());
        let is_behind = !name.is_empty() && (self.disk.written() != name || is_forced);
        self.desired.take_if(|(object, _)| !is_behind || object.name_any() != *name);
        self.failure.take_if(|(desired, ..)| desired != name);

        let mut ahead = Ok(Changes::default());
        if is_behind && self.desired.is_none() {
            match configs::fetch(&self.client, name).await? {
                Ok(fetched) => self.desired = Some(fetched),
                Err(reason) => ahead = Err(reason),
            }
        }
        if let Some((_, config)) = &self.desired {
            ahead = self.disk.changes_to(config, is_forced);
        }
        let unsettled = self.disk.unsettled(&self.boot_id);
        let changes = ahead.clone().unwrap_or_default().after(&unsettled);
        let mut needs = Needs::of(&changes, None);
        if needs.is_none() {
            let object = Api::<MachineConfiguration>::all(self.client.clone()).get_opt(agent::POLICY_OBJECT).await?;
            needs = Needs::of(&changes, object.and_then(agent::policy_in).as_ref());
        }
        let facts = Facts {
            written: self.disk.written().into(),
            is_unsettled: !unsettled.is_empty(),
            is_forced,
            drift,
            refusal: ahead.err(),
            needs,
            failure: self.failure.clone().map(|(desired, reason, due)| Failure { desired, reason, is_due: due <= now }),
            is_boot_unreported: *boot_id != self.boot_id,
        };
        Ok((facts, changes))
    }

    async fn say(&self, seen: &Seen, say: &Exchange, facts: &Facts) -> Result<(), ApiError> {
        if !say.reason.is_empty() && say.reason != seen.said.reason {
            let kind = match say.state {
                _ if facts.drift.as_ref() == Some(&say.reason) => "ConfigDriftDetected",
                Some(State::Unreconcilable) => "FailedToReconcile",
                _ => "FailedToUpdate",
            };
            self.warn(seen, kind, say.reason.clone()).await;
        } else if say.state != seen.said.state {
            tracing::info!("{}: {}", say.desired_config, say.state.map_or("", State::name));
        }
        in_time(configs::say(&self.client, self.name, &seen.version, say)).await
    }

    async fn warn(&self, seen: &Seen, kind: &str, message: String) {
        tracing::warn!("{message}");
        let written = self.events.warn(reference("Node", None, self.name, &seen.uid), kind, message);
        if let Err(error) = in_time(written).await {
            tracing::warn!("cannot write that as an Event: {error}");
        }
    }

    async fn write(&mut self, seen: &Seen, changes: Changes, needs: Needs) -> Result<(), String> {
        let Some((object, config)) = &self.desired else { return Ok(()) };
        let mut notes = self.host.only_stores(&changes, config);
        notes.extend(self.disk.write(object, config, changes, &self.boot_id)?);
        let without_reboot = "the node's first configuration is written without a reboot, so what reads it only at boot \
                              has yet to; reboot the node if that matters";
        notes.extend(needs.skips_reboot.then(|| without_reboot.into()));
        tracing::info!("wrote {}", self.disk.written());
        for note in notes {
            self.warn(seen, NOT_IN_EFFECT, note).await;
        }
        Ok(())
    }

    async fn act(&mut self, seen: &Seen, actions: &[Action]) -> Result<(), String> {
        for action in actions {
            match self.host.act(action).await? {
                Some(note) => self.warn(seen, NOT_IN_EFFECT, note).await,
                None => tracing::info!("done: {action:?}"),
            }
        }
        self.disk.settle()
    }

    /// The reboot ends this process, so this returns only if there is none.
    async fn reboot(&self) -> Result<(), String> {
        tracing::info!("rebooting");
        self.host.reboot().await?;
        tokio::time::sleep(REBOOT_PATIENCE).await;
        Err("the node has not rebooted within half an hour; reboot it".into())
    }
}
