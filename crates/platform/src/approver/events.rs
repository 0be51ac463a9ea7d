//! One Event for each change of verdict, written slowly and after the approvals.
//!
//! An object's Events are named `<its UID>.<number>`. From those that exist, a new leader knows what has been said.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use garboard_cluster::{ApiError, Backoff, Client};
use garboard_machines::certificates::{POLICY_CONFIG_MAP, Refusal};
use jiff::Timestamp;
use k8s_openapi::api::core::v1::{Event, EventSource, ObjectReference};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::api::{ListParams, ObjectMeta, PostParams};
use kube::{Api, ResourceExt};
use tokio::sync::{Notify, watch};
use tokio::time::{Instant, sleep, timeout, timeout_at};

use super::ask;

const SOURCE: &str = "garboard-approver";
/// Where Kubernetes wants the Events of objects that have no namespace.
const CLUSTER_EVENTS: &str = "default";
/// Evidence often comes just after its request, and a verdict that is overturned so soon is not worth an Event.
const SETTLING: Duration = Duration::from_secs(1);
const SETTLING_OF_LISTS: Duration = Duration::from_secs(10);
/// An Event lasts an hour, and a Pending request a day.
const REMINDER: Duration = Duration::from_secs(50 * 60);
const PACE: Duration = Duration::from_millis(50);
/// How long each Event gives way to approvals.
const DEFERENCE: Duration = Duration::from_secs(1);
const RETRY: Backoff = Backoff::new(Duration::from_millis(200), Duration::from_secs(30));

/// What is to be said about one object.
#[derive(Clone)]
pub(super) struct Note {
    /// Without one it is about the policy.
    request: Option<String>,
    reason: &'static str,
    message: String,
    due: Instant,
    is_reminder: bool,
}

impl Note {
    pub fn pending(request: String, refusal: &Refusal) -> Self {
        let due = Instant::now() + if refusal.is_provisional() { SETTLING_OF_LISTS } else { SETTLING };
        Self { request: Some(request), reason: refusal.reason(), message: refusal.to_string(), due, is_reminder: false }
    }

    pub fn void_policy(fault: &str) -> Self {
        let message = format!("The policy approves nothing until this is corrected: {fault}.");
        Self { request: None, reason: "InvalidPolicy", message, due: Instant::now(), is_reminder: false }
    }
}

/// The number and message of the latest Event, by its object's UID.
type Said = BTreeMap<String, (u32, String)>;

pub(super) struct Events {
    client: Client,
    namespace: String,
    notes: RefCell<BTreeMap<String, Note>>,
    schedule: RefCell<BTreeSet<(Instant, String)>>,
    said: RefCell<Said>,
    noted: Notify,
}

impl Events {
    pub fn new(client: Client, namespace: &str) -> Self {
        let (notes, schedule, said, noted) = Default::default();
        Self { client, namespace: namespace.into(), notes, schedule, said, noted }
    }

    /// Takes the place of an unwritten note about the same object.
    pub fn note(&self, uid: String, note: Note) {
        self.withdraw(&uid);
        self.schedule.borrow_mut().insert((note.due, uid.clone()));
        self.notes.borrow_mut().insert(uid, note);
        self.noted.notify_one();
    }

    pub fn withdraw(&self, uid: &str) {
        if let Some(note) = self.notes.borrow_mut().remove(uid) {
            self.schedule.borrow_mut().remove(&(note.due, uid.into()));
        }
    }

    pub fn forget(&self, uid: &str) {
        self.withdraw(uid);
        self.said.borrow_mut().remove(uid);
    }

    /// Writes the notes, for ever.
    pub async fn write(&self, mut is_approving: watch::Receiver<bool>) {
        let mut retry = RETRY;
        // Most clusters never have anything to say, and need not ask what has been said.
        self.next_due().await;
        while let Err(error) = self.recall().await {
            tracing::warn!("cannot read the approver's Events: {error}");
            sleep(retry.fail()).await;
        }
        loop {
            self.next_due().await;
            drop(timeout(DEFERENCE, is_approving.wait_for(|is_approving| !is_approving)).await);
            let (uid, note) = self.next_due().await;
            let (number, message) = self.said.borrow().get(&uid).cloned().unwrap_or_default();
            let (number, is_new) = (number.saturating_add(1), note.is_reminder || message != note.message);
            match if is_new { self.create(&uid, number, &note).await } else { Ok(()) } {
                Ok(()) => retry.reset(),
                // Its number is taken, by a write that seemed to fail or by a former leader.
                Err(error) if error.is_conflict() => {
                    self.said.borrow_mut().insert(uid, (number, message));
                    sleep(PACE).await;
                    continue;
                }
                Err(error) => {
                    tracing::warn!("cannot write an Event: {error}; it would say: {}", note.message);
                    let pause = retry.fail();
                    if self.is_current(&uid, &note) {
                        self.note(uid, Note { due: Instant::now() + pause, ..note });
                    }
                    sleep(pause).await;
                    continue;
                }
            }
            if is_new && self.notes.borrow().contains_key(&uid) {
                self.said.borrow_mut().insert(uid.clone(), (number, note.message.clone()));
            }
            if self.is_current(&uid, &note) {
                self.note(uid, Note { due: Instant::now() + REMINDER, is_reminder: true, ..note });
            }
            if is_new {
                sleep(PACE).await;
            }
        }
    }

    fn is_current(&self, uid: &str, note: &Note) -> bool {
        self.notes.borrow().get(uid).is_some_and(|current| current.due == note.due)
    }

    async fn next_due(&self) -> (String, Note) {
        loop {
            let first = self.schedule.borrow().first().cloned();
            let Some((due, uid)) = first else {
                self.noted.notified().await;
                continue;
            };
            if let Some(note) = self.notes.borrow().get(&uid).filter(|_| due <= Instant::now()) {
                return (uid.clone(), note.clone());
            }
            drop(timeout_at(due, self.noted.notified()).await);
        }
    }

    async fn recall(&self) -> Result<(), ApiError> {
        for namespace in [CLUSTER_EVENTS, &self.namespace] {
            let api = Api::<Event>::namespaced(self.client.clone(), namespace);
            let mut page = ListParams::default().fields(&format!("source={SOURCE}")).limit(500);
            loop {
                let list = ask(api.list(&page)).await?;
                list.items.into_iter().for_each(|event| remember(&mut self.said.borrow_mut(), event));
                page.continue_token = list.metadata.continue_.filter(|token| !token.is_empty());
                if page.continue_token.is_none() {
                    break;
                }
            }
        }
        Ok(())
    }

    async fn create(&self, uid: &str, number: u32, note: &Note) -> Result<(), ApiError> {
        let (api_version, kind, namespace, name) = match &note.request {
            Some(name) => ("certificates.k8s.io/v1", "CertificateSigningRequest", None, name.as_str()),
            None => ("v1", "ConfigMap", Some(self.namespace.as_str()), POLICY_CONFIG_MAP),
        };
        let now = Some(Time(Timestamp::now()));
        let event = Event {
            metadata: ObjectMeta { name: Some(format!("{uid}.{number}")), ..ObjectMeta::default() },
            involved_object: ObjectReference {
                api_version: Some(api_version.into()),
                kind: Some(kind.into()),
                namespace: namespace.map(String::from),
                name: Some(name.into()),
                uid: Some(uid.into()),
                ..ObjectReference::default()
            },
            type_: Some("Warning".into()),
            reason: Some(note.reason.into()),
            message: Some(note.message.clone()),
            source: Some(EventSource { component: Some(SOURCE.into()), host: None }),
            count: Some(1),
            first_timestamp: now.clone(),
            last_timestamp: now,
            ..Event::default()
        };
        let api = Api::namespaced(self.client.clone(), namespace.unwrap_or(CLUSTER_EVENTS));
        ask(api.create(&PostParams::default(), &event)).await?;
        tracing::info!("{kind} {name}: {}", note.message);
        Ok(())
    }
}

fn remember(said: &mut Said, event: Event) {
    let name = event.name_any();
    let Some((uid, Ok(number))) = name.rsplit_once('.').map(|(uid, number)| (uid, number.parse())) else { return };
    let latest = said.entry(uid.into()).or_default();
    if number > latest.0 {
        *latest = (number, event.message.unwrap_or_default());
    }
}
