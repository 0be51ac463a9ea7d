//! One Event for each of a plan's warnings.

use std::collections::BTreeSet;

use garboard_cluster::{ApiError, Client};
use garboard_machines::pools::Notice;
use jiff::Timestamp;
use k8s_openapi::api::core::v1::Event;
use kube::api::PostParams;
use kube::{Api, ResourceExt};

use super::{Outcome, ask};

/// The rest wait for the next pass, so that no rollout waits for Events.
const MOST_IN_A_PASS: usize = 8;

pub(super) struct Events {
    api: Api<Event>,
    said: BTreeSet<Notice>,
}

impl Events {
    pub(super) fn new(client: &Client) -> Self {
        // Where Kubernetes wants the Events of objects that have no namespace.
        Self { api: Api::namespaced(client.clone(), "default"), said: BTreeSet::new() }
    }

    pub(super) async fn say(&mut self, notices: BTreeSet<Notice>) -> Outcome {
        self.said.retain(|said| notices.contains(said));
        let (new, mut outcome) = (notices.difference(&self.said).take(MOST_IN_A_PASS), Outcome::Idle);
        for notice in Vec::from_iter(new.cloned()) {
            if let Err(error) = self.ensure(notice.event(Timestamp::now())).await {
                tracing::warn!("cannot write an Event about machine pools: {error}");
                return Outcome::Failed;
            }
            self.said.insert(notice);
            outcome = Outcome::Advanced;
        }
        outcome
    }

    async fn ensure(&self, event: Event) -> Result<(), ApiError> {
        if ask(self.api.get_opt(&event.name_any())).await?.is_none() {
            ask(self.api.create(&PostParams::default(), &event)).await?;
            tracing::info!("{}", event.message.unwrap_or_default());
        }
        Ok(())
    }
}
