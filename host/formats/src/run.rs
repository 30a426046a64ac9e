//! Neighbouring records that a decoder reads together, a field at a time.
//!
//! One record's fields must be found one after another, since each starts where the last ends. The same field of many
//! records can be found side by side, in a short loop that the processor overlaps and seldom mispredicts. A decoder
//! takes only the records that are plain in this way. The others go through its code for one record, which says what
//! each means.

use std::ops::Range;

use hydrant_base::error::Result;
use hydrant_base::vector::{WIDTH, vectorized};
use hydrant_values::columns::Token;

use crate::builder::{BATCH_BYTES, BATCH_TOKENS};
use crate::{FieldId, FieldNames, RecordBuilder};

/// The bytes that are being looked at in all of a run's records fit the first cache. A row's number is a `u8`.
pub const RUN_ROWS: usize = 256;
/// With more, a run would be too short to pay for its columns.
const MAX_COLUMNS: usize = 2048;

pub struct Run {
    /// Each record, without its line break.
    pub ranges: Vec<Range<u32>>,
    /// Where the line after the last record starts.
    pub end: usize,
    /// The decoder has set all of the record's fields.
    pub is_read: [bool; RUN_ROWS],
    /// By field.
    pub(crate) columns: Vec<[Token; RUN_ROWS]>,
    /// Those that may have a token of the kind `Escaped`.
    pub(crate) escaped_fields: Vec<FieldId>,
    /// Makes the value of such a token's text.
    pub(crate) unescape: fn(&str, &mut String),
    /// Under discovery, the fields of each record in order, if they are the same for all.
    pub field_order: Vec<FieldId>,
}

/// The start of a line, and its number within its entry.
#[derive(Clone, Copy)]
pub struct Line {
    pub start: usize,
    pub number: u32,
}

impl Run {
    pub fn new(unescape: fn(&str, &mut String)) -> Self {
        Self {
            ranges: Vec::new(),
            end: 0,
            is_read: [false; RUN_ROWS],
            columns: Vec::new(),
            escaped_fields: Vec::new(),
            unescape,
            field_order: Vec::new(),
        }
    }

    /// How many records a run may have.
    pub fn capacity(fields: &FieldNames) -> usize {
        match fields.column_count() {
            count @ ..=MAX_COLUMNS => RUN_ROWS.min(BATCH_TOKENS / count),
            _ => 0,
        }
    }

    /// Starts a run of these records, in which no field is set.
    pub fn start(&mut self, ranges: impl Iterator<Item = Range<usize>>) {
        self.ranges.clear();
        self.ranges
            .extend(ranges.map(|range| range.start as u32..range.end as u32));
        // A run may be empty before each record, and a record may have many fields.
        if self.ranges.is_empty() {
            return;
        }
        for column in self.columns.iter_mut().skip(1) {
            column[..self.ranges.len()].fill(Token::ABSENT);
        }
        self.is_read = [false; RUN_ROWS];
        self.escaped_fields.clear();
    }

    /// Starts a run of the lines that end at these line feeds.
    pub fn start_lines(&mut self, bytes: &[u8], mut start: usize, line_feeds: &[u32]) {
        self.start(line_feeds.iter().map(|&line_feed| {
            let end = line_feed as usize;
            let returns = match bytes[start..end] {
                [.., b'\r', b'\r'] => 2,
                [.., b'\r'] => 1,
                _ => 0,
            };
            std::mem::replace(&mut start, end + 1)..end - returns
        }));
        self.end = start;
    }

    /// Starts a run of the next lines that end in a line feed.
    pub fn find_lines(&mut self, bytes: &[u8], start: usize, capacity: usize) {
        let mut line_feeds = [0; RUN_ROWS + STEP];
        let (room, text) = (
            &mut line_feeds,
            &bytes[start..bytes.len().min(start + BATCH_BYTES)],
        );
        let count = vectorized(
            #[inline(always)]
            move |vectors| {
                let (mut at, mut count) = (start, 0);
                // A line that ends in the last few bytes is left out.
                for pair in text.as_chunks().0.as_chunks().0 {
                    if count >= capacity {
                        break;
                    }
                    count += spell_out::<1>(
                        vectors.find_in_pair(pair, b'\n'),
                        at,
                        &mut room[count % RUN_ROWS..],
                    );
                    at += STEP;
                }
                count
            },
        );
        self.start_lines(bytes, start, &line_feeds[..count.min(capacity)]);
    }

    pub fn column(&mut self, field: FieldId) -> &mut [Token; RUN_ROWS] {
        self.ranges_and_column(field).1
    }

    pub fn ranges_and_column(&mut self, field: FieldId) -> (&[Range<u32>], &mut [Token; RUN_ROWS]) {
        if self.columns.len() <= field.index() {
            self.columns
                .resize(field.index() + 1, [Token::ABSENT; RUN_ROWS]);
        }
        (&self.ranges, &mut self.columns[field.index()])
    }

    /// The field has a token of the kind `Escaped`.
    pub fn note_escapes(&mut self, field: FieldId) {
        if field != FieldId::UNREAD && !self.escaped_fields.contains(&field) {
            self.escaped_fields.push(field);
        }
    }

    /// How many records in a row have been read, from this one on.
    pub fn read_from(&self, row: usize) -> usize {
        let rest = &self.is_read[row..self.ranges.len()];
        rest.iter().take_while(|is_read| **is_read).count()
    }
}

/// How many bytes the bits of one `u64` stand for.
pub const STEP: usize = 2 * WIDTH;

/// Writes the offsets of the bits, and returns how many there are. It writes the first `N` and then four at a time,
/// whether there are as many or not, which spares a branch for each.
#[inline(always)]
pub fn spell_out<const N: usize>(mut bits: u64, base: usize, room: &mut [u32]) -> usize {
    let count = bits.count_ones() as usize;
    let mut write = |offsets: &mut [u32]| {
        for offset in offsets {
            *offset = base as u32 + bits.trailing_zeros();
            bits &= bits.wrapping_sub(1);
        }
    };
    let (first, rest) = room[..STEP].split_at_mut(N);
    write(first);
    if count > N {
        rest.chunks_mut(4)
            .take((count - N).div_ceil(4))
            .for_each(write);
    }
    count
}

impl RecordBuilder<'_> {
    /// Reads lines up to `end`. `read_run` starts a run at an offset, and reads what it can of it. `read_record` reads
    /// any record, and returns the line after it.
    pub(crate) fn read_in_runs(
        &mut self,
        run: &mut Run,
        (mut line, end): (Line, usize),
        mut read_run: impl FnMut(&mut Run, usize, &mut Self),
        mut read_record: impl FnMut(Line, &mut Self) -> Result<Line>,
    ) -> Result<()> {
        while line.start < end {
            read_run(run, line.start, self);
            let start_of = |row: usize| run.ranges.get(row).map_or(run.end, |it| it.start as usize);
            let mut row = 0;
            while row < run.ranges.len() {
                if start_of(row) < line.start {
                    row += 1;
                } else if start_of(row) == line.start && run.is_read[row] {
                    let rows = row..row + run.read_from(row);
                    let (entry, first) = (self.entry, line.number);
                    self.append(run, rows.clone(), |index| (entry, first + index))?;
                    line = Line {
                        start: start_of(rows.end),
                        number: first + rows.len() as u32,
                    };
                    row = rows.end;
                } else {
                    line = read_record(line, self)?;
                }
            }
            // Whatever has kept the run from being full must be passed.
            if run.ranges.len() < Run::capacity(self.fields).max(1) && line.start < end {
                line = read_record(line, self)?;
            }
        }
        Ok(())
    }
}
