//! Runs stages of tasks, and remembers how each object was left, so that a pass looks only at what has changed.

use std::collections::{HashMap, HashSet};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use futures::StreamExt;
use garboard_cluster::{Client, Objects};
use garboard_release::apply::Context;
use garboard_release::graph::{Chain, Mode, Stage};
use garboard_release::{Ledger, ObjectId, Problem, Reason, Source, Task};
use tokio::time::Instant;

use super::attempt::{Attempt, Prior, attempt, gvk, nudge};
use super::memo::Memo;
use super::watches::{Change, Target};

const CHAINS_AT_ONCE: usize = 16;

/// Two sources may hold one object, and ask different things of it.
type Key = (Source, ObjectId);

/// What a run over some stages came to.
#[derive(Default)]
pub(super) struct Tally {
    pub done: usize,
    pub problems: Vec<(Problem, Duration)>,
}

pub(super) struct Applier {
    objects: Objects,
    memos: HashMap<Key, Memo>,
    /// The objects that the current pass has reached.
    reached: HashSet<Key>,
    /// The namespaces that the current pass has made. Not reading their objects first spares a third of the time.
    new_namespaces: Mutex<HashSet<String>>,
    /// Whether nothing has been applied before.
    pub is_cluster_new: bool,
}

impl Applier {
    pub(super) fn new(client: Client) -> Self {
        Self {
            objects: Objects::new(client),
            memos: HashMap::new(),
            reached: HashSet::new(),
            new_namespaces: Mutex::default(),
            is_cluster_new: false,
        }
    }

    /// Runs the stages in turn, until a problem holds the rest under the rules of `order`.
    pub(super) async fn run(
        &mut self,
        stages: &[Stage<'_>],
        order: Mode,
        context: &Context,
        ledger: &mut Ledger,
    ) -> Tally {
        let mut tally = Tally::default();
        for stage in stages {
            let chains = futures::stream::iter(stage).map(|chain| self.run_chain(chain, order, context, ledger));
            let attempts: Vec<_> = chains.buffer_unordered(CHAINS_AT_ONCE).collect().await;
            for (task, attempt) in attempts.into_iter().flatten() {
                let key = self.key(task);
                if let Some(attempt) = attempt {
                    ledger.note_residue(task.manifest.id(), attempt.residue.clone());
                    if task.source == Source::Extra && attempt.problem.is_none() {
                        ledger.note_created(task.manifest.id());
                    }
                    self.remember(task, attempt);
                }
                match self.memos.get(&key) {
                    Some(Memo { problem: Some(problem), since, .. }) => {
                        tally.problems.push((problem.clone(), since.elapsed()))
                    }
                    _ => tally.done += 1,
                }
                self.reached.insert(key);
            }
            if tally.problems.iter().any(|(problem, _)| problem.holds_dependants(order)) {
                break;
            }
        }
        // Chains finish in any order, and a status must not change for that.
        tally.problems.sort_by(|(a, _), (b, _)| a.id.cmp(&b.id));
        tally
    }

    /// The tasks that were reached, each with its attempt if the memo did not answer.
    async fn run_chain<'a>(
        &self,
        chain: &Chain<'a>,
        order: Mode,
        context: &Context,
        ledger: &Ledger,
    ) -> Vec<(&'a Task, Option<Attempt>)> {
        let holds = |problem: &Option<Problem>| problem.as_ref().is_some_and(|problem| problem.holds_dependants(order));
        let mut reached = Vec::new();
        for &task in chain {
            let (is_held, fresh) = match self.memos.get(&self.key(task)) {
                Some(memo) if memo.due().is_none_or(|due| due > Instant::now()) => (holds(&memo.problem), None),
                memo => {
                    if memo.is_some_and(|memo| memo.is_stalled(Instant::now())) {
                        nudge(&self.objects, task).await;
                    }
                    let id = task.manifest.id();
                    let prior = match (memo, ledger.residue(id)) {
                        (None, None) if self.is_cluster_new => Prior::InNewCluster,
                        (None, None) if self.new_namespaces().contains(&id.namespace) => Prior::LikelyAbsent,
                        (_, residue) => Prior::Residue(residue),
                    };
                    let fresh = attempt(&self.objects, task, prior, context).await;
                    if id.is_namespace() && fresh.has_created {
                        self.new_namespaces().insert(id.name.clone());
                    }
                    (holds(&fresh.problem), Some(fresh))
                }
            };
            reached.push((task, fresh));
            if is_held {
                break;
            }
        }
        reached
    }

    fn new_namespaces(&self) -> MutexGuard<'_, HashSet<String>> {
        self.new_namespaces.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn remember(&mut self, task: &Task, attempt: Attempt) {
        let (key, now) = (self.key(task), Instant::now());
        let memo = Memo::after(self.memos.get(&key), &task.manifest, attempt, now);
        // Every new CRD is pending for a moment.
        if let Some(problem) =
            memo.problem.as_ref().filter(|problem| memo.since == now && problem.reason != Reason::Pending)
        {
            tracing::info!("{}", problem.message);
        }
        self.memos.insert(key, memo);
    }

    /// The task's object as a watch names it: a manifest may give a namespace to a kind that has none.
    fn key(&self, task: &Task) -> Key {
        let mut id = task.manifest.id().clone();
        if self.objects.known(&gvk(task)).is_some_and(|kind| !kind.namespaced) {
            id.namespace.clear();
        }
        (task.source, id)
    }

    /// Ends a pass. Objects that it did not reach are looked at afresh when one does.
    pub(super) fn end_pass(&mut self) {
        self.new_namespaces().clear();
        let reached = std::mem::take(&mut self.reached);
        self.memos.retain(|key, _| reached.contains(key));
    }

    /// Has the next pass look again at the objects that `suspect` picks. Returns whether there are any.
    pub(super) fn doubt(&mut self, suspect: impl Fn(&ObjectId, &Memo) -> bool) -> bool {
        let suspects = self.memos.iter_mut().filter(|((_, id), memo)| suspect(id, memo));
        suspects.map(|(_, memo)| memo.doubt(Instant::now())).count() > 0
    }

    /// Has the next pass look again at the objects of these tasks.
    pub(super) fn doubt_tasks<'a>(&mut self, tasks: impl Iterator<Item = &'a Task>) {
        for key in tasks.map(|task| self.key(task)).collect::<Vec<_>>() {
            self.memos.entry(key).and_modify(|memo| memo.doubt(Instant::now()));
        }
    }

    /// Takes in what a watch saw. Returns whether a pass is needed.
    pub(super) fn note(&mut self, change: &Change) -> bool {
        match change {
            Change::Listed { group, kind, versions } => {
                self.doubt(|id, memo| id.group_kind() == (group, kind) && !versions.agree(id, memo.version.as_deref()))
            }
            Change::Object { id, version } => {
                let mut is_stale = false;
                for source in Source::ALL {
                    let stale = self.memos.get_mut(&(source, id.clone())).filter(|memo| memo.version != *version);
                    is_stale |= stale.map(|memo| memo.doubt(Instant::now())).is_some();
                }
                let is_prerequisite = id.is_crd() || id.is_namespace();
                (is_prerequisite
                    && self.doubt(|_, memo| memo.problem.as_ref().is_some_and(|problem| problem.awaits(id))))
                    || is_stale
            }
        }
    }

    /// The objects that these tasks have deleted and that linger. One that is to be created again has a problem instead.
    pub(super) fn leaving(&self, tasks: &[Task]) -> Vec<ObjectId> {
        let lingers =
            |task: &&Task| self.memos.get(&self.key(task)).is_some_and(|it| it.is_leaving && it.problem.is_none());
        tasks.iter().filter(lingers).map(|task| task.manifest.id().clone()).collect()
    }

    /// When the first object is due another look.
    pub(super) fn next_due(&self) -> Option<Instant> {
        self.memos.values().filter_map(Memo::due).min()
    }

    /// What to watch for `task`, if its kind is served.
    pub(super) fn target(&self, task: &Task) -> Option<Target> {
        let kind = self.objects.known(&gvk(task))?;
        let namespace = Some(task.manifest.id().namespace.clone()).filter(|name| kind.namespaced && !name.is_empty());
        Some(Target { resource: kind.resource.clone(), namespace })
    }
}
