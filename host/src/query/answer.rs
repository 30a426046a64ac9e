//! Reads the files that may matter, and merges their rows.

use std::cmp::Ordering;
use std::ops::RangeInclusive;
use std::sync::Arc;

use super::{Datum, Query};
use hydrant_base::error::Result;
use hydrant_engine::{Layout, Rollup, Segment};
use hydrant_spec::{Aggregate, Role};
use hydrant_table::{Add, Snapshot, Statistics, Table};
use hydrant_transform::key::{self, Value};
use hydrant_transform::{Outlet, Row};
use hydrant_values::time::{Millis, STORABLE};

#[derive(Default)]
pub struct Answer {
    /// The first rows, as cells under [`Query::headings`].
    pub rows: Vec<Vec<Datum>>,
    /// How many there are in all, up to the query's limit.
    pub count: usize,
}

impl Query {
    /// Keeps no more rows than `kept`.
    pub fn answer(&self, table: &Table, snapshot: &Snapshot, kept: usize) -> Result<Answer> {
        let tested = self.conditions.iter().map(|(column, _)| column);
        let columns: Vec<_> = [&self.time]
            .into_iter()
            .chain(tested)
            .chain(&self.groups)
            .chain(&self.metrics)
            .cloned()
            .collect();
        let live = table.live_files(snapshot)?;
        let mut files: Vec<_> = live
            .iter()
            .filter_map(|file| Some((self.buckets_of(file)?, file)))
            .collect();
        tracing::debug!("reading {} of {} files", files.len(), live.len());
        files.sort_by_key(|(buckets, _)| *buckets.start());

        let (limit, sums) = (self.limit.unwrap_or(usize::MAX), self.long_sums());
        let (mut rollup, mut answer) = (Rollup::new(self.layout(sums.len())), Answer::default());
        let (mut stored, mut last_bucket, mut open_until) = (Vec::new(), None, Millis::MIN);
        for (buckets, file) in files {
            // No later file has a row for the buckets so far, so they need no memory any more.
            if *buckets.start() > open_until {
                self.collect(&mut rollup, &sums, kept.min(limit), &mut answer);
                if answer.count >= limit
                    && self.granularity.is_some()
                    && self.order.first() == Some(&(0, false))
                {
                    break;
                }
            }
            open_until = open_until.max(*buckets.end());
            table.read_rows(file, &columns, |row| {
                std::mem::swap(&mut stored, &mut row.key);
                let (time, mut values) = (key::time(&stored), key::values(&stored));
                let is_inside = self.interval.as_ref().unwrap_or(&STORABLE).contains(&time);
                if is_inside
                    && self
                        .conditions
                        .iter()
                        .zip(&mut values)
                        .all(|((_, wanted), value)| is_any(wanted, value))
                {
                    let known = last_bucket.filter(|(last, _)| *last == time);
                    let (_, start) =
                        *last_bucket.insert(known.unwrap_or_else(|| (time, self.bucket_of(time))));
                    key::start(&mut row.key, start);
                    values
                        .take(self.groups.len())
                        .for_each(|value| key::push(&mut row.key, value));
                    add_halved(row, &sums, &mut rollup);
                }
            })?;
        }
        self.collect(&mut rollup, &sums, kept.min(limit), &mut answer);
        self.keep_first(kept.min(limit), &mut answer.rows);
        Ok(Answer {
            count: answer.count.min(limit),
            ..answer
        })
    }

    fn aggregates(&self) -> impl Iterator<Item = Aggregate> {
        self.metrics.iter().filter_map(|column| {
            if let Role::Metric(aggregate) = column.role {
                Some(aggregate)
            } else {
                None
            }
        })
    }

    /// The metrics, and after them the upper half of each sum of longs.
    fn layout(&self, sums: usize) -> Arc<Layout> {
        Layout::new(
            self.aggregates()
                .chain(std::iter::repeat_n(Aggregate::COUNT, sums))
                .collect(),
            self.merges,
        )
    }

    /// For each sum of longs, its place among the metrics and that among a row's measures.
    fn long_sums(&self) -> Vec<(usize, usize)> {
        let places = self.aggregates().scan(0, |next, it| {
            Some((std::mem::replace(next, *next + it.width()), it))
        });
        places
            .enumerate()
            .filter(|(_, (_, it))| *it == Aggregate::COUNT)
            .map(|(metric, (measure, _))| (metric, measure))
            .collect()
    }

    fn bucket_of(&self, time: Millis) -> Millis {
        self.granularity
            .map_or(0, |granularity| granularity.start_in(time, self.zone))
    }

    /// The first and the last bucket that a file may have rows for. `None` if it has none that are wanted.
    fn buckets_of(&self, file: &Add) -> Option<RangeInclusive<Millis>> {
        let statistics = Statistics::of(file);
        let times = statistics.times();
        let is_outside =
            self.interval
                .as_ref()
                .zip(times.as_ref())
                .is_some_and(|(wanted, held)| {
                    *held.end() < wanted.start || *held.start() >= wanted.end
                });
        // Statistics say nothing of the items of lists.
        let may_match = self.conditions.iter().all(|(column, values)| {
            !column.helpers.is_empty()
                || values
                    .iter()
                    .any(|value| statistics.may_hold(column, value.as_value()))
        });
        let buckets = times.map_or(Millis::MIN..=Millis::MAX, |it| {
            self.bucket_of(*it.start())..=self.bucket_of(*it.end())
        });
        (may_match && !is_outside).then_some(buckets)
    }

    /// Moves the merged rows into the answer.
    fn collect(
        &self,
        rollup: &mut Rollup,
        sums: &[(usize, usize)],
        kept: usize,
        answer: &mut Answer,
    ) {
        for segment in rollup.take_segments() {
            answer.count += segment.len();
            for row in 0..segment.len() {
                answer.rows.push(self.cells(&segment, row, sums));
                if answer.rows.len() > kept.saturating_mul(2).max(1024) {
                    self.keep_first(kept, &mut answer.rows);
                }
            }
        }
    }

    fn keep_first(&self, kept: usize, rows: &mut Vec<Vec<Datum>>) {
        rows.sort_by(|a, b| {
            self.order
                .iter()
                .fold(Ordering::Equal, |order, &(place, is_descending)| {
                    order.then_with(|| a[place].compare(&b[place], is_descending))
                })
        });
        rows.truncate(kept);
    }

    fn cells(&self, segment: &Segment, row: usize, sums: &[(usize, usize)]) -> Vec<Datum> {
        let columns = self
            .granularity
            .map(|_| &self.time)
            .into_iter()
            .chain(&self.groups)
            .chain(&self.metrics);
        let measure = |measure| segment.measure(row, measure);
        let mut cells = Datum::of_row(
            columns.map(|column| column.role),
            segment.key(row),
            measure,
            &segment.texts,
        );
        let first_metric = cells.len() - self.metrics.len();
        for ((metric, _), upper) in sums
            .iter()
            .zip(self.aggregates().map(Aggregate::width).sum()..)
        {
            if let (Datum::Long(sum), Some(upper)) =
                (&mut cells[first_metric + metric], measure(upper))
            {
                *sum += i128::from(upper.cast_signed()) << 32;
            }
        }
        for (_, terms) in &self.ratios {
            let [above, below] = terms.map(|metric| cells[first_metric + metric].as_double());
            let terms = above.zip(below.filter(|below| *below != 0.0));
            cells.push(terms.map_or(Datum::Null, |(above, below)| Datum::Double(above / below)));
        }
        cells
    }
}

/// A list matches by any of its items, and by the text that shows it.
fn is_any(wanted: &[Datum], value: Value<'_>) -> bool {
    let is_wanted = |value| wanted.iter().any(|datum| datum.as_value() == value);
    match value {
        Value::List(items) => {
            key::items(items).any(is_wanted) || wanted.contains(&Datum::Text(key::list_text(items)))
        }
        value => is_wanted(value),
    }
}

/// Sums each half of a long by itself, since a sum that passes 64 bits would go on in a second row.
fn add_halved(row: &mut Row, sums: &[(usize, usize)], rollup: &mut Rollup) {
    let measures = row.measures.len();
    for &(_, measure) in sums {
        let value = row.measures[measure].map(u64::cast_signed);
        // The lower half keeps its sign, so that small sums have no upper one.
        row.measures[measure] = value.map(|value| (value % (1 << 32)).cast_unsigned());
        row.measures
            .push(value.map(|value| (value / (1 << 32)).cast_unsigned()));
    }
    rollup.row(row);
    row.measures.truncate(measures);
}
