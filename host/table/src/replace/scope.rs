//! Which part of the table a replace takes.

use std::collections::BTreeSet;
use std::ops::Range;

use hydrant_values::time::{Granularity, Millis, STORABLE};

use super::Replace;
use crate::segments::{overlap, segments_of, times_of};
use crate::{Add, DataFile};

pub struct Scope<'a> {
    pub granularity: Granularity,
    /// The segments that the new files lie in.
    pub written: BTreeSet<Millis>,
    /// All time, if none are given.
    pub intervals: &'a [Range<Millis>],
    /// Whether segments without new rows are replaced too.
    takes_all_segments: bool,
}

impl<'a> Scope<'a> {
    pub fn new(request: &Replace<'a>, granularity: Granularity, new_files: &[DataFile]) -> Self {
        let has_intervals = !request.intervals.is_empty();
        Self {
            granularity,
            written: new_files.iter().map(|file| file.segment).collect(),
            intervals: if has_intervals {
                request.intervals
            } else {
                &[STORABLE]
            },
            takes_all_segments: request.drops_existing && has_intervals,
        }
    }

    /// A segment of the scope that a file may have rows in, and whether it lies in no other.
    pub fn segment_of(&self, file: &Add) -> Option<(Millis, bool)> {
        let (first, last) =
            segments_of(file, self.granularity).unwrap_or((STORABLE.start, STORABLE.end - 1));
        let span = first..self.granularity.bucket(last).end;
        let written = self.written.range(first..=last.max(first)).next().copied();
        let is_dropped =
            self.takes_all_segments && self.intervals.iter().any(|it| overlap(it, &span));
        written
            .or(is_dropped.then_some(first))
            .map(|segment| (segment, first == last))
    }

    /// Whether a file may have rows within the intervals.
    pub fn may_reach(&self, file: &Add) -> bool {
        self.intervals
            .iter()
            .any(|interval| overlap(interval, &times_of(file)))
    }

    pub fn holds(&self, times: &Range<Millis>) -> bool {
        self.intervals
            .iter()
            .any(|interval| interval.start <= times.start && times.end <= interval.end)
    }

    pub fn holds_time(&self, time: Millis) -> bool {
        self.intervals
            .iter()
            .any(|interval| interval.contains(&time))
    }
}
