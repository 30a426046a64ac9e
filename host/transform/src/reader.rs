//! Takes a batch through the parser and the shaper, and counts where each record ends.

use std::borrow::Cow;
use std::sync::Arc;

use hydrant_formats::{Chunk, Content, Framing};

use super::record::Record;
use super::shaper::{Shaper, Verdict};
use super::timing::NO_TIME;
use super::{Counters, Plan, Reject, Row};
use hydrant_base::reject::{Outcome, Problem};
use hydrant_base::text::suggestion;
use hydrant_formats::frame::{Header, Rules, Title, decoded_message};
use hydrant_formats::parse::{Fields, Malformed, Parser, Sink};
use hydrant_spec::Syntax;

/// Where rows go.
pub trait Outlet {
    fn row(&mut self, row: &Row);

    fn reject(&mut self, _reject: Reject) {}

    /// Each record, before its row if it has one.
    #[inline]
    fn record(&mut self, _raw: &[u8], _problem: Option<&Problem>) {}
}

/// A batch, and what is known of its place in the source.
pub struct Work<'a> {
    pub chunk: &'a Chunk,
    /// How many bytes the source gave before it, over all runs.
    pub place: u64,
    /// Returns once every earlier batch has been read.
    pub await_turn: &'a dyn Fn(),
}

pub struct BatchReader<'p> {
    plan: &'p Plan,
    own: Format,
    /// For batches that hold JSON whatever the spec says. It is made with the first of them.
    json: Option<Format>,
    shaper: Shaper<'p>,
    /// A batch's records with line breaks between them.
    joined: Vec<u8>,
}

struct Format {
    parser: Parser,
    /// How many of the parser's seen names the plan has been told of.
    reported_names: usize,
}

struct Pass<'a, 'p, O> {
    plan: &'p Plan,
    work: &'a Work<'a>,
    index: usize,
    /// Each line is one of the batch's records.
    is_joined: bool,
    place: u64,
    shaper: &'a mut Shaper<'p>,
    outlet: &'a mut O,
    counters: Counters,
    /// The field that may be meant by the spec's time column, as the end of a sentence.
    time_hint: Option<String>,
}

impl<'p> BatchReader<'p> {
    pub fn new(plan: &'p Plan) -> Self {
        Self {
            plan,
            own: Format::new(&plan.rules, plan),
            json: None,
            shaper: Shaper::new(plan),
            joined: Vec::new(),
        }
    }

    pub fn read(&mut self, work: &Work<'_>, outlet: &mut impl Outlet) -> Counters {
        if self.plan.timing.needs_order() {
            (work.await_turn)();
        }
        let chunk = work.chunk;
        let is_json = chunk.content == Content::Json;
        let is_joined = self.join(chunk, is_json);
        let format = match is_json {
            true => self
                .json
                .get_or_insert_with(|| Format::new(&Arc::default(), self.plan)),
            false => &mut self.own,
        };
        let mut pass = Pass {
            plan: self.plan,
            work,
            index: 0,
            is_joined,
            place: work.place,
            shaper: &mut self.shaper,
            outlet,
            counters: Counters::default(),
            time_hint: None,
        };
        if let Some(header) = chunk
            .header
            .as_ref()
            .filter(|header| chunk.positions.first() == Some(&header.first_line))
        {
            pass.passed_over(&header.title);
        }
        if is_joined {
            format.parser.lines(&self.joined, None, &mut pass);
        } else {
            pass.parse_each(&mut format.parser, chunk.content != Content::Raw);
        }
        let counters = pass.counters;
        format.report_names(chunk, self.plan);
        counters
    }

    /// JSON lines are read so much faster than messages that a copy pays, where the messages would mean the same as lines.
    fn join(&mut self, chunk: &Chunk, is_json: bool) -> bool {
        let Rules {
            syntax, encoding, ..
        } = &*self.plan.rules;
        let records = || (0..chunk.entry_count()).map(|index| chunk.entry(index));
        let is_joinable = chunk.framing == Framing::Messages
            && (is_json
                || (matches!(syntax, Syntax::Json)
                    && (chunk.content == Content::Utf8 || encoding.is_none())))
            && chunk.unreadable.is_empty()
            && chunk.data.len() <= 2 * Chunk::TARGET_BYTES
            && memchr::memchr2(b'\n', b'\r', &chunk.data).is_none()
            && records().all(|record| matches!(record, [b'{', .., b'}']));
        self.joined.clear();
        for record in records().take_while(|_| is_joinable) {
            self.joined.extend_from_slice(record);
            self.joined.push(b'\n');
        }
        is_joinable
    }
}

impl Format {
    fn new(rules: &Arc<Rules>, plan: &Plan) -> Self {
        Self {
            parser: Parser::new(rules, plan.names.clone()),
            reported_names: 0,
        }
    }

    fn report_names(&mut self, chunk: &Chunk, plan: &Plan) {
        let (notices, seen) = (&plan.notices, self.parser.seen_names());
        let new = seen[std::mem::replace(&mut self.reported_names, seen.len())..]
            .iter()
            .map(String::as_str);
        notices.saw(new.chain(chunk.side_fields.iter().map(|column| column.name.as_str())));
    }
}

impl<O: Outlet> Pass<'_, '_, O> {
    fn parse_each(&mut self, parser: &mut Parser, is_decoded: bool) {
        let chunk = self.work.chunk;
        let header = chunk.header.as_ref();
        let is_lines = chunk.framing == Framing::Lines;
        // One check of the whole buffer is several times faster than one for each record.
        let checked = if is_lines {
            None
        } else {
            simdutf8::basic::from_utf8(&chunk.data).ok()
        };
        let mut start = 0;
        for index in 0..chunk.entry_count() {
            self.index = index;
            let raw = chunk.entry(index);
            let text = if is_decoded {
                raw.into()
            } else {
                decoded_message(raw, self.plan.rules.encoding)
            };
            match (chunk.unreadable_reason(index), text) {
                (Some(reason), _) => self.reject(
                    Problem::unparseable("unreadable", reason.into()),
                    None,
                    raw,
                    0,
                ),
                (None, text) if is_lines => parser.lines(&text, header, self),
                (None, Cow::Owned(text)) => parser.message(&text, None, 0..text.len(), self),
                (None, Cow::Borrowed(_)) => {
                    parser.message(&chunk.data, checked, start..start + raw.len(), self)
                }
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
        match problem.outcome {
            Outcome::Unparseable => self.counters.unparseable += 1,
            Outcome::ThrownAway => self.counters.thrown_away += 1,
            Outcome::StoredInPart => self.counters.processed_with_error += 1,
        }
        self.outlet.record(raw, Some(&problem));
        let chunk = self.work.chunk;
        let lines_before = if chunk.framing == Framing::Lines {
            line
        } else {
            0
        };
        let position = chunk
            .positions
            .get(self.index)
            .map(|first| first.saturating_add(lines_before));
        let reject = Reject::new(
            problem,
            raw,
            header.and_then(|header| header.text.clone()),
            &chunk.origin,
            position,
        );
        self.plan.notices.report(&reject);
        self.outlet.reject(reject);
    }

    #[cold]
    fn add_time_hint(&mut self, problem: &mut Problem, seen_names: &[String]) {
        let wanted = &self.plan.timing.spec.field;
        let others = seen_names
            .iter()
            .map(String::as_str)
            .filter(|name| name != wanted);
        problem.reason += self
            .time_hint
            .get_or_insert_with(|| suggestion(wanted, others));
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
            chunk: self.work.chunk,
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
            Err(mut problem) => {
                if problem.kind == NO_TIME {
                    self.add_time_hint(&mut problem, fields.seen_names);
                }
                let outcome = problem.outcome;
                self.reject(problem, fields.header, raw, line);
                if outcome != Outcome::StoredInPart {
                    return;
                }
            }
        }
        self.outlet.row(&self.shaper.row);
    }

    fn malformed(&mut self, problem: Malformed, header: Option<&Header>, raw: &[u8], line: u64) {
        self.turn_to(line);
        let problem = match (&problem, self.plan.rules.encoding) {
            (Malformed::Encoding { .. }, Some(declared)) => {
                let reason = format!(
                    "it has bytes that {} lacks; check inputFormat.encoding",
                    declared.name()
                );
                Problem::unparseable("encoding", reason)
            }
            (Malformed::Encoding { .. }, None) => {
                Problem::unparseable("encoding", problem.to_string())
            }
            _ => Problem::unparseable("malformed", problem.to_string()),
        };
        self.reject(problem, header, raw, line);
    }

    fn passed_over(&mut self, title: &Title) {
        self.plan.notices.pass_over(&self.work.chunk.origin, title);
    }
}
