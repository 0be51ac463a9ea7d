//! A component's ClusterOperator.

use std::time::Duration;

use futures::StreamExt;
use garboard_api::conditions::Editor;
use garboard_api::config::{ClusterOperator, ClusterOperatorStatus, ConditionStatus, OperandVersion};
use jiff::Timestamp;
use kube::api::PostParams;
use kube::{Api, Client};
use tokio::sync::watch::Receiver;

use crate::{ApiError, Backoff, watch};

const RETRY: Backoff = Backoff::new(Duration::from_millis(50), Duration::from_secs(5));

/// How a component is doing. Each message is a sentence for people.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Health {
    /// It does its job.
    Working(String),
    /// It does its job in part.
    Degraded(String),
    /// It does not do its job.
    Unavailable(String),
}

impl Health {
    fn describe(&self, status: &mut ClusterOperatorStatus, now: Timestamp) {
        let mut conditions = Editor::new(&mut status.conditions, now);
        let (available, reason, message) = match self {
            Self::Working(message) => (true, "AsExpected", message),
            Self::Degraded(message) => (true, "Impaired", message),
            Self::Unavailable(message) => (false, "Unavailable", message),
        };
        let degraded = !matches!(self, Self::Working(_));
        conditions.set("Available", available, reason, message);
        conditions.set("Progressing", false, "AsExpected", "");
        conditions.set("Degraded", degraded, reason, if degraded { message } else { "" });
        conditions.set("Upgradeable", true, "AsExpected", "");
        status.versions = vec![OperandVersion { name: "operator".into(), version: env!("CARGO_PKG_VERSION").into() }];
    }
}

/// One ClusterOperator. The platform release creates it; this writes its status.
pub(crate) struct Operator {
    api: Api<ClusterOperator>,
    name: &'static str,
}

impl Operator {
    pub(crate) fn new(client: Client, name: &'static str) -> Self {
        Self { api: Api::all(client), name }
    }

    /// Keeps the status what `health` says, whoever else writes it. Nothing is written before there is news.
    pub(crate) async fn report(&self, mut health: Receiver<Option<Health>>) {
        let mut changes = watch::follow_one(self.api.clone(), self.name);
        let mut retry = RETRY;
        loop {
            let current = health.borrow_and_update().clone();
            let written = match current {
                Some(current) => self.edit(|status, now| current.describe(status, now)).await,
                None => Ok(()),
            };
            match written {
                Ok(()) => {
                    retry.reset();
                    tokio::select! {
                        Ok(()) = health.changed() => {}
                        _ = changes.next() => {}
                    }
                }
                Err(error) => {
                    tracing::debug!("cannot report cluster operator {}: {error}", self.name);
                    tokio::time::sleep(retry.fail()).await;
                }
            }
        }
    }

    /// Says of a component that cannot speak for itself that it has stopped.
    pub(crate) async fn report_stopped(&self) -> Result<(), ApiError> {
        self.edit(|status, now| {
            let message = format!("{} has stopped renewing its lease; see its log", self.name);
            let mut conditions = Editor::new(&mut status.conditions, now);
            conditions.set("Available", false, "NotRunning", &message);
            conditions.set("Progressing", ConditionStatus::Unknown, "NotRunning", "");
            conditions.set("Degraded", true, "NotRunning", &message);
        })
        .await
    }

    async fn edit(&self, change: impl FnOnce(&mut ClusterOperatorStatus, Timestamp)) -> Result<(), ApiError> {
        let mut operator = self.api.get(self.name).await?;
        let before = operator.status.clone();
        change(operator.status.get_or_insert_default(), Timestamp::now());
        if operator.status != before {
            self.api.replace_status(self.name, &PostParams::default(), &operator).await?;
        }
        Ok(())
    }
}
