//! The agent's own folder: its record of what it manages, the journal, and copies of what it has replaced.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;

use garboard_machines::agent::Changes;
use rustix::fs::OFlags;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::item::{self, Access, Item, folders_above};
use super::{FORCE_FILE, Root};

const FOLDER: &str = "/etc/machine-config-daemon";
const RECORD: &str = "record.json";
pub(super) const JOURNAL: &str = "journal.json";
/// Each file in it is named for its digest.
const COPIES: &str = "orig";
/// Of the record and the journal.
const VERSION: u64 = 1;

/// All about the config that is on the disk. Replacing this is the moment at which the node has another.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Record {
    /// How many changes have been made.
    pub generation: u64,
    pub name: String,
    /// The digest of the copy of its MachineConfig.
    pub config: Option<String>,
    /// By place.
    pub managed: BTreeMap<String, Managed>,
    /// Those that the agent has made, and removes when they are empty.
    pub folders: BTreeSet<String>,
    /// The hash that the config's has replaced.
    pub original_password: Option<String>,
    pub unsettled: Changes,
    /// The boot during which they were made. Any later one has settled them.
    pub boot_id: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Managed {
    pub path: String,
    pub item: Item,
    /// Whether a difference is drift.
    pub is_watched: bool,
    /// What was there before any config spoke of the place.
    pub original: Item,
}

pub(super) struct Store {
    pub root: Root,
    folder: String,
    lock: File,
}

impl Drop for Store {
    /// Closing is not enough while a child that is being started has the folder open too.
    fn drop(&mut self) {
        drop(self.lock.unlock());
    }
}

impl Store {
    pub fn has_journal(root: &Root) -> bool {
        root.exists(&format!("{FOLDER}/{JOURNAL}"))
    }

    pub fn open(mut root: Root) -> Result<Self, String> {
        let copies = root.locate(&format!("{FOLDER}/{COPIES}"))?;
        let folder = item::split(&copies).0.to_owned();
        for place in folders_above(&copies).chain([&*copies]) {
            if root.look(place)?.0 == Item::Absent {
                let mode = if item::is_within(place, &folder) { 0o700 } else { 0o755 };
                root.put(place, &Item::Folder(Access::roots(mode)), &[])?;
            }
        }
        let lock = root.at(&folder, OFlags::DIRECTORY).ok().flatten();
        let lock = lock.ok_or_else(|| format!("cannot open the folder {FOLDER} in {:?}; mend it", root.path()))?;
        lock.try_lock().map_err(|_| format!("another agent works in {:?}; stop it first", root.path()))?;
        folders_above(&copies).chain([&*copies]).try_for_each(|place| root.tidy(place))?;
        root.close([FOLDER, &folder], "the agent keeps its record there");
        Ok(Self { root, folder, lock })
    }

    pub fn place(&self, name: &str) -> String {
        format!("{}/{name}", self.folder)
    }

    pub fn read<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>, String> {
        let (place, damaged) = (self.place(name), "restore it, or move its folder away to start afresh");
        let (found, bytes) = self.root.look(&place)?;
        if found == Item::Absent {
            return Ok(None);
        }
        let value: Value = serde_json::from_slice(&bytes).unwrap_or_default();
        match value["version"].as_u64() {
            Some(VERSION) => T::deserialize(value).map(Some).map_err(|error| format!("{place}: {error}; {damaged}")),
            Some(newer @ VERSION..) => {
                Err(format!("{place} is of version {newer}; run the newer Garboard that wrote it"))
            }
            _ => Err(format!("{place} is damaged; {damaged}")),
        }
    }

    pub fn write(&self, name: &str, content: &impl Serialize) -> Result<(), String> {
        let mut value = json!(content);
        value["version"] = VERSION.into();
        self.put(name, value.to_string().as_bytes())
    }

    fn put(&self, name: &str, bytes: &[u8]) -> Result<(), String> {
        let (item, bytes) = item::file(bytes, Access::roots(0o600));
        self.root.put(&self.place(name), &item, &bytes)
    }

    pub fn record(&self) -> Result<Record, String> {
        self.read(RECORD).map(Option::unwrap_or_default)
    }

    pub fn put_record(&self, record: &Record) -> Result<(), String> {
        self.write(RECORD, record)
    }

    pub fn save(&self, digest: &str, bytes: &[u8]) -> Result<(), String> {
        self.put(&format!("{COPIES}/{digest}"), bytes)
    }

    pub fn saved(&self, digest: &str) -> Result<Vec<u8>, String> {
        let place = self.place(&format!("{COPIES}/{digest}"));
        let (found, bytes) = self.root.look(&place)?;
        let lost = || format!("the copy {place} is lost or damaged; restore it, or create {FORCE_FILE} to do without");
        Some(bytes).filter(|_| found.digest() == Some(digest)).ok_or_else(lost)
    }

    /// Removes the copies that `record` does not name.
    pub fn sweep(&self, record: &Record) -> Result<(), String> {
        let originals = record.managed.values().filter_map(|managed| managed.original.digest());
        let (needed, copies) = (BTreeSet::from_iter(originals.chain(record.config.as_deref())), self.place(COPIES));
        let mut spare = self.root.names(&copies).into_iter().filter(|name| !needed.contains(name.as_str()));
        spare.try_for_each(|name| self.root.put(&format!("{copies}/{name}"), &Item::Absent, &[]))
    }
}
