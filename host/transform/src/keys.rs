//! Reads a Kafka message's key by the spec's `keyFormat`. As in Druid, the field is the key's first value.

use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use hydrant_base::error::{FailedAt, Result};
use hydrant_formats::{Chunk, Decoder, FieldNames, Format, InputPlan, KeyPart, Records};
use hydrant_spec::Envelope;
use hydrant_values::expr::Outcome;
use hydrant_values::value::{Cell, Value, members};

/// For a format that cannot find the first value in a key's text.
pub struct KeyDecoder {
    decoder: Box<dyn Decoder>,
    fields: FieldNames,
}

impl KeyDecoder {
    pub fn new(format: &Arc<dyn Format>) -> Self {
        let plan = InputPlan {
            format: format.clone(),
            ..InputPlan::default()
        };
        let mut fields = FieldNames::default();
        fields.keeps_all = true;
        Self {
            decoder: format.decoder(&plan.into()),
            fields,
        }
    }

    /// For each of the chunk's entries, its key's value or why that cannot be read.
    pub fn decode(&mut self, chunk: &Chunk) -> Result<Vec<Outcome<'static>>> {
        let Some(side) = chunk
            .side_fields
            .iter()
            .find(|it| it.name == Envelope::KEY_BYTES)
        else {
            return Ok(Vec::new());
        };
        let mut keys = Chunk {
            origin: chunk.origin.clone(),
            ..Chunk::default()
        };
        for key in side.entries.iter().map(|&entry| side.value(entry as usize)) {
            BASE64_STANDARD
                .decode_vec(key.unwrap_or_default(), &mut keys.data)
                .failed_at(Envelope::KEY_BYTES)?;
            keys.ends.push(keys.data.len() as u32);
        }
        let mut values = vec![Ok(Value::Null); chunk.entry_count()];
        self.decoder
            .decode(&keys, &mut self.fields, &mut |records: Records<'_>| {
                let entry = |row: u32| {
                    side.entries[records.locations[row as usize].entry as usize] as usize
                };
                for row in 0..records.columns.row_count as u32 {
                    if let Some(first) = records.fields_of(row).first() {
                        let cell = records.columns.columns[first.index()].cell(row as usize);
                        values[entry(row)] = Ok(Value::from(cell).into_owned());
                    }
                }
                for (row, problem) in &records.failures {
                    values[entry(*row)] =
                        Err(format!("the key cannot be read: {}", problem.reason));
                }
                Ok(())
            })?;
        Ok(values)
    }
}

pub fn part_of<'a>(key: Cell<'a>, part: &KeyPart) -> Outcome<'a> {
    let Cell::Text(key) = key else {
        return Ok(key.into());
    };
    Ok(match part {
        KeyPart::FirstGroup(regex) => {
            let first = regex.captures(key).and_then(|groups| groups.get(1));
            first.map_or(Value::Null, |first| Value::Text(first.as_str().into()))
        }
        KeyPart::FirstMember => {
            serde_json::from_str::<serde::de::IgnoredAny>(key)
                .map_err(|error| format!("the key is not JSON: {error}"))?;
            members(key.trim_start())
                .next()
                .map_or(Value::Null, |(_, first)| Value::of_json(first))
        }
    })
}
