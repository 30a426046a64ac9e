//! Gives each distinct key a number, from 0 in the order in which they come.
//!
//! A batch is looked up in passes, each with no branch on what it finds. The processor then waits for many rows' cache
//! misses at once.

use std::hint::select_unpredictable;

use hydrant_base::vector::{Vectors, fetch, vectorized};

use crate::aggregators::Assignment;
use crate::key::Keys;
use crate::repeats::ROWS_PER_KEY;

/// What each group takes in the sort before it is written.
const SORT_BYTES: usize = 20;
const BUCKET_ENTRIES: usize = 8;
/// With more on average, buckets would often overflow.
const MEAN_BUCKET_ENTRIES: usize = 5;
/// With more, a row's bucket and key are seldom in the cache.
const CACHED_GROUPS: usize = 1 << 12;
/// Up to here the index grows fourfold, which is quicker and costs little memory.
const QUICK_GROWTH_BUCKETS: usize = 1 << 11;
const NO_GROUP: u32 = u32::MAX;

#[derive(Default)]
pub struct GroupTable {
    /// By their groups' numbers.
    pub keys: Keys,
    /// A power of two of them. One that is full goes on in the next.
    buckets: Vec<Bucket>,
}

/// One line of the cache.
#[derive(Clone, Copy, Default)]
#[repr(align(64))]
struct Bucket {
    /// Each is a hash with its lowest bit set, or zero. They let the index grow without reading a key.
    tags: [u32; BUCKET_ENTRIES],
    groups: [u32; BUCKET_ENTRIES],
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
        self.keys.bytes() + size_of_val(&self.buckets[..]) + self.keys.count() * SORT_BYTES
    }

    /// Finds each row's group, or adds it.
    pub fn assign(&mut self, keys: &Keys, rows: &[KeyedRow]) -> Vec<Assignment> {
        if keys.count() * ROWS_PER_KEY <= rows.len() {
            return self.assign_repeats(keys, rows);
        }
        let unassigned = |it: &KeyedRow| Assignment {
            row: it.row,
            group: NO_GROUP,
        };
        let mut assignments: Vec<_> = rows.iter().map(unassigned).collect();
        if !self.buckets.is_empty() {
            self.find_at_home(keys, rows, &mut assignments);
        }
        vectorized(
            #[inline(always)]
            |vectors| {
                for (it, Assignment { group, .. }) in rows.iter().zip(&mut assignments) {
                    if *group == NO_GROUP {
                        *group = self.find_or_add(vectors, keys.get(it.key), it.hash);
                    }
                }
            },
        );
        assignments
    }

    /// Finds the groups that are the first with their tags in their own buckets, as nearly all are.
    fn find_at_home(&self, keys: &Keys, rows: &[KeyedRow], assignments: &mut [Assignment]) {
        let (buckets, known, keys) = (&self.buckets[..], self.keys.view(), keys.view());
        let (last, is_large) = (
            self.keys.count() as u32 - 1,
            self.keys.count() > CACHED_GROUPS,
        );
        vectorized(
            #[inline(always)]
            move |vectors| {
                if is_large {
                    fetch(
                        rows.iter()
                            .map(|it| buckets[home(it.hash | 1, buckets)].tags[0].into()),
                    );
                }
                for (it, assignment) in rows.iter().zip(&mut *assignments) {
                    let bucket = &buckets[home(it.hash | 1, buckets)];
                    let found = vectors.find_word(&bucket.tags, it.hash | 1);
                    let group = bucket.groups[found.trailing_zeros() as usize % BUCKET_ENTRIES];
                    assignment.group = select_unpredictable(found == 0, NO_GROUP, group);
                }
                if is_large {
                    known.fetch(assignments.iter().map(|it| last.min(it.group)));
                }
                for (it, Assignment { group, .. }) in rows.iter().zip(assignments) {
                    // A row that has no group yet is compared with the last, and stays as it is.
                    let is_same = known.is_same(vectors, last.min(*group), keys, it.key);
                    *group = select_unpredictable(is_same, *group, NO_GROUP);
                }
            },
        );
    }

    /// The same for rows that share a few keys.
    fn assign_repeats(&mut self, keys: &Keys, rows: &[KeyedRow]) -> Vec<Assignment> {
        let mut groups = vec![NO_GROUP; keys.count()];
        let assign = |it: &KeyedRow| {
            let group = &mut groups[it.key as usize];
            if *group == NO_GROUP {
                std::hint::cold_path();
                *group = self.find_or_add(Vectors::PORTABLE, keys.get(it.key), it.hash);
            }
            Assignment {
                row: it.row,
                group: *group,
            }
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
    pub fn find_or_add(&mut self, vectors: Vectors, key: &[u8], hash: u32) -> u32 {
        if self.keys.count() >= self.buckets.len() * MEAN_BUCKET_ENTRIES {
            self.grow();
        }
        match self.search(vectors, hash | 1, |group| self.keys.get(group) == key) {
            Ok((bucket, entry)) => self.buckets[bucket].groups[entry],
            Err(free) => {
                let group = self.keys.push(key);
                self.set(free, hash | 1, group);
                group
            }
        }
    }

    /// Adds another group with a full group's key, which is the one that is found from now on.
    pub fn continue_group(&mut self, full_group: u32, key: &[u8], hash: u32) -> u32 {
        let group = self.keys.push(key);
        if let Ok(found) = self.search(Vectors::PORTABLE, hash | 1, |group| group == full_group) {
            self.set(found, hash | 1, group);
        }
        group
    }

    /// The bucket and the entry that has the group, or else a free one.
    #[inline(always)]
    fn search(
        &self,
        vectors: Vectors,
        tag: u32,
        is_it: impl Fn(u32) -> bool,
    ) -> Result<(usize, usize), (usize, usize)> {
        let mut index = home(tag, &self.buckets);
        loop {
            let bucket = &self.buckets[index];
            let mut found = vectors.find_word(&bucket.tags, tag);
            while found != 0 {
                let entry = found.trailing_zeros() as usize;
                if is_it(bucket.groups[entry]) {
                    return Ok((index, entry));
                }
                found &= found - 1;
            }
            match vectors.find_word(&bucket.tags, 0) {
                0 => index = (index + 1) & (self.buckets.len() - 1),
                free => return Err((index, free.trailing_zeros() as usize)),
            }
        }
    }

    #[inline(always)]
    fn set(&mut self, (bucket, entry): (usize, usize), tag: u32, group: u32) {
        let bucket = &mut self.buckets[bucket];
        (bucket.tags[entry], bucket.groups[entry]) = (tag, group);
    }

    #[inline(never)]
    fn grow(&mut self) {
        let factor = if self.buckets.len() < QUICK_GROWTH_BUCKETS {
            4
        } else {
            2
        };
        let grown = vec![Bucket::default(); (factor * self.buckets.len()).max(1)];
        for bucket in std::mem::replace(&mut self.buckets, grown) {
            for (tag, group) in bucket.tags.into_iter().zip(bucket.groups) {
                if tag != 0
                    && let Err(free) = self.search(Vectors::PORTABLE, tag, |_| false)
                {
                    self.set(free, tag, group);
                }
            }
        }
    }
}

/// A partition has the same top bits in all its hashes, so they are mixed first.
#[inline(always)]
fn home(tag: u32, buckets: &[Bucket]) -> usize {
    let mixed = u64::from(tag).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32;
    mixed as usize & (buckets.len() - 1)
}
