//! A watch of projects: one of namespaces, less what the caller may not see, and with access that comes and goes.
//!
//! All of it lives in the response's body, so it ends when the caller goes.

use std::collections::{BTreeSet, VecDeque};
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use axum::response::Response;
use futures::stream::{self, BoxStream, StreamExt};
use garboard_cluster::cache::{Touched, Touches};
use garboard_policy::project::Project;
use garboard_policy::project::form::Form;
use garboard_policy::project::view::{Event, Packed, Shown, Sight};
use k8s_openapi::api::core::v1::Namespace;
use kube::api::{WatchEvent, WatchParams};
use serde_json::{Value, json};
use tokio::time::sleep;

use super::catalog::{Catalog, Question};
use super::reply::{Failure, Outcome, ok_as_text};
use super::request::Options;

const DEFAULT_TIMEOUT_SECONDS: u32 = 1800;
/// Keeps an API server that ends every watch at once from being asked in a tight loop.
const REOPEN_PAUSE: Duration = Duration::from_millis(100);

struct Watch {
    catalog: Arc<Catalog>,
    question: Question,
    namespaces: BoxStream<'static, kube::Result<WatchEvent<Namespace>>>,
    /// How far `namespaces` has come.
    reached: String,
    access: Touches,
    /// What the caller knows once it has all that is `pending`.
    shown: Shown,
    hidden: BTreeSet<String>,
    pending: VecDeque<(&'static str, Packed)>,
    /// Where the caller would resume.
    version: String,
}

/// Why the watch of namespaces does not tell all.
#[derive(Clone, Copy, PartialEq)]
enum Gap {
    /// The caller may see more, or less.
    Access,
    /// The API server ends each watch after some minutes. That needs no new list.
    Ended,
    Failed,
}

pub(super) async fn start(
    catalog: Arc<Catalog>,
    question: Question,
    options: &Options,
    form: Form,
) -> Outcome<Response> {
    catalog.synced().await;
    let version = options.resource_version.clone();
    let wants_initial_events = options.wants_initial_events();
    let is_from_scratch = wants_initial_events == Some(true) || matches!(version.as_str(), "" | "0");
    let shown = if is_from_scratch { Ok(Shown::default()) } else { catalog.recall(&question, &version).await };
    let shown = match shown {
        // Clients list again when an event says so. If the request itself is refused, some repeat it for ever.
        Err(failure) if failure.0.code() == 410 => return Ok(ok_as_text(format!("{}\n", error_event(failure)))),
        other => other?,
    };
    let mut watch = Watch::new(catalog, question, shown, version);
    let listed_at = watch.catch_up().await?;
    if is_from_scratch && wants_initial_events == Some(false) {
        watch.pending.clear();
    }
    if wants_initial_events == Some(true) {
        let mut end = Project::default();
        end.metadata.resource_version = Some(listed_at);
        end.metadata.annotations = Some([("k8s.io/initial-events-end".into(), "true".into())].into());
        watch.pending.push_back(("BOOKMARK", Packed::from(&end)));
    }

    let events = stream::unfold(Some(watch), move |watch| async move {
        let mut watch = watch?;
        Some(match watch.next().await {
            Ok((type_, project)) => (json!({ "type": type_, "object": form.one(&project) }), Some(watch)),
            Err(failure) => (error_event(failure), None),
        })
    });
    let seconds = options.timeout_seconds.filter(|seconds| *seconds > 0).unwrap_or(DEFAULT_TIMEOUT_SECONDS);
    let lines = events.map(|event| Ok::<_, Infallible>(format!("{event}\n")));
    Ok(ok_as_text(Body::from_stream(lines.take_until(sleep(Duration::from_secs(seconds.into()))))))
}

fn error_event(Failure(refusal): Failure) -> Value {
    json!({ "type": "ERROR", "object": refusal.0 })
}

impl Watch {
    fn new(catalog: Arc<Catalog>, question: Question, shown: Shown, version: String) -> Self {
        let (access, namespaces) = (catalog.rbac.subscribe(), stream::empty().boxed());
        let (reached, hidden, pending) = Default::default();
        Self { catalog, question, namespaces, reached, access, shown, hidden, pending, version }
    }

    async fn next(&mut self) -> Outcome<Event> {
        loop {
            if let Some((type_, project)) = self.pending.pop_front() {
                let project = project.unpack();
                self.version = project.version().into();
                return Ok((type_, project));
            }
            let gap = tokio::select! {
                touched = self.access.next() => self.has_access_changed(&touched).then_some(Gap::Access),
                event = self.namespaces.next() => self.take_in(event),
            };
            if let Some(gap) = gap {
                self.bridge(gap).await?;
            }
        }
    }

    async fn bridge(&mut self, gap: Gap) -> Outcome<()> {
        if gap != Gap::Access {
            sleep(REOPEN_PAUSE).await;
        }
        if gap == Gap::Ended && self.watch_on().await.is_ok() {
            return Ok(());
        }
        self.catalog.synced().await;
        self.catch_up().await.map(drop)
    }

    /// Lists, queues the differences, and watches on from there. Returns the version of the list.
    async fn catch_up(&mut self) -> Outcome<String> {
        let listing = self.catalog.list(&self.question, None).await?;
        self.reached.clone_from(&listing.version);
        self.watch_on().await?;
        self.pending.extend(self.shown.catch_up_packed(listing.shown, &listing.version));
        self.hidden = listing.hidden;
        Ok(listing.version)
    }

    async fn watch_on(&mut self) -> Outcome<()> {
        let params = WatchParams::default().labels(&self.question.labels).fields(&self.question.fields);
        self.namespaces = self.catalog.namespaces().watch(&params, &self.reached).await?.boxed();
        Ok(())
    }

    fn take_in(&mut self, event: Option<kube::Result<WatchEvent<Namespace>>>) -> Option<Gap> {
        match event {
            Some(Ok(WatchEvent::Added(namespace) | WatchEvent::Modified(namespace))) => {
                self.note(namespace.into(), true)
            }
            Some(Ok(WatchEvent::Deleted(namespace))) => self.note(namespace.into(), false),
            Some(Ok(WatchEvent::Bookmark(bookmark))) => self.reached = bookmark.metadata.resource_version,
            Some(Ok(WatchEvent::Error(_)) | Err(_)) => return Some(Gap::Failed),
            None => return Some(Gap::Ended),
        }
        None
    }

    fn note(&mut self, project: Project, exists: bool) {
        self.reached = project.version().into();
        let is_seen = exists && Sight::new(&self.catalog.rbac.read(), &self.question.user).sees(project.name());
        if exists && !is_seen {
            self.hidden.insert(project.name().into());
        } else {
            self.hidden.remove(project.name());
        }
        let event =
            if is_seen { self.shown.show(project) } else { self.shown.withdraw(project.name(), project.version()) };
        self.pending.extend(event.map(|(type_, project)| (type_, Packed::from(&project))));
    }

    fn has_access_changed(&self, touched: &Touched) -> bool {
        let rbac = self.catalog.rbac.read();
        let sight = Sight::new(&rbac, &self.question.user);
        let has_changed = |name: &str| {
            let is_shown = self.shown.contains(name);
            (is_shown || self.hidden.contains(name)) && sight.sees(name) != is_shown
        };
        match touched {
            Touched::Keys(keys) if keys.iter().all(|(namespace, _)| !namespace.is_empty()) => {
                keys.iter().any(|(namespace, _)| has_changed(namespace))
            }
            _ => self.shown.names().chain(self.hidden.iter().map(String::as_str)).any(has_changed),
        }
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        if self.pending.is_empty() {
            self.catalog.remember(self.question.clone(), self.version.clone(), std::mem::take(&mut self.shown));
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;
    use std::sync::Mutex;

    use axum::extract::Query;
    use garboard_cluster::Client;
    use garboard_policy::rbac::User;

    use super::*;

    #[tokio::test]
    async fn a_watch_that_ends_goes_on_from_where_it_was_without_another_list() {
        let asked = Arc::new(Mutex::new(Vec::new()));
        let versions = asked.clone();
        let answer = async move |Query(query): Query<HashMap<String, String>>| {
            let from = query.get("resourceVersion").map_or("list", String::as_str);
            versions.lock().unwrap().push(from.to_owned());
            let event = |type_: &str, version: &str| {
                let metadata = json!({"name": format!("at-{version}"), "resourceVersion": version});
                json!({"type": type_, "object": {"apiVersion": "v1", "kind": "Namespace", "metadata": metadata}})
            };
            let body = match from {
                "list" => json!({"metadata": {"resourceVersion": "1"}, "items": []}),
                "1" => event("ADDED", "2"),
                "2" => event("BOOKMARK", "7"),
                _ => event("ADDED", "8"),
            };
            format!("{body}\n")
        };
        let catalog = Arc::new(Catalog::new(Client::new(axum::Router::new().fallback(answer), "default")));
        let user = User { name: "root".into(), groups: vec!["system:masters".into()] };
        let question = Question { user, labels: String::new(), fields: String::new() };
        let mut watch = Watch::new(catalog, question, Shown::default(), String::new());
        watch.catch_up().await.unwrap();
        for name in ["at-2", "at-8"] {
            let next = tokio::time::timeout(Duration::from_secs(30), watch.next()).await;
            assert_eq!(next.unwrap().unwrap().1.name(), name);
        }
        assert_eq!(*asked.lock().unwrap(), ["list", "1", "2", "7"]);
    }
}
