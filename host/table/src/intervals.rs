//! Fits a replace's intervals to what the table holds, before any record is read.
//!
//! Druid widens an interval to whole segments. That is harmless in an empty segment. In any other it would remove
//! rows that the user did not name, or add them again, so there the interval stays as it was given.

use std::ops::Range;

use super::Table;
use super::actions::Add;
use super::replace::{overlap, time_column, times_of};
use hydrant_base::error::{Error, Result};
use hydrant_spec::{Job, WriteMode, joined};
use hydrant_transform::key;
use hydrant_values::time::{Granularity, Millis, STORABLE, to_iso};

impl Table {
    /// Settles which records a replace takes, and which stored rows it removes. Changes nothing in the table.
    pub fn fit_intervals(&self, job: &mut Job) -> Result<()> {
        if job.mode != WriteMode::Replace || job.replace.intervals.is_empty() {
            return Ok(());
        }
        let files = self
            .awaited_snapshot()?
            .map(|snapshot| self.live_files(&snapshot))
            .transpose()?
            .unwrap_or_default();
        let (mut removed, mut taken, mut widened) = (Vec::new(), Vec::new(), Vec::new());
        for given in job
            .replace
            .intervals
            .iter()
            .filter(|given| overlap(given, &STORABLE))
        {
            let first = self.fit_edge(job, &files, given, given.start.max(STORABLE.start))?;
            let last = self.fit_edge(job, &files, given, given.end.min(STORABLE.end) - 1)?;
            let (exact, wide) = (
                first.exact.start..last.exact.end,
                first.wide.start..last.wide.end,
            );
            widened.extend([wide.start..exact.start, exact.end..wide.end]);
            removed.push(exact);
            taken.push(wide);
        }
        if !taken.is_empty() {
            (job.replace.intervals, job.replace.widened) = (joined(removed), widened);
            job.schema.grain.intervals = joined(taken);
        }
        Ok(())
    }

    /// `time` is the first or the last instant of the interval.
    fn fit_edge(
        &self,
        job: &Job,
        files: &[Add],
        given: &Range<Millis>,
        time: Millis,
    ) -> Result<Edge> {
        let grain = &job.schema.grain;
        let (segment, bucket) = (grain.segment.bucket(time), grain.query.bucket(time));
        let bucket = bucket.start.max(segment.start)..bucket.end.min(segment.end);
        let is_named = job
            .replace
            .intervals
            .iter()
            .any(|it| it.start <= bucket.start && bucket.end <= it.end);
        // A row stands for its whole bucket, and cannot be split.
        let cuts_rows =
            !is_named && self.has_rows_within(files, &(bucket.start..bucket.start + 1))?;
        if cuts_rows && !job.replace.is_confirmed() {
            let [given, bucket] =
                [given, &bucket].map(|it| format!("{}/{}", to_iso(it.start), to_iso(it.end)));
            let problem = format!(
                "nothing was changed, because the interval {given} cuts through stored rows, which are rolled up over \
                 {bucket}; widen it to whole buckets of the queryGranularity, or add --yes to replace those whole"
            );
            return Err(Error::usage(problem).at(self.location()));
        }
        // The segment of all time is never widened, and its rows start no earlier than their interval.
        if grain.segment == Granularity::All {
            let exact = if cuts_rows { bucket } else { time..time + 1 };
            return Ok(Edge {
                wide: exact.clone(),
                exact,
            });
        }
        let wide = if self.has_rows_within(files, &segment)? {
            bucket.clone()
        } else {
            segment
        };
        Ok(Edge {
            exact: bucket,
            wide,
        })
    }

    fn has_rows_within(&self, files: &[Add], times: &Range<Millis>) -> Result<bool> {
        for file in files.iter().filter(|file| overlap(&times_of(file), times)) {
            let mut is_found = file
                .times()
                .is_some_and(|held| times.contains(held.start()));
            if !is_found {
                self.read_rows(file, &[time_column()], |row| {
                    is_found |= times.contains(&key::time(&row.key))
                })?;
            }
            if is_found {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

/// How far an interval reaches around one of its ends.
struct Edge {
    /// For the stored rows that are removed.
    exact: Range<Millis>,
    /// For the records that are taken.
    wide: Range<Millis>,
}
