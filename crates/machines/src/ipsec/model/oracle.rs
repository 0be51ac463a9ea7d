//! Calls the real functions for the model. They are pure, so each answer is kept, and a state holds only numbers.

use std::collections::{BTreeMap, HashMap};
use std::hash::Hash;
use std::sync::Mutex;

use super::super::tests::{self, Cluster};
use super::super::wanted::{Tunnels, Wanted};
use super::super::{Directive, Evidence, Mode, Node, Record, Request};
use super::world::{Entry, MACHINES, Path, View, Writes};
use crate::pools::{MASTER, WORKER, owner};

/// The pool of each machine. A pool exists from when its machine does.
const POOLS: [&str; MACHINES] = [MASTER, "infra", "workload"];

/// Stands for a directive, a record or a piece of evidence.
pub type Id = u16;

#[derive(Clone, Copy, PartialEq)]
pub enum Planner {
    Real,
    /// The real one, shown only the nodes of `master` and `worker`.
    OnlyBuiltInPools,
    /// The real one, never given a fresh list.
    TrustsItsCache,
}

/// What a node does with a directive.
#[derive(Clone, Copy)]
pub struct Applied {
    pub path: Path,
    /// A bit for each machine that it has as a peer.
    pub peers: u8,
    pub evidence: Id,
}

struct Table<T> {
    values: Vec<T>,
    ids: HashMap<T, Id>,
}

impl<T> Default for Table<T> {
    fn default() -> Self {
        Self { values: Vec::new(), ids: HashMap::new() }
    }
}

impl<T: Clone + Eq + Hash> Table<T> {
    fn id(&mut self, value: T) -> Id {
        *self.ids.entry(value).or_insert_with_key(|value| {
            self.values.push(value.clone());
            (self.values.len() - 1).try_into().unwrap()
        })
    }

    fn get(&self, id: Id) -> &T {
        &self.values[usize::from(id)]
    }
}

#[derive(Default)]
struct Memory {
    directives: Table<Directive>,
    records: Table<Record>,
    evidence: Table<Evidence>,
    plans: HashMap<View, (Writes, bool)>,
    applied: BTreeMap<(Id, usize, u8), Applied>,
}

pub struct Oracle {
    planner: Planner,
    memory: Mutex<Memory>,
}

fn blank(index: usize) -> Node {
    tests::node(POOLS[index], index)
}

impl Oracle {
    pub fn new(planner: Planner) -> Self {
        Self { planner, memory: Mutex::default() }
    }

    pub fn record(&self, id: Id) -> Record {
        self.memory.lock().unwrap().records.get(id).clone()
    }

    pub fn supersedes(&self, directive: Id, held: Option<Id>) -> bool {
        let directives = &self.memory.lock().unwrap().directives;
        directives.get(directive).supersedes(held.map(|held| directives.get(held)))
    }

    /// `tunnels` has a bit for each machine to which one stands.
    pub fn apply(&self, directive: Id, index: usize, tunnels: u8) -> Applied {
        let Memory { directives, evidence, applied, .. } = &mut *self.memory.lock().unwrap();
        *applied.entry((directive, index, tunnels)).or_insert_with(|| {
            let (directive, own) = (directives.get(directive), blank(index));
            let wanted = directive.wanted(&own.name, Some(&own.uid));
            let (path, peers) = match &wanted {
                Wanted::Closed => (Path::Closed, Vec::new()),
                Wanted::Off => (Path::OFF, Vec::new()),
                Wanted::On(mesh) => (Path::At(mesh.phase), [&mesh.earlier[..], &mesh.later].concat()),
            };
            let is_peer = |other: &usize| peers.iter().any(|peer| peer.name == blank(*other).name);
            let standing = (0..MACHINES).filter(is_peer).filter(|other| tunnels & 1 << other != 0);
            let standing = Tunnels::from_iter(standing.map(|other| blank(other).name));
            let evidence = evidence.id(Evidence::after(&directive.head, &wanted, &Ok(standing), None));
            Applied { path, peers: (0..MACHINES).filter(is_peer).map(|other| 1 << other).sum(), evidence }
        })
    }

    /// What the controller is to write, and whether that needs a fresh list.
    pub fn plan(&self, view: &View) -> (Writes, bool) {
        let memory = &mut *self.memory.lock().unwrap();
        if let Some(known) = memory.plans.get(view) {
            return *known;
        }
        let plan = self.cluster(view, memory).plan();
        let mut taints = [None; MACHINES];
        for (name, _, is_due) in &plan.taints {
            taints[(0..MACHINES).position(|index| blank(index).name == *name).unwrap()] = Some(*is_due);
        }
        let says_full = plan.report.record.in_effect == Some(Mode::Full);
        let writes = Writes {
            record: Some((memory.records.id(plan.report.record), says_full)).filter(|(id, _)| Some(*id) != view.record),
            mode: plan.restored_request.map(|request| request.mode),
            has_host_part: Some(plan.has_host_part),
            taints,
            directive: plan.directive.map(|directive| memory.directives.id(directive)),
        };
        let needs_fresh_list = plan.needs_fresh_list && self.planner != Planner::TrustsItsCache;
        *memory.plans.entry(*view).or_insert((writes, needs_fresh_list))
    }

    fn cluster(&self, view: &View, memory: &Memory) -> Cluster {
        let mut cluster = Cluster::of(&[(WORKER, 0)]);
        let request = |(source, mode): (u8, Mode)| Request { source: source.to_string(), mode, encapsulates: false };
        cluster.request = view.network.map(request);
        cluster.directive = view.directive.map(|id| memory.directives.get(id).clone());
        cluster.record = view.record.map(|id| memory.records.get(id).clone());
        for (index, entry) in view.entries.iter().enumerate() {
            let Some(Entry { is_paused, is_ready, has_host_part, is_tainted, evidence }) = *entry else { continue };
            cluster.pools.push(tests::pool(POOLS[index]));
            cluster.pool(POOLS[index]).spec.paused = Some(is_paused);
            let evidence = evidence.map(|id| memory.evidence.get(id).clone());
            let config = if has_host_part { tests::WITH_HOST_PART.into() } else { String::new() };
            cluster.nodes.push(Node { is_ready, is_tainted, evidence, config, ..blank(index) });
        }
        if self.planner == Planner::OnlyBuiltInPools {
            let pool = |node: &Node| owner(&node.labels, &cluster.pools).unwrap().metadata.name.clone().unwrap();
            cluster.nodes.retain(|node| [MASTER, WORKER].contains(&&*pool(node)));
        }
        cluster
    }
}
