//! One metric's measures for a row.

use std::sync::Arc;

use super::coerce::{self, Whole};
use super::notices::{CellErrors, Warning, quoted};
use super::record::{Bound, Input, Record};
use super::{Row, push_text};
use hydrant_formats::parse::Slot;
use hydrant_spec::{Aggregate, ColumnType, Metric};
use hydrant_values::expr::{Expression, to_double};
use hydrant_values::filter::Filter;
use hydrant_values::time::STORABLE;
use hydrant_values::value::{Cell, Value};

pub struct MetricColumn {
    pub name: String,
    pub aggregate: Aggregate,
    measured: Measured,
    filter: Option<Bound<Filter>>,
    /// What a first or a last goes by.
    time: Input,
    max_string_bytes: usize,
    cut_fraction: Warning,
    shortcut: Shortcut,
}

/// Counts and small integers, which are most of all metrics, take a short way.
#[derive(Clone, Copy)]
enum Shortcut {
    Count,
    Integer(Slot),
    None,
}

pub enum Measured {
    Count,
    Field(Input),
    Expression(Bound<Arc<Expression>>),
}

impl MetricColumn {
    pub fn new(
        metric: &Metric,
        measured: Measured,
        filter: Option<Bound<Filter>>,
        time: Input,
    ) -> Self {
        let Metric {
            aggregate,
            max_string_bytes,
            ..
        } = *metric;
        let shortcut = match &measured {
            _ if filter.is_some()
                || aggregate.column_type != ColumnType::Long
                || aggregate.picks() =>
            {
                Shortcut::None
            }
            Measured::Count => Shortcut::Count,
            Measured::Field(Input::Field(slot, _)) => Shortcut::Integer(*slot),
            _ => Shortcut::None,
        };
        let (name, cut_fraction) = (metric.name.clone(), Warning::default());
        Self {
            name,
            aggregate,
            measured,
            filter,
            time,
            max_string_bytes,
            cut_fraction,
            shortcut,
        }
    }

    #[inline(always)]
    pub fn push(&self, record: &Record<'_>, row: &mut Row, errors: &mut CellErrors) {
        match self.shortcut {
            Shortcut::Count => row.measures.push(Some(1)),
            Shortcut::Integer(slot) if let Some(number) = record.fields.short_integer(slot) => {
                row.measures.push(Some(number.cast_unsigned()));
            }
            _ => self.push_any(record, row, errors),
        }
    }

    #[inline(never)]
    fn push_any(&self, record: &Record<'_>, row: &mut Row, errors: &mut CellErrors) {
        let counts = self.filter.as_ref().is_none_or(|filter| {
            filter
                .keeps(record)
                .unwrap_or_else(|problem| errors.note_that(&self.name, &problem).unwrap_or(false))
        });
        let measure = match &self.measured {
            Measured::Count => Some(counts.into()),
            _ if !counts => None,
            Measured::Field(input) => self.measure(record.get(input), record, row, errors),
            Measured::Expression(expression) => {
                self.measure_computed(expression, record, row, errors)
            }
        };
        if self.aggregate.picks() {
            let time = coerce::long_metric(record.get(&self.time), record.fields.numerals)
                .ok()
                .flatten()
                .map(|time| time.value)
                .filter(|time| STORABLE.contains(time));
            let picked = measure
                .zip(time)
                .map(|(measure, time)| [measure, time.cast_unsigned(), record.place].map(Some));
            row.measures.extend(picked.unwrap_or_default());
        } else {
            row.measures.push(measure);
        }
    }

    fn measure_computed(
        &self,
        expression: &Bound<Arc<Expression>>,
        record: &Record<'_>,
        row: &mut Row,
        errors: &mut CellErrors,
    ) -> Option<u64> {
        match expression.evaluate(record) {
            // Here, unlike in a field, text that is no number is only null.
            Ok(text @ Value::Text(_))
                if self.aggregate.column_type != ColumnType::String
                    && to_double(&text).is_none() =>
            {
                None
            }
            Ok(value) => self.measure(value.cell(), record, row, errors),
            Err(problem) => errors.note_that(&self.name, &problem),
        }
    }

    #[inline(always)]
    fn measure(
        &self,
        cell: Cell<'_>,
        record: &Record<'_>,
        row: &mut Row,
        errors: &mut CellErrors,
    ) -> Option<u64> {
        let bits = match self.aggregate.column_type {
            ColumnType::Long => coerce::long_metric(cell, record.fields.numerals)
                .map(|whole| whole.map(|whole| self.bits_of(whole, cell))),
            ColumnType::Float | ColumnType::Double => {
                coerce::double_metric(cell, record.fields.numerals)
                    .map(|number| number.map(f64::to_bits))
            }
            ColumnType::String | ColumnType::Json => Ok(cell.text().map(|text| {
                push_text(
                    &mut row.texts,
                    text[..text.floor_char_boundary(self.max_string_bytes)].as_bytes(),
                )
            })),
        };
        bits.unwrap_or_else(|problem| errors.note(&self.name, cell, problem))
    }

    #[inline(always)]
    fn bits_of(&self, Whole { value, was_cut }: Whole, cell: Cell<'_>) -> u64 {
        if was_cut {
            let better = Aggregate {
                column_type: ColumnType::Double,
                ..self.aggregate
            };
            self.cut_fraction.give(|| {
                format!(
                    "\"{}\" is a {}, so {} became {value}; a {better} keeps fractions",
                    self.name,
                    self.aggregate,
                    quoted(cell)
                )
            });
        }
        value.cast_unsigned()
    }
}
