//! What records give to a sketch, as one column of bytes.

use arrow_array::BinaryArray;
use arrow_buffer::{Buffer, OffsetBuffer};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use hydrant_values::columns::{Column, TooLarge};
use hydrant_values::value::Cell;

/// An item starts with its length times two, plus one if it is an image.
type Head = [u8; 4];

/// Of all rows together. One record's items, at twice its size in UTF-16, always fit.
const MAX_BYTES: usize = 1 << 30;

/// Each row's items, end to end.
pub struct Items {
    bytes: Vec<u8>,
    /// Where each row starts, and where the last one ends.
    offsets: Vec<i32>,
}

pub(super) enum Item<'a> {
    /// The bytes to hash, or those of a double.
    Value(&'a [u8]),
    Image(&'a [u8]),
}

impl Items {
    pub fn with_capacity(row_count: usize) -> Self {
        let mut offsets = Vec::with_capacity(row_count + 1);
        offsets.push(0);
        Self {
            bytes: Vec::with_capacity(16 * row_count),
            offsets,
        }
    }

    /// Rows come in order. One that fails gets no item at all.
    #[inline]
    pub fn write_row<E>(
        &mut self,
        row: u32,
        write: impl FnOnce(&mut Self) -> Result<(), E>,
    ) -> Result<(), E> {
        let start = self.bytes.len();
        self.offsets.resize(row as usize + 1, start as i32);
        write(self).inspect_err(|_| self.bytes.truncate(start))
    }

    pub fn into_column(mut self, row_count: usize) -> Result<Column<'static>, TooLarge> {
        if self.bytes.len() > MAX_BYTES {
            return Err(TooLarge);
        }
        self.offsets.resize(row_count + 1, self.bytes.len() as i32);
        let offsets = OffsetBuffer::new(self.offsets.into());
        let array = BinaryArray::new(offsets, Buffer::from_vec(self.bytes), None);
        Ok(Column::Bytes(array))
    }

    #[inline]
    pub(super) fn push_value(&mut self, value: &[u8]) {
        self.write_value(|bytes| bytes.extend_from_slice(value));
    }

    #[inline]
    pub(super) fn write_value(&mut self, write: impl FnOnce(&mut Vec<u8>)) {
        self.write_item(false, write);
    }

    pub(super) fn push_image(&mut self, image: &[u8]) {
        self.write_item(true, |bytes| bytes.extend_from_slice(image));
    }

    #[inline]
    fn write_item(&mut self, is_image: bool, write: impl FnOnce(&mut Vec<u8>)) {
        self.bytes.extend(Head::default());
        let start = self.bytes.len();
        write(&mut self.bytes);
        let head = ((self.bytes.len() - start) as u32) << 1 | u32::from(is_image);
        self.bytes[start - size_of::<Head>()..start].copy_from_slice(&head.to_le_bytes());
    }
}

/// The items of one row, or of several that were joined.
#[inline]
pub(super) fn read(mut bytes: &[u8]) -> impl Iterator<Item = Item<'_>> {
    std::iter::from_fn(move || {
        let (head, rest): (&Head, _) = bytes.split_first_chunk()?;
        let (head, item) = (u32::from_le_bytes(*head), rest);
        let item = item.get(..head as usize >> 1)?;
        bytes = &rest[item.len()..];
        Some(if head & 1 == 1 {
            Item::Image(item)
        } else {
            Item::Value(item)
        })
    })
}

/// An image travels through JSON and CSV in base64.
pub(super) fn decode_image(cell: Cell<'_>) -> Option<Vec<u8>> {
    let Cell::Text(text) = cell else {
        return None;
    };
    BASE64_STANDARD.decode(text.trim_ascii()).ok()
}
