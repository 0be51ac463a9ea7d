//! Where the requests for one quota queue. Whoever gets the turn settles all that wait, with one write.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use garboard_cluster::ApiError;
use garboard_policy::quota::{Quota, Refusal, Request};
use tokio::sync::oneshot;

use super::store::{Stored, Turn};
use super::{Quotas, lock};

/// After a failure other than a conflict.
const PAUSE: Duration = Duration::from_millis(200);

#[derive(Clone)]
pub(super) enum Errand {
    Reserve(Arc<Request>),
    GiveBack(Arc<Request>),
}

impl Errand {
    fn apply(&self, quota: &mut Quota) -> Verdict {
        match self {
            Self::Reserve(request) => quota.admit(request).map(drop),
            Self::GiveBack(request) => {
                quota.ledger.give_back(&request.id);
                Ok(())
            }
        }
    }
}

type Verdict = Result<(), Refusal>;
type Waiting = (Errand, oneshot::Sender<Verdict>);

pub(super) struct Desk {
    name: String,
    queue: Mutex<Vec<Waiting>>,
    pub turn: tokio::sync::Mutex<Turn>,
}

impl Desk {
    pub(super) fn new(name: &str) -> Self {
        Self { name: name.into(), queue: Mutex::default(), turn: Default::default() }
    }

    /// Tries until there is a verdict. It may be cancelled at any point, and the others carry on.
    pub(super) async fn submit(&self, quotas: &Quotas, errand: Errand) -> Verdict {
        loop {
            let (sender, mut receiver) = oneshot::channel();
            lock(&self.queue).push((errand.clone(), sender));
            let answer = loop {
                tokio::select! {
                    biased;
                    answer = &mut receiver => break answer,
                    mut turn = self.turn.lock() => self.serve(quotas, &mut turn).await,
                }
            };
            // Otherwise whoever had taken it up was cancelled. Doing an errand twice is harmless.
            if let Ok(verdict) = answer {
                return verdict;
            }
        }
    }

    async fn serve(&self, quotas: &Quotas, turn: &mut Turn) {
        let mut batch = std::mem::take(&mut *lock(&self.queue));
        batch.retain(|(_, sender)| !sender.is_closed());
        let errands: Vec<Errand> = batch.iter().map(|(errand, _)| errand.clone()).collect();
        match self.settle(quotas, turn, &errands).await {
            Ok(verdicts) => {
                batch.into_iter().zip(verdicts).for_each(|((_, sender), verdict)| drop(sender.send(verdict)))
            }
            Err(error) => {
                lock(&self.queue).splice(..0, batch);
                if !error.is_conflict() && !error.is_not_found() {
                    tracing::warn!("cannot reserve in ClusterResourceQuota {}: {error}", self.name);
                    tokio::time::sleep(PAUSE).await;
                }
            }
        }
    }

    async fn settle(&self, quotas: &Quotas, turn: &mut Turn, errands: &[Errand]) -> Result<Vec<Verdict>, ApiError> {
        // A write that succeeds shows that it was decided on the current version. Without one, only a read does.
        let known = turn.newest(quotas.cached(&self.name)).filter(|_| !turn.is_stale);
        let mut draft = known.map(|stored| Draft::new(stored, errands)).filter(|draft| draft.is_changed);
        if draft.is_none() {
            draft = turn.read(&quotas.client, &self.name).await?.map(|stored| Draft::new(stored, errands));
        }
        let Some(draft) = draft else { return Ok(vec![Ok(()); errands.len()]) };
        if draft.is_changed {
            turn.write(&quotas.client, &draft.stored, &draft.quota.ledger).await?;
        }
        Ok(draft.verdicts)
    }
}

/// What a batch would make of one version of a quota.
struct Draft {
    stored: Arc<Stored>,
    quota: Quota,
    verdicts: Vec<Verdict>,
    is_changed: bool,
}

impl Draft {
    fn new(stored: Arc<Stored>, errands: &[Errand]) -> Self {
        let mut quota = stored.quota.clone();
        let verdicts = errands.iter().map(|errand| errand.apply(&mut quota)).collect();
        Self { is_changed: quota.ledger != stored.quota.ledger, stored, quota, verdicts }
    }
}
