//! A record's time: reading it, judging it against intervals and windows, and rounding it.

use std::ops::Range;
use std::sync::atomic::{AtomicI64, Ordering};

use hydrant_base::reject::{Outcome, Problem};
use hydrant_engine::TIME_COLUMN;
use hydrant_spec::{GranularitySpec, Job, TimeSpec, Window};
use hydrant_values::columns::{Column, Failures, Kind, Mixed, PlainNumbers};
use hydrant_values::time::{
    DAY, Granularity, Millis, PatternReader, STORABLE, TimeFormat, UsualTimes, other_meaning,
    to_iso,
};
use hydrant_values::value::Cell;

use crate::inputs::{Input, Inputs};
use crate::notices::{Warning, quoted};
use crate::numbers::storable_time;
use crate::selection::Selection;

/// The kind of a reject that lacks its time.
pub const NO_TIME: &str = "no-time";

pub struct Timing {
    input: Input,
    pub spec: TimeSpec,
    granularity: GranularitySpec,
    window: Window,
    is_transformed: bool,
    /// Chunks take turns if this is used, so that it does not depend on the threads.
    newest: AtomicI64,
    early_time: Warning,
}

/// Those of the last row, in which the next one usually lies too.
#[derive(Default)]
pub struct Buckets {
    query: Range<Millis>,
    /// The part of a segment that lies in one of the spec's intervals. Only the segment of all time has several.
    span: Range<Millis>,
}

impl Timing {
    pub(crate) fn new(job: &Job, input: Input) -> Self {
        Self {
            input,
            spec: job.schema.time.clone(),
            granularity: job.schema.granularity.clone(),
            window: job.window,
            is_transformed: job
                .schema
                .transforms
                .iter()
                .any(|transform| transform.name == TIME_COLUMN),
            newest: AtomicI64::new(Millis::MIN),
            early_time: Warning::default(),
        }
    }

    /// Forgets the newest time, as a restart does. Rows that are read again would otherwise be late by their successors.
    pub fn rewind(&self) {
        self.rewind_to(Millis::MIN);
    }

    pub(crate) fn newest(&self) -> Millis {
        self.newest.load(Ordering::Relaxed)
    }

    pub(crate) fn rewind_to(&self, newest: Millis) {
        self.newest.store(newest, Ordering::Relaxed);
    }

    pub(crate) fn needs_order(&self) -> bool {
        self.window.behind_newest.is_some()
    }

    /// Each row's time. A row without one is rejected.
    pub(crate) fn read(&self, inputs: &Inputs<'_>, selection: &mut Selection) -> Vec<Millis> {
        let column = inputs.column(self.input);
        let mut times = vec![0; inputs.row_count()];
        let unread = match column {
            Column::Mixed(mixed) => self.read_usual(mixed, inputs, &selection.rows, &mut times),
            Column::Longs(longs) if self.input != Input::SourceTime => {
                let numbers = || PlainNumbers::of_array(longs);
                self.read_numbers(numbers, selection.rows.clone(), &mut times)
            }
            _ => selection.rows.clone(),
        };
        selection.check(&unread, |row| {
            times[row as usize] =
                self.read_any(column.cell(row as usize), &|| inputs.written_by(row))?;
            Ok(())
        });
        times
    }

    /// Reads the spellings that need no second thought, and returns the rows that are left.
    fn read_usual(
        &self,
        column: &Mixed<'_>,
        inputs: &Inputs<'_>,
        rows: &[u32],
        times: &mut [Millis],
    ) -> Vec<u32> {
        let text_of =
            |row: u32| Some(column.tokens[row as usize]).filter(|token| token.kind() == Kind::Text);
        let unread = match &self.spec.format {
            TimeFormat::Auto | TimeFormat::Iso => {
                let mut usual = UsualTimes::default();
                set_times(rows, times, |row| {
                    usual.parse(&column.text.as_bytes()[text_of(row)?.range()])
                })
            }
            TimeFormat::Pattern(pattern) => {
                let mut reader = PatternReader::new(pattern, self.spec.zone);
                set_times(rows, times, |row| {
                    let range = text_of(row)?.range();
                    let bytes = &column.text.as_bytes()[range.clone()];
                    let is_trimmed =
                        bytes.first()?.is_ascii_graphic() && bytes.last()?.is_ascii_graphic();
                    let time = is_trimmed
                        .then(|| reader.parse(column.text, range, &|| inputs.written_by(row)))?;
                    time.filter(|time| STORABLE.contains(time))
                })
            }
            _ => rows.to_vec(),
        };
        self.read_numbers(|| column.plain_longs(), unread, times)
    }

    /// The same for numbers.
    fn read_numbers(
        &self,
        numbers: impl FnOnce() -> PlainNumbers<i64>,
        mut unread: Vec<u32>,
        times: &mut [Millis],
    ) -> Vec<u32> {
        /// From 2001 to 2286, where a number can only be milliseconds.
        const SURE_MILLIS: Range<Millis> = 1_000_000_000_000..10_000_000_000_000;
        let (millis_each, sure) = match self.spec.format {
            TimeFormat::Auto => (1, SURE_MILLIS),
            TimeFormat::Millis => (1, STORABLE),
            TimeFormat::Posix => (1000, STORABLE),
            _ => return unread,
        };
        if !unread.is_empty() {
            let PlainNumbers {
                numbers,
                has_number,
            } = numbers();
            unread = set_times(&unread, times, |row| {
                let time = numbers[row as usize].checked_mul(millis_each)?;
                (has_number[row as usize] && sure.contains(&time)).then_some(time)
            });
        }
        unread
    }

    fn read_any(&self, cell: Cell<'_>, written_by: &dyn Fn() -> Millis) -> Result<Millis, Problem> {
        let time = match (cell, self.input) {
            (Cell::Null, _) => self.spec.missing,
            (Cell::Long(millis), Input::SourceTime) => Some(millis),
            _ => self.spec.format.read_in(cell, self.spec.zone, written_by),
        };
        let Some(time) = time.filter(|time| STORABLE.contains(time)) else {
            return Err(self.bad_time(cell, time));
        };
        if !self.is_transformed {
            self.check_meaning(cell, time)?;
        }
        if (0..31 * DAY).contains(&time)
            && !self.is_transformed
            && self.spec.format == TimeFormat::Auto
            && cell != Cell::Null
        {
            self.early_time.give(|| format!("the time {} was read as {}; if it is not milliseconds, set timestampSpec.format to posix or a pattern", quoted(cell), to_iso(time)));
        }
        Ok(time)
    }

    /// Refuses a number that was read as `millis` and cannot be milliseconds.
    #[inline]
    fn check_meaning(&self, cell: Cell<'_>, millis: Millis) -> Result<(), Problem> {
        let TimeSpec {
            field,
            format: TimeFormat::Auto | TimeFormat::Iso,
            ..
        } = &self.spec
        else {
            return Ok(());
        };
        let Some(meaning) = other_meaning(millis) else {
            return Ok(());
        };
        let is_number = cell
            .text()
            .is_some_and(|text| text.trim().trim_matches('"').parse::<f64>().is_ok());
        if !is_number || matches!(self.input, Input::SourceTime) {
            return Ok(());
        }
        let (shown, read) = (quoted(cell), to_iso(millis));
        let reason = format!(
            "{shown} in \"{field}\" would be {read} as milliseconds; set timestampSpec.format to {meaning}, or to millis if that is meant"
        );
        Err(Problem::unparseable("bad-time", reason))
    }

    /// Takes the results of a transform of the time for the rows' times.
    pub(crate) fn replace(
        &self,
        inputs: &Inputs<'_>,
        results: &Column<'_>,
        failures: &Failures,
        times: &mut [Millis],
        selection: &mut Selection,
    ) {
        let problem = |what| {
            Problem::unparseable("bad-time", format!("the transform of {TIME_COLUMN} {what}"))
        };
        selection.check(&selection.rows.clone(), |row| {
            if let Some(cause) = failures.get(&row) {
                return Err(problem(format!("failed: {cause}")));
            }
            let result = results.cell(row as usize);
            let Some(time) = storable_time(result, inputs.numerals()) else {
                return Err(problem(format!(
                    "gave {}, which is no time in the years 1 to 9999",
                    quoted(result)
                )));
            };
            let read = std::mem::replace(&mut times[row as usize], time);
            // If the transform has made another time altogether of it, the number was not meant as milliseconds.
            if time.abs_diff(read) < 366 * DAY as u64 {
                self.check_meaning(inputs.column(self.input).cell(row as usize), read)?;
            }
            Ok(())
        });
    }

    #[cold]
    fn bad_time(&self, cell: Cell<'_>, read: Option<Millis>) -> Problem {
        let TimeSpec { field, format, .. } = &self.spec;
        let problem = match read {
            None if cell == Cell::Null => {
                return Problem::unparseable(
                    NO_TIME,
                    format!("it has no time in \"{field}\", which timestampSpec.column names"),
                );
            }
            None if *format == TimeFormat::Auto && cell.text().is_some_and(|it| it.parse::<f64>().is_ok()) => {
                "is a number of unknown unit; set timestampSpec.format to posix or millis".into()
            }
            None if *format == TimeFormat::Auto && cell.text().is_some_and(|it| it.contains(char::is_numeric)) => {
                "is not a time with only one meaning; give timestampSpec.format a pattern, such as dd/MM/yyyy HH:mm"
                    .into()
            }
            None if *format == TimeFormat::Auto => "is not a time".into(),
            None => format!("is not a time in the format \"{format}\"; check timestampSpec.format"),
            Some(_) => "is outside the years 1 to 9999; check timestampSpec.format".into(),
        };
        Problem::unparseable(
            "bad-time",
            format!("{} in \"{field}\" {problem}", quoted(cell)),
        )
    }

    /// Throws away the rows that lie outside the spec's intervals or its window.
    pub(crate) fn admit(&self, inputs: &Inputs<'_>, times: &[Millis], selection: &mut Selection) {
        if !self.granularity.intervals.is_empty() || self.window != Window::default() {
            selection.check(&selection.rows.clone(), |row| {
                self.judge(times[row as usize], &|| inputs.source_time(row))
            });
        }
    }

    fn judge(&self, time: Millis, source_time: &dyn Fn() -> Millis) -> Result<(), Problem> {
        let Window {
            late,
            early,
            not_before,
            behind_newest,
        } = self.window;
        let age = || source_time().saturating_sub(time);
        let (kind, problem) = if !self.granularity.intervals.is_empty()
            && !self
                .granularity
                .intervals
                .iter()
                .any(|interval| interval.contains(&time))
        {
            (
                "outside-intervals",
                "lies outside granularitySpec.intervals",
            )
        } else if late.is_some_and(|late| age() > late)
            || not_before.is_some_and(|start| time < start)
        {
            (
                "late",
                "was too old for the spec's window when it reached the source",
            )
        } else if early.is_some_and(|early| age() < -early) {
            (
                "early",
                "was too far ahead for the spec's window when it reached the source",
            )
        } else if behind_newest
            .is_some_and(|window| time + window < self.newest.fetch_max(time, Ordering::Relaxed))
        {
            ("late", "is more than windowPeriod behind the newest row")
        } else {
            return Ok(());
        };
        Err(Problem {
            kind,
            reason: format!("its time {} {problem}", to_iso(time)),
            outcome: Outcome::ThrownAway,
        })
    }

    /// Makes each time the one that is stored.
    pub(crate) fn round(&self, times: &mut [Millis], rows: &[u32], last: &mut Buckets) {
        let selected = rows.iter().map(|&row| times[row as usize]);
        let (oldest, newest) = selected.fold((Millis::MAX, Millis::MIN), |(min, max), it| {
            (min.min(it), max.max(it))
        });
        if rows.is_empty() {
            return;
        }
        let first = self.rounded(oldest, last);
        // Times in no order would leave the last bucket at every row, so a batch within one span is taken as a whole.
        match self.granularity.query {
            Granularity::Fixed { length: 1, .. } => {}
            _ if last.span.contains(&newest) && last.query.contains(&newest) => times.fill(first),
            Granularity::Fixed { length, .. }
                if last.span.contains(&newest) && last.query.end - last.query.start == length =>
            {
                let start = last.query.start;
                for &row in rows {
                    let time = &mut times[row as usize];
                    *time = first.max(*time - (*time - start) % length);
                }
            }
            _ => rows
                .iter()
                .for_each(|&row| times[row as usize] = self.rounded(times[row as usize], last)),
        }
    }

    #[inline(always)]
    fn rounded(&self, time: Millis, last: &mut Buckets) -> Millis {
        if !last.span.contains(&time) {
            let segment = self.granularity.segment.bucket(time);
            let interval = self
                .granularity
                .intervals
                .iter()
                .find(|interval| interval.contains(&time))
                .unwrap_or(&segment);
            last.span = segment.start.max(interval.start)..segment.end.min(interval.end);
        }
        if !last.query.contains(&time) {
            last.query = self.granularity.query.bucket(time);
        }
        last.query.start.max(last.span.start)
    }
}

/// Returns the rows for which `read` has none.
#[inline(always)]
fn set_times(
    rows: &[u32],
    times: &mut [Millis],
    mut read: impl FnMut(u32) -> Option<Millis>,
) -> Vec<u32> {
    let mut unread = Vec::new();
    for &row in rows {
        match read(row) {
            Some(time) => times[row as usize] = time,
            None => unread.push(row),
        }
    }
    unread
}
