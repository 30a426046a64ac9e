//! The values of a file's first records, by field.

use std::collections::HashMap;
use std::sync::Arc;

use hydrant_base::error::{Error, Result};
use hydrant_formats::frame::{Framer, Input};
use hydrant_formats::{Chunk, FieldId, FieldNames, InputPlan, Records};
use hydrant_values::value::Value;

use super::logs;

/// A field, and its values that are not null.
pub struct Sampled {
    pub name: String,
    pub values: Vec<Value<'static>>,
}

#[derive(Default)]
pub struct Sample {
    pub fields: Vec<Sampled>,
    pub records: usize,
    pub first_problem: Option<String>,
    /// The format tells numbers from texts.
    pub is_typed: bool,
    /// No value further on is of another kind than its field's here.
    pub shows_all_kinds: bool,
}

impl Sample {
    /// Takes about `limit` records, if there are that many.
    pub fn read(input: Input, plan: &Arc<InputPlan>, limit: usize) -> Result<Self> {
        let (mut sample, mut indices) = (Self::default(), HashMap::new());
        let Some(mut framer) = Framer::open(input, plan).map_err(Error::failed)? else {
            return Ok(sample);
        };
        let mut decoder = plan.format.decoder(plan);
        let (mut fields, mut chunk) = (FieldNames::default(), Chunk::default());
        fields.keeps_all = true;
        while sample.records < limit && framer.next(&mut chunk).map_err(Error::failed)? {
            decoder.decode(&chunk, &mut fields, &mut |records| {
                if sample.records < limit {
                    sample.add(records, &mut indices);
                }
                Ok(())
            })?;
            chunk.clear();
        }
        Ok(sample)
    }

    /// Whether some column is a piece of a log's lines, with their times in it.
    pub fn is_log(&self) -> bool {
        let has_times = |field: &Sampled| {
            let timed = field.values.iter().filter(|value| {
                value
                    .cell()
                    .text()
                    .is_some_and(|text| logs::has_buried_time(&text))
            });
            logs::has_buried_time(&field.name) || 2 * timed.count() > self.records
        };
        self.fields.iter().any(has_times)
    }

    /// `indices` has the place of each name in `fields`.
    fn add(&mut self, records: Records<'_>, indices: &mut HashMap<String, usize>) {
        let names: Vec<_> = records.fields.iter().map(|(_, name)| name).collect();
        for row in 0..records.columns.row_count {
            for field in records
                .fields_of(row as u32)
                .iter()
                .filter(|field| **field != FieldId::UNREAD)
            {
                let name = names[field.index() - 1];
                let index = *indices.entry(name.into()).or_insert_with(|| {
                    self.fields.push(Sampled {
                        name: name.into(),
                        values: Vec::new(),
                    });
                    self.fields.len() - 1
                });
                let value = Value::from(records.columns.columns[field.index()].cell(row));
                if !value.is_null() {
                    self.fields[index].values.push(value.into_owned());
                }
            }
        }
        self.records += records.columns.row_count - records.failures.len();
        if let Some((_, problem)) = records.failures.into_iter().next() {
            self.first_problem.get_or_insert(problem.reason);
        }
    }
}
