//! Proposes a spec from the start of a file.

mod columns;
pub mod format;
mod logs;
mod times;

use std::collections::HashMap;
use std::io::{Cursor, Read};
use std::path::Path;
use std::sync::Arc;

use encoding_rs::Encoding;
use format::Guess;
use hydrant_abi::message::SOURCE_TIME;
use hydrant_base::error::{Error, Result};
use hydrant_formats::frame::{Coding, Ending, Framer, Input, MemberReader, decoded};
use hydrant_formats::{Chunk, FieldId, FieldNames, InputPlan, Records};
use hydrant_values::value::Value;
use serde_json::json;

const SAMPLED_BYTES: u64 = 4 << 20;

pub struct Hints {
    pub encoding: Option<&'static Encoding>,
    pub time_format: Option<String>,
}

/// A field, and its values that are not null.
struct Sampled {
    name: String,
    values: Vec<Value<'static>>,
}

#[derive(Default)]
struct Sample {
    fields: Vec<Sampled>,
    indices: HashMap<String, usize>,
    records: usize,
    first_problem: Option<String>,
}

impl Sample {
    /// Whether some column is a piece of a log's lines, with their times in it.
    fn is_log(&self) -> bool {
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
}

impl Sample {
    fn add(&mut self, records: Records<'_>) {
        let names: Vec<_> = records.fields.iter().map(|(_, name)| name).collect();
        for row in 0..records.columns.row_count {
            for field in records
                .fields_of(row as u32)
                .iter()
                .filter(|field| **field != FieldId::UNREAD)
            {
                let name = names[field.index() - 1];
                let index = *self.indices.entry(name.into()).or_insert_with(|| {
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

pub fn propose(file: &Path, hints: &Hints) -> Result<serde_json::Value> {
    let mut start = Vec::new();
    let read = std::fs::File::open(file).and_then(|file| {
        let (text, coding) = decoded(file, hints.encoding)?;
        MemberReader::new(text, coding == Coding::Archive)
            .take(SAMPLED_BYTES)
            .read_to_end(&mut start)
    });
    let is_cut = read.map_err(Error::usage)? as u64 == SAMPLED_BYTES;
    if std::str::from_utf8(&start).is_err_and(|error| error.error_len().is_some()) {
        let what = hints.encoding.map_or("UTF-8", Encoding::name);
        return Err(Error::usage(format!(
            "it is not {what}; name its encoding with --encoding, such as windows-1252"
        )));
    }
    let Guess {
        mut format,
        fields,
        time_format,
    } = format::guess(&String::from_utf8_lossy(&start));
    let plan = InputPlan {
        format: format::read(&format)?,
        fields,
        ..InputPlan::default()
    };
    let mut sample = read_sample(start, is_cut, &Arc::new(plan))?;
    if sample.records == 0 {
        return Err(Error::failed(
            sample
                .first_problem
                .map_or("it holds no record".into(), |problem| {
                    format!("its first record cannot be read: {problem}")
                }),
        ));
    }
    let time = times::take_time_field(&mut sample, hints.time_format.as_deref().or(time_format))?;
    if format["type"] != "json" && time["column"] == SOURCE_TIME && sample.is_log() {
        return Err(Error::failed(
            "it is a log in a layout that init does not know, and no table; write an inputFormat of the type regex for it",
        ));
    }
    let (dimensions, metrics) = columns::propose(&sample.fields, !is_cut, &mut format);
    if time["column"] == SOURCE_TIME {
        tracing::warn!(
            "no field holds a time, so rows are stamped with the time at which they are read; see --time-format"
        );
    }
    if let Some(encoding) = hints.encoding {
        format["encoding"] = encoding.name().into();
    }
    let name = file
        .file_name()
        .unwrap_or_default()
        .to_string_lossy()
        .replace(|c: char| c.is_control() || c == '\\', "_");
    let schema = json!({
        "dataSource": name.split('.').find(|part| !part.is_empty()).unwrap_or("data"),
        "timestampSpec": time,
        "dimensionsSpec": {"dimensions": dimensions},
        "metricsSpec": metrics,
        "granularitySpec": {"queryGranularity": "minute", "segmentGranularity": "day"},
    });
    Ok(
        json!({"dataSchema": schema, "ioConfig": {"firehose": {"type": "local", "files": [file.to_string_lossy()]}, "inputFormat": format}}),
    )
}

fn read_sample(start: Vec<u8>, is_cut: bool, plan: &Arc<InputPlan>) -> Result<Sample> {
    let ending = if is_cut {
        Ending::Resting
    } else {
        Ending::Final
    };
    let input = Input {
        reader: Box::new(Cursor::new(start)),
        is_live: false,
        has_members: false,
        ending,
    };
    let mut sample = Sample::default();
    let Some(mut framer) = Framer::open(input, plan).map_err(Error::failed)? else {
        return Ok(sample);
    };
    let (mut decoder, mut fields, mut chunk) = (
        plan.format.decoder(plan),
        FieldNames::default(),
        Chunk::default(),
    );
    fields.keeps_all = true;
    while framer.next(&mut chunk).map_err(Error::failed)? {
        decoder.decode(&chunk, &mut fields, &mut |records| {
            sample.add(records);
            Ok(())
        })?;
        chunk.clear();
    }
    Ok(sample)
}
