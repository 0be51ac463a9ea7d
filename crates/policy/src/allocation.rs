//! Which block of user IDs each namespace gets.
//!
//! A block is written to a namespace only after the stored bitmap has it, so a successor can always tell which blocks
//! may be in use. Blocks are reserved many at a time, so that a burst costs one write for each namespace.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use crate::namespace::{MCS, Namespace, SUPPLEMENTAL_GROUPS, UID_RANGE, first_ids};

/// The IDs that are handed out, as RangeAllocation writes them.
pub const POOL: &str = "1000000000-1999999999/10000";

const FIRST_ID: u64 = 1_000_000_000;
const BLOCK_SIZE: u64 = 10_000;
const BLOCKS: u32 = 100_000;
const BATCH: usize = 64;

/// One block of the pool.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Block(u32);

impl Block {
    /// The annotations that give it to `namespace`. An SELinux level that is already there stays.
    pub fn annotations(self, namespace: &Namespace) -> Vec<(&'static str, String)> {
        let range = format!("{}/{BLOCK_SIZE}", FIRST_ID + u64::from(self.0) * BLOCK_SIZE);
        let level = namespace.annotation(MCS).is_none().then(|| (MCS, self.level()));
        [(UID_RANGE, range.clone()), (SUPPLEMENTAL_GROUPS, range)].into_iter().chain(level).collect()
    }

    /// Every fifth pair of categories, in the order c1,c0; c2,c0; c2,c1; c3,c0 and so on.
    fn level(self) -> String {
        let place = u64::from(self.0) * 5;
        let high = (8 * place + 1).isqrt().div_ceil(2);
        format!("s0:c{high},c{}", place - high * (high - 1) / 2)
    }
}

/// The blocks that a `uid-range` annotation touches, even in part.
fn blocks_of(range: &str) -> Range<u32> {
    let Some(ids) = first_ids(range) else { return 0..0 };
    let index = |block: u64| u32::try_from(block).unwrap_or(BLOCKS).min(BLOCKS);
    index(ids.start.saturating_sub(FIRST_ID) / BLOCK_SIZE)..index(ids.end.saturating_sub(FIRST_ID).div_ceil(BLOCK_SIZE))
}

/// A set of blocks.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Bitmap(Vec<u8>);

impl Default for Bitmap {
    fn default() -> Self {
        Self(vec![0; BLOCKS as usize / 8])
    }
}

impl Bitmap {
    /// Reads RangeAllocation's `data`: a big-endian integer whose bit *i* stands for block *i*.
    pub fn from_data(data: &[u8]) -> Self {
        let mut bitmap = Self::default();
        bitmap.0.iter_mut().zip(data.iter().rev()).for_each(|(byte, stored)| *byte = *stored);
        bitmap
    }

    /// RangeAllocation's `data`.
    pub fn to_data(&self) -> Vec<u8> {
        self.0.iter().rev().copied().skip_while(|byte| *byte == 0).collect()
    }

    fn contains(&self, block: u32) -> bool {
        self.0[block as usize / 8] & (1 << (block % 8)) != 0
    }

    fn extend(&mut self, blocks: impl IntoIterator<Item = u32>) {
        blocks.into_iter().for_each(|block| self.0[block as usize / 8] |= 1 << (block % 8));
    }

    /// The blocks that it lacks, lowest first.
    fn gaps(&self) -> impl Iterator<Item = u32> {
        let open_bytes = (0..).zip(&self.0).filter(|(_, byte)| **byte != u8::MAX);
        open_bytes.flat_map(|(index, _): (u32, _)| index * 8..index * 8 + 8).filter(|block| !self.contains(*block))
    }

    fn count_beyond(&self, other: &Self) -> usize {
        self.0.iter().zip(&other.0).map(|(mine, theirs)| (mine & !theirs).count_ones() as usize).sum()
    }
}

/// The answer to a namespace that needs a block.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Assignment {
    /// This one.
    Block(Block),
    /// Ask again once the [reservation](Allocator::reservation) is stored.
    Unreserved,
    /// There is none left.
    Exhausted,
}

/// One leader's view of the pool. It must have observed every namespace before it is asked anything.
#[derive(Clone, Debug)]
pub struct Allocator {
    stored: Bitmap,
    /// What the last leader had reserved. A write of its may still be on the way to any namespace that is waiting.
    inherited: Option<Bitmap>,
    /// The blocks that namespaces are seen to have.
    claims: BTreeMap<String, Range<u32>>,
    /// Blocks whose write has not been seen to land, and may yet.
    promises: BTreeMap<String, u32>,
    waiting: BTreeSet<String>,
    /// The union of the inherited, the claims and the promises, unless one of them has shrunk.
    taken: Option<Bitmap>,
}

impl Allocator {
    /// Takes over from whoever stored this bitmap.
    pub fn new(stored: Bitmap) -> Self {
        let inherited = Some(stored.clone());
        Self {
            stored,
            inherited,
            claims: BTreeMap::new(),
            promises: BTreeMap::new(),
            waiting: BTreeSet::new(),
            taken: None,
        }
    }

    /// Notes that a namespace exists, with this `uid-range` annotation or in need of one.
    pub fn observe(&mut self, name: &str, range: Option<&str>) {
        let Some(blocks) = range.map(blocks_of) else {
            self.waiting.insert(name.into());
            if self.claims.remove(name).is_some() {
                self.taken = None;
            }
            return;
        };
        self.waiting.remove(name);
        let before =
            [self.claims.insert(name.into(), blocks.clone()), self.promises.remove(name).map(|block| block..block + 1)];
        self.taken = self.taken.take().filter(|_| before.iter().flatten().all(|before| *before == blocks));
        self.taken.iter_mut().for_each(|taken| taken.extend(blocks.clone()));
        // A preset range wins over a promise that has not been kept yet.
        self.promises.retain(|_, promised| !blocks.contains(promised));
    }

    /// Notes that a namespace is gone, which frees its blocks.
    pub fn forget(&mut self, name: &str) {
        self.waiting.remove(name);
        self.claims.remove(name);
        self.promises.remove(name);
        self.taken = None;
    }

    /// The namespaces that it knows of.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.claims.keys().chain(&self.waiting).map(String::as_str)
    }

    /// The lowest free block, for a namespace that waits. It gets the same until it is seen to have one.
    pub fn assign(&mut self, name: &str) -> Assignment {
        if let Some(block) = self.promises.get(name) {
            return Assignment::Block(Block(*block));
        }
        let lowest = self.taken().gaps().next();
        match lowest {
            None => Assignment::Exhausted,
            Some(block) if !self.stored.contains(block) => Assignment::Unreserved,
            Some(block) => {
                self.promises.insert(name.into(), block);
                self.taken().extend([block]);
                Assignment::Block(Block(block))
            }
        }
    }

    /// The bitmap to store, if the stored one lacks a block that is or will next be used, or has many too many.
    pub fn reservation(&mut self) -> Option<Bitmap> {
        // With no namespace waiting, none is left that a write of the last leader could still land on.
        if self.waiting.is_empty() {
            self.outlive_predecessor();
        }
        let mut wanted = self.taken().clone();
        let next: Vec<u32> = wanted.gaps().take(BATCH).collect();
        wanted.extend(next.first().copied());
        let is_due = wanted.count_beyond(&self.stored) > 0 || self.stored.count_beyond(&wanted) > 2 * BATCH;
        wanted.extend(next);
        is_due.then_some(wanted)
    }

    /// Notes that no write of the last leader can land any more, which frees what it reserved and did not use.
    pub fn outlive_predecessor(&mut self) {
        if self.inherited.take().is_some() {
            self.taken = None;
        }
    }

    /// Notes that a [reservation](Self::reservation) has been stored.
    pub fn reserved(&mut self, bitmap: Bitmap) {
        self.stored = bitmap;
    }

    fn taken(&mut self) -> &mut Bitmap {
        self.taken.get_or_insert_with(|| {
            let mut taken = self.inherited.clone().unwrap_or_default();
            taken.extend(self.claims.values().cloned().flatten().chain(self.promises.values().copied()));
            taken
        })
    }
}

#[cfg(test)]
mod tests;
