//! The webhook that gives a Route its host, and holds a chosen host or certificate to `routes/custom-host`.

use axum::extract::{DefaultBodyLimit, Path, State};
use axum::http::StatusCode;
use axum::response::IntoResponse;
use axum::routing::post;
use axum::{Json, Router};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use futures::StreamExt;
use garboard_api::config::Ingress;
use garboard_cluster::admission::{Answer, Request, Review, is_password};
use garboard_cluster::{ApiError, Client, Server};
use garboard_policy::rbac::Action;
use garboard_routes::admission::{need, with_host};
use k8s_openapi::api::admissionregistration::v1::MutatingWebhookConfiguration;
use kube::Api;
use serde_json::json;
use tokio::sync::watch::{Receiver, Sender};

pub(crate) fn router(client: Client, password: Receiver<String>) -> Router {
    let review = async |State((client, password)): State<(Client, Receiver<String>)>,
                        Path(given): Path<String>,
                        Json(Review { request })| {
        if !is_password(&password.borrow(), &given) {
            return StatusCode::UNAUTHORIZED.into_response();
        }
        request.reply(decide(&client, &request).await.unwrap_or_else(|error| Answer::Fail(error.to_string())))
    };
    Router::new()
        .route("/routes/{password}", post(review))
        .layer(DefaultBodyLimit::max(8 << 20))
        .with_state((client, password))
}

async fn decide(client: &Client, request: &Request) -> Result<Answer, ApiError> {
    let Request { object, old_object, namespace, name, .. } = request;
    if let Some(need) = need(object, old_object) {
        let mut is_allowed = false;
        for &verb in need.verbs {
            let action = Action { verb, group: "route.openshift.io", resource: "routes/custom-host" };
            is_allowed = is_allowed || request.user_may(client, action, "").await?;
        }
        if !is_allowed {
            return Ok(Answer::Invalid(format!("Route.route.openshift.io {name:?} is invalid: {}", need.refusal)));
        }
    }
    let needs_domain = old_object.is_null() && object["spec"]["host"].as_str().is_none_or(str::is_empty);
    let domain = if needs_domain { domain(client).await? } else { String::new() };
    Ok(Answer::Patch(json_patch::diff(object, &with_host(object, old_object, namespace, &domain))))
}

async fn domain(client: &Client) -> Result<String, ApiError> {
    let spec = json!(Api::<Ingress>::all(client.clone()).get_opt("cluster").await?.map(|config| config.spec));
    let named = ["appsDomain", "domain"].iter().filter_map(|key| spec[key].as_str()).find(|domain| !domain.is_empty());
    Ok(named.unwrap_or("router.default.svc.cluster.local").into())
}

/// Keeps the webhook's configuration, for ever.
pub(crate) async fn keep(
    client: &Client,
    server: &Server,
    (namespace, name, port): (&str, &str, u16),
    is_kept: &Sender<bool>,
) {
    let wanted = server.authority().map(|authority| {
        let service = json!({ "namespace": namespace, "name": name, "port": port, "path": format!("/routes/{}", *server.password().borrow()) });
        let rule = json!({ "operations": ["CREATE", "UPDATE"], "apiGroups": ["route.openshift.io"], "apiVersions": ["*"], "resources": ["routes"], "scope": "Namespaced" });
        json!({ "webhooks": [{
            "name": "routes.garboard.internal",
            "clientConfig": { "service": service, "caBundle": STANDARD.encode(authority) },
            "rules": [rule],
            // Finalizers and owners can change while the platform is down.
            "matchConditions": [{ "name": "changes-the-spec", "expression": "oldObject == null || object.?spec != oldObject.?spec" }],
            "namespaceSelector": {}, "objectSelector": {}, "matchPolicy": "Equivalent", "reinvocationPolicy": "Never",
            "failurePolicy": "Fail", "sideEffects": "None", "timeoutSeconds": 10, "admissionReviewVersions": ["v1"],
        }] })
    });
    let kept = |_: &_, _: &_| {
        is_kept.send_replace(true);
    };
    garboard_cluster::keep::<MutatingWebhookConfiguration>(client, "0000-garboard-routes", wanted, kept).await;
}
