//! Approves kubelets' certificate signing requests, as the [`Docket`] directs.
//!
//! Watches, writes, dials and Events each go at their own pace, so that none holds up another.

mod events;
mod kubelet;
mod machines;
mod sources;

use std::cell::RefCell;
use std::time::Duration;

use futures::stream::FuturesUnordered;
use futures::{FutureExt, StreamExt};
use garboard_cluster::{ApiError, Client};
use garboard_machines::certificates::{Approval, Call, Docket, MachineApi, Outcome, Step};
use k8s_openapi::api::certificates::v1::CertificateSigningRequest;
use kube::Api;
use kube::api::{Patch, PatchParams};
use tokio::sync::{Notify, watch};
use tokio::time::{sleep, timeout};

use self::events::{Events, Note};
use self::kubelet::Dialer;

const WRITES_AT_ONCE: usize = 16;
/// After so many verdicts the rest of the process gets to run.
const STEPS_AT_ONCE: usize = 64;
const REQUEST_TIMEOUT: Duration = Duration::from_secs(20);

/// Runs for ever. `namespace` is Garboard's own.
pub(crate) async fn run(client: &Client, namespace: &str) {
    let approver = Approver {
        requests: Api::all(client.clone()),
        desk: Desk::default(),
        dialer: Dialer::new(),
        events: Events::new(client.clone(), namespace),
        is_writing: watch::Sender::new(false),
    };
    let (Approver { desk, events, .. }, is_synced) = (&approver, Notify::new());
    let work = async {
        is_synced.notified().await;
        approver.work().await;
    };
    tokio::join!(
        sources::follow(client, namespace, desk, events, &is_synced),
        futures::future::join_all(MachineApi::ALL.map(|api| machines::follow(client, api, desk))),
        events.write(approver.is_writing.subscribe()),
        work,
    );
}

/// The docket, shared between the watches and the work.
#[derive(Default)]
struct Desk {
    docket: RefCell<Docket>,
    changed: Notify,
}

impl Desk {
    fn tell<T>(&self, news: impl FnOnce(&mut Docket) -> T) -> T {
        self.changed.notify_one();
        news(&mut self.docket.borrow_mut())
    }
}

struct Approver {
    requests: Api<CertificateSigningRequest>,
    desk: Desk,
    dialer: Dialer,
    events: Events,
    is_writing: watch::Sender<bool>,
}

impl Approver {
    async fn work(&self) {
        let (mut writes, mut waits) = (FuturesUnordered::new(), FuturesUnordered::new());
        loop {
            let mut budget = STEPS_AT_ONCE;
            while budget > 0 && writes.len() < WRITES_AT_ONCE {
                let Some(step) = self.desk.docket.borrow_mut().step() else { break };
                budget -= 1;
                match step {
                    Step::Approve(approval) => writes.push(self.approve(approval)),
                    Step::Call(call) => waits.push(self.call(call).boxed_local()),
                    said => self.say(said),
                }
            }
            self.is_writing.send_if_modified(|it| std::mem::replace(it, !writes.is_empty()) != *it);
            tokio::select! {
                Some(failed) = writes.next() => waits.extend(failed.map(|it| self.retry(it).boxed_local())),
                Some(()) = waits.next() => {}
                () = self.desk.changed.notified(), if budget > 0 => {}
                () = tokio::task::yield_now(), if budget == 0 => {}
            }
        }
    }

    fn say(&self, step: Step) {
        match step {
            Step::Explain { name, uid, refusal } => self.events.note(uid, Note::pending(name, &refusal)),
            Step::Close { uid } => self.events.forget(&uid),
            Step::Approve(_) | Step::Call(_) | Step::Pass => {}
        }
    }

    /// Gives it back if it has to be tried again.
    async fn approve(&self, approval: Approval) -> Option<Approval> {
        let (Approval { name, ground, patch, .. }, parameters) = (&approval, PatchParams::default());
        let outcome = match ask(self.requests.patch_approval(name, &parameters, &Patch::Merge(patch))).await {
            Ok(_) => {
                tracing::info!("approved {name} on the evidence of {ground}");
                Outcome::Written
            }
            Err(error) if error.is_conflict() || error.is_not_found() => Outcome::Overtaken,
            Err(error) => Outcome::Failed(error.to_string()),
        };
        let has_failed = matches!(outcome, Outcome::Failed(_));
        self.say(self.desk.tell(|docket| docket.written(&approval, outcome)));
        has_failed.then_some(approval)
    }

    async fn retry(&self, approval: Approval) {
        sleep(pause(approval.failures)).await;
        self.desk.tell(|docket| docket.retry(&approval));
    }

    async fn call(&self, call: Call) {
        let answer = self.dialer.dial(&call).await;
        self.desk.tell(|docket| docket.answered(&call, answer));
        sleep(pause(call.repeats)).await;
        self.desk.tell(|docket| docket.expire(&call));
    }
}

/// From half a second to about half a minute.
fn pause(failures: u32) -> Duration {
    Duration::from_millis(500 << failures.min(6))
}

async fn ask<T>(request: impl Future<Output = kube::Result<T>>) -> Result<T, ApiError> {
    Ok(timeout(REQUEST_TIMEOUT, request).await??)
}
