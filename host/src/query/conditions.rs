//! A query's `--where` conditions, as a filter like a spec's.

use hydrant_base::error::{Error, Result};
use hydrant_table::{Column, Predicate};
use hydrant_values::columns;
use hydrant_values::filter::{Condition, Filter, Test};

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
        let selected = self.filter.select(&Vec::from_iter(columns), rows);
        let mut selected =
            selected.map_err(|_| Error::failed("--where: its results are too large"))?;
        match selected.failures.pop_first() {
            Some((_, problem)) => Err(Error::failed(problem).at("--where")),
            None => Ok(selected.rows),
        }
    }
}
