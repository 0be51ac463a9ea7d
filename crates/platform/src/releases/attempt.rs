//! Carries out the steps for one object.

use garboard_cluster::{ApiError, Location, Objects};
use garboard_release::apply::{self, Context, Step};
use garboard_release::{Problem, Reason, Source, Task};
use kube::core::GroupVersionKind;
use serde_json::Value;

/// Creating takes three steps at most; the rest is for races with other writers.
const MOST_STEPS: usize = 8;

/// How an object was left.
#[derive(Default)]
pub(super) struct Attempt {
    /// Its resource version, if it exists.
    pub version: Option<String>,
    /// What to note in the ledger.
    pub residue: Option<String>,
    pub problem: Option<Problem>,
    pub has_written: bool,
    pub has_created: bool,
    /// Whether it has been deleted, and is not gone yet.
    pub is_leaving: bool,
}

pub(super) fn gvk(task: &Task) -> GroupVersionKind {
    let id = task.manifest.id();
    GroupVersionKind::gvk(&id.group, task.manifest.version(), &id.kind)
}

/// What is known of an object before an attempt.
#[derive(Clone, Copy)]
pub(super) enum Prior<'a> {
    /// Its namespace has only just been made. Should it exist all the same, creating it fails and it is read then.
    LikelyAbsent,
    /// The same goes for the whole cluster.
    InNewCluster,
    /// The residue in the ledger.
    Residue(Option<&'a str>),
}

/// Brings one object as near to its manifest as it can be brought now.
pub(super) async fn attempt(objects: &Objects, task: &Task, prior: Prior<'_>, context: &Context) -> Attempt {
    let mut state = Attempt::default();
    if let Prior::Residue(residue) = prior {
        state.residue = residue.map(String::from);
    }
    let outcome =
        match objects.discover(&gvk(task)).await {
            Ok(Some(kind)) if kind.namespaced && task.manifest.id().namespace.is_empty() => Ok(Some(
                Problem::unapplied(&task.manifest, Reason::Invalid, "it names no namespace; add metadata.namespace"),
            )),
            Ok(Some(kind)) => {
                let id = task.manifest.id();
                let is_read_first = match prior {
                    Prior::InNewCluster => false,
                    Prior::LikelyAbsent => !kind.namespaced,
                    Prior::Residue(_) => true,
                };
                converge(objects, &kind.locate(&id.namespace, &id.name), task, is_read_first, context, &mut state).await
            }
            // What is to be deleted is as good as gone if its kind is.
            Ok(None) if apply::next(task, None, None, context) == Step::Rest(None) => Ok(None),
            Ok(None) => Ok(Some(type_missing(task))),
            Err(error) => Err(error),
        };
    state.problem = outcome.unwrap_or_else(|error| Some(refusal(objects, task, &error)));
    state
}

async fn converge(
    objects: &Objects,
    at: &Location,
    task: &Task,
    is_read_first: bool,
    context: &Context,
    state: &mut Attempt,
) -> Result<Option<Problem>, ApiError> {
    let id = task.manifest.id();
    let mut live = if is_read_first { objects.get(at).await? } else { None };
    for _ in 0..MOST_STEPS {
        state.version = live.as_ref().and_then(|live| live["metadata"]["resourceVersion"].as_str()).map(String::from);
        state.is_leaving = live.as_ref().is_some_and(|live| !live["metadata"]["deletionTimestamp"].is_null());
        let (verb, written) = match apply::next(task, live.as_ref(), state.residue.as_deref(), context) {
            Step::Rest(problem) => return Ok(problem),
            Step::Delete => {
                objects.delete(at, live.as_ref().map_or(&Value::Null, |live| &live["metadata"]["uid"])).await?;
                tracing::info!("deleted {id}");
                return Ok(None);
            }
            Step::Create(object) if is_on_startup_path(task) => ("created", objects.create_at_once(at, &object).await),
            Step::Create(object) => ("created", objects.create(at, &object).await),
            Step::Update(object) => ("updated", objects.replace(at, &object).await),
            Step::WriteStatus(object) => ("wrote the status of", objects.replace_status(at, &object).await),
        };
        live = match written {
            Ok(stored) => {
                tracing::info!("{verb} {id}");
                state.residue = apply::residue(task, &stored, context);
                state.has_written = true;
                state.has_created |= live.is_none();
                Some(stored)
            }
            Err(error) if error.is_conflict() => objects.get(at).await?,
            Err(error) if error.is_not_found() && live.is_some() => objects.get(at).await?,
            Err(error) => return Err(error),
        };
    }
    Ok(Some(Problem::contested(&task.manifest)))
}

/// Prods the API server about an object that has been pending for long. Whether that helped, the next attempt tells.
pub(super) async fn nudge(objects: &Objects, task: &Task) -> Option<()> {
    let id = task.manifest.id();
    let at = objects.known(&gvk(task))?.locate(&id.namespace, &id.name);
    let nudged = apply::nudged(id, &objects.get(&at).await.ok()??)?;
    tracing::info!("nudging {id}");
    objects.replace_status(&at, &nudged).await.ok().map(drop)
}

/// Garboard's own custom resources, which are created moments after their CRDs while `up` waits.
fn is_on_startup_path(task: &Task) -> bool {
    matches!(task.source, Source::Platform | Source::Config) && task.manifest.id().group.ends_with(".openshift.io")
}

fn type_missing(task: &Task) -> Problem {
    let GroupVersionKind { group, version, kind } = gvk(task);
    let api_version = if group.is_empty() { version } else { format!("{group}/{version}") };
    let cause = format!("the server has no kind {kind} in {api_version}; its CRD is missing");
    Problem::unapplied(&task.manifest, Reason::TypeMissing, &cause)
}

fn refusal(objects: &Objects, task: &Task, error: &ApiError) -> Problem {
    let reason = match error.code() {
        _ if error.is_namespace_missing() => Reason::NamespaceMissing,
        Some(404) => {
            objects.forget(&gvk(task));
            return type_missing(task);
        }
        Some(400 | 413 | 422) => Reason::Invalid,
        Some(403) => Reason::Forbidden,
        _ => Reason::Failed,
    };
    Problem::unapplied(&task.manifest, reason, &error.to_string())
}
