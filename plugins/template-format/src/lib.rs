//! A Hydrant format. `cargo doc --open -p hydrant-plugin` explains each method, and the optional ones.

use std::sync::Arc;

use hydrant_plugin::format::arrow_array::{
    ArrayRef, Int64Array, NullArray, RecordBatch, StringArray,
};
use hydrant_plugin::format::{Fields, Format, Messages, Output};
use hydrant_plugin::{Error, Result};
use serde_json::{Value, json};

/// Lines that hold a time, a sensor and a value, such as `1767225600000|hall|21`.
#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Config {
    /// The text between the three.
    #[serde(default = "default_separator")]
    separator: String,
}

fn default_separator() -> String {
    "|".into()
}

struct Readings {
    separator: String,
    fields: Fields,
}

#[derive(Debug, PartialEq)]
struct Reading<'a> {
    time: i64,
    sensor: &'a str,
    value: i64,
}

/// A message from a source such as Kafka may hold any bytes. The error is the reason for its reject.
fn parse<'a>(line: &'a [u8], separator: &str) -> std::result::Result<Reading<'a>, &'static str> {
    let line = str::from_utf8(line).map_err(|_| "it is not UTF-8")?;
    let (time, (sensor, value)) = line
        .split_once(separator)
        .and_then(|(time, rest)| Some((time, rest.split_once(separator)?)))
        .ok_or("it does not have three parts")?;
    Ok(Reading {
        time: time.parse().map_err(|_| "its time is no integer")?,
        sensor,
        value: value.parse().map_err(|_| "its value is no integer")?,
    })
}

impl Format for Readings {
    const TYPE: &str = "template";
    type Config = Config;

    fn open(Config { separator }: Config, fields: Fields) -> Result<Self> {
        if separator.is_empty() {
            return Err(Error::config("separator: it is empty"));
        }
        Ok(Self { separator, fields })
    }

    fn decode(&mut self, messages: Messages<'_>, output: &mut Output<'_>) -> Result<()> {
        let (mut rows, mut indexes) = (Vec::new(), Vec::new());
        for (index, line) in messages.iter() {
            match parse(line, &self.separator) {
                Ok(reading) => {
                    rows.push(reading);
                    indexes.push(index);
                }
                Err(reason) => output.reject(index, reason)?,
            }
        }
        let times = Int64Array::from_iter_values(rows.iter().map(|row| row.time));
        let values = Int64Array::from_iter_values(rows.iter().map(|row| row.value));
        // A column that the spec does not read need not be built.
        let sensors: ArrayRef = if self.fields.contains("sensor") {
            Arc::new(StringArray::from_iter_values(
                rows.iter().map(|row| row.sensor),
            ))
        } else {
            Arc::new(NullArray::new(rows.len()))
        };
        let columns = [
            ("time", Arc::new(times) as ArrayRef),
            ("sensor", sensors),
            ("value", Arc::new(values)),
        ];
        output.records(RecordBatch::try_from_iter(columns)?, &indexes)
    }

    fn self_test() -> Option<Value> {
        Some(json!({}))
    }

    fn examples() -> Result<Vec<Vec<u8>>> {
        Ok(vec![
            "1767225600000|hall|21".into(),
            "1767225660000|cellar|-3".into(),
        ])
    }
}

hydrant_plugin::export!(formats: Readings);

#[test]
fn a_line_gives_a_reading_or_a_reason() {
    let (time, sensor, value) = (1, "hall", -2);
    assert_eq!(
        parse(b"1|hall|-2", "|"),
        Ok(Reading {
            time,
            sensor,
            value
        })
    );
    assert_eq!(parse(b"1|hall", "|"), Err("it does not have three parts"));
}
