//! Rows as columns, few enough at a time that they stay in the cache from one step to the next.
//!
//! Rows are never moved or removed. A step takes a *selection*, which is the numbers of the rows
//! that still count, in order. What a column holds for the other rows means nothing.
//!
//! ```text
//! row   time    page     added        selection
//!  0    10:00   "Oslo"    7      <--     0
//!  1    10:00   null      "n/a"
//!  2    10:01   "Lima"    null   <--     2
//! ```

mod by_row;
mod dictionary;
mod digits;
mod distinct;
mod mixed;
mod typed;

use std::collections::BTreeMap;
use std::ops::Range;

use arrow_array::{Array, BinaryArray, Float64Array, Int64Array, StringArray};
use arrow_buffer::NullBuffer;
pub use by_row::{Budget, ByRow, TooLarge};
pub use dictionary::Dictionary;
pub use digits::PlainNumbers;
pub use distinct::Distinct;
pub use mixed::{Kind, Mixed, Token};
pub use typed::{numbers, texts};

use crate::value::{Cell, Value};

/// How many rows go through the pipeline together, at most.
pub const BATCH_ROWS: usize = 1024;

/// For each row on which a step failed, why it did.
pub type Failures = BTreeMap<u32, String>;

/// Columns of equal length.
#[derive(Clone, Debug, Default)]
pub struct Columns<'a> {
    pub row_count: usize,
    pub columns: Vec<Column<'a>>,
}

#[derive(Clone, Debug, Default)]
pub enum Column<'a> {
    /// No row has this field.
    #[default]
    Absent,
    Longs(Int64Array),
    Doubles(Float64Array),
    Texts(StringArray),
    Indexed(IndexedTexts),
    /// An aggregator's state, such as a sketch. It has no cells: only its aggregator looks inside.
    Bytes(BinaryArray),
    /// Each row has a type of its own, as Druid allows.
    Mixed(Mixed<'a>),
}

/// Texts as a file's dictionary gives them.
#[derive(Clone, Debug)]
pub struct IndexedTexts {
    pub dictionary: StringArray,
    /// For each row. A null is the dictionary's length.
    pub indices: Vec<u32>,
}

impl IndexedTexts {
    #[inline(always)]
    pub fn get(&self, row: usize) -> Option<&str> {
        let index = self.indices[row] as usize;
        (index < self.dictionary.len()).then(|| self.dictionary.value(index))
    }

    /// Where a row's text lies in the dictionary's bytes.
    #[inline(always)]
    pub fn range(&self, row: usize) -> Option<Range<usize>> {
        let ends = self
            .dictionary
            .value_offsets()
            .get(self.indices[row] as usize..)?;
        let [start, end] = *ends.first_chunk()?;
        Some(start as usize..end as usize)
    }
}

impl Column<'_> {
    /// `None` if the row lacks the field, which is not the same as having a null in it.
    #[inline(always)]
    pub fn get(&self, row: usize) -> Option<Cell<'_>> {
        Some(match self {
            Self::Mixed(mixed) => return mixed.get(row),
            Self::Absent => return None,
            Self::Longs(longs) if longs.is_valid(row) => Cell::Long(longs.value(row)),
            Self::Doubles(doubles) if doubles.is_valid(row) => Cell::Double(doubles.value(row)),
            Self::Texts(texts) if texts.is_valid(row) => Cell::Text(texts.value(row)),
            Self::Indexed(texts) => texts.get(row).map_or(Cell::Null, Cell::Text),
            _ => Cell::Null,
        })
    }

    /// Null if the row lacks the field.
    #[inline(always)]
    pub fn cell(&self, row: usize) -> Cell<'_> {
        self.get(row).unwrap_or(Cell::Null)
    }

    /// Zero if it is absent.
    pub fn row_count(&self) -> usize {
        match self {
            Self::Absent => 0,
            Self::Longs(longs) => longs.len(),
            Self::Doubles(doubles) => doubles.len(),
            Self::Texts(texts) => texts.len(),
            Self::Indexed(texts) => texts.indices.len(),
            Self::Bytes(bytes) => bytes.len(),
            Self::Mixed(mixed) => mixed.tokens.len(),
        }
    }

    pub fn into_owned(self) -> Column<'static> {
        match self {
            Self::Absent => Column::Absent,
            Self::Longs(longs) => Column::Longs(longs),
            Self::Doubles(doubles) => Column::Doubles(doubles),
            Self::Texts(texts) => Column::Texts(texts),
            Self::Indexed(texts) => Column::Indexed(texts),
            Self::Bytes(bytes) => Column::Bytes(bytes),
            Self::Mixed(ref mixed) => {
                let values =
                    (0..mixed.tokens.len()).map(|row| Value::from(self.cell(row)).into_owned());
                Column::Mixed(Mixed::of_values(0, values.collect()))
            }
        }
    }

    /// The same column with nulls in all other rows.
    pub fn only(&self, rows: &[u32]) -> Column<'static> {
        let nulls = |array: &dyn Array| {
            let mut is_kept = vec![false; array.len()];
            rows.iter().for_each(|&row| is_kept[row as usize] = true);
            NullBuffer::union(array.nulls(), Some(&NullBuffer::from(is_kept)))
        };
        match self {
            Self::Absent => Column::Absent,
            Self::Longs(longs) => {
                Column::Longs(Int64Array::new(longs.values().clone(), nulls(longs)))
            }
            Self::Doubles(doubles) => {
                Column::Doubles(Float64Array::new(doubles.values().clone(), nulls(doubles)))
            }
            Self::Bytes(bytes) => Column::Bytes(BinaryArray::new(
                bytes.offsets().clone(),
                bytes.values().clone(),
                nulls(bytes),
            )),
            Self::Texts(_) | Self::Indexed(_) | Self::Mixed(_) => {
                let mut kept = Mixed::nulls("", self.row_count());
                for &row in rows {
                    kept.set(
                        row as usize,
                        Value::from(self.cell(row as usize)).into_owned(),
                    );
                }
                Column::Mixed(kept)
            }
        }
    }

    /// A stand-in for every value that is not null, if it is quick to see that they are of one kind.
    /// If it is a long, a double can hold each of them exactly.
    pub fn common_kind(&self) -> Option<Cell<'static>> {
        match self {
            Self::Absent => Some(Cell::Null),
            Self::Doubles(_) => Some(Cell::Double(0.5)),
            Self::Texts(_) | Self::Indexed(_) => Some(Cell::Text("")),
            Self::Longs(_) | Self::Bytes(_) => None,
            Self::Mixed(mixed) => mixed.common_kind(),
        }
    }
}

/// The selection of all rows.
pub fn all_rows(row_count: usize) -> Vec<u32> {
    (0..row_count as u32).collect()
}
