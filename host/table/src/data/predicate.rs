//! Which rows a scan is after, so that files and row groups without any can be skipped.

use std::ops::Range;

use hydrant_engine::Rows;
use hydrant_values::columns::{self, all_rows};
use hydrant_values::time::Millis;
use hydrant_values::value::{Cell, Value};

use super::Statistics;
use crate::Column;

/// A scan only skips by it. The rows that it gives must still be filtered.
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

    /// The wanted rows of a batch, whose dimensions are these.
    pub(crate) fn select(&self, rows: &Rows<'_>, dimensions: &[Column]) -> Vec<u32> {
        let mut selected = all_rows(rows.times.len());
        if let Some(interval) = &self.interval {
            selected.retain(|&row| interval.contains(&rows.times[row as usize]));
        }
        for (column, values) in &self.conditions {
            let index = dimensions
                .iter()
                .position(|it| it.stored_name == column.stored_name);
            let cells = index.map_or(&columns::Column::Absent, |index| &rows.dimensions[index]);
            let is_wanted = |cell: Cell<'_>| values.iter().any(|value| value.cell() == cell);
            // A list matches by the text that shows it, and by any of its items.
            selected.retain(|&row| match cells.cell(row as usize) {
                list @ Cell::Nested(text) => {
                    is_wanted(Cell::Text(text))
                        || list.items().iter().flatten().any(|it| is_wanted(it.cell()))
                }
                cell => is_wanted(cell),
            });
        }
        selected
    }

    /// False only if none of the rows that these statistics describe is wanted.
    pub(crate) fn may_match(&self, statistics: &Statistics) -> bool {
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
