//! Reads the files that may matter, and merges their rows.

use std::cmp::Ordering;

use super::Query;
use crate::error::Result;
use crate::rollup::{Layout, Rollup, Segment};
use crate::row::key::{self, Value};
use crate::row::{Outlet, text_of};
use crate::spec::{ColumnType, Role};
use crate::table::{Add, Head, Statistics, Table};
use crate::time::{Millis, STORABLE};

/// One cell of a result.
#[derive(Clone, Debug, PartialEq)]
pub enum Datum {
    Null,
    Time(Millis),
    Long(i64),
    Float(f32),
    Double(f64),
    Text(String),
}

impl Datum {
    /// A row's dimensions and metrics, whose roles are given in that order.
    pub fn of_row(
        roles: impl Iterator<Item = Role>,
        key: &[u8],
        measure: impl Fn(usize) -> Option<u64>,
        texts: &[u8],
    ) -> Vec<Self> {
        let (mut values, mut next_measure) = (key::values(key), 0);
        let datum = |role| match role {
            Role::Time => Self::Time(key::time(key)),
            Role::Dimension(column_type) => Self::of(values.next().unwrap_or(Value::Null), column_type),
            Role::Metric(aggregate) => {
                let bits = measure(next_measure);
                next_measure += aggregate.width();
                let value = bits.map_or(Value::Null, |bits| match aggregate.column_type {
                    ColumnType::Long => Value::Long(bits.cast_signed()),
                    ColumnType::Float | ColumnType::Double => Value::Double(f64::from_bits(bits)),
                    ColumnType::String | ColumnType::Json => Value::Text(text_of(texts, bits)),
                });
                Self::of(value, aggregate.column_type)
            }
        };
        roles.map(datum).collect()
    }

    fn of(value: Value<'_>, column_type: ColumnType) -> Self {
        match value {
            Value::Null => Self::Null,
            Value::Long(number) => Self::Long(number),
            Value::Double(number) if column_type == ColumnType::Float => Self::Float(number as f32),
            Value::Double(number) => Self::Double(number),
            Value::Text(text) => Self::Text(String::from_utf8_lossy(text).into()),
            Value::List(items) => Self::Text(key::list_text(items)),
        }
    }

    fn as_value(&self) -> Value<'_> {
        match self {
            Self::Null => Value::Null,
            Self::Time(number) | Self::Long(number) => Value::Long(*number),
            Self::Float(number) => Value::Double((*number).into()),
            Self::Double(number) => Value::Double(*number),
            Self::Text(text) => Value::Text(text.as_bytes()),
        }
    }

    fn as_double(&self) -> Option<f64> {
        match *self {
            Self::Long(number) => Some(number as f64),
            Self::Float(number) => Some(number.into()),
            Self::Double(number) => Some(number),
            _ => None,
        }
    }

    /// Nulls come last in either direction, as in DuckDB.
    fn compare(&self, other: &Self, is_descending: bool) -> Ordering {
        let order = match (self.as_value(), other.as_value()) {
            (Value::Long(a), Value::Long(b)) => a.cmp(&b),
            (Value::Double(a), Value::Double(b)) => a.total_cmp(&b),
            (Value::Text(a), Value::Text(b)) => a.cmp(b),
            (a, b) => return (a == Value::Null).cmp(&(b == Value::Null)),
        };
        if is_descending { order.reverse() } else { order }
    }
}

impl Query {
    /// Rows of cells, under [`Query::headings`].
    pub fn answer(&self, table: &Table, head: &Head) -> Result<Vec<Vec<Datum>>> {
        let tested = self.conditions.iter().map(|(column, _)| column);
        let columns: Vec<_> =
            [&self.time].into_iter().chain(tested).chain(&self.groups).chain(&self.metrics).cloned().collect();
        let aggregates = self
            .metrics
            .iter()
            .filter_map(|column| if let Role::Metric(aggregate) = column.role { Some(aggregate) } else { None });
        let mut rollup = Rollup::new(Layout::new(aggregates.collect(), self.merges));
        let mut stored = Vec::new();
        let files = table.live_files(head)?;
        let wanted: Vec<_> = files.iter().filter(|file| self.may_match(file)).collect();
        tracing::debug!("reading {} of {} files", wanted.len(), files.len());
        for file in wanted {
            table.read_rows(file, &columns, |row| {
                std::mem::swap(&mut stored, &mut row.key);
                let (time, mut values) = (key::time(&stored), key::values(&stored));
                let holds =
                    |((_, wanted), value): (&(_, Vec<Datum>), _)| wanted.iter().any(|datum| datum.as_value() == value);
                if self.interval.as_ref().unwrap_or(&STORABLE).contains(&time)
                    && self.conditions.iter().zip(&mut values).all(holds)
                {
                    key::start(&mut row.key, self.granularity.map_or(0, |granularity| granularity.bucket(time).start));
                    values.take(self.groups.len()).for_each(|value| key::push(&mut row.key, value));
                    rollup.row(row);
                }
            })?;
        }
        let segments = rollup.take_segments();
        let mut rows: Vec<_> =
            segments.iter().flat_map(|segment| (0..segment.len()).map(|row| self.cells(segment, row))).collect();
        rows.sort_by(|a, b| {
            self.order.iter().fold(Ordering::Equal, |order, &(place, is_descending)| {
                order.then_with(|| a[place].compare(&b[place], is_descending))
            })
        });
        rows.truncate(self.limit.unwrap_or(usize::MAX));
        Ok(rows)
    }

    fn may_match(&self, file: &Add) -> bool {
        let statistics = Statistics::of(file);
        let is_outside = self
            .interval
            .as_ref()
            .zip(statistics.times())
            .is_some_and(|(wanted, held)| *held.end() < wanted.start || *held.start() >= wanted.end);
        !is_outside
            && self
                .conditions
                .iter()
                .all(|(column, values)| values.iter().any(|value| statistics.may_hold(column, value.as_value())))
    }

    fn cells(&self, segment: &Segment, row: usize) -> Vec<Datum> {
        let roles = self
            .granularity
            .map(|_| &self.time)
            .into_iter()
            .chain(&self.groups)
            .chain(&self.metrics)
            .map(|column| column.role);
        let mut cells = Datum::of_row(roles, segment.key(row), |measure| segment.measure(row, measure), &segment.texts);
        let first_metric = cells.len() - self.metrics.len();
        for (_, terms) in &self.ratios {
            let [above, below] = terms.map(|metric| cells[first_metric + metric].as_double());
            cells.push(
                above
                    .zip(below.filter(|below| *below != 0.0))
                    .map_or(Datum::Null, |(above, below)| Datum::Double(above / below)),
            );
        }
        cells
    }
}
