//! A batch of decoded records.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use foldhash::HashSet;
use hydrant_base::reject::Problem;
use hydrant_values::columns::Columns;
use hydrant_values::value::members;

use crate::delimited::Title;
use crate::{FieldId, FieldNames};

/// Each record is a row, also one that could not be read.
pub struct Records<'a> {
    /// By [`FieldId::index`].
    pub columns: Columns<'a>,
    pub fields: &'a FieldNames,
    /// What the locations point into. A reject keeps its part of this.
    pub bytes: &'a [u8],
    pub locations: &'a [Location],
    /// The rows that could not be read, in order.
    pub failures: Vec<(u32, Problem)>,
    pub field_order: FieldOrder<'a>,
    pub numerals: Numerals,
    /// The line that names these records' cells.
    pub header_text: Option<Arc<str>>,
    /// Rows that are no records, such as a title or a repeated header.
    pub passed_over: Vec<Title>,
    /// Writes a row as a JSON object, if the records' bytes are not one.
    pub to_json: Option<&'a dyn Fn(u32) -> String>,
}

/// Tells [`Records::fields_of`] the order of each record's fields.
#[derive(Clone, Copy)]
pub enum FieldOrder<'a> {
    /// Those of all records, end to end.
    Noted(&'a [FieldId]),
    /// Each record is an object, which is read again. Only a new column needs that.
    InJson,
}

/// Where a record lies.
#[derive(Clone, Debug)]
pub struct Location {
    /// [`Location::NO_BYTES`] for one of several records in a binary message.
    pub bytes: Range<u32>,
    /// Of its chunk.
    pub entry: u32,
    /// From 0, within its entry.
    pub line: u32,
    /// Its part of [`FieldOrder::Noted`].
    pub fields: Range<u32>,
}

impl Location {
    pub const NO_BYTES: Range<u32> = u32::MAX..u32::MAX;
}

/// How a record's text spells numbers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Numerals {
    #[default]
    DecimalPoint,
    DecimalComma,
    /// Cells are separated by semicolons, so a comma could be either, and so could the point in `1.500`.
    Undeclared,
}

impl Numerals {
    /// Whether the one point in a number may stand between thousands.
    #[inline]
    pub fn may_group_with_point(self, text: &[u8]) -> bool {
        let is_digits = |digits: &[u8]| digits.iter().all(u8::is_ascii_digit);
        match text {
            [b'+' | b'-', whole @ .., b'.', a, b, c] | [whole @ .., b'.', a, b, c] => {
                self != Self::DecimalPoint
                    && matches!(whole, [b'1'..=b'9', rest @ ..] if rest.len() < 3 && is_digits(rest))
                    && is_digits(&[*a, *b, *c])
            }
            _ => false,
        }
    }
}

impl<'a> Records<'a> {
    /// A record as it came or, if it has no bytes of its own, as JSON.
    pub fn raw(&self, row: u32) -> Cow<'a, [u8]> {
        let own = self.own_bytes(row);
        own.map_or_else(|| self.json(row), Cow::Borrowed)
    }

    /// A record of a format with nested values, as JSON.
    pub fn json(&self, row: u32) -> Cow<'a, [u8]> {
        match self.to_json {
            Some(to_json) => to_json(row).into_bytes().into(),
            None => self.own_bytes(row).unwrap_or_default().into(),
        }
    }

    /// `None` for one of several records in a binary message.
    pub fn own_bytes(&self, row: u32) -> Option<&'a [u8]> {
        let Range { start, end } = self.locations[row as usize].bytes;
        self.bytes.get(start as usize..end as usize)
    }

    /// A record's fields as they came, or none without discovery. An unread one is a name too many.
    pub fn fields_of(&self, row: u32) -> Vec<FieldId> {
        if !self.fields.keeps_all {
            return Vec::new();
        }
        let Range { start, end } = self.locations[row as usize].fields;
        let has_failed = self
            .failures
            .binary_search_by_key(&row, |(failed, _)| *failed)
            .is_ok();
        match self.field_order {
            FieldOrder::Noted(all) => all[start as usize..end as usize].to_vec(),
            FieldOrder::InJson if has_failed => Vec::new(),
            FieldOrder::InJson => {
                let mut seen = HashSet::default();
                members(str::from_utf8(&self.raw(row)).unwrap_or_default())
                    .map(|(name, _)| self.fields.find(&name).unwrap_or(FieldId::UNREAD))
                    .filter(|field| *field == FieldId::UNREAD || seen.insert(field.index()))
                    .collect()
            }
        }
    }
}
