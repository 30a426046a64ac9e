//! The values of one column in a row group: as indices into a dictionary for as long as that pays, and then plain.

use std::ops::Range;

use hydrant_base::vector::{WIDTH, vectorized};
use hydrant_engine::StoredType;
use hydrant_values::columns::Dictionary;

use super::bounds::Bounds;
use super::{hybrid, width};

/// Whether a dictionary pays is judged by at least this many values. It does not if nearly all of them differ.
const SAMPLE: usize = 512;
/// A reader holds the dictionary in memory. Its indices fit 16 bits, with room for one more batch.
const MAX_DICTIONARY_BYTES: usize = 1 << 20;
const MAX_DICTIONARY_ENTRIES: usize = (1 << 16) - super::BATCH_ROWS;

pub struct Values {
    pub stored_type: StoredType,
    pub dictionary: Dictionary,
    /// New values go into the dictionary.
    pub is_indexed: bool,
    is_judged: bool,
    /// The open page has one or the other.
    indices: Vec<u16>,
    plain: Vec<u8>,
    pub bounds: Bounds,
}

impl Values {
    pub fn new(stored_type: StoredType) -> Self {
        Self {
            stored_type,
            dictionary: Dictionary::default(),
            // A row may have any number of items, and states hardly repeat.
            is_indexed: !matches!(stored_type, StoredType::TextList | StoredType::Bytes),
            is_judged: false,
            indices: Vec::new(),
            plain: Vec::new(),
            bounds: Bounds::default(),
        }
    }

    pub fn push_texts(&mut self, buffer: &[u8], ranges: &[Range<usize>]) {
        if self.is_indexed {
            let (known, dictionary) = (self.dictionary.count(), &mut self.dictionary);

            let start = self.indices.len();
            self.indices.resize(start + ranges.len(), 0);
            let indices = &mut self.indices[start..];
            vectorized(
                #[inline(always)]
                |_| {
                    for (index, range) in indices.iter_mut().zip(ranges) {
                        *index = dictionary.number_of(buffer, range.clone()) as u16;
                    }
                },
            );
            (known..dictionary.count()).for_each(|new| self.bounds.add_text(dictionary.get(new)));
            return;
        }
        for range in ranges {
            let text = &buffer[range.clone()];
            self.bounds.add_text(text);
            self.plain
                .extend_from_slice(&(text.len() as u32).to_le_bytes());
            let end = self.plain.len() + text.len();
            match buffer[range.start..].first_chunk::<{ 2 * WIDTH }>() {
                // Copying whole blocks and cutting them back needs no call.
                Some(blocks) if text.len() <= blocks.len() => self.plain.extend_from_slice(blocks),
                _ => self.plain.extend_from_slice(text),
            }
            self.plain.truncate(end);
        }
    }

    /// The bits of numbers as they are stored.
    pub fn push_words(&mut self, words: &[u64]) {
        vectorized(
            #[inline(always)]
            |_| self.bounds.add_words(self.stored_type, words),
        );
        if self.is_indexed
            && let Some(first) = words.first()
            && words.iter().all(|word| word == first)
        {
            // As the time is after a roll-up, and the count without one.
            let index = self.dictionary.number_of_word(*first) as u16;
            self.indices.resize(self.indices.len() + words.len(), index);
        } else if self.is_indexed {
            let index = |word: &u64| self.dictionary.number_of_word(*word) as u16;
            self.indices.extend(words.iter().map(index));
        } else if self.stored_type == StoredType::Float {
            self.plain
                .extend(words.iter().flat_map(|word| (*word as u32).to_le_bytes()));
        } else {
            self.plain
                .extend(words.iter().flat_map(|word| word.to_le_bytes()));
        }
    }

    /// Drops the dictionary if the first values show that it would only cost time.
    pub fn judge(&mut self) {
        if !self.is_indexed || self.is_judged || self.indices.len() < SAMPLE {
            return;
        }
        self.is_judged = true;
        // Amounts that differ at first often repeat later, and an index is far shorter than they are.
        let is_amount = !matches!(self.stored_type, StoredType::Text | StoredType::Time);
        if !is_amount && self.dictionary.count() > self.indices.len() * 5 / 8 {
            for index in std::mem::take(&mut self.indices) {
                write_plain(
                    self.dictionary.get(index.into()),
                    self.stored_type,
                    &mut self.plain,
                );
            }
            (self.dictionary, self.is_indexed) = (Dictionary::default(), false);
        }
    }

    pub fn is_dictionary_full(&self) -> bool {
        self.is_indexed
            && (self.dictionary.count() > MAX_DICTIONARY_ENTRIES
                || self.dictionary.bytes() > MAX_DICTIONARY_BYTES)
    }

    /// About what the open page holds.
    pub fn page_bytes(&self) -> usize {
        self.plain.len() + self.indices.len() * self.index_width() as usize / 8
    }

    /// Moves the open page's values. Returns whether they are indices.
    pub fn end_page(&mut self, page: &mut Vec<u8>) -> bool {
        let has_indices = !self.indices.is_empty();
        if has_indices {
            page.push(self.index_width() as u8);
            hybrid::encode(&self.indices, self.index_width(), page);
            self.indices.clear();
            self.is_judged = true;
        }
        page.append(&mut self.plain);
        has_indices
    }

    pub fn write_dictionary(&self, page: &mut Vec<u8>) {
        for index in 0..self.dictionary.count() {
            write_plain(self.dictionary.get(index), self.stored_type, page);
        }
    }

    fn index_width(&self) -> u32 {
        hybrid::bit_width(self.dictionary.count().saturating_sub(1)).max(1)
    }
}

fn write_plain(value: &[u8], stored_type: StoredType, out: &mut Vec<u8>) {
    match width(stored_type) {
        Some(width) => out.extend_from_slice(&value[..width]),
        None => {
            out.extend_from_slice(&(value.len() as u32).to_le_bytes());
            out.extend_from_slice(value);
        }
    }
}
