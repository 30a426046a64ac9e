//! Proposes a spec from the start of a file.

mod columns;
mod format;
mod logs;
mod times;

use std::collections::HashMap;
use std::io::{Cursor, Read};
use std::path::Path;
use std::sync::Arc;

use encoding_rs::Encoding;
use format::Guess;
use hydrant_abi::message::SOURCE_TIME;
use serde_json::json;

use hydrant_base::error::{Error, Result};
use hydrant_formats::frame::{Chunk, Ending, Framer, Header, Input, Rules, decoded};
use hydrant_formats::parse::{FieldNames, Fields, Malformed, Parser, Sink, Slot};
use hydrant_values::value::Value;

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
    places: HashMap<String, usize>,
    records: usize,
    first_problem: Option<Malformed>,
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

impl Sink for Sample {
    fn record(&mut self, fields: &Fields<'_>, _: &[u8], _: u64) {
        self.records += 1;
        for &slot in fields.order.iter().filter(|slot| **slot != Slot::UNREAD) {
            let name = fields.name(slot);
            let place = *self.places.entry(name.into()).or_insert_with(|| {
                self.fields.push(Sampled {
                    name: name.into(),
                    values: Vec::new(),
                });
                self.fields.len() - 1
            });
            self.fields[place].values.extend(
                fields
                    .get(slot)
                    .map(|cell| Value::from(cell).into_owned())
                    .filter(|value| !value.is_null()),
            );
        }
    }

    fn malformed(&mut self, problem: Malformed, _: Option<&Header>, _: &[u8], _: u64) {
        self.first_problem.get_or_insert(problem);
    }
}

pub fn propose(file: &Path, hints: &Hints) -> Result<serde_json::Value> {
    let mut start = Vec::new();
    let read = std::fs::File::open(file).and_then(|file| {
        decoded(file, hints.encoding)?
            .0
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
        rules,
        time_format,
    } = format::guess(&String::from_utf8_lossy(&start));
    let mut sample = read_sample(start, is_cut, &Arc::new(rules)).map_err(Error::failed)?;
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

fn read_sample(start: Vec<u8>, is_cut: bool, rules: &Arc<Rules>) -> std::io::Result<Sample> {
    let mut names = FieldNames::default();
    names.is_open = true;
    let (mut sample, mut parser) = (Sample::default(), Parser::new(rules, names));
    let ending = if is_cut {
        Ending::Resting
    } else {
        Ending::Final
    };
    let Some(mut framer) = Framer::open(
        Input {
            reader: Box::new(Cursor::new(start)),
            is_live: false,
            ending,
        },
        rules,
    )?
    else {
        return Ok(sample);
    };
    loop {
        let mut chunk = Chunk::default();
        if !framer.next(&mut chunk)? {
            return Ok(sample);
        }
        for entry in 0..chunk.entry_count() {
            match chunk.framing {
                hydrant_formats::Framing::Lines => {
                    parser.lines(&chunk.data, chunk.header.as_ref(), &mut sample)
                }
                hydrant_formats::Framing::Messages => {
                    parser.message(&chunk.data, None, chunk.entry_range(entry), &mut sample)
                }
            }
        }
    }
}
