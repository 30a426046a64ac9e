//! The aggregator for any function whose state is one number, and which joins two numbers into one.

use arrow_array::types::{Float64Type, Int64Type};
use arrow_array::{Array, ArrowPrimitiveType, PrimitiveArray};
use hydrant_base::error::Result;
use hydrant_values::columns::{Column, numbers};

use super::{Aggregator, Assignment};

/// `i64` or `f64`.
pub trait Number: arrow_buffer::ArrowNativeType {
    type Arrow: ArrowPrimitiveType<Native = Self>;

    fn array<'c>(column: &'c Column<'_>) -> Option<&'c PrimitiveArray<Self::Arrow>>;
    fn column(array: PrimitiveArray<Self::Arrow>) -> Column<'static>;
}

impl Number for i64 {
    type Arrow = Int64Type;

    fn array<'c>(column: &'c Column<'_>) -> Option<&'c PrimitiveArray<Int64Type>> {
        if let Column::Longs(longs) = column {
            Some(longs)
        } else {
            None
        }
    }

    fn column(array: PrimitiveArray<Int64Type>) -> Column<'static> {
        Column::Longs(array)
    }
}

impl Number for f64 {
    type Arrow = Float64Type;

    fn array<'c>(column: &'c Column<'_>) -> Option<&'c PrimitiveArray<Float64Type>> {
        if let Column::Doubles(doubles) = column {
            Some(doubles)
        } else {
            None
        }
    }

    fn column(array: PrimitiveArray<Float64Type>) -> Column<'static> {
        Column::Doubles(array)
    }
}

/// Visits the group and the number of each row that is not null.
#[inline(always)]
pub fn for_each_number<T: Number>(
    column: &Column<'_>,
    assignments: &[Assignment],
    mut visit: impl FnMut(usize, T),
) {
    let Some(array) = T::array(column) else {
        return;
    };
    let (values, nulls) = (&array.values()[..], array.nulls());
    let Some(nulls) = nulls.filter(|it| it.null_count() > 0) else {
        for &Assignment { row, group } in assignments {
            visit(group as usize, values[row as usize]);
        }
        return;
    };
    for &Assignment { row, group } in assignments {
        if nulls.is_valid(row as usize) {
            visit(group as usize, values[row as usize]);
        }
    }
}

/// The group and the numbers, if all rows of a column without nulls go to one group. Those can be joined in a register.
pub fn one_group<'c, T: Number>(
    column: &'c Column<'_>,
    assignments: &[Assignment],
) -> Option<(usize, &'c [T])> {
    let (array, first, last) = (T::array(column)?, assignments.first()?, assignments.last()?);
    let is_next =
        |(row, it): (usize, &Assignment)| (it.row as usize == row) & (it.group == first.group);
    let is_one = first.group == last.group
        && assignments.len() == array.len()
        && array.null_count() == 0
        && assignments
            .iter()
            .enumerate()
            .fold(true, |all, it| all & is_next(it));
    is_one.then(|| (first.group as usize, &array.values()[..]))
}

/// A column with one number or null for each group.
pub fn column_of<T: Number>(
    groups: &[u32],
    number: impl Fn(usize) -> Option<T>,
) -> Column<'static> {
    let values = groups.iter().map(|&group| number(group as usize));
    T::column(numbers(groups.len(), values.enumerate()))
}

/// A group that has had only nulls is null.
pub fn reducer<T: Number>(join: impl Fn(T, T) -> T + Send + Sync + 'static) -> Box<dyn Aggregator> {
    Box::new(Reducer {
        results: Vec::new(),
        join,
    })
}

struct Reducer<T, F> {
    results: Vec<Option<T>>,
    join: F,
}

impl<T: Number, F: Fn(T, T) -> T + Send + Sync> Aggregator for Reducer<T, F> {
    fn grow(&mut self, group_count: usize) {
        self.results.resize(group_count, None);
    }

    fn merge(&mut self, state: &[Column<'_>], assignments: &[Assignment]) -> Result<()> {
        let results = &mut self.results[..];
        if let Some((group, numbers)) = one_group(&state[0], assignments) {
            results[group] = results[group]
                .into_iter()
                .chain(numbers.iter().copied())
                .reduce(&self.join);
            return Ok(());
        }
        for_each_number(
            &state[0],
            assignments,
            #[inline(always)]
            |group, new| {
                let result = &mut results[group];
                *result = Some(result.map_or(new, |held| (self.join)(held, new)));
            },
        );
        Ok(())
    }

    fn state(&self, groups: &[u32]) -> Vec<Column<'_>> {
        vec![column_of(groups, |group| self.results[group])]
    }

    fn bytes(&self) -> usize {
        size_of_val(&self.results[..])
    }
}
