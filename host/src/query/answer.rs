//! Scans the files that may matter, and rolls their rows up again.

use std::ops::RangeInclusive;

use hydrant_base::error::Result;
use hydrant_engine::{Grouping, Layout, Rollup, Rows};
use hydrant_table::{Add, Scan, Snapshot, Statistics, Table};
use hydrant_values::columns::all_rows;
use hydrant_values::time::{Granularity, Millis, STORABLE};
use hydrant_values::value::Value;

use super::conditions::Conditions;
use super::{Query, shown};

/// Rows are sorted, and the surplus dropped, no more often than after this many.
const MIN_UNSORTED_ROWS: usize = 1024;

#[derive(Default)]
pub struct Answer {
    /// The first rows, as values under [`Query::headings`].
    pub rows: Vec<Vec<Value<'static>>>,
    /// How many there are in all, up to the query's limit.
    pub count: usize,
}

impl Query {
    /// Keeps no more rows than `kept`.
    pub fn answer(&self, table: &Table, snapshot: &Snapshot, kept: usize) -> Result<Answer> {
        let conditions = Conditions::new(&self.predicate);
        let columns = [
            std::slice::from_ref(&self.time),
            &self.groups,
            &conditions.columns,
            &self.metrics,
        ]
        .concat();
        let scan = Scan {
            table,
            columns: &columns,
            predicate: &self.predicate,
        };
        let mut files: Vec<_> = scan
            .files(snapshot)?
            .into_iter()
            .map(|file| (self.buckets_of(&file), file))
            .collect();
        files.sort_by_key(|(buckets, _)| *buckets.start());

        let limit = self.limit.unwrap_or(usize::MAX);
        let kept = kept.min(limit);
        let is_in_time_order =
            self.granularity.is_some() && self.order.first() == Some(&(0, false));
        let (mut rollup, mut answer, mut open_until) =
            (self.rollup(), Answer::default(), Millis::MIN);
        for (buckets, file) in files {
            // No later file has a row for the buckets so far, so they need no memory any more.
            if *buckets.start() > open_until {
                self.collect(&mut rollup, kept, &mut answer)?;
                if answer.count >= limit && is_in_time_order {
                    break;
                }
            }
            open_until = open_until.max(*buckets.end());
            for rows in scan.open(&file)? {
                self.add(rows?, &conditions, &mut rollup)?;
            }
        }
        self.collect(&mut rollup, kept, &mut answer)?;
        self.keep_first(kept, &mut answer.rows);
        Ok(Answer {
            count: answer.count.min(limit),
            ..answer
        })
    }

    fn rollup(&self) -> Rollup {
        let aggregates = self
            .metrics
            .iter()
            .filter_map(|column| column.role.aggregate().cloned());
        let grouping = if self.merges {
            Grouping::ToShow
        } else {
            Grouping::Off
        };
        Rollup::new(Layout::new(
            aggregates.collect(),
            grouping,
            Granularity::All,
            1,
        ))
    }

    fn add(&self, mut rows: Rows<'_>, conditions: &Conditions, rollup: &mut Rollup) -> Result<()> {
        let interval = self.predicate.interval.as_ref().unwrap_or(&STORABLE);
        let mut selection = all_rows(rows.times.len());
        selection.retain(|&row| interval.contains(&rows.times[row as usize]));
        let selection =
            conditions.select(&rows.dimensions.split_off(self.groups.len()), &selection)?;
        let mut last = None;
        for &row in &selection {
            let time = &mut rows.times[row as usize];
            let bucket = match last {
                Some((last_time, bucket)) if last_time == *time => bucket,
                _ => self.bucket_of(*time),
            };
            last = Some((std::mem::replace(time, bucket), bucket));
        }
        rollup.merge(&rows, &selection)
    }

    fn bucket_of(&self, time: Millis) -> Millis {
        self.granularity
            .map_or(0, |granularity| granularity.start_in(time, self.zone))
    }

    /// The first and the last bucket that a file may have rows for.
    fn buckets_of(&self, file: &Add) -> RangeInclusive<Millis> {
        match Statistics::of(file).times() {
            Some(times) => self.bucket_of(*times.start())..=self.bucket_of(*times.end()),
            None => Millis::MIN..=Millis::MAX,
        }
    }

    /// Moves the merged rows into the answer.
    fn collect(&self, rollup: &mut Rollup, kept: usize, answer: &mut Answer) -> Result<()> {
        let roles = [&self.time]
            .into_iter()
            .chain(&self.groups)
            .chain(&self.metrics)
            .map(|it| &it.role);
        let roles: Vec<_> = roles.collect();
        shown::for_each_row(rollup, &roles, |mut row| {
            let metrics = &row[1 + self.groups.len()..];
            let ratios = self
                .ratios
                .iter()
                .map(|(_, [above, below])| shown::ratio(&metrics[*above], &metrics[*below]));
            row.extend(Vec::from_iter(ratios));
            if self.granularity.is_none() {
                row.remove(0);
            }
            answer.count += 1;
            answer.rows.push(row);
            if answer.rows.len() > kept.saturating_mul(2).max(MIN_UNSORTED_ROWS) {
                self.keep_first(kept, &mut answer.rows);
            }
        })
    }

    fn keep_first(&self, kept: usize, rows: &mut Vec<Vec<Value<'static>>>) {
        rows.sort_by(|a, b| {
            let mut orders = self
                .order
                .iter()
                .map(|&(index, is_descending)| shown::compare(&a[index], &b[index], is_descending));
            orders
                .find(|order| order.is_ne())
                .unwrap_or(std::cmp::Ordering::Equal)
        });
        rows.truncate(kept);
    }
}
