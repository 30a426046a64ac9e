//! Stored rows as the input of an expression or a filter.

use hydrant_base::error::{Error, Result};
use hydrant_engine::Rows;
use hydrant_table::Shape;
use hydrant_values::columns::Column;
use hydrant_values::filter::Filter;

use crate::query::find;

/// For each name that is read, its index among a shape's columns.
pub struct StoredFields(Vec<usize>);

impl StoredFields {
    pub fn new(names: &[String], shape: &Shape) -> Result<Self> {
        let indices = names.iter().map(|it| find(&shape.columns, it, "column"));
        indices.collect::<Result<_>>().map(Self)
    }

    pub fn of(&self, rows: &Rows<'static>) -> Vec<Column<'static>> {
        let column = |&index: &usize| match index.checked_sub(1) {
            None => Column::Longs(rows.times.clone().into()),
            Some(index) if index < rows.dimensions.len() => rows.dimensions[index].clone(),
            Some(index) => rows.metrics[index - rows.dimensions.len()][0].clone(),
        };
        self.0.iter().map(column).collect()
    }
}

/// A stored row cannot become a reject, so a filter that fails on one fails altogether.
pub fn passing(filter: &Filter, fields: &[Column<'_>], rows: &[u32]) -> Result<Vec<u32>> {
    let selected = filter.select(&Vec::from_iter(fields), rows);
    let mut selected = selected.map_err(|_| Error::failed("its results are too large"))?;
    match selected.failures.pop_first() {
        Some((_, problem)) => Err(Error::failed(problem)),
        None => Ok(selected.rows),
    }
}
