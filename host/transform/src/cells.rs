//! Converts the selected rows of a column to another type.

use hydrant_formats::Numerals;
use hydrant_values::columns::{Column, Mixed, numbers};
use hydrant_values::value::{Cell, Value};

use crate::numbers::Coerced;
use crate::selection::CellErrors;

/// Some rows of a column, on their way into a dimension or a metric.
#[derive(Clone, Copy)]
pub struct Cells<'r, 'a> {
    pub column: &'a Column<'a>,
    pub rows: &'r [u32],
    pub row_count: usize,
    pub numerals: Numerals,
}

/// In each result, the other rows are null.
impl<'a> Cells<'_, 'a> {
    /// `convert` sees no nulls.
    pub fn map(self, convert: impl Fn(Cell<'a>) -> Value<'a>) -> Column<'a> {
        let mut values = Mixed::nulls("", self.row_count);
        for row in self.rows.iter().map(|&row| row as usize) {
            match self.column.cell(row) {
                Cell::Null => {}
                cell => values.set(row, convert(cell)),
            }
        }
        Column::Mixed(values)
    }

    /// A cell that cannot be converted is an error in the column `name`. Short integers take a way of their own.
    #[inline(always)]
    pub fn longs(
        self,
        name: &str,
        errors: &mut CellErrors,
        convert: impl Fn(Cell<'_>) -> Coerced<i64>,
    ) -> Column<'static> {
        let mixed = if let Column::Mixed(mixed) = self.column {
            Some(mixed)
        } else {
            None
        };
        if self.rows.len() == self.row_count
            && let Some(longs) = mixed.and_then(Mixed::short_integers)
        {
            return Column::Longs(longs.into());
        }
        let long = |&row: &u32| {
            let short = mixed.and_then(|mixed| mixed.short_integer(row as usize));
            (
                row as usize,
                short.or_else(|| self.convert(row, name, errors, &convert)),
            )
        };
        Column::Longs(numbers(self.row_count, self.rows.iter().map(long)))
    }

    #[inline(always)]
    pub fn doubles(
        self,
        name: &str,
        errors: &mut CellErrors,
        convert: impl Fn(Cell<'_>) -> Coerced<f64>,
    ) -> Column<'static> {
        let double = |&row: &u32| (row as usize, self.convert(row, name, errors, &convert));
        Column::Doubles(numbers(self.row_count, self.rows.iter().map(double)))
    }

    #[inline(never)]
    fn convert<T>(
        &self,
        row: u32,
        name: &str,
        errors: &mut CellErrors,
        convert: impl Fn(Cell<'_>) -> Coerced<T>,
    ) -> Option<T> {
        let cell = self.column.cell(row as usize);
        convert(cell).unwrap_or_else(|problem| errors.note_value(row, name, cell, problem))
    }
}
