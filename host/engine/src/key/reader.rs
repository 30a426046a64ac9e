//! Takes some keys apart, one dimension after another.

use std::hint::select_unpredictable;
use std::ops::Range;

use hydrant_base::vector::word_at;
use hydrant_values::columns::{Column, Mixed, numbers, texts};
use hydrant_values::value::Value;

use super::{HEADER_BYTES, Keys, LIST, MAX_SHORT_TEXT, NUMBER, TIME_BYTES};
use crate::StoredType;

pub struct KeyReader<'k> {
    bytes: &'k [u8],
    /// What is left of each key.
    rests: Vec<Range<usize>>,
    dimension: usize,
    is_present: Vec<bool>,
    ranges: Vec<Range<usize>>,
}

/// One dimension's values, where they lie in the keys.
pub struct StoredValues<'a> {
    pub bytes: &'a [u8],
    /// For each row.
    pub is_present: &'a [bool],
    /// For each row that has a value: a text, the JSON of a list, or the eight bytes of a number.
    pub ranges: &'a [Range<usize>],
    /// The rows that have lists, in order.
    pub list_rows: Vec<usize>,
}

impl<'k> KeyReader<'k> {
    pub(crate) fn new(keys: &'k Keys, indices: &[u32]) -> Self {
        let rest = |&index: &u32| {
            let key = keys.range(index);
            key.start + TIME_BYTES..key.end
        };
        Self {
            bytes: &keys.bytes,
            rests: indices.iter().map(rest).collect(),
            dimension: 0,
            is_present: vec![false; indices.len()],
            ranges: vec![0..0; indices.len()],
        }
    }

    pub fn next_dimension(&mut self) -> StoredValues<'_> {
        let (bytes, ranges, dimension) = (self.bytes, &mut self.ranges[..], self.dimension as u16);
        let (mut count, mut list_rows) = (0, Vec::new());
        for (row, (rest, is_present)) in self.rests.iter_mut().zip(&mut self.is_present).enumerate()
        {
            let header = word_at(bytes, rest.start);
            *is_present = (rest.start < rest.end) & (header as u16 == dimension);
            let tag = select_unpredictable(*is_present, (header >> 16) as u8, 0);
            let start = rest.start + HEADER_BYTES;
            let range = match tag {
                ..=MAX_SHORT_TEXT => start..start + usize::from(tag),
                NUMBER => start..start + size_of::<u64>(),
                _ => {
                    list_rows.extend((tag == LIST).then_some(row));
                    let text = start + size_of::<u64>();
                    text..text + word_at(bytes, start) as usize
                }
            };
            rest.start = select_unpredictable(*is_present, range.end, rest.start);
            ranges[count] = range;
            count += usize::from(*is_present);
        }
        self.dimension += 1;
        StoredValues {
            bytes,
            is_present: &self.is_present,
            ranges: &self.ranges[..count],
            list_rows,
        }
    }
}

impl StoredValues<'_> {
    /// The bits of each number.
    pub fn words(&self) -> impl Iterator<Item = u64> {
        self.ranges
            .iter()
            .map(|range| word_at(self.bytes, range.start))
    }

    /// The values must have under 2 GiB together.
    pub fn to_column(&self, stored_type: StoredType) -> Column<'static> {
        let row_count = self.is_present.len();
        let rows = (0..row_count).filter(|&row| self.is_present[row]);
        match stored_type {
            StoredType::Text => self.to_texts(),
            StoredType::Long => Column::Longs(numbers(
                row_count,
                rows.zip(self.words().map(|bits| Some(bits.cast_signed()))),
            )),
            _ => Column::Doubles(numbers(
                row_count,
                rows.zip(self.words().map(|bits| Some(f64::from_bits(bits)))),
            )),
        }
    }

    fn to_texts(&self) -> Column<'static> {
        let mut ranges = self.ranges.iter().cloned();
        let range = |&is_present: &bool| {
            (
                is_present
                    .then(|| ranges.next())
                    .flatten()
                    .unwrap_or_default(),
                is_present,
            )
        };
        let texts = texts(self.bytes, self.is_present.iter().map(range));
        if self.list_rows.is_empty() {
            return Column::Texts(texts);
        }
        let value = |(row, text): (usize, Option<&str>)| match text {
            None => Value::Null,
            Some(json) if self.list_rows.binary_search(&row).is_ok() => {
                Value::Nested(json.to_owned().into())
            }
            Some(text) => Value::Text(text.to_owned().into()),
        };
        Column::Mixed(Mixed::of_values(
            0,
            texts.iter().enumerate().map(value).collect(),
        ))
    }
}
