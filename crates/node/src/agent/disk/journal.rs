//! Makes a plan's edits all or none, through any crash. Each of these is on the disk before the next begins:
//!
//! 1. a copy of each file that is about to be replaced
//! 2. the journal, which says what each place held
//! 3. each edit
//! 4. the record, which commits them
//! 5. the removal of the journal, and then of the copies that are not originals
//!
//! So a journal that is ahead of the record is undone, and any other only removed.

use serde::{Deserialize, Serialize};

use super::item::Item;
use super::plan::Plan;
use super::store::{JOURNAL, Record, Store};

#[derive(Serialize, Deserialize)]
struct Journal {
    /// That of the record that would commit it.
    generation: u64,
    /// Each place, and what it held, in the order of the edits.
    before: Vec<(String, Item)>,
}

/// Steps 1 to 4.
pub(super) fn carry_out(store: &Store, Plan { edits, copies, record }: &Plan) -> Result<(), String> {
    copies.iter().try_for_each(|(digest, bytes)| store.save(digest, bytes))?;
    let before = edits.iter().map(|edit| (edit.place.clone(), edit.before.clone())).collect();
    store.write(JOURNAL, &Journal { generation: record.generation, before })?;
    edits.iter().try_for_each(|edit| store.root.put(&edit.place, &edit.after.0, &edit.after.1))?;
    store.put_record(record)
}

/// Step 5, after undoing what `record`, the one on the disk, has not committed. It can be cut short and repeated.
pub(super) fn conclude(store: &Store, record: &Record) -> Result<(), String> {
    let root = &store.root;
    // A record or a journal that was read from memory must not vanish after it has been acted on.
    root.tidy(&store.place(JOURNAL))?;
    if let Some(journal) = store.read::<Journal>(JOURNAL)? {
        for (place, item) in journal.before.iter().rev().filter(|_| journal.generation != record.generation) {
            root.tidy(place)?;
            if !root.look(place).is_ok_and(|(found, _)| found == *item) {
                let bytes = item.digest().map(|digest| store.saved(digest)).transpose()?;
                root.put(place, item, &bytes.unwrap_or_default())?;
            }
        }
        root.put(&store.place(JOURNAL), &Item::Absent, &[])?;
    }
    store.sweep(record)
}
