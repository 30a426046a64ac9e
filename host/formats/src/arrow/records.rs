//! Turns what a format makes of some messages into batches of [`Records`].

use std::collections::BTreeMap;

use arrow_array::{Array, StructArray};
use arrow_schema::DataType;
use hydrant_base::error::{Error, Result};
use hydrant_base::reject::Problem;
use hydrant_base::text::printable;
use hydrant_values::columns::{BATCH_ROWS, Column, Columns};

use super::columns::ArrowColumn;
use super::{Binary, Messages, paths, values};
use crate::{Consume, FieldId, FieldNames, FieldOrder, Location, Numerals, Records};

pub struct ArrowRecords<'a> {
    messages: &'a Messages<'a>,
    fields: &'a mut FieldNames,
    consume: Consume<'a>,
    binary: Binary,
    /// For each message.
    fates: Vec<Fate>,
    /// The message of the last row.
    last_message: u32,
    /// By entry and line. They wait until the rows before them have been handed on.
    rejects: BTreeMap<(u32, u32), (Location, Problem)>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Fate {
    /// With how many it has given so far.
    Rows(u32),
    Rejected,
}

impl<'a> ArrowRecords<'a> {
    pub fn new(
        messages: &'a Messages<'a>,
        binary: Binary,
        fields: &'a mut FieldNames,
        consume: Consume<'a>,
    ) -> Self {
        let reject = |(location, problem): &(Location, Problem)| {
            let problem = Problem::unparseable(problem.kind, problem.reason.clone());
            (order_of(location), (location.clone(), problem))
        };
        Self {
            messages,
            fields,
            consume,
            binary,
            fates: vec![Fate::Rows(0); messages.ends.len()],
            last_message: 0,
            rejects: messages.unreadable.iter().map(reject).collect(),
        }
    }

    /// `origins` has each row's message. The array must be valid.
    pub fn add(&mut self, array: &StructArray, origins: &[u32]) -> Result<()> {
        if origins.len() != array.len() {
            return Err(broken("its rows and their messages differ in number"));
        }
        let (mut wanted, mut order) = (Vec::new(), Vec::new());
        for (field, array) in array.fields().iter().zip(array.columns()) {
            let id = self.fields.resolve(field.name());
            if *array.data_type() == DataType::Null
                || (id == FieldId::UNREAD && !self.fields.keeps_all)
            {
                continue;
            }
            order.push(id);
            let found = paths::follow_all(self.fields, field.name(), array);
            if id != FieldId::UNREAD && (found.is_none() || self.fields.is_read_whole(id)) {
                wanted.push(paths::Found {
                    id,
                    field: field.clone(),
                    array: array.clone(),
                });
            }
            wanted.extend(found.into_iter().flatten());
        }
        let mut columns = Vec::new();
        for paths::Found { id, field, array } in &wanted {
            let column = ArrowColumn::new(field, array, self.binary);
            let at_field = |problem| Error::failed(problem).at(printable(field.name()));
            columns.push((*id, column.map_err(at_field)?));
        }
        let locations = self.locate(origins, order.len() as u32)?;
        let mut start = 0;
        while start < array.len() {
            self.hand_on_rejects(order_of(&self.messages.locations[origins[start] as usize]))?;
            let rows = start..self.batch_end(origins, start);
            let mut converted = vec![Column::Absent; self.fields.column_count()];
            for (id, column) in &columns {
                converted[id.index()] = column.slice(rows.clone());
            }
            let binary = self.binary;
            let to_json = |row| values::record_json(array, start + row as usize, binary);
            (self.consume)(Records {
                columns: Columns {
                    row_count: rows.len(),
                    columns: converted,
                },
                fields: self.fields,
                bytes: self.messages.bytes,
                locations: &locations[rows.clone()],
                failures: Vec::new(),
                field_order: FieldOrder::Noted(&order),
                numerals: Numerals::default(),
                header_text: None,
                passed_over: Vec::new(),
                to_json: Some(&to_json),
            })?;
            start = rows.end;
        }
        Ok(())
    }

    pub fn reject(&mut self, message: u32, reason: String) -> Result<()> {
        let fate = self
            .fates
            .get_mut(message as usize)
            .ok_or_else(no_such_message)?;
        if std::mem::replace(fate, Fate::Rejected) != Fate::Rows(0) {
            return Err(broken("it rejects a message that it has dealt with"));
        }
        let location = self.messages.locations[message as usize].clone();
        let problem = Problem::unparseable("malformed", reason);
        self.rejects
            .insert(order_of(&location), (location, problem));
        Ok(())
    }

    /// After the format's last call.
    pub fn finish(mut self) -> Result<()> {
        self.hand_on_rejects((u32::MAX, u32::MAX))
    }

    fn locate(&mut self, origins: &[u32], field_count: u32) -> Result<Vec<Location>> {
        let mut locations = Vec::with_capacity(origins.len());
        for run in origins.chunk_by(|a, b| a == b) {
            if std::mem::replace(&mut self.last_message, run[0]) > run[0] {
                return Err(broken("its rows are not in the order of their messages"));
            }
            let fate = self
                .fates
                .get_mut(run[0] as usize)
                .ok_or_else(no_such_message)?;
            let Fate::Rows(before) = *fate else {
                return Err(broken("it gives rows of a message that it has rejected"));
            };
            let rows = before..before.saturating_add(run.len() as u32);
            *fate = Fate::Rows(rows.end);
            let message = &self.messages.locations[run[0] as usize];
            let bytes = if rows == (0..1) {
                message.bytes.clone()
            } else {
                Location::NO_BYTES
            };
            // A line's records all have its number. Those of a binary message are numbered within it.
            let step = u32::from(self.messages.are_binary);
            locations.extend(rows.map(|row| Location {
                bytes: bytes.clone(),
                entry: message.entry,
                line: message.line + step * row,
                fields: 0..field_count,
            }));
        }
        Ok(locations)
    }

    /// A batch ends before the next reject, so that records keep their order.
    fn batch_end(&self, origins: &[u32], start: usize) -> usize {
        let end = origins.len().min(start + BATCH_ROWS);
        let Some((next_reject, _)) = self.rejects.first_key_value() else {
            return end;
        };
        let is_earlier =
            |message: &u32| order_of(&self.messages.locations[*message as usize]) < *next_reject;
        start + origins[start..end].partition_point(is_earlier)
    }

    fn hand_on_rejects(&mut self, before: (u32, u32)) -> Result<()> {
        loop {
            let earlier = self
                .rejects
                .extract_if(..before, |_, _| true)
                .take(BATCH_ROWS);
            let (locations, problems): (Vec<_>, Vec<_>) = earlier.map(|(_, reject)| reject).unzip();
            if locations.is_empty() {
                return Ok(());
            }
            (self.consume)(Records {
                columns: Columns {
                    row_count: locations.len(),
                    columns: vec![Column::Absent; self.fields.column_count()],
                },
                fields: self.fields,
                bytes: self.messages.bytes,
                locations: &locations,
                failures: (0..).zip(problems).collect(),
                field_order: FieldOrder::Noted(&[]),
                numerals: Numerals::default(),
                header_text: None,
                passed_over: Vec::new(),
                to_json: None,
            })?;
        }
    }
}

fn order_of(message: &Location) -> (u32, u32) {
    (message.entry, message.line)
}

fn no_such_message() -> Error {
    broken("it names a message that it was not given")
}

fn broken(problem: &str) -> Error {
    Error::failed(format!("the plugin is broken: {problem}"))
}
