//! The model's cluster. Each read, each write and each change to a datapath is an event of its own.

mod events;

pub use self::events::{Event, Fault};
use super::super::Mode;
use super::super::wanted::Phase;
use super::oracle::{Id, Oracle};

pub const MACHINES: usize = 3;

/// How much may still happen.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Budget {
    /// The machines that are there from the start, when Full has just been asked for.
    pub founders: usize,
    pub joins: u8,
    pub mode_changes: u8,
    pub faults: u8,
}

/// A machine's datapath.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Path {
    /// It has no pods yet. The model takes it that they start after the agent's first read.
    #[default]
    Unused,
    Closed,
    At(Phase),
}

impl Path {
    pub const OFF: Self = Self::At(Phase::Off);

    pub fn sends_clear(self) -> bool {
        matches!(self, Self::At(Phase::Off | Phase::AcceptBoth))
    }

    fn sends_encrypted(self) -> bool {
        matches!(self, Self::At(Phase::SendEncrypted | Phase::RefuseClear))
    }
}

/// A machine's Node and pool.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Entry {
    pub is_paused: bool,
    pub is_ready: bool,
    pub has_host_part: bool,
    pub is_tainted: bool,
    pub evidence: Option<Id>,
}

impl Entry {
    const NEW: Self =
        Self { is_paused: false, is_ready: true, has_host_part: false, is_tainted: false, evidence: None };
}

/// What the API server holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct View {
    /// Its UID and mode.
    pub network: Option<(u8, Mode)>,
    pub directive: Option<Id>,
    pub record: Option<Id>,
    pub entries: [Option<Entry>; MACHINES],
}

/// What is left of the controller's pass.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Writes {
    /// With whether it says Full.
    pub record: Option<(Id, bool)>,
    pub mode: Option<Mode>,
    pub has_host_part: Option<bool>,
    pub taints: [Option<bool>; MACHINES],
    pub directive: Option<Id>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
enum Agent {
    #[default]
    Idle,
    HasRead,
    HasApplied(Id),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Machine {
    pub path: Path,
    /// A bit for each machine that it has as a peer, and for each to which a tunnel stands.
    peers: u8,
    tunnels: u8,
    agent: Agent,
    held: Option<Id>,
    /// Whether its pods may count on the network: not from when it joins or reboots until it has caught up.
    serves: bool,
    pub has_encrypted: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct World {
    pub budget: Budget,
    api: View,
    has_host_part: bool,
    pub says_full: bool,
    /// What the controller's cache holds, while that lags.
    cache: Option<[Option<Entry>; MACHINES]>,
    writes: Option<Writes>,
    pub machines: [Machine; MACHINES],
    is_directive_lost: bool,
    /// Whether a lower mode was asked for, or both copies of the phase were lost in mid-rollout.
    pub may_fall_back: bool,
}

impl World {
    pub fn new(budget: Budget) -> Self {
        let founder = Machine { path: Path::OFF, serves: true, ..Machine::default() };
        let entries = std::array::from_fn(|index| (index < budget.founders).then_some(Entry::NEW));
        Self {
            budget,
            api: View { network: Some((0, Mode::Full)), directive: None, record: None, entries },
            has_host_part: false,
            says_full: false,
            cache: None,
            writes: None,
            machines: entries.map(|entry| entry.map_or_else(Machine::default, |_| founder)),
            is_directive_lost: false,
            may_fall_back: false,
        }
    }

    pub fn mode(&self) -> Option<Mode> {
        self.api.network.map(|(_, mode)| mode)
    }

    /// No clear packet meets a refusal. Between machines that serve, no encrypted one lacks a tunnel, and none is closed.
    pub fn loses_nothing(&self) -> bool {
        self.machines.iter().enumerate().all(|(from, sender)| {
            let reaches = |(to, receiver): (usize, &Machine)| match sender.path {
                path if path.sends_clear() => receiver.path != Path::At(Phase::RefuseClear),
                _ if from == to || !sender.serves || !receiver.serves => true,
                path => path.sends_encrypted() && sender.tunnels & 1 << to != 0,
            };
            self.machines.iter().enumerate().all(reaches)
        })
    }

    /// Whether the mode holds on every machine, and is reported.
    pub fn has_arrived(&self, oracle: &Oracle) -> bool {
        let path = if self.mode() == Some(Mode::Full) { Path::At(Phase::RefuseClear) } else { Path::OFF };
        let has_host_part = self.mode() != Some(Mode::Disabled);
        let is_done = |(entry, machine): (&Option<Entry>, &Machine)| {
            entry.is_none_or(|it| !it.is_tainted && it.has_host_part == has_host_part && machine.path == path)
        };
        self.api.record.map(|id| oracle.record(id)).is_some_and(|it| it.is_settled && it.in_effect == self.mode())
            && self.api.entries.iter().zip(&self.machines).all(is_done)
    }

    fn set_path(&mut self, index: usize, path: Path, peers: u8) {
        let own = &mut self.machines[index];
        (own.path, own.peers, own.tunnels) = (path, peers, own.tunnels & peers);
        own.has_encrypted |= path.sends_encrypted();
        for other in (0..MACHINES).filter(|other| peers & 1 << other == 0) {
            self.machines[other].tunnels &= !(1 << index);
        }
        self.note_service(index);
    }

    /// A member has caught up once it has a tunnel to each peer, and each machine that serves is one.
    fn note_service(&mut self, index: usize) {
        let serving: u8 = (0..MACHINES).filter(|it| *it != index && self.machines[*it].serves).map(|it| 1 << it).sum();
        let is_quiet = self.machines.iter().all(|machine| !machine.path.sends_encrypted());
        let own = &mut self.machines[index];
        own.serves |= match own.path {
            Path::OFF => is_quiet && self.api.directive.is_none() && !self.is_directive_lost,
            Path::At(_) => own.tunnels == own.peers && own.tunnels & serving == serving,
            Path::Unused | Path::Closed => false,
        };
    }
}
