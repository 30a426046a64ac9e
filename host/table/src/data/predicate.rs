//! Which rows a scan is after, so that files and row groups without any can be skipped.

use std::ops::Range;

use hydrant_values::time::Millis;
use hydrant_values::value::Value;

use super::Statistics;
use crate::Column;

/// It only skips. The rows that a scan gives must still be filtered.
#[derive(Default)]
pub struct Predicate {
    pub interval: Option<Range<Millis>>,
    /// A row must have one of each column's values.
    pub conditions: Vec<(Column, Vec<Value<'static>>)>,
}

impl Predicate {
    pub const ALL: &Self = &Self {
        interval: None,
        conditions: Vec::new(),
    };

    /// False only if none of the rows that these statistics describe is wanted.
    pub(super) fn may_match(&self, statistics: &Statistics) -> bool {
        if let (Some(wanted), Some(held)) = (&self.interval, statistics.times())
            && (*held.end() < wanted.start || *held.start() >= wanted.end)
        {
            return false;
        }
        // Statistics say nothing of the items of lists.
        self.conditions.iter().all(|(column, values)| {
            !column.helpers.is_empty()
                || values
                    .iter()
                    .any(|value| statistics.may_hold(column, value.cell()))
        })
    }
}
