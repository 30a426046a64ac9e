//! A row's time and dimensions as one run of bytes, so that grouping hashes and compares once. Keys are never stored.
//!
//! The time takes eight bytes. Each dimension that is not null follows as two bytes of its index, a tag and its value.
//! So a key stays the same when a dimension is added, and the many nulls of a wide table take no room.

use std::ops::Range;

use hydrant_base::vector::WIDTH;
use hydrant_values::columns::{Column, Kind, Mixed, Token, numbers, texts};
use hydrant_values::time::Millis;
use hydrant_values::value::{Cell, Value};

use crate::{Rows, StoredType};

pub const MAX_DIMENSIONS: usize = 1 << 16;

const TIME_BYTES: usize = size_of::<Millis>();
const HEADER_BYTES: usize = 3;
/// A tag up to this is the length of a text.
const MAX_SHORT_TEXT: u8 = 252;
/// Eight bytes follow: a long, or the bits of a double.
const NUMBER: u8 = 253;
/// Eight bytes of length follow, and then the text.
const LONG_TEXT: u8 = 254;
/// The same for the JSON array of several values.
const LIST: u8 = 255;

/// Keys, end to end.
pub struct Keys {
    bytes: Vec<u8>,
    /// Where each starts, and where the last ends.
    offsets: Vec<usize>,
}

impl Default for Keys {
    fn default() -> Self {
        Self {
            bytes: Vec::new(),
            offsets: vec![0],
        }
    }
}

impl Keys {
    pub fn count(&self) -> usize {
        self.offsets.len() - 1
    }

    pub fn bytes(&self) -> usize {
        self.bytes.len() + size_of_val(&self.offsets[..])
    }

    #[inline(always)]
    pub fn get(&self, index: u32) -> &[u8] {
        &self.bytes[self.offsets[index as usize]..self.offsets[index as usize + 1]]
    }

    #[inline(always)]
    pub fn time(&self, index: u32) -> Millis {
        word_at(&self.bytes, self.offsets[index as usize]).cast_signed()
    }

    /// Returns its index.
    #[inline(always)]
    pub fn push(&mut self, key: &[u8]) -> u32 {
        self.bytes.extend_from_slice(key);
        self.offsets.push(self.bytes.len());
        self.count() as u32 - 1
    }

    /// Adds a run of other keys, in one copy.
    pub fn extend(&mut self, others: &Self, indices: Range<usize>) {
        let (start, end) = (others.offsets[indices.start], others.offsets[indices.end]);
        let ends = others.offsets[indices.start + 1..=indices.end].iter();
        self.offsets
            .extend(ends.map(|offset| self.bytes.len() + offset - start));
        self.bytes.extend_from_slice(&others.bytes[start..end]);
    }

    /// Replaces the keys with one for each selected row. None can be added afterwards.
    pub fn encode(&mut self, rows: &Rows<'_>, selection: &[u32]) {
        let dimensions = rows.dimensions.iter().enumerate();
        let dimensions: Vec<_> = dimensions
            .filter_map(|(index, column)| Dimension::new(index, column))
            .collect();
        // The buffer keeps its length, with room for the rest of a row as long as that takes the short way.
        let room = TIME_BYTES + dimensions.len() * (HEADER_BYTES + WIDTH);
        let bytes = &mut self.bytes;
        let mut at = 0;
        self.offsets.resize(selection.len() + 1, 0);
        for (&row, end) in selection.iter().zip(&mut self.offsets[1..]) {
            let mut buffer = with_room(bytes, at + room);
            buffer[at..][..TIME_BYTES].copy_from_slice(&rows.times[row as usize].to_le_bytes());
            at += TIME_BYTES;
            for dimension in &dimensions {
                if let Some(length) = dimension.write_short_text(&mut buffer[at..], row as usize) {
                    at += length;
                } else {
                    at = dimension.write(bytes, at, row as usize);
                    buffer = with_room(bytes, at + room);
                }
            }
            *end = at;
        }
    }

    /// The dimensions of some keys, which have under 2 GiB together.
    pub fn decode(&self, indices: &[u32], types: &[StoredType]) -> Vec<Column<'static>> {
        let cursor = |&index: &u32| Cursor {
            at: self.offsets[index as usize] + TIME_BYTES,
            end: self.offsets[index as usize + 1],
        };
        let mut cursors: Vec<_> = indices.iter().map(cursor).collect();
        let column = |(index, stored_type): (usize, &StoredType)| {
            if *stored_type == StoredType::Text {
                return self.decode_texts(index, &mut cursors);
            }
            let bits = cursors.iter_mut().map(|cursor| {
                let part = cursor.take(&self.bytes, index);
                part.is_present.then(|| word_at(&self.bytes, part.start))
            });
            if *stored_type == StoredType::Long {
                Column::Longs(numbers(
                    indices.len(),
                    bits.map(|bits| bits.map(u64::cast_signed)).enumerate(),
                ))
            } else {
                Column::Doubles(numbers(
                    indices.len(),
                    bits.map(|bits| bits.map(f64::from_bits)).enumerate(),
                ))
            }
        };
        types.iter().enumerate().map(column).collect()
    }

    fn decode_texts(&self, index: usize, cursors: &mut [Cursor]) -> Column<'static> {
        let mut list_rows = Vec::new();
        let ranges = cursors.iter_mut().enumerate().map(|(row, cursor)| {
            let part = cursor.take(&self.bytes, index);
            if part.is_list {
                list_rows.push(row);
            }
            (part.start..part.start + part.length, part.is_present)
        });
        let texts = texts(&self.bytes, ranges);
        if list_rows.is_empty() {
            return Column::Texts(texts);
        }
        let value = |(row, text): (usize, Option<&str>)| match text {
            None => Value::Null,
            Some(json) if list_rows.binary_search(&row).is_ok() => {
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

#[inline(always)]
fn with_room(bytes: &mut Vec<u8>, length: usize) -> &mut [u8] {
    if bytes.len() < length {
        bytes.resize(length + length / 4, 0);
    }
    bytes
}

/// One column on its way into keys.
struct Dimension<'a> {
    index: u16,
    column: &'a Column<'a>,
    /// Those of a mixed column, and otherwise empty.
    text: &'a [u8],
    tokens: &'a [Token],
}

impl<'a> Dimension<'a> {
    fn new(index: usize, column: &'a Column<'a>) -> Option<Self> {
        let (text, tokens) = match column {
            Column::Absent => return None,
            Column::Mixed(mixed) => (mixed.text.as_bytes(), &mixed.tokens[..]),
            _ => Default::default(),
        };
        Some(Self {
            index: index as u16,
            column,
            text,
            tokens,
        })
    }

    /// Takes a null or a text of at most a block, and returns how many bytes count. Which of them comes follows no
    /// pattern from row to row, so a whole block is written for both, which needs no call and no branch.
    #[inline(always)]
    fn write_short_text(&self, out: &mut [u8], row: usize) -> Option<usize> {
        let token = *self.tokens.get(row)?;
        if token.kind() > Kind::Text || token.length() > WIDTH {
            return None;
        }
        let block = self.text.get(token.start()..token.start() + WIDTH)?;
        let out: &mut [u8; HEADER_BYTES + WIDTH] = out.first_chunk_mut()?;
        out[..HEADER_BYTES].copy_from_slice(&self.header(token.length() as u8));
        out[HEADER_BYTES..].copy_from_slice(block);
        Some(std::hint::select_unpredictable(
            token.kind() == Kind::Text,
            HEADER_BYTES + token.length(),
            0,
        ))
    }

    /// Takes any value, and returns where it ends.
    #[inline(never)]
    fn write(&self, bytes: &mut Vec<u8>, mut at: usize, row: usize) -> usize {
        let (tag, word, text) = match self.column.cell(row) {
            Cell::Text(text) if text.len() <= MAX_SHORT_TEXT.into() => {
                (text.len() as u8, None, text)
            }
            Cell::Text(text) => (LONG_TEXT, Some(text.len() as u64), text),
            Cell::Nested(json) => (LIST, Some(json.len() as u64), json),
            Cell::Long(number) => (NUMBER, Some(number.cast_unsigned()), ""),
            // Keys are compared by their bits, and NaN has many.
            Cell::Double(number) if number.is_nan() => (NUMBER, Some(f64::NAN.to_bits()), ""),
            Cell::Double(number) => (NUMBER, Some(number.to_bits()), ""),
            // A dimension holds nothing else.
            _ => return at,
        };
        let out = with_room(bytes, at + HEADER_BYTES + size_of::<u64>() + text.len());
        let mut put = |part: &[u8]| {
            out[at..at + part.len()].copy_from_slice(part);
            at += part.len();
        };
        put(&self.header(tag));
        if let Some(word) = word {
            put(&word.to_le_bytes());
        }
        put(text.as_bytes());
        at
    }

    #[inline(always)]
    fn header(&self, tag: u8) -> [u8; HEADER_BYTES] {
        let [low, high] = self.index.to_le_bytes();
        [low, high, tag]
    }
}

#[inline(always)]
fn word_at(bytes: &[u8], at: usize) -> u64 {
    bytes[at..]
        .first_chunk()
        .map_or(0, |word| u64::from_le_bytes(*word))
}

/// What is left of one key, as its dimensions are read in order.
struct Cursor {
    at: usize,
    end: usize,
}

/// Where a dimension's value lies. A null has the length 0.
struct Part {
    start: usize,
    length: usize,
    is_present: bool,
    is_list: bool,
}

impl Cursor {
    #[inline(always)]
    fn take(&mut self, bytes: &[u8], index: usize) -> Part {
        let [low, high, tag] = bytes[self.at..].first_chunk().copied().unwrap_or_default();
        let is_present =
            (self.at < self.end) & (usize::from(u16::from_le_bytes([low, high])) == index);
        let tag = std::hint::select_unpredictable(is_present, tag, 0);
        let start = self.at + HEADER_BYTES * usize::from(is_present);
        let (start, length) = match tag {
            ..=MAX_SHORT_TEXT => (start, tag.into()),
            NUMBER => (start, size_of::<u64>()),
            LONG_TEXT | LIST => (start + size_of::<u64>(), word_at(bytes, start) as usize),
        };
        self.at = start + length;
        Part {
            start,
            length,
            is_present,
            is_list: tag == LIST,
        }
    }
}
