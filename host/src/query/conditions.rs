//! `--where` and `--interval`: as a predicate, and as a filter like a spec's.

use hydrant_base::error::{Error, Result};
use hydrant_engine::{ColumnType, Role};
use hydrant_table::{Column, Definition, Predicate, Snapshot};
use hydrant_values::columns;
use hydrant_values::filter::{Condition, Filter, Test};
use hydrant_values::time::{self, Zone};
use hydrant_values::value::Value;

use super::find;
use crate::stored_fields::passing;

pub struct Conditions {
    /// Those that must be scanned for the filter.
    pub columns: Vec<Column>,
    filter: Filter,
}

impl Conditions {
    pub fn new(predicate: &Predicate) -> Self {
        let (mut columns, mut all) = (Vec::new(), Vec::new());
        for (column, values) in &predicate.conditions {
            let texts = values
                .iter()
                .filter_map(|value| Some(value.cell().text()?.into_owned()));
            let test = Test::OneOf {
                texts: texts.collect(),
                has_null: false,
            };
            // A list matches by any of its items, and by the text that shows it.
            let first = columns.len();
            columns.push(Column {
                helpers: Vec::new(),
                ..column.clone()
            });
            if !column.helpers.is_empty() {
                columns.push(column.clone());
            }
            all.push(Condition::Any(
                (first..columns.len())
                    .map(|index| Condition::Field(index.into(), test.clone()))
                    .collect(),
            ));
        }
        let names = columns.iter().map(|column| column.name.clone()).collect();
        Self {
            columns,
            filter: Filter {
                names,
                root: Condition::All(all),
            },
        }
    }

    pub fn select(&self, columns: &[columns::Column<'_>], rows: &[u32]) -> Result<Vec<u32>> {
        passing(&self.filter, columns, rows).map_err(|error| error.at("--where"))
    }
}

pub fn predicate(
    texts: &[String],
    interval: Option<&str>,
    zone: Option<Zone>,
    snapshot: &Snapshot,
) -> Result<Predicate> {
    let zone = zone_or_own(zone, &snapshot.definition()?);
    let mut dimensions = snapshot.columns()?;
    dimensions.retain(|column| matches!(column.role, Role::Dimension(_)));
    let interval = interval.map(|text| {
        time::parse_interval_in(text, zone)
            .ok_or_else(|| Error::usage(format!("--interval: {text} is no interval in {zone}")))
    });
    Ok(Predicate {
        interval: interval.transpose()?,
        conditions: conditions(texts, &dimensions).map_err(|error| error.at("--where"))?,
    })
}

pub fn zone_or_own(given: Option<Zone>, definition: &Definition) -> Zone {
    let own = definition
        .query_granularity
        .zone()
        .or(definition.segment_granularity.zone());
    given.or(own).unwrap_or(Zone::UTC)
}

/// Those on one column are alternatives.
fn conditions(
    texts: &[String],
    dimensions: &[Column],
) -> Result<Vec<(Column, Vec<Value<'static>>)>> {
    let mut conditions: Vec<(Column, Vec<_>)> = Vec::new();
    for text in texts {
        let (name, given) = text
            .split_once('=')
            .ok_or_else(|| Error::usage(format!("\"{text}\" is not COLUMN=VALUE")))?;
        let column = &dimensions[find(dimensions, name, "dimension")?];
        let value = match column.role {
            Role::Dimension(ColumnType::Long) => given.parse().ok().map(Value::Long),
            Role::Dimension(ColumnType::Double) => given.parse().ok().map(Value::Double),
            Role::Dimension(ColumnType::Float) => given
                .parse()
                .ok()
                .map(|float: f32| Value::Double(float.into())),
            _ => Some(Value::Text(given.to_owned().into())),
        };
        let value = value.ok_or_else(|| {
            Error::usage(format!(
                "\"{given}\" does not fit \"{name}\", a {}",
                column.role
            ))
        })?;
        match conditions.iter_mut().find(|(known, _)| known == column) {
            Some((_, values)) => values.push(value),
            None => conditions.push((column.clone(), vec![value])),
        }
    }
    Ok(conditions)
}
