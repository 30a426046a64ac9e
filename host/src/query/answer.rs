//! Reads the files that may matter, and merges their rows.

use std::cmp::Ordering;

use super::Query;
use crate::error::Result;
use crate::rollup::{Layout, Rollup, Segment};
use crate::row::Outlet;
use crate::row::key::{self, Value};
use crate::spec::ColumnType;
use crate::table::{Add, Head, Role, Statistics, Table};
use crate::time::{Millis, STORABLE};

/// One cell of a result.
#[derive(Clone, Debug, PartialEq)]
pub enum Datum {
    Null,
    Time(Millis),
    Long(i64),
    Double(f64),
    Text(String),
}

impl Datum {
    fn of(value: Value<'_>) -> Self {
        match value {
            Value::Null => Self::Null,
            Value::Long(number) => Self::Long(number),
            Value::Double(number) => Self::Double(number),
            Value::Text(text) => Self::Text(String::from_utf8_lossy(text).into()),
        }
    }

    fn as_value(&self) -> Value<'_> {
        match self {
            Self::Null => Value::Null,
            Self::Time(number) | Self::Long(number) => Value::Long(*number),
            Self::Double(number) => Value::Double(*number),
            Self::Text(text) => Value::Text(text.as_bytes()),
        }
    }

    fn as_double(&self) -> Option<f64> {
        match *self {
            Self::Long(number) => Some(number as f64),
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
                    values.for_each(|value| key::push(&mut row.key, value));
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
        let key = segment.key(row);
        let metric = |place: usize| match (segment.measure(row, place), self.metrics[place].role) {
            (Some(bits), Role::Metric(aggregate)) if aggregate.column_type() == ColumnType::Long => {
                Datum::Long(bits.cast_signed())
            }
            (bits, _) => bits.map_or(Datum::Null, |bits| Datum::Double(f64::from_bits(bits))),
        };
        let ratio = |(_, [above, below]): &(String, [usize; 2])| {
            let terms = metric(*above).as_double().zip(metric(*below).as_double().filter(|below| *below != 0.0));
            terms.map_or(Datum::Null, |(above, below)| Datum::Double(above / below))
        };
        let time = self.granularity.map(|_| Datum::Time(key::time(key)));
        time.into_iter()
            .chain(key::values(key).map(Datum::of))
            .chain((0..self.metrics.len()).map(metric))
            .chain(self.ratios.iter().map(ratio))
            .collect()
    }
}
