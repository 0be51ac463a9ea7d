//! The validating webhook: reserves room in every quota that has a say, or in none.

use std::sync::Arc;
use std::time::Duration;

use axum::Json;
use axum::extract::State;
use axum::response::Response;
use futures::future::join_all;
use garboard_policy::quota::{Kind, Refusal, Request};
use k8s_openapi::api::core::v1::ResourceQuota;
use kube::Api;
use kube::api::ListParams;
use tokio::time::{Instant, sleep, timeout, timeout_at};

use super::Quotas;
use super::desk::Errand;
use crate::namespaces::{await_namespace, key};
use crate::webhook::{self, Answer, Review};

/// For a new namespace or quota to be seen and counted.
const PATIENCE: Duration = Duration::from_secs(8);
/// Soon enough for the audit to say that a kind is not counted.
const AUDIT_PATIENCE: Duration = Duration::from_millis(500);
/// With the time for giving back, a little less than the API server waits.
const DEADLINE: Duration = Duration::from_secs(13);
const FORESIGHT: Duration = Duration::from_secs(2);
const GIVING_BACK: Duration = Duration::from_millis(1500);

pub(super) async fn review(State(quotas): State<Arc<Quotas>>, Json(Review { request }): Json<Review>) -> Response {
    request.reply(decide(&quotas, &request, request.dry_run, PATIENCE).await)
}

/// It reserves nothing: what it lets through is counted once it exists.
pub(super) async fn audit(State(quotas): State<Arc<Quotas>>, Json(Review { request }): Json<Review>) -> Response {
    request.reply(quotas.auditor.soften("quota", &request, decide(&quotas, &request, true, AUDIT_PATIENCE)).await)
}

async fn decide(quotas: &Quotas, asked: &webhook::Request, is_dry_run: bool, patience: Duration) -> Answer {
    let kind = Kind::new(&asked.resource.group, &asked.resource.resource);
    tracing::debug!("reviewing {kind} {}/{} for quotas", asked.namespace, asked.name);
    let mut request = Request::new(asked.uid.clone(), kind, &asked.object, &asked.old_object);
    request.is_dry_run = is_dry_run;
    Admission { quotas, namespace: &asked.namespace, request: request.into(), began: Instant::now(), patience }
        .decide()
        .await
}

struct Admission<'a> {
    quotas: &'a Quotas,
    namespace: &'a str,
    request: Arc<Request>,
    began: Instant,
    patience: Duration,
}

impl Admission<'_> {
    async fn decide(&self) -> Answer {
        let Some(names) = self.quotas_with_a_say().await else {
            return Answer::Fail(format!("the quotas of namespace {} are not known yet", self.namespace));
        };
        if !names.is_empty()
            && let Some(refusal) = self.foreseen_refusal().await
        {
            return Answer::Refuse(refusal.to_string());
        }
        // Always in the order of their names, so that two requests cannot each take one quota's last room and fail.
        for (index, name) in names.iter().enumerate() {
            let (answer, charged) = match timeout_at(self.began + DEADLINE, self.reserve(name)).await {
                Ok(Ok(())) => continue,
                Ok(Err(refusal @ Refusal::Uncounted { .. })) if self.quotas.is_installed => {
                    let hint = "if this lasts, let quotas read the kind with `garboard install --count`";
                    (Answer::Refuse(format!("{refusal}; hint: {hint}")), index)
                }
                Ok(Err(refusal)) => (Answer::Refuse(refusal.to_string()), index),
                // Its last write may have landed.
                Err(_) => (Answer::Fail(format!("cannot update ClusterResourceQuota {name} in time")), index + 1),
            };
            if !self.request.is_dry_run {
                // What cannot be given back now expires.
                let all = join_all(names.iter().take(charged).map(|name| self.give_back(name)));
                drop(timeout(GIVING_BACK, all).await);
            }
            return answer;
        }
        Answer::Allow
    }

    /// ResourceQuotas are checked after all webhooks. A controller that kept running into one would leave a reservation
    /// behind with every attempt, and so starve the other namespaces.
    async fn foreseen_refusal(&self) -> Option<Refusal> {
        let api = Api::<ResourceQuota>::namespaced(self.quotas.client.clone(), self.namespace);
        let local = timeout(FORESIGHT, api.list(&ListParams::default())).await.ok()?.ok()?;
        local.into_iter().find_map(|quota| self.request.check_resource_quota(quota).err())
    }

    async fn quotas_with_a_say(&self) -> Option<Vec<String>> {
        timeout(PATIENCE, self.quotas.synced()).await.ok()?;
        if !self.quotas.cache.read().all().any(|quota| quota.concerns(&self.request)) {
            return Some(Vec::new());
        }
        let namespace = await_namespace(&self.quotas.namespaces, self.namespace, PATIENCE, |_| true).await?;
        let cache = self.quotas.cache.read();
        let quotas = cache.near(self.namespace, Some(&namespace));
        Some(
            quotas
                .filter(|it| it.governs(&namespace) && it.concerns(&self.request))
                .map(|it| it.name.clone())
                .collect(),
        )
    }

    async fn reserve(&self, name: &str) -> Result<(), Refusal> {
        let patience = self.began + self.patience;
        loop {
            if timeout_at(patience, self.await_count(name)).await == Ok(false) {
                return Ok(());
            }
            match self.quotas.desk(name).submit(self.quotas, Errand::Reserve(self.request.clone())).await {
                // The cache has yet to hear that the count is out of date.
                Err(Refusal::Uncounted { .. }) if Instant::now() < patience => sleep(Duration::from_millis(50)).await,
                verdict => return verdict,
            }
        }
    }

    /// Returns true once the quota can decide the request, and false if it turns out to have no say.
    async fn await_count(&self, name: &str) -> bool {
        let (mut quotas, mut namespaces) = (self.quotas.cache.subscribe(), self.quotas.namespaces.subscribe());
        loop {
            let Some(stored) = self.quotas.cached(name) else { return false };
            if stored.quota.has_counted(&self.request) {
                return true;
            }
            let is_governed = self
                .quotas
                .namespaces
                .read()
                .get(&key(self.namespace))
                .is_none_or(|it| stored.quota.governs(&it.namespace.unpack()));
            if !is_governed || !stored.quota.concerns(&self.request) {
                return false;
            }
            tokio::select! {
                _ = quotas.next() => {}
                _ = namespaces.next() => {}
            }
        }
    }

    async fn give_back(&self, name: &str) {
        drop(self.quotas.desk(name).submit(self.quotas, Errand::GiveBack(self.request.clone())).await);
    }
}
