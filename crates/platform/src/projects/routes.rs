//! From a request to what answers it.

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::body::Body;
use axum::extract::{ConnectInfo, Request};
use axum::http::header::{ACCEPT, CONTENT_TYPE};
use axum::http::request::Parts;
use axum::response::Response;
use garboard_cluster::Peer;
use garboard_policy::project::change::{PatchKind, decode, patched};
use garboard_policy::project::form::Form;
use garboard_policy::project::{API_VERSION, Refusal, is_dns_label};
use serde_json::Value;

use super::access::{Access, CREATE_PROJECTS, REQUEST_PROJECTS};
use super::caller::{Caller, FrontProxy};
use super::catalog::{Catalog, Question};
use super::reply::{Outcome, created, ok, ok_as_text, success};
use super::request::{APPLY_PATCH, Options, read_body, unsupported};
use super::writing::Writer;
use super::{documents, watching};

/// A little less than the API server waits. It does not bound the body of a watch.
const TIMEOUT: Duration = Duration::from_secs(55);

/// One handler, so that no path can be added that escapes authentication.
pub(super) fn router(proxy: Arc<FrontProxy>, catalog: Arc<Catalog>) -> Router {
    Router::new().fallback(async move |ConnectInfo(peer): ConnectInfo<Peer>, request: Request| -> Outcome<Response> {
        let caller = proxy.authenticate(&peer, request.headers());
        let caller = caller.ok_or_else(|| Refusal::new(401, "Unauthorized", "Unauthorized"))?;
        let answered = tokio::time::timeout(TIMEOUT, answer(catalog, caller, request)).await;
        answered.map_err(|_| Refusal::new(504, "Timeout", "the request could not be finished in time"))?
    })
}

/// A request for one of the two resources.
struct Call {
    head: Parts,
    options: Options,
    form: Form,
    writer: Writer,
}

async fn answer(catalog: Arc<Catalog>, caller: Caller, request: Request) -> Outcome<Response> {
    let (head, body) = request.into_parts();
    let path = head.uri.path().trim_end_matches('/').to_owned();
    let unknown = || Refusal::new(404, "NotFound", "the server could not find the requested resource");
    let Some(rest) = path.strip_prefix(&format!("/apis/{API_VERSION}/")) else {
        return Ok(ok(documents::at(&path).ok_or_else(unknown)?));
    };
    let options = Options::read(&head.uri)?;
    let accept = head.headers.get(ACCEPT).and_then(|value| value.to_str().ok()).unwrap_or_default();
    let form = Form::negotiate(accept, &options.include_object)?;
    let writer = Writer { access: Access { client: catalog.client.clone(), caller }, dry_run: options.is_dry_run() };
    let call = Call { head, options, form, writer };
    match rest.split('/').collect::<Vec<_>>()[..] {
        ["projectrequests"] => call.on_requests(body).await,
        ["projects"] => call.on_projects(catalog, body).await,
        ["projects", name] if is_dns_label(name) => call.on_project(&catalog, name, body).await,
        ["projects", name] => Err(Refusal::not_found(name).into()),
        _ => Err(unknown().into()),
    }
}

impl Call {
    /// The API server has authorized these, and it is the only one that need do so.
    async fn on_requests(&self, body: Body) -> Outcome<Response> {
        match self.head.method.as_str() {
            "GET" if self.options.is_watch() => Err(unserved_method().into()),
            "GET" if self.writer.access.has_cluster_wide(REQUEST_PROJECTS).await? => Ok(success()),
            "GET" => Err(Refusal::no_self_provisioning().into()),
            "POST" => {
                let request = decode("ProjectRequest", self.read(body).await?)?;
                Ok(created(self.form.one(&self.writer.provision(request).await?)))
            }
            _ => Err(unserved_method().into()),
        }
    }

    async fn on_projects(&self, catalog: Arc<Catalog>, body: Body) -> Outcome<Response> {
        let question = Question {
            user: self.writer.access.caller.user.clone(),
            labels: self.options.label_selector.clone(),
            fields: self.options.field_selector.clone(),
        };
        match self.head.method.as_str() {
            "GET" if self.options.is_watch() => watching::start(catalog, question, &self.options, self.form).await,
            "GET" => {
                catalog.freshen(&question.user).await;
                let listing = catalog.list(&question, None).await?;
                let list = self.form.list_as_text(listing.shown.unpacked(), &listing.version);
                catalog.remember(question, listing.version, listing.shown);
                Ok(ok_as_text(list))
            }
            "POST" => self.create(self.read(body).await?).await,
            _ => Err(unserved_method().into()),
        }
    }

    /// Authorization comes first, so that no answer tells a stranger whether the project exists.
    async fn on_project(&self, catalog: &Catalog, name: &str, body: Body) -> Outcome<Response> {
        let verb = match self.head.method.as_str() {
            "GET" => "get",
            "PUT" => "update",
            "PATCH" => "patch",
            "DELETE" => "delete",
            _ => return Err(unserved_method().into()),
        };
        self.writer.access.require(verb, name).await?;
        let body = self.read(body).await?;
        match verb {
            "get" => Ok(ok(self.form.one(&catalog.get(name).await?))),
            "update" => {
                let project = self.writer.update(catalog, name, |_| decode("Project", body.clone())).await?;
                Ok(ok(self.form.one(&project)))
            }
            "patch" => self.patch(catalog, name, body).await,
            _ => self.writer.delete(name, body).await.map(|()| success()),
        }
    }

    async fn patch(&self, catalog: &Catalog, name: &str, patch: Value) -> Outcome<Response> {
        let kind = match self.media_type() {
            "application/json-patch+json" => PatchKind::Json,
            "application/merge-patch+json" | "application/strategic-merge-patch+json" | APPLY_PATCH => PatchKind::Merge,
            other => return Err(unsupported(other).into()),
        };
        let may_create = self.media_type() == APPLY_PATCH && patch["metadata"]["name"] == name;
        match self.writer.update(catalog, name, |current| patched(current, kind, &patch)).await {
            Err(failure) if may_create && failure.0.code() == 404 => self.create(patch).await,
            updated => Ok(ok(self.form.one(&updated?))),
        }
    }

    async fn create(&self, body: Value) -> Outcome<Response> {
        let (access, name) = (&self.writer.access, body["metadata"]["name"].as_str().unwrap_or_default());
        // An apply has reached here as a patch, which everybody may send.
        if !access.has_cluster_wide(CREATE_PROJECTS).await? {
            return Err(access.refusal("create", name, "at the cluster scope").into());
        }
        Ok(created(self.form.one(&self.writer.create(decode("Project", body)?).await?)))
    }

    fn media_type(&self) -> &str {
        let header = self.head.headers.get(CONTENT_TYPE).and_then(|value| value.to_str().ok());
        header.and_then(|header| header.split(';').next()).unwrap_or_default().trim()
    }

    async fn read(&self, body: Body) -> Result<Value, Refusal> {
        read_body(self.media_type(), body).await
    }
}

fn unserved_method() -> Refusal {
    Refusal::new(405, "MethodNotAllowed", "the server does not allow this method on the requested resource")
}
