//! One record's fields, made into a row.

use std::ops::Range;

use hydrant_abi::Batch;

use super::coerce::{self, Coerced, Whole};
use super::key::{self, Value};
use super::plan::{Column, Input};
use super::reject::Problem;
use super::{Plan, Row, Stored};
use crate::parse::{Cell, Fields};
use crate::spec::ColumnType;
use crate::text::excerpt;
use crate::time::{self, DAY, Granularity, Millis, STORABLE, TimeFormat};

/// The kind of a reject that lacks its time.
pub const NO_TIME: &str = "no-time";

/// A record's own fields, and those that travel beside it.
pub struct Record<'a> {
    pub fields: &'a Fields<'a>,
    pub batch: &'a Batch,
    pub index: usize,
}

impl<'a> Record<'a> {
    #[inline(always)]
    fn get(&self, input: &Input) -> Cell<'a> {
        input.slot.and_then(|slot| self.fields.get(slot)).unwrap_or_else(|| self.beside(input))
    }

    fn beside(&self, input: &Input) -> Cell<'a> {
        if input.slot.is_none() {
            return Cell::Long(self.batch.times.get(self.index).copied().unwrap_or_else(time::now));
        }
        let column = self.batch.side.iter().find(|column| column.name.as_str() == input.name);
        column.and_then(|column| column.value(self.index)).map_or(Cell::Null, Cell::Text)
    }
}

pub struct Shaper<'p> {
    plan: &'p Plan,
    pub row: Row,
    /// Those of the last row, in which the next one usually lies too.
    bucket: Range<Millis>,
    segment: Range<Millis>,
    scratch: String,
}

impl<'p> Shaper<'p> {
    pub fn new(plan: &'p Plan) -> Self {
        let row = Row { measures: vec![Some(1); plan.metrics.len()], ..Row::default() };
        Self { plan, row, bucket: 0..0, segment: 0..0, scratch: String::new() }
    }

    /// Fills `self.row`, unless the problem says that nothing is stored.
    #[inline]
    pub fn shape(&mut self, record: &Record<'_>) -> Result<(), Problem> {
        let plan = self.plan;
        let time = self.time(record.get(&plan.time))?;
        let start_in = |last: &mut Range<Millis>, granularity: &Granularity| {
            if !last.contains(&time) {
                *last = granularity.bucket(time);
            }
            last.start
        };
        self.row.segment = start_in(&mut self.segment, &plan.segment_granularity);
        key::start(&mut self.row.key, start_in(&mut self.bucket, &plan.query_granularity).max(self.row.segment));

        let mut errors = String::new();
        for column in &plan.dimensions {
            let cell = record.get(&column.input);
            let value = match column.column_type {
                ColumnType::String => coerce::string_dimension(cell, &mut self.scratch)
                    .map(|text| text.map(|text| Value::Text(text.as_bytes()))),
                ColumnType::Long => {
                    long(coerce::long_dimension(cell), cell, column).map(|number| number.map(Value::Long))
                }
                ColumnType::Double => coerce::double_dimension(cell).map(|number| number.map(Value::Double)),
            };
            let value = value.unwrap_or_else(|problem| note(&mut errors, column, cell, problem));
            key::push(&mut self.row.key, value.unwrap_or(Value::Null));
        }
        for (measure, column) in self.row.measures.iter_mut().zip(&plan.metrics) {
            let Some(column) = column else { continue };
            let cell = record.get(&column.input);
            let bits = match column.column_type {
                ColumnType::Long => {
                    long(coerce::long_metric(cell), cell, column).map(|number| number.map(i64::cast_unsigned))
                }
                _ => coerce::double_metric(cell).map(|number| number.map(f64::to_bits)),
            };
            *measure = bits.unwrap_or_else(|problem| note(&mut errors, column, cell, problem));
        }
        if errors.is_empty() { Ok(()) } else { Err(Problem { kind: "cell", reason: errors, stored: Stored::Partial }) }
    }

    #[inline]
    fn time(&self, cell: Cell<'_>) -> Result<Millis, Problem> {
        let time = match cell {
            Cell::Text(text) => self.plan.time_format.parse(text),
            Cell::Long(millis) => Some(millis),
            Cell::Double(millis) => Some(millis as Millis),
            Cell::Huge(_) => Some(Millis::MAX),
            Cell::Null | Cell::Bool(_) | Cell::Nested(_) => None,
        };
        let Some(time) = time.filter(|time| STORABLE.contains(time)) else { return Err(self.bad_time(cell, time)) };
        if (0..31 * DAY).contains(&time) && self.plan.time_format == TimeFormat::Auto {
            self.plan.early_time.give(|| {
                let (text, read) = (quoted(cell), time::to_iso(time));
                format!("the time {text} was read as {read}; if it is not milliseconds, set timestampSpec.format to posix or a pattern")
            });
        }
        Ok(time)
    }

    #[cold]
    fn bad_time(&self, cell: Cell<'_>, read: Option<Millis>) -> Problem {
        let (field, format) = (&self.plan.time.name, self.plan.time_format.name());
        let (kind, reason) = match read {
            None if cell == Cell::Null => {
                (NO_TIME, format!("it has no time in \"{field}\", which timestampSpec.column names"))
            }
            None => (
                "bad-time",
                format!(
                    "{} in \"{field}\" is not a time in the format \"{format}\"; check timestampSpec.format",
                    quoted(cell)
                ),
            ),
            Some(_) => (
                "bad-time",
                format!("{} in \"{field}\" is outside the years 1 to 9999; check timestampSpec.format", quoted(cell)),
            ),
        };
        Problem::unparseable(kind, reason)
    }
}

#[inline]
fn long(whole: Coerced<Whole>, cell: Cell<'_>, column: &Column) -> Coerced<i64> {
    let Some(Whole { value, was_cut }) = whole? else { return Ok(None) };
    if was_cut {
        column.cut_fraction.give(|| {
            format!("\"{}\" holds longs, so {} became {value}; a double keeps fractions", column.name, quoted(cell))
        });
    }
    Ok(Some(value))
}

/// Adds a cell's error to those of its record, and leaves the cell null.
#[cold]
fn note<T>(errors: &mut String, column: &Column, cell: Cell<'_>, problem: &str) -> Option<T> {
    let separator = if errors.is_empty() { "" } else { "; " };
    *errors += &format!("{separator}\"{}\" is stored as null, because {} {problem}", column.name, quoted(cell));
    None
}

fn quoted(cell: Cell<'_>) -> String {
    match cell {
        Cell::Null => "null".into(),
        Cell::Bool(flag) => flag.to_string(),
        Cell::Long(number) => number.to_string(),
        Cell::Double(number) => format!("{number:?}"),
        Cell::Huge(json) | Cell::Nested(json) => excerpt(json),
        Cell::Text(text) => format!("\"{}\"", excerpt(text)),
    }
}
