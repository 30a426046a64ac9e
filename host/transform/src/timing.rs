//! A record's time: reading it, judging it against intervals and windows, and rounding it.

use std::ops::Range;
use std::sync::atomic::{AtomicI64, Ordering};

use super::notices::{Warning, quoted};
use super::record::{Input, Record};
use hydrant_base::reject::{Outcome, Problem};
use hydrant_spec::{Grain, Job, TIME_COLUMN, TimeSpec, Window};
use hydrant_values::time::{DAY, Millis, STORABLE, TimeFormat, other_meaning, parse_usual, to_iso};
use hydrant_values::value::Cell;

/// The kind of a reject that lacks its time.
pub const NO_TIME: &str = "no-time";

pub struct Timing {
    input: Input,
    pub spec: TimeSpec,
    grain: Grain,
    window: Window,
    has_limits: bool,
    is_transformed: bool,
    /// Batches take turns if this is used, so that it does not depend on the threads.
    newest: AtomicI64,
    early_time: Warning,
}

/// Those of the last row, in which the next one usually lies too.
#[derive(Default)]
pub struct Buckets {
    query: Range<Millis>,
    /// The part of a segment that lies in one of the spec's intervals. Only the segment of all time has several.
    span: Range<Millis>,
    segment: Millis,
}

impl Timing {
    pub fn new(job: &Job, input: Input) -> Self {
        let (spec, grain, window) = (
            job.schema.time.clone(),
            job.schema.grain.clone(),
            job.window,
        );
        let has_limits = !grain.intervals.is_empty() || window != Window::default();
        Self {
            input,
            spec,
            grain,
            window,
            has_limits,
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
        self.newest.store(Millis::MIN, Ordering::Relaxed);
    }

    pub fn needs_order(&self) -> bool {
        self.window.behind_newest.is_some()
    }

    #[inline(always)]
    pub fn read(&self, record: &Record<'_>) -> Result<Millis, Problem> {
        if let (Input::Field(slot, _), TimeFormat::Auto | TimeFormat::Iso) =
            (&self.input, &self.spec.format)
            && let Some((block, Some(length))) = record.fields.short_text(*slot)
            && let Some(time) = parse_usual(&block[..length])
        {
            return Ok(time);
        }
        self.read_any(record)
    }

    #[inline(never)]
    fn read_any(&self, record: &Record<'_>) -> Result<Millis, Problem> {
        let cell = record.get(&self.input);
        let time = match (cell, &self.input) {
            (Cell::Null, _) => self.spec.missing,
            (Cell::Long(millis), Input::SourceTime) => Some(millis),
            _ => self
                .spec
                .format
                .read_in(cell, self.spec.zone, &|| record.source_time()),
        };
        let Some(time) = time.filter(|time| STORABLE.contains(time)) else {
            return Err(self.bad_time(cell, time));
        };
        if !self.is_transformed {
            self.check_meaning(record, time)?;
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
    fn check_meaning(&self, record: &Record<'_>, millis: Millis) -> Result<(), Problem> {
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
        let cell = record.get(&self.input);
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

    /// The same after a transform of the time, unless that has made another time altogether of it.
    pub fn check_transformed(
        &self,
        record: &Record<'_>,
        transformed: Millis,
    ) -> Result<(), Problem> {
        if transformed.abs_diff(record.time) < 366 * DAY as u64 {
            self.check_meaning(record, record.time)
        } else {
            Ok(())
        }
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

    #[inline(always)]
    pub fn admit(&self, record: &Record<'_>) -> Result<(), Problem> {
        if self.has_limits {
            self.judge(record)
        } else {
            Ok(())
        }
    }

    #[inline(never)]
    fn judge(&self, record: &Record<'_>) -> Result<(), Problem> {
        let (
            time,
            Window {
                late,
                early,
                not_before,
                behind_newest,
            },
        ) = (record.time, self.window);
        let age = || record.source_time().saturating_sub(time);
        let (kind, problem) = if !self.grain.intervals.is_empty()
            && !self
                .grain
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

    /// The start of its segment, and its stored time.
    #[inline]
    pub fn round(&self, time: Millis, last: &mut Buckets) -> (Millis, Millis) {
        if !last.span.contains(&time) {
            let segment = self.grain.segment.bucket(time);
            let interval = self
                .grain
                .intervals
                .iter()
                .find(|interval| interval.contains(&time))
                .unwrap_or(&segment);
            last.span = segment.start.max(interval.start)..segment.end.min(interval.end);
            last.segment = segment.start;
        }
        if !last.query.contains(&time) {
            last.query = self.grain.query.bucket(time);
        }
        (last.segment, last.query.start.max(last.span.start))
    }
}
