//! Finds separators and line ends 64 bytes at a time, for as long as the text is *regular*: each quote opens a cell,
//! closes one or is doubled within one, and each CR stands before a line feed. Counting quotes then tells what lies
//! within a cell. What anything else means is for [`Dialect::split`] to say.

use hydrant_base::vector::{Block, Vectors, pair_at, vectorized};

use super::cells::{Dialect, Quoting};
use crate::builder::BATCH_BYTES;
use crate::run::{RUN_ROWS, STEP, spell_out};

/// A run ends once it has this many cells, so that their offsets stay in the cache.
const MAX_RUN_CELLS: usize = 1 << 14;

/// Where the cells of some lines end. None of them has a line break within a cell.
pub struct CellEnds {
    /// The separators and the line feeds.
    ends: Box<[u32; MAX_RUN_CELLS + STEP]>,
    line_feeds: [u32; RUN_ROWS + STEP],
    cell_count: usize,
    line_count: usize,
    pub has_quotes: bool,
    /// The line and the index in `ends` of each cell with a doubled quote. One may be there several times.
    pub doubled_quotes: Vec<(usize, usize)>,
}

/// One bit for each byte of a step.
struct Marks {
    /// Those outside quotes.
    separators: u64,
    line_feeds: u64,
    quoted_line_feeds: u64,
    quotes: u64,
    doubled_quotes: u64,
    /// From the first of these on, the other marks mean nothing.
    irregular: u64,
}

/// Goes through text from the start of a record. Each field but the first two is about the last byte so far.
struct Stepper {
    separator: u8,
    quoting: Quoting,
    /// All ones or all zeros.
    is_quoted: u64,
    ends_cell: u64,
    closes: u64,
    is_return: u64,
}

impl Stepper {
    fn new(dialect: &Dialect) -> Option<Self> {
        let &[separator] = dialect.separator.as_bytes() else {
            return None;
        };
        (separator != b'"' && separator != 0).then_some(Self {
            separator,
            quoting: dialect.quoting,
            is_quoted: 0,
            ends_cell: 1,
            closes: 0,
            is_return: 0,
        })
    }

    #[inline(always)]
    fn step(&mut self, vectors: Vectors, pair: &[Block; 2]) -> Marks {
        let separators = vectors.find_in_pair(pair, self.separator);
        let line_feeds = vectors.find_in_pair(pair, b'\n');
        let returns = vectors.find_in_pair(pair, b'\r');
        let mut quotes = vectors.find_in_pair(pair, b'"');
        let after = |bits: u64, last: &mut u64| bits << 1 | std::mem::replace(last, bits >> 63);
        let starts = after(separators | line_feeds, &mut self.ends_cell);
        let mut irregular = after(returns, &mut self.is_return) & !line_feeds;
        if self.quoting != Quoting::Full {
            irregular |= std::mem::take(&mut quotes) & starts;
        }
        let quoted = vectors.running_parity(quotes) ^ self.is_quoted;
        self.is_quoted = (quoted.cast_signed() >> 63).cast_unsigned();
        let (openings, after_closings) =
            (quotes & quoted, after(quotes & !quoted, &mut self.closes));
        irregular |= openings & !(starts | after_closings);
        irregular |= after_closings & !(separators | line_feeds | returns | quotes);
        Marks {
            separators: separators & !quoted,
            line_feeds: line_feeds & !quoted,
            quoted_line_feeds: line_feeds & quoted,
            quotes,
            doubled_quotes: openings & after_closings,
            irregular,
        }
    }
}

/// The bits below the first that is set.
#[inline(always)]
fn before(bits: u64) -> u64 {
    !bits & bits.wrapping_sub(1)
}

/// The length of the regular records at the start of some bytes.
pub fn regular_length(dialect: &Dialect, bytes: &[u8]) -> usize {
    let Some(mut stepper) = Stepper::new(dialect) else {
        return 0;
    };
    vectorized(
        #[inline(always)]
        move |vectors| {
            let (mut length, spare) = (0, &mut Default::default());
            for at in (0..bytes.len()).step_by(STEP) {
                let marks = stepper.step(vectors, pair_at(bytes, at, spare));
                let line_feeds = marks.line_feeds & before(marks.irregular);
                let end = at + STEP - line_feeds.leading_zeros() as usize;
                length = std::hint::select_unpredictable(line_feeds == 0, length, end);
                if marks.irregular != 0 {
                    break;
                }
            }
            length
        },
    )
}

impl CellEnds {
    pub fn new() -> Self {
        Self {
            ends: Box::new([0; _]),
            line_feeds: [0; _],
            cell_count: 0,
            line_count: 0,
            has_quotes: false,
            doubled_quotes: Vec::new(),
        }
    }

    /// Takes up to `capacity` regular lines, from a record's start.
    pub fn find(&mut self, dialect: &Dialect, bytes: &[u8], start: usize, capacity: usize) {
        self.line_count = 0;
        self.doubled_quotes.clear();
        let Some(mut stepper) = Stepper::new(dialect) else {
            return;
        };
        vectorized(
            #[inline(always)]
            move |vectors| {
                let spare = &mut Default::default();
                let (mut cells, mut lines, mut quotes) = (0, 0, 0);
                for at in (start..bytes.len().min(start + BATCH_BYTES)).step_by(STEP) {
                    let marks = stepper.step(vectors, pair_at(bytes, at, spare));
                    let stop = marks.irregular | marks.quoted_line_feeds;
                    let (ends, line_feeds) =
                        (marks.separators | marks.line_feeds, marks.line_feeds);
                    let mut doubled = marks.doubled_quotes;
                    while doubled != 0 {
                        let earlier = |bits: u64| (bits & before(doubled)).count_ones() as usize;
                        self.doubled_quotes
                            .push((lines + earlier(line_feeds), cells + earlier(ends)));
                        doubled &= doubled - 1;
                    }
                    cells += spell_out::<12>(ends, at, &mut self.ends[cells % MAX_RUN_CELLS..]);
                    let room = &mut self.line_feeds[lines % RUN_ROWS..];
                    lines += spell_out::<2>(line_feeds & before(stop), at, room);
                    quotes |= marks.quotes;
                    if stop != 0 || lines >= capacity || cells >= MAX_RUN_CELLS {
                        break;
                    }
                }
                (self.cell_count, self.line_count) = (cells, lines.min(capacity));
                self.has_quotes = quotes != 0;
            },
        );
    }

    pub fn line_feeds(&self) -> &[u32] {
        &self.line_feeds[..self.line_count]
    }

    /// The last cell of each line ends at its line feed. Those past the last line mean nothing.
    pub fn ends(&self) -> &[u32] {
        &self.ends[..self.cell_count]
    }
}
