//! The edits that lead from what is on the disk to a layout. Planning writes nothing.

use std::collections::BTreeMap;

use super::item::{self, Access, Filled, Item, NOTHING, folders_above, is_within};
use super::layout::Layout;
use super::store::{Managed, Record, Store};
use super::{Root, accounts};

pub(super) struct Plan {
    pub edits: Vec<Edit>,
    /// What has to be saved first, by digest.
    pub copies: BTreeMap<String, Vec<u8>>,
    pub record: Record,
}

pub(super) struct Edit {
    pub place: String,
    pub before: Item,
    pub after: Filled,
}

/// `source` is the MachineConfig. If it `is_forced`, a file whose original is lost stays as it is.
pub(super) fn plan(
    store: &Store,
    old: &Record,
    layout: Layout,
    source: Vec<u8>,
    is_forced: bool,
) -> Result<Plan, String> {
    let Layout { wanted, password, home, .. } = layout;
    let digest = item::digest(&source);
    let record = Record {
        generation: old.generation + 1,
        config: Some(digest.clone()),
        folders: old.folders.clone(),
        ..Record::default()
    };
    let plan = Plan { edits: Vec::new(), copies: [(digest, source.clone())].into(), record };
    let mut draft = Draft { root: &store.root, plan, edited: BTreeMap::new() };

    let mut targets = BTreeMap::from([(store.place("currentconfig"), item::file(source, Access::roots(0o600)))]);
    for (place, Managed { original, .. }) in old.managed.iter().filter(|(place, _)| !wanted.contains_key(*place)) {
        match original.digest().map(|digest| store.saved(digest)).transpose() {
            Err(_) if is_forced => {}
            bytes => drop(targets.insert(place.clone(), (original.clone(), bytes?.unwrap_or_default()))),
        }
    }
    for (place, entry) in wanted {
        // Bug 1814397: what an earlier config wrote is no original.
        let original = match old.managed.get(&place) {
            Some(managed) => managed.original.clone(),
            None => draft.keep_original(&place)?,
        };
        let managed =
            Managed { path: entry.path, item: entry.filled.0.clone(), is_watched: entry.is_watched, original };
        draft.plan.record.managed.insert(place.clone(), managed);
        targets.insert(place, entry.filled);
    }
    draft.set_password(password.as_ref(), old, &mut targets)?;

    // Removals come first, so that a folder can take the place of a file, and a file that of a folder.
    let (gone, present): (Vec<_>, Vec<_>) = targets.into_iter().partition(|(_, (item, _))| *item == Item::Absent);
    gone.into_iter().try_for_each(|(place, nothing)| draft.set(&place, nothing))?;
    for folder in old.folders.iter().rev() {
        if !present.iter().any(|(place, _)| place != folder && is_within(place, folder)) {
            draft.remove_if_empty(folder)?;
        }
    }
    for (place, filled) in present {
        for folder in folders_above(&place) {
            let private = home.as_ref().filter(|(home, _)| is_within(folder, home)).map(|(_, access)| *access);
            draft.make_folder(folder, private.unwrap_or(Access::roots(0o755)), &place)?;
        }
        draft.set(&place, filled)?;
    }
    Ok(draft.plan)
}

struct Draft<'a> {
    root: &'a Root,
    plan: Plan,
    /// What the edits so far leave at their places.
    edited: BTreeMap<String, Item>,
}

impl Draft<'_> {
    fn look(&self, place: &str) -> Result<Filled, String> {
        self.edited.get(place).map_or_else(|| self.root.look(place), |item| Ok((item.clone(), Vec::new())))
    }

    fn keep(&mut self, (item, bytes): Filled) -> Item {
        if let Some(digest) = item.digest() {
            self.plan.copies.entry(digest.into()).or_insert(bytes);
        }
        item
    }

    fn keep_original(&mut self, place: &str) -> Result<Item, String> {
        match self.look(place)? {
            // Either it is the agent's own and is about to go, or the plan fails.
            (Item::Folder(_), _) => Ok(Item::Absent),
            found => Ok(self.keep(found)),
        }
    }

    fn edit(&mut self, place: &str, before: Filled, after: Filled) {
        let before = self.keep(before);
        self.edited.insert(place.into(), after.0.clone());
        self.plan.edits.push(Edit { place: place.into(), before, after });
    }

    fn set(&mut self, place: &str, after: Filled) -> Result<(), String> {
        match self.look(place)? {
            (found, _) if found == after.0 => {}
            (Item::Folder(_), _) if after.0 == Item::Absent => {}
            (Item::Folder(_), _) => {
                return Err(format!("cannot write {place:?}: it is a folder; move that away, or choose another path"));
            }
            before => self.edit(place, before, after),
        }
        Ok(())
    }

    fn make_folder(&mut self, folder: &str, access: Access, for_place: &str) -> Result<(), String> {
        match self.look(folder)?.0 {
            Item::Folder(_) => Ok(()),
            Item::Absent => {
                self.edit(folder, NOTHING, (Item::Folder(access), Vec::new()));
                self.plan.record.folders.insert(folder.into());
                Ok(())
            }
            _ => Err(format!(
                "cannot write {for_place:?}: {folder:?} is not a directory; move that away, or choose another path"
            )),
        }
    }

    fn remove_if_empty(&mut self, folder: &str) -> Result<(), String> {
        let is_gone = |name: &String| self.edited.get(&format!("{folder}/{name}")) == Some(&Item::Absent);
        match self.look(folder)? {
            (Item::Folder(_), _) if !self.root.names(folder).iter().all(is_gone) => return Ok(()),
            before @ (Item::Folder(_), _) => self.edit(folder, before, NOTHING),
            _ => {}
        }
        self.plan.record.folders.remove(folder);
        Ok(())
    }

    /// Other programs write the file too, so only one field of it is the agent's.
    fn set_password(
        &mut self,
        hash: Option<&String>,
        old: &Record,
        targets: &mut BTreeMap<String, Filled>,
    ) -> Result<(), String> {
        let Some(new) = hash.or(old.original_password.as_ref()) else { return Ok(()) };
        let place = self.root.locate(accounts::SHADOW)?;
        let shadow = targets.get(&place).cloned().map_or_else(|| self.look(&place), Ok)?;
        let edited = accounts::with_password(&shadow, new).filter(|_| !self.plan.record.managed.contains_key(&place));
        match edited {
            Some((edited, present)) => {
                self.plan.record.original_password = hash.map(|_| old.original_password.clone().unwrap_or(present));
                targets.insert(place, edited);
            }
            None if hash.is_some() => {
                let advice = "mend it on the node, and leave it out of the config's files";
                return Err(format!("cannot set the password: {place} has no line for core to edit; {advice}"));
            }
            None => {}
        }
        Ok(())
    }
}
