//! Results that are computed for a selection of rows, and the bound on their memory.

use std::ops::{Index, IndexMut};

use super::{Column, Mixed};
use crate::value::Value;

/// What one expression, or the flattening, may compute for a batch.
const MAX_COMPUTED_BYTES: usize = 32 << 20;

/// One item for each row of a selection, found by the row's number.
pub struct ByRow<T> {
    first_row: u32,
    items: Vec<T>,
}

impl<T: Default> ByRow<T> {
    pub fn new(rows: &[u32]) -> Self {
        let first_row = rows.first().copied().unwrap_or(0);
        let count = rows
            .last()
            .map_or(0, |last| (last - first_row) as usize + 1);
        Self {
            first_row,
            items: std::iter::repeat_with(T::default).take(count).collect(),
        }
    }

    pub fn of(rows: &[u32], mut item: impl FnMut(u32) -> T) -> Self {
        let mut items = Self::new(rows);
        rows.iter().for_each(|&row| items[row] = item(row));
        items
    }

    #[inline(always)]
    pub fn take(&mut self, row: u32) -> T {
        std::mem::take(&mut self[row])
    }
}

impl<T> Index<u32> for ByRow<T> {
    type Output = T;

    #[inline(always)]
    fn index(&self, row: u32) -> &T {
        &self.items[(row - self.first_row) as usize]
    }
}

impl<T> IndexMut<u32> for ByRow<T> {
    #[inline(always)]
    fn index_mut(&mut self, row: u32) -> &mut T {
        &mut self.items[(row - self.first_row) as usize]
    }
}

impl<'a> ByRow<Value<'a>> {
    /// The column ends with the selection's last row.
    pub fn into_column(self) -> Column<'a> {
        Column::Mixed(Mixed::of_values(self.first_row as usize, self.items))
    }
}

/// The results for these rows would take too much memory together. Fewer rows at a time will do, and one always does.
#[derive(Debug)]
pub struct TooLarge;

/// Counts the memory of results, since a short record can ask for a long text.
pub struct Budget(usize);

impl Budget {
    pub fn new(rows: &[u32]) -> Self {
        Self(if rows.len() > 1 {
            MAX_COMPUTED_BYTES
        } else {
            usize::MAX
        })
    }

    #[inline(always)]
    pub fn spend(&mut self, value: &Value<'_>) -> Result<(), TooLarge> {
        self.0 = self.0.checked_sub(value.bytes()).ok_or(TooLarge)?;
        Ok(())
    }
}
