//! A row's time and dimensions as one run of bytes, so that grouping hashes and compares once. Keys are never stored.
//!
//! The time takes eight bytes. Each dimension that is not null follows as two bytes of its index, a tag and its value.
//! So a key stays the same when a dimension is added, and the many nulls of a wide table take no room.

mod encode;
mod hash;
mod reader;

use std::ops::Range;

pub use hash::KeyHasher;
use hydrant_base::vector::{Vectors, WIDTH, fetch, whole_block_at, word_at};
use hydrant_values::time::Millis;
pub use reader::{KeyReader, StoredValues};

pub const MAX_DIMENSIONS: usize = 1 << 16;

const TIME_BYTES: usize = size_of::<Millis>();
const HEADER_BYTES: usize = 3;
/// A tag up to this is the length of a text.
const MAX_SHORT_TEXT: u8 = 252;
/// Eight bytes follow: a long, or the bits of a double.
const NUMBER: u8 = 253;
/// Eight bytes of length follow, and then the text.
const LONG_TEXT: u8 = 254;
/// The same for the JSON array of several values.
const LIST: u8 = 255;

/// The buffer goes on for this long after the last key, so that any key can be read in whole blocks.
const PADDING: [u8; 2 * WIDTH] = [0; _];

/// Up to this size the buffer grows fourfold, since each growth copies it. Room that is never written takes no memory.
const QUICK_GROWTH_BYTES: usize = 4 << 20;

/// Keys, end to end.
pub struct Keys {
    bytes: Vec<u8>,
    /// Where each starts, and where the last ends.
    offsets: Vec<usize>,
    /// Some key has had more than one block.
    has_long_keys: bool,
}

impl Default for Keys {
    fn default() -> Self {
        Self {
            bytes: Vec::new(),
            offsets: vec![0],
            has_long_keys: false,
        }
    }
}

impl Keys {
    pub fn count(&self) -> usize {
        self.offsets.len() - 1
    }

    pub fn bytes(&self) -> usize {
        self.bytes.len() + size_of_val(&self.offsets[..])
    }

    #[inline(always)]
    pub fn get(&self, index: u32) -> &[u8] {
        &self.bytes[self.range(index)]
    }

    #[inline(always)]
    pub fn range(&self, index: u32) -> Range<usize> {
        self.view().range(index)
    }

    #[inline(always)]
    pub fn time(&self, index: u32) -> Millis {
        word_at(&self.bytes, self.offsets[index as usize]).cast_signed()
    }

    #[inline(always)]
    pub fn view(&self) -> KeysView<'_> {
        KeysView {
            bytes: &self.bytes,
            offsets: &self.offsets,
            has_long_keys: self.has_long_keys,
        }
    }

    /// Returns its index.
    #[inline(always)]
    pub fn push(&mut self, key: &[u8]) -> u32 {
        let start = self.append(key);
        self.offsets.push(start + key.len());
        self.has_long_keys |= key.len() > WIDTH;
        self.count() as u32 - 1
    }

    /// Adds a run of other keys, in one copy.
    pub fn extend(&mut self, others: &Self, indices: Range<usize>) {
        let (start, end) = (others.offsets[indices.start], others.offsets[indices.end]);
        let new_start = self.append(&others.bytes[start..end]);
        let ends = others.offsets[indices.start + 1..=indices.end].iter();
        self.offsets
            .extend(ends.map(|offset| new_start + offset - start));
        self.has_long_keys |= others.has_long_keys;
    }

    /// Returns where the bytes start.
    #[inline(always)]
    fn append(&mut self, bytes: &[u8]) -> usize {
        let start = self.offsets[self.count()];
        self.bytes.truncate(start);
        if self.bytes.capacity() < start + bytes.len() + PADDING.len() && start < QUICK_GROWTH_BYTES
        {
            self.bytes.reserve(3 * start + bytes.len() + PADDING.len());
        }
        self.bytes.extend_from_slice(bytes);
        self.bytes.extend_from_slice(&PADDING);
        start
    }
}

/// A loop that has this keeps it in registers, and need not load it again after each store.
#[derive(Clone, Copy)]
pub struct KeysView<'k> {
    bytes: &'k [u8],
    offsets: &'k [usize],
    has_long_keys: bool,
}

impl KeysView<'_> {
    #[inline(always)]
    fn range(self, index: u32) -> Range<usize> {
        let end = self.offsets[index as usize + 1];
        self.offsets[index as usize]..end
    }

    /// Brings some keys into the cache.
    #[inline(always)]
    pub fn fetch(self, indices: impl Iterator<Item = u32> + Clone) {
        fetch(
            indices
                .clone()
                .map(|index| self.offsets[index as usize] as u64),
        );
        let byte = |at: usize| u64::from(self.bytes[at]);
        fetch(
            indices
                .map(|index| self.offsets[index as usize])
                .map(|start| byte(start) | byte(start + WIDTH - 1)),
        );
    }

    /// Whether one of these equals one of the others. Up to two blocks, that takes no branch on its length.
    #[inline(always)]
    pub fn is_same(self, vectors: Vectors, index: u32, others: Self, other_index: u32) -> bool {
        let (own, other) = (self.range(index), others.range(other_index));
        let length = other.end - other.start;
        if length > 2 * WIDTH {
            return self.bytes[own] == others.bytes[other];
        }
        let first = vectors.equal(
            whole_block_at(self.bytes, own.start),
            whole_block_at(others.bytes, other.start),
        );
        let mut same = u64::from(first);
        if others.has_long_keys {
            let second = vectors.equal(
                whole_block_at(self.bytes, own.start + WIDTH),
                whole_block_at(others.bytes, other.start + WIDTH),
            );
            same |= u64::from(second) << WIDTH;
        }
        (same.trailing_ones() as usize >= length) & (own.end - own.start == length)
    }
}
