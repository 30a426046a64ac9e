//! A table's rows as lines of JSON.

use std::ops::Range;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use hydrant_base::error::Result;
use hydrant_engine::{ColumnType, Role, Rows, StoredType};
use hydrant_formats::{Chunk, Content, Framing};
use hydrant_table::{Predicate, Scan, Shape, Snapshot, Table};
use hydrant_values::columns::{Column, all_rows};
use hydrant_values::filter::Filter;
use hydrant_values::time::{Millis, to_iso};
use hydrant_values::value::Cell;
use serde_json::json;

use crate::stored_fields::{StoredFields, passing};

#[derive(Clone)]
pub struct Selection {
    pub interval: Range<Millis>,
    /// The times that an earlier run has read.
    pub taken: Vec<Range<Millis>>,
    pub filter: Option<Arc<Filter>>,
    /// If not, `__time` is in ISO 8601.
    pub has_numeric_time: bool,
}

impl Selection {
    pub fn read(
        &self,
        table: &Table,
        snapshot: &Snapshot,
        send: &mut dyn FnMut(Chunk) -> Result<()>,
    ) -> Result<()> {
        let shape = Shape::of(snapshot).map_err(|error| error.at(table.location()))?;
        let filtered = self.filter.as_ref().map_or(&[][..], |it| &it.names);
        let fields = StoredFields::new(filtered, &shape).map_err(|error| error.at("filter"))?;
        let predicate = Predicate {
            interval: Some(self.interval.clone()),
            ..Predicate::default()
        };
        let scan = Scan {
            table,
            columns: &shape.columns,
            predicate: &predicate,
        };
        let mut lines = Vec::new();
        let mut flush = |lines: &mut Vec<u8>| {
            send(Chunk {
                data: std::mem::take(lines),
                framing: Framing::Lines,
                content: Content::Json,
                origin: table.location().into(),
                ..Chunk::default()
            })
        };
        for part in scan.parts(snapshot)? {
            for rows in scan.open_part(&part)? {
                let rows = rows?;
                let members = members(&shape, &rows);
                for row in self.select(&rows, &fields)? {
                    self.write_line(rows.times[row as usize], &members, row as usize, &mut lines);
                    if lines.len() >= Chunk::TARGET_BYTES {
                        flush(&mut lines)?;
                    }
                }
            }
        }
        if lines.is_empty() {
            Ok(())
        } else {
            flush(&mut lines)
        }
    }

    fn select(&self, rows: &Rows<'static>, fields: &StoredFields) -> Result<Vec<u32>> {
        let mut selected = all_rows(rows.times.len());
        let is_wanted =
            |time| self.interval.contains(time) && !self.taken.iter().any(|it| it.contains(time));
        selected.retain(|&row| is_wanted(&rows.times[row as usize]));
        let Some(filter) = &self.filter else {
            return Ok(selected);
        };
        passing(filter, &fields.of(rows), &selected).map_err(|error| error.at("filter"))
    }

    fn write_line(&self, time: Millis, members: &[Member<'_>], row: usize, lines: &mut Vec<u8>) {
        let time = if self.has_numeric_time {
            json!(time)
        } else {
            json!(to_iso(time))
        };
        lines.extend(format!("{{\"__time\":{time}").bytes());
        for member in members {
            if let Some(value) = member.json(row) {
                lines.extend_from_slice(member.start.as_bytes());
                // A stored JSON value may have been laid out over several lines.
                lines.extend(value.bytes().map(|it| {
                    if matches!(it, b'\n' | b'\r') {
                        b' '
                    } else {
                        it
                    }
                }));
            }
        }
        lines.extend_from_slice(b"}\n");
    }
}

struct Member<'r> {
    /// A comma, its name and a colon.
    start: String,
    cells: &'r Column<'static>,
    is_json: bool,
    is_float: bool,
}

/// The rest of an aggregator's state, such as the time of a last value, comes under its columns' own names.
fn members<'r>(shape: &Shape, rows: &'r Rows<'static>) -> Vec<Member<'r>> {
    let states = rows
        .dimensions
        .iter()
        .map(std::slice::from_ref)
        .chain(rows.metrics.iter().map(Vec::as_slice));
    let mut members = Vec::new();
    for (column, state) in shape.columns[1..].iter().zip(states) {
        let names = std::iter::once(&column.name).chain(&column.helpers);
        members.extend(names.zip(state).map(|(name, cells)| Member {
            start: format!(",{}:", json!(name)),
            cells,
            is_json: column.role == Role::Dimension(ColumnType::Json),
            is_float: *name == column.name && column.role.stored_type() == StoredType::Float,
        }));
    }
    members
}

impl Member<'_> {
    /// `None` for a null.
    fn json(&self, row: usize) -> Option<String> {
        if let Column::Bytes(images) = self.cells {
            let image = Some(images.value(row)).filter(|it| !it.is_empty())?;
            return Some(format!("\"{}\"", BASE64_STANDARD.encode(image)));
        }
        Some(match self.cells.cell(row) {
            Cell::Null => return None,
            Cell::Text(json) if self.is_json => json.into(),
            Cell::Double(number) if !number.is_finite() => {
                format!("\"{number}\"").replace("inf", "Infinity")
            }
            Cell::Double(number) if self.is_float => format!("{:?}", number as f32),
            cell => cell.to_json(),
        })
    }
}
