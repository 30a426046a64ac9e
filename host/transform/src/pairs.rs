//! Druid exports a first or a last value together with its time, as `{"lhs": TIME, "rhs": VALUE}`.

use hydrant_values::columns::Column;
use hydrant_values::value::{Cell, Value, members};

use crate::cells::Cells;

/// The halves of a column. A cell that is no pair is a value without a time.
pub struct Pairs<'a> {
    pub times: Column<'a>,
    pub values: Column<'a>,
}

impl<'a> Pairs<'a> {
    /// `None` if no cell is a pair.
    pub fn find(cells: Cells<'_, 'a>) -> Option<Self> {
        let is_pair = |&row: &u32| halves(cells.column.cell(row as usize)).is_some();
        cells.rows.iter().any(is_pair).then(|| Self {
            times: cells.map(|cell| halves(cell).map_or(Value::Null, |(time, _)| time)),
            values: cells.map(|cell| halves(cell).map_or(cell.into(), |(_, value)| value)),
        })
    }
}

fn halves(cell: Cell<'_>) -> Option<(Value<'_>, Value<'_>)> {
    let Cell::Nested(json) = cell else {
        return None;
    };
    let mut found = Vec::from_iter(members(json).take(3));
    found.sort();
    match &found[..] {
        [(left, time), (right, value)] if left == "lhs" && right == "rhs" => {
            Some((Value::Long(time.parse().ok()?), Value::of_json(value)))
        }
        _ => None,
    }
}
