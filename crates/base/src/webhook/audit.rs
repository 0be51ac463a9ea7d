//! Tells of what enforcement would refuse: in a warning, an Event and a count.

use std::collections::HashSet;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::Duration;

use garboard_cluster::{ApiError, Client, Metrics};
use jiff::Timestamp;
use k8s_openapi::api::core::v1::{Event, ObjectReference};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::Api;
use kube::api::{ObjectMeta, PostParams};
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use serde_json::Value;
use tokio::sync::{Mutex, mpsc};
use tokio::time::timeout;

use super::{Answer, Request};

/// Half of what the API server waits.
const PATIENCE: Duration = Duration::from_millis(1500);
const MOST_CHARACTERS: usize = 900;
const BACKLOG: usize = 256;
const MOST_REMEMBERED: usize = 4096;

pub(crate) struct Auditor {
    refusals: Family<[(&'static str, String); 2], Counter>,
    sender: mpsc::Sender<Event>,
    receiver: Mutex<mpsc::Receiver<Event>>,
}

impl Auditor {
    pub(crate) fn new(metrics: &Metrics) -> Self {
        let (sender, receiver) = mpsc::channel(BACKLOG);
        let refusals = metrics.add("audit_refusals", "Requests that enforcement would have refused", Family::default());
        Self { refusals, sender, receiver: receiver.into() }
    }

    /// Allows the request, whatever the `policy` decides, and however long that takes.
    pub(crate) async fn soften(
        &self,
        policy: &str,
        request: &Request,
        decision: impl Future<Output = Answer>,
    ) -> Answer {
        let Ok(Answer::Refuse(why)) = timeout(PATIENCE, decision).await else { return Answer::Allow };
        // The API server drops a warning that has a control character.
        let why = why.chars().map(|c| if c.is_control() { ' ' } else { c }).take(MOST_CHARACTERS);
        let message = format!("Garboard will refuse this once it enforces here: {}", String::from_iter(why));
        if !request.dry_run {
            self.refusals.get_or_create(&[("policy", policy.into()), ("namespace", request.namespace.clone())]).inc();
            // In a flood, Events are lost and requests are not slowed.
            drop(self.sender.try_send(event(request, &message, Timestamp::now())));
        }
        Answer::Warn(message)
    }

    /// Writes the Events, for ever.
    pub(crate) async fn write(&self, client: &Client) {
        let (mut receiver, mut written) = (self.receiver.lock().await, HashSet::new());
        while let Some(event) = receiver.recv().await {
            if written.len() >= MOST_REMEMBERED {
                written.clear();
            }
            if !written.insert(event.metadata.name.clone()) {
                continue;
            }
            let events = Api::namespaced(client.clone(), event.metadata.namespace.as_deref().unwrap_or_default());
            match events.create(&PostParams::default(), &event).await.map_err(ApiError::from) {
                Err(error) if !error.is_conflict() => tracing::warn!("cannot write an Event: {error}"),
                _ => {}
            }
        }
    }
}

/// It is about the object's controller, which is what a person can mend. Its name makes it one an hour, from all replicas.
fn event(request: &Request, message: &str, now: Timestamp) -> Event {
    let (object, text) = (&request.object, |value: &Value| value.as_str().map(String::from));
    let mut owners = object["metadata"]["ownerReferences"].as_array().into_iter().flatten();
    let (typed, named) =
        owners.find(|it| it["controller"] == true).map_or((object, &object["metadata"]), |it| (it, it));
    let namespace = Some(request.namespace.clone());
    let about = ObjectReference {
        api_version: text(&typed["apiVersion"]),
        kind: text(&typed["kind"]),
        name: text(&named["name"]),
        uid: text(&named["uid"]),
        namespace: namespace.clone(),
        ..Default::default()
    };
    let mut hasher = DefaultHasher::new();
    (&namespace, &about.kind, &about.name, message, now.as_second() / 3600).hash(&mut hasher);
    Event {
        metadata: ObjectMeta {
            name: Some(format!("garboard-audit.{:016x}", hasher.finish())),
            namespace,
            ..Default::default()
        },
        involved_object: about,
        type_: Some("Warning".into()),
        reason: Some("WouldBeRefused".into()),
        message: Some(message.into()),
        reporting_component: Some("garboard-base".into()),
        first_timestamp: Some(Time(now)),
        last_timestamp: Some(Time(now)),
        ..Default::default()
    }
}
