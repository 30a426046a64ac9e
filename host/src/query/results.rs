//! Turns groups into the rows of a result: it finishes their keys and metrics, and computes the formulas.

use hydrant_base::error::Result;
use hydrant_engine::{Groups, StoredType};
use hydrant_values::columns::{Column, all_rows};
use hydrant_values::value::Value;

use super::fields::map;
use super::keys::BoundKey;
use super::order::Sorter;
use super::{Query, Row, shown};
use crate::stored_fields::passing;

/// Hands the groups that pass `having` to the sorter, for as long as it wants any.
pub fn sort(
    query: &Query,
    keys: &[BoundKey<'_>],
    groups: &Groups,
    sorter: &mut Sorter<'_>,
) -> Result<()> {
    let mut order = if sorter.wants_rows() {
        groups.by_time()
    } else {
        all_rows(groups.count())
    };
    if sorter.is_newest_first() {
        order.reverse();
    }
    let mut rest = &order[..];
    while sorter.wants_rows() && !rest.is_empty() {
        let batch = groups.next_batch(&mut rest, usize::MAX);
        let (columns, mut rows) = (columns(query, keys, groups, batch)?, all_rows(batch.len()));
        if let Some((filter, slots)) = &query.having {
            let tested = slots.iter().map(|it| &columns[query.position(*it)]);
            rows = passing(filter, tested, &rows).map_err(|error| error.at("having"))?;
        }
        for index in rows {
            sorter.push(row(&columns, index as usize))?;
        }
    }
    sorter.count_unseen(rest.len());
    Ok(())
}

/// One for each position in a row.
pub fn columns(
    query: &Query,
    keys: &[BoundKey<'_>],
    groups: &Groups,
    batch: &[u32],
) -> Result<Vec<Column<'static>>> {
    let times = Vec::from_iter(batch.iter().map(|it| groups.time(*it)));
    let (mut columns, mut reader) = (vec![Column::Longs(times.into())], groups.keys(batch));
    for key in keys {
        let grouped = reader.next_dimension().to_column(key.grouped_type());
        columns.push(key.finish(grouped, batch.len())?);
    }
    for (index, metric) in query.metrics.iter().enumerate() {
        let results = groups.results(batch, index).into_owned();
        columns.push(match metric.aggregate.stored_type() {
            StoredType::Float => map(&results, &all_rows(batch.len()), |cell| {
                Ok(shown::value(cell, StoredType::Float))
            })?,
            _ => results,
        });
    }
    for formula in &query.formulas {
        let column = formula.evaluate(&|slot| &columns[query.position(slot)], batch.len())?;
        columns.push(column);
    }
    Ok(columns)
}

pub fn row(columns: &[Column<'_>], index: usize) -> Row {
    columns
        .iter()
        .map(|column| Value::from(column.cell(index)).into_owned())
        .collect()
}
