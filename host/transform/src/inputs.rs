//! Where a value comes from: the record's own fields, those beside it, or what was computed from them.

use std::borrow::Cow;

use hydrant_formats::{Chunk, FieldId, Numerals, Records, SideField};
use hydrant_values::columns::{Column, Mixed};
use hydrant_values::expr::Outcome;
use hydrant_values::time::{self, Millis};
use hydrant_values::value::Value;

use crate::cells::Cells;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Input {
    Field(FieldId),
    Flattened(usize),
    Transformed(usize),
    Time,
    /// When the record reached its source.
    SourceTime,
}

pub static NO_COLUMN: Column<'static> = Column::Absent;

/// The columns of a batch so far. Each step adds to them.
#[derive(Clone, Copy)]
pub struct Inputs<'a> {
    pub chunk: &'a Chunk,
    pub records: &'a Records<'a>,
    /// The fields that the spec reads, each with the side field of its name where a record lacks it.
    pub fields: &'a [Cow<'a, Column<'a>>],
    pub source_times: &'a Column<'a>,
    /// By entry, if a decoder reads the messages' keys.
    pub keys: &'a [Outcome<'static>],
    pub flattened: &'a [Column<'a>],
    pub times: &'a Column<'a>,
    pub transformed: &'a [Column<'a>],
}

impl<'a> Inputs<'a> {
    pub fn column(&self, input: Input) -> &'a Column<'a> {
        match input {
            Input::Field(field) => &self.fields[field.index()],
            Input::Flattened(index) => &self.flattened[index],
            Input::Transformed(index) => &self.transformed[index],
            Input::Time => self.times,
            Input::SourceTime => self.source_times,
        }
    }

    pub fn cells<'r, 'c>(&self, column: &'c Column<'c>, rows: &'r [u32]) -> Cells<'r, 'c> {
        Cells {
            column,
            rows,
            row_count: self.row_count(),
            numerals: self.numerals(),
        }
    }

    pub fn row_count(&self) -> usize {
        self.records.columns.row_count
    }

    pub fn numerals(&self) -> Numerals {
        self.records.numerals
    }

    pub fn source_time(&self, row: u32) -> Millis {
        source_time(self.chunk, self.records, row)
    }

    /// The latest time at which the record can have been written.
    pub fn written_by(&self, row: u32) -> Millis {
        /// The year 2000. Tools that drop a file's date put 1970 or 1980 in its place.
        const EARLIEST_REAL_DATE: Millis = 946_684_800_000;
        let modified = self.chunk.modified.filter(|it| *it >= EARLIEST_REAL_DATE);
        self.source_time(row).min(modified.unwrap_or(Millis::MAX))
    }
}

pub fn source_time(chunk: &Chunk, records: &Records<'_>, row: u32) -> Millis {
    let entry = records.locations[row as usize].entry;
    chunk
        .times
        .get(entry as usize)
        .copied()
        .unwrap_or_else(time::now)
}

/// A record's own field wins over a side field, even if it is null.
pub fn with_side_field<'a>(
    own: &'a Column<'a>,
    side: Option<&'a SideField>,
    records: &Records<'_>,
) -> Cow<'a, Column<'a>> {
    let Some(side) = side else {
        return Cow::Borrowed(own);
    };
    let mut merged = match own {
        Column::Mixed(own) => own.clone(),
        _ => Mixed::of_values(
            0,
            (0..records.columns.row_count)
                .map(|row| own.cell(row).into())
                .collect(),
        ),
    };
    for (row, location) in records.locations.iter().enumerate() {
        if own.get(row).is_none()
            && let Some(text) = side.value(location.entry as usize)
        {
            merged.set(row, Value::Text(text.into()));
        }
    }
    Cow::Owned(Column::Mixed(merged))
}
