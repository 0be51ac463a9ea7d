//! Which cluster release is in force, and the way to the next one.

use std::sync::Arc;
use std::time::Duration;

use garboard_api::config::{ClusterOperator, ClusterVersionSpec, ClusterVersionStatus};
use garboard_cluster::{ApiError, Client};
use garboard_images::release::Store;
use garboard_release::update::{
    self, ADMIN_ACKS, ADMIN_GATES, Acceptance, Advice, Query, Readiness, Refusal, Target, Trust, Unadvised,
};
use garboard_release::{ObjectId, Sources, Work, digest_of};
use jiff::Timestamp;
use k8s_openapi::api::core::v1::ConfigMap;
use kube::Api;
use kube::api::ListParams;
use kube::core::ApiResource;
use tokio::sync::Notify;

use super::outside::{Outside, Retrieved};
use super::{Releases, watches};
use crate::errand::Errand;

const ADVICE_LIFE: Duration = Duration::from_secs(300);

pub(super) struct Updates {
    outside: Outside,
    /// The release that was last in force.
    held: Arc<Sources>,
    /// The one that was last accepted, which is in force once ClusterVersion says so.
    accepted: Option<Arc<Sources>>,
    news: Arc<Notify>,
    advice: Errand<Query, Advice, Unadvised>,
    retrieval: Errand<(Target, Trust), Retrieved, Refusal>,
    restoration: Errand<String, Arc<Sources>, Refusal>,
}

impl Updates {
    pub fn new(client: Client, Releases { installed, store }: Releases) -> Self {
        let news = Arc::default();
        Self {
            held: installed.clone(),
            outside: Outside { client, store: store.map(Store::new), installed },
            accepted: None,
            advice: Errand::new(&news, Some(ADVICE_LIFE)),
            retrieval: Errand::new(&news, None),
            restoration: Errand::new(&news, None),
            news,
        }
    }

    /// Returns when an errand has an outcome.
    pub async fn news(&self) {
        self.news.notified().await;
    }

    /// The cluster with the release `image`. If that cannot be had, the cause; an older one never stands in for it.
    pub async fn in_force(&mut self, image: &str) -> Result<Arc<Sources>, String> {
        // A folder or the default can only be the release that the cluster was created from. A guest is given its own.
        if digest_of(image).is_none() || self.outside.installed.is_guest() {
            return Ok(self.outside.installed.clone());
        }
        let at_hand = [&self.held, &self.outside.installed].into_iter().chain(&self.accepted);
        let at_hand = at_hand.into_iter().find(|sources| sources.release().image() == image).cloned();
        let stored = if at_hand.is_some() { at_hand } else { self.outside.recall(image).await };
        self.held = stored.map_or_else(|| self.restored(image), Ok)?;
        self.restoration.cancel();
        Ok(self.held.clone())
    }

    fn restored(&mut self, image: &str) -> Result<Arc<Sources>, String> {
        let outside = self.outside.clone();
        let outcome = self.restoration.ask(image.into(), move |image| outside.clone().restore(image));
        outcome.ok_or_else(|| format!("{image} is being retrieved"))?.as_ref().clone().map_err(|refusal| refusal.cause)
    }

    /// The cluster as it was created.
    pub fn installed(&self) -> &Sources {
        &self.outside.installed
    }

    /// Reads what may stand in an update's way.
    pub async fn readiness(&self, leaving: Vec<ObjectId>) -> Result<Readiness, ApiError> {
        let client = &self.outside.client;
        let data = async |(namespace, name)| {
            let map = Api::<ConfigMap>::namespaced(client.clone(), namespace).get_opt(name).await?;
            Ok(map.and_then(|map| map.data).unwrap_or_default())
        };
        let (operators, all) = (Api::all(client.clone()), ListParams::default());
        let (operators, gates, acks) = futures::try_join!(operators.list(&all), data(ADMIN_GATES), data(ADMIN_ACKS))?;
        Ok(Readiness { operators: operators.items, gates, acks, leaving })
    }

    /// What [`Self::readiness`] and signatures are read from.
    pub fn watched() -> [watches::Target; 3] {
        let maps = |(namespace, _): (&str, &str)| watches::Target {
            resource: ApiResource::erase::<ConfigMap>(&()),
            namespace: Some(namespace.into()),
        };
        let operators = watches::Target { resource: ApiResource::erase::<ClusterOperator>(&()), namespace: None };
        [maps(ADMIN_GATES), maps(ADMIN_ACKS), operators]
    }

    /// Takes in that an object has changed. Returns whether a pass is needed.
    pub fn note(&self, id: &ObjectId) -> bool {
        let is_near = id.group_kind() == ("", "ConfigMap") && [ADMIN_GATES.0, ADMIN_ACKS.0].contains(&&*id.namespace);
        if is_near {
            // It may be a signature, or a CA.
            self.retrieval.hurry();
        }
        id.is_cluster_operator() || (is_near && [ADMIN_GATES.1, ADMIN_ACKS.1].contains(&&*id.name))
    }

    /// Puts the update service's latest advice into `status`.
    pub fn advise(&mut self, spec: &ClusterVersionSpec, status: &mut ClusterVersionStatus, now: Timestamp) {
        let outside = self.outside.clone();
        let answer = match Query::of(spec, status) {
            Some(query) => self.advice.ask(query, move |query| outside.clone().advice(query)),
            None => {
                self.advice.cancel();
                None
            }
        };
        update::advise(spec, status, answer.as_deref(), now);
    }

    /// The release that the cluster is to move to now, if any. Otherwise `status` gets to say what a request waits for.
    pub fn consider(
        &mut self,
        spec: &ClusterVersionSpec,
        status: &mut ClusterVersionStatus,
        work: &Work,
        now: Timestamp,
    ) -> Option<(Arc<Sources>, Acceptance)> {
        let Some(target) = Target::of(spec, status) else {
            self.retrieval.cancel();
            return None;
        };
        let verdict = self.judge(&target, spec, status, work);
        update::hold(status, &target.image, verdict.as_ref().err(), now);
        let (sources, acceptance) = verdict.ok()??;
        self.accepted = Some(sources.clone());
        Some((sources, acceptance))
    }

    fn judge(
        &mut self,
        target: &Target,
        spec: &ClusterVersionSpec,
        status: &ClusterVersionStatus,
        work: &Work,
    ) -> Result<Option<(Arc<Sources>, Acceptance)>, Refusal> {
        if self.outside.installed.is_guest() {
            let cause = "this cluster is hosted; set spec.release.image of its HostedCluster, and clear this request";
            return Err(update::Step::PreconditionChecks.refuses(cause));
        }
        update::may_retrieve(status)?;
        let (outside, question) = (self.outside.clone(), (target.clone(), Trust::of(work, spec)));
        let Some(outcome) = self.retrieval.ask(question, move |it| outside.clone().retrieve(it)) else {
            return Ok(None);
        };
        let Retrieved { sources, provenance } = outcome.as_ref().as_ref().map_err(Refusal::clone)?;
        Ok(Some((sources.clone(), update::judge(target, (sources.release(), provenance), spec, status)?)))
    }

    /// Drops the stored releases but for the latest few of the history, to which the cluster may still go back.
    pub async fn prune(&self, status: &ClusterVersionStatus) {
        let kept: Vec<_> = status.history.iter().take(3).filter_map(|entry| entry.image.parse().ok()).collect();
        if let Some(store) = &self.outside.store {
            store.keep_only(&kept).await;
        }
    }
}
