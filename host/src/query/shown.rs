//! Rolled-up rows as the values that are shown.

use hydrant_base::error::Result;
use hydrant_engine::{Groups, Role, Rollup, StoredType};
use hydrant_values::columns::all_rows;
use hydrant_values::value::{Cell, Value};

/// Empties the roll-up. `roles` are those of the time, the dimensions and the metrics, and so are each row's values.
pub fn for_each_row(
    rollup: &mut Rollup,
    roles: &[&Role],
    mut visit: impl FnMut(Vec<Value<'static>>),
) -> Result<()> {
    for segment in rollup.take_segments() {
        let groups = segment.into_groups()?;
        let mut rest = &all_rows(groups.count())[..];
        while !rest.is_empty() {
            rows(&groups, groups.next_batch(&mut rest, usize::MAX), roles)
                .into_iter()
                .for_each(&mut visit);
        }
    }
    Ok(())
}

/// The same for one batch of groups.
fn rows(groups: &Groups, batch: &[u32], roles: &[&Role]) -> Vec<Vec<Value<'static>>> {
    let types: Vec<_> = roles[1..].iter().map(|role| role.stored_type()).collect();
    let dimensions = roles
        .iter()
        .filter(|role| matches!(role, Role::Dimension(_)));
    let rows = groups.finished_rows(batch, &types[..dimensions.count()]);
    let row = |(row, time): (usize, &i64)| {
        let columns = rows.dimensions.iter().chain(rows.metrics.iter().flatten());
        let values = columns
            .zip(&types)
            .map(|(column, stored_type)| value(column.cell(row), *stored_type));
        [Value::Long(*time)].into_iter().chain(values).collect()
    };
    rows.times.iter().enumerate().map(row).collect()
}

pub fn value(cell: Cell<'_>, stored_type: StoredType) -> Value<'static> {
    match cell {
        Cell::Double(number) if stored_type == StoredType::Float => {
            Value::Double((number as f32).into())
        }
        Cell::Nested(json) => Value::Text(json.to_owned().into()),
        cell => Value::from(cell).into_owned(),
    }
}

/// A sum may pass 64 bits.
pub fn integer(value: &Value<'_>) -> Option<i128> {
    match value {
        Value::Long(number) => Some((*number).into()),
        Value::Huge(digits) => digits.parse().ok(),
        _ => None,
    }
}

/// The double with the fewest digits that gives the same float.
pub fn shortest_float(number: f64) -> f64 {
    (number as f32).to_string().parse().unwrap_or(f64::NAN)
}
