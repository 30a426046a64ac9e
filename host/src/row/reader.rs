//! Takes a batch through the parser and the shaper, and counts where each record ends.

use std::sync::Arc;

use encoding_rs::Encoding;
use hydrant_abi::{Batch, framing};

use super::record::Record;
use super::reject::{Fate, Problem};
use super::shaper::{Shaper, Verdict};
use super::timing::NO_TIME;
use super::{Counters, Plan, Reject, Row};
use crate::frame::Header;
use crate::parse::{Fields, Malformed, Parser, Sink};
use crate::spec::Syntax;

/// Where rows go.
pub trait Outlet {
    fn row(&mut self, row: &Row);

    /// Each record, before its row if it has one.
    #[inline]
    fn record(&mut self, _raw: &[u8], _problem: Option<&Problem>) {}
}

/// A batch, and what is known of its place in the source.
pub struct Work<'a> {
    pub batch: &'a Batch,
    pub header: Option<&'a Arc<Header>>,
    /// How many bytes the source gave before it, over all runs.
    pub place: u64,
    /// Returns once every earlier batch has been read.
    pub await_turn: &'a dyn Fn(),
}

pub struct BatchReader<'p> {
    plan: &'p Plan,
    /// `None` if the records are UTF-8.
    encoding: Option<&'static Encoding>,
    parser: Parser,
    shaper: Shaper<'p>,
    reported_names: usize,
    /// A batch's records with line breaks between them.
    joined: Vec<u8>,
}

struct Pass<'a, 'p, O> {
    work: &'a Work<'a>,
    index: usize,
    /// Each line is one of the batch's records.
    is_joined: bool,
    place: u64,
    shaper: &'a mut Shaper<'p>,
    outlet: &'a mut O,
    counters: Counters,
    rejects: Vec<Reject>,
}

impl<'p> BatchReader<'p> {
    /// `is_decoded` says that the source has seen to the encoding.
    pub fn new(plan: &'p Plan, is_decoded: bool) -> Self {
        let encoding = plan.rules.encoding.filter(|_| !is_decoded);
        Self {
            plan,
            encoding,
            parser: Parser::new(&plan.rules, plan.names.clone()),
            shaper: Shaper::new(plan),
            reported_names: 0,
            joined: Vec::new(),
        }
    }

    pub fn read(&mut self, work: &Work<'_>, outlet: &mut impl Outlet) -> (Counters, Vec<Reject>) {
        if self.plan.timing.needs_order() {
            (work.await_turn)();
        }
        let batch = work.batch;
        let is_joined = self.join(batch);
        let mut pass = Pass {
            work,
            index: 0,
            is_joined,
            place: work.place,
            shaper: &mut self.shaper,
            outlet,
            counters: Counters::default(),
            rejects: Vec::new(),
        };
        if is_joined {
            self.parser.lines(&self.joined, None, &mut pass);
        } else {
            pass.parse_each(&mut self.parser, self.encoding);
        }
        let Pass { counters, mut rejects, .. } = pass;
        self.report(batch, &mut rejects);
        (counters, rejects)
    }

    /// JSON lines are read so much faster than messages that a copy pays, where the messages would mean the same as lines.
    fn join(&mut self, batch: &Batch) -> bool {
        let records = || (0..batch.len()).map(|index| batch.record(index));
        let is_joinable = batch.framing == framing::RECORDS
            && matches!(self.plan.rules.syntax, Syntax::Json)
            && self.encoding.is_none()
            && batch.unreadable.is_empty()
            && batch.data.len() <= 2 * Batch::TARGET_BYTES
            && memchr::memchr(b'\n', &batch.data).is_none()
            && records().all(|record| matches!(record, [b'{', .., b'}']));
        self.joined.clear();
        for record in records().take_while(|_| is_joinable) {
            self.joined.extend_from_slice(record);
            self.joined.push(b'\n');
        }
        is_joinable
    }

    fn report(&mut self, batch: &Batch, rejects: &mut [Reject]) {
        let (notices, seen) = (&self.plan.notices, self.parser.seen_names());
        let new = seen[std::mem::replace(&mut self.reported_names, seen.len())..].iter().map(String::as_str);
        notices.saw(new.chain(batch.side.iter().map(|column| column.name.as_str())));
        if let Some(cell) = self.parser.first_quoted_cell() {
            notices.warn_of_kept_quotes(cell);
        }
        let mut hint = None;
        for reject in rejects {
            if reject.kind == NO_TIME {
                reject.reason.push_str(hint.get_or_insert_with(|| notices.nearest(&self.plan.timing.spec.field)));
            }
            notices.report(reject);
        }
    }
}

impl<O: Outlet> Pass<'_, '_, O> {
    fn parse_each(&mut self, parser: &mut Parser, encoding: Option<&'static Encoding>) {
        let Work { batch, header, .. } = *self.work;
        let is_lines = batch.framing == framing::LINES;
        // One check of the whole buffer is several times faster than one for each record.
        let checked = if is_lines { None } else { simdutf8::basic::from_utf8(&batch.data).ok() };
        let mut start = 0;
        for index in 0..batch.len() {
            self.index = index;
            let raw = batch.record(index);
            match (batch.unreadable_reason(index), encoding.map(|encoding| encoding.decode(raw).0)) {
                (Some(reason), _) => self.reject(Problem::unparseable("unreadable", reason.into()), None, raw, 0),
                (None, decoded) if is_lines => {
                    parser.lines(decoded.as_ref().map_or(raw, |text| text.as_bytes()), header, self)
                }
                (None, Some(text)) => parser.message(text.as_bytes(), Some(&text), 0..text.len(), self),
                (None, None) => parser.message(&batch.data, checked, start..start + raw.len(), self),
            }
            start += raw.len();
        }
    }

    #[inline(always)]
    fn turn_to(&mut self, line: u64) {
        if self.is_joined {
            self.index = line as usize;
        }
    }

    #[cold]
    fn reject(&mut self, problem: Problem, header: Option<&Header>, raw: &[u8], line: u64) {
        match problem.fate {
            Fate::Unparseable => self.counters.unparseable += 1,
            Fate::ThrownAway => self.counters.thrown_away += 1,
            Fate::StoredInPart => self.counters.processed_with_error += 1,
        }
        self.outlet.record(raw, Some(&problem));
        let batch = self.work.batch;
        let lines_before = if batch.framing == framing::LINES { line } else { 0 };
        let position = batch.positions.get(self.index).map(|first| first.saturating_add(lines_before));
        self.rejects.push(Reject {
            header: header.and_then(|header| header.text.clone()),
            ..Reject::new(problem, raw, &batch.origin, position)
        });
    }
}

impl<O: Outlet> Sink for Pass<'_, '_, O> {
    #[inline(always)]
    fn record(&mut self, fields: &Fields<'_>, raw: &[u8], line: u64) {
        self.turn_to(line);
        // A record has at least one byte, so counting them never reaches the next batch's place.
        self.place += 1;
        let record = Record {
            fields,
            raw,
            batch: self.work.batch,
            index: self.index,
            place: self.place,
            time: 0,
            flattened: &[],
            transformed: &[],
        };
        match self.shaper.shape(record, self.work.await_turn) {
            Ok(verdict) => {
                self.outlet.record(raw, None);
                if verdict == Verdict::Dropped {
                    return self.counters.thrown_away += 1;
                }
                self.counters.processed += 1;
            }
            Err(problem) => {
                let fate = problem.fate;
                self.reject(problem, fields.header, raw, line);
                if fate != Fate::StoredInPart {
                    return;
                }
            }
        }
        self.outlet.row(&self.shaper.row);
    }

    fn malformed(&mut self, problem: Malformed, header: Option<&Header>, raw: &[u8], line: u64) {
        self.turn_to(line);
        let kind = if matches!(problem, Malformed::Encoding { .. }) { "encoding" } else { "malformed" };
        self.reject(Problem::unparseable(kind, problem.to_string()), header, raw, line);
    }
}
