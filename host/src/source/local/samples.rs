//! A few records of a text, which tell an edit of it from another text.
//!
//! An edit leaves most records as they were, or at least their times. A truncated and refilled file has other ones.

use std::collections::HashSet;

use hydrant_base::vector::kept;
use hydrant_formats::Chunk;
use serde::{Deserialize, Serialize};

const LAST_RECORDS: usize = 3;
/// The first record is sampled, and then one from here on at each eightfold offset.
const SECOND_OFFSET: u64 = 256;
/// As in `5/3/2024`.
const MIN_TIME_DIGITS: usize = 6;
/// Enough of a record to tell it from others.
const SAMPLED_BYTES: usize = 4096;

#[derive(Serialize, Deserialize, Clone, Debug, Default, PartialEq)]
pub struct Samples {
    spread: Vec<Sample>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    last: Vec<Sample>,
}

/// The CRC of a record's letters and digits, so that quotes and separators do not matter, and that of what looks
/// like its time, or zero.
#[derive(Serialize, Deserialize, Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Sample(u32, u32);

impl Sample {
    fn of(record: &[u8]) -> Option<Self> {
        let record = &record[..record.len().min(SAMPLED_BYTES)];
        let letters = kept(record, |byte| {
            byte.is_ascii_alphanumeric() | !byte.is_ascii()
        });
        let runs = record.split(|byte| !matches!(byte, b'0'..=b':' | b'-' | b'/' | b'T' | b' '));
        let digits = |run: &&[u8]| run.iter().filter(|byte| byte.is_ascii_digit()).count();
        let time = runs
            .filter(|run| run.len() >= MIN_TIME_DIGITS)
            .rev()
            .max_by_key(digits)
            .filter(|run| digits(run) >= MIN_TIME_DIGITS);
        let time = time.map_or(0, |run| crc32fast::hash(&kept(run, u8::is_ascii_digit)));
        (!letters.is_empty()).then(|| Self(crc32fast::hash(&letters), time))
    }
}

impl Samples {
    pub fn is_empty(&self) -> bool {
        self.spread.is_empty() && self.last.is_empty()
    }

    /// Takes those of a chunk that starts at about `offset` in its text.
    pub fn add(&mut self, chunk: &Chunk, offset: u64) {
        loop {
            let wanted = self
                .spread
                .len()
                .checked_sub(1)
                .map_or(0, |step| SECOND_OFFSET << (3 * step));
            let from = wanted.saturating_sub(offset) as usize;
            let Some(sample) = chunk.records_from(from).find_map(Sample::of) else {
                break;
            };
            self.spread.push(sample);
        }
        let newest = chunk
            .records()
            .rev()
            .filter_map(Sample::of)
            .take(LAST_RECORDS);
        self.last
            .splice(..0, newest.filter(|sample| !self.spread.contains(sample)));
        self.last.truncate(LAST_RECORDS);
    }

    pub fn comparison(&self) -> Comparison {
        let mut samples: HashSet<_> = self.spread.iter().chain(&self.last).copied().collect();
        // A banner is in every file that its program writes.
        let has_times = samples.iter().any(|sample| sample.1 != 0);
        samples.retain(|sample| sample.1 != 0 || !has_times);
        let times = samples.iter().map(|sample| sample.1).collect();
        Comparison {
            samples,
            times,
            has_times,
            shared: HashSet::new(),
            shared_times: HashSet::new(),
        }
    }
}

/// Looks for a text's samples among the records of another.
pub struct Comparison {
    samples: HashSet<Sample>,
    times: HashSet<u32>,
    has_times: bool,
    shared: HashSet<Sample>,
    shared_times: HashSet<u32>,
}

impl Comparison {
    pub fn add(&mut self, chunk: &Chunk) {
        for sample in chunk.records().filter_map(Sample::of) {
            self.shared.extend(self.samples.get(&sample));
            self.shared_times.extend(self.times.get(&sample.1));
        }
    }

    /// Whether the other text is an edit. After a rotation it takes more, since a log repeats itself.
    pub fn is_edit(&self, was_rotated: bool) -> bool {
        let is_most = |shared: usize, all: usize| shared >= 2 && 2 * shared > all;
        match (self.has_times, was_rotated) {
            (true, _) if is_most(self.shared_times.len(), self.times.len()) => true,
            (true, true) => is_most(self.shared.len(), self.samples.len()),
            (true, false) => !self.shared.is_empty(),
            (false, true) => false,
            (false, false) => {
                !self.shared.is_empty() && 2 * self.shared.len() >= self.samples.len()
            }
        }
    }
}
