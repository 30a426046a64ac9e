//! Runs an expression or a filter on a batch, with the numbers in its cells read as the input spells them.

use std::sync::Arc;

use hydrant_formats::Numerals;
use hydrant_values::columns::{ByRow, Column, Failures, TooLarge};
use hydrant_values::expr::Expression;
use hydrant_values::filter::{Filter, Selected};
use hydrant_values::value::{Cell, Value, parse_double};

use crate::inputs::{Input, Inputs};
use crate::notices::quoted;
use crate::numbers::with_point;

/// An expression or a filter, with an input for each of its names.
pub struct Bound<T> {
    pub inner: T,
    pub inputs: Vec<Input>,
    /// The indices of the names that are known to be numbers.
    pub numbers: Vec<usize>,
}

/// Its columns, where the input does not spell numbers as expressions do.
struct Respelt<'a> {
    columns: Vec<Column<'a>>,
    /// Those without a failure.
    rows: Vec<u32>,
    failures: Failures,
}

impl<T> Bound<T> {
    fn columns<'a>(&self, inputs: &Inputs<'a>) -> Vec<&'a Column<'a>> {
        Vec::from_iter(self.inputs.iter().map(|input| inputs.column(*input)))
    }

    /// With `takes_commas`, a text such as `2,5` is a number in any column.
    fn respelt<'a>(
        &self,
        inputs: &Inputs<'a>,
        rows: &[u32],
        takes_commas: bool,
    ) -> Option<Respelt<'a>> {
        let numerals = inputs.numerals();
        if numerals == Numerals::DecimalPoint || (self.numbers.is_empty() && !takes_commas) {
            return None;
        }
        let mut failures = Failures::new();
        let respell = |(index, column): (usize, &'a Column<'a>)| {
            let is_number = self.numbers.contains(&index);
            let value = |row: u32| match column.cell(row as usize) {
                // A text with points alone may as well be an address or a version.
                Cell::Text(text) if is_number || (takes_commas && text.contains(',')) => {
                    match with_point(text.trim(), numerals) {
                        Ok(spelt)
                            if spelt != text.trim()
                                && let Some(number) = parse_double(&spelt) =>
                        {
                            Value::Double(number)
                        }
                        Err(problem) if is_number && !text.contains(char::is_alphabetic) => {
                            failures.insert(row, format!("{} {problem}", quoted(Cell::Text(text))));
                            Value::Null
                        }
                        _ => Value::Text(text.into()),
                    }
                }
                cell => cell.into(),
            };
            ByRow::of(rows, value).into_column()
        };
        let columns = Vec::from_iter(self.columns(inputs).into_iter().enumerate().map(respell));
        let rows = Vec::from_iter(rows.iter().copied().filter(|it| !failures.contains_key(it)));
        Some(Respelt {
            columns,
            rows,
            failures,
        })
    }
}

impl Bound<Filter> {
    pub fn select(&self, inputs: &Inputs<'_>, rows: &[u32]) -> Result<Selected, TooLarge> {
        let Some(respelt) = self.respelt(inputs, rows, false) else {
            return self.inner.select(&self.columns(inputs), rows);
        };
        let mut selected = self
            .inner
            .select(&Vec::from_iter(&respelt.columns), &respelt.rows)?;
        selected.failures.extend(respelt.failures);
        Ok(selected)
    }
}

impl Bound<Arc<Expression>> {
    pub fn evaluate<'a>(
        &'a self,
        inputs: &Inputs<'a>,
        rows: &[u32],
    ) -> Result<(Column<'a>, Failures), TooLarge> {
        let (takes_commas, row_count) = (
            inputs.numerals() == Numerals::DecimalComma,
            inputs.row_count(),
        );
        let Some(respelt) = self.respelt(inputs, rows, takes_commas) else {
            return self
                .inner
                .evaluate_to_column(&self.columns(inputs), rows, row_count);
        };
        let columns = Vec::from_iter(&respelt.columns);
        let (results, mut failures) =
            self.inner
                .evaluate_to_column(&columns, &respelt.rows, row_count)?;
        let results = results.into_owned();
        failures.extend(respelt.failures);
        Ok((results, failures))
    }
}
