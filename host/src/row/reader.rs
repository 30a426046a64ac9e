//! Takes a batch through the parser and the shaper, and counts where each record ends.

use hydrant_abi::{Batch, framing};

use super::reject::Problem;
use super::shaper::{NO_TIME, Record, Shaper};
use super::{Counters, Plan, Reject, Row, Stored};
use crate::parse::{Fields, JsonParser, Malformed, Sink};
use crate::text::suggestion;

/// Where rows go.
pub trait Outlet {
    fn row(&mut self, row: &Row);
}

pub struct BatchReader<'p> {
    plan: &'p Plan,
    parser: JsonParser,
    shaper: Shaper<'p>,
}

struct Pass<'a, 'p, O> {
    batch: &'a Batch,
    index: usize,
    shaper: &'a mut Shaper<'p>,
    outlet: &'a mut O,
    counters: Counters,
    rejects: Vec<Reject>,
}

impl<'p> BatchReader<'p> {
    pub fn new(plan: &'p Plan) -> Self {
        Self { plan, parser: JsonParser::new(plan.names.clone()), shaper: Shaper::new(plan) }
    }

    pub fn read(&mut self, batch: &Batch, outlet: &mut impl Outlet) -> (Counters, Vec<Reject>) {
        let mut pass = Pass {
            batch,
            index: 0,
            shaper: &mut self.shaper,
            outlet,
            counters: Counters::default(),
            rejects: Vec::new(),
        };
        let is_lines = batch.framing == framing::LINES;
        // One check of the whole buffer is several times faster than one for each record.
        let checked = if is_lines { None } else { simdutf8::basic::from_utf8(&batch.data).ok() };
        let mut start = 0;
        for index in 0..batch.len() {
            pass.index = index;
            let raw = batch.record(index);
            match batch.unreadable_reason(index) {
                Some(reason) => pass.reject(Problem::unparseable("unreadable", reason.into()), raw, 0),
                None if is_lines => self.parser.lines(raw, &mut pass),
                None => self.parser.message(&batch.data, checked, start..start + raw.len(), &mut pass),
            }
            start += raw.len();
        }
        let Pass { counters, mut rejects, .. } = pass;
        let mut hint = None;
        for reject in &mut rejects {
            if reject.kind == NO_TIME {
                let wanted = self.plan.time.name.as_str();
                let hint = hint
                    .get_or_insert_with(|| suggestion(wanted, self.parser.seen_names().filter(|name| *name != wanted)));
                reject.reason.push_str(hint);
            }
            self.plan.report(reject);
        }
        (counters, rejects)
    }
}

impl<O> Pass<'_, '_, O> {
    #[cold]
    fn reject(&mut self, problem: Problem, raw: &[u8], line: u64) {
        match problem.stored {
            Stored::None => self.counters.unparseable += 1,
            Stored::Partial => self.counters.processed_with_error += 1,
        }
        let lines_before = if self.batch.framing == framing::LINES { line } else { 0 };
        let position = self.batch.positions.get(self.index).map(|first| first.saturating_add(lines_before));
        self.rejects.push(Reject::new(problem, raw, &self.batch.origin, position));
    }
}

impl<O: Outlet> Sink for Pass<'_, '_, O> {
    #[inline]
    fn record(&mut self, fields: &Fields<'_>, raw: &[u8], line: u64) {
        match self.shaper.shape(&Record { fields, batch: self.batch, index: self.index }) {
            Ok(()) => self.counters.processed += 1,
            Err(problem) => {
                let stored = problem.stored;
                self.reject(problem, raw, line);
                if stored == Stored::None {
                    return;
                }
            }
        }
        self.outlet.row(&self.shaper.row);
    }

    fn malformed(&mut self, problem: Malformed, raw: &[u8], line: u64) {
        let kind = match problem {
            Malformed::Encoding { .. } => "encoding",
            Malformed::Json { .. } => "malformed",
        };
        self.reject(Problem::unparseable(kind, problem.to_string()), raw, line);
    }
}
