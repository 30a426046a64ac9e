//! Numbers the distinct values of a column, from 0 in the order in which they come.

use std::hash::BuildHasher;
use std::ops::Range;

use foldhash::fast::RandomState;
use hydrant_base::vector::{WIDTH, block_at, folded_product, leading_words};

/// A value of up to this length is compared and hashed as two words, with no call and no branch on its length.
const HEAD_BYTES: usize = 16;
const FIRST_SLOTS: usize = 64;
/// Up to this many slots, few are used, since a collision costs a mispredicted branch.
const SPARSE_SLOTS: usize = 1 << 12;
const SPARSENESS: usize = 16;

pub struct Dictionary {
    /// Each is an entry's number plus one, or zero.
    slots: Vec<u32>,
    entries: Vec<Entry>,
    /// The values, end to end.
    bytes: Vec<u8>,
    hasher: RandomState,
    seeds: [u64; 2],
}

struct Entry {
    head: [u64; 2],
    hash: u64,
    bytes: Range<usize>,
}

impl Default for Dictionary {
    fn default() -> Self {
        let hasher = RandomState::default();
        Self {
            slots: vec![0; FIRST_SLOTS],
            entries: Vec::new(),
            bytes: Vec::new(),
            seeds: [0, 1].map(|index| hasher.hash_one(index)),
            hasher,
        }
    }
}

impl Dictionary {
    /// One that need not grow for this many short values.
    pub fn with_capacity(count: usize) -> Self {
        Self {
            slots: vec![0; (count * SPARSENESS).next_power_of_two()],
            entries: Vec::with_capacity(count),
            bytes: Vec::with_capacity(count * HEAD_BYTES),
            ..Self::default()
        }
    }

    pub fn count(&self) -> usize {
        self.entries.len()
    }

    /// Of all values.
    pub fn bytes(&self) -> usize {
        self.bytes.len()
    }

    pub fn get(&self, number: usize) -> &[u8] {
        &self.bytes[self.entries[number].bytes.clone()]
    }

    /// Finds or adds a part of a buffer.
    #[inline(always)]
    pub fn number_of(&mut self, buffer: &[u8], range: Range<usize>) -> u32 {
        let length = range.end - range.start;
        // This changes no offset, and shows that a block's end cannot overflow.
        let range = range.start & isize::MAX.cast_unsigned()..range.end;
        let [first, second, ..] = match buffer
            .get(range.start..range.start + WIDTH)
            .and_then(<[u8]>::first_chunk)
        {
            Some(block) => leading_words(block, length),
            None => leading_words(&block_at(buffer, range.start), length),
        };
        let head = [first, second];
        if length > HEAD_BYTES {
            let value = &buffer[range];
            let hash = self.hasher.hash_one(value);
            return self.find_or_add(
                head,
                hash,
                || value,
                |entry, bytes| entry.hash == hash && bytes[entry.bytes.clone()] == *value,
            );
        }
        let hash = self.hash(head, length);
        self.find_or_add(
            head,
            hash,
            || &buffer[range],
            |entry, _| {
                let found = entry.bytes.end - entry.bytes.start;
                (entry.head[0] ^ head[0]) | (entry.head[1] ^ head[1]) | (found ^ length) as u64 == 0
            },
        )
    }

    /// The same for a column of numbers, whose values are their eight bytes.
    #[inline(always)]
    pub fn number_of_word(&mut self, word: u64) -> u32 {
        let (head, bytes) = ([word, 0], word.to_le_bytes());
        self.find_or_add(
            head,
            self.hash(head, 0),
            || &bytes,
            |entry, _| entry.head[0] == word,
        )
    }

    #[inline(always)]
    fn hash(&self, head: [u64; 2], length: usize) -> u64 {
        let mixed = folded_product(head[0] ^ self.seeds[0], head[1] ^ self.seeds[1]);
        (mixed ^ length as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32
    }

    #[inline(always)]
    fn find_or_add<'v>(
        &mut self,
        head: [u64; 2],
        hash: u64,
        value: impl FnOnce() -> &'v [u8],
        is_it: impl Fn(&Entry, &[u8]) -> bool,
    ) -> u32 {
        let mut slot = hash as usize;
        loop {
            let number = self.slots[slot & (self.slots.len() - 1)].wrapping_sub(1);
            match self.entries.get(number as usize) {
                Some(entry) if is_it(entry, &self.bytes) => return number,
                Some(_) => slot = slot.wrapping_add(1),
                None => return self.add(head, hash, value()),
            }
        }
    }

    #[inline(never)]
    fn add(&mut self, head: [u64; 2], hash: u64, value: &[u8]) -> u32 {
        let bytes = self.bytes.len()..self.bytes.len() + value.len();
        self.bytes.extend_from_slice(value);
        self.entries.push(Entry { head, hash, bytes });
        let count = self.entries.len();
        let slots_each = if self.slots.len() < SPARSE_SLOTS {
            SPARSENESS
        } else {
            4
        };
        let mut first_unplaced = count - 1;
        if count * slots_each > self.slots.len() {
            (self.slots, first_unplaced) = (vec![0; 4 * self.slots.len()], 0);
        }
        let mask = self.slots.len() - 1;
        for (number, entry) in self.entries.iter().enumerate().skip(first_unplaced) {
            let mut slot = entry.hash as usize & mask;
            while self.slots[slot] != 0 {
                slot = (slot + 1) & mask;
            }
            self.slots[slot] = number as u32 + 1;
        }
        count as u32 - 1
    }
}

#[cfg(test)]
#[test]
fn equal_values_get_one_number_and_others_do_not() {
    let mut random = fastrand::Rng::with_seed(1);
    let buffer = Vec::from_iter((0..3000).map(|_| random.choice([0, 0, 0, 0, 0, 7]).unwrap()));
    let (mut dictionary, mut expected) = (Dictionary::default(), std::collections::HashMap::new());
    for _ in 0..50_000 {
        let start = random.usize(..=buffer.len());
        let range = start..buffer.len().min(start + random.usize(..24));
        let (value, next) = (&buffer[range.clone()], expected.len() as u32);
        let number = dictionary.number_of(&buffer, range);
        assert_eq!(number, *expected.entry(value).or_insert(next));
        assert_eq!(dictionary.get(number as usize), value);
    }
}
