//! The rows of one segment, in flat buffers with a hash index over their keys.

use std::hash::{BuildHasher, Hasher};
use std::sync::Arc;

use hashbrown::HashTable;

use super::Layout;
use super::aggregate::{combine, prefers};
use hydrant_spec::ColumnType;
use hydrant_transform::{key, push_text, text_of};
use hydrant_values::time::Millis;

pub struct Segment {
    pub start: Millis,
    /// How many rows were given to it, before they were rolled up.
    pub records: u64,
    layout: Arc<Layout>,
    /// Every row's key, end to end.
    keys: Vec<u8>,
    /// For each row: where its key ends, its metrics, and a bit for each metric that is not null.
    words: Vec<u64>,
    stride: usize,
    /// The values of text metrics, with those that were replaced since it was last compacted.
    pub texts: Vec<u8>,
    /// The length of `texts` at which it is compacted next.
    text_limit: usize,
    index: HashTable<Indexed>,
    /// A copy of the row that is being added to, in case a sum does not fit.
    undo: Vec<u64>,
}

#[derive(Clone, Copy)]
struct Indexed {
    row: u32,
    /// Kept so that the index grows without reading a key.
    hash: u32,
}

/// The index takes its slot from the low bits and its tag from the high ones.
fn spread(hash: u32) -> u64 {
    u64::from(hash).wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

impl Segment {
    /// The struct and the first allocation of each buffer.
    pub(crate) const EMPTY_BYTES: usize = 512;
    /// An index that is half full, and the row's place in the sort before it is written.
    const ROW_OVERHEAD_BYTES: usize = 24;

    pub(crate) fn new(start: Millis, layout: Arc<Layout>) -> Self {
        let metrics = layout.measures;
        let stride = 1 + metrics + metrics.div_ceil(64);
        Self {
            start,
            records: 0,
            layout,
            keys: Vec::new(),
            words: Vec::new(),
            stride,
            texts: Vec::new(),
            text_limit: 0,
            index: HashTable::new(),
            undo: vec![0; stride],
        }
    }

    pub fn len(&self) -> usize {
        self.words.len() / self.stride
    }

    /// All keys, end to end.
    pub fn keys(&self) -> &[u8] {
        &self.keys
    }

    #[inline]
    pub fn key(&self, row: usize) -> &[u8] {
        key_in(&self.keys, &self.words, self.stride, row)
    }

    /// The bits of a long or a double.
    #[inline]
    pub fn measure(&self, row: usize, metric: usize) -> Option<u64> {
        let words = &self.words[row * self.stride..];
        let (word, bit) = presence(self.layout.measures, metric);
        (words[word] & bit != 0).then_some(words[1 + metric])
    }

    /// Returns how many bytes it grew by, which is negative if it dropped replaced texts.
    #[inline]
    pub(crate) fn add(&mut self, key: &[u8], measures: &[Option<u64>], texts: &[u8]) -> isize {
        let old_texts = self.texts.len();
        if self.layout.rolls_up {
            let mut hasher = self.layout.hasher.build_hasher();
            hasher.write(key);
            let hash = (hasher.finish() >> 16) as u32;
            let Self {
                keys,
                words,
                stride,
                index,
                undo,
                layout,
                texts: own_texts,
                ..
            } = self;
            let has_key = |indexed: &Indexed| {
                indexed.hash == hash && key_in(keys, words, *stride, indexed.row as usize) == key
            };
            match index.find_mut(spread(hash), has_key) {
                Some(indexed) => {
                    if fold(
                        layout,
                        &mut words[indexed.row as usize * *stride..][..*stride],
                        measures,
                        undo,
                        (texts, own_texts),
                    ) {
                        if self.texts.len() > self.text_limit {
                            self.compact_texts();
                        }
                        return self.texts.len() as isize - old_texts as isize;
                    }
                    // A sum would pass 64 bits. The key goes on in another row, so that totals stay exact.
                    indexed.row = (words.len() / *stride) as u32;
                }
                None => drop(index.insert_unique(
                    spread(hash),
                    Indexed {
                        row: (words.len() / *stride) as u32,
                        hash,
                    },
                    |it| spread(it.hash),
                )),
            }
        }
        self.push(key, measures, texts);
        (self.texts.len() - old_texts
            + key.len()
            + self.stride * size_of::<u64>()
            + Self::ROW_OVERHEAD_BYTES) as isize
    }

    /// Drops the texts that firsts and lasts have replaced. The limit grows with the work, so the total stays linear.
    #[cold]
    fn compact_texts(&mut self) {
        let old = std::mem::take(&mut self.texts);
        for words in self.words.chunks_exact_mut(self.stride) {
            copy_texts(&self.layout, words, &old, &mut self.texts);
        }
        self.text_limit = 2 * self.texts.len() + self.words.len();
    }

    fn push(&mut self, key: &[u8], measures: &[Option<u64>], texts: &[u8]) {
        self.keys.extend_from_slice(key);
        let start = self.words.len();
        self.words.resize(start + self.stride, 0);
        let words = &mut self.words[start..];
        words[0] = self.keys.len() as u64;
        for (metric, measure) in measures.iter().enumerate() {
            let Some(bits) = measure else { continue };
            let (word, bit) = presence(measures.len(), metric);
            words[1 + metric] = *bits;
            words[word] |= bit;
        }
        if self.layout.has_texts {
            copy_texts(&self.layout, words, texts, &mut self.texts);
        }
    }

    /// Makes one of two tables of the same segment.
    pub fn merge(self, other: Self) -> Self {
        let (mut larger, smaller) = if self.len() >= other.len() {
            (self, other)
        } else {
            (other, self)
        };
        larger.records += smaller.records;
        let mut measures = Vec::new();
        for row in 0..smaller.len() {
            measures.clear();
            measures
                .extend((0..smaller.layout.measures).map(|metric| smaller.measure(row, metric)));
            larger.add(smaller.key(row), &measures, &smaller.texts);
        }
        larger
    }

    /// The rows' numbers, by time and then by arrival.
    pub fn by_time(&self) -> Vec<u32> {
        let mut rows: Vec<u32> = (0..self.len() as u32).collect();
        let times = rows.iter().map(|&row| key::time(self.key(row as usize)));
        if times.is_sorted() {
            return rows;
        }
        rows.sort_by_cached_key(|&row| key::time(self.key(row as usize)));
        rows
    }
}

#[inline]
fn key_in<'a>(keys: &'a [u8], words: &[u64], stride: usize, row: usize) -> &'a [u8] {
    let start = row
        .checked_sub(1)
        .map_or(0, |before| words[before * stride]);
    &keys[start as usize..words[row * stride] as usize]
}

/// Makes a row's text metrics point into another buffer.
fn copy_texts(layout: &Layout, words: &mut [u64], from: &[u8], to: &mut Vec<u8>) {
    for (metric, _) in layout
        .aggregates
        .iter()
        .filter(|(_, it)| it.column_type == ColumnType::String)
    {
        words[1 + metric] = push_text(to, text_of(from, words[1 + metric]));
    }
}

/// The word of a row, and the bit in it, that say whether a metric has a value.
#[inline]
fn presence(metrics: usize, metric: usize) -> (usize, u64) {
    (1 + metrics + metric / 64, 1 << (metric % 64))
}

/// Adds measures to a row. If one does not fit, the row is left as it was. `texts` are the measures' and the row's.
#[inline]
fn fold(
    layout: &Layout,
    words: &mut [u64],
    measures: &[Option<u64>],
    before: &mut [u64],
    texts: (&[u8], &mut Vec<u8>),
) -> bool {
    if layout.only_sums_longs {
        return add_longs(words, measures);
    }
    before.copy_from_slice(words);
    for &(metric, aggregate) in &layout.aggregates {
        let Some(new) = measures[metric] else {
            continue;
        };
        let (word, bit) = presence(measures.len(), metric);
        let is_first = words[word] & bit == 0;
        if aggregate.picks() {
            let order = [1, 2].map(|after| measures[metric + after].unwrap_or(0));
            if is_first || prefers(aggregate, [words[2 + metric], words[3 + metric]], order) {
                let value = if aggregate.column_type == ColumnType::String {
                    push_text(texts.1, text_of(texts.0, new))
                } else {
                    new
                };
                words[1 + metric..][..3].copy_from_slice(&[value, order[0], order[1]]);
                (metric..metric + 3)
                    .map(|metric| presence(measures.len(), metric))
                    .for_each(|(word, bit)| words[word] |= bit);
            }
            continue;
        }
        let Some(value) = (if is_first {
            Some(new)
        } else {
            combine(aggregate, words[1 + metric], new)
        }) else {
            words.copy_from_slice(before);
            return false;
        };
        words[1 + metric] = value;
        words[word] |= bit;
    }
    true
}

/// The same for up to 64 sums of longs, which need no copy to be undone. A null's word is zero.
#[inline(always)]
fn add_longs(words: &mut [u64], measures: &[Option<u64>]) -> bool {
    let [_, sums @ .., present] = words else {
        return true;
    };
    let (mut overflows, mut bits) = (false, 0);
    for (metric, (sum, measure)) in sums.iter_mut().zip(measures).enumerate() {
        let (new, has_overflown) = sum
            .cast_signed()
            .overflowing_add(measure.unwrap_or(0).cast_signed());
        (*sum, overflows) = (new.cast_unsigned(), overflows | has_overflown);
        bits |= u64::from(measure.is_some()) << metric;
    }
    if overflows {
        sums.iter_mut()
            .zip(measures)
            .for_each(|(sum, measure)| *sum = sum.wrapping_sub(measure.unwrap_or(0)));
    } else {
        *present |= bits;
    }
    !overflows
}
