//! What `up` and `node` share: getting the programs, taking hold of a cluster, and waiting for it.

use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use clap::Args;
use garboard_supervisor::{Folder, Inspector, Session, Status, Wishes};
use jiff::SignedDuration;

use crate::place::{self, Which};
use crate::{output, progress};

#[derive(Args)]
pub struct Starting {
    #[command(flatten)]
    pub which: Which,
    /// How long to wait, such as 90s or 10m. Past it the cluster is left running.
    #[arg(long, value_name = "TIME", default_value = "5m", value_parser = duration)]
    timeout: Duration,
}

pub fn duration(text: &str) -> Result<Duration, &'static str> {
    let with_unit = || text.parse::<SignedDuration>().ok()?.try_into().ok();
    text.parse().ok().map(Duration::from_secs).or_else(with_unit).ok_or("write a time such as 90s or 10m")
}

/// Gets the programs that `wishes` need, and takes hold of the cluster.
pub async fn open(folder: &Folder, wishes: &Wishes, with_deps: bool) -> Result<Session> {
    let (needs, progress) = (wishes.needs(folder)?, progress::Downloads::default());
    let (programs, for_nodes) = place::with_finder(async |finder| {
        if !needs.node_programs {
            return Ok((finder.ensure(needs.kubernetes, &progress).await?, None));
        }
        // A missing package is named before any download begins.
        finder.ensure_system_programs(with_deps, &progress).await?;
        let programs = finder.ensure(needs.kubernetes, &progress).await?;
        let for_nodes = finder.ensure_for_nodes(programs.kubernetes(), with_deps, &progress).await?;
        Ok((programs, Some(for_nodes)))
    })
    .await?;
    Ok(Session::open(folder.clone(), wishes, programs, for_nodes)?)
}

/// What a command waits for.
#[derive(Clone, Copy)]
pub enum Goal<'a> {
    Ready,
    Serving,
    /// These nodes are ready.
    Joined(&'a [String]),
    /// These have shut down.
    Stopped(&'a [String]),
    /// Nothing is left of these.
    Gone(&'a [String]),
}

impl Goal<'_> {
    fn is_met(self, status: &Status) -> bool {
        match self {
            Self::Ready => status.ready,
            Self::Serving => status.serving,
            Self::Joined(names) => {
                names.iter().all(|name| status.nodes.iter().any(|node| node.ready && node.name == *name))
            }
            Self::Stopped(names) => names.iter().all(|name| status.has_stopped(name)),
            Self::Gone(names) => names.iter().all(|name| status.has_removed(name)),
        }
    }

    fn is_hopeless(self, status: &Status) -> bool {
        match self {
            Self::Ready | Self::Serving => status.stuck,
            Self::Joined(names) => status.nodes.iter().any(|node| node.stuck && names.contains(&node.name)),
            Self::Stopped(_) | Self::Gone(_) => false,
        }
    }
}

impl Starting {
    /// Waits until the cluster of a started session is at its `goal`. A `tied` one ends with this process.
    pub async fn wait(&self, session: &mut Session, tied: bool, goal: Goal<'_>) -> Result<Status> {
        let (mut inspector, spinner) = (Inspector::new(self.which.folder()?)?, progress::spinner());
        let (began, mut has_seen_supervisor) = (Instant::now(), session.has_started());
        loop {
            let status = inspector.status().await?;
            if goal.is_met(&status) {
                return Ok(status);
            }
            match session.check_supervisor() {
                // The supervisor that seemed to be running was on its way out.
                Err(_) if !has_seen_supervisor => session.start(tied).await?,
                other => other?,
            }
            has_seen_supervisor |= session.has_started() || status.processes.len() > 1;
            if goal.is_hopeless(&status) || began.elapsed() >= self.timeout {
                bail!(self.explain(&status, tied, goal));
            }
            spinner.set_message(output::inert(status.waiting_for.first().map_or("", String::as_str)));
            let pause = (began.elapsed() / 100).clamp(Duration::from_millis(20), Duration::from_millis(500));
            tokio::time::sleep(pause).await;
        }
    }

    fn explain(&self, status: &Status, tied: bool, goal: Goal<'_>) -> String {
        let flag = self.which.flag();
        let headline = match goal.is_hopeless(status) {
            true => "the cluster cannot become ready".into(),
            false => format!(
                "the cluster is not ready after {:#}",
                SignedDuration::try_from(self.timeout).unwrap_or_default()
            ),
        };
        let next = match tied {
            true => "Without --foreground it would be left running, for you to look into.".into(),
            false => format!("It is left running: see `garboard status{flag}`, or stop it with `garboard down{flag}`."),
        };
        let again = match goal {
            Goal::Ready | Goal::Serving => {
                format!(
                    "If one of your files is at fault, correct it and begin again with `garboard down --delete{flag}`."
                )
            }
            Goal::Joined(_) | Goal::Stopped(_) | Goal::Gone(_) => String::new(),
        };
        format!("{headline}\n{}\n{next}\n{again}", output::list("Waiting for", &status.waiting_for))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_are_read_as_people_write_them() {
        assert_eq!(["90", "90s", "1m30s", "1.5m"].map(duration), [Ok(Duration::from_secs(90)); 4]);
        assert!(["-1s", "soon", ""].map(duration).iter().all(Result::is_err));
    }
}
