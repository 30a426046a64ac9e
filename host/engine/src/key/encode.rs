//! Makes the keys of a batch's rows.

use std::borrow::Cow;

use arrow_array::Array;
use hydrant_base::vector::{WIDTH, vectorized};
use hydrant_values::columns::{Column, Kind, Mixed, Token};
use hydrant_values::time::Millis;
use hydrant_values::value::{Cell, Value};

use super::{HEADER_BYTES, Keys, LIST, LONG_TEXT, MAX_SHORT_TEXT, NUMBER, PADDING, TIME_BYTES};
use crate::Rows;
use crate::repeats::ROWS_PER_KEY;

impl Keys {
    /// Replaces the keys with one for each selected row.
    pub fn encode(&mut self, rows: &Rows<'_>, selection: &[u32]) {
        let dimensions = rows.dimensions.iter().enumerate();
        let sources: Vec<_> = dimensions
            .filter_map(|(index, column)| {
                Some((index, column, Source::of(column, selection.len())?))
            })
            .collect();
        let dimensions: Vec<_> = sources
            .iter()
            .map(|(index, column, source)| Dimension {
                header: *index as u32 | u32::from(source.tag_past_length) << 16,
                column,
                text: &source.text,
                tokens: &source.tokens,
            })
            .collect();
        let times = &rows.times[..];
        // With a fixed number of dimensions, the loop over them is unrolled.
        match dimensions[..] {
            [a] => self.write_rows(times, selection, [a]),
            [a, b] => self.write_rows(times, selection, [a, b]),
            [a, b, c] => self.write_rows(times, selection, [a, b, c]),
            [a, b, c, d] => self.write_rows(times, selection, [a, b, c, d]),
            _ => self.write_rows(times, selection, &dimensions[..]),
        }
    }

    #[inline(always)]
    fn write_rows<'d>(
        &mut self,
        times: &[Millis],
        selection: &[u32],
        dimensions: impl AsRef<[Dimension<'d>]>,
    ) {
        let (bytes, offsets) = (&mut self.bytes, &mut self.offsets);
        offsets.resize(selection.len() + 1, 0);
        self.has_long_keys = vectorized(
            #[inline(always)]
            move |_| {
                let dimensions = dimensions.as_ref();
                // The buffer keeps its length, with room for the rest of a row as long as that takes the short way.
                let room = TIME_BYTES + dimensions.len() * (HEADER_BYTES + WIDTH) + PADDING.len();
                let (mut at, mut longest, mut buffer) = (0, 0, with_room(bytes, room));
                for (&row, end) in selection.iter().zip(&mut offsets[1..]) {
                    if buffer.len() < at + room {
                        buffer = with_room(bytes, at + room);
                    }
                    let start = at;
                    buffer[at..at + TIME_BYTES].copy_from_slice(&times[row as usize].to_le_bytes());
                    at += TIME_BYTES;
                    for dimension in dimensions {
                        if let Some(length) = dimension.write_short(buffer, at, row as usize) {
                            at += length;
                        } else {
                            std::hint::cold_path();
                            at = dimension.write(bytes, at, row as usize);
                            buffer = with_room(bytes, at + room);
                        }
                    }
                    (*end, longest) = (at, longest.max(at - start));
                }
                longest > WIDTH
            },
        );
    }
}

/// A column as one buffer, with a token of the kind `Text` for each value that a key holds as it lies there.
#[derive(Default)]
struct Source<'a> {
    text: Cow<'a, [u8]>,
    tokens: Cow<'a, [Token]>,
    /// Added to a value's length, this makes its tag.
    tag_past_length: u8,
}

impl<'a> Source<'a> {
    /// `None` if all of it is null.
    fn of(column: &'a Column<'a>, selected: usize) -> Option<Self> {
        let token = |is_valid, start, end| {
            Token::new(if is_valid { Kind::Text } else { Kind::Null }, start, end)
        };
        Some(match column {
            Column::Absent => return None,
            Column::Mixed(mixed) if !mixed.values.is_empty() && mixed.has_only(Kind::Value) => {
                Self::of_values(mixed)
            }
            Column::Mixed(mixed) => Self {
                text: mixed.text.as_bytes().into(),
                tokens: mixed.tokens[..].into(),
                tag_past_length: 0,
            },
            Column::Texts(texts) if texts.values().len() <= Token::MAX_TEXT_BYTES => {
                let ranges = texts.value_offsets().windows(2).enumerate();
                Self {
                    text: texts.values().as_slice().into(),
                    tokens: ranges
                        .map(|(row, ends)| {
                            token(texts.is_valid(row), ends[0] as usize, ends[1] as usize)
                        })
                        .collect(),
                    tag_past_length: 0,
                }
            }
            // Where few of the rows are asked for, tokens for all of them would not pay.
            Column::Indexed(texts)
                if texts.dictionary.values().len() <= Token::MAX_TEXT_BYTES
                    && selected * ROWS_PER_KEY > texts.indices.len() =>
            {
                let token = |row| {
                    texts
                        .range(row)
                        .map_or(Token::NULL, |it| token(true, it.start, it.end))
                };
                Self {
                    text: texts.dictionary.values().as_slice().into(),
                    tokens: (0..texts.indices.len()).map(token).collect(),
                    tag_past_length: 0,
                }
            }
            Column::Longs(longs) if cfg!(target_endian = "little") => Self {
                text: longs.values().inner().as_slice().into(),
                tokens: (0..longs.len())
                    .map(|row| token(longs.is_valid(row), 8 * row, 8 * row + 8))
                    .collect(),
                tag_past_length: NUMBER - 8,
            },
            _ => Self::default(),
        })
    }

    /// Computed texts are copied, each once however many rows have it.
    fn of_values(mixed: &Mixed<'_>) -> Self {
        let mut text = Vec::new();
        let copy = |value: &Value<'_>| match value {
            Value::Text(value) if value.len() <= WIDTH => {
                text.extend_from_slice(value.as_bytes());
                Token::new(Kind::Text, text.len() - value.len(), text.len())
            }
            _ => Token::new(Kind::Value, 0, 0),
        };
        let copies: Vec<_> = mixed.values.iter().map(copy).collect();
        text.extend_from_slice(&PADDING);
        let copy_of = |token: &Token| {
            if token.is_null() {
                Token::NULL
            } else {
                copies[token.start()]
            }
        };
        Self {
            text: text.into(),
            tokens: mixed.tokens.iter().map(copy_of).collect(),
            tag_past_length: 0,
        }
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
#[derive(Clone, Copy)]
struct Dimension<'a> {
    /// Its index, and in the third byte its source's `tag_past_length`.
    header: u32,
    column: &'a Column<'a>,
    text: &'a [u8],
    tokens: &'a [Token],
}

impl Dimension<'_> {
    /// Takes a null or a value of at most a block, and returns how many bytes count. Which of them comes follows no
    /// pattern from row to row, so a whole block is written for both, which needs no call and no branch.
    #[inline(always)]
    fn write_short(&self, out: &mut [u8], at: usize, row: usize) -> Option<usize> {
        let token = *self.tokens.get(row)?;
        if !token.is_null_or_text_within(WIDTH) {
            return None;
        }
        let block = self.text.get(token.start()..token.start() + WIDTH)?;
        let at = at & isize::MAX.cast_unsigned();
        let out = out.get_mut(at..at + HEADER_BYTES + WIDTH)?;
        out[..4].copy_from_slice(&(self.header + ((token.length() as u32) << 16)).to_le_bytes());
        out[HEADER_BYTES..].copy_from_slice(block);
        Some(std::hint::select_unpredictable(
            token.is_null(),
            0,
            HEADER_BYTES + token.length(),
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
        let [low, high] = (self.header as u16).to_le_bytes();
        [low, high, tag]
    }
}
