//! A batch of decoded records.

use std::ops::Range;
use std::sync::Arc;

use hydrant_base::reject::Problem;
use hydrant_values::columns::Columns;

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
    /// Under discovery, each record's fields as they came. An unread one is a name too many.
    pub field_order: &'a [FieldId],
    pub numerals: Numerals,
    /// The line that names these records' cells.
    pub header_text: Option<Arc<str>>,
    /// Rows that are no records, such as a title or a repeated header.
    pub passed_over: Vec<Title>,
}

/// Where a record lies.
#[derive(Clone, Debug)]
pub struct Location {
    pub bytes: Range<u32>,
    /// Of its chunk.
    pub entry: u32,
    /// From 0, within its entry.
    pub line: u32,
    /// Its part of [`Records::field_order`].
    pub fields: Range<u32>,
}

/// How a record's text spells numbers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Numerals {
    #[default]
    DecimalPoint,
    DecimalComma,
    /// Cells are separated by semicolons, so a comma could be either.
    Undeclared,
}

impl<'a> Records<'a> {
    /// A record as it came.
    pub fn raw(&self, row: u32) -> &'a [u8] {
        let Range { start, end } = self.locations[row as usize].bytes;
        &self.bytes[start as usize..end as usize]
    }

    /// Under discovery, a record's fields as they came.
    pub fn fields_of(&self, row: u32) -> &'a [FieldId] {
        let Range { start, end } = self.locations[row as usize].fields;
        &self.field_order[start as usize..end as usize]
    }
}
