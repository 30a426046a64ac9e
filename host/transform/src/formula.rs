//! Evaluates an expression on a batch, with the numbers in its cells read as the input spells them.

use std::sync::Arc;

use hydrant_formats::Numerals;
use hydrant_values::columns::{ByRow, Column, Failures, TooLarge};
use hydrant_values::expr::Expression;
use hydrant_values::value::{Cell, Value, parse_double};

use crate::inputs::{Bound, Inputs};
use crate::notices::quoted;
use crate::numbers::with_point;

pub struct Formula {
    pub bound: Bound<Arc<Expression>>,
    /// The names whose values end up in a stored number.
    pub numbers: Vec<String>,
}

impl Formula {
    pub fn evaluate<'a>(
        &'a self,
        inputs: &Inputs<'a>,
        rows: &[u32],
    ) -> Result<(Column<'a>, Failures), TooLarge> {
        let (expression, columns) = (&self.bound.inner, self.bound.columns(inputs));
        let (numerals, row_count) = (inputs.numerals(), inputs.row_count());
        if numerals == Numerals::DecimalPoint
            || (numerals == Numerals::Undeclared && self.numbers.is_empty())
        {
            return expression.evaluate_to_column(&columns, rows, row_count);
        }
        let mut failures = Failures::new();
        let read = |(column, name): (&'a Column<'a>, &String)| {
            let is_number = self.numbers.contains(name);
            let value = |row: u32| {
                let cell = column.cell(row as usize);
                match number_in(cell, numerals, is_number) {
                    Ok(number) => number.map_or_else(|| cell.into(), Value::Double),
                    Err(problem) => {
                        failures.insert(row, format!("{} {problem}", quoted(cell)));
                        Value::Null
                    }
                }
            };
            ByRow::of(rows, value).into_column()
        };
        let columns = Vec::from_iter(columns.into_iter().zip(&expression.names).map(read));
        let rows = Vec::from_iter(rows.iter().copied().filter(|it| !failures.contains_key(it)));
        let (results, others) =
            expression.evaluate_to_column(&Vec::from_iter(&columns), &rows, row_count)?;
        failures.extend(others);
        Ok((results.into_owned(), failures))
    }
}

/// Arithmetic would find no number in `2,5`, and the wrong one in `1.500`. `None` leaves the cell as it is.
fn number_in(
    cell: Cell<'_>,
    numerals: Numerals,
    is_number: bool,
) -> Result<Option<f64>, &'static str> {
    let Cell::Text(text) = cell else {
        return Ok(None);
    };
    // Where it is not known to be a number, a text with points alone may be an address or a version.
    if !(text.contains(',') || (is_number && text.contains('.'))) {
        return Ok(None);
    }
    match with_point(text, numerals) {
        Ok(text) if numerals == Numerals::DecimalComma => Ok(parse_double(&text)),
        Err(problem) if is_number && !text.contains(char::is_alphabetic) => Err(problem),
        _ => Ok(None),
    }
}
