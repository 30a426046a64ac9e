//! Converts the selected rows of a column to another type.

use arrow_array::Float64Array;
use arrow_buffer::ArrowNativeType;
use hydrant_formats::Numerals;
use hydrant_values::columns::{Column, Mixed, PlainNumbers};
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

    /// A cell that cannot be converted is an error in the column `name`. `convert` need not see plain integers.
    pub fn longs(
        self,
        name: &str,
        errors: &mut CellErrors,
        convert: impl Fn(Cell<'_>) -> Coerced<i64>,
    ) -> Column<'static> {
        let plain = match self.column {
            Column::Mixed(mixed) => mixed.plain_longs(),
            Column::Longs(longs) => PlainNumbers::of_array(longs),
            _ => PlainNumbers::new(0),
        };
        Column::Longs(self.complete(plain, name, errors, convert).into_array())
    }

    /// The same for doubles. `convert` need not see plain decimals.
    pub fn doubles(
        self,
        name: &str,
        errors: &mut CellErrors,
        convert: impl Fn(Cell<'_>) -> Coerced<f64>,
    ) -> Float64Array {
        let plain = match self.column {
            Column::Mixed(mixed) if self.numerals == Numerals::DecimalPoint => {
                mixed.plain_doubles()
            }
            Column::Mixed(mixed) if self.numerals == Numerals::Undeclared => {
                let mut plain = mixed.plain_doubles();
                for (has_number, token) in plain.has_number.iter_mut().zip(&mixed.tokens) {
                    *has_number = *has_number
                        && !self
                            .numerals
                            .may_group_with_point(&mixed.text.as_bytes()[token.range()]);
                }
                plain
            }
            Column::Doubles(doubles) => PlainNumbers::of_array(doubles),
            _ => PlainNumbers::new(0),
        };
        self.complete(plain, name, errors, convert).into_array()
    }

    /// Converts the cells that are not plain.
    fn complete<T: ArrowNativeType>(
        self,
        mut column: PlainNumbers<T>,
        name: &str,
        errors: &mut CellErrors,
        convert: impl Fn(Cell<'_>) -> Coerced<T>,
    ) -> PlainNumbers<T> {
        column.numbers.resize(self.row_count, T::default());
        column.has_number.resize(self.row_count, false);
        if self.rows.len() < self.row_count {
            let plain = std::mem::replace(&mut column.has_number, vec![false; self.row_count]);
            self.rows
                .iter()
                .for_each(|&row| column.has_number[row as usize] = plain[row as usize]);
        } else if column.is_complete() {
            return column;
        }
        for &row in self.rows {
            if !column.has_number[row as usize] {
                let cell = self.column.cell(row as usize);
                let number = convert(cell)
                    .unwrap_or_else(|problem| errors.note_value(row, name, cell, problem));
                column.set(row as usize, number);
            }
        }
        column
    }
}
