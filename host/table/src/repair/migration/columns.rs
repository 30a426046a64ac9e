//! Which stored columns give each new one, and how their values are widened.

use hydrant_base::error::{Error, Result};
use hydrant_engine::{ColumnRequest, ColumnType, Role, Rows};
use hydrant_values::columns;
use hydrant_values::value::{Cell, Value};

use crate::data::rewrite::Shape;
use crate::{Column, Schema, Snapshot};

#[derive(Clone)]
pub struct ColumnChange {
    pub name: String,
    /// `None` if it is new, and so null in the stored rows.
    pub from: Option<Role>,
    /// `None` if it is dropped.
    pub to: Option<Role>,
}

pub struct Conversion {
    pub schema: Schema,
    pub changes: Vec<ColumnChange>,
    /// By stored name: the old columns that a new one comes from. Discovery may have made one for each type.
    origins: Vec<(String, Vec<String>)>,
}

impl Conversion {
    pub fn new(
        snapshot: &Snapshot,
        stored: &Shape,
        wanted: &[ColumnRequest],
        keeps: &dyn Fn(&Column) -> bool,
    ) -> Result<Self> {
        let (mut schema, mut changes, mut origins) =
            (Schema::of(snapshot)?, Vec::new(), Vec::new());
        for column in &stored.columns {
            let to = match wanted.iter().find(|it| it.name == column.name) {
                Some(wanted) => Some(&wanted.role),
                None => keeps(column).then_some(&column.role),
            };
            if let Some(to) = to.filter(|to| !can_become(&column.role, to)) {
                return Err(Error::usage(format!(
                    "\"{}\" is a {} in the table, and its rows cannot give a {to}; give the new column another name",
                    column.name, column.role
                )));
            }
            if to != Some(&column.role) {
                schema.remove(column);
                changes.push(ColumnChange {
                    name: column.name.clone(),
                    from: Some(column.role.clone()),
                    to: to.cloned(),
                });
            }
        }
        for (request, column) in wanted.iter().zip(schema.bind_all(wanted)?) {
            let namesakes = stored.columns.iter().filter(|it| it.name == request.name);
            let old_names = Vec::from_iter(namesakes.map(|it| it.stored_name.clone()));
            if old_names.is_empty() {
                changes.push(ColumnChange {
                    name: column.name,
                    from: None,
                    to: Some(column.role),
                });
            }
            origins.push((column.stored_name, old_names));
        }
        Ok(Self {
            schema,
            changes,
            origins,
        })
    }

    /// Turns rows of the stored shape into rows of the written one.
    pub fn apply(&self, rows: &mut Rows<'static>, stored: &Shape, written: &Shape) -> Result<()> {
        let row_count = rows.times.len();
        let dimension = |column: &Column| {
            let origins = self.origins_of(column, stored.dimensions());
            let origins =
                Vec::from_iter(origins.map(|(index, old)| (&rows.dimensions[index], old)));
            converted(&origins, column, row_count)
        };
        let metric = |column: &Column| {
            let Some((index, old)) = self.origins_of(column, stored.metrics()).next() else {
                return Ok(vec![columns::Column::Absent; 1 + column.helpers.len()]);
            };
            let mut state = rows.metrics[index].clone();
            state[0] = converted(&[(&state[0], old)], column, row_count)?;
            Ok(state)
        };
        let dimensions = written
            .dimensions()
            .iter()
            .map(dimension)
            .collect::<Result<_>>()?;
        rows.metrics = written
            .metrics()
            .iter()
            .map(metric)
            .collect::<Result<_>>()?;
        rows.dimensions = dimensions;
        Ok(())
    }

    /// Each with its index among the old columns.
    fn origins_of<'c>(
        &'c self,
        new: &'c Column,
        old: &'c [Column],
    ) -> impl Iterator<Item = (usize, &'c Column)> {
        let declared = self
            .origins
            .iter()
            .find(|(name, _)| *name == new.stored_name);
        let names = declared.map_or(std::slice::from_ref(&new.stored_name), |(_, names)| names);
        old.iter()
            .enumerate()
            .filter(|(_, column)| names.contains(&column.stored_name))
    }
}

/// Whether every value and every merge so far means the same afterwards.
fn can_become(old: &Role, new: &Role) -> bool {
    use ColumnType::{Double, Float, Json, Long, String};
    match (old, new) {
        _ if old == new => true,
        (Role::Dimension(old), Role::Dimension(new)) => {
            matches!((old, new), (Long | Float, Double) | (_, String | Json))
        }
        (Role::Metric(old), Role::Metric(new)) => {
            let widened = ["long", "float"]
                .iter()
                .find_map(|prefix| old.stored_name().strip_prefix(prefix));
            widened.is_some() && widened == new.stored_name().strip_prefix("double")
        }
        _ => false,
    }
}

/// In each row, the first of the old columns that has a value.
fn converted(
    origins: &[(&columns::Column<'static>, &Column)],
    new: &Column,
    row_count: usize,
) -> Result<columns::Column<'static>> {
    match origins {
        [] => return Ok(columns::Column::Absent),
        [(cells, old)] if old.role == new.role => return Ok((*cells).clone()),
        _ => {}
    }
    let values = (0..row_count).map(|row| {
        let mut cells = origins.iter().map(|(cells, old)| (cells.cell(row), *old));
        cells
            .find(|(cell, _)| *cell != Cell::Null)
            .map_or(Ok(Value::Null), |(cell, old)| widened(cell, old, new))
    });
    Ok(new.cells_of(values.collect::<Result<_>>()?))
}

fn widened(cell: Cell<'_>, old: &Column, new: &Column) -> Result<Value<'static>> {
    let cell = match cell {
        // As it was spelt, so that it is one key with the records that come from now on.
        Cell::Double(number) if old.role == Role::Dimension(ColumnType::Float) => {
            Cell::Double((number as f32).to_string().parse().unwrap_or(number))
        }
        other => other,
    };
    Ok(match (&new.role, cell) {
        _ if old.role == new.role => Value::from(cell).into_owned(),
        (Role::Dimension(ColumnType::Json), _) => Value::Text(cell.to_json().into()),
        (Role::Dimension(ColumnType::String), _) => {
            Value::Text(cell.text().unwrap_or_default().into_owned().into())
        }
        (Role::Dimension(_), Cell::Long(number)) if (number as f64) as i128 != number.into() => {
            return Err(Error::usage(format!(
                "\"{}\" holds {number}, which a double cannot; make it a string",
                new.name
            )));
        }
        (_, Cell::Long(number)) => Value::Double(number as f64),
        _ => Value::from(cell).into_owned(),
    })
}
