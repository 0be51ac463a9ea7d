//! The SCC webhooks.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::State;
use axum::response::Response;
use axum::routing::post;
use axum::{Json, Router};
use futures::future::join_all;
use garboard_cluster::{ApiError, Kind, Objects, rbac};
use garboard_policy::namespace::{MCS, Namespace, UID_RANGE};
use garboard_policy::rbac::{Action, User};
use garboard_policy::scc::{self, Constraints, Operation, Refusal};
use k8s_openapi::api::core::v1::Pod;
use kube::core::ApiResource;
use serde_json::Value;

use super::{AUDIT, Admission, MUTATE, VALIDATE};
use crate::namespaces::await_namespace;
use crate::permissions::Permissions;
use crate::webhook::{Answer, Request, Review};

/// How long a request waits for a new namespace's ranges, or for a deleted default SCC to be put back.
const PATIENCE: Duration = Duration::from_secs(10);

type Judge = fn(&Constraints, &scc::Request<'_>) -> Result<Answer, Refusal>;

impl Admission {
    pub(crate) fn routes(self: &Arc<Self>) -> Router {
        Router::new()
            .route(MUTATE, post(mutate))
            .route(VALIDATE, post(validate))
            .route(AUDIT, post(audit))
            .with_state(self.clone())
    }

    async fn decide(&self, request: &Request, pod: &Value, judge: Judge) -> Answer {
        let is_update = request.operation == "UPDATE" && request.sub_resource.is_empty();
        if self.is_installed && is_update && scc::only_relabels_older_pod(&request.old_object, pod) {
            return Answer::Allow;
        }
        let is_ready = |namespace: &Namespace| {
            !namespace.is_exempt_from_sccs() && [UID_RANGE, MCS].iter().all(|key| namespace.annotation(key).is_some())
        };
        let (namespace, ()) = tokio::join!(
            await_namespace(&self.namespaces, &request.namespace, PATIENCE, is_ready),
            self.await_standard_sccs()
        );
        // The API server calls only for namespaces that are not exempt, so a cache that says otherwise is behind.
        let Some(namespace) = namespace.filter(|namespace| !namespace.is_exempt_from_sccs()) else {
            return Answer::Fail(format!(
                "namespace {:?} has not reached SCC admission yet; try again",
                request.namespace
            ));
        };
        let operation = match (request.operation.as_str(), request.sub_resource.as_str()) {
            ("UPDATE", "ephemeralcontainers") => Operation::EphemeralContainers { old: &request.old_object },
            ("UPDATE", _) => Operation::Update { old: &request.old_object },
            _ => Operation::Create,
        };
        let (requester, service_account) = (&request.user(), &scc::service_account_of(pod, &request.namespace));
        let ask = |permissions: &Permissions<'_>| {
            let may_use = &|user: &User, name: &str| permissions.may_use(user, name);
            let request = scc::Request { pod, operation, namespace: &namespace, requester, service_account, may_use };
            judge(&self.sccs.read().constraints, &request)
        };

        let mut permissions = Permissions::new(&self.rbac.read(), &request.namespace, [service_account, requester]);
        let refusal = match ask(&permissions) {
            Ok(answer) => return answer,
            Err(refusal) => refusal,
        };
        // The cache may be a moment behind a new grant, so the API server is asked before anything is refused.
        let doubts = refusal.unusable_admitters.iter().flat_map(|name| [(service_account, name), (requester, name)]);
        let confirmed: Vec<_> = doubts.map(|(user, name)| self.confirm(request, user, name)).collect();
        join_all(confirmed).await.into_iter().flatten().for_each(|(user, name)| permissions.grant(user, name));
        ask(&permissions).unwrap_or_else(|refusal| Answer::Refuse(refusal.to_string()))
    }

    async fn confirm<'a>(&self, request: &Request, user: &'a User, scc: &'a str) -> Option<(&'a User, &'a str)> {
        let may_use = if *user == request.user() {
            request.user_may(&self.client, Action::USE_SCC, scc).await
        } else {
            rbac::ask(&self.client, user, Action::USE_SCC, &request.namespace, scc).await
        };
        may_use.ok()?.then_some((user, scc))
    }

    async fn await_standard_sccs(&self) {
        let mut touches = self.sccs.subscribe();
        let complete = async {
            while !self.sccs.read().constraints.is_complete() {
                touches.next().await;
            }
        };
        drop(tokio::time::timeout(PATIENCE, complete).await);
    }

    /// An exec or attach request does not carry the pod.
    async fn stored_pod(&self, request: &Request) -> Result<Option<Value>, ApiError> {
        let pods = Kind { resource: ApiResource::erase::<Pod>(&()), namespaced: true };
        Objects::new(self.client.clone()).get(&pods.locate(&request.namespace, &request.name)).await
    }
}

async fn mutate(State(admission): State<Arc<Admission>>, Json(Review { request }): Json<Review>) -> Response {
    let judge: Judge = |sccs, request| Ok(Answer::Patch(sccs.admit(request)?.patch));
    request.reply(admission.decide(&request, &request.object, judge).await)
}

async fn validate(State(admission): State<Arc<Admission>>, Json(Review { request }): Json<Review>) -> Response {
    let judge: Judge = match request.sub_resource.as_str() {
        "attach" => |sccs, request| sccs.allow_attach(request).map(|()| Answer::Allow),
        "exec" => |sccs, request| sccs.allow_exec(request).map(|()| Answer::Allow),
        _ => |sccs, request| sccs.validate(request).map(|()| Answer::Allow),
    };
    if request.operation != "CONNECT" {
        return request.reply(admission.decide(&request, &request.object, judge).await);
    }
    request.reply(match admission.stored_pod(&request).await {
        Ok(Some(pod)) => admission.decide(&request, &pod, judge).await,
        Ok(None) => Answer::Refuse("the pod does not exist".into()),
        Err(error) => Answer::Fail(format!("cannot read the pod: {error}")),
    })
}

async fn audit(State(admission): State<Arc<Admission>>, Json(Review { request }): Json<Review>) -> Response {
    // A warning has room for the hint, and not for what every SCC says.
    let judge: Judge = |sccs, request| match sccs.admit(request) {
        Ok(_) => Ok(Answer::Allow),
        Err(refusal) if refusal.hint.is_none() => Err(refusal),
        Err(refusal) => Err(Refusal { message: "no SCC admits the pod".into(), ..refusal }),
    };
    let decision = admission.decide(&request, &request.object, judge);
    request.reply(admission.auditor.soften("scc", &request, decision).await)
}
