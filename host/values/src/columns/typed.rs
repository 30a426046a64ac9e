//! Builds Arrow's arrays without a branch for each null or each length.

use std::hint::select_unpredictable;
use std::ops::Range;

use arrow_array::{Array, ArrowPrimitiveType, PrimitiveArray, StringArray};
use arrow_buffer::{ArrowNativeType, BooleanBuffer, NullBuffer, OffsetBuffer};
use hydrant_base::vector::WIDTH;

use super::PlainNumbers;

/// A column of numbers, in which the rows that are left out are null.
#[inline(always)]
pub fn numbers<T: ArrowPrimitiveType>(
    row_count: usize,
    values: impl Iterator<Item = (usize, Option<T::Native>)>,
) -> PrimitiveArray<T> {
    let mut column = PlainNumbers::new(row_count);
    for (row, value) in values {
        column.set(row, value);
    }
    column.into_array()
}

impl<N: ArrowNativeType> PlainNumbers<N> {
    #[inline(always)]
    pub fn set(&mut self, row: usize, number: Option<N>) {
        (self.numbers[row], self.has_number[row]) = (number.unwrap_or_default(), number.is_some());
    }

    pub fn of_array<T: ArrowPrimitiveType<Native = N>>(array: &PrimitiveArray<T>) -> Self {
        Self {
            numbers: array.values().to_vec(),
            has_number: array
                .nulls()
                .map_or(vec![true; array.len()], |nulls| nulls.iter().collect()),
        }
    }

    pub fn is_complete(&self) -> bool {
        are_all(&self.has_number)
    }

    /// The rows that have no number are null.
    pub fn into_array<T: ArrowPrimitiveType<Native = N>>(mut self) -> PrimitiveArray<T> {
        if !self.is_complete() {
            // So that a look at all numbers sees none that is not there.
            for (number, has_number) in self.numbers.iter_mut().zip(&self.has_number) {
                *number = select_unpredictable(*has_number, *number, N::default());
            }
        }
        PrimitiveArray::new(self.numbers.into(), nulls(&self.has_number))
    }
}

/// Unlike `all`, this takes many at once.
fn are_all(flags: &[bool]) -> bool {
    flags.iter().fold(true, |all, flag| all & flag)
}

fn nulls(is_valid: &[bool]) -> Option<NullBuffer> {
    let bits = || BooleanBuffer::collect_bool(is_valid.len(), |row| is_valid[row]).into();
    (!are_all(is_valid)).then(bits)
}

/// Gathers texts of under 2 GiB in all from a buffer of UTF-8. Each is its range and whether it is not null.
#[inline(always)]
pub fn texts(
    buffer: &[u8],
    ranges: impl ExactSizeIterator<Item = (Range<usize>, bool)>,
) -> StringArray {
    let mut bytes = Vec::with_capacity(16 * ranges.len());
    let mut offsets = vec![0; ranges.len() + 1];
    let mut is_valid = vec![false; ranges.len()];
    for (((range, has_text), offset), is_valid) in ranges.zip(&mut offsets[1..]).zip(&mut is_valid)
    {
        let end = bytes.len() + range.len();
        match buffer[range.start..].first_chunk::<WIDTH>() {
            // Copying a whole block and cutting it back needs no call.
            Some(block) if range.len() <= WIDTH => bytes.extend_from_slice(block),
            _ => bytes.extend_from_slice(&buffer[range]),
        }
        bytes.truncate(end);
        (*offset, *is_valid) = (end as i32, has_text);
    }
    checked_texts(bytes, offsets, &is_valid)
}

/// Arrow's own check is several times slower.
#[expect(unsafe_code)]
fn checked_texts(bytes: Vec<u8>, offsets: Vec<i32>, is_valid: &[bool]) -> StringArray {
    let are_boundaries = |text: &str| {
        offsets
            .iter()
            .all(|&offset| text.is_char_boundary(offset as usize))
    };
    let is_utf8 = bytes.is_ascii() || simdutf8::basic::from_utf8(&bytes).is_ok_and(are_boundaries);
    let offsets = OffsetBuffer::new(offsets.into());
    if !is_utf8 {
        return StringArray::new(offsets, bytes.into(), nulls(is_valid));
    }
    // SAFETY: `texts` gives one validity bit for each text, and offsets within the bytes. They were just found to
    // rise, and to be boundaries within valid UTF-8.
    unsafe { StringArray::new_unchecked(offsets, bytes.into(), nulls(is_valid)) }
}
