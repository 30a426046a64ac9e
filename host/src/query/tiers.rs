//! Says when a query asks for more detail than old rows have kept.

use std::collections::BTreeSet;
use std::ops::Range;

use hydrant_table::{Add, Definition, Detail};
use hydrant_values::time::{Millis, STORABLE, to_iso};

use super::Query;

/// What the query wants and the files that it covers lack.
#[derive(Default)]
pub struct LackingDetail {
    losses: BTreeSet<String>,
    /// The end of the newest of those rows.
    until: Option<Millis>,
}

impl LackingDetail {
    pub fn note(&mut self, query: &Query, definition: &Definition, file: &Add) {
        let detail = file.detail();
        if detail == Detail::default() {
            return;
        }
        let Some(times) = file.times() else {
            return;
        };
        let (first, last) = (
            detail.bucket(definition, *times.start()),
            detail.bucket(definition, *times.end()),
        );
        let interval = query.predicate.interval.clone().unwrap_or(STORABLE);
        if interval.end <= first.start || last.end <= interval.start {
            return;
        }
        let length = |bucket: &Range<Millis>| bucket.end.abs_diff(bucket.start);
        let is_finer = query
            .granularity
            .is_some_and(|it| length(&it.bucket(first.start)) < length(&first));
        let cuts = |end: Millis| {
            (first.start..last.end).contains(&end) && detail.bucket(definition, end).start != end
        };
        let coarser = detail
            .query_granularity
            .filter(|_| is_finer || cuts(interval.start) || cuts(interval.end));
        let tested = query.predicate.conditions.iter().map(|(column, _)| column);
        let dropped = query
            .groups
            .iter()
            .chain(tested)
            .filter(|it| detail.drop_dimensions.contains(&it.name));
        let coarser = coarser.map(|it| format!("times are by {it}"));
        for loss in dropped
            .map(|it| format!("\"{}\" is null", it.name))
            .chain(coarser)
        {
            self.losses.insert(loss);
            self.until = self.until.max(Some(last.end.min(STORABLE.end - 1)));
        }
    }

    pub fn warn(self) {
        if let Some(until) = self.until {
            let losses = Vec::from_iter(self.losses).join(", and ");
            tracing::warn!(
                "rows before {} are in a tier with less detail than was asked for: {losses}",
                to_iso(until)
            );
        }
    }
}
