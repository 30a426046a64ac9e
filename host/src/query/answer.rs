//! Scans the rows that may matter, and rolls them up again.

use std::ops::RangeInclusive;
use std::sync::Arc;

use hydrant_base::error::Result;
use hydrant_base::sync::parallel_map;
use hydrant_engine::{Grouping, Groups, Layout, Rollup, Rows, Segment};
use hydrant_table::{FilePart, Scan, Snapshot, Table};
use hydrant_values::columns::all_rows;
use hydrant_values::time::{Granularity, Millis};
use hydrant_values::value::Value;

use super::conditions::Conditions;
use super::tiers::LackingDetail;
use super::windows::{Span, windows};
use super::{Query, shown};

/// Rows are sorted no more often than after this many.
const MIN_UNSORTED_ROWS: usize = 1024;

/// The values under [`Query::headings`].
pub type Row = Vec<Value<'static>>;

/// Some stored rows, and the buckets to take of them.
type Piece<'p> = (&'p FilePart, RangeInclusive<Millis>);

impl Query {
    /// Gives `show` the first `kept` rows in order, each as soon as it is known. Returns how many there are in all, up to
    /// the query's limit.
    pub fn answer(
        &self,
        table: &Table,
        snapshot: &Snapshot,
        kept: usize,
        show: &mut dyn FnMut(Row) -> Result<()>,
    ) -> Result<usize> {
        let conditions = Conditions::new(&self.predicate);
        let reads_time = self.granularity.is_some() || self.predicate.interval.is_some();
        let time = &std::slice::from_ref(&self.time)[..usize::from(reads_time)];
        let columns = [time, &self.groups, &conditions.columns, &self.metrics].concat();
        let scan = Scan {
            table,
            columns: &columns,
            predicate: &self.predicate,
        };
        let (files, definition) = (table.live_files(snapshot)?, snapshot.definition()?);
        let mut lacking = LackingDetail::default();
        files
            .iter()
            .for_each(|file| lacking.note(self, &definition, file));
        lacking.warn();
        let mut parts = scan.parts_of(files)?;
        parts.sort_by_cached_key(|part| *self.span_of(part).buckets.start());
        let spans: Vec<_> = parts.iter().map(|part| self.span_of(part)).collect();
        let limit = self.limit.unwrap_or(usize::MAX);
        let mut sorter = Sorter {
            query: self,
            rows: Vec::new(),
            wanted: kept.min(limit),
            show,
        };
        let mut count = 0;
        for window in windows(&spans) {
            let pieces: Vec<_> = window
                .into_iter()
                .map(|(index, buckets)| (&parts[index], buckets))
                .collect();
            let read = |(part, buckets): &Piece<'_>, rollup: &mut Rollup| {
                scan.open_part(part)?
                    .try_for_each(|rows| self.add(rows?, buckets, &conditions, rollup))
            };
            if let Some(groups) = self.roll_up(&pieces, read)? {
                count += groups.count();
                sorter.take(&groups)?;
            }
            if count >= limit && self.is_in_time_order() {
                break;
            }
        }
        sorter.show_all()?;
        Ok(count.min(limit))
    }

    fn is_in_time_order(&self) -> bool {
        self.granularity.is_some() && self.order.first() == Some(&(0, false))
    }

    fn layout(&self, grouping: Grouping) -> Arc<Layout> {
        let aggregates = self
            .metrics
            .iter()
            .filter_map(|column| column.role.aggregate().cloned());
        Layout::new(aggregates.collect(), grouping, Granularity::All, 1)
    }

    /// Each thread takes a fixed share, so that sums of doubles come out the same every time.
    fn roll_up(
        &self,
        pieces: &[Piece<'_>],
        read: impl Fn(&Piece<'_>, &mut Rollup) -> Result<()> + Sync,
    ) -> Result<Option<Groups>> {
        let roll_up = |pieces: &[Piece<'_>], grouping| {
            let mut rollup = Rollup::new(self.layout(grouping));
            pieces
                .iter()
                .try_for_each(|piece| read(piece, &mut rollup))?;
            Ok(rollup.take_segments())
        };
        let threads = std::thread::available_parallelism()
            .map_or(1, usize::from)
            .min(pieces.len());
        // Rows that stay apart keep their stored order.
        if !self.merges || threads < 2 {
            let grouping = if self.merges {
                Grouping::ToShow
            } else {
                Grouping::Off
            };
            return roll_up(pieces, grouping)?
                .pop()
                .map(Segment::into_groups)
                .transpose();
        }
        let mut shares = vec![(0, Vec::new()); threads];
        for piece in pieces {
            if let Some((rows, share)) = shares.iter_mut().min_by_key(|(rows, _)| *rows) {
                *rows += piece.0.rows.max(1);
                share.push(piece.clone());
            }
        }
        let rolled_up = parallel_map(shares, threads, |(_, share)| {
            roll_up(&share, Grouping::ToStore)
        })?;
        let segments = rolled_up.into_iter().flatten();
        Segment::regroup(segments.collect(), &self.layout(Grouping::ToShow)).map(Some)
    }

    /// Takes the rows that are wanted, and lie in these buckets.
    fn add(
        &self,
        mut rows: Rows<'_>,
        buckets: &RangeInclusive<Millis>,
        conditions: &Conditions,
        rollup: &mut Rollup,
    ) -> Result<()> {
        let mut selection = all_rows(rows.times.len());
        if let Some(interval) = &self.predicate.interval {
            selection.retain(|&row| interval.contains(&rows.times[row as usize]));
        }
        self.make_buckets(&mut rows.times);
        if self.granularity.is_some() && !rows.times.iter().all(|time| buckets.contains(time)) {
            selection.retain(|&row| buckets.contains(&rows.times[row as usize]));
        }
        let tested = rows.dimensions.split_off(self.groups.len());
        if !tested.is_empty() {
            selection = conditions.select(&tested, &selection)?;
        }
        rollup.merge(&rows, &selection)
    }

    fn make_buckets(&self, mut times: &mut [Millis]) {
        if self.granularity.is_none() {
            return times.fill(0);
        }
        let is_sorted = times.is_sorted();
        while let Some(&first) = times.first() {
            let bucket = self.bucket_of(first);
            let is_in_it = |time: &Millis| *time == first || self.bucket_of(*time) == bucket;
            // Doubling the step finds the end of a short run as quickly as that of a long one.
            let mut length = 1;
            if is_sorted {
                while times.get(length).is_some_and(is_in_it) {
                    length *= 2;
                }
                length = times[..length.min(times.len())].partition_point(is_in_it);
            }
            times
                .split_off_mut(..length)
                .unwrap_or_default()
                .fill(bucket);
        }
    }

    fn bucket_of(&self, time: Millis) -> Millis {
        self.granularity
            .map_or(0, |granularity| granularity.start_in(time, self.zone))
    }

    fn span_of(&self, part: &FilePart) -> Span {
        let buckets = match &part.times {
            _ if self.granularity.is_none() => 0..=0,
            Some(times) => self.bucket_of(*times.start())..=self.bucket_of(*times.end()),
            None => Millis::MIN..=Millis::MAX,
        };
        Span {
            buckets,
            rows: part.rows,
        }
    }
}

/// Puts groups in the query's order, and holds no more of them than that takes.
struct Sorter<'a> {
    query: &'a Query,
    rows: Vec<Row>,
    /// How many more are to be shown.
    wanted: usize,
    show: &'a mut dyn FnMut(Row) -> Result<()>,
}

impl Sorter<'_> {
    /// Their times are later than those of all groups before.
    fn take(&mut self, groups: &Groups) -> Result<()> {
        let query = self.query;
        let columns = [&query.time]
            .into_iter()
            .chain(&query.groups)
            .chain(&query.metrics);
        let roles: Vec<_> = columns.map(|it| &it.role).collect();
        let order = if self.wanted > 0 {
            groups.by_time()
        } else {
            Vec::new()
        };
        let mut rest = &order[..];
        while self.wanted > 0 && !rest.is_empty() {
            let batch = groups.next_batch(&mut rest, usize::MAX);
            let quantiles: Vec<_> = (query.quantiles.iter())
                .map(|it| groups.quantiles(batch, it.metric, it.rank))
                .collect();
            for (index, mut row) in shown::rows(groups, batch, &roles).into_iter().enumerate() {
                let metrics = &row[1 + query.groups.len()..];
                let ratios = query
                    .ratios
                    .iter()
                    .map(|(_, [above, below])| shown::ratio(&metrics[*above], &metrics[*below]));
                row.extend(Vec::from_iter(ratios));
                row.extend(
                    quantiles
                        .iter()
                        .map(|it| Value::from(it.cell(index)).into_owned()),
                );
                if query.granularity.is_none() {
                    row.remove(0);
                }
                self.push(row)?;
            }
        }
        Ok(())
    }

    fn push(&mut self, row: Row) -> Result<()> {
        if self.query.is_in_time_order() && self.rows.last().is_some_and(|last| last[0] != row[0]) {
            self.show_all()?;
        }
        self.rows.push(row);
        if self.rows.len() > self.wanted.saturating_mul(2).max(MIN_UNSORTED_ROWS) {
            self.keep_first();
        }
        Ok(())
    }

    fn show_all(&mut self) -> Result<()> {
        self.keep_first();
        self.wanted -= self.rows.len();
        self.rows.drain(..).try_for_each(&mut *self.show)
    }

    fn keep_first(&mut self) {
        self.rows.sort_by(|a, b| {
            let mut orders =
                self.query.order.iter().map(|&(index, is_descending)| {
                    shown::compare(&a[index], &b[index], is_descending)
                });
            orders
                .find(|order| order.is_ne())
                .unwrap_or(std::cmp::Ordering::Equal)
        });
        self.rows.truncate(self.wanted);
    }
}
