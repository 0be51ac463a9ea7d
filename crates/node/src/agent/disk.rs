//! A node's configuration as it is on the disk.
//!
//! ```text
//! Config ─▶ layout (units, accounts) ─▶ plan ─▶ journal ─▶ root
//!                                        ▲         │
//!                                        └─ store ◀┘
//! ```
//!
//! A *path* is as a config writes it. A *place* is a path with the links among its folders resolved.
//! Each error is a cause and a next step, for the Node's annotation.

mod accounts;
mod item;
mod journal;
mod layout;
mod plan;
mod root;
mod store;
#[cfg(test)]
mod tests;
mod units;

use std::collections::BTreeMap;

use garboard_api::machine_config::MachineConfig;
use garboard_machines::agent::{self, Changes, IPSEC_EXTENSION};
use garboard_machines::config::Config;
use kube::ResourceExt;
use serde_json::json;

use self::item::{Item, Stamp};
use self::layout::Layout;
pub(super) use self::root::Root;
use self::store::{Record, Store};
use crate::ipsec::strongswan;

const FORCE_FILE: &str = "/run/machine-config-daemon-force";

pub(super) struct Disk {
    store: Store,
    record: Record,
    /// Whether there may be a journal that has yet to be undone.
    is_torn: bool,
    /// The places that were as they should be, so that they are read again only after a change.
    verified: BTreeMap<String, Stamp>,
}

impl Disk {
    /// Takes `root` for this process alone.
    pub fn open(root: Root) -> Result<Self, String> {
        let store = Store::open(root)?;
        let mut disk = Self { record: store.record()?, store, is_torn: true, verified: BTreeMap::new() };
        // If this fails it shows as drift, which tells more people than a log does.
        drop(disk.mend());
        Ok(disk)
    }

    /// Undoes an interrupted change. Without one, it writes nothing.
    pub fn recover(root: Root) -> Result<(), String> {
        if Store::has_journal(&root) { Self::open(root)?.mend() } else { Ok(()) }
    }

    fn mend(&mut self) -> Result<(), String> {
        if self.is_torn {
            self.record = self.store.record()?;
            journal::conclude(&self.store, &self.record)?;
            self.is_torn = false;
        }
        Ok(())
    }

    /// The name of the config. Empty before the first.
    pub fn written(&self) -> &str {
        &self.record.name
    }

    /// The changes that the system, in this boot, has yet to be told of.
    pub fn unsettled(&self, boot_id: &str) -> Changes {
        if self.record.boot_id == boot_id { self.record.unsettled.clone() } else { Changes::default() }
    }

    pub fn settle(&mut self) -> Result<(), String> {
        let record = Record { unsettled: Changes::default(), ..self.record.clone() };
        self.store.put_record(&record).map(|()| self.record = record)
    }

    pub fn is_forced(&self) -> bool {
        self.store.root.exists(FORCE_FILE)
    }

    /// The first difference between the disk and what was written.
    pub fn drift(&mut self) -> Option<String> {
        if let Err(error) = self.mend() {
            return Some(format!("an interrupted change cannot be undone: {error}"));
        }
        let root = &self.store.root;
        let difference = self.record.managed.iter().filter(|(_, it)| it.is_watched).find_map(|(place, managed)| {
            let (stamp, path) = (root.stamp(place), &managed.path);
            if stamp.is_some() && stamp.as_ref() == self.verified.get(place) {
                return None;
            }
            match (root.look(place).map(|(item, _)| item), &managed.item) {
                (Ok(Item::File(found)), Item::File(wanted)) if found.digest == wanted.digest => {
                    let (found, wanted) = (found.access.mode, wanted.access.mode);
                    if found != wanted {
                        return Some(format!("mode mismatch for file {path:?}: it is {found:04o}, not {wanted:04o}"));
                    }
                }
                (Ok(found), wanted) if found == *wanted => {}
                (Ok(Item::Absent), _) => return Some(format!("content mismatch for file {path:?}: it is missing")),
                (Ok(_), _) => return Some(format!("content mismatch for file {path:?}")),
                (Err(error), _) => return Some(format!("content mismatch for file {path:?}: {error}")),
            }
            self.verified.extend(stamp.map(|stamp| (place.clone(), stamp)));
            None
        })?;
        Some(format!("{difference}; restore it, or create {FORCE_FILE} on the node"))
    }

    /// What would change, or why this node cannot have `config`.
    pub fn changes_to(&self, config: &Config, is_forced: bool) -> Result<Changes, String> {
        let old = match self.record.config.as_ref().map(|digest| self.saved_config(digest)).transpose() {
            Err(_) if is_forced => Some(Config::default()),
            old => old?,
        };
        agent::refusal(old.as_ref(), config).map_or(Ok(()), Err)?;
        if config.system.extensions.contains(IPSEC_EXTENSION) {
            strongswan::check_installed(self.store.root.path())?;
        }
        Layout::of(config, &self.store, &self.record)?;
        Ok(Changes { is_forced, ..Changes::between(old.as_ref(), config) })
    }

    fn saved_config(&self, digest: &str) -> Result<Config, String> {
        let object: MachineConfig = serde_json::from_slice(&self.store.saved(digest)?).map_err(|it| it.to_string())?;
        Config::of(&object.spec).map_err(|cause| format!("the node's own config: {cause}, or create {FORCE_FILE}"))
    }

    /// Puts `config` on the disk, whole or not at all. Gives what of it was left out.
    pub fn write(
        &mut self,
        object: &MachineConfig,
        config: &Config,
        unsettled: Changes,
        boot_id: &str,
    ) -> Result<Vec<String>, String> {
        self.mend()?;
        let (name, is_forced) = (object.name_any(), unsettled.is_forced);
        let source = json!(MachineConfig::new(&name, object.spec.clone())).to_string().into_bytes();
        let mut layout = Layout::of(config, &self.store, &self.record)?;
        let notes = std::mem::take(&mut layout.notes);
        let mut plan = plan::plan(&self.store, &self.record, layout, source, is_forced)?;
        plan.record = Record { name, unsettled, boot_id: boot_id.into(), ..plan.record };

        self.is_torn = true;
        self.verified.clear();
        let (outcome, concluded) = (journal::carry_out(&self.store, &plan), self.mend());
        // The record alone says whether the change has happened.
        if self.record.generation != plan.record.generation {
            outcome.and(concluded)?;
        }
        if is_forced {
            self.store.root.remove_anywhere(FORCE_FILE)?;
        }
        Ok(notes)
    }
}
