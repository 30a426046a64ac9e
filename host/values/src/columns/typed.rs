//! Builds Arrow's arrays without a branch for each null or each length.

use arrow_array::{ArrowPrimitiveType, PrimitiveArray, StringArray};
use arrow_buffer::{BooleanBuffer, NullBuffer, OffsetBuffer};
use hydrant_base::vector::{WIDTH, block_at};

/// A column of numbers, in which the rows that are left out are null.
#[inline(always)]
pub fn numbers<T: ArrowPrimitiveType>(
    row_count: usize,
    values: impl Iterator<Item = (usize, Option<T::Native>)>,
) -> PrimitiveArray<T> {
    let mut numbers = vec![T::Native::default(); row_count];
    let mut is_valid = vec![false; row_count];
    for (row, value) in values {
        numbers[row] = value.unwrap_or_default();
        is_valid[row] = value.is_some();
    }
    PrimitiveArray::new(numbers.into(), nulls(&is_valid))
}

fn nulls(is_valid: &[bool]) -> Option<NullBuffer> {
    let bits = || BooleanBuffer::collect_bool(is_valid.len(), |row| is_valid[row]).into();
    is_valid.contains(&false).then(bits)
}

/// Gathers texts of under 2 GiB in all from a buffer.
pub struct TextsBuilder {
    bytes: Vec<u8>,
    offsets: Vec<i32>,
    is_valid: Vec<bool>,
}

impl TextsBuilder {
    pub fn with_capacity(row_count: usize) -> Self {
        let mut offsets = Vec::with_capacity(row_count + 1);
        offsets.push(0);
        Self {
            bytes: Vec::with_capacity(16 * row_count),
            offsets,
            is_valid: Vec::with_capacity(row_count),
        }
    }

    /// A null has the length 0.
    #[inline(always)]
    pub fn push(&mut self, buffer: &[u8], start: usize, length: usize, is_valid: bool) {
        let end = self.bytes.len() + length;
        if length <= WIDTH {
            // Copying a whole block and cutting it back needs no call.
            self.bytes.extend_from_slice(&block_at(buffer, start));
            self.bytes.truncate(end);
        } else {
            self.bytes.extend_from_slice(&buffer[start..start + length]);
        }
        self.offsets.push(end as i32);
        self.is_valid.push(is_valid);
    }

    /// Each text must have been UTF-8.
    #[expect(unsafe_code)]
    pub fn finish(self) -> StringArray {
        // Arrow's own check is several times slower on text that is not ASCII.
        let is_utf8 = simdutf8::basic::from_utf8(&self.bytes).is_ok_and(|text| {
            self.offsets
                .iter()
                .all(|&offset| text.is_char_boundary(offset as usize))
        });
        let (offsets, nulls) = (
            OffsetBuffer::new(self.offsets.into()),
            nulls(&self.is_valid),
        );
        if !is_utf8 {
            return StringArray::new(offsets, self.bytes.into(), nulls);
        }
        // SAFETY: the offsets rise, there is a validity bit for each text, and each offset was just found to be a
        // boundary within valid UTF-8.
        unsafe { StringArray::new_unchecked(offsets, self.bytes.into(), nulls) }
    }
}
