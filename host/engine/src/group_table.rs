//! Gives each distinct key a number, from 0 in the order in which they come.

use hashbrown::HashTable;

use crate::aggregators::Assignment;
use crate::key::Keys;

/// An index that is half full, and the group's number in the sort before it is written.
const GROUP_OVERHEAD_BYTES: usize = 24;

#[derive(Default)]
pub struct GroupTable {
    /// By their groups' numbers.
    pub keys: Keys,
    index: HashTable<Entry>,
}

#[derive(Clone, Copy)]
struct Entry {
    group: u32,
    /// Kept so that the index grows without reading a key.
    hash: u32,
}

/// One row of a batch.
#[derive(Clone, Copy)]
pub struct KeyedRow {
    pub row: u32,
    /// The index and the hash of its key.
    pub key: u32,
    pub hash: u32,
}

impl GroupTable {
    pub fn bytes(&self) -> usize {
        self.keys.bytes() + self.keys.count() * GROUP_OVERHEAD_BYTES
    }

    /// Finds each row's group, or adds it.
    #[inline(never)]
    pub fn assign(&mut self, keys: &Keys, rows: &[KeyedRow]) -> Vec<Assignment> {
        let assign = |it: &KeyedRow| Assignment {
            row: it.row,
            group: self.find_or_add(keys.get(it.key), it.hash),
        };
        rows.iter().map(assign).collect()
    }

    /// Gives each row a group of its own, which is never found.
    pub fn add_each(&mut self, keys: &Keys, rows: &[KeyedRow]) -> Vec<Assignment> {
        let first_group = self.keys.count() as u32;
        for run in rows.chunk_by(|a, b| a.key + 1 == b.key) {
            let start = run[0].key as usize;
            self.keys.extend(keys, start..start + run.len());
        }
        let assign = |(index, it): (usize, &KeyedRow)| Assignment {
            row: it.row,
            group: first_group + index as u32,
        };
        rows.iter().enumerate().map(assign).collect()
    }

    #[inline(always)]
    pub fn find_or_add(&mut self, key: &[u8], hash: u32) -> u32 {
        let has_key = |entry: &Entry| entry.hash == hash && self.keys.get(entry.group) == key;
        if let Some(entry) = self.index.find(spread(hash), has_key) {
            return entry.group;
        }
        let group = self.keys.push(key);
        self.index
            .insert_unique(spread(hash), Entry { group, hash }, |entry| {
                spread(entry.hash)
            });
        group
    }

    /// Adds another group with a full group's key, which is the one that is found from now on.
    pub fn continue_group(&mut self, full_group: u32, key: &[u8], hash: u32) -> u32 {
        let group = self.keys.push(key);
        if let Some(entry) = self
            .index
            .find_mut(spread(hash), |entry| entry.group == full_group)
        {
            entry.group = group;
        }
        group
    }
}

/// The index takes its slot from the low bits and its tag from the high ones.
#[inline(always)]
fn spread(hash: u32) -> u64 {
    u64::from(hash).wrapping_mul(0x9e37_79b9_7f4a_7c15)
}
