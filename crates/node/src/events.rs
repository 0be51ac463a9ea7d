//! Warnings, each written once for as long as its Event lasts.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use garboard_cluster::{ApiError, Client};
use jiff::Timestamp;
use k8s_openapi::api::core::v1::{Event, EventSource, ObjectReference};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::Api;
use kube::api::{ObjectMeta, PostParams};

use crate::queue::lock;

/// An Event lasts an hour.
const REMINDER: Duration = Duration::from_secs(50 * 60);

pub(crate) struct Events {
    client: Client,
    source: &'static str,
    /// When each was written, by its object's UID and its message.
    said: Mutex<BTreeMap<(Option<String>, String), Instant>>,
}

pub(crate) fn reference(kind: &str, namespace: Option<&str>, name: &str, uid: &str) -> ObjectReference {
    let [api_version, kind, name, uid] = ["v1", kind, name, uid].map(|text| Some(text.into()));
    ObjectReference { api_version, kind, namespace: namespace.map(String::from), name, uid, ..Default::default() }
}

impl Events {
    pub fn new(client: Client, source: &'static str) -> Self {
        Self { client, source, said: Mutex::default() }
    }

    pub async fn warn(&self, about: ObjectReference, reason: &str, message: String) -> Result<(), ApiError> {
        let key = (about.uid.clone(), message.clone());
        lock(&self.said).retain(|_, written| written.elapsed() < REMINDER);
        if lock(&self.said).contains_key(&key) {
            return Ok(());
        }
        let api = Api::namespaced(self.client.clone(), about.namespace.as_deref().unwrap_or("default"));
        let now = Some(Time(Timestamp::now()));
        let event = Event {
            metadata: ObjectMeta {
                generate_name: about.name.as_ref().map(|name| format!("{name}-")),
                ..Default::default()
            },
            involved_object: about,
            type_: Some("Warning".into()),
            reason: Some(reason.into()),
            message: Some(message),
            source: Some(EventSource { component: Some(self.source.into()), host: None }),
            count: Some(1),
            first_timestamp: now.clone(),
            last_timestamp: now,
            ..Default::default()
        };
        api.create(&PostParams::default(), &event).await?;
        lock(&self.said).insert(key, Instant::now());
        Ok(())
    }
}
