//! What can happen, and what it changes.

use super::{Agent, Entry, MACHINES, Machine, Mode, Oracle, Path, Phase, View, World, Writes};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    Pause,
    Unreachable,
    Reboot,
    AgentCrash,
    ControllerCrash,
    StaleCache,
    CacheLacksNode,
    DirectiveDeleted,
    NetworkDeleted,
    HostPartDeleted,
    OperatorDeleted,
}

impl Fault {
    pub const ALL: &[Self] = &[
        Self::Pause,
        Self::Unreachable,
        Self::Reboot,
        Self::AgentCrash,
        Self::ControllerCrash,
        Self::StaleCache,
        Self::CacheLacksNode,
        Self::DirectiveDeleted,
        Self::NetworkDeleted,
        Self::HostPartDeleted,
        Self::OperatorDeleted,
    ];
}

/// A number is a machine's.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Event {
    Plan,
    Write,
    CatchUpCache,
    RemakeNetwork,
    Recover(usize),
    Configure(usize),
    Read(usize),
    Apply(usize),
    Report(usize),
    Connect(usize, usize),
    Join(usize),
    Ask(Mode),
    Suffer(Fault, usize),
}

impl World {
    /// What happens sooner or later.
    pub fn progress(&self, events: &mut Vec<Event>) {
        events.extend(self.cache.map(|_| Event::CatchUpCache));
        events.extend(self.api.network.is_none().then_some(Event::RemakeNetwork));
        for (index, machine) in self.machines.iter().enumerate() {
            let Some(entry) = self.api.entries[index] else { continue };
            if entry.is_paused || !entry.is_ready {
                events.push(Event::Recover(index));
            } else if entry.has_host_part != self.has_host_part {
                events.push(Event::Configure(index));
            }
            match machine.agent {
                _ if !entry.is_ready => {}
                Agent::Idle => events.extend([Event::Read(index), Event::Apply(index)]),
                Agent::HasRead => events.push(Event::Apply(index)),
                Agent::HasApplied(_) => events.push(Event::Report(index)),
            }
            for other in 0..index {
                if machine.peers & !machine.tunnels & 1 << other != 0 && self.machines[other].peers & 1 << index != 0 {
                    events.push(Event::Connect(index, other));
                }
            }
        }
        events.push(if self.writes.is_some() { Event::Write } else { Event::Plan });
    }

    /// What may happen, as far as the budget goes.
    pub fn disturbances(&self, faults: &[Fault], events: &mut Vec<Event>) {
        if self.budget.joins > 0 {
            events.extend(self.api.entries.iter().rposition(Option::is_none).map(Event::Join));
        }
        if self.budget.mode_changes > 0 {
            events.extend([Mode::Disabled, Mode::External, Mode::Full].map(Event::Ask));
        }
        for fault in faults.iter().filter(|_| self.budget.faults > 0) {
            let is_local = matches!(
                fault,
                Fault::Pause | Fault::Unreachable | Fault::Reboot | Fault::AgentCrash | Fault::CacheLacksNode
            );
            events.extend((0..if is_local { MACHINES } else { 1 }).map(|index| Event::Suffer(*fault, index)));
        }
    }

    /// None if the event cannot happen, or changes nothing.
    pub fn after(&self, event: Event, oracle: &Oracle) -> Option<Self> {
        let mut next = *self;
        next.undergo(event, oracle)?;
        (next != *self).then(|| {
            match event {
                Event::Join(_) => next.budget.joins -= 1,
                Event::Ask(_) => next.budget.mode_changes -= 1,
                Event::Suffer(..) => next.budget.faults -= 1,
                _ => {}
            }
            next
        })
    }

    fn undergo(&mut self, event: Event, oracle: &Oracle) -> Option<()> {
        match event {
            Event::Plan => self.plan(oracle),
            Event::Write => self.write()?,
            Event::CatchUpCache => self.cache = None,
            Event::RemakeNetwork => self.api.network = Some((self.budget.faults + 1, Mode::Disabled)),
            Event::Recover(index) => {
                let entry = self.api.entries[index].as_mut()?;
                (entry.is_paused, entry.is_ready) = (false, true);
            }
            Event::Configure(index) => self.api.entries[index].as_mut()?.has_host_part = self.has_host_part,
            Event::Read(index) => self.read(index, oracle),
            Event::Apply(index) => {
                let Machine { held, tunnels, .. } = self.machines[index];
                let applied = oracle.apply(held?, index, tunnels);
                self.set_path(index, applied.path, applied.peers);
                let is_news = self.api.entries[index]?.evidence != Some(applied.evidence);
                self.machines[index].agent = if is_news { Agent::HasApplied(applied.evidence) } else { Agent::Idle };
            }
            Event::Report(index) => {
                let Agent::HasApplied(evidence) = std::mem::take(&mut self.machines[index].agent) else { return None };
                self.api.entries[index].as_mut()?.evidence = Some(evidence);
            }
            Event::Connect(one, other) => {
                self.machines[one].tunnels |= 1 << other;
                self.machines[other].tunnels |= 1 << one;
                [one, other].into_iter().for_each(|index| self.note_service(index));
            }
            Event::Join(index) => self.api.entries[index] = Some(Entry::NEW),
            Event::Ask(mode) => {
                let (_, asked) = self.api.network.as_mut().filter(|(_, asked)| *asked != mode)?;
                *asked = mode;
                self.may_fall_back |= mode != Mode::Full;
                self.writes = self.writes.filter(|writes| writes.mode.is_none());
            }
            Event::Suffer(fault, index) => self.suffer(fault, index)?,
        }
        Some(())
    }

    /// As `platform::ipsec` does it: all but the nodes and pools is read live.
    fn plan(&mut self, oracle: &Oracle) {
        let (mut writes, needs_fresh_list) =
            oracle.plan(&View { entries: self.cache.unwrap_or(self.api.entries), ..self.api });
        if needs_fresh_list && self.cache.take().is_some() {
            (writes, _) = oracle.plan(&self.api);
        }
        writes.has_host_part.take_if(|is_wanted| *is_wanted == self.has_host_part);
        self.writes = Some(writes).filter(|writes| *writes != Writes::default());
    }

    fn write(&mut self) -> Option<()> {
        let mut writes = self.writes?;
        if let Some((record, says_full)) = writes.record.take() {
            (self.api.record, self.says_full) = (Some(record), says_full);
        } else if let Some(mode) = writes.mode.take() {
            self.api.network.as_mut()?.1 = mode;
        } else if let Some(is_wanted) = writes.has_host_part.take() {
            self.has_host_part = is_wanted;
        } else if let Some(index) = writes.taints.iter().position(Option::is_some) {
            self.api.entries[index].as_mut()?.is_tainted = writes.taints[index].take()?;
        } else {
            (self.api.directive, self.is_directive_lost) = (writes.directive.take(), false);
        }
        self.writes = Some(writes).filter(|writes| *writes != Writes::default());
        Some(())
    }

    /// As `node::ipsec::follow` does it.
    fn read(&mut self, index: usize, oracle: &Oracle) {
        let Machine { held, path, .. } = self.machines[index];
        match self.api.directive {
            Some(found) if Some(found) == held => {}
            Some(found) if oracle.supersedes(found, held) => {
                (self.machines[index].held, self.machines[index].agent) = (Some(found), Agent::HasRead);
            }
            // A machine whose very first read finds the directive deleted cannot know better, and is left out.
            _ if path == Path::Unused && !self.is_directive_lost => self.set_path(index, Path::OFF, 0),
            _ => {}
        }
    }

    /// A write to an object that has changed since the pass read it is refused, and ends the pass.
    fn suffer(&mut self, fault: Fault, index: usize) -> Option<()> {
        match fault {
            Fault::Pause => self.api.entries[index].as_mut()?.is_paused = true,
            Fault::Unreachable => self.api.entries[index].as_mut()?.is_ready = false,
            // It is back before its Node shows that it was gone, and closed if IPsec was on.
            Fault::Reboot => {
                let path = Some(self.machines[index].path).filter(|path| *path != Path::Unused)?;
                self.set_path(index, if path == Path::OFF { path } else { Path::Closed }, 0);
                self.machines[index].serves &= path == Path::OFF;
                self.suffer(Fault::AgentCrash, index)?;
            }
            Fault::AgentCrash => (self.machines[index].held, self.machines[index].agent) = (None, Agent::Idle),
            Fault::ControllerCrash => (self.writes, self.cache) = (None, None),
            Fault::CacheLacksNode => {
                let mut entries = self.api.entries;
                entries[index].take()?;
                self.cache = Some(entries);
            }
            Fault::StaleCache => self.cache = self.cache.or(Some(self.api.entries)),
            Fault::DirectiveDeleted => {
                self.api.directive.take()?;
                self.is_directive_lost = true;
                let rest = self.writes.map(|writes| Writes { directive: None, ..writes });
                self.writes = rest.filter(|writes| *writes != Writes::default());
            }
            Fault::NetworkDeleted => {
                self.api.network.take()?;
                self.writes = self.writes.filter(|writes| writes.mode.is_none());
            }
            Fault::HostPartDeleted => self.has_host_part = false,
            Fault::OperatorDeleted => {
                self.api.record.take()?;
                self.says_full = false;
                self.writes = self.writes.filter(|writes| writes.record.is_none());
            }
        }
        let is_midway = self.machines.iter().any(|machine| machine.path.sends_clear());
        let has_just_sent = self.machines.iter().any(|machine| machine.path == Path::At(Phase::SendEncrypted));
        self.may_fall_back |= self.is_directive_lost && self.api.record.is_none() && (is_midway || has_just_sent);
        Some(())
    }
}
