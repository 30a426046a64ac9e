//! Hashes keys. Their lengths follow no pattern, so up to two blocks are masked and not looped over.

use std::hash::BuildHasher;

use foldhash::fast::RandomState;
use hydrant_base::vector::{WIDTH, folded_product, leading_words, whole_block_at};

use super::KeysView;

/// Each has seeds of its own, so that no input is slow in every run.
pub struct KeyHasher {
    of_long_keys: RandomState,
    seeds: [[u64; 4]; 2],
}

impl KeyHasher {
    pub fn new() -> Self {
        let of_long_keys = RandomState::default();
        let seeds =
            [0, 1].map(|block| [0, 1, 2, 3].map(|word| of_long_keys.hash_one((block, word))));
        Self {
            of_long_keys,
            seeds,
        }
    }

    #[inline(always)]
    pub fn hash(&self, keys: KeysView<'_>, index: u32) -> u32 {
        let range = keys.range(index);
        let length = range.end - range.start;
        if length > 2 * WIDTH {
            return self.of_long_keys.hash_one(&keys.bytes[range]) as u32;
        }
        let mut mixed = mix(
            leading_words(whole_block_at(keys.bytes, range.start), length),
            &self.seeds[0],
        );
        if keys.has_long_keys {
            let words = leading_words(
                whole_block_at(keys.bytes, range.start + WIDTH),
                length.saturating_sub(WIDTH),
            );
            mixed ^= std::hint::select_unpredictable(length > WIDTH, mix(words, &self.seeds[1]), 0);
        }
        folded_product(mixed ^ length as u64, 0x9e37_79b9_7f4a_7c15) as u32
    }
}

#[inline(always)]
fn mix(words: [u64; 4], seeds: &[u64; 4]) -> u64 {
    let pair = |first: usize| {
        folded_product(
            words[first] ^ seeds[first],
            words[first + 1] ^ seeds[first + 1],
        )
    };
    pair(0) ^ pair(2)
}
